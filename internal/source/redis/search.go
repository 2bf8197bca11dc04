package redis

import (
	"context"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// This file steers the search for queues, and says in each sample how far it has got.

// firstSearchWait lets the first sample of a small server be a whole one.
const firstSearchWait = 200 * time.Millisecond

// startTracking starts listening before a pass does, so that the two together miss no queue.
func (s *Source) startTracking(ctx context.Context) {
	now := s.opts.Now()
	if s.reader.refill(ctx, now, 0) != nil {
		return // The mode of tracking depends on the free memory. The sample reports the error.
	}
	s.updateCoverage(&round{now: now, heard: s.listen(ctx, now)}, s.coverage.pass)
}

func (s *Source) awaitFirstSearch() {
	select {
	case <-s.conflicts.searched:
	case <-time.After(firstSearchWait):
	}
}

func (s *Source) updateCoverage(r *round, pass searchPass) {
	needsPass := s.coverage.update(r.heard.Stretch, pass)
	s.discovery.setPosition(s.coverage.position)
	if needsPass {
		s.opts.Scanner.Restart()
	}
}

// watchServer reacts to what tracking does not announce, and to what it costs.
func (s *Source) watchServer(ctx context.Context, now time.Time) {
	if s.heard.Err != nil || s.heard.At.IsZero() {
		return // Polling reads every queue again anyway.
	}
	s.stats.refresh(ctx, now, s.opts.Conn, s.meter)
	if s.stats.takeSwapped() {
		s.listener.Interrupt()
		s.startOver()
	}
	s.scope.update(now, int(s.inbox.unrelatedKeyCount.Swap(0)), s.stats.commandRate)
}

func (s *Source) offerScannedKeys(ctx context.Context, keys []string) error {
	for _, key := range keys {
		list, _ := splitKey(key)
		_, watched := s.discovery.place(list)
		s.conflicts.offer(list, !watched)
	}
	return s.discovery.offer(ctx, keys)
}

// offerAnnouncedList takes a written list, which may be in any database.
func (s *Source) offerAnnouncedList(list string) {
	l := s.queues.lines[list]
	s.conflicts.offer(list, l == nil || !s.queues.find(l.id).heldJob)
}

func (s *Source) detectConflicts(ctx context.Context, r *round) {
	query := conflictQuery{
		globs: s.wants.globs, globVersion: s.wants.globVersion,
		isStoreEmpty: !slices.ContainsFunc(s.queues.entries, func(e *entry) bool { return e.heldJob }),
		names:        map[string]bool{},
		watches:      s.watches,
		isWanted:     func(id queue.ID) bool { return s.wants.namesID(id) || s.wants.globsID(id) },
		isUsed: func(name string) bool {
			return slices.ContainsFunc(s.queues.byName[name], func(e *entry) bool { return e.heldJob })
		},
	}
	for _, want := range s.wants.searches {
		if !s.hasHeldJob(want.Want) {
			query.names[want.Name] = true
		}
	}
	hearsEveryKey := s.coverage.complete && s.tracked == nil
	hasUnseenQueues := query.isStoreEmpty || len(query.names)+len(query.globs) > 0
	if !hearsEveryKey && hasUnseenQueues || s.conflicts.searchedGapCount != s.coverage.position.gapCount {
		s.conflicts.searchedGapCount = s.coverage.position.gapCount
		s.conflicts.needsSearch.Store(true)
	}
	s.conflicts.update(ctx, r.now, query)
}

// hasHeldJob leaves out a queue that may be another application's.
func (s *Source) hasHeldJob(want source.Want) bool {
	return slices.ContainsFunc(s.queues.byName[want.Name], func(e *entry) bool {
		if want.Pinned {
			return e.heldJob && e.id.Prefix == want.Prefix
		}
		return e.heldJob && (len(s.opts.ApplicationPrefixes) == 0 || slices.Contains(s.opts.ApplicationPrefixes, e.id.Prefix))
	})
}

func (s *Source) steerScan() {
	unannounced := !s.coverage.complete
	otherPrefixesUnannounced := unannounced || s.tracked != nil
	if len(s.opts.Prefixes) == 0 {
		s.eager.Store(otherPrefixesUnannounced && len(s.wants.globs)+len(s.wants.homeless) > 0)
	} else {
		s.eager.Store(unannounced && len(s.wants.globs) > 0)
	}
	err := s.opts.Scanner.Err()
	if err != nil && s.scanErr == nil && redisconn.IsRefusal(err) {
		s.opts.Logger.Warn("Cannot search for queues; only those named with their prefix are known", "err", err)
		s.scanErr = err
	} else if err == nil {
		s.scanErr = nil
	}
}

func (s *Source) store(now time.Time, found findings) queue.Store {
	searching := s.conflicts.searching.Load()
	store := queue.Store{
		Discovered: found.pass.hasEnded() && !searching, Prefixes: s.queues.prefixes, OtherPrefixes: found.otherPrefixes, SkippedQueues: found.skipped,
		Tracking: s.heard.Err == nil && !s.heard.At.IsZero(), Commands: s.meter.commands.Load() + s.opts.Scanner.Commands(),
		PayloadBytes: s.meter.bytes.Load(), UnreadablePayloads: s.meter.unreadable.Load(), ClockLead: s.reader.offsets.getLargest(),

		Location: "redis " + s.opts.Conn.Options().String(), Conflicts: s.conflicts.reported, OtherDatabasesErr: s.conflicts.getSearchErr(),
		Searching: searching && s.opts.Scanner.Err() == nil, SearchPending: s.coverage.isPending(), SearchSlow: s.coverage.isSlow(now),
	}
	if len(s.opts.Prefixes) > 0 {
		store.Prefixes = s.opts.Prefixes
		store.Fixed = true
	}
	return store
}
