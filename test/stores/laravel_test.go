package stores

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

func TestLaravelWorkersOnADatabase(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) { driveWithLaravel(t, db.App()) })
}

func TestLaravelWorkersOnRedisWithFailuresInADatabase(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		driveWithLaravel(t, db.App(testenv.StartRedis(t).App().Env...))
	}, "sqlite")
}

// driveWithLaravel gives the exporter nothing but the application's own variables.
func driveWithLaravel(t *testing.T, app *testenv.App) {
	// With only variables, an empty queue is zero only in a store that shows a sign of some Laravel queue.
	app.Dispatch(testenv.Batch{Count: 1, Queue: "evidence", Delay: time.Hour})
	q := watched{T: t, name: "default", exporter: testenv.StartExporterEnv(t, app.Env, "--interval=200ms")}
	trigger := q.trigger()
	trigger.UntilAsleep()
	app.Dispatch(
		testenv.Batch{Count: 40, Runtime: 50 * time.Millisecond},
		testenv.Batch{Count: 3, Class: "SyncInventory", Fail: true},
		testenv.Batch{Count: 4, Delay: time.Hour},
	)
	q.untilStates(states{"pending": 43, "delayed": 4})
	assert.Equal(t, 47, app.Size("default"))
	q.until("laravel_queue_job_backlog_seconds", 1, 1000, "class", `App\Jobs\SendWebhook`)
	trigger.Until("demand", func(r kedaenv.Reading) bool { return r.Active && r.Value >= 1 })

	worker := app.StartWorkers(1)[0]
	app.UntilAttempts(43)
	q.untilStates(states{"delayed": 4})
	q.until("laravel_queue_jobs_finished_total", 41, 45)
	q.until("laravel_queue_jobs_failed_total", 3, 3)
	trigger.Until("the pool to sleep", func(r kedaenv.Reading) bool { return !r.Active })

	app.Dispatch(testenv.Batch{Count: 1, Runtime: time.Minute})
	q.untilStates(states{"reserved": 1, "delayed": 4})
	worker.Kill()
	trigger.Until("the running job to be covered", func(r kedaenv.Reading) bool { return r.Active && r.Value >= 1 })
}
