package connections_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestDatabaseJobsOutlastTheAssumedRetryAfter(t *testing.T) {
	t.Parallel()
	db, _ := newDatabase(t)
	db.Queue("stated").Push(6, testenv.Job{Timeout: 600})
	db.Queue("unstated").Push(6, testenv.Job{})
	db.Queue("timed-out").Push(6, testenv.Job{Timeout: 60})
	db.Do("UPDATE jobs SET attempts = 1, reserved_at = ?", time.Now().Add(-200*time.Second).Unix())

	exporter := testenv.StartExporter(t, "--database.url="+db.URL())
	metrics := exporter.UntilMetric(6, "laravel_queue_jobs", "queue", "stated", "state", "reserved")
	exporter.UntilMetric(6, "laravel_queue_workers_needed", "queue", "stated")
	age, _ := metrics.Value("laravel_queue_oldest_job_age_seconds", "queue", "stated")
	assert.Zero(t, age)

	metrics = exporter.UntilMetric(6, "laravel_queue_jobs", "queue", "timed-out", "state", "expired")
	assert.Less(t, getWorkersNeeded(metrics, "queue", "timed-out"), 6.0)
	assert.GreaterOrEqual(t, getWorkersNeeded(metrics, "queue", "unstated"), 6.0, "the worker's --timeout cannot be seen")
}
