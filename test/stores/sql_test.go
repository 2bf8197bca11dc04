package stores

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

// reader is a database source, for what the outputs do not show.
type reader struct {
	*database.Source
	t *testing.T
}

func open(t *testing.T, server database.Server, table string) reader {
	t.Helper()
	opened, err := database.New(database.Options{Server: server, Table: table})
	require.NoError(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	return reader{opened, t}
}

func (r reader) try(wanted ...source.Want) (*source.Sample, error) {
	return r.Sample(r.t.Context(), source.Request{Now: time.Now(), Wanted: wanted})
}

func (r reader) queue(name string) queue.Observation {
	r.t.Helper()
	sample, err := r.try(source.Want{Name: name})
	require.NoError(r.t, err)
	for _, o := range sample.Queues {
		if o.ID.Name == name {
			return o
		}
	}
	return queue.Observation{}
}

func (r reader) failure() error {
	r.t.Helper()
	_, err := r.try()
	require.Error(r.t, err)
	return err
}

func TestOddTableNamesStayNames(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		const name = "Jöbs'; DROP TABLE cache; -- \"`"
		db.Queue("default").Push(3, testenv.Job{})
		quoted := "`app-" + strings.ReplaceAll(name, "`", "``") + "`"
		if db.Reader.Driver == "pgsql" {
			quoted = `"app-` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		_, err := db.Exec("ALTER TABLE jobs RENAME TO " + quoted)
		require.NoError(t, err)
		if db.Reader.Driver == "mysql" {
			db.Do("GRANT SELECT ON " + quoted + " TO " + db.Reader.Username)
		}
		require.ErrorIs(t, open(t, db.Reader, "jobs").failure(), database.ErrNoTable)

		db.Reader.TablePrefix = "app-"
		assert.Equal(t, int64(3), open(t, db.Reader, name).queue("default").Pending)
		assert.Zero(t, db.Number("SELECT COUNT(*) FROM cache"))
	})
}

func TestPostgresSchemas(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("default").Push(3, testenv.Job{})
		db.Do(`CREATE SCHEMA "Work"; ALTER TABLE jobs SET SCHEMA "Work"; GRANT USAGE ON SCHEMA "Work" TO ` + db.Reader.Username)
		assert.Equal(t, int64(3), open(t, db.Reader, "Work.jobs").queue("default").Pending)
		db.Reader.Schema = "public,Work"
		assert.Equal(t, int64(3), open(t, db.Reader, "").queue("default").Pending)
	}, "postgres")
}

func TestRowsHiddenByAPolicyAreAnErrorNotAZero(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("default").Push(3, testenv.Job{})
		db.Do("ALTER TABLE jobs ENABLE ROW LEVEL SECURITY")
		require.ErrorContains(t, open(t, db.Reader, "").failure(), "row-level security")
	}, "postgres")
}

func TestQueueNamesMatchAsTheyDoForWorkers(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("Mail").Push(2, testenv.Job{})
		db.Queue("mail").Push(3, testenv.Job{})
		assert.Equal(t, db.Number("SELECT COUNT(*) FROM jobs WHERE queue = 'mail'"), open(t, db.Reader, "").queue("mail").Pending)
	})
}

func TestTheLeastPrivilegesAreEnoughToCountUnseenJobs(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		r, q := open(t, db.Reader, ""), db.Queue("default")
		r.queue("default")
		q.Push(2, testenv.Job{})
		r.queue("default")
		q.Push(10, testenv.Job{})
		q.Run(12)
		flow := r.queue("default").Flow
		assert.Equal(t, queue.Estimated, flow.Basis)
		assert.InDelta(t, 12, flow.Ended, 0)
	})
}

func TestJobsDispatchedInALongTransaction(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("default").Later(1000, time.Hour, testenv.Job{})
		r := open(t, db.Reader, "")
		transaction, err := db.Begin()
		require.NoError(t, err)
		_, err = transaction.Exec("INSERT INTO jobs (queue, payload, attempts, available_at, created_at) VALUES ('mail', '{}', 0, 1, 1)")
		require.NoError(t, err)
		db.Queue("default").Later(1000, time.Hour, testenv.Job{})
		assert.Zero(t, r.queue("mail").Pending)

		require.NoError(t, transaction.Commit())
		assert.Equal(t, int64(1), r.queue("mail").Pending)
	}, "mariadb", "postgres")
}

func TestLockedRowsDoNotHoldUsUp(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("default").Push(5, testenv.Job{})
		transaction, err := db.Begin()
		require.NoError(t, err)
		defer func() { _ = transaction.Rollback() }()
		_, err = transaction.Exec("UPDATE jobs SET reserved_at = 1")
		require.NoError(t, err)
		assert.Equal(t, queue.Counts{Pending: 5}, open(t, db.Reader, "").queue("default").Counts)
	})
}

func TestALockedTableTimesOutAndRecovers(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Queue("default").Push(5, testenv.Job{})
		db.Reader.Timeout = time.Second
		r := open(t, db.Reader, "")
		unlock := db.Lock()
		require.ErrorContains(t, r.failure(), "no answer within 1s")

		unlock()
		testenv.Until(t, "the table to be read", func() error {
			_, err := r.try()
			return err
		})
	}, "mariadb", "postgres") // A process does not see its own SQLite lock; test/faults covers that.
}

func TestAWrongPasswordIsNamedButNotShown(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Reader.Password = "hunter2"
		message := open(t, db.Reader, "").failure().Error()
		assert.Contains(t, message, "password")
		assert.NotContains(t, message, "hunter2")
	}, "mariadb", "postgres")
}

func TestTLSAndSockets(t *testing.T) {
	for _, kind := range []string{"mariadb", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := getDatabaseServer(t, kind)
			db := server.NewDatabase(t)
			db.Queue("default").Push(1, testenv.Job{})
			ours, other := authority().CAFile, testenv.NewPKI(t).CAFile
			for _, c := range []struct {
				mode, ca, socket string
				trusted          bool
			}{
				{"", "", "", true}, {"disable", "", "", true}, {"require", "", "", true}, {"", "", server.Socket, true},
				{"", ours, "", true}, {"verify-ca", ours, "", true},
				{"", other, "", false}, {"verify-ca", other, "", false}, {"require", other, "", false}, {"verify-full", "", "", false},
			} {
				db.Reader.SSLMode, db.Reader.CAFile, db.Reader.Socket = c.mode, c.ca, c.socket
				if _, err := open(t, db.Reader, "").try(); c.trusted {
					require.NoError(t, err, "%+v", c)
				} else {
					require.ErrorContains(t, err, "certificate", "%+v", c)
				}
			}
		})
	}
}

func TestACutOffStandbyIsNotServed(t *testing.T) {
	t.Parallel()
	primary := sqlenv.StartPostgres(t)
	db := primary.NewDatabase(t)
	db.Queue("default").Push(2, testenv.Job{})
	db.Reader.Port = primary.StartStandby(t).Port
	r := open(t, db.Reader, "")
	testenv.Until(t, "the standby to stream", func() error {
		_, err := r.try()
		return err
	})
	assert.Equal(t, int64(2), r.queue("default").Pending)

	require.NoError(t, primary.Shutdown())
	testenv.Until(t, "the standby to be refused", func() error {
		if _, err := r.try(); !errors.Is(err, database.ErrNotCurrent) {
			return fmt.Errorf("got: %w", err)
		}
		return nil
	})
}

// It changes the whole server, so it does not run beside other tests.
func TestMySQLServerSettings(t *testing.T) {
	db := getDatabaseServer(t, "mariadb").NewDatabase(t)
	db.Queue("default").Push(2, testenv.Job{})

	t.Run("no locking read even where the default is SERIALIZABLE", func(t *testing.T) {
		transaction, err := db.Begin()
		require.NoError(t, err)
		defer func() { _ = transaction.Rollback() }()
		_, err = transaction.ExecContext(context.Background(), "UPDATE jobs SET attempts = 1")
		require.NoError(t, err)
		db.Do("SET GLOBAL tx_isolation = 'SERIALIZABLE'")
		defer db.Do("SET GLOBAL tx_isolation = DEFAULT")
		assert.Equal(t, int64(2), open(t, db.Reader, "").queue("default").Pending)
	})
	t.Run("a demoted primary is not served", func(t *testing.T) {
		db.Do("SET GLOBAL read_only = 1")
		defer db.Do("SET GLOBAL read_only = 0")
		require.ErrorIs(t, open(t, db.Reader, "").failure(), database.ErrNotCurrent)
		db.Do("GRANT SLAVE MONITOR ON *.* TO " + db.Reader.Username)
		require.ErrorContains(t, open(t, db.Reader, "").failure(), "not replicating")
	})
}
