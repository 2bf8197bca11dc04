package redis

import (
	"context"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// registerKeys serves per-key tracking, which announces only registered keys. The keys that
// can wake a pool have priority. A line with an unregistered or written key is polled.
func (s *Source) registerKeys(ctx context.Context) {
	var keys []string
	firstKeyIndexes := make(map[*line]int, len(s.queues.lines))
	addLines := func(covered bool) {
		for _, e := range s.queues.entries {
			if s.wants.covers(e) != covered {
				continue
			}
			for _, l := range e.lines {
				firstKeyIndexes[l] = len(keys)
				keys = append(keys, l.key, l.key+delayedSuffix, l.key+reservedSuffix)
			}
		}
	}
	addLines(true)
	keys = append(keys, s.listCandidateKeys()...)
	priorityCount := len(keys)
	addLines(false)

	unwritten := s.listener.Register(ctx, keys, priorityCount)
	for l, index := range firstKeyIndexes {
		l.keysUnwritten = l.keysUnwritten && !slices.Contains(unwritten[index:index+int(partCount)], false)
	}
}

// listCandidateKeys returns the keys to which the first job of a named queue could be written.
func (s *Source) listCandidateKeys() (keys []string) {
	for _, want := range s.wants.searches {
		for _, prefix := range s.searchPrefixes(want) {
			for _, list := range spellings(queue.ID{Prefix: prefix, Name: want.Name}) {
				if s.queues.lines[list] == nil {
					keys = append(keys, list, list+delayedSuffix)
				}
			}
		}
	}
	return keys
}
