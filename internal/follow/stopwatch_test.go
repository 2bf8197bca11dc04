package follow

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

func holding(id int) []queue.Reservation {
	return []queue.Reservation{{ID: strconv.Itoa(id), Class: "A", Attempts: 1}}
}

func TestTheStopwatchIsUnbiasedThoughItStopsMidJob(t *testing.T) {
	for seed := range uint64(10) {
		rng, start := rand.New(rand.NewPCG(seed, 1)), time.Unix(1_800_000_000, 0)
		const on, period = 700 * time.Millisecond, 2 * time.Second
		var watch Stopwatch
		var elapsed time.Duration
		const jobs = 20_000
		for id := range jobs {
			if elapsed%period < on {
				watch.Look(start.Add(elapsed), holding(id))
			}
			stop := elapsed.Truncate(period) + on
			if elapsed += time.Duration(rng.ExpFloat64() * float64(100*time.Millisecond)); elapsed >= stop {
				watch.Stop(start.Add(stop))
			}
		}
		timings := watch.Timings()
		require.Len(t, timings, 1)
		assert.InEpsilon(t, elapsed.Seconds()/jobs, timings[0].Seconds/timings[0].Runs, 0.05, "seed %d", seed)
		assert.Empty(t, watch.Timings())
	}
}

func TestTheStopwatchLeavesLongJobsAlone(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	var watch Stopwatch
	watch.Look(start, holding(1))
	watch.Look(start.Add(maxTimedRun), nil)
	assert.Empty(t, watch.Timings())
}
