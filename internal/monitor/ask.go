package monitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// The kinds of error that Ask wraps.
var (
	ErrUnknown   = errors.New("queue state unknown")
	ErrInvalid   = errors.New("invalid pool")
	ErrForbidden = errors.New("not allowed")
	ErrLimit     = errors.New("over a limit")
)

// firstReadTimeout bounds the wait for a newly named queue, since KEDA's calls carry no deadline.
const firstReadTimeout = 2 * time.Second

// Caller is who asks about a pool. Kubernetes callers have a Namespace. One
// with a Name is remembered for a while, and shown by Pools.
type Caller struct {
	Namespace, Name string
}

// Report is a pool's demand now, or why it is unknown.
type Report struct {
	Name   string // of a named pool, or a caller's namespace/name
	Named  bool
	Pool   pool.Pool
	Queues []*queue.State // in priority order
	At     time.Time      // of the snapshot
	demand.Answer
	Err error
	// RequestedAt is when a caller that Pools lists last asked; zero for a named pool.
	RequestedAt time.Time
}

// Ask gives a pool's demand. The first time that a queue is named it waits, briefly, for it to be read.
func (m *Monitor) Ask(ctx context.Context, caller Caller, p pool.Pool) (Report, error) {
	report := Report{Name: caller.label(), Pool: p}
	bound, samplers, err := selectSamplers(m.getSamplers(), caller, p)
	now := m.now()
	m.callers.record(now, caller, p, err)
	if err != nil {
		report.Err = err
		return report, err
	}
	serials := make([]uint64, len(samplers))
	for i, s := range samplers {
		latest := s.latest.Load()
		if serials[i], err = s.wants.ask(now, bound, len(samplers) > 1, latest); err != nil {
			report.Err = err
			return report, err
		}
		if latest.wantsRead < serials[i] {
			s.wake()
		}
	}
	var deadline <-chan time.Time
	stores := make([]store, len(samplers))
	for i, s := range samplers {
		stores[i] = s.await(ctx, serials[i], &deadline)
	}
	report.evaluate(m.now(), bound, stores)
	return report, report.Err
}

// evaluateLatest fills in a report from the latest editions, and does not make its pool wanted.
func (m *Monitor) evaluateLatest(now time.Time, caller Caller, report *Report) {
	bound, samplers, err := selectSamplers(m.getSamplers(), caller, report.Pool)
	if err != nil {
		report.Err = err
		return
	}
	stores := make([]store, len(samplers))
	for i, s := range samplers {
		latest := s.latest.Load()
		stores[i] = store{latest, s.wants.read(bound, len(samplers) > 1, latest)}
	}
	report.evaluate(now, bound, stores)
}

// await returns the first edition that has looked for the wants up to serial, or that failed.
func (s *sampler) await(ctx context.Context, serial uint64, deadline *<-chan time.Time) store {
	for {
		changed, latest := s.monitor.Changed(), s.latest.Load()
		if latest.wantsRead >= serial || latest.Err != nil && !errors.Is(latest.Err, queue.ErrNotSampled) {
			return store{latest, latest.wantsRead >= serial}
		}
		if s.monitor.stepped.Load() {
			s.sample(ctx, true)
			s.annotatePending(ctx)
			latest = s.latest.Load()
			return store{latest, latest.wantsRead >= serial}
		}
		if *deadline == nil {
			*deadline = time.After(firstReadTimeout)
		}
		select {
		case <-changed:
			continue
		case <-*deadline:
			*deadline = time.After(0)
		case <-ctx.Done():
		}
		return store{latest, false}
	}
}

func (r *Report) evaluate(now time.Time, p pool.Pool, stores []store) {
	r.Pool.Queues = p.Queues
	found, err := resolve(now, p, stores)
	if err != nil {
		r.Err = err
		return
	}
	answer := demand.Evaluate(now, p, found.queues)
	if !answer.Active && found.doubt != nil {
		r.Err = fmt.Errorf("%w: %w", ErrUnknown, found.doubt)
		return
	}
	r.Queues, r.At, r.Answer = found.queues, found.at, answer
}
