package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/keyscan"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

const (
	maxCandidatesPerName = 8
	// maxParentNames bounds the names that one key is filed under: a:b:c is below a and a:b.
	maxParentNames = 4
	// firstSearchTimeout bounds the fast search of the other databases. Steady passes cover the rest.
	firstSearchTimeout = 10 * time.Second
	searchInterval     = 10 * time.Second
)

// candidateKey is a list that may hold the jobs of the queue name at a location that we do not read.
type candidateKey struct {
	name, prefix, list string
	// listName is the queue that the list itself spells. It differs from name for a key below that name.
	listName string
}

func (c candidateKey) isBelowName() bool { return c.listName != c.name }

// conflictSearch collects candidate keys from scans and announcements, by their names alone. It is safe for concurrent use.
type conflictSearch struct {
	databases   *databaseReader
	searching   atomic.Bool // the first search is running
	needsSearch atomic.Bool
	searched    chan struct{} // closed when the first search ends
	endSearch   func()

	mu         sync.Mutex
	candidates map[string][]candidateKey // by name
	offered    map[string]bool           // names, since they were last taken
	searchErr  error
}

func newConflictSearch(databases *databaseReader) *conflictSearch {
	s := &conflictSearch{databases: databases, searched: make(chan struct{}), candidates: map[string][]candidateKey{}, offered: map[string]bool{}}
	s.endSearch = sync.OnceFunc(func() {
		s.searching.Store(false)
		close(s.searched)
	})
	return s
}

// offer files a list under the names that it is below and, if it may be outside what we read, under its own.
func (s *conflictSearch) offer(list string, mayBeUnread bool) {
	if len(list) > tracking.MaxKeyLength {
		return
	}
	for id := range readings(list) {
		candidate := candidateKey{name: id.Name, prefix: id.Prefix, list: list, listName: id.Name}
		if mayBeUnread {
			s.add(candidate)
		}
		end := 0
		for range maxParentNames {
			length := strings.IndexByte(id.Name[end:], ':')
			if length < 0 {
				break
			}
			candidate.name = pool.BareName(id.Name[:end+length])
			end += length + 1
			if candidate.name != "" {
				s.add(candidate)
			}
		}
	}
}

func (s *conflictSearch) add(candidate candidateKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.candidates[candidate.name]
	if known == nil && len(s.candidates) >= source.MaxQueues {
		for name := range s.candidates { // A later pass offers it again.
			delete(s.candidates, name)
			delete(s.offered, name)
			break
		}
	}
	if !slices.Contains(known, candidate) {
		s.candidates[candidate.name] = append(known[max(0, len(known)+1-maxCandidatesPerName):], candidate)
	}
	s.offered[candidate.name] = true
}

// takeOffered returns the names that were offered since the last call, or all names.
func (s *conflictSearch) takeOffered(all bool) map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	offered := s.offered
	s.offered = map[string]bool{}
	if all {
		for name := range s.candidates {
			offered[name] = true
		}
	}
	return offered
}

func (s *conflictSearch) getCandidates(name string) []candidateKey {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.candidates[name] // add only appends, so what is returned never changes.
}

func (s *conflictSearch) getSearchErr() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.searchErr
}

// run searches the other databases once our own has been scanned, and again while announcements cannot stand in for that.
func (s *conflictSearch) run(ctx context.Context, scanned <-chan struct{}) {
	select {
	case <-scanned:
	case <-ctx.Done():
		return
	}
	first, cancel := context.WithTimeout(ctx, firstSearchTimeout)
	s.searchOtherDatabases(first, (*keyscan.Scanner).Pass)
	cancel()
	ticker := time.NewTicker(searchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if s.needsSearch.Swap(false) || s.getSearchErr() != nil {
			s.searchOtherDatabases(ctx, (*keyscan.Scanner).SteadyPass)
		}
	}
}

func (s *conflictSearch) searchOtherDatabases(ctx context.Context, runPass func(*keyscan.Scanner, context.Context) error) {
	defer s.endSearch()
	databases, err := s.databases.fetchOthers(ctx)
	for _, db := range databases {
		if searchErr := s.searchDatabase(ctx, db, runPass); searchErr != nil {
			err = cmp.Or(err, fmt.Errorf("database %d: %w", db, searchErr))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.searchErr = err
}

func (s *conflictSearch) searchDatabase(ctx context.Context, db int, runPass func(*keyscan.Scanner, context.Context) error) error {
	opts := s.databases.conn.Options()
	opts.DB = db
	conn, err := redisconn.New(opts)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // Nothing else ends a read from a hung server.
	scanner := keyscan.New(conn)
	scanner.Watch(keyscan.Watcher{Fragments: []string{marker}, Found: func(_ context.Context, keys []string) error {
		for _, key := range keys {
			list, _ := splitKey(key)
			s.offer(list, true)
		}
		return nil
	}})
	err = runPass(scanner, ctx)
	s.databases.meter.commands.Add(scanner.Commands())
	return err
}
