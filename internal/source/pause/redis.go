package pause

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/keyscan"
)

const (
	// missingRetryInterval spaces the attempts at a database that the server does not have.
	missingRetryInterval = 5 * time.Minute
	// searchInterval is the time from the end of one search to the start of the next.
	searchInterval = 10 * time.Second
	// maxSearchResults bounds the keys that a search adds to each sample's lookups.
	maxSearchResults = 1000
)

// Location is a Redis database that may hold the cache.
type Location struct {
	Conn *redisconn.Client
	// Shared says that Conn is the queue source's, which checks and closes it.
	Shared bool
	// Scanner, if set, is the queue source's running scan of Conn, which makes a search of our own needless.
	Scanner *keyscan.Scanner
	// Optional says that any error means that the database does not exist.
	Optional bool
}

// RedisStore is a Store and a source.Runner. It looks keys up one by one, so that
// neither the size of the cache nor a cluster's slots matter.
type RedisStore struct {
	locations []*location
	searches  chan searchRequest
}

type location struct {
	Location
	missingUntil time.Time

	mu sync.Mutex
	// knownKeys existed when last read or scanned. They are read in every sample, since a stale pause would remove workers.
	knownKeys map[string]bool
	// searchedPrefixes are those of the last search request.
	searchedPrefixes []string
}

type searchRequest struct {
	keyPrefixes []string
	locations   []*location
}

// NewRedisStore returns a store over locations, the most likely first.
func NewRedisStore(locations ...Location) *RedisStore {
	s := &RedisStore{searches: make(chan searchRequest)}
	for _, l := range locations {
		added := &location{Location: l, knownKeys: map[string]bool{}}
		if l.Scanner != nil {
			l.Scanner.Watch(added.newWatcher())
		}
		s.locations = append(s.locations, added)
	}
	return s
}

// ListsKeys implements Store.
func (*RedisStore) ListsKeys() bool { return false }

// Close implements Store.
func (s *RedisStore) Close() error {
	var errs []error
	for _, l := range s.locations {
		if !l.Shared {
			errs = append(errs, l.Conn.Close())
		}
	}
	return errors.Join(errs...)
}

// FindKeys implements Store. Keys under request.KeyPrefixes are searched for in the background, and show in later calls.
func (s *RedisStore) FindKeys(ctx context.Context, now time.Time, request Request) (keys []string, firstErr error) {
	var existing []*location
	for i, l := range s.locations {
		if now.Before(l.missingUntil) {
			continue
		}
		found, err := l.lookUpKeys(ctx, request.Lookups, len(existing) == 0)
		hasAlternative := i+1 < len(s.locations)
		if err != nil && (l.Optional || hasAlternative && isMissingDatabase(err)) {
			l.missingUntil = now.Add(missingRetryInterval)
			continue
		}
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("reading the cache in %s: %w", l.Conn.Options(), err)
		}
		existing = append(existing, l)
		keys = append(keys, found...)
	}
	if firstErr == nil && len(request.KeyPrefixes) > 0 {
		select {
		case s.searches <- searchRequest{request.KeyPrefixes, existing}:
		default:
		}
	}
	return keys, firstErr
}

// isMissingDatabase recognises the replies to SELECT of a server in cluster mode, and of one with a single database.
func isMissingDatabase(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "select is not allowed") || strings.Contains(text, "db index") || strings.Contains(text, "only supports database 0")
}

func (l *location) lookUpKeys(ctx context.Context, lookups map[string]bool, isPrimary bool) (found []string, err error) {
	l.mu.Lock()
	keys := maps.Clone(l.knownKeys)
	l.mu.Unlock()
	for key, isFullRead := range lookups {
		if isPrimary || isFullRead {
			keys[key] = true
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	if !l.Shared {
		if _, err := l.Conn.Check(ctx); err != nil {
			return nil, err
		}
	}
	pipe := l.Conn.Pipeline()
	commands := make(map[string]*redis.IntCmd, len(keys))
	for key := range keys {
		commands[key] = pipe.Exists(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, command := range commands {
		if command.Val() > 0 {
			l.knownKeys[key] = true
			found = append(found, key)
		} else {
			delete(l.knownKeys, key)
		}
	}
	return found, nil
}

// Run implements source.Runner.
func (s *RedisStore) Run(ctx context.Context, _ func()) {
	for {
		select {
		case request := <-s.searches:
			for _, l := range request.locations {
				l.searchKeys(ctx, request.keyPrefixes)
			}
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(searchInterval):
		case <-ctx.Done():
			return
		}
	}
}

func (l *location) searchKeys(ctx context.Context, keyPrefixes []string) {
	l.mu.Lock()
	l.searchedPrefixes = keyPrefixes
	l.mu.Unlock()
	if l.Scanner == nil {
		scanner := keyscan.New(l.Conn)
		scanner.Watch(l.newWatcher())
		_ = scanner.SteadyPass(ctx) // Lookups report an unreadable store, and the search is repeated.
	}
}

func (l *location) newWatcher() keyscan.Watcher {
	return keyscan.Watcher{Fragments: []string{QueueKeyStem}, Found: func(_ context.Context, keys []string) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, key := range keys {
			isRequested := slices.ContainsFunc(l.searchedPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
			if isRequested && len(l.knownKeys) < maxSearchResults {
				l.knownKeys[key] = true
			}
		}
		return nil
	}}
}
