package monitor

import (
	"context"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	annotateTimeout = 2 * time.Second
	// An annotator that took slowFailure to fail is left out for failureRest,
	// so that a hung side store does not slow the estimates.
	slowFailure = 250 * time.Millisecond
	failureRest = 15 * time.Second
	// maxWakeDelay is how long new work waits for the annotators before its bare counts are published.
	maxWakeDelay = 20 * time.Millisecond
)

type annotator struct {
	source.Annotator
	err       error
	restUntil time.Time
}

// enqueueRegular hands a regular sample to the annotators. They may take seconds, so the counts
// that wake a pool go into the draft at once, and samples that arrive meanwhile are merged.
func (s *sampler) enqueueRegular(r *reading) {
	added := s.table.addQueues(r.sample.Queues)
	woken := s.table.wakeQueues(r)
	if added || woken || s.latest.Load().wantsRead < s.draft.wantsRead {
		s.unpublishedCounts = true
		time.AfterFunc(maxWakeDelay, s.publishCounts)
	}
	if s.pending != nil {
		r.sample = source.Merge(s.pending.sample, r.sample)
		r.sampleCount += s.pending.sampleCount
	}
	s.pending = r
	signal(s.pendingReady)
}

func (s *sampler) publishCounts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unpublishedCounts && s.draft.Err == nil && !s.monitor.stepped.Load() {
		s.publish(s.monitor.now())
	}
}

func (s *sampler) runAnnotatorLoop(ctx context.Context) {
	for {
		select {
		case <-s.pendingReady:
			s.annotatePending(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// annotatePending annotates the regular samples taken so far, and publishes them.
func (s *sampler) annotatePending(ctx context.Context) {
	s.annotatorMu.Lock()
	defer s.annotatorMu.Unlock()
	s.mu.Lock()
	r := s.pending
	s.pending = nil
	dormant := s.draft.dormant && !s.table.hasHeldJob()
	s.mu.Unlock()
	if r == nil {
		return
	}
	began := time.Now()
	var errs map[string]error
	if !dormant {
		errs = s.annotate(ctx, r.request.Now, r.sample)
	}
	if ctx.Err() != nil {
		return
	}
	r.duration += time.Since(began)
	priorities := s.monitor.priorities(s.Name)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.draft.Annotators = errs
	s.table.priorities = priorities
	s.recordRegular(r)
}

func (s *sampler) recordRegular(r *reading) {
	s.hints = r.sample.Hints
	s.draft.At = r.request.Now
	s.draft.MaxAge = max(minMaxAge, 3*max(s.Interval, r.sample.Interval))
	s.draft.Horizon = r.sample.Horizon
	s.draft.Discovered = r.sample.Discovered
	s.draft.Took = r.duration
	s.draft.Samples += r.sampleCount

	s.table.observeQueues(r)
	s.table.expireQueues(r.request.Now, s.draft.MaxAge)
	if r.sample.Discovered {
		s.table.estimator.Complete()
	}
	s.table.recordHorizon(r.sample.Horizon)
	s.supervisors.update(r.sample.Horizon, &s.table, s.monitor.getSamplers())
	if r.sequence > s.failedSequence {
		s.draft.Err = nil
	} else {
		s.table.estimator.Interrupt() // A later sample failed while this one was being annotated.
	}
	s.publish(r.request.Now)
}

// annotate runs the annotators in turn, and returns each one's last error.
func (s *sampler) annotate(ctx context.Context, now time.Time, sample *source.Sample) map[string]error {
	errs := make(map[string]error, len(s.annotators))
	for i := range s.annotators {
		a := &s.annotators[i]
		if !now.Before(a.restUntil) {
			s.runAnnotator(ctx, a, now, sample)
		}
		errs[a.Name()] = a.err
	}
	return errs
}

func (s *sampler) runAnnotator(ctx context.Context, a *annotator, now time.Time, sample *source.Sample) {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, annotateTimeout)
	defer cancel()
	err := a.Annotate(limited, now, sample)
	switch {
	case ctx.Err() != nil:
		return
	case err != nil && a.err == nil:
		s.log.Warn("Side store is unreadable; what it tells is left out", "reads", a.Name(), "err", err)
	case err == nil && a.err != nil:
		s.log.Info("Side store is readable", "reads", a.Name())
	}
	if a.err = err; err != nil && time.Since(began) >= slowFailure {
		a.restUntil = now.Add(failureRest)
	}
}
