package queue

import (
	"errors"
	"fmt"
	"time"
)

// ErrNotSampled is a connection's error until its first sample has ended.
var ErrNotSampled = errors.New("not read yet")

// Snapshot is one connection at one time. It never changes once published.
type Snapshot struct {
	Connection string
	Driver     Driver
	At         time.Time     // when the last good sample began
	MaxAge     time.Duration // older data is unknown
	Took       time.Duration // how long the last sample took
	// Err is why the last sample failed. Queues are then those of the last good one.
	Err error

	Store
	// LocationUnconfirmed says that nothing yet shows the application's queues to be in this store.
	LocationUnconfirmed bool

	Queues  []*State // sorted by ID
	Horizon []Horizon
	// Annotators holds, by name, each side source's last error, or nil.
	Annotators map[string]error

	Samples       uint64
	FailedSamples uint64
}

// Store is what a source says of the store as a whole.
type Store struct {
	Evidence
	// Discovered says that a full search for queues has ended.
	Discovered bool
	// Prefixes are the key prefixes in use: the configured ones if Fixed, else
	// those found. Stores without prefixes have one, the empty string, and are Fixed.
	Prefixes []string
	Fixed    bool
	// OtherPrefixes hold queues, but are not among the configured ones.
	OtherPrefixes []string
	Tracking      bool // Redis tells us of writes
	// ClockLead is how far the application's clock has been found to be ahead of ours, and is allowed for.
	ClockLead     time.Duration
	SkippedQueues int // found, but past the limit on queues

	// Counters since our start.
	Commands           uint64
	PayloadBytes       uint64
	UnreadablePayloads uint64
}

// Check returns nil while the snapshot's queues may be served, and otherwise why not.
func (s *Snapshot) Check(now time.Time) error {
	if s.Err != nil {
		return fmt.Errorf("connection %q: %w", s.Connection, s.Err)
	}
	if age := now.Sub(s.At); age > s.MaxAge {
		return fmt.Errorf("connection %q: last read %s ago, and data older than %s is not served", s.Connection, age.Round(time.Second), s.MaxAge)
	}
	return nil
}

// View is every connection's latest snapshot, and the time to judge them by.
type View struct {
	Now       time.Time
	Snapshots []*Snapshot
}
