package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

const (
	// scanRowCount makes the first scan long enough for several faults to interrupt it.
	scanRowCount = 50_000
	// migrationTimeout only tells a lock that is never released from a loaded machine.
	migrationTimeout = 15 * time.Second
)

// runExporterFaults freezes, throttles and kills an exporter during its first scan and after it.
// checkWrites runs during each fault, and must leave the row count as it was.
func runExporterFaults(t *testing.T, db *sqlenv.Database, checkWrites func()) {
	db.Fill(scanRowCount, 10, testenv.Job{})
	exporter := testenv.StartExporter(t, "--database.url="+db.URL(), "--interval=100ms")
	random := rand.New(rand.NewPCG(1, 1))
	for range 2 {
		for range 10 {
			exporter.Freeze()
			checkWrites()
			exporter.Thaw()
			time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond) // Moves the next fault to another statement.
		}
		exporter.Kill()
		checkWrites()
		exporter.Restart()
	}
	stopThrottle := exporter.Throttle(5*time.Millisecond, 50*time.Millisecond)
	for range 10 {
		checkWrites()
	}
	stopThrottle()
	exporter.UntilMetric(scanRowCount, "laravel_queue_jobs")
	exporter.Freeze()
	checkWrites()
}

// serverFixture is a server that logs the duration of every statement of the exporter.
type serverFixture struct {
	*sqlenv.Database
	t      *testing.T
	server *sqlenv.Server
}

func runOnEachServer(t *testing.T, test func(*testing.T, serverFixture)) {
	t.Parallel()
	t.Run("MariaDB", func(t *testing.T) {
		t.Parallel()
		server := sqlenv.StartMariaDB(t, "--slow-query-log", "--long-query-time=0", "--log-output=TABLE")
		test(t, serverFixture{server.NewDatabase(t), t, server})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		server := sqlenv.StartPostgres(t)
		db := server.NewDatabase(t)
		db.Do("ALTER ROLE " + db.Reader.Username + " SET log_min_duration_statement = 0")
		test(t, serverFixture{db, t, server})
	})
}

// migrateAndWrite alters every table that the exporter reads, and then adds and removes a job.
func (f serverFixture) migrateAndWrite() {
	ctx, cancel := context.WithTimeout(f.t.Context(), migrationTimeout)
	defer cancel()
	for _, statement := range []string{
		"ALTER TABLE jobs ALTER attempts SET DEFAULT 0",
		"ALTER TABLE failed_jobs ALTER uuid SET DEFAULT ''",
		"ALTER TABLE cache ALTER expiration SET DEFAULT 0",
		"INSERT INTO jobs (queue, payload, attempts, available_at, created_at) VALUES ('probe', '{}', 0, 1, 1)",
		"DELETE FROM jobs WHERE queue = 'probe'",
	} {
		_, err := f.ExecContext(ctx, statement)
		require.NoError(f.t, err, statement)
	}
}

var postgresDuration = regexp.MustCompile(`duration: ([\d.]+) ms`)

func (f serverFixture) checkSlowestStatement() {
	var slowest time.Duration
	if f.Reader.Driver == "mysql" {
		const condition = " FROM mysql.slow_log WHERE user_host LIKE ?"
		user := f.Reader.Username + "%"
		assert.Less(f.t, f.Number("SELECT MAX(rows_examined)"+condition, user), int64(1000))
		slowest = time.Duration(f.Number("SELECT ROUND(1e6 * MAX(TIME_TO_SEC(query_time)))"+condition, user)) * time.Microsecond
	}
	for _, match := range postgresDuration.FindAllStringSubmatch(f.server.Output(), -1) {
		milliseconds, err := strconv.ParseFloat(match[1], 64)
		require.NoError(f.t, err)
		slowest = max(slowest, time.Duration(milliseconds*float64(time.Millisecond)))
	}
	f.t.Log("slowest statement, with lock waits:", slowest)
}

func TestExporterFaultsNeverBlockAMigration(t *testing.T) {
	runOnEachServer(t, func(t *testing.T, f serverFixture) {
		runExporterFaults(t, f.Database, f.migrateAndWrite)
		f.checkSlowestStatement()
	})
}

// The exporter is frozen while its statement waits for a lock, so the server runs that statement for a client that reads nothing.
func TestExporterFrozenDuringAStatementHoldsNoLock(t *testing.T) {
	runOnEachServer(t, func(t *testing.T, f serverFixture) {
		f.Queue("default").Push(5, testenv.Job{})
		waitingQuery := "SELECT COUNT(*) FROM pg_stat_activity WHERE usename = ? AND wait_event_type = 'Lock'"
		if f.Reader.Driver == "mysql" {
			waitingQuery = "SELECT COUNT(*) FROM information_schema.processlist WHERE user = ? AND state LIKE '%metadata lock'"
			f.Do("SET GLOBAL init_connect = 'SET autocommit = 0'")
		}
		exporter := testenv.StartExporter(t, "--database.url="+f.URL(), "--interval=100ms")
		exporter.UntilMetric(5, "laravel_queue_jobs")

		unlock := f.Lock()
		testenv.Until(t, "a statement to wait for the lock", func() error {
			if f.Number(waitingQuery, f.Reader.Username) == 0 {
				return fmt.Errorf("no statement of %s waits", f.Reader.Username)
			}
			return nil
		})
		exporter.Freeze()
		unlock()
		f.migrateAndWrite()

		f.Queue("default").Push(1, testenv.Job{})
		exporter.Thaw()
		exporter.UntilMetric(6, "laravel_queue_jobs")
	})
}

func TestExporterAsAnotherUserNeverBlocksAMigration(t *testing.T) {
	testenv.RequireRoot(t)
	runOnEachServer(t, func(t *testing.T, f serverFixture) {
		f.Queue("default").Push(5, testenv.Job{})
		exporter := testenv.StartExporterAs(t, exporterUser, "--database.url="+f.URL())
		exporter.UntilMetric(5, "laravel_queue_jobs")
		exporter.Freeze()
		f.migrateAndWrite()
	})
}
