package monitor

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/estimate"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

var errNotRead = errors.New("not read recently enough")

// table is a connection's queues between samples.
type table struct {
	connection string
	target     func(name string) time.Duration
	estimator  *estimate.Estimator
	priorities map[string][]priority // by queue name

	rows   map[queue.ID]*row
	sorted []*row // nil when rows has gained or lost a queue
	// neverSeen are the rows that stand for a name that no store has shown.
	neverSeen map[queue.ID]*row

	heldJob bool // some queue has, at some time
	inUse   bool // that, or Horizon has left records
	// usedPrefixes is nil when it must be collected again. It is replaced, never changed.
	usedPrefixes    map[string]bool
	horizonPrefixes []string // the queue prefixes that a Horizon is tied to
}

type row struct {
	state  *queue.State
	readAt time.Time
	// draft says that state is not yet published, and so may still change.
	draft bool

	// Samples reach the table out of order when the annotators are slow. sequence is that
	// of the last observation, and counts are those of a sample numbered countsSequence.
	sequence, countsSequence uint64
	counts                   source.Glimpse
}

func newTable(c *Connection) table {
	return table{connection: c.Name, target: c.Target, estimator: estimate.New(), rows: map[queue.ID]*row{}}
}

func (t *table) qualifyID(id queue.ID) queue.ID {
	id.Connection = t.connection
	return id
}

func (t *table) removeQueues(ids []queue.ID) {
	for _, id := range ids {
		t.estimator.Forget(t.qualifyID(id))
		delete(t.rows, t.qualifyID(id))
		t.sorted = nil
		t.usedPrefixes = nil
	}
}

// addQueues gives each new queue a row with its bare counts, and reports whether there was one.
func (t *table) addQueues(observations []queue.Observation) bool {
	added := false
	for i := range observations {
		o := &observations[i]
		id := t.qualifyID(o.ID)
		if t.rows[id] != nil {
			continue
		}
		r := &row{state: newEmptyState(id, t.target(id.Name)), readAt: o.At}
		if o.Err != nil {
			r.fail(o.Err)
		} else {
			state := estimate.Glimpsed(*r.state, o.At, o.Counts, o.Upcoming)
			state.Oldest = o.Oldest
			t.setState(r, state, o.At, false)
		}
		t.rows[id] = r
		t.sorted = nil
		added = true
	}
	return added
}

// wakeQueues takes the counts of the queues that had no work and now have some, and reports whether there was one.
func (t *table) wakeQueues(r *reading) bool {
	woken := false
	for i := range r.sample.Queues {
		o := &r.sample.Queues[i]
		if o.Runnable()+o.Reserved == 0 {
			continue
		}
		state := t.rows[t.qualifyID(o.ID)].state
		woken = woken || state.Runnable()+state.Reserved == 0
		t.updateCounts(source.Glimpse{ID: o.ID, At: o.At, Counts: o.Counts, Upcoming: o.Upcoming}, r.sequence)
	}
	return woken
}

func (t *table) updateCounts(update source.Glimpse, sequence uint64) {
	r := t.rows[t.qualifyID(update.ID)]
	if r == nil {
		return
	}
	r.counts = update
	r.countsSequence = sequence
	if r.state.Err == nil {
		t.setState(r, estimate.Glimpsed(*r.state, update.At, update.Counts, update.Upcoming), update.At, false)
	}
}

func (t *table) observeQueues(reading *reading) {
	for i := range reading.sample.Queues {
		o := &reading.sample.Queues[i]
		o.ID = t.qualifyID(o.ID)
		r := t.rows[o.ID]
		if r == nil || r.sequence > reading.sequence {
			continue
		}
		r.sequence = reading.sequence
		r.readAt = reading.request.Now
		if o.Err != nil {
			r.fail(o.Err)
			continue
		}
		if reading.request.Extra {
			// Annotators see only regular samples.
			o.Pause = r.state.Pause
			o.FailedKnown = r.state.Throughput.FailedKnown
		}
		t.setState(r, t.estimator.Observe(o), r.readAt, o.Flow.Ended > 0)
		if r.countsSequence > reading.sequence {
			t.updateCounts(r.counts, r.countsSequence)
		}
	}
}

// setState carries over what the estimator does not track. jobEnded says that one did since the last observation.
func (t *table) setState(r *row, state queue.State, at time.Time, jobEnded bool) {
	state.Target = r.state.Target
	state.FirstJobAt = r.state.FirstJobAt
	state.LastJobAt = r.state.LastJobAt
	if state.Size() > 0 || jobEnded {
		state.FirstJobAt = cmp.Or(state.FirstJobAt, at)
		state.LastJobAt = at
		t.heldJob = true
		t.inUse = true
		if !t.usedPrefixes[state.ID.Prefix] {
			t.usedPrefixes = nil
		}
	}
	r.state = &state
	r.draft = true
}

func (r *row) fail(err error) {
	r.state = withError(r.state, err)
	r.draft = false
}

func withError(state *queue.State, err error) *queue.State {
	failed := *state
	failed.Err = err
	return &failed
}

func (t *table) expireQueues(now time.Time, maxAge time.Duration) {
	for _, r := range t.rows {
		if r.state.Err == nil && now.Sub(r.readAt) > maxAge {
			r.fail(errNotRead)
		}
	}
}

func (t *table) hasHeldJob() bool { return t.heldJob }

// recordHorizon takes Horizon's records as a sign that the store, and a prefix that they are tied to, are in use.
func (t *table) recordHorizon(horizons []queue.Horizon) {
	for _, h := range horizons {
		t.inUse = true
		if h.Tied && !slices.Contains(t.horizonPrefixes, h.QueuePrefix) {
			t.horizonPrefixes = append(t.horizonPrefixes, h.QueuePrefix)
			t.usedPrefixes = nil
		}
	}
}

func (t *table) getUsedPrefixes() map[string]bool {
	if t.usedPrefixes != nil {
		return t.usedPrefixes
	}
	t.usedPrefixes = map[string]bool{}
	for _, prefix := range t.horizonPrefixes {
		t.usedPrefixes[prefix] = true
	}
	for r := range maps.Values(t.rows) {
		if !r.state.LastJobAt.IsZero() {
			t.usedPrefixes[r.state.ID.Prefix] = true
		}
	}
	return t.usedPrefixes
}

func newEmptyState(id queue.ID, target time.Duration) *queue.State {
	return &queue.State{
		ID: id, Target: target, Oldest: queue.Oldest{Basis: queue.Measured},
		Runtime: estimate.AssumedRuntime, RuntimeBasis: queue.Assumed,
	}
}

func neverSeenState(id queue.ID, target time.Duration) *queue.State {
	state := newEmptyState(id, target)
	state.NeverSeen = true
	return state
}
