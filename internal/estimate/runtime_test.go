package estimate_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/estimate"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

func TestClassRuntimesAreLearnedInAMinute(t *testing.T) {
	mixed := []feed{{tiny, 40}, {quick, 20}, {medium, 4}, {slow, 1}}
	for name, c := range map[string]struct {
		workers int
		feeds   []feed
		blind   bool
	}{
		"one short class, list empty":   {workers: 4, feeds: []feed{{tiny, 10}}},
		"a few short jobs":              {workers: 4, feeds: []feed{{quick, 0.6}}},
		"mixed, list empty":             {workers: 20, feeds: mixed},
		"mixed, under a backlog":        {workers: 5, feeds: mixed},
		"fast and mixed, list empty":    {workers: 60, feeds: []feed{{quick, 200}, {medium, 50}}},
		"under a backlog, no tracking":  {workers: 8, feeds: []feed{{quick, 80}, {medium, 10}}, blind: true},
		"long jobs alone, no tracking":  {workers: 9, feeds: []feed{{slow, 1}}, blind: true},
		"short jobs alone, no tracking": {workers: 2, feeds: []feed{{tiny, 500}}, blind: true},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(4) {
				m := newModel(seed)
				m.workers, m.feeds, m.blind = c.workers, c.feeds, c.blind
				m.run(60)
				for _, f := range c.feeds {
					assert.InEpsilon(t, f.seconds, m.class(f.class).Runtime, 0.2, "seed %d, %s", seed, f.class)
					assert.Equal(t, queue.Measured, m.class(f.class).Basis, "seed %d, %s", seed, f.class)
				}
			}
		})
	}
}

func TestRuntimeFollowsAChangeWithinMinutes(t *testing.T) {
	for _, change := range [][2]float64{{0.005, 1}, {1, 0.02}, {0.2, 0.4}, {4, 10}} {
		m := newModel(1)
		m.workers = 6
		for _, seconds := range change {
			m.list = nil
			m.push(int(1200/seconds), kind{class: "Job", seconds: seconds, spread: 0.3})
			m.run(180)
			assert.InEpsilon(t, seconds, m.class("Job").Runtime, 0.2, "%v", change)
		}
	}
}

func TestBacklogWeighsEachJobByItsOwnClass(t *testing.T) {
	for name, c := range map[string]struct {
		fill    func(m *model)
		seconds int
		want    float64
	}{
		"tiny alone":          {func(m *model) { m.push(10_000, tiny) }, 1, 50},
		"heavy alone":         {func(m *model) { m.push(200, heavy) }, 1, 12_000},
		"heavy first":         {func(m *model) { m.push(200, heavy); m.push(10_000, tiny) }, 2, 12_050},
		"heavy last":          {func(m *model) { m.push(10_000, tiny); m.push(200, heavy) }, 2, 12_050},
		"heavy in the middle": {func(m *model) { m.push(3777, tiny); m.push(200, heavy); m.push(6223, tiny) }, 2, 12_050},
		"a tenth, scattered":  {func(m *model) { scatter(m, 18_000, 2000) }, 1, 120_090},
		"a few, scattered":    {func(m *model) { scatter(m, 19_980, 20) }, 60, 1300},
		"within a million":    {func(m *model) { m.push(400_000, tiny); m.push(60_000, heavy); m.push(540_000, tiny) }, 6, 3_604_700},
		"due but not moved":   {func(m *model) { m.push(100, tiny); m.push(50, delayed(heavy, time.Second)) }, 3, 3000},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(1)
			m.workers = 4
			m.push(4000, tiny)
			m.push(4, heavy)
			m.run(75)
			m.workers = 0
			c.fill(m)
			s := m.run(c.seconds)
			assert.InEpsilon(t, c.want, s.Backlog, 0.1)
			assert.Equal(t, queue.Measured, s.RuntimeBasis)
		})
	}
}

func scatter(m *model, tinyJobs, heavyJobs int) {
	m.push(tinyJobs, tiny)
	m.push(heavyJobs, heavy)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(m.list), func(i, j int) { m.list[i], m.list[j] = m.list[j], m.list[i] })
}

func TestAnUntimedClassIsAssumedAndRaisedWhileItRuns(t *testing.T) {
	m := newModel(1)
	m.push(50, heavy)
	s := m.sample()
	assert.InDelta(t, 50*estimate.AssumedRuntime, s.Backlog, 0)
	assert.Equal(t, queue.Assumed, s.RuntimeBasis)

	m.workers = 2
	s = m.run(30)
	assert.InDelta(t, 30, s.Runtime, 3)
	assert.Equal(t, queue.Assumed, s.RuntimeBasis)
	assert.EqualValues(t, 2, s.LongRunning)
	assert.Equal(t, m.retryAfter, s.RetryAfter)
}

func TestOrphansTeachNoRuntime(t *testing.T) {
	m := newModel(1)
	m.workers, m.retryAfter = 8, 30*time.Second
	m.push(3000, medium)
	m.run(30)
	m.killWorkers()
	for range 40 {
		require.InEpsilon(t, medium.seconds, m.run(1).Runtime, 0.2)
	}
	assert.InDelta(t, 8, m.state.Throughput.Expired, 0)
	m.workers = 8
	assert.InEpsilon(t, medium.seconds, m.run(5).Runtime, 0.2)
	assert.InDelta(t, m.finished, m.state.Throughput.Finished, 6)
}

func TestARestartBesideLongJobsLearnsFromTheFirstToEnd(t *testing.T) {
	m := newModel(1)
	m.workers = 3
	m.push(30, heavy)
	m.run(40)
	m.restart()
	assert.EqualValues(t, 3, m.run(1).LongRunning)
	assert.InEpsilon(t, heavy.seconds, m.run(25).Runtime, 0.05)
}

func TestLongJobsOnOneQueueDoNotDistortAnother(t *testing.T) {
	e, start := estimate.New(), time.Unix(1_800_000_000, 0)
	export := func(id string) queue.Reservation {
		return queue.Reservation{ID: id, Class: "Export", Started: start}
	}
	var a, b queue.State
	for second := range 300 {
		at := start.Add(time.Duration(second) * time.Second)
		a = e.Observe(&queue.Observation{
			ID: queue.ID{Name: "a"}, At: at, Reserved: 2, Running: []queue.Reservation{export("1"), export("2")},
		})
		b = e.Observe(&queue.Observation{
			ID: queue.ID{Name: "b"}, At: at, Pending: 500, Mix: []queue.Share{{Class: "Ping", Jobs: 1}},
			Timings: []queue.Timing{{Class: "Ping", Runs: 10, Seconds: 1}},
		})
	}
	assert.EqualValues(t, 2, a.LongRunning)
	assert.InEpsilon(t, 50, b.Backlog, 0.01)
}

func TestARuntimeIsLentToTheApplicationsOtherQueues(t *testing.T) {
	e := estimate.New()
	observe := func(prefix, name string, horizon *queue.HorizonQueue) queue.State {
		return e.Observe(&queue.Observation{
			ID: queue.ID{Prefix: prefix, Name: name}, At: time.Unix(1, 0), Pending: 10,
			Mix: []queue.Share{{Class: "Sync", Jobs: 1}}, Horizon: horizon,
		})
	}
	observe("a", "tenant.1", &queue.HorizonQueue{Timings: []queue.Timing{{Class: "Sync", Runs: 5, Seconds: 100}}})
	lent := observe("a", "tenant.2", nil)
	assert.InDelta(t, 200, lent.Backlog, 1e-9)
	assert.Equal(t, queue.Estimated, lent.RuntimeBasis)
	assert.Equal(t, queue.Assumed, observe("b", "tenant.2", nil).RuntimeBasis)
}

func TestClassesAreCappedAndTotalsKept(t *testing.T) {
	e, at := estimate.New(), time.Unix(1_800_000_000, 0)
	o := queue.Observation{At: at, Pending: 1000, Horizon: &queue.HorizonQueue{}}
	var want float64
	for i := range 1000 {
		name, seconds := fmt.Sprint("Job", i), float64(1+i%7)
		o.Mix = append(o.Mix, queue.Share{Class: name, Jobs: 1})
		o.Horizon.Timings = append(o.Horizon.Timings, queue.Timing{Class: name, Runs: 1, Seconds: seconds})
		want += seconds
	}
	s := e.Observe(&o)
	require.Len(t, s.Classes, estimate.MaxShownClasses+1)
	var shown float64
	for _, c := range s.Classes {
		shown += c.Backlog
	}
	assert.InEpsilon(t, want, s.Backlog, 1e-9)
	assert.InEpsilon(t, want, shown, 1e-9)
	assert.Empty(t, e.Observe(&queue.Observation{At: at.Add(2 * time.Hour)}).Classes, "classes age out")
}
