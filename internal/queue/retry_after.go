package queue

import (
	"cmp"
	"time"
)

// RetryAfterTolerance allows for reservations being rounded to a second, and for clocks that differ a little.
const RetryAfterTolerance = 2 * time.Second

// SkeletonRetryAfter is the retry_after of a new application.
const SkeletonRetryAfter = 90 * time.Second

// RetryAfterSettings is what the configuration says about the retry_after of one store's queues.
type RetryAfterSettings struct {
	Override    time.Duration // --retry-after; 0: not set
	Connections []LaravelConnection
}

// RetryAfterSource says how a configured retry_after relates to a queue. A greater value is more reliable.
type RetryAfterSource uint8

// The values of RetryAfterSource.
const (
	// RetryAfterAssumed is the value of a connection that may not be the queue's.
	RetryAfterAssumed RetryAfterSource = iota
	// RetryAfterFromVariable is a variable of the queue's connection, which config/queue.php may not read.
	RetryAfterFromVariable
	// RetryAfterCertain comes from --retry-after or the cached configuration.
	RetryAfterCertain
)

// Resolve returns the longest retry_after among the connections that may serve queueName, or 0 if none is known.
func (s RetryAfterSettings) Resolve(queueName string) (time.Duration, RetryAfterSource) {
	if s.Override > 0 {
		return s.Override, RetryAfterCertain
	}
	isNamed := false
	for i := range s.Connections {
		isNamed = isNamed || s.Connections[i].NamesQueue(queueName)
	}
	var longest time.Duration
	source := RetryAfterCertain
	for i := range s.Connections {
		c := &s.Connections[i]
		switch {
		case isNamed && !c.NamesQueue(queueName):
			continue
		case c.RetryAfter == 0, longest > 0 && longest != c.RetryAfter, !isNamed && !c.Certain:
			source = RetryAfterAssumed
		case !c.Certain:
			source = min(source, RetryAfterFromVariable)
		}
		longest = max(longest, c.RetryAfter)
	}
	if longest == 0 {
		return 0, RetryAfterAssumed
	}
	return longest, source
}

// DurationRange bounds a duration. A zero Max is no upper bound.
type DurationRange struct {
	Min, Max time.Duration
}

// Narrow returns the intersection with newer, or newer alone if they disagree, since the setting has then changed.
func (r DurationRange) Narrow(newer DurationRange) DurationRange {
	both := DurationRange{max(r.Min, newer.Min), min(cmp.Or(r.Max, newer.Max), cmp.Or(newer.Max, r.Max))}
	if both.Max > 0 && both.Min > both.Max {
		return newer
	}
	return both
}

// Allows reports whether retryAfter is in the range, within RetryAfterTolerance.
func (r DurationRange) Allows(retryAfter time.Duration) bool {
	return r.Min <= retryAfter+RetryAfterTolerance && (r.Max == 0 || retryAfter <= r.Max+RetryAfterTolerance)
}
