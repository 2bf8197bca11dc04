package monitor

import (
	"slices"
	"sync"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

// maxCachedMatches bounds a globCache's memory, in matches plus globs.
const maxCachedMatches = 1 << 20

// queueIndex finds an edition's queues by name or glob. Editions share one until a queue comes or goes.
type queueIndex struct {
	version uint64
	byName  map[string][]int // indexes in Queues
	// names holds every name that has been indexed since globs was made, oldest first.
	// Later indexes append to it, so that a glob is matched against each name only once.
	names []string
	globs *globCache
}

// globCache holds the matches of each glob that has been asked for.
type globCache struct {
	mu      sync.Mutex
	entries map[string]*globMatches
	size    int
	known   map[string]bool // the names; only the sampler uses it
}

type globMatches struct {
	testedCount int // of the names
	names       []string
	// indexes are those of names in the queueIndex of that version, sorted.
	version uint64
	indexes []int
}

// rebuild returns the index of a new list of queue names.
func (x *queueIndex) rebuild(queueNames []string) *queueIndex {
	next := &queueIndex{version: x.version + 1, byName: make(map[string][]int, len(queueNames)), names: x.names, globs: x.globs}
	if x.globs == nil || len(x.names) > 2*len(queueNames) {
		next.names = nil
		next.globs = &globCache{entries: map[string]*globMatches{}, known: map[string]bool{}}
	}
	for i, name := range queueNames {
		next.byName[name] = append(next.byName[name], i)
		if !next.globs.known[name] {
			next.globs.known[name] = true
			next.names = append(next.names, name)
		}
	}
	return next
}

// findMatches returns the sorted indexes of the queues that a name or glob matches. The caller must not change them.
func (x *queueIndex) findMatches(pattern string) []int {
	if !pool.IsGlob(pattern) || x.globs == nil {
		return x.byName[pattern]
	}
	cache := x.globs
	cache.mu.Lock()
	defer cache.mu.Unlock()
	matches := cache.entries[pattern]
	if matches == nil {
		if cache.size >= maxCachedMatches {
			clear(cache.entries)
			cache.size = 0
		}
		matches = new(globMatches)
		cache.entries[pattern] = matches
		cache.size += 16 // an entry's own memory, in matches
	}
	if matches.version == x.version {
		return matches.indexes
	}
	for ; matches.testedCount < len(x.names); matches.testedCount++ {
		if name := x.names[matches.testedCount]; pool.Match(pattern, name) {
			matches.names = append(matches.names, name)
			cache.size++
		}
	}
	var indexes []int
	for _, name := range matches.names {
		indexes = append(indexes, x.byName[name]...)
	}
	slices.Sort(indexes)
	matches.version = x.version
	matches.indexes = indexes
	return indexes
}
