package sim

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// singles is a pool of one-worker pods that start in the default startupTime.
func singles(target float64, maxPods int) Setup {
	return Setup{Target: target, Startup: 15, WorkersPerPod: 1, MaxPods: maxPods, Window: 30}
}

func TestASteadyLoadSettlesWithNoSawTooth(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		// A short target keeps the list nearly always empty; a long one lets a backlog rest.
		for _, target := range []float64{10, 60} {
			w := Workload{Duration: 12 * minute, Setup: singles(target, 50), Streams: []Stream{{Runtime: 0.5, Rate: Steady(12)}}}
			for seed := range uint64(3) {
				least, most := span(NewTrial(w, seed).Trace(NewExporter(w.Setup, store)).Trace, 3*minute, 12*minute, paid)
				assert.GreaterOrEqual(t, least, 6.0, "target %g, seed %d", target, seed)
				assert.LessOrEqual(t, most, 8.0, "target %g, seed %d", target, seed)
			}
		}
	})
}

func TestOneTinyJobAlwaysWaitingNeedsOneOrTwoWorkers(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		w := Workload{Duration: 5 * minute, Setup: singles(60, 50), Streams: []Stream{{Class: "High"}, {Class: "Default", Queue: 1}}}
		world, exporter := NewWorld(w), NewExporter(w.Setup, store)
		refill := func(move Move, _ Attempt) {
			if move == Reserve {
				world.Expect([]Job{{Stream: int32(world.lastID % 2), Pushed: world.now, Ready: world.now, Work: 0.1}})
			}
		}
		world.OnMove = refill
		refill(Reserve, Attempt{})
		hpa := NewAutoscaler(w.Setup, 1)
		for now := 0.0; now < w.Duration; now++ {
			world.Advance(now)
			hpa.Act(world, exporter.Signal(world))
			require.Contains(t, []int{1, 2}, world.Pods(), "at %g s", now)
		}
	})
}

func TestAJumpIsAnsweredAtTheNextPoll(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		// The runtime is learned from a few jobs, and the pool is back at zero before the jump.
		w := Workload{Setup: singles(300, 1000), Streams: []Stream{{Runtime: 1, Bursts: []Burst{{Jobs: 60}, {At: 10 * minute, Jobs: 45_000}}}}}
		w.Duration = 11 * minute
		trace := NewTrial(w, 1).Trace(NewExporter(w.Setup, store)).Trace
		landed := 10 * minute
		require.Zero(t, trace[landed].Workers)
		for trace[landed].Wait == 0 {
			landed++
		}
		least, most := span(trace, landed, landed+syncPeriod, asked)
		assert.GreaterOrEqual(t, least, 150.0)
		assert.LessOrEqual(t, most, 300.0)
	})
}

func TestChurnIsNotThroughputAndDoesNotRunToTheMaximum(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		w := Workload{Duration: 8 * minute, Setup: singles(60, 200), RateLimit: 1, Streams: []Stream{
			{Runtime: 0.5, Rate: Steady(0.5), Bursts: []Burst{{At: minute, Over: 2 * minute, Jobs: 5000}}},
		}}
		exporter := NewExporter(w.Setup, store)
		world := play(NewTrial(w, 1), exporter, func(w *World) {
			if w.now > 2*minute {
				require.True(t, exporter.States[0].Churning, "at %g s", w.now)
			}
			require.LessOrEqual(t, w.Pods(), 40, "at %g s", w.now)
		})
		counted := exporter.States[0].Throughput
		assert.Greater(t, counted.Released, 10*float64(world.tally.finished))
		assert.Less(t, counted.Finished, 0.1*counted.Released)
		if store == Horizon {
			assert.InDelta(t, world.tally.finished, counted.Finished, 1)
		}
	})
}

func TestACapHoldsHoweverOldTheJobsGet(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		w := Workload{Duration: 20 * minute, Setup: singles(60, 50), RateLimit: 10.0 / minute, Streams: []Stream{
			{Runtime: 0.5, Bursts: []Burst{{Jobs: 1000}}},
		}}
		exporter := NewExporter(w.Setup, store)
		exporter.Pool.MaxWorkers = 2
		play(NewTrial(w, 1), exporter, func(w *World) { require.LessOrEqual(t, exporter.Answer.Workers, 2, "at %g s", w.now) })
		assert.Greater(t, exporter.States[0].HeadAttempts, 10)
		assert.True(t, exporter.States[0].Churning)
	})
}

func TestAStoreThatShowsOnlyCountsIsOnTimeWithAStatedRuntime(t *testing.T) {
	t.Parallel()
	w := named(t, "steady long")
	exporter := NewExporter(w.Setup, Counts)
	exporter.StatedRuntime = 120
	result := NewTrial(w, 1).Run(exporter)
	assert.Less(t, result.Late, 0.01)
	assert.Less(t, result.Cost, 1.2)
}

// The benchmark compares these with the rivals. Here they only guard against a slide.
func TestTheSuiteIsOnTimeAndCheap(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		for name, cost := range map[string]float64{"nightly import": 3.1, TinyAndHeavy: 2.5, ShiftingMix: 1.2, "steady long": 1.1, "sparse": 22} {
			w := named(t, name)
			exporter := NewExporter(w.Setup, store)
			result := NewTrial(w, 1).Run(exporter)
			assert.LessOrEqual(t, result.Late, 0.01, name)
			assert.LessOrEqual(t, result.Cost, cost, name)
			assert.Empty(t, exporter.Walls, name)
		}
	})
}

func TestPollingAloneIsOnTimeAndFindsAWall(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"nightly import", TinyAndHeavy, ShiftingMix} {
		w := named(t, name)
		assert.LessOrEqual(t, NewTrial(w, 1).Run(NewExporter(w.Setup, Untracked)).Late, 0.01, name)
	}
	w := named(t, Wall)
	assert.LessOrEqual(t, NewTrial(w, 1).Run(NewExporter(w.Setup, Untracked)).Cost, 2.5)
}
