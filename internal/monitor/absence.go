package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// This file decides when a queue that has never been seen to hold a job counts as empty. It is the same rule for every store.

// evidence is what an edition knows about where the application's queues are.
type evidence struct {
	inUse bool
	// usedPrefixes have shown a job or a Horizon. applicationPrefixes are those that
	// the application's name gives, if they are used here or have jobs in another database.
	usedPrefixes        map[string]bool
	applicationPrefixes []string
	// conflicts is by queue name, and holds under "" those that apply to every queue.
	conflicts map[string][]queue.Conflict
	// conflictNames are its keys, sorted.
	conflictNames []string
}

func (s *sampler) collectEvidence() evidence {
	e := evidence{usedPrefixes: s.table.getUsedPrefixes()}
	e.inUse = s.draft.evidence.inUse || s.draft.InUse || s.table.inUse
	storeConflicts := slices.DeleteFunc(slices.Clone(s.draft.Conflicts), s.isReadByAnotherConnection)
	for _, prefix := range s.ApplicationPrefixes {
		inOtherDatabase := slices.ContainsFunc(storeConflicts, func(c queue.Conflict) bool { return c.Kind == queue.OtherDatabase && c.Prefix == prefix })
		if e.usedPrefixes[prefix] || inOtherDatabase {
			e.applicationPrefixes = append(e.applicationPrefixes, prefix)
		}
	}
	for _, conflict := range slices.Concat(s.Conflicts, storeConflicts, s.supervisors.conflicts) {
		if e.conflicts == nil {
			e.conflicts = map[string][]queue.Conflict{}
		}
		e.conflicts[conflict.Queue] = append(e.conflicts[conflict.Queue], conflict)
	}
	e.conflictNames = slices.Sorted(maps.Keys(e.conflicts))
	return e
}

// isReadByAnotherConnection reports whether the jobs in another database or table are those of a connection of its own.
func (s *sampler) isReadByAnotherConnection(conflict queue.Conflict) bool {
	if conflict.Kind != queue.OtherDatabase && conflict.Kind != queue.OtherTable {
		return false
	}
	want := source.Want{Name: conflict.Queue, Prefix: conflict.Prefix, Pinned: true}
	return slices.ContainsFunc(s.monitor.getSamplers(), func(other *sampler) bool {
		return other != s && other.Driver == s.Driver && other.latest.Load().hasHeldJob(want)
	})
}

// absenceError says why a queue that has no job where we look is still not known to be empty.
type absenceError struct {
	pattern, connection, location string
	reason, fix                   string
}

func (e *absenceError) Error() string {
	location := ""
	if e.location != "" {
		location = " (" + e.location + ")"
	}
	return fmt.Sprintf("queue %q shows no job in connection %q%s, but %s; %s", e.pattern, e.connection, location, e.reason, e.fix)
}

func (*absenceError) Unwrap() error { return queue.ErrUnconfirmed }

func (e *edition) newAbsenceError(w source.Want, reason, fix string) error {
	location := e.Location
	if w.Pinned && e.Driver == queue.Redis {
		location += fmt.Sprintf(" under prefix %q", w.Prefix)
	} else if e.Fixed && e.Driver == queue.Redis {
		location += fmt.Sprintf(" under prefixes %q", e.Prefixes)
	}
	return &absenceError{pattern: w.Name, connection: e.Connection, location: location, reason: reason, fix: fix}
}

// checkAbsence returns nil if no job waits under a name or glob beyond those of the queues that have held one.
func (e *edition) checkAbsence(now time.Time, w source.Want) error {
	if err := e.checkConflicts(now, w); err != nil {
		return err
	}
	if err := e.checkInUse(w); err != nil {
		return err
	}
	return e.checkSearch(w)
}

// checkConflicts fails while the store, the configuration or Horizon puts the queue's jobs elsewhere.
func (e *edition) checkConflicts(now time.Time, w source.Want) error {
	names := []string{"", w.Name}
	if pool.IsGlob(w.Name) {
		names = e.evidence.conflictNames
	}
	for _, name := range names {
		for _, conflict := range e.evidence.conflicts[name] {
			if (name == "" || pool.Match(w.Name, name)) && e.appliesTo(w, conflict) {
				return e.newAbsenceError(w, conflict.Found, conflict.Fix)
			}
		}
	}
	// With the prefixes stated, each one that is read is a separate application.
	if e.Fixed || len(e.Prefixes) == 0 || !w.Pinned && len(e.evidence.applicationPrefixes) == 0 {
		return nil
	}
	for q := range e.iterateMatches(w.Name) {
		conflict := queue.Conflict{Kind: queue.OtherPrefix, Queue: q.ID.Name, Prefix: q.ID.Prefix}
		if hasRecentJob(now, q) && !e.selectsPrefix(w, q.ID.Prefix) && e.appliesTo(w, conflict) {
			return e.newAbsenceError(w, fmt.Sprintf("%q has jobs under prefix %q", q.ID.Name, q.ID.Prefix),
				"set the pool's prefix to the application's; if that one is another application's, state both with --redis.prefix")
		}
	}
	return nil
}

func hasRecentJob(now time.Time, q *queue.State) bool {
	return q.Size() > 0 || !q.LastJobAt.IsZero() && now.Sub(q.LastJobAt) < queue.ConflictMemory
}

// appliesTo rules out a conflict about a queue that has held a job here, or about another application's keys.
func (e *edition) appliesTo(w source.Want, conflict queue.Conflict) bool {
	named := w
	named.Name = cmp.Or(conflict.Queue, w.Name)
	switch {
	case e.hasHeldJob(named):
		return false
	case e.Driver != queue.Redis, e.selectsPrefix(w, conflict.Prefix):
		return true
	case conflict.Kind == queue.OtherConnection:
		return conflict.Prefix == "" // Any other is the prefix of the Horizon that serves it.
	}
	return !e.isPrefixConfirmed(w)
}

// isPrefixConfirmed reports whether the wanted prefix is beyond doubt the application's:
// it comes from the cached configuration, or it is both stated and in use.
func (e *edition) isPrefixConfirmed(w source.Want) bool {
	if w.Pinned && (e.evidence.usedPrefixes[w.Prefix] || e.Fixed && len(e.Prefixes) > 1) {
		return true
	}
	if !e.Fixed || e.settings.PrefixesInferred {
		return false
	}
	return e.settings.Laravel[0].Certain || len(e.evidence.usedPrefixes) > 0
}

// checkInUse fails while nothing shows that the application's queues are in this store at all.
func (e *edition) checkInUse(w source.Want) error {
	stated := e.Driver == queue.Redis && (w.Pinned || e.Fixed && !e.settings.PrefixesInferred)
	if e.evidence.inUse || !e.settings.LocationInferred || stated {
		return nil
	}
	flags := map[queue.Driver]string{
		queue.Redis: "--redis.url or --redis.prefix", queue.Database: "--database.url", queue.SQS: "--sqs.prefix", queue.Beanstalkd: "--beanstalkd.address",
	}
	return e.newAbsenceError(w, "that store has shown no sign of a Laravel queue, and only variables or defaults suggest it",
		"give the cached configuration (--laravel.path or --laravel.config-cache), or confirm the location with "+flags[e.Driver])
}

// checkSearch fails while a new queue may have appeared unannounced. A name is looked up directly, so it matters only under an unknown prefix.
func (e *edition) checkSearch(w source.Want) error {
	glob := pool.IsGlob(w.Name)
	prefixKnown := w.Pinned || e.Fixed || len(e.evidence.applicationPrefixes) > 0
	prefixLikely := prefixKnown || len(e.Prefixes) > 0 || len(e.settings.ApplicationPrefixes) > 0
	fix := "state --redis.prefix"
	if glob {
		fix = "name the pool's queues instead of a glob"
	}
	switch {
	case e.Searching && !e.isPrefixConfirmed(w):
		return e.newAbsenceError(w, "the server is still being searched for it", "wait for the first search to end")
	case e.SearchPending && (glob || !prefixKnown):
		return e.newAbsenceError(w, "notifications of writes were lost, and the search for new queues has not covered the gap yet", "wait for it, or "+fix)
	case e.SearchSlow && (glob || !prefixLikely):
		return e.newAbsenceError(w, "Redis does not announce every write, and the database has too many keys to search in time", fix)
	}
	return nil
}

// checkDefaultQueue is for a pool that names no queue, where only variables suggest the default one and it has never held a job.
// Jobs in a queue that no pool asks for may then be the default queue's.
func (e *edition) checkDefaultQueue(w source.Want) error {
	if e.settings.Laravel[0].Certain {
		return nil
	}
	for _, q := range e.Queues {
		if q.Runnable() > 0 && e.selectsPrefix(w, q.ID.Prefix) && !e.wanted.matches(q.ID.Name) {
			return e.newAbsenceError(w, fmt.Sprintf("jobs wait in %q, which no pool names and which may be the application's default queue", q.ID.Name),
				`set "queues" in the trigger or pool`)
		}
	}
	return nil
}
