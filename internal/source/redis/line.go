package redis

import (
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

const (
	// maxTimedSize is the largest payload whose jobs the timer looks at.
	maxTimedSize = 64 << 10
	// maxUnreadHead is how long an age outlasts the reading of a head that is too large to fetch every time.
	maxUnreadHead = 30 * time.Second
)

// line is one list with its two sorted sets. A queue has two while Laravel
// has written its name both with and without braces.
type line struct {
	id  queue.ID
	key string // of the list

	follower follow.Follower
	err      error
	counts   queue.Counts
	overdue  time.Time
	anchor   string // the payload at the tail, by which to find that place again
	size     int    // of a typical payload, in bytes; 0 until one is seen. It never permits a read.
	largest  largestPayload
	cost     int // of a reading, in commands

	// headAt is when the head's payload was last read, and oldest what that showed.
	headAt time.Time
	oldest queue.Oldest
	// whole says that the last reading had all the payloads that it wanted.
	whole bool
	// nextScore is when a job will fall due or expire, which writes nothing. Zero for never.
	nextScore time.Time
	heard     tracking.Status // as of the last reading
	writes    writes          // since then
	glimpses  int             // since then
	// The ends of the list at the last reading, parsed with clockOffset, and whether the list had changed by then.
	head, tail  queue.Job
	clockOffset time.Duration
	listChanged bool
	// keysUnwritten says that per-key tracking has covered all three keys since the last reading, and announced none.
	keysUnwritten bool
	// probedDepth is the greatest distance from an end of the list that has been probed.
	probedDepth int64
	// shadowedAt is when another database last had a key of this name.
	shadowedAt time.Time
}

func newLine(id queue.ID, key string) *line { return &line{id: id, key: key, cost: int(partCount)} }

// unchanged reports whether tracking shows that the last reading still holds.
func (l *line) unchanged(now time.Time, heard tracking.Status) bool {
	covered := heard.Stretch != 0 && heard.Stretch == l.heard.Stretch || heard.PerKey && l.keysUnwritten
	return l.whole && l.err == nil && covered && l.writes == writes{} && (l.nextScore.IsZero() || now.Before(l.nextScore))
}

// expectsSameList reports whether the next reading is likely to find the list's known ends in place.
func (l *line) expectsSameList(clockOffset time.Duration) bool {
	return l.anchor != "" && l.head.ID != "" && l.clockOffset == clockOffset &&
		l.writes[listPart] == 0 && (l.heard.Stretch != 0 || !l.listChanged)
}

// record takes a reading, or its error.
func (l *line) record(f *fetch, heard tracking.Status) {
	if l.err = f.err; f.err != nil {
		l.startOver()
		return
	}
	r := f.reading
	if !l.shadowed(r.At) {
		r.Writes = follow.Writes{
			Coverage: heard.Coverage(l.heard), List: l.writes[listPart], Reserved: l.writes[reservedPart], Delayed: l.writes[delayedPart],
			Releases: l.writes[delayedWithReserved], Dispatches: l.writes[delayedAlone],
		}
	}
	if heard.PerKey && l.keysUnwritten && l.writes == (writes{}) {
		r.Writes.Coverage = 1 // Per-key tracking counts writes only when there are none.
	}
	l.keysUnwritten = true
	l.listChanged = l.counts.Pending > 0 && (r.Pending != l.counts.Pending || r.Anchor != r.Pending-1)
	l.head = r.Head
	l.tail = r.Tail
	l.clockOffset = f.haul.lead
	l.follower.Record(r)
	l.counts, l.overdue, l.anchor, l.cost = r.Counts, r.Overdue, f.anchor, f.cost()
	l.whole, l.nextScore, l.heard, l.writes = f.whole, time.Time{}, heard, writes{}
	if len(r.Upcoming) > 0 {
		l.nextScore = r.Upcoming[0].By
	}
	if len(r.Running) > 0 && (l.nextScore.IsZero() || r.Running[0].Expires.Before(l.nextScore)) {
		l.nextScore = r.Running[0].Expires
	}
}

// startOver forgets the past, when the next reading will not follow from it.
func (l *line) startOver() {
	*l = line{id: l.id, key: l.key, err: l.err, size: l.size, largest: l.largest, cost: l.cost, shadowedAt: l.shadowedAt}
}

// asleep says that no autoscaler would keep a worker for what the line last held.
func (l *line) asleep() bool { return l.counts.Runnable()+l.counts.Reserved == 0 }

func (l *line) observation(t *timer) queue.Observation {
	if l.err != nil {
		return queue.Observation{ID: l.id, Err: l.err}
	}
	o := l.follower.Observation(l.id)
	switch {
	case o.Pending == 0 || o.Head.ID != "":
		l.headAt, l.oldest = o.At, o.Oldest
	case l.heard.Stretch != 0: // the count of pops places the head
	case o.At.Sub(l.headAt) < maxUnreadHead && !l.oldest.Since.IsZero():
		o.Oldest = l.oldest.Or(queue.Oldest{Basis: queue.Estimated})
	default:
		o.Oldest = queue.Oldest{}
	}
	o.Timings = t.collect(l.key, l.size <= maxTimedSize && l.counts.Reserved <= follow.MaxLookJobs && !l.shadowed(o.At))
	return o
}

// merge adds up the observations of a queue's two lines.
func merge(a, b queue.Observation) queue.Observation {
	if a.Err != nil {
		return a
	}
	if b.Err != nil {
		return b
	}
	if b.Size() > a.Size() {
		a, b = b, a
	}
	if b.Size() > 0 || b.Flow.Ended > 0 {
		a.Flow.Basis = min(a.Flow.Basis, b.Flow.Basis)
	}
	a.Counts, a.Upcoming, a.Oldest = a.Plus(b.Counts), mergeUpcoming(a.Upcoming, b.Upcoming), a.Oldest.Or(b.Oldest)
	a.Overdue = queue.Oldest{Since: a.Overdue}.Or(queue.Oldest{Since: b.Overdue}).Since
	a.Mix, a.Running, a.Timings = slices.Concat(a.Mix, b.Mix), slices.Concat(a.Running, b.Running), slices.Concat(a.Timings, b.Timings)
	a.Flow.Ended += b.Flow.Ended
	a.Flow.Released += b.Flow.Released
	a.Flow.Discarded += b.Flow.Discarded
	a.Flow.Started = slices.Concat(a.Flow.Started, b.Flow.Started)
	return a
}

func mergeUpcoming(a, b queue.Upcoming) queue.Upcoming {
	steps := slices.Concat(a, b)
	slices.SortFunc(steps, func(x, y queue.Step) int { return x.By.Compare(y.By) })
	for i, step := range steps {
		steps[i].Jobs = int64(a.DueBy(step.By) + b.DueBy(step.By))
	}
	return slices.Compact(steps)
}
