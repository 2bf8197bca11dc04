package queue

import (
	"slices"
	"time"
)

// Class names that are not a job's own.
const (
	UnknownClass = "unknown" // the payload is unreadable, or the store shows none
	OtherClass   = "other"   // classes past the cap
)

// Job is the little that we keep of a payload. It holds none of the job's data.
type Job struct {
	ID       string // the uuid, stable across attempts; a hash of the payload where there is none
	Class    string // safe as a label
	Attempts int    // pops so far, the current one included while it runs
	Timeout  time.Duration
	// Ready is when the payload says it first became runnable; zero without a
	// timestamp. It is too early for a job that was released or retried.
	Ready time.Time
	// Delayed says that Ready includes a delay.
	Delayed bool
	// Unreadable marks a payload that is not plain JSON, as phpredis's
	// serializer and compression options make them.
	Unreadable bool
}

// Reservation is a job that a worker has taken. A store knows one of the two times, or both.
type Reservation struct {
	Job
	Started time.Time
	Expires time.Time
}

// Share is a class's part of some set of jobs. Only the ratios between shares matter.
type Share struct {
	Class string
	Jobs  float64
}

// Timing says that Runs runs of a class ended, and that the class ran for Seconds in all.
type Timing struct {
	Class   string
	Runs    float64
	Seconds float64
}

// Flow is what happened to a queue since its last observation. The estimator
// derives finishes and arrivals from it and from the change in size.
type Flow struct {
	// Basis is Measured or Estimated when Ended covers the whole interval,
	// Assumed when it is only a lower bound, and Unknown where the store shows no flow.
	Basis     Basis
	Ended     float64 // attempts that ended, releases included
	Released  float64
	Discarded float64 // jobs removed without running, as by queue:clear
	Started   []Share // classes of the attempts that began, where known
}

// Plus adds two flows, and keeps the lesser basis.
func (f Flow) Plus(other Flow) Flow {
	return Flow{
		Basis:     min(f.Basis, other.Basis),
		Ended:     f.Ended + other.Ended,
		Released:  f.Released + other.Released,
		Discarded: f.Discarded + other.Discarded,
		Started:   slices.Concat(f.Started, other.Started),
	}
}

// Observation is one queue as a source saw it, plus what annotators add.
// Its slices must not change once it is handed over.
type Observation struct {
	ID ID
	At time.Time
	// Err says that this one queue could not be read; all else is then unset.
	Err error

	Counts
	Upcoming Upcoming
	Oldest   Oldest
	Overdue  time.Time // since when the oldest job that had to be moved to the list, or still has, has waited; part of Oldest
	Head     Job       // the job that runs next; zero where unknown
	Mix      []Share   // classes of the runnable jobs; empty where unknown
	Flow     Flow

	// Running lists unexpired reservations. It is shorter than Counts.Reserved
	// when the source could not afford, or cannot see, all of them.
	Running []Reservation
	// JustAppeared marks the first observation of a queue that held nothing a moment ago.
	JustAppeared bool
	// Glances are further looks at the running jobs since the last observation,
	// oldest first, taken at times that do not depend on what the queue does.
	Glances []Glance
	// Timings are runs that the source timed itself, between observations.
	Timings []Timing

	StatedRuntime float64 // seconds, from configuration; 0 for none
	Consumers     int     // connected workers, where the store counts them

	RetryAfter       time.Duration // from configuration; 0 for none
	RetryAfterSource RetryAfterSource
	// RetryAfterBounds is what a store that records only the start of a reservation has learned.
	RetryAfterBounds DurationRange
	// PossiblyRunning is the part of Counts.Expired that has expired only by an assumed retry_after.
	PossiblyRunning int64

	Pause Pause
	// Failed is the final failures since the last observation, if FailedKnown.
	Failed      float64
	FailedKnown bool
	Horizon     *HorizonQueue
}

// Glance is the whole set of running jobs at one time.
type Glance struct {
	At      time.Time
	Running []Reservation
}

// HorizonQueue is what Horizon's records say of one queue, over every Horizon prefix tied to it.
type HorizonQueue struct {
	// Counted says that Finished covers the whole time since the last observation.
	Counted  bool
	Finished float64  // succeeded or finally failed
	Timings  []Timing // exact runs since the last observation

	// History holds Horizon's stored means, in seconds, for classes that we have not timed.
	History     map[string]float64
	MeanRuntime float64 // its stored mean for the queue; 0 for none

	HeadEntered time.Time // when Observation.Head last entered the list; zero if unrecorded
	Crews       []Crew    // the live pools that serve the queue
}

// Crew is a set of workers that serve the same queues in priority order.
type Crew struct {
	Queues  []string
	Workers int
	Paused  bool
}
