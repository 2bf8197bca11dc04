package testenv

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// GetInfoNumber returns an integer field of INFO.
func (r *Redis) GetInfoNumber(section, field string) int64 {
	r.t.Helper()
	number, err := strconv.ParseInt(r.Info(section)[field], 10, 64)
	require.NoError(r.t, err, field)
	return number
}

// releaseClientBuffers replaces the connections of Client, whose query buffers hold as much as its largest command.
func (r *Redis) releaseClientBuffers() {
	r.t.Helper()
	for range r.Client.PoolStats().IdleConns {
		_ = r.Client.Do(context.Background(), "client", "kill", "id", r.Do("client", "id"), "skipme", "no").Err()
	}
}

// LimitFreeMemory sets maxmemory to freeBytes above the used memory, under allkeys-lru. 0 removes the limit.
func (r *Redis) LimitFreeMemory(freeBytes int64) {
	r.t.Helper()
	var limit int64
	if freeBytes > 0 {
		r.releaseClientBuffers()
		limit = r.GetInfoNumber("memory", "used_memory") + freeBytes
	}
	r.Do("config", "set", "maxmemory-policy", "allkeys-lru", "maxmemory", limit)
}

// MemoryWatcher measures a server's peak memory from a starting point.
type MemoryWatcher struct {
	server        *Redis
	baselineBytes int64
}

// WatchMemory starts a measurement. Redis cannot reset its peak, so the
// result includes the few megabytes by which earlier writes exceeded the used memory.
func (r *Redis) WatchMemory() MemoryWatcher {
	r.t.Helper()
	return MemoryWatcher{r, r.GetInfoNumber("memory", "used_memory")}
}

// GetPeakRise returns the bytes by which the peak memory exceeds the starting point.
func (w MemoryWatcher) GetPeakRise() int64 {
	return w.server.GetInfoNumber("memory", "used_memory_peak") - w.baselineBytes
}

// AddSized adds jobs with the given bytes of data, in order, to the list or to the set with a suffix
// (":reserved" or ":delayed"). It uses no script, which would raise the server's peak memory.
func (q *Queue) AddSized(suffix string, dataBytes []int) {
	ctx := context.Background()
	for i, padding := range dataBytes {
		payload := q.Payload(Job{Padding: padding}, 0)
		if suffix == "" {
			q.check(q.Client.RPush(ctx, q.Key, payload).Err())
		} else {
			score := q.Now().Add(q.RetryAfter + time.Duration(i)*time.Second).Unix()
			q.check(q.Client.ZAdd(ctx, q.Key+suffix, redis.Z{Score: float64(score), Member: payload}).Err())
		}
	}
}
