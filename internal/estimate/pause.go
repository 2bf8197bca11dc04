package estimate

import (
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// pauseGracePeriod is how long after a pause is first read a worker may still start a job.
	pauseGracePeriod = 2 * time.Second
	// pauseOverrideTimeout is how long jobs must wait with none running before an ignored pause counts again.
	// It is longer than a worker's start-up, and shorter than the delay of the stall alert.
	pauseOverrideTimeout = 3 * time.Minute
)

// pauseVerifier overrides a pause that workers ignore: they run with --force, use another connection, or do not poll the cache.
type pauseVerifier struct {
	pausedAt time.Time // zero while the queue is not paused
	// startCount is the attempts that began after the grace period.
	startCount float64
	// progressAt is when jobs last ran, or none waited.
	progressAt time.Time
}

// verify returns the pause state that holds for the queue's workers. previous is the last observation's counts.
func (v *pauseVerifier) verify(o *queue.Observation, previous queue.Counts, interval time.Duration) queue.Pause {
	if o.Pause == queue.NotPaused {
		*v = pauseVerifier{}
	}
	if o.Pause != queue.Paused {
		return o.Pause // An unreadable cache keeps the override, which no worker could show again at zero.
	}
	if v.pausedAt.IsZero() {
		v.pausedAt = o.At
	}
	if interval > 0 && o.At.Add(-interval).Sub(v.pausedAt) >= pauseGracePeriod {
		started := o.Flow.Ended + float64(o.Reserved+o.Expired-previous.Reserved-previous.Expired)
		v.startCount += max(0, started)
	}
	if o.Runnable() == 0 || o.Reserved > 0 || o.Flow.Ended > 0 {
		v.progressAt = o.At
	}
	if o.At.Sub(v.progressAt) > pauseOverrideTimeout {
		v.startCount = 0
	}
	if v.startCount >= 1 {
		return queue.NotPaused
	}
	return queue.Paused
}
