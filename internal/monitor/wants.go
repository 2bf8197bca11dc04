package monitor

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	// MaxWantedNames is the most queue names and globs that callers can have one connection look for.
	MaxWantedNames = 10_000
	// MaxUnseenNames is the most of them that have never matched a queue. The rest keep their room.
	MaxUnseenNames = 5000
	// callerMemory is how long a caller, and the names that it asked for, outlast its last call.
	callerMemory = 10 * time.Minute
)

// want is a name that a pool has asked one connection for.
type want struct {
	source.Want
	shared bool // other connections were asked too
}

// wantList is the names that a connection looks for in every sample.
type wantList struct {
	mu      sync.Mutex
	entries map[want]*wantEntry
	unseen  int
	serial  uint64
	set     *wantSet // nil when entries has changed
	sweptAt time.Time
}

type wantEntry struct {
	serial  uint64
	askedAt time.Time
	kept    bool // a named pool's
	unseen  bool
}

// wantSet is a wantList at one time. It never changes.
type wantSet struct {
	serial    uint64
	forSource []source.Want
	names     []want // without the globs
}

// matches reports whether some pool names a queue, or has a glob for it.
func (s wantSet) matches(name string) bool {
	return slices.ContainsFunc(s.forSource, func(w source.Want) bool { return pool.Match(w.Name, name) })
}

func wantOf(p pool.Pool, name string, shared bool) want {
	return want{source.Want{Name: name, Prefix: p.Prefix, Pinned: p.Pinned}, shared}
}

// keep adds a named pool's queues for good.
func (l *wantList) keep(p pool.Pool, shared bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range p.Queues {
		l.add(wantOf(p, name, shared)).kept = true
	}
}

// ask adds or renews a caller's queues. It returns the serial that a sample
// must have reached for all of them to have been looked for.
func (l *wantList) ask(now time.Time, p pool.Pool, shared bool, latest *edition) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var serial uint64
	for _, name := range p.Queues {
		w := wantOf(p, name, shared)
		entry, found := l.entries[w], latest.holdsWant(w.Want)
		if entry == nil {
			if len(l.entries) >= MaxWantedNames || !found && l.unseen >= MaxUnseenNames {
				if found {
					continue // it is sampled anyway
				}
				return 0, fmt.Errorf("%w: callers have named too many queues in the last %s (at most %d, of which %d that do not exist); use a glob, or remove the triggers with mistyped names",
					ErrLimit, callerMemory, MaxWantedNames, MaxUnseenNames)
			}
			entry = l.add(w)
		}
		l.markUnseen(entry, !found)
		entry.askedAt = now
		if !latest.isLocationKnown(w.Want) {
			serial = max(serial, entry.serial)
		}
	}
	return serial, nil
}

func (l *wantList) add(w want) *wantEntry {
	if l.entries == nil {
		l.entries = map[want]*wantEntry{}
	}
	if l.entries[w] == nil {
		l.serial++
		l.entries[w], l.set = &wantEntry{serial: l.serial}, nil
	}
	return l.entries[w]
}

func (l *wantList) markUnseen(entry *wantEntry, unseen bool) {
	switch {
	case unseen && !entry.unseen:
		l.unseen++
	case !unseen && entry.unseen:
		l.unseen--
	}
	entry.unseen = unseen
}

func (l *wantList) current(now time.Time) wantSet {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.sweptAt) > callerMemory/20 {
		l.sweptAt = now
		for w, entry := range l.entries {
			if !entry.kept && now.Sub(entry.askedAt) > callerMemory {
				l.markUnseen(entry, false)
				delete(l.entries, w)
				l.set = nil
			}
		}
	}
	if l.set == nil {
		l.set = &wantSet{serial: l.serial}
		for w := range l.entries {
			l.set.forSource = append(l.set.forSource, w.Want)
			if !pool.IsGlob(w.Name) {
				l.set.names = append(l.set.names, w)
			}
		}
	}
	return *l.set
}

// read reports whether an edition's sample looked for all of a pool's queues.
func (l *wantList) read(p pool.Pool, shared bool, e *edition) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !slices.ContainsFunc(p.Queues, func(name string) bool {
		w := wantOf(p, name, shared)
		entry := l.entries[w]
		return !e.holdsWant(w.Want) && (entry == nil || entry.serial > e.wantsRead)
	})
}
