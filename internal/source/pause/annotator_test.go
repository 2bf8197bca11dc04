package pause_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/pause"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func waiting(prefix string, names ...string) *source.Sample {
	sample := new(source.Sample)
	for _, name := range names {
		sample.Queues = append(sample.Queues, queue.Observation{ID: queue.ID{Prefix: prefix, Name: name}, Pending: 1})
	}
	return sample
}

func newAnnotator(t *testing.T, server *testenv.Redis, opts pause.Options) *pause.Annotator {
	opts.Store = pause.NewRedisStore(pause.Location{Conn: testenv.Connect(t, server.Options())})
	opts.Resolver = attribution.New(attribution.Options{Driver: queue.Redis, Connections: []queue.LaravelConnection{{Name: "redis"}}})
	opts.SharesRedisPrefix = true
	return pause.New(opts)
}

func pauseOf(t *testing.T, a *pause.Annotator, sample *source.Sample) queue.Pause {
	t.Helper()
	require.NoError(t, a.Annotate(t.Context(), time.Time{}, sample))
	return sample.Queues[0].Pause
}

func TestWhichKeysPauseAQueue(t *testing.T) {
	server := testenv.StartRedis(t)
	const mail = "illuminate:queue:paused:redis:mail"
	for name, c := range map[string]struct {
		pause.Options
		prefix, key string
		want        queue.Pause
	}{
		"Laravel 13":                     {prefix: "shop-database-", key: "shop-database-shop-cache-" + mail, want: queue.Paused},
		"Laravel 12.0":                   {prefix: "shop_database_", key: "shop_database_shop_cache_" + mail, want: queue.Paused},
		"no cache prefix":                {prefix: "shop_database_", key: "shop_database_" + mail, want: queue.Paused},
		"every queue":                    {prefix: "a:", key: "a:illuminate:queues:paused", want: queue.Paused},
		"a hash tag":                     {prefix: "a:", key: "a:illuminate:queue:paused:redis:{mail}", want: queue.Paused},
		"a stated cache prefix":          {Options: pause.Options{CachePrefixes: []string{"c:"}, CachePrefixesStated: true}, prefix: "a:", key: "a:c:" + mail, want: queue.Paused},
		"a cache with another prefix":    {Options: pause.Options{StorePrefixes: []string{"a:"}}, key: "a:" + mail, want: queue.Paused},
		"maintenance mode":               {Options: pause.Options{Maintenance: true}, prefix: "a:", key: "a:" + pause.MaintenanceKey, want: queue.Paused},
		"maintenance mode in Laravel 10": {Options: pause.Options{Maintenance: true}, prefix: "a_database_", key: "a_database_a_cache_:" + pause.MaintenanceKey, want: queue.Paused},
		"no maintenance mode":            {Options: pause.Options{Maintenance: true}, prefix: "a:", key: "b:" + pause.MaintenanceKey, want: queue.PauseUnknown},
		"another queue":                  {prefix: "a:", key: "a:" + mail + "2", want: queue.NotPaused},
		"another connection":             {prefix: "a:", key: "a:illuminate:queue:paused:sqs:mail", want: queue.NotPaused},
		"another application":            {prefix: "shop-database-", key: "blog-database-blog-cache-" + mail, want: queue.NotPaused},
		"queue:restart":                  {prefix: "a:", key: "a:illuminate:queue:restart", want: queue.NotPaused},
	} {
		server.Do("flushall")
		server.Do("set", c.key, "b:1;")
		assert.Equal(t, c.want, pauseOf(t, newAnnotator(t, server, c.Options), waiting(c.prefix, "mail")), name)
	}
}

func TestEveryConnectionThatReachesAQueueMustBePaused(t *testing.T) {
	server := testenv.StartRedis(t)
	a := newAnnotator(t, server, pause.Options{})
	for i, connection := range []string{"redis", "redis-long"} {
		server.Do("set", pause.QueueKey(connection, "mail"), "b:1;")
		sample := waiting("", "mail")
		sample.Horizon = []queue.Horizon{{Tied: true, Supervisors: []queue.Supervisor{
			{Connection: "redis", Crews: []queue.Crew{{Queues: []string{"mail"}}}},
			{Connection: "redis-long", Crews: []queue.Crew{{Queues: []string{"high", "mail"}}}},
		}}}
		assert.Equal(t, []queue.Pause{queue.NotPaused, queue.Paused}[i], pauseOf(t, a, sample))
	}
}

func TestAmongManyQueuesLoadIsBoundedAndAResumeShowsAtOnce(t *testing.T) {
	server := testenv.StartRedis(t)
	a := newAnnotator(t, server, pause.Options{})
	names := make([]string, 1000)
	for i := range names {
		names[i] = "tenant." + strconv.Itoa(i)
	}
	require.Equal(t, queue.NotPaused, pauseOf(t, a, waiting("", names...)))

	server.Do("set", pause.QueueKey("redis", names[0]), "b:1;")
	var state queue.Pause
	for range 15 {
		before := server.Calls()["exists"]
		state = pauseOf(t, a, waiting("", names...))
		assert.LessOrEqual(t, server.Calls()["exists"]-before, 170)
	}
	assert.Equal(t, queue.Paused, state)

	server.Do("flushall")
	assert.Equal(t, queue.NotPaused, pauseOf(t, a, waiting("", names...)))
}

func TestAnUnreadableCacheLeavesPauseUnknown(t *testing.T) {
	server := testenv.StartRedis(t)
	a := newAnnotator(t, server, pause.Options{})
	server.Do("set", pause.AllKey, "b:1;")
	require.Equal(t, queue.Paused, pauseOf(t, a, waiting("", "mail")))

	server.Kill()
	sample := waiting("", "mail")
	require.Error(t, a.Annotate(t.Context(), time.Time{}, sample))
	assert.Equal(t, queue.PauseUnknown, sample.Queues[0].Pause)
}
