package database

import (
	"cmp"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// observeRetake takes a new reading of a row. A worker takes a reserved row only once retry_after has passed.
func (l *line) observeRetake(previous, current *row) {
	if previous.reserved != 0 && current.reserved > previous.reserved && current.attempts > previous.attempts && current.ready == previous.ready {
		l.retryAfterBounds = l.retryAfterBounds.Narrow(queue.DurationRange{Max: time.Duration(current.reserved-previous.reserved) * time.Second})
	}
}

// observeReserved takes the reserved rows in the order of their ids, and returns the oldest reservation so far.
// Workers take the lowest id that is available, so one with a lower id had not expired when r was taken.
func (l *line) observeReserved(r *row, oldestReservedAt uint32) uint32 {
	if r.reserved > oldestReservedAt && !l.waitsTurn {
		l.retryAfterBounds = l.retryAfterBounds.Narrow(queue.DurationRange{Min: time.Duration(r.reserved-oldestReservedAt+1) * time.Second})
	}
	if r.is(gone) {
		return oldestReservedAt
	}
	return min(oldestReservedAt, r.reserved)
}

// expiryRule says when one queue's reservations expire, which the table does not record.
type expiryRule struct {
	retryAfter time.Duration
	source     queue.RetryAfterSource
	bounds     queue.DurationRange
	kinds      []kind
}

// newExpiryRule lets evidence raise retry_after but not lower it, since counting a running job as expired removes its worker.
func (s *Source) newExpiryRule(l *line) expiryRule {
	configured, source := s.retryAfter.Resolve(l.name)
	rule := expiryRule{retryAfter: cmp.Or(configured, queue.SkeletonRetryAfter), source: source, bounds: l.retryAfterBounds, kinds: s.classes.kinds}
	if rule.bounds.Min > rule.retryAfter+queue.RetryAfterTolerance {
		// Min grows with the age of a running job, so a margin keeps it from expiring between two pops.
		rule.retryAfter = 2 * rule.bounds.Min
		rule.retryAfter = min(rule.retryAfter, cmp.Or(rule.bounds.Max, rule.retryAfter))
		rule.source = queue.RetryAfterAssumed
	}
	return rule
}

// computeExpiry takes a job within its own timeout as running, unless retry_after is certain.
func (e *expiryRule) computeExpiry(r *row) uint32 {
	lifetime := e.retryAfter
	if e.source != queue.RetryAfterCertain {
		lifetime = max(lifetime, e.kinds[r.kind].timeout)
	}
	return unixSeconds(int64(r.reserved) + int64(lifetime/time.Second))
}

// isPossiblyRunning reports whether only the assumed retry_after says that an expired row's job has ended.
func (e *expiryRule) isPossiblyRunning(r *row, now uint32) bool {
	age := time.Duration(now-r.reserved) * time.Second
	return e.source == queue.RetryAfterAssumed && e.kinds[r.kind].timeout == 0 && (e.bounds.Max == 0 || age < e.bounds.Max)
}
