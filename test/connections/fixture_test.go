// Package connections_test runs the binary against applications with several queue connections, pauses and shared stores.
package connections_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

const (
	shopPrefix      = "shop-database-"
	shopCachePrefix = "shop-cache-"
	pauseStem       = "illuminate:queue:paused:"
	maintenanceKey  = "illuminate:foundation:down"
)

// startShop starts the exporter with the .env file of an application named Shop, whose queues are in server.
func startShop(t *testing.T, server *testenv.Redis, variables []string, args ...string) *testenv.Exporter {
	base := []string{"APP_NAME=Shop", "QUEUE_CONNECTION=redis", "REDIS_HOST=127.0.0.1", "REDIS_PORT=" + strconv.Itoa(server.Port)}
	file := testenv.File(t, ".env", strings.Join(append(base, variables...), "\n"))
	return testenv.StartExporter(t, append(args, "--laravel.env-file="+file, "--interval=250ms")...)
}

func newShopQueue(t *testing.T, server *testenv.Redis, name string, jobCount int) *testenv.Queue {
	q := testenv.NewQueue(t, server.Client, shopPrefix, name)
	q.Push(jobCount, testenv.Job{})
	return q
}

func setShopCacheKey(t *testing.T, server *testenv.Redis, db int, key string) {
	assert.NoError(t, server.DB(db).Set(t.Context(), shopPrefix+shopCachePrefix+key, "b:1;", 0).Err())
}

// newDatabase returns an SQLite database, and the variables that make it the application's.
func newDatabase(t *testing.T) (*sqlenv.Database, []string) {
	db := sqlenv.SQLite(t).NewDatabase(t)
	return db, []string{"DB_CONNECTION=sqlite", "DB_DATABASE=" + db.Reader.Database, "CACHE_STORE=database"}
}

func waitForPause(exporter *testenv.Exporter, expected float64, queueName string, labels ...string) testenv.Metrics {
	return exporter.UntilMetric(expected, "laravel_queue_condition", append(labels, "condition", "paused", "queue", queueName)...)
}

// waitForSamples returns a scrape after count further samples.
func waitForSamples(exporter *testenv.Exporter, count float64) (metrics testenv.Metrics) {
	const name = "laravel_queue_exporter_samples_total"
	first, _ := exporter.Scrape().Value(name)
	exporter.Until("more samples", func() error {
		metrics = exporter.Scrape()
		current, _ := metrics.Value(name)
		if current < first+count {
			return fmt.Errorf("%g of %g", current-first, count)
		}
		return nil
	})
	return metrics
}

func getWorkersNeeded(metrics testenv.Metrics, labels ...string) float64 {
	workers, _ := metrics.Value("laravel_queue_workers_needed", labels...)
	return workers
}
