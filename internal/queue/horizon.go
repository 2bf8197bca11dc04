package queue

import "time"

// Horizon is Horizon's own state under one of its prefixes. A prefix with no
// live master is listed while producers write to it, or as the last trace of
// an application whose Horizon has stopped.
type Horizon struct {
	Prefix      string
	QueuePrefix string // the queue prefix that it is tied to, if Tied
	Tied        bool
	// Ambiguous says that it could belong to several queue prefixes, or serves
	// several, so that only configuration can tie it.
	Ambiguous bool

	Masters     []Master
	Supervisors []Supervisor
	Pools       []HorizonPool
	Tags        []Tag // monitored tags, capped

	LastActive   time.Time // its latest heartbeat, push or finish
	LastSnapshot time.Time // of horizon:snapshot; zero for never
	// Serialized says that phpredis's serializer or compression has changed its values.
	Serialized bool
	Dropped    Dropped
}

// Master is a live `artisan horizon` process.
type Master struct {
	Name   string
	Paused bool
	// Missing names the supervisors that it lists but that have no record, as configured.
	Missing []string
}

// Supervisor is a live Horizon supervisor.
type Supervisor struct {
	Name           string // as configured, without the master's name
	Master         string
	Connection     string // Laravel's queue connection
	Paused         bool
	Force          bool   // its workers ignore maintenance mode
	Balance        string // auto, simple or off
	Strategy       string // time, size or log under auto; else empty
	MinProcesses   int    // per crew
	MaxProcesses   int
	TimeoutSeconds float64
	Crews          []Crew
}

// Processes is the supervisor's workers, idle and paused ones included.
func (s Supervisor) Processes() int {
	total := 0
	for _, crew := range s.Crews {
		total += crew.Workers
	}
	return total
}

// HorizonPool is a row of Horizon's workload table: the processes of every
// supervisor under one prefix that serve the same queues in the same order.
type HorizonPool struct {
	Connection string // Laravel's queue connection
	Queues     []string
	Processes  int
	// Wait is the seconds that Horizon's dashboard shows, if WaitKnown: list
	// length times one mean runtime, over Processes. It is 0 after a snapshot.
	Wait      float64
	WaitKnown bool
}

// Tag is a tag that Horizon monitors.
type Tag struct {
	Name   string // OtherClass for those past the cap
	Jobs   int64  // pushed since monitoring began
	Failed int64  // failed, and not yet trimmed
}

// Dropped counts the records of a prefix that we did not use, by reason.
type Dropped struct {
	Stale      uint64 // the process is dead, or the times are an earlier attempt's
	Partial    uint64 // a field that we need is missing
	Unreadable uint64 // a binary serializer, compression, broken JSON or a key of the wrong type
	Absurd     uint64 // a number that cannot be true
}
