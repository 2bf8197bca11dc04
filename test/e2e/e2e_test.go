// Package e2e runs the built exporter between a real Laravel application and
// the real programs that consume its answers.
package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// startStack gives the exporter nothing but the application's own environment.
func startStack(t *testing.T, flags ...string) (*testenv.Redis, *testenv.App, *testenv.Exporter) {
	redis := testenv.StartRedis(t)
	app := redis.App()
	exporter := testenv.StartExporterEnv(t, app.Env, flags...)
	exporter.UntilReady()
	return redis, app, exporter
}

// confirmLocation puts a job in an unrelated queue. Variables alone do not show that an empty Redis is the application's.
func confirmLocation(app *testenv.App, exporter *testenv.Exporter) {
	app.Dispatch(testenv.Batch{Count: 1, Queue: "unrelated", Delay: time.Hour})
	exporter.UntilMetric(1, "laravel_queue_jobs", "queue", "unrelated")
}

// untilSampled waits until a whole sample has begun and ended.
func untilSampled(exporter *testenv.Exporter) {
	const samples = "laravel_queue_exporter_samples_total"
	before, _ := exporter.Scrape().Value(samples)
	exporter.Until("two more samples", func() error {
		if now, _ := exporter.Scrape().Value(samples); now < before+2 {
			return fmt.Errorf("%g have ended", now-before)
		}
		return nil
	})
}
