package redis

import (
	"context"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

// maxTrackedPrefixes is few, since Redis tests every written key against each. Queues under further ones are polled.
const maxTrackedPrefixes = 32

// listen brings the inbox up to date.
func (s *Source) listen(ctx context.Context, now time.Time) tracking.Status {
	if s.opts.NoTracking {
		return tracking.Status{}
	}
	s.tracked = s.prefixesToTrack()
	heard := s.listener.Sync(ctx, keyPrefixes(s.tracked), s.reader.freeBytes)
	if redisconn.IsRefusal(heard.Err) && !redisconn.IsRefusal(s.heard.Err) {
		s.opts.Logger.Info("Polling only; throughput without a backlog is estimated", "reason", heard.Err)
	}
	if heard.PerKey {
		if !s.heard.PerKey {
			s.opts.Logger.Info("Tracking known keys only; throughput without a backlog is estimated", "reason", heard.BroadcastErr)
		}
		s.registerKeys(ctx)
	}
	s.heard = heard
	if heard.Broadcast {
		s.timer.refill(now)
	}
	return heard
}

// prefixesToTrack is nil, for every key, until we have some idea of the prefix, and after that while it costs little.
func (s *Source) prefixesToTrack() []string {
	candidates := s.opts.Prefixes
	if len(candidates) == 0 {
		if len(s.queues.prefixes) == 0 || s.scope.includesAllKeys() {
			return nil
		}
		candidates = slices.Concat(s.likelyPrefixes, s.queues.prefixes, s.wants.pinned, respellPrefixes(s.queues.prefixes))
	}
	var prefixes []string
	for _, prefix := range candidates {
		if len(prefixes) < maxTrackedPrefixes && !slices.Contains(prefixes, prefix) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func (s *Source) tracks(prefix string) bool {
	return s.tracked == nil || slices.Contains(s.tracked, prefix)
}

// heardOf is what a round has heard of the queues under a prefix.
func (s *Source) heardOf(r *round, prefix string) tracking.Status {
	if !s.tracks(prefix) {
		return tracking.Status{}
	}
	return r.heard
}
