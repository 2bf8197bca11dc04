package queue

import "time"

// State is everything known of one queue. It never changes once published.
type State struct {
	ID ID
	// Err says that this queue is unknown although its store is up. Outputs
	// must then give nothing for it: the other fields are stale.
	Err error

	Counts
	Upcoming     Upcoming
	Oldest       Oldest
	HeadAttempts int

	Throughput Throughput
	// Runtime is the mean seconds of a waiting job or, with none waiting, of recent ones.
	Runtime float64
	// RuntimeBasis is that of the classes that make up most of the waiting work.
	RuntimeBasis Basis
	Classes      []Class // capped, most waiting work first
	Backlog      float64 // seconds of runnable work
	// AssumedBacklog is the part of Backlog, and AssumedJobs the runnable jobs, with an assumed runtime.
	AssumedBacklog float64
	AssumedJobs    float64
	// LongRunning counts running jobs that are long, outlast their class or are of unknown runtime.
	LongRunning int64
	Turnover    float64 // how many of those should end each second

	RetryAfter       time.Duration // configured for this queue, or learned from its reservations; 0: unknown
	RetryAfterBounds DurationRange // what reservations have shown

	Workers int    // seen: Horizon's processes, or the recent peak of running jobs
	Crews   []Crew // Horizon's pools
	Load    Load

	Pause Pause
	// WaitingSince is when runnable work last began to wait with nothing moving; zero while it moves.
	WaitingSince time.Time
	Stalled      bool
	Churning     bool
	NeverSeen    bool
	// FirstJobAt and LastJobAt are when its store first and last showed a job in it. Zero for never.
	FirstJobAt, LastJobAt time.Time

	Target        time.Duration // configured target wait
	Wait          float64       // seconds that a job pushed now would wait
	WorkersNeeded int           // demand for this queue alone, at Target
}

// Throughput holds counters since our start, and recent rates per second.
type Throughput struct {
	// Basis below Estimated means that Enqueued, Finished and Released would
	// undercount, and must not be exported.
	Basis    Basis
	Enqueued float64
	Finished float64
	Released float64

	Failed      float64
	FailedKnown bool
	Expired     float64 // reservations seen to run out

	EnqueueRate float64
	FinishRate  float64
	ReleaseRate float64
}

// Class is one job class on one queue.
type Class struct {
	Name    string
	Runtime float64 // mean seconds
	Basis   Basis
	Waiting float64 // runnable jobs
	Backlog float64 // Waiting times Runtime
	Running int
	Timeout time.Duration // the longest that its payloads state; 0 for none
}
