package monitor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// store is one connection, as one question sees it.
type store struct {
	*edition
	// looked says that the edition's sample looked for the pool's names.
	looked bool
}

// resolution is the queues that a pool's names stand for.
type resolution struct {
	queues []*queue.State
	at     time.Time
	// doubt is why there may be more of them. Work that was found is then still
	// worth reporting, but finding none proves nothing.
	doubt error
}

func resolve(now time.Time, p pool.Pool, stores []store) (resolution, error) {
	if p.Pinned {
		watched := slices.DeleteFunc(slices.Clone(stores), func(s store) bool {
			return s.Fixed && !slices.Contains(s.Prefixes, p.Prefix)
		})
		if len(watched) == 0 {
			return resolution{}, fmt.Errorf("%w: prefix %q is not watched; connection %q is limited to %q", ErrInvalid, p.Prefix, stores[0].Connection, stores[0].Prefixes)
		}
		stores = watched
	}
	if slices.ContainsFunc(stores, func(s store) bool { return !s.isIgnored() }) {
		stores = slices.DeleteFunc(slices.Clone(stores), func(s store) bool { return s.isIgnored() })
	}
	var found resolution
	var missing []source.Want
	for _, pattern := range p.Queues {
		want := source.Want{Name: pattern, Prefix: p.Prefix, Pinned: p.Pinned}
		home, err := locate(now, want, stores)
		if err != nil {
			return found, err
		}
		if len(home.queues) == 0 {
			missing = append(missing, want)
		} else if err := found.add(now, pattern, home.store, home.queues); err != nil {
			return found, fmt.Errorf("%w: %w", ErrUnknown, err)
		}
		if found.doubt == nil && (pool.IsGlob(pattern) || !haveHeldJobs(home.queues)) {
			found.doubt = checkAbsence(now, want, p.QueuesOmitted, home, stores)
		}
	}
	for _, want := range missing {
		if err := found.addMissing(now, want, stores); err != nil {
			return found, fmt.Errorf("%w: %w", ErrUnknown, err)
		}
	}
	for _, s := range stores {
		if s.settings.Optional && haveHeldJobs(found.queues) {
			continue
		}
		if err := s.Check(now); err != nil && !s.Discovered {
			found.doubt = err // never read, so it may be the one that is meant
		} else if !s.Discovered && !s.Fixed && !p.Pinned {
			found.doubt = s.stillSearching(strings.Join(p.Queues, ","))
		}
	}
	if len(p.Queues) > 1 {
		found.order(p)
	}
	return found, nil
}

func (r *resolution) add(now time.Time, pattern string, home store, matches []*queue.State) error {
	if err := home.Check(now); err != nil {
		return err
	}
	if pool.IsGlob(pattern) {
		if !home.Discovered {
			return home.stillSearching(pattern)
		}
		if home.SkippedQueues > 0 {
			r.doubt = home.overLimit(pattern)
		}
	}
	for _, q := range matches {
		// ErrUnconfirmed holds for the queue's metrics. A pool's own settings may state more.
		if q.Err != nil && !errors.Is(q.Err, queue.ErrUnconfirmed) {
			return fmt.Errorf("queue %q of connection %q: %w", q.ID.Name, q.ID.Connection, q.Err)
		}
	}
	r.queues = append(r.queues, matches...)
	r.readAt(home.At)
	return nil
}

// addMissing accepts a name or glob that matches nothing, once every store has been searched for it.
func (r *resolution) addMissing(now time.Time, want source.Want, stores []store) error {
	glob := pool.IsGlob(want.Name)
	first := max(0, slices.IndexFunc(stores, func(s store) bool { return !s.settings.Optional }))
	connection := stores[first].Connection
	underAnyPrefix := !want.Pinned
	placed := len(r.queues) > 0 && !r.queues[0].NeverSeen
	if placed { // a pool's queues belong together
		connection = r.queues[0].ID.Connection
		want.Prefix = r.queues[0].ID.Prefix
		want.Pinned = true
	}
	for _, s := range stores {
		if placed && s.Connection != connection {
			continue
		}
		if err := s.Check(now); err != nil {
			return err
		}
		unsearchable := s.dormant && !s.Searching && len(stores) > 1
		if glob && !s.Discovered && !unsearchable || !s.hasSearched(want) {
			return s.stillSearching(want.Name)
		}
		if !s.looked {
			return fmt.Errorf("connection %q has not yet been read for queue %q", s.Connection, want.Name)
		}
		if s.SkippedQueues > 0 && (glob || s.Driver == queue.Redis && underAnyPrefix && !s.Fixed) {
			r.doubt = s.overLimit(want.Name)
		}
		r.readAt(s.At)
		if s.Connection == connection && !glob {
			r.queues = append(r.queues, neverSeenState(s.getUnseenID(want), s.settings.Target(want.Name)))
		}
	}
	return nil
}

// checkAbsence is the evidence that a name or glob has no job beyond those at home, which may have no queue.
func checkAbsence(now time.Time, want source.Want, queuesOmitted bool, home location, stores []store) error {
	for _, s := range stores {
		atHome := s.edition == home.edition
		if s.Check(now) != nil {
			continue // resolve reports it where it matters.
		}
		if !atHome && home.edition != nil && haveHeldJobs(home.queues) {
			if err := checkOtherStore(now, want, home.store, s); err != nil {
				return err
			}
			continue
		}
		check := s.checkAbsence
		if s.dormant && len(stores) > 1 {
			check = s.checkConflicts // Nothing says that the application uses it, so only jobs there count.
		}
		if err := check(now, want); err != nil {
			return err
		}
		if queuesOmitted && !s.settings.Optional {
			if err := s.checkDefaultQueue(want); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOtherStore fails if a glob matches jobs in an optional store, in a queue that home has never held.
func checkOtherStore(now time.Time, want source.Want, home, other store) error {
	for q := range other.iterateMatches(want.Name) {
		named := want
		named.Name = q.ID.Name
		if hasRecentJob(now, q) && other.selectsPrefix(want, q.ID.Prefix) && !home.hasHeldJob(named) {
			return home.newAbsenceError(want, fmt.Sprintf("%q has jobs in connection %q", q.ID.Name, other.Connection), `set the pool's "connection"`)
		}
	}
	return nil
}

func haveHeldJobs(queues []*queue.State) bool {
	return len(queues) > 0 && !slices.ContainsFunc(queues, func(q *queue.State) bool { return q.LastJobAt.IsZero() })
}

func (s store) stillSearching(pattern string) error {
	return fmt.Errorf("connection %q is still being searched for %q", s.Connection, pattern)
}

func (s store) overLimit(pattern string) error {
	return fmt.Errorf("connection %q has more than %d queues, so %q may match some that are not read; name the pool's queues, on Redis with their prefix",
		s.Connection, source.MaxQueues, pattern)
}

func (r *resolution) readAt(at time.Time) {
	if r.at.IsZero() || at.Before(r.at) {
		r.at = at
	}
}

// order puts each queue, once, at the first of the pool's names that it matches.
func (r *resolution) order(p pool.Pool) {
	ranks := make(map[string]int, len(p.Queues))
	var globs []int
	for i, pattern := range slices.Backward(p.Queues) {
		if ranks[pattern] = i; pool.IsGlob(pattern) {
			globs = append(globs, i)
		}
	}
	tiers := make([][]*queue.State, len(p.Queues))
	taken := make(map[*queue.State]bool, len(r.queues))
	for _, q := range r.queues {
		rank, named := ranks[q.ID.Name]
		for _, i := range globs {
			if (!named || i < rank) && pool.Match(p.Queues[i], q.ID.Name) {
				rank, named = i, true
			}
		}
		if !taken[q] {
			taken[q], tiers[rank] = true, append(tiers[rank], q)
		}
	}
	r.queues = slices.Concat(tiers...)
}
