package estimate

import (
	"cmp"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// longJobSeconds is the runtime from which demand covers a running job.
	longJobSeconds = 30
	// Demand also covers a job that has run for overrunRatio times its class's mean, plus overrunSeconds.
	overrunRatio, overrunSeconds = 2, 1.5
)

// runWatch follows running jobs from look to look. A job's time counts toward
// its class only once it ends before its reservation does, so the orphan of a
// killed worker teaches nothing.
type runWatch struct {
	at   time.Time // of the last whole look
	runs []run
	// index is scratch space for look.
	index map[attempt]int

	retryAfter retryAfterEstimator

	unseen    float64 // attempts that ended between looks, not yet given to a class
	uncounted bool    // some may have gone uncounted
}

type attempt struct {
	id     string
	number int
}

type run struct {
	queue.Reservation
	class   *class
	seconds float64
	looks   int
	seenAt  time.Time // first
	// partial says that the job began before we watched.
	partial bool
}

// sighting is what the looks of one interval showed.
type sighting struct {
	ended, expired float64
	// likelyEnded adds the runs that classes of known runtime would have fitted between looks.
	likelyEnded float64
}

func (w *runWatch) watch(o *queue.Observation, a activity, classes *classTable) sighting {
	var seen sighting
	var interrupted []run
	if a.seconds == 0 {
		interrupted = w.runs
		w.at, w.runs, w.unseen = time.Time{}, nil, 0
	} else {
		w.unseen += o.Flow.Ended
		w.uncounted = w.uncounted || o.Flow.Basis < queue.Estimated
	}
	for _, glance := range o.Glances {
		if !w.at.IsZero() && glance.At.After(w.at) && glance.At.Before(o.At) {
			w.look(glance.At, glance.Running, o, classes, &seen)
		}
	}
	w.observeReservations(o)
	whole := int64(len(o.Running)) >= o.Reserved
	if whole {
		w.look(o.At, o.Running, o, classes, &seen)
		w.restoreSeenAt(interrupted)
	} else if o.Flow.Basis >= queue.Estimated {
		classes.unlisted.add(o.At, evidence{a.busy * a.seconds, o.Flow.Ended, min(o.Flow.Ended, a.busy)}, int(o.Reserved))
	}
	for _, r := range w.runs {
		r.class.elapsed = append(r.class.elapsed, w.elapsed(r, o))
	}

	w.unseen -= seen.ended
	if whole {
		if w.unseen > 0 && !w.uncounted {
			w.unseen -= classes.attribute(w.unseen, o.Flow, o.Flow.Ended)
		}
		// Counts and looks are not simultaneous, so a small debt is made up later.
		if w.unseen = max(w.unseen, -1); w.uncounted {
			w.unseen = 0
		}
	}
	classes.commit(o.At, w.uncounted)
	w.uncounted = w.uncounted && !whole
	return seen
}

// observeReservations narrows retry_after, also where the source lists only some of the running jobs.
func (w *runWatch) observeReservations(o *queue.Observation) {
	var absentAt time.Time
	if o.JustAppeared {
		absentAt = o.At.Add(-time.Second)
	}
	for i := range o.Running {
		w.retryAfter.observe(&o.Running[i], absentAt, o.At)
	}
	if o.RetryAfterBounds != (queue.DurationRange{}) {
		w.retryAfter.bounds = o.RetryAfterBounds
	}
}

// restoreSeenAt keeps when the jobs that ran through an interruption were first seen.
func (w *runWatch) restoreSeenAt(interrupted []run) {
	for _, before := range interrupted {
		index := slices.IndexFunc(w.runs, func(r run) bool { return r.ID == before.ID && r.Attempts == before.Attempts })
		if index >= 0 {
			w.runs[index].seenAt = before.seenAt
		}
	}
}

// look credits each job with half the gap on each side of every look that
// finds it. On average that is its runtime, however short it is.
func (w *runWatch) look(at time.Time, running []queue.Reservation, o *queue.Observation, classes *classTable, seen *sighting) {
	previousAt := w.at
	first, gap := w.at.IsZero(), at.Sub(w.at).Seconds()
	if first {
		gap = 0
	}
	w.at, classes.lookGap = at, cmp.Or(gap, classes.lookGap)
	if len(running)+len(w.runs) == 0 {
		w.runs, w.index = nil, nil
		return
	}
	if w.index == nil {
		w.index = map[attempt]int{}
	}
	clear(w.index)
	for i, r := range running {
		w.index[attempt{r.ID, r.Attempts}] = i
	}

	var gone []run
	kept := w.runs[:0]
	for _, r := range w.runs {
		key := attempt{r.ID, r.Attempts}
		if _, stillRuns := w.index[key]; stillRuns {
			delete(w.index, key)
			r.credit(gap)
			r.looks++
			kept = append(kept, r)
		} else {
			r.credit(gap / 2)
			gone = append(gone, r)
		}
	}
	for i, reservation := range running {
		if index, fresh := w.index[attempt{reservation.ID, reservation.Attempts}]; fresh && index == i {
			r := run{Reservation: reservation, class: classes.get(reservation.Job), looks: 1, seenAt: at, partial: first}
			r.credit(gap / 2)
			r.class.now.fresh++
			w.retryAfter.observe(&reservation, previousAt, at)
			kept = append(kept, r)
		}
	}
	w.runs = kept
	for _, r := range gone {
		w.end(r, at, gap, o, seen)
	}
}

func (r *run) credit(seconds float64) {
	r.seconds += seconds
	r.class.now.busySeconds += seconds
}

func (w *runWatch) end(r run, at time.Time, gap float64, o *queue.Observation, seen *sighting) {
	if !r.Expires.IsZero() && !at.Before(r.Expires) {
		seen.expired++
		return
	}
	c := r.class
	seen.ended++
	c.now.ended++
	c.lookGap = gap
	if runtime, basis := c.runtime(); basis > queue.Unknown && r.looks == 1 {
		seen.likelyEnded += max(1, gap/max(runtime, 1e-3))
	} else {
		seen.likelyEnded++
	}
	if r.partial {
		// A job caught in mid-run is likelier to be a long one, so it is used only for want of better.
		r.seconds = w.elapsed(r, o) - o.At.Sub(at).Seconds() - gap/2
		if c.everRuns > 0 || r.seconds < 3*gap || r.Started.IsZero() && w.retryAfter.resolve(o) == 0 {
			return
		}
		r.looks = max(r.looks, 2)
	}
	c.noteFollowed(r.looks)
	c.now.evidence = c.now.evidence.plus(evidence{r.seconds, 1, 1})
}

// elapsed is how long a job has run; a lower bound if it began before we watched.
func (w *runWatch) elapsed(r run, o *queue.Observation) float64 {
	if !r.partial {
		return r.seconds
	}
	started := r.Started
	if started.IsZero() && !r.Expires.IsZero() {
		started = r.Expires.Add(-cmp.Or(w.retryAfter.resolve(o), w.retryAfter.bounds.Min))
	}
	seconds := max(r.seconds, w.at.Sub(r.seenAt).Seconds())
	if started.IsZero() {
		return seconds
	}
	return max(seconds, o.At.Sub(started).Seconds()-0.5)
}

// longRunning counts the running jobs that are long, or might be, and says how many of them should end each second.
func (w *runWatch) longRunning(o *queue.Observation, s *queue.State) (long int64, turnover float64) {
	mayBeLong := func(runtime float64, basis queue.Basis) bool {
		return basis <= queue.Assumed || runtime > longJobSeconds
	}
	for _, r := range w.runs {
		runtime, basis := s.Runtime, s.RuntimeBasis
		if i := slices.IndexFunc(s.Classes, func(c queue.Class) bool { return c.Name == r.class.name }); i >= 0 {
			runtime, basis = s.Classes[i].Runtime, s.Classes[i].Basis
		}
		elapsed := w.elapsed(r, o)
		if mayBeLong(max(runtime, elapsed), basis) || elapsed > overrunRatio*runtime+overrunSeconds {
			long++
			turnover += endRate(runtime, basis) * min(1, 2*runtime/max(elapsed, 1))
		}
	}
	if !w.at.Equal(o.At) && mayBeLong(s.Runtime, s.RuntimeBasis) {
		return o.Reserved + o.PossiblyRunning, float64(o.Reserved) * endRate(s.Runtime, s.RuntimeBasis) // we could not list them
	}
	return min(long, o.Reserved) + o.PossiblyRunning, turnover
}

// endRate is a long job's chance of ending in the next second. Nothing is expected of one that is not of a known, long kind.
func endRate(runtime float64, basis queue.Basis) float64 {
	if basis <= queue.Assumed || runtime <= longJobSeconds {
		return 0
	}
	return 1 / runtime
}
