package stores

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// The alerts are pending here; their own tests cover how long they take to fire.
func TestAStuckHeadRowAlertsAndFutureJobsDoNot(t *testing.T) {
	t.Parallel()
	// MySQL refuses a 256th attempt, so every worker fails on that row and none gets past it.
	stuck := getDatabaseServer(t, "mariadb").NewDatabase(t)
	stuck.Now = func() time.Time { return time.Now().Add(-10 * time.Minute) }
	stuck.Queue("default").Push(1, testenv.Job{})
	stuck.Do("UPDATE jobs SET attempts = 255")
	stuck.Now = time.Now
	stuck.Queue("default").Push(20, testenv.Job{})

	redis, db, sqs := testenv.StartRedis(t), getDatabaseServer(t, "sqlite").NewDatabase(t), testenv.StartSQS(t)
	sqs.Set("default", 5, 2000, 3)
	for _, q := range []writer{redis.Queue("default"), db.Queue("default")} {
		q.Push(8, testenv.Job{})
		q.Later(2000, time.Hour, testenv.Job{})
		for range 3 {
			q.Pop()
		}
	}
	exporter := testenv.StartExporter(t, fmt.Sprintf(`--config.yaml=connections:
  stuck: {database: {url: '%s'}}
  redis: {redis: {url: '%s'}}
  database: {database: {url: '%s'}}
  sqs: {sqs: {prefix: '%s', endpoint: '%s'}}`, stuck.URL(), redis.URL(), db.URL(), sqs.Prefix, sqs.URL))
	exporter.UntilMetric(3*2000, "laravel_queue_jobs", "state", "delayed")
	exporter.UntilMetric(255, "laravel_queue_head_job_attempts", "connection", "stuck")
	prometheus := testenv.StartPrometheusConfig(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: ['%s']
scrape_configs: [{job_name: laravel-queue-exporter, static_configs: [{targets: ['%s']}]}]`,
		filepath.Join(testenv.Root(t), "alerts", "laravel-queue.rules.yml"), exporter.Addr))

	prometheus.UntilQuery(`ALERTS{alertname="LaravelQueueStalled", connection="stuck"}`)
	assert.Empty(t, prometheus.Query(`ALERTS{alertname=~"LaravelQueue(BacklogOverTarget|Stalled)", connection!="stuck"}`))
}
