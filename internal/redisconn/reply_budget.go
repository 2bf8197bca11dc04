package redisconn

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// Redis buffers all replies of a pipeline until the client reads them. The
// buffer counts against maxmemory, so a large one evicts keys or fails writes.
const (
	// A pipeline's replies may take a quarter of the free memory, within these limits.
	// The lower limit is the reply buffer that Redis allocates for any client.
	minReplyBytes, maxReplyBytes = 16 << 10, 16 << 20
	freeMemoryDivisor            = 4

	// No command returns the length of one element of a list or sorted set. An element of unknown
	// length counts as assumedElementBytes against those limits, and as worstElementBytes against
	// the whole free memory unless it is the only one in its pipeline.
	assumedElementBytes = 1 << 20
	worstElementBytes   = 32 << 20

	// TargetReplyBytes limits a pipeline whose elements are known to be large. Redis copies it in about 2 ms.
	TargetReplyBytes = 2 << 20
)

// SizeBound is what is known of the length of a key's elements.
type SizeBound struct {
	// TotalBytes is an upper bound on all elements together, or 0 if there is none.
	TotalBytes int64
	// LargestBytes is the longest element seen. It only reduces a read: the next one may be longer.
	LargestBytes int64
}

// ReplyBudget bounds the worst-case size of one pipeline's replies. A copy is independent of the original.
type ReplyBudget struct {
	capacityBytes int64
	maxElements   int64 // of unknown length
	used          int64 // in parts of fullBudget
}

// fullBudget is divisible by every element count from 1 to 16.
const fullBudget = 720_720 << 10

// NewReplyBudget returns an unused budget for a server with freeBytes of free memory.
func NewReplyBudget(freeBytes int64) ReplyBudget {
	capacity := min(max(freeBytes/freeMemoryDivisor, minReplyBytes), maxReplyBytes)
	return ReplyBudget{
		capacityBytes: capacity,
		maxElements:   min(capacity/assumedElementBytes, max(1, freeBytes/worstElementBytes)),
	}
}

// CapacityBytes is the size limit of the replies.
func (b *ReplyBudget) CapacityBytes() int64 { return b.capacityBytes }

// RequireTotal restricts the budget to reads that have SizeBound.TotalBytes.
func (b *ReplyBudget) RequireTotal() { b.maxElements = 0 }

// Reserve returns how many of count elements of one key fit in the pipeline, and deducts them.
func (b *ReplyBudget) Reserve(count int64, bound SizeBound) int64 {
	var granted, cost int64
	if b.maxElements > 0 && bound.LargestBytes <= b.capacityBytes {
		elementCost := max(fullBudget/b.maxElements, computeShare(min(bound.LargestBytes, TargetReplyBytes), TargetReplyBytes))
		granted = min(count, (fullBudget-b.used)/elementCost)
		cost = granted * elementCost
	}
	if bound.TotalBytes > 0 && bound.TotalBytes <= b.capacityBytes {
		expectedBytes := min(bound.TotalBytes, count*bound.LargestBytes, TargetReplyBytes)
		totalCost := max(computeShare(bound.TotalBytes, b.capacityBytes), computeShare(expectedBytes, TargetReplyBytes))
		if b.used+totalCost <= fullBudget && (granted < count || totalCost < cost) {
			granted, cost = count, totalCost
		}
	}
	b.used += cost
	return granted
}

// ReserveAll is Reserve for a read that cannot be split. It deducts nothing unless all count elements fit.
func (b *ReplyBudget) ReserveAll(count int64, bound SizeBound) bool {
	trial := *b
	if trial.Reserve(count, bound) < count {
		return false
	}
	*b = trial
	return true
}

// computeShare converts size/limit to parts of fullBudget, rounding up.
func computeShare(size, limit int64) int64 { return (size*fullBudget + limit - 1) / limit }

// ExecBudgeted runs a pipeline that was sized by a ReplyBudget. The client runs
// one at a time, so that concurrent callers do not multiply the bound.
func (c *Client) ExecBudgeted(ctx context.Context, pipe redis.Pipeliner) error {
	c.budgetedExec.Lock()
	defer c.budgetedExec.Unlock()
	_, err := pipe.Exec(ctx)
	return err
}
