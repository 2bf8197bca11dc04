package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// shape is what a Redis holds, and how busy it is.
type shape struct {
	name       string
	queues     int
	jobs       int // in each queue
	padding    int // bytes of data in each job
	cacheKeys  int
	rate       float64 // jobs a second; 0 for a twentieth of the queues
	noTracking bool
	// perKeyTracking refuses SUBSCRIBE and MEMORY USAGE.
	perKeyTracking bool
}

// flatOut is more jobs a second than one client can make.
const flatOut = 1e6

func queueName(i int) string { return fmt.Sprintf("tenant.%d.tasks", i) }

// site is a Redis that the exporter watches, and a twin that it does not. Both
// take the same traffic, so the difference in their CPU time is our doing.
type site struct {
	shape
	t        testenv.T
	watched  *testenv.Redis
	twin     *testenv.Redis
	exporter *testenv.Exporter
}

func newSite(t testenv.T, s shape) *site {
	watched, twin := s.startRedis(t, s.jobs), s.startRedis(t, min(s.jobs, 1000)) // a job costs the same in any list
	if s.noTracking {
		watched.Do("ACL", "SETUSER", "default", "-client|tracking")
	}
	if s.perKeyTracking {
		watched.Do("ACL", "SETUSER", "default", "-subscribe", "-memory")
	}
	return &site{shape: s, t: t, watched: watched, twin: twin}
}

func (s shape) startRedis(t testenv.T, jobs int) *testenv.Redis {
	server := testenv.StartRedis(t, "--enable-debug-command", "local", "--slowlog-log-slower-than", "500", "--slowlog-max-len", "10000")
	server.Do("DEBUG", "POPULATE", s.cacheKeys, testenv.Prefix+"cache")
	random := rand.New(rand.NewPCG(1, 1))
	for i := range s.queues {
		queue := server.Queue(queueName(i))
		for left := jobs; left > 0; {
			payloads := make([]any, min(left, 1000, 1+int(10*megabyte)/(1+s.padding)))
			for j := range payloads {
				payloads[j] = queue.Payload(s.job(random), 0)
			}
			queue.PushRaw(payloads...)
			left -= len(payloads)
		}
	}
	return server
}

func (s shape) job(random *rand.Rand) testenv.Job {
	classes := []string{"SendWebhook", "ResizeImage", "GenerateReport", "SyncInventory"}
	return testenv.Job{Class: `App\Jobs\` + classes[random.IntN(len(classes))], Padding: s.padding}
}

func (s *site) storeFlag() string { return "--redis.url=" + s.watched.URL() }

// watch starts the exporter, and waits until it reports every job.
func (s *site) watch(flags ...string) *site {
	s.exporter = testenv.StartExporter(s.t, append(flags, s.storeFlag())...)
	s.exporter.UntilReady()
	s.exporter.UntilMetric(float64(s.queues*s.jobs), "laravel_queue_jobs")
	return s
}

// work runs jobs through queues picked at random, on both servers, until it is
// stopped. Backlogs keep their length. Stopping returns the jobs a second.
func (s *site) work() (stop func() float64) {
	const running = 8
	rate := s.rate
	if rate == 0 {
		rate = float64(s.queues) / 20
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	done := make(chan struct{})
	began, jobs := time.Now(), 0
	go func() {
		defer close(done)
		random := rand.New(rand.NewPCG(2, 2))
		var finishes []func()
		for ; ctx.Err() == nil; jobs++ {
			name, job := queueName(random.IntN(s.queues)), s.job(random)
			servers := []*testenv.Redis{s.watched, s.twin}
			if jobs%2 == 0 {
				slices.Reverse(servers) // the second finds the CPU warm
			}
			for _, server := range servers {
				queue := server.Queue(name)
				queue.Push(1, job)
				reserved := queue.Pop()
				if finishes = append(finishes, func() { queue.Delete(reserved) }); len(finishes) > 2*running {
					finishes[0]()
					finishes = finishes[1:]
				}
			}
			select {
			case <-ctx.Done():
			case <-time.After(time.Until(began.Add(time.Duration(float64(jobs+1) / rate * float64(time.Second))))):
			}
		}
		for _, finish := range finishes {
			finish()
		}
	}()
	stop = func() float64 {
		cancel()
		<-done
		return float64(jobs) / time.Since(began).Seconds()
	}
	s.t.Cleanup(func() { stop() })
	return stop
}

// counter reads one of the exporter's own metrics.
func counter(t testenv.T, metrics testenv.Metrics, name string) float64 {
	value, found := metrics.Value(name)
	require.True(t, found, name)
	return value
}
