package monitor

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	minMaxAge     = 15 * time.Second
	sampleTimeout = time.Minute // sources have tighter limits of their own
	// Extra samples keep this far apart, however often callers or writes ask for one.
	extraGap = 10 * time.Millisecond
	// dormantRetryInterval spaces the attempts at an optional store that has never been read, and may well not exist.
	dormantRetryInterval = 30 * time.Second
)

// sampler is one connection's loop. It reads the source on one goroutine, and annotates on another.
type sampler struct {
	Connection
	monitor *Monitor
	log     *slog.Logger
	wants   wantList
	wakes   chan struct{}
	latest  atomic.Pointer[edition]

	sourceMu    sync.Mutex // held while the source is read; guards the next three
	sequence    uint64     // numbers the samples
	healthy     bool       // the last regular sample succeeded
	minInterval time.Duration

	annotatorMu  sync.Mutex // held while the annotators run
	annotators   []annotator
	pendingReady chan struct{}

	mu                sync.Mutex // guards the rest
	draft             edition
	table             table
	supervisors       supervisorConnections
	pending           *reading // regular samples that await the annotators
	unpublishedCounts bool     // draft has work that latest lacks
	failedSequence    uint64   // of the last sample that failed
	hints             []source.Want
	misplaced         []string // the other prefixes that we last warned of
}

// reading is a sample with its request.
type reading struct {
	request     source.Request
	sample      *source.Sample
	sequence    uint64
	sampleCount uint64 // that were merged into it
	duration    time.Duration
}

func newSampler(m *Monitor, c Connection) *sampler {
	s := &sampler{
		Connection: c.withDefaults(), monitor: m, log: m.logger.With("connection", c.Name),
		wakes: make(chan struct{}, 1), pendingReady: make(chan struct{}, 1),
	}
	s.table = newTable(&s.Connection)
	for _, a := range c.Annotators {
		s.annotators = append(s.annotators, annotator{Annotator: a})
	}
	s.draft = edition{
		Connection: c.Name, Driver: c.Driver, Err: queue.ErrNotSampled,
		settings: &s.Connection, index: new(queueIndex), dormant: c.Optional,
	}
	s.latest.Store(new(s.draft))
	return s
}

func (s *sampler) wake() { signal(s.wakes) }

func (s *sampler) run(ctx context.Context) {
	parts := []interface{ Close() error }{s.Source}
	for _, a := range s.Annotators {
		parts = append(parts, a)
	}
	var background sync.WaitGroup
	for _, part := range parts {
		if runner, ok := part.(source.Runner); ok {
			background.Go(func() { runner.Run(ctx, s.wake) })
		}
	}
	background.Go(func() { s.runAnnotatorLoop(ctx) })
	s.loop(ctx)
	background.Wait()
	for _, part := range parts {
		if err := part.Close(); err != nil {
			s.log.Debug("Closing failed", "err", err)
		}
	}
}

func (s *sampler) loop(ctx context.Context) {
	regular := time.NewTimer(0)
	defer regular.Stop()
	wakes := s.wakes
	var rested <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-regular.C:
			began := time.Now()
			s.sample(ctx, false)
			regular.Reset(s.pause() - time.Since(began))
		case <-wakes:
			began := time.Now()
			s.sample(ctx, true)
			wakes, rested = nil, time.After(max(extraGap, 2*time.Since(began)))
		case <-rested:
			wakes, rested = s.wakes, nil
		}
	}
}

// pause is the time from one regular sample to the next. A short one is made
// irregular, so that samples do not fall in step with jobs that start on the second.
func (s *sampler) pause() time.Duration {
	interval := s.Interval
	if interval <= 2*time.Second {
		interval = time.Duration(float64(interval) * (0.82 + 0.16*rand.Float64())) //nolint:gosec // no secret
	}
	if latest := s.latest.Load(); latest.isIgnored() && latest.At.IsZero() {
		interval = max(interval, dormantRetryInterval)
	}
	s.sourceMu.Lock()
	defer s.sourceMu.Unlock()
	return max(interval, s.minInterval)
}

// sample reads the source. Only a regular sample can say that the store is down,
// or that it is back, so one follows at once when an extra sample fails.
func (s *sampler) sample(ctx context.Context, extra bool) {
	s.sourceMu.Lock()
	defer s.sourceMu.Unlock()
	if extra && !s.healthy {
		return
	}
	r, wanted, err := s.readSource(ctx, extra)
	if err != nil && extra && ctx.Err() == nil {
		r, wanted, err = s.readSource(ctx, false)
	}
	if ctx.Err() != nil {
		return
	}
	s.healthy = err == nil

	s.mu.Lock()
	defer s.mu.Unlock()
	s.draft.wantsRead = wanted.serial
	s.draft.wanted = wanted
	if err != nil {
		s.recordFailure(r, err)
		return
	}
	// What a scan has just found counts as discovered once it has been annotated.
	discovered := s.draft.Discovered
	s.draft.Store = r.sample.Store
	s.draft.Discovered = discovered
	s.table.removeQueues(r.sample.Gone)
	if r.request.Extra {
		s.recordExtra(r)
	} else {
		s.minInterval = r.sample.Interval
		s.enqueueRegular(r)
	}
}

func (s *sampler) readSource(ctx context.Context, extra bool) (*reading, wantSet, error) {
	began := time.Now()
	now := s.monitor.now()
	wanted := s.wants.current(now)
	s.mu.Lock()
	request := source.Request{Now: now, Wanted: slices.Concat(wanted.forSource, s.hints), Extra: extra}
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	sample, err := s.Source.Sample(ctx, request)
	s.sequence++
	return &reading{request: request, sample: sample, sequence: s.sequence, sampleCount: 1, duration: time.Since(began)}, wanted, err
}

func (s *sampler) recordFailure(r *reading, err error) {
	s.failedSequence = r.sequence
	s.table.estimator.Interrupt()
	s.draft.Err = err
	s.draft.Took = r.duration
	s.draft.Samples++
	s.draft.FailedSamples++
	s.publish(r.request.Now)
}

func (s *sampler) recordExtra(r *reading) {
	s.table.addQueues(r.sample.Queues)
	s.table.observeQueues(r)
	for _, update := range r.sample.Glimpses {
		s.table.updateCounts(update, r.sequence)
	}
	if s.draft.Err == nil {
		s.publish(r.request.Now)
	}
}

// publish makes the draft the latest edition.
func (s *sampler) publish(now time.Time) {
	s.unpublishedCounts = false
	s.draft.dormant = s.draft.dormant && !s.table.hasHeldJob()
	s.draft.evidence = s.collectEvidence()
	s.table.publish(now, &s.draft, s.claims)
	next := new(s.draft)
	s.logChange(s.latest.Swap(next), next)
	s.monitor.announce()
}

// claims reports whether a name that several connections were asked for, and
// that this one lacks, is this one's to report as never seen.
func (s *sampler) claims(name string) bool {
	samplers := s.monitor.getSamplers()
	for _, other := range samplers {
		if other != s && other.latest.Load().holds(name) {
			return false
		}
	}
	first := slices.IndexFunc(samplers, func(other *sampler) bool { return !other.Optional })
	return first >= 0 && s == samplers[first]
}

func (s *sampler) logChange(previous, next *edition) {
	first := errors.Is(previous.Err, queue.ErrNotSampled)
	switch {
	case next.dormant:
		if next.Err != nil && (first || previous.Err == nil) {
			s.log.Debug("Optional store is unreadable; it is taken as unused", "err", next.Err)
		}
		return
	case previous.dormant:
		s.log.Info("Optional store holds jobs; it is watched from now on", "driver", s.Driver)
	case next.Err != nil && (first || previous.Err == nil):
		s.log.Error("Store is unreadable; its queues are unknown", "err", next.Err)
	case next.Err == nil && previous.Err != nil:
		s.log.Info("Store is readable", "driver", s.Driver)
	}
	if next.Err != nil || !next.Discovered {
		return
	}
	var misplaced []string
	if !slices.ContainsFunc(next.Queues, func(q *queue.State) bool { return !q.NeverSeen }) {
		misplaced = next.OtherPrefixes
	}
	if len(misplaced) > 0 && !slices.Equal(misplaced, s.misplaced) {
		s.log.Warn("No queue has the configured prefix; check --redis.prefix against the prefixes found",
			"configured", next.Prefixes, "found", misplaced)
	}
	s.misplaced = misplaced
}
