package redis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const (
	// MEMORY USAGE extrapolates from its first measureSamples elements or list nodes. Each takes over
	// 128 bytes, so a result below maxMeasuredBytes has counted all of them and is an upper bound.
	measureSamples   = 8192
	maxMeasuredBytes = measureSamples * 128
	// measurementTTL limits what the application can add to a key between its measurement and its read.
	measurementTTL = 100 * time.Millisecond
	// measureRetryInterval follows a refusal of MEMORY USAGE.
	measureRetryInterval = 5 * time.Minute
	// membersPerCommand take Redis as long to measure as one command takes to run.
	membersPerCommand = 32
	// largestPayloadTTL is how long a large payload reduces the reads of its queue.
	largestPayloadTTL = time.Minute
)

// keyMeasurement is a result of MEMORY USAGE. Its zero value is no result.
type keyMeasurement struct {
	usageBytes int64
	at         time.Time
}

// getTotalBytes returns an upper bound on all payloads in the key, or 0 if there is none.
func (m keyMeasurement) getTotalBytes(now time.Time) int64 {
	if m.usageBytes >= maxMeasuredBytes || now.Sub(m.at) > measurementTTL {
		return 0
	}
	return m.usageBytes
}

// isWorthMeasuring reports whether MEMORY USAGE is likely to be fast and to give a bound.
func isWorthMeasuring(p part, jobCount int64, typicalBytes int) bool {
	return jobCount*int64(typicalBytes) < maxMeasuredBytes && (jobCount <= follow.MaxRunning || p == listPart && jobCount <= measureSamples)
}

// estimateMeasureCost returns the cost of MEMORY USAGE in commands. Redis visits each member of a set, but only each node of a list.
func estimateMeasureCost(p part, jobCount int64) int {
	if p == listPart {
		return 1
	}
	return 1 + int(jobCount/membersPerCommand)
}

type measureRequest struct {
	key    string
	result *keyMeasurement
}

// keyMeasurer bounds the size of small keys, which lets one round trip read many of their payloads.
type keyMeasurer struct{ retryAt time.Time }

// measure leaves the result unset for a key that the server refuses to measure.
func (k *keyMeasurer) measure(ctx context.Context, conn *redisconn.Client, m *meter, now time.Time, requests []measureRequest) error {
	if len(requests) == 0 || now.Before(k.retryAt) {
		return nil
	}
	pipe := conn.Pipeline()
	replies := make([]*redis.IntCmd, len(requests))
	for i, request := range requests {
		replies[i] = pipe.MemoryUsage(ctx, request.key, measureSamples)
	}
	m.commands.Add(uint64(len(requests)))
	if _, err := pipe.Exec(ctx); err != nil && !redisconn.IsRefusal(err) {
		return err
	}
	for i, reply := range replies {
		usageBytes, err := reply.Result()
		switch {
		case err == nil && usageBytes > 0 || isNil(err):
			*requests[i].result = keyMeasurement{max(1, usageBytes), now}
		case redisconn.IsRefusal(err) && !isForbiddenKey(err):
			k.retryAt = now.Add(measureRetryInterval)
		}
	}
	return nil
}

// largestPayload is the longest payload of a queue within largestPayloadTTL.
type largestPayload struct {
	bytes int
	at    time.Time
}

// recordSizes takes the payloads of one round trip. It is also called with none, which expires the largest.
func (l *line) recordSizes(h haul, now time.Time) {
	if h.payloads > 0 {
		l.size = max(1, h.bytes/h.payloads, l.size/2)
	}
	if h.largestBytes >= l.largest.bytes || now.Sub(l.largest.at) > largestPayloadTTL {
		l.largest = largestPayload{h.largestBytes, now}
	}
}
