package tracking

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Without BCAST, Redis sends one invalidation for each key that this connection has read, and
// then forgets the key. Its buffer and its tracking table are both bounded by the registered keys.
const (
	// The registered keys may take a sixteenth of the free memory, up to maxRegistryBytes.
	maxRegistryBytes  = 8 << 20
	freeMemoryDivisor = 16
	// keyOverheadBytes is a key's cost in the tracking table or in the buffer, beside its name.
	keyOverheadBytes = 400
	registerBatch    = 500
	// sessionWindow is the period over which reconnections reduce the limit.
	sessionWindow = 24 * time.Hour
)

// keyRegistry holds the keys whose next write will be announced. It is safe for concurrent use.
type keyRegistry struct {
	mu          sync.Mutex
	nodeIndexes map[string]int // by key
	sizeBytes   int64
}

func computeKeyCost(key string) int64 { return keyOverheadBytes + int64(len(key)) }

// add registers key unless the registry would exceed limitBytes.
func (r *keyRegistry) add(key string, nodeIndex int, limitBytes int64) (existed, added bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previousIndex, found := r.nodeIndexes[key]
	if found && previousIndex == nodeIndex {
		return true, false
	}
	if !found {
		if r.sizeBytes+computeKeyCost(key) > limitBytes {
			return false, false
		}
		r.sizeBytes += computeKeyCost(key)
	}
	if r.nodeIndexes == nil {
		r.nodeIndexes = map[string]int{}
	}
	r.nodeIndexes[key] = nodeIndex
	return false, true
}

func (r *keyRegistry) remove(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, found := r.nodeIndexes[key]; found {
		delete(r.nodeIndexes, key)
		r.sizeBytes -= computeKeyCost(key)
	}
}

func (r *keyRegistry) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodeIndexes = nil
	r.sizeBytes = 0
}

// Register asks for the next write to each key to be announced, as far as free memory allows. A
// quarter of the limit is kept for the first priorityCount keys. Call it after a Sync that returned
// Status.PerKey. It reports which keys are unwritten since an earlier call registered them.
func (l *Listener) Register(ctx context.Context, keys []string, priorityCount int) (unwritten []bool) {
	s := l.session
	unwritten = make([]bool, len(keys))
	// Redis keeps a closed connection's entries until each key is written, so the limit falls with every reconnection.
	limitBytes := min(maxRegistryBytes, l.freeBytes/freeMemoryDivisor) / max(1, l.perKeySessionCount)
	keysByNode := make([][]string, len(s.nodes))
	for i, key := range keys {
		if i == priorityCount {
			limitBytes -= limitBytes / 4
		}
		nodeIndex := l.conn.FindPrimary(ctx, s.primaries, key)
		if nodeIndex < 0 || len(key) > MaxKeyLength {
			continue
		}
		existed, added := s.registry.add(key, nodeIndex, limitBytes)
		unwritten[i] = existed
		if added {
			keysByNode[nodeIndex] = append(keysByNode[nodeIndex], key)
		}
	}
	for nodeIndex, nodeKeys := range keysByNode {
		for batch := range slices.Chunk(nodeKeys, registerBatch) {
			if s.readKeys(nodeIndex, batch) != nil {
				return make([]bool, len(keys))
			}
		}
	}
	return unwritten
}

// readKeys uses TYPE, which has a short reply and leaves the key's LRU time unchanged.
func (s *session) readKeys(nodeIndex int, keys []string) error {
	var commands []byte
	for _, key := range keys {
		commands = append(commands, encode([]string{"TYPE", key})...)
	}
	s.commanding.Lock()
	defer s.commanding.Unlock()
	replies, err := s.exchange(s.nodes[nodeIndex:nodeIndex+1], commands, len(keys))
	for i, r := range replies {
		if r.err != nil {
			s.registry.remove(keys[i])
		}
	}
	return err
}

func (l *Listener) countPerKeySession(now time.Time) {
	if now.Sub(l.sessionWindowStart) > sessionWindow {
		l.sessionWindowStart = now
		l.perKeySessionCount = 0
	}
	l.perKeySessionCount++
}
