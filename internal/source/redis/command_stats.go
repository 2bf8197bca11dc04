package redis

import (
	"context"
	"fmt"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const commandStatsInterval = 5 * time.Second

// commandStats follows INFO commandstats. SWAPDB replaces every key of a database, and only its counter shows it.
type commandStats struct {
	readAt time.Time
	known  bool
	// callCount leaves out our own reads.
	callCount, swapCount int64
	swapped              bool
	commandRate          float64 // of other clients; 0 where the server does not tell
}

func (c *commandStats) refresh(ctx context.Context, now time.Time, conn *redisconn.Client, m *meter) {
	elapsed := now.Sub(c.readAt)
	if elapsed < commandStatsInterval || conn.Options().Cluster { // A cluster has one database.
		return
	}
	m.commands.Add(1)
	info, err := conn.InfoMap(ctx, "commandstats").Result()
	c.readAt = now
	if err != nil {
		return
	}
	callCount := -int64(m.commands.Load())
	var swapCount int64
	for name, fields := range info["Commandstats"] {
		var calls int64
		_, _ = fmt.Sscanf(fields, "calls=%d", &calls) // Any other format counts as 0.
		callCount += calls
		if name == "cmdstat_swapdb" {
			swapCount = calls
		}
	}
	if c.known {
		c.swapped = c.swapped || swapCount != c.swapCount
		c.commandRate = float64(callCount-c.callCount) / elapsed.Seconds()
	}
	c.known = true
	c.callCount = callCount
	c.swapCount = swapCount
}

func (c *commandStats) takeSwapped() bool {
	swapped := c.swapped
	c.swapped = false
	return swapped
}
