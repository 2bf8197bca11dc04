package redis

import (
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/payload"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// Redis sends a megabyte in about half a millisecond.
const (
	// PayloadRate is the bytes of payloads fetched a second, after a first PayloadBurst.
	PayloadRate  = 4 << 20
	PayloadBurst = 64 << 20
	// guessedSize stands for the size of payloads that we have not seen.
	guessedSize = 32 << 10
	// bytesPerCommand costs Redis as much to send as a command does to run.
	bytesPerCommand = 2 << 10
)

// The budget, in microseconds of Redis's CPU time, for the round trips and list traversals that payloads take.
const (
	cpuRate, cpuBurst = 5000, 150_000
	roundTripCost     = 15
	listNodeCost      = 0.04
)

// bucket is a budget that refills with time, and may be overdrawn. It starts full.
type bucket struct {
	rate, burst float64
	tokens      float64
	at          time.Time
}

func (b *bucket) refill(now time.Time) {
	b.tokens, b.at = min(b.burst, b.tokens+b.rate*max(0, now.Sub(b.at).Seconds())), now
}

func (b *bucket) overHalf() bool { return b.tokens >= b.burst/2 }

// haul is the payloads of one reading.
type haul struct {
	payloads, bytes, unreadable int
	largestBytes                int
	// lead is how far the application's clock is ahead of ours.
	lead time.Duration
}

func (h *haul) parse(raw string) queue.Job {
	job := payload.Parse(raw)
	if !job.Ready.IsZero() {
		job.Ready = job.Ready.Add(-h.lead)
	}
	h.payloads++
	h.bytes += len(raw)
	h.largestBytes = max(h.largestBytes, len(raw))
	if job.Unreadable {
		h.unreadable++
	}
	return job
}

// meter counts what we have asked of Redis.
type meter struct{ commands, bytes, unreadable atomic.Uint64 }

func (m *meter) add(h haul) {
	m.bytes.Add(uint64(h.bytes))
	m.unreadable.Add(uint64(h.unreadable))
}
