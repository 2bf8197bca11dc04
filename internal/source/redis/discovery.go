package redis

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

const (
	maxOtherPrefixes = 50
	// maxSkipped is where we stop counting the queues that are past the limit.
	maxSkipped = 200_000
)

// discovery turns the keys that a scan finds into lists to follow. It is safe for concurrent use.
type discovery struct {
	conn    redis.Cmdable
	meter   *meter
	fixed   []string
	now     func() time.Time
	scanned chan struct{} // closed when the first pass ends
	seed    maphash.Seed

	mu       sync.Mutex
	known    map[string]bool // lists that are followed, or about to be
	found    []string
	favoured map[string]bool // names that the limit does not apply to
	others   map[string]bool // prefixes that are not among the fixed ones
	skipping map[uint64]bool // in this pass
	skipped  int             // in the last
	// position is where the source's tracking stands, as a pass that starts now records it.
	position          trackingPosition
	running, finished searchPass
}

// findings are what has been discovered.
type findings struct {
	lists         []string   // since the last call
	pass          searchPass // the last that ended
	skipped       int
	otherPrefixes []string
}

func newDiscovery(conn redis.Cmdable, m *meter, fixed []string, now func() time.Time) *discovery {
	return &discovery{
		conn: conn, meter: m, fixed: fixed, now: now, scanned: make(chan struct{}), seed: maphash.MakeSeed(),
		known: map[string]bool{}, others: map[string]bool{}, skipping: map[uint64]bool{},
	}
}

// offer checks the type of each new key, since a cache key can look like a queue's.
func (d *discovery) offer(ctx context.Context, keys []string) error {
	pipe := d.conn.Pipeline()
	types := map[string]*redis.StatusCmd{}
	for _, key := range d.unknown(keys) {
		types[key] = pipe.Type(ctx, key)
	}
	d.meter.commands.Add(uint64(len(types)))
	if _, err := pipe.Exec(ctx); err != nil && !isForbiddenKey(err) {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for key, kind := range types {
		if err := kind.Err(); err != nil && !isForbiddenKey(err) {
			return err
		}
		if list, ok := listOf(key, kind.Val()); ok {
			d.add(list)
		}
	}
	return nil
}

func (d *discovery) unknown(keys []string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(keys, func(key string) bool {
		list, _ := splitKey(key)
		if d.known[list] || d.known[key] || len(key) > tracking.MaxKeyLength {
			return true
		}
		prefix, watched := d.place(list)
		return !watched && d.others[prefix] || watched && d.skip(list)
	})
}

// place returns a list's prefix, and whether the configuration lets us follow it.
func (d *discovery) place(list string) (prefix string, watched bool) {
	isFixed := func(prefix string) bool { return slices.Contains(d.fixed, prefix) }
	id, ok := identify(list, isFixed)
	return id.Prefix, ok && (len(d.fixed) == 0 || isFixed(id.Prefix))
}

// skip reports whether a new list is past the limit.
func (d *discovery) skip(list string) bool {
	if len(d.known) < source.MaxQueues {
		return false
	}
	for id := range readings(list) {
		if d.favoured[id.Name] {
			return false
		}
	}
	if len(d.skipping) < maxSkipped {
		d.skipping[maphash.String(d.seed, list)] = true
	}
	return true
}

// favour has lists of these names followed even past the limit.
func (d *discovery) favour(names map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.favoured = names
}

func (d *discovery) add(list string) {
	switch prefix, watched := d.place(list); {
	case !watched:
		if len(d.fixed) > 0 && len(d.others) < maxOtherPrefixes {
			d.others[prefix] = true
		}
	case !d.known[list] && !d.skip(list):
		d.known[list] = true
		d.found = append(d.found, list)
	}
}

func (d *discovery) setPosition(position trackingPosition) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.position = position
}

func (d *discovery) startPass() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running = searchPass{trackingPosition: d.position, startedAt: d.now()}
}

func (d *discovery) endPass() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.finished.hasEnded() {
		close(d.scanned)
	}
	d.finished = d.running
	d.finished.endedAt = d.now()
	d.skipped = len(d.skipping)
	d.skipping = map[uint64]bool{}
}

func (d *discovery) take() findings {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := findings{d.found, d.finished, max(d.skipped, len(d.skipping)), slices.Sorted(maps.Keys(d.others))}
	d.found = nil
	return f
}

// admit takes a list that was found in another way, and reports whether it may be followed.
func (d *discovery) admit(list string, named bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !named && !d.known[list] && d.skip(list) {
		return false
	}
	d.known[list] = true
	return true
}

func (d *discovery) forget(list string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.known, list)
}
