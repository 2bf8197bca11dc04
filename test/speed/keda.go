package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

func measureKEDA(r *report) {
	busy := shape{queues: 1000, jobs: 100, rate: 300}
	r.heading("KEDA: 1,000 triggers with open streams, 300 jobs a second")
	r.scoped(func(r *report) {
		s := newSite(r, busy).watch()
		triggers := s.openTriggers()
		s.work()
		wakes := s.timeWakes()
		r.note("Push to wake, median", show(wakes.percentile(50)))
		under(r, "Push to wake, p99", wakes.percentile(99), 50*time.Millisecond)

		var calls timings
		for range 10 {
			for _, trigger := range triggers {
				calls.add(func() {
					workers, err := trigger.GetMetrics("")
					require.NoError(r, err)
					require.Positive(r, workers)
				})
			}
		}
		r.note("GetMetrics, median", show(calls.percentile(50)))
		under(r, "GetMetrics, p99", calls.percentile(99), 2*time.Millisecond)
	})
	r.scoped(func(r *report) {
		perKey := busy
		perKey.perKeyTracking = true
		s := newSite(r, perKey).watch()
		s.openTriggers()
		s.work()
		under(r, "Push to wake with per-key tracking, p99", s.timeWakes().percentile(99), 50*time.Millisecond)
	})
	r.scoped(func(r *report) {
		busy.noTracking = true
		s := newSite(r, busy).watch()
		s.openTriggers()
		s.work()
		under(r, "Push to wake without tracking, p99", s.timeWakes().percentile(99), time.Second)
	})
}

// openTriggers gives each queue an external-push trigger.
func (s *site) openTriggers() []*kedaenv.Trigger {
	keda := kedaenv.Dial(s.t, s.exporter.KEDAAddr)
	triggers := make([]*kedaenv.Trigger, s.queues)
	for i := range triggers {
		triggers[i] = keda.Trigger(fmt.Sprint("worker-", i), "queues", queueName(i), "targetWait", "30s")
		triggers[i].Watch().Wake()
	}
	return triggers
}

// timeWakes pushes one job to each of many queues that have no keys, at random moments.
func (s *site) timeWakes() (wakes timings) {
	const sleepers, meanGap = 300, 30 * time.Millisecond
	name := func(i int) string { return fmt.Sprint("sleeper-", i) }
	keda := kedaenv.Dial(s.t, s.exporter.KEDAAddr)
	triggers, streams := make([]*kedaenv.Trigger, sleepers), make([]*kedaenv.Stream, sleepers)
	for i := range sleepers {
		triggers[i] = keda.Trigger(name(i), "queues", name(i))
		streams[i] = triggers[i].Watch()
	}
	for _, trigger := range triggers {
		trigger.UntilAsleep()
	}
	time.Sleep(5 * time.Second) // for the exporter to adapt to the traffic

	random := rand.New(rand.NewPCG(3, 3))
	pushed := make([]time.Time, sleepers)
	for i := range sleepers {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(meanGap)))
		pushed[i] = time.Now()
		s.watched.Queue(name(i)).Push(1, testenv.Job{})
	}
	for i, stream := range streams {
		wakes = append(wakes, stream.Wake().Sub(pushed[i]))
	}
	return wakes
}
