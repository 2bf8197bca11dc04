package demo

import (
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/sim"
)

func TestFinishedJobsLeaveNothingInRedis(t *testing.T) {
	server := miniredis.RunT(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()
	w := sim.Workload{Duration: 30, Setup: sim.DefaultSetup(), RateLimit: 2, Streams: []sim.Stream{
		{Class: "Now", Runtime: 1, Rate: sim.Steady(2)},
		{Class: "Later", Runtime: 1, Rate: sim.Steady(1), Delay: 10},
	}}
	m, world := mirror{client, []string{"default"}, w.Streams, 1_800_000_000}, sim.NewWorld(w)
	moves := map[sim.Move]bool{}
	world.OnMove = func(move sim.Move, attempt sim.Attempt) {
		moves[move] = true
		require.NoError(t, m.write(t.Context(), move, attempt))
	}
	world.Expect(w.Jobs(1))
	world.Prewarm(1)
	world.Advance(20)
	assert.NotEmpty(t, server.Keys())
	world.Advance(1000)
	assert.Len(t, moves, int(sim.Release)+1, "every kind of move")
	assert.Empty(t, server.Keys())
}
