package redis_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/estimate"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

var job testenv.Job

func TestEveryCaptureGivesLaravelsOwnCounts(t *testing.T) {
	t.Parallel()
	for _, name := range testenv.CaptureNames(t) {
		t.Run(name, func(t *testing.T) {
			r, capture := newRig(t), testenv.LoadCapture(t, name)
			r.clock = testenv.NewClock(capture.Now())
			r.Replay(capture)
			r.start()

			var jobs int64
			for name, want := range capture.Expected.Queues {
				got := r.state(pool.BareName(name))
				jobs += want.Size
				assert.Equal(t, want.Size, got.Size(), name)
				if want.Pending != nil {
					assert.Equal(t, [3]int64{*want.Pending, *want.Delayed, *want.Reserved},
						[3]int64{got.Pending, got.Due + got.Delayed, got.Reserved + got.Expired}, name)
				}
				if !got.NeverSeen {
					assert.Equal(t, capture.Expected.Config.Prefix, got.ID.Prefix)
				}
			}
			var total, passed int64
			for _, q := range r.snapshot().Queues {
				total, passed = total+q.Size(), passed+q.Due+q.Expired
			}
			assert.Equal(t, jobs, total, "no queue is made up")
			assert.Equal(t, passedScores(t, r, capture), passed)
		})
	}
}

func passedScores(t *testing.T, r *rig, capture *testenv.Capture) (passed int64) {
	for _, key := range capture.Keys {
		if key.Type == "zset" && strings.HasPrefix(key.Key, capture.Expected.Config.Prefix+"queues:") {
			members, err := r.Client.ZRangeWithScores(t.Context(), key.Key, 0, -1).Result()
			require.NoError(t, err)
			for _, z := range members {
				if z.Score <= capture.CapturedAt {
					passed++
				}
			}
		}
	}
	return passed
}

func TestADelayedJobWakesAPoolOnlyWhenDueOrNearlySo(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.queue("overdue").Later(1, -5*time.Second, job)
		r.queue("tonight").Later(1, 6*time.Hour, job)
		r.queue("soon").Later(1, 20*time.Second, job)
		r.start()

		assert.True(t, r.ask("queues", "overdue").Active)
		assert.Equal(t, queue.Counts{Due: 1}, r.state("overdue").Counts)
		assert.InDelta(t, 5, r.age("overdue"), 0)
		assert.False(t, r.ask("queues", "tonight", "startupTime", "30s").Active)
		assert.True(t, r.ask("queues", "soon", "startupTime", "30s").Active)
		assert.False(t, r.ask("queues", "soon", "startupTime", "10s").Active)
	})
}

func TestDemandIsSizedForTheDueJobsAlone(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.queue("default").Later(9997, time.Hour, job)
		r.queue("default").Later(3, -time.Minute, job)
		r.start()
		assert.Equal(t, queue.Counts{Due: 3, Delayed: 9997}, r.state("default").Counts)
		assert.InDelta(t, 2, r.ask().Workers, 1)
	})
}

func TestAnExpiredReservationSummonsAWorker(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		q := r.queue("default")
		q.Push(1, job)
		q.Pop()
		r.clock.Advance(q.RetryAfter + 10*time.Second)
		r.start()
		assert.Equal(t, queue.Counts{Expired: 1}, r.state("default").Counts)
		assert.InDelta(t, 10, r.age("default"), 0)
		assert.True(t, r.ask().Active)
	})
}

func TestFallingDueAndExpiringShowAtOnceThoughTheyWriteNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		q := r.queue("default")
		q.RetryAfter = 5 * time.Second
		q.Push(1, job)
		q.Pop()
		q.Later(20, 3*time.Second, job)
		r.start()
		var seen []queue.Counts
		for range 5 {
			r.run(1)
			seen = append(seen, r.snapshot().Queues[0].Counts)
		}
		waiting, due := queue.Counts{Delayed: 20, Reserved: 1}, queue.Counts{Due: 20, Reserved: 1}
		assert.Equal(t, []queue.Counts{waiting, waiting, due, due, {Due: 20, Expired: 1}}, seen)
	})
}

func TestJobsWithNoHistoryTakeAnAssumedRuntime(t *testing.T) {
	r := newRig(t)
	r.queue("default").Push(50, job)
	state := r.start().state("default")
	assert.Equal(t, queue.Assumed, state.RuntimeBasis)
	assert.InDelta(t, 50*estimate.AssumedRuntime, state.Backlog, 1e-6)
	assert.Positive(t, r.ask().Workers)
}

func TestAgeIsTheTimeThatAJobHasWaited(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.queue("stamped").Push(1, job)
		r.clock.Advance(10 * time.Minute)
		old := r.queue("laravel8")
		old.Version = 8
		old.Push(1, job)
		r.start()
		assert.InDelta(t, 600, r.age("stamped"), 0)

		r.run(30)
		assert.InDelta(t, 30, r.age("laravel8"), 0, "since we first saw it")
		assert.Equal(t, queue.Estimated, r.state("laravel8").Oldest.Basis)

		old.Push(1, job)
		r.run(20)
		old.Delete(old.Pop())
		r.run(1)
		assert.InDelta(t, 21, r.age("laravel8"), 1)
		assert.Equal(t, queue.Measured, r.state("laravel8").Oldest.Basis)
	})
}

func TestHorizonsPendingJobsAreNoDepth(t *testing.T) {
	r := newRig(t)
	for i := range 500 {
		r.Do("zadd", "laravel_horizon:pending_jobs", -r.clock.Now().Unix(), i)
	}
	r.start()
	assert.Zero(t, r.state("default").Counts)
	assert.Zero(t, r.age("default"))
	assert.False(t, r.ask().Active)
}

func TestRunningAndFutureJobsAreNotPending(t *testing.T) {
	r := newRig(t)
	q := r.queue("default")
	q.Push(4, job)
	for range 4 {
		q.Pop()
	}
	q.Later(20, time.Hour, job)
	state := r.start().state("default")
	assert.Equal(t, queue.Counts{Reserved: 4, Delayed: 20}, state.Counts)
	assert.Equal(t, 4, state.Classes[0].Running)
}

func TestADrainedQueueIsZeroAndAStoppedRedisIsNot(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		q := r.queue("default")
		q.Push(1, job)
		r.start()
		q.Delete(q.Pop())
		r.run(120)
		require.Len(t, r.snapshot().Queues, 1)
		assert.Zero(t, r.state("default").Counts)
		assert.False(t, r.state("default").NeverSeen)

		r.Kill()
		r.run(3)
		_, err := r.try()
		require.ErrorIs(t, err, monitor.ErrUnknown)
		assert.Equal(t, 1, strings.Count(r.log.String(), "unreadable"))

		r.Restart()
		q.Push(2, job)
		testenv.Until(t, "a good sample", func() error { r.run(1); return r.snapshot().Err })
		assert.Equal(t, queue.Counts{Pending: 2}, r.state("default").Counts)
	})
}

func TestUpcomingCountsAgreeWithTheSet(t *testing.T) {
	t.Parallel()
	for name, delays := range map[string]map[int]int{
		"few":             {1: 1, 20: 2, 400: 1},
		"one large batch": {45: 500},
		"behind due ones": {-9: 30, 20: 40, 100: 5},
		"far off":         {7200: 100},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for delay, jobs := range delays {
				r.queue("default").Later(jobs, time.Duration(delay)*time.Second, job)
			}
			upcoming := r.start().state("default").Upcoming
			next := 1 << 30
			for _, ahead := range []int{1, 2, 15, 30, 60, 120, 300} {
				var want int
				for delay, jobs := range delays {
					if delay > 0 {
						next = min(next, delay)
					}
					if delay > 0 && delay <= ahead {
						want += jobs
					}
				}
				assert.InDelta(t, want, upcoming.DueBy(r.clock.Now().Add(time.Duration(ahead)*time.Second)), 0, "in %d s", ahead)
			}
			assert.Equal(t, r.clock.Now().Add(time.Duration(next)*time.Second), upcoming[0].By)
		})
	}
}

func TestNoPayloadOrScoreBreaksASample(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		q := r.queue("default")
		q.PushRaw("", "\x00\x14\xff", "[1,2]", `{"uuid":{},"attempts":"many","createdAt":1e300`, strings.Repeat("{", 1<<20))
		q.Push(1, testenv.Job{Padding: 5 << 20})
		r.Do("zadd", q.Key+":delayed", "-inf", "a", "+inf", "b", 1e300, "c", 0.5, "d")
		r.Client.ZAdd(t.Context(), q.Key+":reserved", redis.Z{Score: -1, Member: "x"}, redis.Z{Score: 1e18, Member: "y"})
		r.start().run(3)
		assert.Equal(t, queue.Counts{Pending: 6, Due: 2, Delayed: 2, Expired: 1, Reserved: 1}, r.state("default").Counts)
		assert.Positive(t, r.snapshot().UnreadablePayloads)
		assert.Positive(t, r.ask().Workers)
	})
}

func TestAKeyOfTheWrongTypeCostsOnlyItsQueue(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.queue("default").Push(2, job)
		r.queue("mail").Push(3, job)
		r.Do("set", r.queue("mail").Key+":reserved", "x")
		r.Do("set", r.queue("taken").Key, "x")
		r.start()
		for _, name := range []string{"mail", "taken"} {
			_, err := r.try("queues", name)
			require.ErrorIs(t, err, monitor.ErrUnknown)
			assert.ErrorContains(t, err, "queues:"+name)
		}
		assert.EqualValues(t, 2, r.state("default").Pending)

		r.Do("del", r.queue("mail").Key+":reserved")
		r.run(1)
		assert.EqualValues(t, 3, r.state("mail").Pending)
	})
}

func TestAnApplicationWhoseClockIsAheadIsWokenOnTime(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		q := r.queue("default")
		q.Now = func() time.Time { return r.clock.Now().Add(time.Minute) }
		q.Push(2, job)
		r.start().run(5)
		assert.InDelta(t, 5, r.age("default"), 0)
		q.Delete(q.Pop())
		q.Delete(q.Pop())
		q.Later(1, 30*time.Second, job)
		r.run(29)
		assert.Equal(t, queue.Counts{Delayed: 1}, r.state("default").Counts)
		r.run(3)
		assert.Equal(t, queue.Counts{Due: 1}, r.state("default").Counts)
		assert.InDelta(t, 2, r.age("default"), 0)

		q.Now = r.clock.Now
		for range 25 {
			q.Push(1, job)
			r.clock.Advance(time.Minute)
			r.run(1)
		}
		q.Later(1, 30*time.Second, job)
		r.run(1)
		assert.EqualValues(t, 1, r.state("default").Delayed, "once the clock is put right")
	})
}
