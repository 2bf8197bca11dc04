package estimate_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/estimate"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

func TestDemandCoversJobsThatOutlastTheirClass(t *testing.T) {
	t.Parallel()
	for _, retryAfter := range []time.Duration{90 * time.Second, time.Hour} {
		m := newModel(1)
		m.workers = 6
		m.retryAfter = retryAfter
		m.push(60, kind{class: "Export", seconds: 2})
		m.run(60)
		m.push(6, kind{class: "Export", seconds: 80})
		m.run(6)
		for second := 7; second < 40; second++ {
			state := m.run(1)
			require.Equal(t, 6, demand.ForQueue(m.now, &state), "after %d s with retry_after %s", second, retryAfter)
		}
		assert.Equal(t, retryAfter, m.state.RetryAfter)
	}
}

func TestReservationsOverruleAConfiguredRetryAfter(t *testing.T) {
	t.Parallel()
	e := estimate.New()
	now := time.Unix(1_800_000_000, 0)
	for _, actual := range []time.Duration{time.Hour, 90 * time.Second, 30 * time.Second, 47 * time.Second} {
		var state queue.State
		for range 3 {
			now = now.Add(time.Second)
			job := queue.Reservation{ID: now.String(), Expires: now.Add(actual)}
			state = e.Observe(&queue.Observation{
				At: now, Reserved: 1, Running: []queue.Reservation{job},
				RetryAfter: 90 * time.Second, RetryAfterSource: queue.RetryAfterCertain,
			})
		}
		assert.Equal(t, actual, state.RetryAfter)
	}
}

func TestRunningTimeSurvivesAnInterruption(t *testing.T) {
	t.Parallel()
	e := estimate.New()
	start := time.Unix(1_800_000_000, 0)
	observe := func(second int) queue.State {
		o := queue.Observation{
			At: start.Add(time.Duration(second) * time.Second), Reserved: 6,
			Horizon:    &queue.HorizonQueue{History: map[string]float64{"Export": 2}},
			RetryAfter: 90 * time.Second, RetryAfterSource: queue.RetryAfterCertain,
		}
		for i := range 6 {
			o.Running = append(o.Running, queue.Reservation{ID: strconv.Itoa(i), Class: "Export", Expires: start.Add(time.Hour)})
		}
		return e.Observe(&o)
	}
	observe(0)
	e.Interrupt()
	assert.EqualValues(t, 6, observe(20).LongRunning)
}

func TestStartedJobsOverrideAPause(t *testing.T) {
	t.Parallel()
	e := estimate.New()
	now := time.Unix(1_800_000_000, 0)
	observe := func(seconds int, reserved int64, ended float64) (state queue.State) {
		for range seconds {
			now = now.Add(time.Second)
			state = e.Observe(&queue.Observation{
				At: now, Pause: queue.Paused, Pending: 500, Reserved: reserved,
				Flow: queue.Flow{Basis: queue.Measured, Ended: ended},
			})
		}
		return state
	}
	assert.Equal(t, queue.Paused, observe(2, 3, 2).Pause, "workers have not read the pause yet")
	assert.Equal(t, queue.Paused, observe(20, 3, 0).Pause, "jobs from before the pause still run")
	assert.Equal(t, queue.Paused, observe(1, 1, 2).Pause, "two of them end")
	assert.Equal(t, queue.NotPaused, observe(1, 1, 1).Pause, "a worker takes another job")
	assert.Equal(t, queue.NotPaused, observe(100, 0, 0).Pause, "new workers may be starting")
	assert.Equal(t, queue.Paused, observe(100, 0, 0).Pause, "no worker ignores the pause any more")
}
