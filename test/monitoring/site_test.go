package monitoring_test

import (
	"sync"
	"testing"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

// site is two replicas of the exporter, and a Prometheus that scrapes both.
type site struct {
	redis      *testenv.Redis
	replicas   []*testenv.Exporter
	prometheus *testenv.Prometheus
}

// startSite has some of every trouble, so that no figure is zero, which would hide its being doubled.
func startSite(t *testing.T) *site {
	s := &site{redis: testenv.StartRedis(t)}
	horizon := s.redis.Horizon()
	horizon.Monitor("tenant:1")
	horizon.KeepBeating(t, testenv.Master{Name: "host-a", Supervisors: []testenv.Supervisor{
		{Name: "main", Balance: "auto", Processes: map[string]int{"default": 3}},
		{Name: "resting", Paused: true, Processes: map[string]int{"mail": 2}},
		{Name: "crashed", Missing: true},
		{Name: "broken", Max: 1, Processes: map[string]int{"absurd": 1e9}},
	}})
	forgotten := s.redis.Queue("forgotten")
	forgotten.Now = func() time.Time { return time.Now().Add(-time.Hour) }
	forgotten.Later(7, 0, testenv.Job{})

	busy := horizon.On(s.redis.Queue("default"))
	busy.Tags, busy.RetryAfter = []string{"tenant:1"}, time.Hour
	busy.Push(2000, testenv.Job{})
	busy.Later(11, time.Hour, testenv.Job{})
	busy.Pop()
	keepWorking(t, busy)

	for range 2 {
		replica := testenv.StartExporter(t, "--redis.url="+s.redis.URL(), "--beanstalkd.address="+testenv.Addr(t), "--target-wait=5s")
		keda := kedaenv.Dial(t, replica.KEDAAddr)
		worker := keda.Trigger("worker", "queues", "default", "connection", "redis")
		worker.Until("a demand", func(reading kedaenv.Reading) bool { return reading.Value > 0 })
		startPolling(t, worker, keda.Trigger("invalid", "targetwait", "5s"))
		s.replicas = append(s.replicas, replica)
	}
	s.prometheus = testenv.StartPrometheus(t, s.replicas[0].Addr, s.replicas[1].Addr)
	return s
}

func startPolling(t *testing.T, triggers ...*kedaenv.Trigger) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ticks := time.Tick(time.Second); ; {
			for _, trigger := range triggers {
				_, _ = trigger.Read() // the tests assert on the exporter's metrics
			}
			select {
			case <-t.Context().Done():
				return
			case <-ticks:
			}
		}
	})
}

// keepWorking finishes, fails and abandons jobs at a steady rate, and releases more, which is churn.
func keepWorking(t *testing.T, q *testenv.HorizonQueue) {
	abandoning := *q.Queue
	abandoning.RetryAfter = 2 * time.Second
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		var taken []string
		for ticks := time.Tick(250 * time.Millisecond); ; {
			select {
			case <-t.Context().Done():
				return
			case <-ticks:
			}
			if taken != nil {
				q.Delete(taken[0])
				q.Fail(taken[1])
				for _, job := range taken[2:] {
					q.Release(job, time.Second)
				}
			}
			q.Push(2, testenv.Job{})
			taken = make([]string, 8)
			for i := range taken {
				taken[i] = q.Pop()
			}
			abandoning.Pop()
		}
	})
}

func TestOnTwoReplicas(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	t.Run("dashboards", s.testDashboards)
	t.Run("alerts", s.testAlerts)
	t.Run("documented queries", s.testDocumentedQueries)
	t.Run("documented API", s.testDocumentedAPI)
	t.Run("runbooks", s.testRunbooks)
}
