// Package monitor samples each connection in the background, publishes its
// snapshots, and answers every output from the latest ones. Callers never
// reach a store, so its load does not depend on how many of them there are.
package monitor

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// readyAfter is how long readiness waits for a store, which may be down.
const readyAfter = 30 * time.Second

// Options configure a Monitor.
type Options struct {
	Connections []Connection
	Pools       map[string]pool.Pool // from the config file
	Logger      *slog.Logger         // nil: silent
	Now         func() time.Time     // nil: time.Now
}

// Monitor is safe for concurrent use.
type Monitor struct {
	now     func() time.Time
	logger  *slog.Logger
	named   map[string]pool.Pool
	callers callerLog
	stepped atomic.Bool // Step, not Run, takes the samples

	samplers     atomic.Pointer[[]*sampler] // replaced, never changed
	reconfigured chan struct{}

	changed   atomic.Pointer[chan struct{}]
	ready     chan struct{}
	markReady func()
}

// New returns a monitor that has sampled nothing.
func New(opts Options) *Monitor {
	m := &Monitor{now: opts.Now, named: opts.Pools, ready: make(chan struct{}), reconfigured: make(chan struct{}, 1)}
	if m.now == nil {
		m.now = time.Now
	}
	m.logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	m.changed.Store(new(make(chan struct{})))
	m.markReady = sync.OnceFunc(func() { close(m.ready) })
	m.samplers.Store(new([]*sampler))
	m.SetConnections(opts.Connections)
	return m
}

// SetConnections replaces the connections. One whose Source is already being
// sampled keeps its settings and its state. Calls must not be concurrent.
func (m *Monitor) SetConnections(connections []Connection) {
	current := m.getSamplers()
	samplers := make([]*sampler, len(connections))
	for i, c := range connections {
		index := slices.IndexFunc(current, func(s *sampler) bool { return s.Source == c.Source })
		if index >= 0 {
			samplers[i] = current[index]
		} else {
			samplers[i] = newSampler(m, c)
		}
	}
	for _, p := range m.named {
		// A pool that fits no connection is reported each time it is asked for.
		bound, selected, _ := selectSamplers(samplers, Caller{}, p)
		for _, s := range selected {
			s.wants.keep(bound, len(selected) > 1)
		}
	}
	m.samplers.Store(&samplers)
	signal(m.reconfigured)
}

func (m *Monitor) getSamplers() []*sampler { return *m.samplers.Load() }

// Run samples until ctx ends, and then closes the sources.
func (m *Monitor) Run(ctx context.Context) {
	m.stepped.Store(false)
	defer time.AfterFunc(readyAfter, m.markReady).Stop()
	var running sync.WaitGroup
	defer running.Wait()
	cancels := map[*sampler]context.CancelFunc{}
	for {
		samplers := m.getSamplers()
		for s, cancel := range cancels {
			if !slices.Contains(samplers, s) {
				cancel()
				delete(cancels, s)
			}
		}
		for _, s := range samplers {
			if cancels[s] == nil {
				var sampling context.Context
				sampling, cancels[s] = context.WithCancel(ctx)
				running.Go(func() { s.run(sampling) })
			}
		}
		select {
		case <-m.reconfigured:
		case <-ctx.Done():
			return
		}
	}
}

// Step takes one regular sample of every connection, in place of Run's timer.
// It does not start the sources' background work.
func (m *Monitor) Step(ctx context.Context) {
	m.stepped.Store(true)
	for _, s := range m.getSamplers() {
		s.sample(ctx, false)
		s.annotatePending(ctx)
	}
}

// Ready is closed once every connection has ended its first search for queues, or 30 s after Run began.
func (m *Monitor) Ready() <-chan struct{} { return m.ready }

// Changed returns a channel that is closed when the next snapshot is published.
func (m *Monitor) Changed() <-chan struct{} { return *m.changed.Load() }

// View returns the latest snapshots, but for those of optional connections that have never held a job.
func (m *Monitor) View() queue.View {
	var view queue.View
	for _, s := range m.getSamplers() {
		if latest := s.latest.Load(); !latest.dormant {
			view.Snapshots = append(view.Snapshots, &latest.Snapshot)
		}
	}
	view.Now = m.now()
	return view
}

// NamedPools returns the config file's pools, for the pool parser.
func (m *Monitor) NamedPools() map[string]pool.Pool { return m.named }

func (m *Monitor) announce() {
	searching := slices.ContainsFunc(m.getSamplers(), func(s *sampler) bool {
		latest := s.latest.Load()
		return !latest.Discovered && !latest.isIgnored()
	})
	if !searching {
		m.markReady()
	}
	close(*m.changed.Swap(new(make(chan struct{}))))
}

// signal never blocks. Signals that arrive before the receiver takes one are merged.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
