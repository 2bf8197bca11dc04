package redis_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestJobsAtAnUnreadLocationMakeTheQueueUnknown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fixedPrefixes []string
		write         func(*rig)
		expectedText  string
	}{
		"another database": {
			write:        func(r *rig) { testenv.NewQueue(r.t, r.DB(2), testenv.Prefix, "default").Push(500, job) },
			expectedText: "end --redis.url with /2",
		},
		"delayed jobs under another prefix of another database": {
			write:        func(r *rig) { testenv.NewQueue(r.t, r.DB(9), "shop:", "{default}").Later(1, time.Hour, job) },
			expectedText: `database 9 has jobs at key "shop:queues:{default}:delayed"`,
		},
		"another prefix": {
			fixedPrefixes: []string{testenv.Prefix},
			write:         func(r *rig) { r.queueUnder("shop_", "default").Push(500, job) },
			expectedText:  `--redis.prefix="shop_"`,
		},
		"lists below the name": {
			write:        func(r *rig) { r.Do("rpush", testenv.Prefix+"queues:default:user:7", "job") },
			expectedText: "queues:default:user:7",
		},
		"a set below the name": {
			write:        func(r *rig) { r.Do("sadd", "balanced:queues:default:partitions", "a") },
			expectedText: "balanced:queues:default:partitions",
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, r *rig) {
				r.opts.Prefixes = c.fixedPrefixes
				c.write(r)
				r.start()
				r.requireUnknown(c.expectedText, "queues", "default")
				assert.False(t, r.ask("queues", "mail").Active)

				r.Do("flushall")
				r.run(1)
				r.requireUnknown(c.expectedText, "queues", "default")
				r.run(25)
				r.scan()
				r.run(1)
				require.False(t, r.ask("queues", "default").Active)

				c.write(r)
				if r.opts.NoTracking || c.fixedPrefixes != nil {
					r.scan()
				}
				r.run(1)
				r.requireUnknown(c.expectedText, "queues", "default")

				r.queue("default").Push(1, job)
				r.run(1)
				assert.True(t, r.ask("queues", "default").Active, "the first job wakes the pool")
				r.queue("default").Clear()
				r.run(1)
				assert.Zero(t, r.state("default").Size())
			})
		})
	}
}

func TestKeysThatHoldNoJobOfTheQueueAreNoConflict(t *testing.T) {
	r := newRig(t)
	r.queue("emails:high").Push(1, job)
	r.Do("set", "cache:queues:default:lock", 1)
	require.NoError(t, r.DB(1).Set(t.Context(), "cache:queues:default", 1, 0).Err())
	require.NoError(t, r.DB(1).RPush(t.Context(), testenv.Prefix+"queues:default:notify", 1).Err())
	r.start()
	assert.False(t, r.ask("queues", "default").Active)
	assert.True(t, r.ask("queues", "emails:high").Active)
	r.run(1)
	assert.False(t, r.ask("queues", "emails").Active, "a pool names the queue below it")
}

func TestLeftoverWakeUpTokenHidesNoConflict(t *testing.T) {
	r := newRig(t)
	r.Do("rpush", r.queue("default").Key+":notify", 1)
	testenv.NewQueue(t, r.DB(2), testenv.Prefix, "default").Push(500, job)
	r.start().requireUnknown("database 2 has jobs", "queues", "default")
}
