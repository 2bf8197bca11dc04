package doctor

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// reviewFor is how long one review answers every caller.
	reviewFor = time.Second
	// A store is asked again after examineEvery, or after examineSoonest if its state has changed.
	examineEvery   = 10 * time.Minute
	examineSoonest = 30 * time.Second
	// restFactor keeps the time spent asking a slow store to a thousandth.
	restFactor     = 1000
	examineTimeout = 20 * time.Second
)

// Doctor is safe for concurrent use.
type Doctor struct {
	monitor  *monitor.Monitor
	patients atomic.Pointer[[]*patient] // replaced, never changed

	mu         sync.Mutex
	findings   []Finding
	reviewedAt time.Time
}

// patient is one connection.
type patient struct {
	config.Connection
	witness   *witness
	examining atomic.Bool

	mu   sync.Mutex
	exam *exam // nil until the store has been asked
}

// Attend builds the monitor that opts describe, and a doctor for it. The
// connections of opts must be those of cfg, in the same order.
func Attend(cfg *config.Config, opts monitor.Options) (*monitor.Monitor, *Doctor) {
	d := &Doctor{}
	d.patients.Store(new([]*patient))
	opts.Connections = d.wrapSources(cfg, opts.Connections)
	d.monitor = monitor.New(opts)
	return d.monitor, d
}

// SetConnections replaces the monitor's connections, as monitor.Monitor's does. They must be those of cfg, in the same order.
func (d *Doctor) SetConnections(cfg *config.Config, connections []monitor.Connection) {
	d.monitor.SetConnections(d.wrapSources(cfg, connections))
}

func (d *Doctor) wrapSources(cfg *config.Config, connections []monitor.Connection) []monitor.Connection {
	connections = slices.Clone(connections)
	previous := *d.patients.Load()
	patients := make([]*patient, len(connections))
	for i := range connections {
		index := slices.IndexFunc(previous, func(p *patient) bool { return p.witness.Source == connections[i].Source })
		if index >= 0 {
			patients[i] = previous[index]
		} else {
			patients[i] = &patient{Connection: cfg.Connections[i], witness: newWitness(connections[i].Source)}
		}
		connections[i].Source = patients[i].witness
	}
	d.patients.Store(&patients)
	return connections
}

// iterateConnections yields the connections that a view shows, each with its snapshot.
func (d *Doctor) iterateConnections(view queue.View) iter.Seq2[*patient, *queue.Snapshot] {
	return func(yield func(*patient, *queue.Snapshot) bool) {
		for _, p := range *d.patients.Load() {
			index := slices.IndexFunc(view.Snapshots, func(s *queue.Snapshot) bool { return s.Connection == p.Name && s.Driver == p.Driver })
			if index >= 0 && !yield(p, view.Snapshots[index]) {
				return
			}
		}
	}
}

// Findings judges the latest snapshots and examinations. It reaches no store.
func (d *Doctor) Findings() []Finding {
	d.mu.Lock()
	defer d.mu.Unlock()
	if view := d.monitor.View(); view.Now.Sub(d.reviewedAt).Abs() >= reviewFor {
		d.findings, d.reviewedAt = d.review(view), view.Now
	}
	return d.findings
}

func (d *Doctor) review(view queue.View) []Finding {
	pools := d.monitor.Pools()
	findings := checkPools(pools, view)
	for p, snapshot := range d.iterateConnections(view) {
		findings = append(findings, newChart(p, snapshot, view.Now, pools).check()...)
	}
	return abridged(sorted(findings))
}

// Examine asks every store, once, what sampling does not tell. Call it when the search for queues has ended.
func (d *Doctor) Examine(ctx context.Context) {
	var running sync.WaitGroup
	for p, snapshot := range d.iterateConnections(d.monitor.View()) {
		running.Go(func() { d.examine(ctx, p, snapshot) })
	}
	running.Wait()
}

// Run examines the stores now and then, until ctx ends.
func (d *Doctor) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		view := d.monitor.View()
		for p, snapshot := range d.iterateConnections(view) {
			if p.lastExam().isDue(snapshot, view.Now) && p.examining.CompareAndSwap(false, true) {
				running.Go(func() {
					defer p.examining.Store(false)
					d.examine(ctx, p, snapshot)
				})
			}
		}
	}
}

func (d *Doctor) examine(ctx context.Context, p *patient, snapshot *queue.Snapshot) {
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	result := newExam(ctx, p.Connection, snapshot, func() time.Time { return d.monitor.View().Now })

	p.mu.Lock()
	p.exam = result
	p.mu.Unlock()
	d.mu.Lock()
	d.reviewedAt = time.Time{}
	d.mu.Unlock()
}

func (p *patient) lastExam() *exam {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exam
}
