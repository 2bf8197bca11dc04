// Package laravel_test runs the binary against the files of a real Laravel application.
package laravel_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // registers "sqlite"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const plantedSecret = "hunter2"

// newCachedApp returns an application with three queue connections on two stores, which only its PHP files name.
func newCachedApp(t *testing.T, redis *testenv.Redis) *testenv.App {
	app := testenv.CopyApp(t)
	app.WriteFile("database/queue.sqlite", "")
	app.WriteFile("config/services.php", `<?php return ['payments' => ['secret' => '`+plantedSecret+`', 'options' => (object) ['limit' => INF]]];`)
	app.WriteFile("config/cache.php", `<?php return [
		'default' => 'shared', 'prefix' => 'cache:', 'stores' => ['shared' => ['driver' => 'redis', 'connection' => 'other']],
	];`)
	app.WriteFile("config/database.php", fmt.Sprintf(`<?php return [
		'default' => 'main',
		'connections' => ['main' => ['driver' => 'sqlite', 'database' => database_path('queue.sqlite'), 'prefix' => 'shop_']],
		'redis' => [
			'client' => 'phpredis',
			'options' => ['prefix' => 'shop:'],
			'jobs' => ['host' => '127.0.0.1', 'port' => %d, 'database' => 2],
			'other' => ['url' => 'redis://127.0.0.1:%[1]d/5'],
		],
	];`, redis.Port))
	app.WriteFile("config/queue.php", `<?php return [
		'default' => 'fast',
		'connections' => [
			'fast' => ['driver' => 'redis', 'connection' => 'jobs', 'queue' => 'mail', 'retry_after' => 45],
			'slow' => ['driver' => 'redis', 'connection' => 'jobs', 'queue' => 'video', 'retry_after' => 3600],
			'reports' => ['driver' => 'database', 'table' => 'jobs', 'queue' => 'monthly', 'retry_after' => 900],
		],
		'failed' => ['driver' => 'database-uuids', 'database' => 'main', 'table' => 'failed_jobs'],
	];`)
	testenv.Run(t, app.Artisan("config:cache"))
	app.CreateTables()
	return app
}

func TestPathAloneReadsEveryCachedConnection(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	app := newCachedApp(t, redis)
	app.Dispatch(testenv.Batch{Count: 3}, testenv.Batch{Count: 5, Connection: "slow"}, testenv.Batch{Count: 7, Connection: "reports"})
	require.NoError(t, redis.DB(5).Set(t.Context(), "shop:cache:illuminate:queue:paused:fast:mail", "b:1;", 0).Err())

	exporter := testenv.StartExporter(t, "--laravel.path="+app.Root(), "--log.level=debug")
	exporter.UntilMetric(3, "laravel_queue_jobs", "connection", "redis", "prefix", "shop:", "queue", "mail")
	exporter.UntilMetric(5, "laravel_queue_jobs", "connection", "redis", "queue", "video")
	exporter.UntilMetric(7, "laravel_queue_jobs", "connection", "database", "queue", "monthly")
	exporter.UntilMetric(1, "laravel_queue_condition", "condition", "paused", "queue", "mail")

	check := testenv.Run(t, testenv.ExporterCommand(t, nil, "--laravel.path="+app.Root(), "--config.check"))
	assert.Contains(t, check, `fast, default queue "mail", retry_after 45s`)
	assert.Contains(t, check, `slow, default queue "video", retry_after 1h0m0s`)
	assert.Contains(t, check, `reports, default queue "monthly", retry_after 15m0s`)

	outputs := []string{check, exporter.Output()}
	for _, path := range []string{"/metrics", "/api/v1/queues", "/api/v1/findings"} {
		body, err := testenv.Get(exporter.URL + path)
		require.NoError(t, err)
		outputs = append(outputs, body)
	}
	for _, output := range outputs {
		assert.NotContains(t, output, plantedSecret)
	}
}

func TestStaleEnvFileYieldsToTheCache(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	app := newCachedApp(t, redis)
	app.WriteFile(".env", fmt.Sprintf("QUEUE_CONNECTION=redis\nREDIS_PORT=%d\nREDIS_PREFIX=unread:\n", redis.Port))
	app.Dispatch(testenv.Batch{Count: 3})
	envFile := "--laravel.env-file=" + filepath.Join(app.Root(), ".env")

	exporter := testenv.StartExporter(t, envFile)
	metrics := exporter.UntilMetric(3, "laravel_queue_jobs", "connection", "redis")
	assert.Len(t, metrics.Select("laravel_queue_up"), 1)

	findings := testenv.Run(t, testenv.ExporterCommand(t, nil, "doctor", envFile, "--observe=0s"))
	assert.Regexp(t, `(?s)WARNING stale-config-cache on redis.*QUEUE_CONNECTION.*REDIS_PREFIX`, findings)
}

func TestCopiedCacheWorksWithAReadOnlyUser(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	app := newCachedApp(t, redis)
	app.Dispatch(testenv.Batch{Count: 3})
	redis.AddLeastUser("exporter", "read-only")
	redis.Do("config", "set", "requirepass", "not-in-the-cache")
	cache, err := os.ReadFile(filepath.Join(app.Root(), "bootstrap/cache/config.php"))
	require.NoError(t, err)

	exporter := testenv.StartExporter(t, "--laravel.config-cache="+testenv.File(t, "copy.php", string(cache)), "--redis.url=redis://exporter:read-only@"+redis.Addr)
	exporter.UntilMetric(3, "laravel_queue_jobs", "queue", "mail")
}

func TestPathAloneGivesPausesFailuresAndRetryAfterForEveryConnection(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	app := newCachedApp(t, redis)
	connections := map[string]string{"mail": "fast", "video": "slow", "monthly": "reports"}
	for _, connection := range connections {
		app.Dispatch(testenv.Batch{Count: 1, Connection: connection, Fail: true}, testenv.Batch{Count: 2, Connection: connection, Delay: time.Hour})
	}
	exporter := testenv.StartExporter(t, "--laravel.path="+app.Root())
	for name, connection := range connections {
		exporter.UntilMetric(0, "laravel_queue_jobs_failed_total", "queue", name)
		testenv.Run(t, app.Artisan("queue:work", connection, "--once"))
	}
	for name := range connections {
		exporter.UntilMetric(1, "laravel_queue_jobs_failed_total", "queue", name)
		exporter.UntilMetric(2, "laravel_queue_jobs", "queue", name)
	}

	// The database's reservations expire by its own retry_after of 900 s.
	db, err := sql.Open("sqlite", filepath.Join(app.Root(), "database/queue.sqlite"))
	require.NoError(t, err)
	defer db.Close()
	for _, age := range []time.Duration{800 * time.Second, 1000 * time.Second} {
		_, err = db.ExecContext(t.Context(), "UPDATE shop_jobs SET attempts = 1, reserved_at = ? WHERE id = (SELECT MIN(id) FROM shop_jobs WHERE reserved_at IS NULL)", time.Now().Add(-age).Unix())
		require.NoError(t, err)
	}
	exporter.UntilMetric(1, "laravel_queue_jobs", "queue", "monthly", "state", "reserved")
	exporter.UntilMetric(1, "laravel_queue_jobs", "queue", "monthly", "state", "expired")

	// No Redis job is reserved, so the findings show each queue's configured retry_after.
	app.Dispatch(testenv.Batch{Connection: "fast", Count: 1, Timeout: 2 * time.Hour}, testenv.Batch{Connection: "slow", Count: 1, Timeout: 2 * time.Hour})
	findings := testenv.Run(t, testenv.ExporterCommand(t, nil, "doctor", "--laravel.path="+app.Root(), "--observe=0s"))
	findings = strings.Join(strings.Fields(findings), " ")
	assert.Regexp(t, `"mail"[^.]*retry_after is 45 s`, findings)
	assert.Regexp(t, `"video"[^.]*retry_after is 3,?600 s`, findings)

	cache := redis.DB(5)
	for _, key := range []string{"reports:mail", "reports:video", "fast:monthly", "slow:monthly"} {
		require.NoError(t, cache.Set(t.Context(), "shop:cache:illuminate:queue:paused:"+key, "b:1;", 0).Err())
	}
	exporter.Restart()
	for name, connection := range connections {
		exporter.UntilMetric(0, "laravel_queue_condition", "condition", "paused", "queue", name)
		require.NoError(t, cache.Set(t.Context(), "shop:cache:illuminate:queue:paused:"+connection+":"+name, "b:1;", 0).Err())
		exporter.UntilMetric(1, "laravel_queue_condition", "condition", "paused", "queue", name)
	}
}
