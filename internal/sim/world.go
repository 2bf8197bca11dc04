package sim

import (
	"math"
	"slices"
)

// A rate-limited attempt gives up this quickly, and comes back this much later.
const (
	refusalSeconds = 0.05
	releaseDelay   = 10
)

// Move is one step in a job's life, and so one write to the store.
type Move int

// The moves. Only a worker migrates a due job to the list, as in Laravel.
const (
	Push Move = iota
	Delay
	Migrate
	Reserve
	Finish
	Release
)

// Attempt is a job in a worker's hands. Outside Reserve, Finish and Release only Job is set.
type Attempt struct {
	Job
	Started float64
	pod     int32
	refused bool
}

// World is one pool's queues and workers.
type World struct {
	// OnMove, if set, hears of each move just after it is made.
	OnMove func(Move, Attempt)

	workload Workload
	now      float64
	arrivals []Job
	lastID   int
	lines    []line
	nextDue  float64 // no delayed job is due before this

	// progress is the work that a job running since the start would have done.
	// Running jobs are ordered by the progress at which they end.
	progress float64
	running  agenda[Attempt]
	fleet    fleet
	permitAt float64 // when the rate limit's bucket is next full
	tally    tally
}

// line is one queue.
type line struct {
	list    fifo[Job]
	popped  int64
	delayed agenda[Job]
}

// NewWorld returns a world with no jobs and no pods.
func NewWorld(w Workload) *World {
	return &World{workload: w, lines: make([]line, w.Queues()), nextDue: math.Inf(1)}
}

// Now is the world's time.
func (w *World) Now() float64 { return w.now }

// Expect adds jobs that are pushed no earlier than those already expected. It does not change them.
func (w *World) Expect(jobs []Job) {
	if len(w.arrivals) > 0 {
		jobs = append(slices.Clip(w.arrivals), jobs...)
	}
	w.arrivals = jobs
}

// Drained reports whether every expected job has finished.
func (w *World) Drained() bool { return len(w.arrivals) == 0 && w.tally.finished == w.lastID }

// Advance plays every event up to a time.
func (w *World) Advance(until float64) {
	for {
		speed := 1.0
		if w.workload.Speed != nil && len(w.running) > 0 {
			speed = w.workload.Speed(w.now, len(w.running))
		}
		end := w.now + (w.running.next()-w.progress)/speed
		at := w.nextOutsideEvent(until)
		ends := end <= at
		if ends {
			at = end
		}
		if at > w.now {
			w.progress += (at - w.now) * speed
			w.now = at
		}
		switch {
		case ends:
			w.end(w.running.pop())
		case len(w.arrivals) > 0 && w.arrivals[0].Pushed <= w.now:
			w.arrive()
		case w.fleet.waking.next() <= w.now:
			w.seekWork(w.fleet.waking.pop())
		case w.fleet.idle.len() > 0 && w.nextDue <= w.now:
			w.migrate()
			w.rouse()
		default:
			return
		}
	}
}

func (w *World) nextOutsideEvent(at float64) float64 {
	if len(w.arrivals) > 0 && w.arrivals[0].Pushed < at {
		at = w.arrivals[0].Pushed
	}
	if wake := w.fleet.waking.next(); wake < at {
		at = wake
	}
	if w.nextDue < at && w.fleet.idle.len() > 0 {
		at = w.nextDue
	}
	return at
}

func (w *World) lineOf(job Job) *line { return &w.lines[w.workload.Streams[job.Stream].Queue] }

func (w *World) tell(move Move, attempt Attempt) {
	if w.OnMove != nil {
		w.OnMove(move, attempt)
	}
}

func (w *World) arrive() {
	job := w.arrivals[0]
	w.arrivals = w.arrivals[1:]
	w.lastID++
	job.ID = w.lastID
	if job.Ready > job.Pushed {
		w.postpone(job)
		w.tell(Delay, Attempt{Job: job})
		return
	}
	w.lineOf(job).list.push(job)
	w.tell(Push, Attempt{Job: job})
	w.rouse()
}

// postpone delays a job to a whole second, since Laravel's scores are whole.
func (w *World) postpone(job Job) {
	job.Ready = math.Ceil(job.Ready)
	w.lineOf(job).delayed.push(job.Ready, job)
	w.nextDue = min(w.nextDue, job.Ready)
}

func (w *World) migrate() {
	w.nextDue = math.Inf(1)
	for i := range w.lines {
		l := &w.lines[i]
		for l.delayed.next() <= w.now {
			job := l.delayed.pop()
			l.list.push(job)
			w.tell(Migrate, Attempt{Job: job})
		}
		w.nextDue = min(w.nextDue, l.delayed.next())
	}
}

// firstWaiting is the line that a worker would take from, or nil.
func (w *World) firstWaiting() *line {
	for i := range w.lines {
		if w.lines[i].list.len() > 0 {
			return &w.lines[i]
		}
	}
	return nil
}

// rouse hands waiting jobs to idle workers.
func (w *World) rouse() {
	for w.fleet.idle.len() > 0 && w.firstWaiting() != nil {
		w.seekWork(w.fleet.idle.pop())
	}
}

// seekWork is one turn of a free worker's loop.
func (w *World) seekWork(pod int32) {
	if w.quits(pod) {
		return
	}
	if w.nextDue <= w.now {
		w.migrate()
	}
	l := w.firstWaiting()
	if l == nil {
		w.rest(pod)
		return
	}
	attempt := Attempt{Job: l.list.pop(), Started: w.now, pod: pod, refused: !w.permit()}
	l.popped++
	attempt.Attempts++
	if attempt.Attempts == 1 {
		w.tally.start(w.now-attempt.Ready, w.workload.Setup.Target)
	}
	work := attempt.Work
	if attempt.refused {
		work = refusalSeconds
	}
	w.fleet.pods[pod].busy++
	w.running.push(w.progress+work, attempt)
	w.tell(Reserve, attempt)
}

// permit takes from the rate limit's bucket, which holds a second's worth.
func (w *World) permit() bool {
	if w.workload.RateLimit == 0 {
		return true
	}
	if w.permitAt > w.now+1 {
		return false
	}
	w.permitAt = max(w.permitAt, w.now) + 1/w.workload.RateLimit
	return true
}

func (w *World) end(attempt Attempt) {
	w.fleet.pods[attempt.pod].busy--
	if attempt.refused {
		attempt.Ready = w.now + releaseDelay
		w.postpone(attempt.Job)
		w.tell(Release, attempt)
	} else {
		w.tally.finish(attempt, w.now)
		w.tell(Finish, attempt)
	}
	w.seekWork(attempt.pod)
}
