package estimate

import (
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// maxPopUncertainty is the widest range of pop times from which retry_after counts as learned.
const maxPopUncertainty = 3 * time.Second

// retryAfterEstimator learns one queue's retry_after from reservations that record only their expiry, as Redis's do.
type retryAfterEstimator struct {
	bounds queue.DurationRange
}

// observe takes a reservation that exists at seenAt. absentAt is a time at which it did not, or zero.
func (e *retryAfterEstimator) observe(r *queue.Reservation, absentAt, seenAt time.Time) {
	if r.Expires.IsZero() || !r.Started.IsZero() {
		return
	}
	earliestPop := absentAt
	if r.Ready.After(earliestPop) && !r.Ready.After(seenAt) {
		earliestPop = r.Ready
	}
	// Scores are rounded down to a second.
	bounds := queue.DurationRange{Min: max(0, r.Expires.Sub(seenAt.Truncate(time.Second)))}
	if !earliestPop.IsZero() {
		bounds.Max = max(bounds.Min, r.Expires.Sub(earliestPop.Truncate(time.Second)))
	}
	if bounds.Max > 0 && bounds.Max < e.bounds.Min && e.bounds.Allows(bounds.Max) {
		bounds.Max = e.bounds.Min // A difference within the tolerance is no change of the setting.
	}
	e.bounds = e.bounds.Narrow(bounds)
}

// resolve returns the configured retry_after unless reservations contradict it, else the learned one, else 0.
func (e *retryAfterEstimator) resolve(o *queue.Observation) time.Duration {
	if o.RetryAfter > 0 && o.RetryAfterSource > queue.RetryAfterAssumed && e.bounds.Allows(o.RetryAfter) {
		return o.RetryAfter
	}
	if e.bounds.Max == 0 || e.bounds.Max-e.bounds.Min > maxPopUncertainty {
		return 0
	}
	// Min is too low until a sample falls in the same second as a pop, and people choose round numbers.
	if round := e.bounds.Max.Truncate(5 * time.Second); round > e.bounds.Min && round > 5*time.Second {
		return round
	}
	return e.bounds.Min
}
