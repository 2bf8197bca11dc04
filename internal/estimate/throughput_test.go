package estimate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/estimate"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

var (
	tiny   = kind{class: "Tiny", seconds: 0.005}
	quick  = kind{class: "Quick", seconds: 0.05, spread: 0.3}
	medium = kind{class: "Medium", seconds: 0.5, spread: 0.3}
	slow   = kind{class: "Slow", seconds: 4, spread: 0.3}
	heavy  = kind{class: "Heavy", seconds: 60}
)

func releasing(k kind, times int, backoff time.Duration) kind {
	k.releases, k.backoff = times, backoff
	return k
}

func delayed(k kind, delay time.Duration) kind {
	k.delay = delay
	return k
}

func TestCountersFollowTheTruth(t *testing.T) {
	for name, c := range map[string]struct {
		workers, backlog int
		feeds            []feed
		blind            bool
	}{
		"under a backlog":                  {workers: 4, backlog: 3000, feeds: []feed{{quick, 70}}},
		"under a backlog without tracking": {workers: 4, backlog: 3000, feeds: []feed{{quick, 70}}, blind: true},
		"with the list empty":              {workers: 8, feeds: []feed{{tiny, 100}}},
		"on the edge of a backlog":         {workers: 4, feeds: []feed{{quick, 76}}},
		"delayed dispatches":               {workers: 8, feeds: []feed{{delayed(quick, 3*time.Second), 20}, {delayed(quick, time.Second), 5}}},
		"releases with backoff":            {workers: 8, feeds: []feed{{releasing(quick, 1, 3*time.Second), 10}, {quick, 20}}},
		"releases after a second":          {workers: 8, feeds: []feed{{releasing(quick, 2, time.Second), 10}, {quick, 20}}},
		"releases at once":                 {workers: 8, feeds: []feed{{releasing(quick, 2, 0), 10}, {quick, 20}}},
		"releases beside delays":           {workers: 8, feeds: []feed{{releasing(quick, 1, 0), 5}, {delayed(quick, 20*time.Second), 10}, {quick, 20}}},
		"releases under a backlog":         {workers: 4, backlog: 300, feeds: []feed{{releasing(quick, 1, 0), 25}, {quick, 30}}},
		"the same without tracking":        {workers: 4, backlog: 600, feeds: []feed{{releasing(quick, 1, 0), 25}, {quick, 30}}, blind: true},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(3) {
				m := newModel(seed)
				m.workers, m.feeds, m.blind = c.workers, c.feeds, c.blind
				m.sample()
				m.push(c.backlog, quick)
				m.sample()
				got := m.run(60).Throughput
				assert.InEpsilon(t, m.finished, got.Finished, 0.05, "finished")
				assert.InEpsilon(t, m.pushed, got.Enqueued, 0.05, "enqueued")
				assert.InDelta(t, m.released, got.Released, 0.05*m.finished, "released")
				assert.Equal(t, queue.Measured, got.Basis)
			}
		})
	}
}

func TestCountersNeverFall(t *testing.T) {
	for seed := range uint64(20) {
		m := newModel(seed)
		m.blind, m.retryAfter = seed%2 == 0, 5*time.Second
		kinds := []kind{tiny, medium, slow, delayed(quick, 2*time.Second), releasing(quick, 3, time.Second)}
		last := m.sample()
		for range 40 {
			switch m.rng.IntN(6) {
			case 0:
				m.killWorkers()
			case 1:
				m.list, m.delayed = nil, nil
			case 2:
				m.workers = m.rng.IntN(8)
			default:
				m.push(m.rng.IntN(200), kinds[m.rng.IntN(len(kinds))])
			}
			s := m.run(1)
			require.GreaterOrEqual(t, s.Throughput.Enqueued, last.Throughput.Enqueued)
			require.GreaterOrEqual(t, s.Throughput.Finished, last.Throughput.Finished)
			require.GreaterOrEqual(t, s.Throughput.Released, last.Throughput.Released)
			require.Equal(t, s.Runnable() > 0, s.Backlog > 0, "seed %d: %+v", seed, s)
			require.Less(t, s.Backlog, float64(s.Runnable())*30+1)
			last = s
		}
	}
}

func TestClearedJobsAreNotFinished(t *testing.T) {
	for _, blind := range []bool{false, true} {
		m := newModel(1)
		m.workers, m.blind = 2, blind
		m.push(5000, medium)
		m.run(20)
		m.list = nil
		m.run(3)
		assert.InDelta(t, m.finished, m.state.Throughput.Finished, 6)
		assert.InEpsilon(t, medium.seconds, m.class("Medium").Runtime, 0.2)

		before := m.state.Throughput.Enqueued
		m.push(100, medium)
		assert.InDelta(t, 100, m.run(2).Throughput.Enqueued-before, 6)
	}
}

func TestWithoutTrackingUnseenJobsAreNotPassedOffAsCounted(t *testing.T) {
	m := newModel(1)
	m.workers, m.blind, m.feeds = 8, true, []feed{{quick, 40}}
	assert.Equal(t, queue.Assumed, m.run(30).Throughput.Basis)
	assert.GreaterOrEqual(t, m.state.Runtime, quick.seconds, "the runtime errs on the safe side")

	m.push(4000, quick) // a backlog teaches the runtime, and then sightings can stand in for a count
	before, truth := m.run(60).Throughput.Finished, m.finished
	require.Empty(t, m.list)
	assert.InEpsilon(t, m.run(200).Throughput.Finished-before, m.finished-truth, 0.2)
	assert.Equal(t, queue.Estimated, m.state.Throughput.Basis)
}

func TestJobsOfAQueueFoundLaterAreArrivals(t *testing.T) {
	e := estimate.New()
	observe := func(name string) queue.State {
		return e.Observe(&queue.Observation{ID: queue.ID{Name: name}, At: time.Unix(1, 0), Pending: 7})
	}
	assert.Zero(t, observe("old").Throughput.Enqueued)
	e.Complete()
	assert.InDelta(t, 7, observe("new").Throughput.Enqueued, 0)
}

func TestFinishesThatHorizonReportsLateAreNoArrivals(t *testing.T) {
	estimator := estimate.New()
	o := queue.Observation{At: time.Unix(1_800_000_000, 0), Pending: 1000}
	estimator.Observe(&o)
	var got queue.Throughput
	for _, recorded := range []float64{50, 0, 0, 0, 200, 50} {
		o.At, o.Pending = o.At.Add(time.Second), o.Pending-50+3
		o.Flow, o.Horizon = queue.Flow{Basis: queue.Measured, Ended: 50}, &queue.HorizonQueue{Counted: true, Finished: recorded}
		before := got.Enqueued
		got = estimator.Observe(&o).Throughput
		assert.InDelta(t, 3, got.Enqueued-before, 0)
	}
	assert.InDelta(t, 300, got.Finished, 0)
}

func TestAQueueThatShrinksAmongReleasesHasFinishedJobs(t *testing.T) {
	estimator := estimate.New()
	o := queue.Observation{At: time.Unix(1_800_000_000, 0), Delayed: 5000}
	got := estimator.Observe(&o).Throughput
	for range 100 {
		o.At, o.Delayed, o.Flow = o.At.Add(time.Second), o.Delayed-10, queue.Flow{Basis: queue.Measured, Ended: 460, Released: 460}
		got = estimator.Observe(&o).Throughput
	}
	assert.InDelta(t, 1000, got.Finished, 25)
	assert.InDelta(t, 46_000, got.Finished+got.Released, 1e-6)
}
