package pause

import (
	"context"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
)

// Store is a cache store.
type Store interface {
	// FindKeys returns keys that exist now. With an error they may be incomplete.
	FindKeys(ctx context.Context, now time.Time, request Request) ([]string, error)
	// ListsKeys reports whether FindKeys returns every key under Request.KeyPrefixes, and so needs no Lookups.
	ListsKeys() bool
	Close() error
}

// Request says which keys to find.
type Request struct {
	// KeyPrefixes select keys whose whole names are not known. Each ends in a letter.
	KeyPrefixes []string
	// Lookups maps a whole key to whether it is also looked for at the less likely locations.
	Lookups map[string]bool
}

// Options configure an Annotator.
type Options struct {
	Store    Store
	Resolver *attribution.Resolver
	// Maintenance selects the key of `artisan down` instead of those of queue:pause.
	Maintenance bool

	// SharesRedisPrefix says that both the queues and the cache are in Redis, so that a queue's prefix may be its cache's.
	SharesRedisPrefix bool
	// StorePrefixes are the possible Redis prefixes of the application's cache. Nil for a table, or if unknown.
	StorePrefixes []string
	// CachePrefixes are its possible cache prefixes. Unless they are stated, those that go with each Redis prefix are tried too.
	CachePrefixes       []string
	CachePrefixesStated bool
}

// Annotator is a source.Annotator and a source.Runner.
type Annotator struct {
	opts       Options
	globalKey  string
	namespaces map[string][]string // by queue prefix, for one sample
	schedule   schedule
}

// New returns an annotator that has not connected yet.
func New(opts Options) *Annotator {
	a := &Annotator{opts: opts, globalKey: AllKey, schedule: schedule{queues: map[queue.ID]*queueSchedule{}}}
	if opts.Maintenance {
		a.globalKey = MaintenanceKey
	}
	return a
}

// Name implements source.Annotator.
func (a *Annotator) Name() string {
	if a.opts.Maintenance {
		return "maintenance"
	}
	return "pause"
}

// Close implements source.Annotator.
func (a *Annotator) Close() error { return a.opts.Store.Close() }

// Run implements source.Runner.
func (a *Annotator) Run(ctx context.Context, wake func()) {
	if runner, ok := a.opts.Store.(source.Runner); ok {
		runner.Run(ctx, wake)
	}
}

// Annotate implements source.Annotator.
func (a *Annotator) Annotate(ctx context.Context, now time.Time, sample *source.Sample) error {
	a.opts.Resolver.Observe(now, sample)
	a.namespaces = map[string][]string{}
	request, scheduled := a.buildRequest(sample.Queues)
	keys, err := a.opts.Store.FindKeys(ctx, now, request)
	if err == nil {
		a.schedule.markRead(scheduled)
	}
	index := indexKeys(keys, a.globalKey)
	for i := range sample.Queues {
		o := &sample.Queues[i]
		namespaces := a.getNamespaces(o.ID)
		if o.Pause == queue.Paused || len(namespaces) == 0 {
			continue
		}
		isRead := err == nil && (a.opts.Store.ListsKeys() || a.schedule.wasRead(o.ID))
		switch state := a.resolveState(o.ID, index, namespaces); {
		case state == queue.Paused:
			o.Pause = state
		case !a.opts.Maintenance && isRead:
			o.Pause = state
		}
		a.schedule.setPaused(o.ID, o.Pause == queue.Paused)
	}
	return err
}

func (a *Annotator) resolveState(id queue.ID, index keyIndex, namespaces []string) queue.Pause {
	isGlobal, connections := index.findPauses(namespaces, id.Name)
	if isGlobal && (!a.opts.Maintenance || !a.opts.Resolver.IgnoresMaintenance(id)) {
		return queue.Paused
	}
	return a.opts.Resolver.ResolvePause(id, connections)
}
