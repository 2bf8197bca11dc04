package redis_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const (
	kB = 1000
	mB = 1000 * kB
)

func createPreviousACLOptions(server *testenv.Redis) redisconn.Options {
	server.AddPreviousACLUser("exporter", "pw")
	opts := server.Options()
	opts.Credentials = redisconn.Credentials{Username: "exporter", Password: "pw"}
	return opts
}

func repeatSize(count, payloadBytes int) []int { return slices.Repeat([]int{payloadBytes}, count) }

func TestMixedPayloadSizesEvictNoKey(t *testing.T) {
	t.Parallel()
	smallThenLarge := slices.Concat(repeatSize(900, kB), repeatSize(70, mB))
	largeInside := slices.Concat(repeatSize(450, kB), repeatSize(70, mB), repeatSize(450, kB))
	shuffled := slices.Clone(smallThenLarge)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	running := slices.Concat(repeatSize(20, kB), repeatSize(70, mB), repeatSize(20, kB))
	// One subtest at a time keeps the servers' memory small.
	for _, c := range []struct {
		name         string
		suffix       string
		payloadBytes []int
		freeBytes    int64 // 0: no maxmemory
		previousACL  bool
		valkey       bool
		args         []string
	}{
		{name: "list, large last", payloadBytes: smallThenLarge, freeBytes: 50 * mB},
		{name: "list, large inside, no maxmemory", payloadBytes: largeInside},
		{name: "list, shuffled, previous ACL", payloadBytes: shuffled, freeBytes: 50 * mB, previousACL: true},
		{name: "list, large inside, Valkey", payloadBytes: largeInside, freeBytes: 50 * mB, valkey: true},
		{name: "list, compressed", payloadBytes: slices.Concat(repeatSize(20, kB), repeatSize(30, mB), repeatSize(20, kB)), freeBytes: 20 * mB, args: []string{"--list-compress-depth", "1"}},
		{name: "list, 5 MB free", payloadBytes: largeInside, freeBytes: 5 * mB},
		{name: "list, less free than one payload", payloadBytes: slices.Concat(repeatSize(3, mB), repeatSize(9, kB)), freeBytes: 800 * kB},
		{name: "list, 12 MB payloads inside", payloadBytes: slices.Concat(repeatSize(50, kB), repeatSize(6, 12*mB), repeatSize(50, kB)), freeBytes: 50 * mB},
		{name: "list, every payload above the free memory", payloadBytes: repeatSize(2, 12*mB), freeBytes: 10 * mB},
		{name: "reserved", suffix: ":reserved", payloadBytes: running, freeBytes: 50 * mB},
		{name: "reserved, no maxmemory", suffix: ":reserved", payloadBytes: running},
		{name: "reserved, previous ACL", suffix: ":reserved", payloadBytes: running, freeBytes: 50 * mB, previousACL: true},
		{name: "reserved, Valkey", suffix: ":reserved", payloadBytes: running, freeBytes: 50 * mB, valkey: true},
		{name: "delayed, 10 MB free", suffix: ":delayed", payloadBytes: slices.Concat(repeatSize(1, kB), repeatSize(16, mB)), freeBytes: 10 * mB},
	} {
		t.Run(c.name, func(t *testing.T) {
			start := testenv.StartRedis
			if c.valkey {
				start = testenv.StartValkey
			}
			r := &rig{Redis: start(t, c.args...), t: t, clock: testenv.NewClock(time.Unix(1_800_000_000, 0))}
			if c.previousACL {
				r.opts.Conn = testenv.Connect(t, createPreviousACLOptions(r.Redis))
			}
			// The exporter sees only small payloads at first.
			q := r.queue("default")
			q.AddSized(c.suffix, repeatSize(2, kB))
			r.start().run(2)
			q.Clear()
			q.AddSized(c.suffix, c.payloadBytes)
			r.LimitFreeMemory(c.freeBytes)

			watcher := r.WatchMemory()
			r.run(8)
			t.Logf("peak memory rose by %.1f MB", float64(watcher.GetPeakRise())/mB)
			if slices.Max(c.payloadBytes) <= mB { // Writing a larger one sets the peak itself.
				assert.LessOrEqual(t, watcher.GetPeakRise(), int64(20*mB))
			}
			assert.Zero(t, r.GetInfoNumber("stats", "evicted_keys"))
			assert.EqualValues(t, len(c.payloadBytes), r.state("default").Size())
		})
	}
}

func TestTheTimerReadsFewLargePayloads(t *testing.T) {
	r := newRig(t)
	q := r.queue("default")
	q.AddSized(":reserved", repeatSize(1, kB))
	r.start().run(2)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { r.source.Run(ctx, func() {}); close(done) }()
	defer func() { cancel(); <-done }()

	staged := testenv.NewQueue(t, r.Client, "", "")
	staged.Key = "staged"
	staged.Now = r.clock.Now
	staged.AddSized(":reserved", repeatSize(60, mB))
	watcher := r.WatchMemory()
	lookCount := r.Calls()["zrangebyscore"]
	r.Do("rename", "staged:reserved", q.Key+":reserved")
	testenv.Until(t, "the timer to read the set", func() error {
		if r.Calls()["zrangebyscore"] == lookCount {
			return errors.New("no ZRANGEBYSCORE yet")
		}
		return nil
	})
	assert.LessOrEqual(t, watcher.GetPeakRise(), int64(20*mB))
}

func TestEveryPayloadIsReadInPagesWhenMemoryIsLow(t *testing.T) {
	t.Parallel()
	for name, previousACL := range map[string]bool{"with MEMORY USAGE": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if previousACL {
				r.opts.Conn = testenv.Connect(t, createPreviousACLOptions(r.Redis))
			}
			q := r.queue("default")
			q.Push(100, testenv.Job{Class: "Running"})
			for range 100 {
				q.Pop()
			}
			q.Push(30, testenv.Job{Class: "First"})
			q.Push(70, testenv.Job{Class: "Second"})
			q.Later(20, 20*time.Second, job)
			r.LimitFreeMemory(10 * mB)

			state := r.start().state("default")
			assert.Equal(t, queue.Counts{Pending: 100, Reserved: 100, Delayed: 20}, state.Counts)
			assert.Equal(t, r.clock.Now().Add(20*time.Second), state.Upcoming[0].By)
			jobsByClass := map[string]float64{}
			for _, class := range state.Classes {
				jobsByClass[class.Name] = class.Waiting + float64(class.Running)
			}
			assert.InDeltaMapValues(t, map[string]float64{"Running": 100, "First": 30, "Second": 70}, jobsByClass, 1e-6)
		})
	}
}

// Redis traverses one node for each payload over 4 kB, from the nearer end of the list.
func TestProbesOfLargePayloadsStayNearTheEndsOfTheList(t *testing.T) {
	r := newRig(t)
	const jobCount, maxDepth = 160_000, 60_000
	r.Do("config", "set", "list-compress-depth", 1) // keeps the server small
	q := r.queue("default")
	r.Do("eval", "for i = 1, ARGV[1] do redis.call('rpush', KEYS[1], ARGV[2]) end return 1", 1, q.Key, jobCount, q.Payload(testenv.Job{Padding: 4 * kB}, 0))
	r.Do("config", "set", "slowlog-log-slower-than", 0, "slowlog-max-len", 10_000)
	r.start().run(5)

	var depths []int
	for _, entry := range r.Client.SlowLogGet(t.Context(), -1).Val() {
		if entry.Args[0] == "lrange" {
			index, _ := strconv.Atoi(entry.Args[2])
			depths = append(depths, min(index, jobCount-index))
		}
	}
	require.NotEmpty(t, depths)
	assert.LessOrEqual(t, slices.Max(depths), maxDepth+64)
}

func TestAnUnchangedListCostsOneCommandToPoll(t *testing.T) {
	r := newRig(t)
	r.opts.NoTracking = true
	q := r.queue("default")
	q.Push(5, job)
	r.start()
	before := r.Calls()
	r.run(10)
	after := r.Calls()
	assert.Equal(t, 10, after["lpos"]-before["lpos"])
	assert.Equal(t, before["lindex"]+before["llen"], after["lindex"]+after["llen"])
	assert.InDelta(t, 10, r.age("default"), 0)

	work(q, 3) // The length stays the same.
	r.run(1)
	assert.InDelta(t, 3, r.state("default").Throughput.Finished, 0)
}

// isBroadcasting reports whether any client tracks in broadcast mode.
func isBroadcasting(server *testenv.Redis) bool {
	return server.GetInfoNumber("stats", "tracking_total_prefixes") > 0
}

func TestBroadcastModeNeedsABoundedBuffer(t *testing.T) {
	t.Parallel()
	setLimit := func(limit string) func(*rig) {
		return func(r *rig) { r.Do("config", "set", "client-output-buffer-limit", "pubsub "+limit+" 0 0") }
	}
	for name, c := range map[string]struct{ restrict, restore func(*rig) }{
		"low memory":     {func(r *rig) { r.LimitFreeMemory(60 * mB) }, func(r *rig) { r.LimitFreeMemory(0) }},
		"disabled limit": {setLimit("0"), setLimit("32mb")},
		"raised limit":   {setLimit("1gb"), setLimit("8mb")},
		"no channel":     {func(r *rig) { r.Do("acl", "setuser", "exporter", "resetchannels") }, func(r *rig) { r.Do("acl", "setuser", "exporter", "&*") }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.opts.Conn = testenv.Connect(t, createPreviousACLOptions(r.Redis))
			r.Do("acl", "setuser", "exporter", "+@all", "&*")
			r.queue("default").Push(1, job)
			r.start()
			require.True(t, isBroadcasting(r.Redis))

			c.restrict(r)
			if name != "low memory" {
				r.clock.Advance(5 * time.Minute)
			}
			r.run(1)
			testenv.Until(t, "broadcast mode to end", func() error {
				if isBroadcasting(r.Redis) {
					return errors.New("tracking_total_prefixes is not 0")
				}
				return nil
			})
			assert.True(t, r.snapshot().Tracking)
			assert.Contains(t, r.log.String(), "Tracking known keys only")

			c.restore(r)
			r.clock.Advance(5 * time.Minute)
			r.run(1)
			assert.True(t, isBroadcasting(r.Redis))
		})
	}
}

func TestPerKeyTrackingSkipsOnlyUnwrittenQueues(t *testing.T) {
	r := newRig(t)
	r.opts.Conn = testenv.Connect(t, createPreviousACLOptions(r.Redis))
	r.tenants(200)
	r.start().run(2)
	assert.Less(t, r.commands(func() { r.run(10) }), 10)

	q := r.queue("tenant.7.tasks")
	for pushCount := range int64(5) {
		q.Push(1, job)
		assert.Less(t, r.commands(func() { r.run(1) }), 15)
		require.Equal(t, pushCount+2, r.sizes()[testenv.Prefix+"|tenant.7.tasks"])
	}
	// A flush empties the server's tracking table.
	r.Do("flushall")
	r.run(2)
	q.Later(1, time.Hour, job)
	r.run(1)
	assert.EqualValues(t, 1, r.sizes()[testenv.Prefix+"|tenant.7.tasks"])
}

func TestPerKeyTrackingPollsQueuesBeyondItsMemoryLimit(t *testing.T) {
	r := newRig(t)
	r.tenants(1000)
	r.LimitFreeMemory(6 * mB)
	r.start().run(2)
	assert.Less(t, r.GetInfoNumber("stats", "tracking_total_keys"), int64(1000))
	for i := range 1000 {
		r.queue(fmt.Sprintf("tenant.%d.tasks", i)).Later(1, time.Hour, job)
	}
	r.run(2)
	for _, state := range r.snapshot().Queues {
		require.EqualValues(t, 2, state.Size(), state.ID.Name)
	}
}

func TestPerKeyTrackingWakesAPoolBetweenSamples(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testenv.T, ...string) *testenv.Redis{"Redis": testenv.StartRedis, "Valkey": testenv.StartValkey} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			assertPushWakesPools(t, createPreviousACLOptions(server), server.Queue)
		})
	}
	t.Run("Cluster", func(t *testing.T) {
		t.Parallel()
		cluster := testenv.StartCluster(t)
		cluster.Shards[1].LimitFreeMemory(10 * mB)
		assertPushWakesPools(t, cluster.Options(), func(name string) *testenv.Queue {
			return testenv.NewQueue(t, cluster.Client, testenv.Prefix, "{"+name+"}")
		})
		assert.False(t, slices.ContainsFunc(cluster.Shards, isBroadcasting))
	})
}

// assertPushWakesPools pushes to a known queue and to new ones while no regular sample is due.
func assertPushWakesPools(t *testing.T, opts redisconn.Options, newQueue func(name string) *testenv.Queue) {
	names := []string{"known", "default", "mail", "reports"}
	newQueue("known").Later(1, time.Hour, job)
	src := redis.New(redis.Options{Conn: testenv.Connect(t, opts)})
	m := monitor.New(monitor.Options{Connections: []monitor.Connection{{Name: "redis", Driver: queue.Redis, Source: src, Interval: time.Hour}}})
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { m.Run(ctx); close(done) }()
	defer func() { cancel(); <-done }()

	waitUntilActiveIs := func(name string, expected bool) {
		p := pool.Default()
		p.Queues = []string{name}
		p.Prefix = testenv.Prefix
		p.Pinned = true
		testenv.Until(t, "the state of pool "+name, func() error {
			report, err := m.Ask(t.Context(), monitor.Caller{}, p)
			if err == nil && report.Active != expected {
				return fmt.Errorf("active is %t", report.Active)
			}
			return err
		})
	}
	for _, name := range names {
		waitUntilActiveIs(name, false)
	}
	m.Step(t.Context()) // registers the names' keys
	for _, name := range names {
		newQueue(name).Push(1, job)
		waitUntilActiveIs(name, true)
	}
}
