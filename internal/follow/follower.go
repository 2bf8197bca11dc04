package follow

import (
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// Follower follows one queue. Its zero value is ready.
//
// A list changes only at its ends, so a job keeps one position for its whole
// stay if positions count from the first job that we ever saw.
type Follower struct {
	last    Reading
	head    int64 // position of the list's first job
	classes classMap
	entries entryLog
	intake  intake
	overdue overdueLine
	meter   flowMeter

	delayed   []queue.Job // the latest sample of the delayed set
	expired   []queue.Job // some jobs whose reservations we saw run out
	mix       []queue.Share
	mixIsSame bool
}

// Record takes a new reading.
func (f *Follower) Record(r Reading) {
	f.intake.settle(&f.entries)
	previous, first := f.last, f.last.At.IsZero()
	if first {
		previous = Reading{At: r.At}
	}
	move := compareLists(previous, r)
	lapsed := lapsedJobs(previous, r.At)
	pops := f.meter.record(previous, r, move, len(lapsed))
	if first && r.Pending > 0 {
		f.meter.flow.Basis = queue.Measured // a backlog can be counted from here on
	}
	if move.lost {
		move.popped = min(previous.Pending, max(move.popped, pops))
	}
	if move.popped > 0 && move.popped >= pops*4/5 {
		f.meter.flow.Started = f.classes.shares(f.head, f.head+move.popped)
	}

	oldEnd, moved := f.head+previous.Pending, f.overdue.record(previous, r)
	f.head += move.popped
	end := f.head + r.Pending
	if first || move.lost && !r.Writes.usable() {
		f.classes = classMap{}
		f.entries.restart(end, r.At)
	} else {
		f.intake = intake{from: oldEnd, to: end, first: previous.At, last: r.At, overdue: moved, firstOld: end}
		// The first of the moved jobs may have run already.
		f.intake.overdueAt = oldEnd - max(0, pops-move.popped)
	}
	f.classes.keep(f.head, end)
	f.entries.drop(f.head)
	f.meter.expectEntries(oldEnd, end)

	f.sampleOverdue(r, lapsed)
	f.last, f.mixIsSame = r, false
	if r.Pending > 0 && r.Head.ID != "" {
		f.Learn(Span{0, 1}, []queue.Job{r.Head})
	}
	if r.Pending > 1 && r.Tail.ID != "" {
		f.Learn(Span{r.Pending - 1, 1}, []queue.Job{r.Tail})
	}
}

// Unchanged takes the place of Record when tracking shows that nothing was
// written since the last reading, and no score has passed.
func (f *Follower) Unchanged(at time.Time) {
	f.last.At = at
	f.meter.flow = queue.Flow{Basis: queue.Measured}
}

// Probes returns the stretches of the list that would teach most, of at most budget jobs in all.
func (f *Follower) Probes(budget int) []Span { return f.ProbesWithin(budget, maxProbeDepth) }

// ProbesWithin is Probes for spans within maxDepth jobs of an end of the list.
func (f *Follower) ProbesWithin(budget int, maxDepth int64) []Span {
	return f.classes.plan(f.head, f.head+f.last.Pending, int64(budget), min(maxDepth, maxProbeDepth))
}

// Learn takes the jobs found at a span that Probes returned since the last reading.
func (f *Follower) Learn(span Span, jobs []queue.Job) {
	// The list may have grown since it was measured.
	jobs = jobs[:max(0, min(int64(len(jobs)), f.last.Pending-span.From))]
	from := f.head + span.From
	f.classes.learn(from, jobs)
	f.entries.witness(from, jobs)
	f.intake.see(from, jobs)
	f.meter.sawEntries(from, jobs)
	f.mixIsSame = false
}

// Observation describes the queue, with the flow since the previous reading.
func (f *Follower) Observation(id queue.ID) queue.Observation {
	r := f.last
	if !f.mixIsSame {
		f.mix, f.mixIsSame = f.runnableMix(), true
	}
	f.intake.settle(&f.entries)
	oldest, overdue := queue.Oldest{Since: r.Overdue, Basis: queue.Measured}, r.Overdue
	if r.Pending > 0 {
		oldest = oldest.Or(f.entries.oldest(f.head, r.Head))
		overdue = queue.Oldest{Since: overdue}.Or(f.entries.oldestMoved(f.head)).Since
	}
	return queue.Observation{
		ID: id, At: r.At, Counts: r.Counts, Upcoming: r.Upcoming, Oldest: oldest, Overdue: overdue,
		Head: r.Head, Mix: f.mix, Flow: f.meter.take(), Running: r.Running,
	}
}

func (f *Follower) sampleOverdue(r Reading, lapsed []queue.Job) {
	if r.DelayedJobs != nil || r.Due+r.Delayed == 0 {
		f.delayed = r.DelayedJobs
	}
	f.expired = append(f.expired, lapsed...)
	keep := min(len(f.expired), int(min(r.Expired, MaxRunning)))
	f.expired = f.expired[len(f.expired)-keep:]
}

func (f *Follower) runnableMix() []queue.Share {
	r := f.last
	mix := f.classes.shares(f.head, f.head+r.Pending)
	due := f.delayed
	if r.Delayed > 0 {
		due = due[:min(len(due), int(min(r.Due, DelayedSample)))]
	}
	return addShares(addShares(mix, due, r.Due), f.expired, r.Expired)
}

// addShares adds total jobs, of the classes in a sample, to a mix.
func addShares(mix []queue.Share, sample []queue.Job, total int64) []queue.Share {
	if total == 0 {
		return mix
	}
	for _, job := range sample {
		i := slices.IndexFunc(mix, func(s queue.Share) bool { return s.Class == job.Class })
		if i < 0 {
			i, mix = len(mix), append(mix, queue.Share{Class: job.Class})
		}
		mix[i].Jobs += float64(total) / float64(len(sample))
	}
	return mix
}

// lapsedJobs are the running jobs of a reading whose reservations have since run out.
func lapsedJobs(r Reading, now time.Time) []queue.Job {
	var jobs []queue.Job
	for _, running := range r.Running {
		if !running.Expires.After(now) {
			jobs = append(jobs, running.Job)
		}
	}
	return jobs
}
