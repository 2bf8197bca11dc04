package estimate

import (
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// maxInterval is the longest time between observations that is not an interruption.
const maxInterval = 5 * time.Minute

// tracker is one queue's history.
type tracker struct {
	at          time.Time
	counts      queue.Counts
	interrupted bool

	classes    classTable
	runs       runWatch
	throughput throughputMeter
	progress   progressWatch
	pause      pauseVerifier
	workers    peak
	load       loadTracker
}

func (t *tracker) observe(o *queue.Observation, shared library) queue.State {
	a := activity{at: o.At, busy: float64(o.Reserved)}
	if gap := o.At.Sub(t.at); !t.interrupted && gap > 0 && gap <= maxInterval {
		a.seconds = gap.Seconds()
		a.busy = meanBusy(t.at, t.counts.Reserved, o)
	}
	t.classes.startInterval(o.At)
	seen := t.runs.watch(o, a, &t.classes)
	t.classes.addTimings(o)

	flow := o.Flow
	if flow.Basis == queue.Assumed && t.classes.allTimed(o.At) {
		flow.Basis, flow.Ended = queue.Estimated, max(flow.Ended, seen.likelyEnded)
	}
	expired := max(seen.expired, float64(o.Expired-t.counts.Expired))

	s := queue.State{
		ID: o.ID, Counts: o.Counts, Upcoming: o.Upcoming, Oldest: oldest(o), HeadAttempts: o.Head.Attempts,
		RetryAfter: t.runs.retryAfter.resolve(o), RetryAfterBounds: t.runs.retryAfter.bounds,
	}
	s.Pause = t.pause.verify(o, t.counts, time.Duration(a.seconds*float64(time.Second)))
	s.Throughput = t.throughput.count(o, flow, o.Size()-t.counts.Size(), expired, &a)
	t.classes.describe(o, shared, &s)
	s.LongRunning, s.Turnover = t.runs.longRunning(o, &s)
	s.Churning = churning(s.Throughput)
	moved := flow.Ended > 0 || a.finished > 0 || flow.Basis == queue.Unknown && o.Runnable() < t.counts.Runnable()
	t.progress.judge(o, moved, expired > 0, a.seconds == 0, &s)
	t.seeWorkers(o, &s)
	a.classes = t.classes.activity()
	s.Load = t.load.update(a, &s)

	t.at, t.counts, t.interrupted = o.At, o.Counts, false
	return s
}

// meanBusy is the time average of running jobs since the last observation.
func meanBusy(since time.Time, reserved int64, o *queue.Observation) float64 {
	at, busy, area := since, float64(reserved), 0.0
	for _, glance := range o.Glances {
		if glance.At.After(at) && glance.At.Before(o.At) {
			now := float64(len(glance.Running))
			area += (busy + now) / 2 * glance.At.Sub(at).Seconds()
			at, busy = glance.At, now
		}
	}
	area += (busy + float64(o.Reserved)) / 2 * o.At.Sub(at).Seconds()
	return area / o.At.Sub(since).Seconds()
}

// oldest prefers Horizon's record of when the head entered the list to the payload's word.
func oldest(o *queue.Observation) queue.Oldest {
	if o.Oldest.Basis == queue.Measured || o.Horizon == nil || o.Horizon.HeadEntered.IsZero() || o.Pending == 0 {
		return o.Oldest
	}
	if o.Overdue.Equal(o.Oldest.Since) && o.Overdue.Before(o.Horizon.HeadEntered) {
		return o.Oldest // Horizon knows only when a job was moved, not when it fell due
	}
	head := queue.Oldest{Since: o.Horizon.HeadEntered, Basis: queue.Measured}
	return head.Or(queue.Oldest{Since: o.Overdue, Basis: queue.Measured})
}

func (t *tracker) seeWorkers(o *queue.Observation, s *queue.State) {
	// With work waiting every worker is busy, so a short memory is enough and follows scale-in.
	memory := 15 * time.Second
	if o.Runnable() > 0 {
		memory = 3 * time.Second
	}
	s.Workers = max(o.Consumers, t.workers.see(o.At, int(o.Reserved), memory))
	if o.Horizon == nil || len(o.Horizon.Crews) == 0 {
		return
	}
	s.Crews, s.Workers = o.Horizon.Crews, 0
	for _, crew := range s.Crews {
		s.Workers += crew.Workers
	}
	// Horizon leaves out workers that it is scaling away, and those it did not start.
	s.Workers = max(s.Workers, int(o.Reserved))
}

// peak is the highest value of the last one to two periods.
type peak struct {
	began             time.Time
	current, previous int
}

func (p *peak) see(now time.Time, value int, period time.Duration) int {
	switch age := now.Sub(p.began); {
	case age >= 2*period:
		*p = peak{began: now}
	case age >= period:
		*p = peak{began: now, previous: p.current}
	}
	p.current = max(p.current, value)
	return max(p.current, p.previous)
}
