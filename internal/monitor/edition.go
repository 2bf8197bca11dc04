package monitor

import (
	"errors"
	"iter"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// edition is a snapshot with what Ask needs beside it.
type edition struct {
	queue.Snapshot
	settings  *Connection
	index     *queueIndex
	evidence  evidence
	wanted    wantSet
	wantsRead uint64 // the serial of the last want that its sample looked for
	// dormant marks an optional connection that has never held a job.
	dormant bool
}

// isIgnored reports whether an optional connection has failed before it ever held a job, and so counts as unused.
func (e *edition) isIgnored() bool {
	return e.dormant && e.Err != nil && !errors.Is(e.Err, queue.ErrNotSampled)
}

// iterateMatches yields the queues that a name or glob matches under any prefix, without the never seen ones.
func (e *edition) iterateMatches(pattern string) iter.Seq[*queue.State] {
	return func(yield func(*queue.State) bool) {
		for _, i := range e.index.findMatches(pattern) {
			if q := e.Queues[i]; !q.NeverSeen && !yield(q) {
				return
			}
		}
	}
}

func (e *edition) holds(name string) bool {
	return !e.dormant && slices.ContainsFunc(e.index.byName[name], func(i int) bool { return !e.Queues[i].NeverSeen })
}

// holdsWant reports whether the edition has a queue of that name under a prefix that the want selects.
func (e *edition) holdsWant(w source.Want) bool {
	return slices.ContainsFunc(e.index.byName[w.Name], func(i int) bool {
		return !e.Queues[i].NeverSeen && e.selectsPrefix(w, e.Queues[i].ID.Prefix)
	})
}

// hasHeldJob reports whether a queue that the want selects, by its exact name, has ever held a job.
func (e *edition) hasHeldJob(w source.Want) bool {
	return slices.ContainsFunc(e.index.byName[w.Name], func(i int) bool {
		return !e.Queues[i].LastJobAt.IsZero() && e.selectsPrefix(w, e.Queues[i].ID.Prefix)
	})
}

// isLocationKnown reports whether a want can be answered before a sample has looked for conflicts about it.
func (e *edition) isLocationKnown(w source.Want) bool {
	mayBeAnotherApplication := !w.Pinned && len(e.settings.ApplicationPrefixes) > 0 && len(e.evidence.applicationPrefixes) == 0
	return e.hasHeldJob(w) && !mayBeAnotherApplication
}

// selectsPrefix reports whether a queue under a prefix can be the one that is wanted. Once
// the prefix that the application's name gives is in use, any other is another application's.
func (e *edition) selectsPrefix(w source.Want, prefix string) bool {
	switch {
	case w.Pinned:
		return prefix == w.Prefix
	case e.Fixed:
		return slices.Contains(e.Prefixes, prefix)
	case len(e.evidence.applicationPrefixes) > 0:
		return slices.Contains(e.settings.ApplicationPrefixes, prefix)
	}
	return true
}

// getUnseenID is the id under which a wanted name that has no queue is reported.
func (e *edition) getUnseenID(w source.Want) queue.ID {
	id := queue.ID{Connection: e.Connection, Prefix: w.Prefix, Name: w.Name}
	switch {
	case w.Pinned:
	case len(e.Prefixes) == 1:
		id.Prefix = e.Prefixes[0]
	case len(e.evidence.applicationPrefixes) == 1:
		id.Prefix = e.evidence.applicationPrefixes[0]
	}
	return id
}

// hasSearched reports whether a name that a sample looked for, and did not find, has no keys where we look.
func (e *edition) hasSearched(w source.Want) bool {
	if w.Pinned {
		return !e.Fixed || slices.Contains(e.Prefixes, w.Prefix)
	}
	return e.Discovered || e.Fixed
}
