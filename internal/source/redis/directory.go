package redis

import (
	"maps"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// An empty queue that no pool names is reported for idleMemory. Past
// MaxIdleQueues of them, it is forgotten after crowdedMemory.
const (
	MaxIdleQueues = 1000
	idleMemory    = 8 * 24 * time.Hour
	crowdedMemory = 5 * time.Minute
)

// entry is a queue that we follow.
type entry struct {
	id    queue.ID
	lines []*line

	// reported says that a sample has described all of its lines, last at reportedAt.
	reported   bool
	reportedAt time.Time
	readAt     time.Time
	// usedAt is when it was found or last held a job, and used says that it has been seen to exist.
	usedAt time.Time
	used   bool
	// heldJob says that a reading has counted a job. A scan also finds a queue by a leftover wake-up token.
	heldJob bool

	namedIn uint64 // the last sample in which a want named it
	// globbed says that a wanted glob matches it, as of version globsAsOf.
	globbed   bool
	globsAsOf uint64
}

func (e *entry) empty() bool {
	return !slices.ContainsFunc(e.lines, func(l *line) bool { return l.counts.Size() > 0 || l.err != nil })
}

func (e *entry) observation(t *timer) queue.Observation {
	o := e.lines[0].observation(t)
	for _, l := range e.lines[1:] {
		o = merge(o, l.observation(t))
	}
	return o
}

// directory indexes the queues that we follow.
type directory struct {
	entries  []*entry
	lines    map[string]*line
	byName   map[string][]*entry
	prefixes []string // sorted; replaced, never changed
}

func newDirectory() directory {
	return directory{lines: map[string]*line{}, byName: map[string][]*entry{}}
}

func (d *directory) find(id queue.ID) *entry {
	for _, e := range d.byName[id.Name] {
		if e.id == id {
			return e
		}
	}
	return nil
}

func (d *directory) lacks(e *entry) bool { return d.lines[e.lines[0].key] == nil }

func (d *directory) hasPrefix(prefix string) bool {
	_, found := slices.BinarySearch(d.prefixes, prefix)
	return found
}

func (d *directory) add(l *line, now time.Time) *entry {
	e := d.find(l.id)
	if e == nil {
		e = &entry{id: l.id}
		d.entries, d.byName[l.id.Name] = append(d.entries, e), append(d.byName[l.id.Name], e)
	}
	if at, found := slices.BinarySearch(d.prefixes, l.id.Prefix); !found {
		d.prefixes = slices.Insert(slices.Clip(d.prefixes), at, l.id.Prefix)
	}
	e.lines, e.usedAt, e.reported, d.lines[l.key] = append(e.lines, l), now, false, l
	return e
}

// sweep removes and returns the queues that have been idle for too long.
func (d *directory) sweep(now time.Time, named func(*entry) bool) []*entry {
	var idle []*entry
	for _, e := range d.entries {
		if now.Sub(e.usedAt) > crowdedMemory && e.empty() && !named(e) {
			idle = append(idle, e)
		}
	}
	slices.SortFunc(idle, func(a, b *entry) int { return a.usedAt.Compare(b.usedAt) })
	n := max(0, len(idle)-MaxIdleQueues)
	for n < len(idle) && now.Sub(idle[n].usedAt) > idleMemory {
		n++
	}
	if n > 0 {
		d.remove(idle[:n])
	}
	return idle[:n]
}

func (d *directory) remove(gone []*entry) {
	for _, e := range gone {
		for _, l := range e.lines {
			delete(d.lines, l.key)
		}
		if d.byName[e.id.Name] = slices.DeleteFunc(d.byName[e.id.Name], func(other *entry) bool { return other == e }); len(d.byName[e.id.Name]) == 0 {
			delete(d.byName, e.id.Name)
		}
	}
	d.entries = slices.DeleteFunc(d.entries, d.lacks)
	prefixes := map[string]bool{}
	for _, e := range d.entries {
		prefixes[e.id.Prefix] = true
	}
	d.prefixes = slices.Sorted(maps.Keys(prefixes))
}
