package redis

import (
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// An offset outside these is rounding, or an invalid timestamp.
	minClockOffset, maxClockOffset = 2 * time.Second, 5 * time.Minute
	// clockOffsetTTL is how long a job counts as evidence.
	clockOffsetTTL = 10 * time.Minute
)

// clockOffsets estimates, by key prefix, how far an application's clock is ahead of ours. That
// clock sets every score, so an uncorrected offset makes due jobs look delayed and keeps a pool at zero.
// Reservations are not corrected, since they keep a pool active whether or not they have expired.
// A clock that is behind only wakes a pool early, and cannot be distinguished from a slow dispatch.
type clockOffsets map[string]*offsetEstimate

type offsetEstimate struct {
	samples []offsetSample // oldest first
	// offset is the second largest among samples, so that one job cannot set it.
	offset time.Duration
}

// offsetSample is how far in the future one job's timestamp was.
type offsetSample struct {
	jobID  string
	offset time.Duration
	at     time.Time
}

func (c clockOffsets) get(prefix string) time.Duration {
	if estimate := c[prefix]; estimate != nil {
		return estimate.offset
	}
	return 0
}

func (c clockOffsets) getLargest() (largest time.Duration) {
	for _, estimate := range c {
		largest = max(largest, estimate.offset)
	}
	return largest
}

// record takes a job that is runnable by the application's clock, and from whose timestamp appliedOffset
// was subtracted. A job with a delay is ignored, since it may have been moved to the list early.
func (c clockOffsets) record(prefix string, job queue.Job, appliedOffset time.Duration, now time.Time) {
	offset := job.Ready.Add(appliedOffset).Sub(now.Truncate(time.Second)).Truncate(time.Second)
	if job.Ready.IsZero() || job.Delayed || offset < minClockOffset || offset > maxClockOffset {
		return
	}
	if c[prefix] == nil {
		c[prefix] = new(offsetEstimate)
	}
	estimate := c[prefix]
	if !slices.ContainsFunc(estimate.samples, func(s offsetSample) bool { return s.jobID == job.ID }) {
		estimate.samples = append(estimate.samples, offsetSample{job.ID, offset, now})
		estimate.update(now)
	}
}

func (c clockOffsets) expire(now time.Time) {
	for prefix, estimate := range c {
		estimate.update(now)
		if len(estimate.samples) == 0 {
			delete(c, prefix)
		}
	}
}

// update recomputes the offset. It drops expired samples, and those that two newer ones equal or exceed.
func (e *offsetEstimate) update(now time.Time) {
	var largest, secondLargest time.Duration
	firstKept := len(e.samples)
	for _, sample := range slices.Backward(e.samples) {
		if sample.offset <= secondLargest || now.Sub(sample.at) > clockOffsetTTL {
			continue
		}
		secondLargest = min(largest, sample.offset)
		largest = max(largest, sample.offset)
		firstKept--
		e.samples[firstKept] = sample
	}
	e.samples = e.samples[firstKept:]
	e.offset = secondLargest
}
