package location_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

func TestQueueDispatchedToTheOtherStoreOfTheEnvFileIsFound(t *testing.T) {
	t.Parallel()
	database := sqlenv.SQLite(t).NewDatabase(t)
	database.Queue("default").Push(3, job)
	server := testenv.StartRedis(t)
	f := startWithEnvFile(t, append(database.App().Env, getRedisVariables(server))...)
	f.waitForJobs(3)
	f.waitForJobs(0, "queues", "mail")
	assert.Len(t, f.Scrape().Select("laravel_queue_up"), 1, "an unused store is not shown")

	server.Queue("mail").Push(500, job)
	f.waitForJobs(500, "queues", "mail")
	f.waitForJobs(3)
}

func TestTriggerWithoutQueuesWatchesDBQueue(t *testing.T) {
	t.Parallel()
	database := sqlenv.SQLite(t).NewDatabase(t)
	database.Queue("mail").Push(50, job)
	startWithEnvFile(t, database.App("DB_QUEUE=mail").Env...).waitForJobsWithoutZero(50)
}

func TestRowsUnderATablePrefixAreUnknown(t *testing.T) {
	t.Parallel()
	database := sqlenv.SQLite(t).NewDatabase(t)
	database.Queue("default").Push(50, job)
	database.Do("CREATE TABLE shop_jobs AS SELECT * FROM jobs")
	database.Queue("default").Clear()
	startWithEnvFile(t, database.App("DB_PREFIX=shop_").Env...).requireUnknown("shop_jobs")
}
