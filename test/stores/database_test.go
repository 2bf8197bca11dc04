package stores

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/pause"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

func watchDatabase(t *testing.T, db *sqlenv.Database) watched {
	return watched{writer: db.Queue("default"), T: t, name: "default", exporter: testenv.StartExporter(t, "--database.url="+db.URL())}
}

func TestAPauseInTheCacheTableRemovesDemand(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("default").Push(1000, testenv.Job{})
		db.Cache("laravel-cache-"+pause.QueueKey("database", "default"), time.Hour)
		q := watchDatabase(t, db)
		q.until("laravel_queue_condition", 1, 1, "condition", "paused")
		q.trigger().UntilAsleep()

		db.Do("DELETE FROM cache")
		q.trigger().Until("demand", func(r kedaenv.Reading) bool { return r.Active && r.Value > 1 })
	}, "postgres")
}

// loggedMariaDB is a server of its own, which records every statement in mysql.general_log once told to.
func loggedMariaDB(t *testing.T) *sqlenv.Database {
	return sqlenv.StartMariaDB(t, "--log-output=TABLE", "--userstat", "--column-compression-zlib-level=1").NewDatabase(t)
}

// statementsOfTheReader returns what the exporter has sent since the log was turned on.
func statementsOfTheReader(t *testing.T, db *sqlenv.Database) (statements []string) {
	rows, err := db.Query("SELECT argument FROM mysql.general_log WHERE command_type = 'Query' AND user_host LIKE ?", db.Reader.Username+"%")
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var statement string
		require.NoError(t, rows.Scan(&statement))
		statements = append(statements, statement)
	}
	require.NoError(t, rows.Err())
	require.NotEmpty(t, statements)
	return statements
}

func TestWideRowsAreCountedWithoutTheirPayloads(t *testing.T) {
	t.Parallel()
	const rows, width = 32_000, 60_000
	db := loggedMariaDB(t)
	// Compression keeps 2 GB of payloads off the disk. The benchmark writes them out.
	db.Do("ALTER TABLE jobs MODIFY payload longtext COMPRESSED NOT NULL")
	db.Fill(rows, 1, testenv.Job{Padding: width})
	db.Do("SET GLOBAL general_log = 1")

	q := watchDatabase(t, db)
	q.name = "queue0"
	fetched, _ := q.untilStates(states{"pending": rows}).Value("laravel_queue_exporter_payload_bytes_total")
	assert.Less(t, fetched, 0.005*rows*width)
	for _, statement := range statementsOfTheReader(t, db) {
		if strings.Contains(statement, "SELECT") {
			assert.Contains(t, statement, "max_statement_time=5")
			assert.NotContains(t, strings.NewReplacer("SUBSTR(payload, 1, 1024)", "", "'payload'", "").Replace(statement), "payload")
		}
	}

	health, err := open(t, db.Reader, "").Inspect(t.Context())
	require.NoError(t, err)
	db.Do(health.Index)
	indexed := open(t, db.Reader, "")
	assert.EqualValues(t, rows, indexed.queue("queue0").Pending)
	assert.GreaterOrEqual(t, db.Number("SELECT SUM(rows_read) FROM information_schema.index_statistics WHERE index_name = 'jobs_state_index'"), int64(rows))
}

func TestPollingBesideTenWorkersTakesNoLock(t *testing.T) {
	t.Parallel()
	const jobs, worked = 10_000, 1500
	db := loggedMariaDB(t)
	app := db.App()
	app.Dispatch(testenv.Batch{Count: 1})
	db.Do("INSERT INTO jobs SELECT NULL, queue, payload, 0, NULL, available_at, created_at FROM jobs, seq_2_to_10000")
	db.Do("SET GLOBAL general_log = 1")
	q := watchDatabase(t, db)
	q.untilStates(states{"pending": jobs})

	workers := app.StartWorkers(10)
	for left := int64(jobs); left > jobs-worked; {
		testenv.Until(t, "the workers to get on", func() error {
			// A transaction that holds no lock cannot be part of a deadlock.
			require.Zero(t, db.Number(`SELECT COUNT(*) FROM information_schema.innodb_trx JOIN information_schema.processlist
				ON id = trx_mysql_thread_id WHERE user = ? AND trx_lock_structs > 0`, db.Reader.Username))
			now := db.Number("SELECT COUNT(*) FROM jobs")
			if now > left-100 {
				return fmt.Errorf("%d jobs are left", now)
			}
			left = now
			return nil
		})
	}
	for _, worker := range workers {
		worker.Signal(syscall.SIGTERM)
	}
	for _, worker := range workers {
		_ = worker.Wait()
	}
	finished := float64(len(app.Attempts()))
	q.until("laravel_queue_jobs_finished_total", 0.95*finished, 1.05*finished)
	for _, statement := range statementsOfTheReader(t, db) {
		assert.Regexp(t, `^(/\*M! SET STATEMENT \S+ FOR \*/ SELECT |SET autocommit = 1$|SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED$|/\*!80003 SET SESSION)`, statement)
		assert.NotRegexp(t, `(?i)FOR UPDATE|FOR SHARE|LOCK`, statement)
	}
}

func TestTheSuggestedIndexMayComeAndGo(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("default").Push(500, testenv.Job{})
		r := open(t, db.Reader, "")
		health, err := r.Inspect(t.Context())
		require.NoError(t, err)
		db.Do(health.Index)
		assert.EqualValues(t, 500, r.queue("default").Pending)

		db.Do("DROP INDEX jobs_state_index" + map[string]string{"mysql": " ON jobs"}[db.Reader.Driver])
		_, _ = r.try() // may still name the index
		assert.EqualValues(t, 500, r.queue("default").Pending)
	})
}
