package faults

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const (
	redisSafetyUser     = "exporter"
	redisSafetyPassword = "reader-secret"
	smallPayloadBytes   = 1000
	largePayloadBytes   = 1_000_000
)

// redisSafetyFixture checks what the exporter does to a Redis, from a client of its own.
type redisSafetyFixture struct {
	*testenv.Redis
	t     *testing.T
	flags []string
}

func newRedisSafetyFixture(t *testing.T, server *testenv.Redis, addUser func(*testenv.Redis)) *redisSafetyFixture {
	addUser(server)
	server.Do("config", "set", "slowlog-log-slower-than", 5000, "slowlog-max-len", 10_000)
	flags := []string{"--redis.url=" + server.URL(), "--redis.username=" + redisSafetyUser, "--redis.password=" + redisSafetyPassword}
	return &redisSafetyFixture{server, t, flags}
}

func addDocumentedRedisUser(server *testenv.Redis) {
	server.AddLeastUser(redisSafetyUser, redisSafetyPassword)
}

func addPreviousRedisUser(server *testenv.Redis) {
	server.AddPreviousACLUser(redisSafetyUser, redisSafetyPassword)
}

func addUnrestrictedRedisUser(server *testenv.Redis) {
	server.Do("acl", "setuser", redisSafetyUser, "on", ">"+redisSafetyPassword, "~*", "&*", "+@all")
}

// getExporterClients returns the number of the exporter's connections, and the bytes in their output buffers.
func (f *redisSafetyFixture) getExporterClients() (clientCount int, bufferedBytes int64) {
	for client := range strings.Lines(f.Client.ClientList(context.Background()).Val()) {
		fields := strings.Fields(client)
		if !slices.Contains(fields, "user="+redisSafetyUser) {
			continue
		}
		clientCount++
		for _, field := range fields {
			if value, found := strings.CutPrefix(field, "omem="); found {
				size, err := strconv.ParseInt(value, 10, 64)
				require.NoError(f.t, err)
				bufferedBytes += size
			}
		}
	}
	return clientCount, bufferedBytes
}

// runJobs makes the writes of jobCount jobs, and returns the most that Redis buffered for the exporter meanwhile.
//
// Redis merges the invalidations of one event loop iteration by key, and a round trip for each write
// would take minutes. So each job of a pipeline has its own queue, with a name long enough for the
// 336 bytes of invalidations that a real job causes.
func (f *redisSafetyFixture) runJobs(jobCount int) (peakBufferedBytes int64) {
	const batchSize = 100
	ctx := context.Background()
	for batchIndex := range jobCount / batchSize {
		pipe := f.Client.Pipeline()
		for i := range batchSize {
			list := fmt.Sprintf("%squeues:%0128d", testenv.Prefix, i)
			pipe.RPush(ctx, list, "job")
			pipe.LPop(ctx, list)
			pipe.ZIncrBy(ctx, list+":reserved", 1, "job")
			pipe.ZRem(ctx, list+":reserved", "job")
		}
		_, err := pipe.Exec(ctx)
		require.NoError(f.t, err, "a write of the application")
		if batchIndex%10 == 0 {
			_, bufferedBytes := f.getExporterClients()
			peakBufferedBytes = max(peakBufferedBytes, bufferedBytes)
		}
	}
	return peakBufferedBytes
}

// verifyUnharmed checks the evictions, the errors that the application got, and the exporter's slowest command.
func (f *redisSafetyFixture) verifyUnharmed() {
	assert.Zero(f.t, f.GetInfoNumber("stats", "evicted_keys"))
	assert.NotContains(f.t, f.Info("errorstats"), "errorstat_OOM")

	// SLOWLOG measures wall time, which a loaded machine inflates, so the assertion is on the payloads that a slow read requested.
	for _, entry := range f.Client.SlowLogGet(context.Background(), -1).Val() {
		var payloadCount int
		switch strings.ToLower(entry.Args[0]) {
		case "lrange", "zrange":
			start, _ := strconv.Atoi(entry.Args[2])
			stop, _ := strconv.Atoi(entry.Args[3])
			payloadCount = stop - start + 1
		case "zrangebyscore":
			payloadCount, _ = strconv.Atoi(entry.Args[len(entry.Args)-1])
		default:
			continue
		}
		f.t.Logf("%s of %d payloads took %s", entry.Args[0], payloadCount, entry.Duration)
		assert.LessOrEqual(f.t, payloadCount, 16)
	}
}

func waitForMoreSamples(exporter *testenv.Exporter, sampleCount float64) {
	const name = "laravel_queue_exporter_samples_total"
	initialCount, _ := exporter.Scrape().Value(name)
	exporter.Until("more samples", func() error {
		if count, _ := exporter.Scrape().Value(name); count < initialCount+sampleCount {
			return fmt.Errorf("%s is %g, from %g", name, count, initialCount)
		}
		return nil
	})
}

func TestRedisBuffersLittleForAFrozenExporter(t *testing.T) {
	t.Parallel()
	const perKeyLimit, broadcastLimit = 1 << 20, 32 << 20
	for _, c := range []struct {
		name             string
		start            func(testenv.T, ...string) *testenv.Redis
		args             []string
		addUser          func(*testenv.Redis)
		maxMemoryLater   string // set once the exporter runs
		maxBufferedBytes int64
	}{
		{"documented ACL", testenv.StartRedis, nil, addDocumentedRedisUser, "0", broadcastLimit},
		{"documented ACL on Valkey", testenv.StartValkey, nil, addDocumentedRedisUser, "0", broadcastLimit},
		{"previous ACL", testenv.StartRedis, nil, addPreviousRedisUser, "0", perKeyLimit},
		{"maxmemory of 16 MB", testenv.StartRedis, []string{"--maxmemory", "16mb"}, addUnrestrictedRedisUser, "16mb", perKeyLimit},
		{"maxmemory falls to 16 MB on Valkey", testenv.StartValkey, nil, addDocumentedRedisUser, "16mb", perKeyLimit},
		{"no pubsub buffer limit", testenv.StartRedis, []string{"--client-output-buffer-limit", "pubsub 0 0 0"}, addUnrestrictedRedisUser, "0", perKeyLimit},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newRedisSafetyFixture(t, c.start(t, c.args...), c.addUser)
			f.Queue("default").Push(100, testenv.Job{})
			exporter := testenv.StartExporter(t, append(f.flags, "--interval=200ms")...)
			exporter.UntilMetric(1, "laravel_queue_exporter_tracking")
			f.Do("config", "set", "maxmemory-policy", "allkeys-lru", "maxmemory", c.maxMemoryLater)
			waitForMoreSamples(exporter, 2)

			exporter.Freeze()
			bufferedBytes := f.runJobs(200_000)
			t.Logf("Redis buffered at most %.1f MiB", float64(bufferedBytes)/(1<<20))
			assert.LessOrEqual(t, bufferedBytes, c.maxBufferedBytes)
			f.Queue("default").Push(1, testenv.Job{})
			f.verifyUnharmed()

			exporter.Thaw()
			exporter.UntilMetric(101, "laravel_queue_jobs", "queue", "default")
			exporter.UntilMetric(1, "laravel_queue_exporter_tracking")
			assert.Zero(t, f.Calls()["config|rewrite"])
			assert.Equal(t, 2, f.Calls()["config|set"], "only the test's own")
		})
	}
}

func TestRedisWithLargePayloadsSurvivesAFailingExporter(t *testing.T) {
	t.Parallel()
	mixedSizes := slices.Concat(slices.Repeat([]int{smallPayloadBytes}, 300), slices.Repeat([]int{largePayloadBytes}, 60), []int{smallPayloadBytes})
	for name, runExporter := range map[string]func(*redisSafetyFixture){
		"slow": func(f *redisSafetyFixture) {
			exporter := testenv.StartExporter(f.t, f.flags...)
			defer exporter.Throttle(20*time.Millisecond, 80*time.Millisecond)()
			waitForMoreSamples(exporter, 2)
			f.runJobs(2000)
			waitForMoreSamples(exporter, 2)
		},
		"frozen and then killed while it reads": func(f *redisSafetyFixture) {
			proxy := testenv.StartProxy(f.t, f.Addr)
			proxy.SetDelay(time.Millisecond) // keeps a large reply in Redis for long enough
			for range 2 {
				sentBytes := f.GetInfoNumber("stats", "total_net_output_bytes")
				exporter := testenv.StartExporter(f.t, append(f.flags[1:], "--redis.url=redis://"+proxy.Addr)...)
				exporter.Until("a large reply", func() error {
					if delta := f.GetInfoNumber("stats", "total_net_output_bytes") - sentBytes; delta < 3*largePayloadBytes {
						return fmt.Errorf("the server has sent %d bytes", delta)
					}
					return nil
				})
				exporter.Freeze()
				f.runJobs(2000)
				exporter.Kill()
				f.Until("the exporter's connections to close", func() error {
					if clientCount, _ := f.getExporterClients(); clientCount > 0 {
						return fmt.Errorf("%d remain", clientCount)
					}
					return nil
				})
			}
		},
		"another user": func(f *redisSafetyFixture) {
			exporter := testenv.StartExporterAs(f.t, testenv.Nobody, f.flags...)
			exporter.UntilMetric(float64(2*len(mixedSizes)), "laravel_queue_jobs", "queue", "default")
			f.runJobs(2000)
			waitForMoreSamples(exporter, 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newRedisSafetyFixture(t, testenv.StartRedis(t), addDocumentedRedisUser)
			q := f.Queue("default")
			q.AddSized("", mixedSizes)
			q.AddSized(":reserved", mixedSizes)
			f.LimitFreeMemory(50_000_000)
			watcher := f.WatchMemory()

			runExporter(f)
			t.Logf("peak memory rose by %.1f MB", float64(watcher.GetPeakRise())/1e6)
			assert.LessOrEqual(t, watcher.GetPeakRise(), int64(20_000_000))
			assert.EqualValues(t, len(mixedSizes), f.Do("llen", q.Key))
			assert.EqualValues(t, len(mixedSizes), f.Do("zcard", q.Key+":reserved"))
			f.verifyUnharmed()
		})
	}
}

func TestClusterBuffersLittleForAFrozenExporter(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t)
	testenv.NewQueue(t, cluster.Client, testenv.Prefix, "{default}").Push(3, testenv.Job{})
	exporter := testenv.StartExporter(t, "--redis.url="+cluster.Shards[0].URL(), "--redis.cluster")
	exporter.UntilMetric(1, "laravel_queue_exporter_tracking")
	waitForMoreSamples(exporter, 2) // The tracked prefixes are final.
	exporter.Freeze()

	for _, tag := range []string{"{default}", "{mail}"} {
		shard := cluster.ShardOf(tag)
		key := testenv.Prefix + "queues:" + tag + strings.Repeat("x", 100_000)
		for range 500 {
			shard.Do("incr", key)
		}
		assert.Zero(t, shard.GetInfoNumber("clients", "tracking_clients"), "the shard closes the connection at 32 MiB")
	}
}
