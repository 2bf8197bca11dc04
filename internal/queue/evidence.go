package queue

import (
	"errors"
	"time"
)

// ErrUnconfirmed is in the error of a queue that has no job where we look, but is not known to be empty.
var ErrUnconfirmed = errors.New("the queue is not known to be empty")

// ConflictMemory keeps a conflict through the moments at which a busy queue has no job.
const ConflictMemory = 15 * time.Second

// Evidence is what a store shows for or against an empty queue being idle. An idle
// Redis queue has no keys, and neither has one that we look for at the wrong location.
type Evidence struct {
	// Location says where we look, for an error message: `database 0 of redis 10.0.0.5:6379`. It holds no secret.
	Location string
	// InUse says that the store has shown a sign of some Laravel queue, such as a used id counter.
	// The monitor adds the jobs and the Horizon records that it sees itself.
	InUse bool
	// Conflicts must not change once they are handed over.
	Conflicts []Conflict
	// OtherDatabasesErr is why the server's other databases could not be searched for conflicts.
	OtherDatabasesErr error
	// Searching says that the first search of the server is running, so Conflicts may be incomplete.
	Searching bool
	// SearchPending says that notifications were lost, and that no search for new queues has covered the gap yet.
	SearchPending bool
	// SearchSlow says that new queues are not announced, and that a search takes too long to rule them out.
	SearchSlow bool
}

// ConflictKind classifies a Conflict.
type ConflictKind uint8

// The kinds of Conflict.
const (
	OtherConnection ConflictKind = iota // the application's settings put the queue on a connection that is not read
	OtherDatabase
	OtherPrefix
	OtherTable
	UnknownKey // a key below the queue's name that Laravel's own driver does not write
)

// Conflict is a sign that a queue's jobs are at a location that we do not read.
type Conflict struct {
	Kind ConflictKind
	// Queue is the queue's name. Empty means every queue.
	Queue string
	// Prefix and Database are where on a Redis server the jobs were found.
	Prefix   string
	Database int
	// Found is a clause that says what was found, and where: `table "shop_jobs" holds its jobs`.
	Found string
	// Fix is an imperative that names the setting: `set --database.table=shop_jobs`.
	Fix string
}
