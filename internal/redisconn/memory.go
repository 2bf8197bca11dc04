package redisconn

import (
	"context"
	"math"
	"strconv"
	"time"
)

const (
	// maxMemoryAge is the age from which a reading of INFO memory is repeated before use.
	maxMemoryAge = 2 * time.Second
	// assumedFreeBytes applies to a server whose INFO does not report its memory.
	assumedFreeBytes = 32 << 20
)

// memoryReading is the lowest free memory among the primaries.
type memoryReading struct {
	freeBytes int64
	at        time.Time
}

// GetFreeMemory returns the bytes that the fullest primary can allocate before
// it reaches maxmemory, or math.MaxInt64 if maxmemory is unset. After the first
// call, each Check refreshes the value in its own round trip.
func (c *Client) GetFreeMemory(ctx context.Context) (int64, error) {
	c.memory.CompareAndSwap(nil, new(memoryReading))
	if time.Since(c.memory.Load().at) > maxMemoryAge {
		if _, err := c.Check(ctx); err != nil {
			return 0, err
		}
	}
	return c.memory.Load().freeBytes, nil
}

// parseFreeMemory takes the fields of INFO memory.
func parseFreeMemory(fields map[string]string) int64 {
	limit, limitErr := strconv.ParseInt(fields["maxmemory"], 10, 64)
	used, usedErr := strconv.ParseInt(fields["used_memory"], 10, 64)
	switch {
	case limitErr != nil || usedErr != nil:
		return assumedFreeBytes
	case limit == 0:
		return math.MaxInt64
	}
	// Replication and AOF buffers do not count against maxmemory.
	exempt, _ := strconv.ParseInt(fields["mem_not_counted_for_evict"], 10, 64)
	return max(0, limit-used+exempt)
}
