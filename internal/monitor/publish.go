package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/estimate"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// publish finishes the drafts, and sets an edition's Queues and index. A queue that
// has never held a job is published as unknown unless there is evidence that it is empty.
func (t *table) publish(now time.Time, e *edition, claims func(name string) bool) {
	t.collectStates(now, e)
	wants := t.updateNeverSeen(e, claims)
	if t.sorted == nil {
		t.collectStates(now, e)
	}
	e.LocationUnconfirmed = e.checkInUse(source.Want{}) != nil
	for i, q := range e.Queues {
		if q.Err != nil || !q.LastJobAt.IsZero() {
			continue
		}
		var err error
		if q.NeverSeen {
			err = e.checkAbsence(now, wants[q.ID])
		} else {
			located := source.Want{Name: q.ID.Name, Prefix: q.ID.Prefix, Pinned: true}
			err = cmp.Or(e.checkConflicts(now, located), e.checkInUse(source.Want{Name: q.ID.Name}))
		}
		if err != nil {
			e.Queues[i] = withError(q, err)
		}
	}
}

func (t *table) collectStates(now time.Time, e *edition) {
	if t.sorted == nil {
		maps.DeleteFunc(t.neverSeen, func(id queue.ID, _ *row) bool { return t.rows[id] != nil })
		t.sorted = make([]*row, 0, len(t.rows)+len(t.neverSeen))
		t.sorted = slices.AppendSeq(slices.AppendSeq(t.sorted, maps.Values(t.rows)), maps.Values(t.neverSeen))
		slices.SortFunc(t.sorted, func(a, b *row) int { return a.state.ID.Compare(b.state.ID) })
		names := make([]string, len(t.sorted))
		for i, r := range t.sorted {
			names[i] = r.state.ID.Name
		}
		e.index = e.index.rebuild(names)
	}
	e.Queues = make([]*queue.State, len(t.sorted))
	for i, r := range t.sorted {
		if r.draft {
			t.finish(now, r.state)
			r.draft = false
		}
		e.Queues[i] = r.state
	}
}

// updateNeverSeen gives each wanted name that has no queue a row of zeros, and returns the want behind each row.
func (t *table) updateNeverSeen(e *edition, claims func(name string) bool) map[queue.ID]source.Want {
	wants := map[queue.ID]source.Want{}
	for _, want := range e.wanted.names {
		id := e.getUnseenID(want.Want)
		missing := t.rows[id] == nil && !e.holdsWant(want.Want)
		if missing && e.hasSearched(want.Want) && (!want.shared || claims(want.Name)) && !wants[id].Pinned {
			wants[id] = want.Want
		}
	}
	previous := t.neverSeen
	t.neverSeen = make(map[queue.ID]*row, len(wants))
	for id := range wants {
		r := previous[id]
		if r == nil {
			r = &row{state: neverSeenState(id, t.target(id.Name))}
			t.sorted = nil
		}
		t.neverSeen[id] = r
	}
	if len(t.neverSeen) != len(previous) {
		t.sorted = nil
	}
	return wants
}

// finish fills in what depends on other queues, and on demand.
func (t *table) finish(now time.Time, s *queue.State) {
	var order []string
	for _, p := range t.priorities[s.ID.Name] {
		if (!p.pinned || p.prefix == s.ID.Prefix) && len(p.queues) > len(order) {
			order = p.queues
		}
	}
	var outranked bool
	s.Wait, outranked = estimate.Wait(s, order, func(name string) *queue.State {
		if r := t.rows[queue.ID{Connection: s.ID.Connection, Prefix: s.ID.Prefix, Name: name}]; r != nil && r.state.Err == nil {
			return r.state
		}
		return nil
	})
	if outranked {
		s.Stalled, s.WaitingSince = false, time.Time{}
	}
	s.WorkersNeeded = demand.ForQueue(now, s)
}
