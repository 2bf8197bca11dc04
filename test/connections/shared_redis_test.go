package connections_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestPauseInADatabaseCacheSparesAnotherApplication(t *testing.T) {
	t.Parallel()
	const otherPrefix = "blog-database-"
	server := testenv.StartRedis(t)
	db, variables := newDatabase(t)
	testenv.NewQueue(t, server.Client, otherPrefix, "default").Push(400, testenv.Job{})
	db.Cache(shopCachePrefix+pauseStem+"redis:default", time.Hour)
	exporter := startShop(t, server, variables)
	exporter.UntilMetric(400, "laravel_queue_jobs", "prefix", otherPrefix)
	metrics := waitForSamples(exporter, 12)
	assert.Positive(t, getWorkersNeeded(metrics, "prefix", otherPrefix))
	assert.Empty(t, metrics.Select("laravel_queue_condition", "condition", "paused", "prefix", otherPrefix))

	newShopQueue(t, server, "default", 10)
	metrics = waitForPause(exporter, 1, "default", "prefix", shopPrefix)
	assert.Positive(t, getWorkersNeeded(metrics, "prefix", otherPrefix))
}

func TestFailuresStayUnderTheApplicationsPrefix(t *testing.T) {
	t.Parallel()
	const stagingPrefix = "shop-staging-database-"
	server := testenv.StartRedis(t)
	db, variables := newDatabase(t)
	newShopQueue(t, server, "default", 5)
	testenv.NewQueue(t, server.Client, stagingPrefix, "default").Push(5, testenv.Job{})
	exporter := startShop(t, server, variables)
	exporter.UntilMetric(10, "laravel_queue_jobs")
	exporter.UntilMetric(0, "laravel_queue_jobs_failed_total", "prefix", shopPrefix)

	db.Fail(4, "redis", "default")
	metrics := exporter.UntilMetric(4, "laravel_queue_jobs_failed_total", "prefix", shopPrefix)
	assert.Empty(t, metrics.Select("laravel_queue_jobs_failed_total", "prefix", stagingPrefix))
}
