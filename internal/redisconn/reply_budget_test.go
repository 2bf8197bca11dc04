package redisconn_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

func TestReplyBudgetBoundsTheWorstCase(t *testing.T) {
	t.Parallel()
	const kiB, miB = 1 << 10, 1 << 20
	random := rand.New(rand.NewPCG(1, 1))
	randomSize := func(maxExponent int) int64 { return random.Int64N(1 << random.IntN(maxExponent+1)) }
	for range 5000 {
		freeBytes := randomSize(34)
		budget := redisconn.NewReplyBudget(freeBytes)
		var assumedBytes, unknownCount int64
		for range 50 {
			bound := redisconn.SizeBound{TotalBytes: randomSize(20) * random.Int64N(2), LargestBytes: randomSize(24)}
			granted := budget.Reserve(1+randomSize(10), bound)
			if bound.TotalBytes == 0 {
				assumedBytes += granted * max(miB, bound.LargestBytes)
				unknownCount += granted
			} else if granted > 0 {
				assumedBytes += bound.TotalBytes
			}
		}
		require.LessOrEqual(t, assumedBytes, max(16*kiB, min(freeBytes/4, 16*miB)), "freeBytes %d", freeBytes)
		require.LessOrEqual(t, unknownCount, max(1, freeBytes/(32*miB)), "freeBytes %d", freeBytes)
	}
}

func TestReplyBudgetGrantsWhatFits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		freeBytes int64
		bound     redisconn.SizeBound
		expected  int64
	}{
		{math.MaxInt64, redisconn.SizeBound{}, 16},
		{math.MaxInt64, redisconn.SizeBound{LargestBytes: 500_000}, 4},
		{100 << 20, redisconn.SizeBound{LargestBytes: 1000}, 3},
		{50 << 20, redisconn.SizeBound{}, 1},
		{50 << 20, redisconn.SizeBound{TotalBytes: 100_000}, 100},
		{50 << 20, redisconn.SizeBound{LargestBytes: 20 << 20}, 0},
		{3 << 20, redisconn.SizeBound{}, 0},
		{0, redisconn.SizeBound{TotalBytes: 10_000}, 100},
	} {
		budget := redisconn.NewReplyBudget(c.freeBytes)
		assert.Equal(t, c.expected, budget.Reserve(100, c.bound), "%+v", c)
	}
}
