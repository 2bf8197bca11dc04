package redis_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// work passes jobs through a queue between two samples.
func work(q *testenv.Queue, jobs int) {
	for range jobs {
		q.Push(1, job)
		q.Delete(q.Pop())
	}
}

func TestJobsAreCountedUnderABacklog(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		q := r.queue("default")
		q.Push(100, job)
		r.start()
		for range 5 {
			work(q, 20)
			r.run(1)
		}
		throughput := r.state("default").Throughput
		assert.Equal(t, [2]float64{100, 100}, [2]float64{throughput.Enqueued, throughput.Finished})
		assert.Equal(t, queue.Measured, throughput.Basis)
	})
}

func TestJobsThatNoSampleSeesAreCountedOnlyWithTracking(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		q := r.queue("default")
		q.Push(1, job)
		r.start()
		q.Delete(q.Pop())
		for range 5 {
			work(q, 20)
			r.run(1)
		}
		throughput := r.state("default").Throughput
		assert.Equal(t, !r.opts.NoTracking, r.snapshot().Tracking)
		if r.opts.NoTracking {
			assert.Less(t, throughput.Basis, queue.Estimated)
		} else {
			assert.Equal(t, [2]float64{100, 101}, [2]float64{throughput.Enqueued, throughput.Finished})
		}
	})
}

func TestWritesInAnotherDatabaseAreNotCounted(t *testing.T) {
	r := newRig(t)
	r.queue("default").Later(1, time.Hour, job)
	staging := testenv.NewQueue(t, r.DB(2), testenv.Prefix, "default")
	staging.Push(1, job)
	testenv.NewQueue(t, r.DB(2), testenv.Prefix, "theirs").Push(1, job)
	r.start()
	for range 5 {
		work(staging, 20)
		r.run(1)
	}
	assert.Zero(t, r.state("default").Throughput.Finished)
	assert.Equal(t, map[string]int64{testenv.Prefix + "|default": 1}, r.sizes())
}

func TestOtherDatabasesAreLeftAloneWhileThePasswordFileIsGone(t *testing.T) {
	r := newRig(t)
	r.Do("acl", "setuser", "exporter", "on", ">pw", "~*", "+@all")
	opts := r.Options()
	opts.Username, opts.PasswordFile = "exporter", filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(opts.PasswordFile, []byte("pw"), 0o600))
	r.opts.Conn = testenv.Connect(t, opts)
	require.NoError(t, r.DB(2).Set(t.Context(), "cache", 1, 0).Err())
	r.queue("default").Push(2, job)
	r.start()

	require.NoError(t, os.Remove(opts.PasswordFile))
	r.queue("default").Pop()
	r.run(1)
	assert.Equal(t, queue.Counts{Pending: 1, Reserved: 1}, r.state("default").Counts)
}

func TestAFlushAndALostListenerAreNoticed(t *testing.T) {
	r := newRig(t)
	r.queue("default").Push(5, job)
	r.start().run(2)
	r.Do("client", "kill", "type", "normal", "skipme", "yes")
	r.Do("client", "kill", "type", "pubsub")
	r.queue("default").Push(1, job)
	r.run(1)
	assert.Equal(t, map[string]int64{testenv.Prefix + "|default": 6}, r.sizes())

	r.run(3)
	require.True(t, r.snapshot().Tracking)
	r.Do("flushdb")
	r.run(1)
	assert.Equal(t, map[string]int64{testenv.Prefix + "|default": 0}, r.sizes())
	assert.Zero(t, r.state("default").Throughput.Finished)
}

func TestAServerThatRefusesTrackingAndLPOSGivesEveryState(t *testing.T) {
	r := newRig(t)
	q := r.queue("default")
	q.Push(5, job)
	q.Later(2, time.Hour, job)
	r.opts.Conn = testenv.Connect(t, r.StartHosted("lpos").Options())
	r.start()
	q.Pop()
	r.run(2)
	assert.Equal(t, queue.Counts{Pending: 4, Delayed: 2, Reserved: 1}, r.state("default").Counts)
	assert.False(t, r.snapshot().Tracking)
	assert.Contains(t, r.log.String(), "Polling only")
}

// watchLive runs a monitor in real time, with regular samples too far apart to matter.
func watchLive(t *testing.T, server *testenv.Redis, interval time.Duration) *monitor.Monitor {
	src := redis.New(redis.Options{Conn: testenv.Connect(t, server.Options())})
	m := monitor.New(monitor.Options{Connections: []monitor.Connection{{Name: "redis", Driver: queue.Redis, Source: src, Interval: interval}}})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { m.Run(ctx); close(done) }()
	t.Cleanup(func() { cancel(); <-done })
	return m
}

func TestAPushWakesAPoolBetweenSamples(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Queue("asleep").Later(1, time.Hour, job)
	m := watchLive(t, server, time.Hour)
	for _, name := range []string{"asleep", "unseen"} {
		p := pool.Default()
		p.Queues, p.Prefix, p.Pinned = []string{name}, testenv.Prefix, true
		until := func(active bool) {
			testenv.Until(t, "the pool to change", func() error {
				report, err := m.Ask(t.Context(), monitor.Caller{}, p)
				if err == nil && report.Active != active {
					return errors.New("it has not")
				}
				return err
			})
		}
		until(false)
		server.Queue(name).Push(1, job)
		until(true)
	}
	assert.EqualValues(t, 1, m.View().Snapshots[0].Samples)
}

func TestRetryAfterIsLearnedFromAQueuesVeryFirstJob(t *testing.T) {
	r := newRig(t)
	before, after := r.queue("before"), r.queue("after")
	before.Push(1, job)
	before.Pop()
	r.clock.Advance(20 * time.Second)
	r.start()
	after.Push(1, job)
	after.Pop()
	r.run(1)
	assert.Zero(t, r.state("before").RetryAfter, "its job has run for who knows how long")
	assert.Equal(t, after.RetryAfter, r.state("after").RetryAfter)
}
