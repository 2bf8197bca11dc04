package stores

import (
	"fmt"
	"slices"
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

// waitUntilConflicts repeats the search, since one after the first has a short timeout that a loaded machine can miss.
func (r reader) waitUntilConflicts(expected ...queue.Conflict) {
	r.t.Helper()
	var offset time.Duration
	testenv.Until(r.t, "the search to find the expected conflicts", func() error {
		offset += time.Minute
		conflicts := r.sampleEvidence(offset).Conflicts
		if !slices.Equal(conflicts, expected) {
			return fmt.Errorf("expected %v, got %v", expected, conflicts)
		}
		return nil
	})
}

// sampleEvidence samples at a time that is offset from now.
func (r reader) sampleEvidence(offset time.Duration) queue.Evidence {
	r.t.Helper()
	sample, err := r.Sample(r.t.Context(), source.Request{Now: time.Now().Add(offset)})
	require.NoError(r.t, err)
	return sample.Evidence
}

func insertJobs(db *sqlenv.Database, table string, queueNames ...string) {
	for _, name := range queueNames {
		db.Do("INSERT INTO "+table+" (queue, payload, attempts, available_at, created_at) VALUES (?, '{}', 0, 1, 1)", name)
	}
}

func newTableConflict(queueName, table, setting string) queue.Conflict {
	return queue.Conflict{Kind: queue.OtherTable, Queue: queueName, Found: `table "` + table + `" holds its jobs`, Fix: "set " + setting}
}

func TestAUsedIDCounterIsEvidence(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		evidence := open(t, db.Reader, "").sampleEvidence(0)
		assert.Equal(t, queue.Evidence{Location: `table "jobs" of ` + db.Reader.String()}, evidence)

		db.Queue("default").Push(1, testenv.Job{})
		db.Queue("default").Run(1)
		assert.True(t, open(t, db.Reader, "").sampleEvidence(0).InUse)
	})
}

func TestJobsInOtherTablesAreConflicts(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.CreateJobsTable("shop_jobs")
		db.CreateJobsTable("tasks")
		db.Fail(1, "database", "failed")
		insertJobs(db, "shop_jobs", "mail", "default", `it's\?`, "mail")
		r := open(t, db.Reader, "")
		const prefixSetting = "--database.table-prefix=shop_"
		assert.Equal(t, []queue.Conflict{
			newTableConflict("default", "shop_jobs", prefixSetting),
			newTableConflict(`it's\?`, "shop_jobs", prefixSetting),
			newTableConflict("mail", "shop_jobs", prefixSetting),
		}, r.sampleEvidence(0).Conflicts)

		db.Do("DELETE FROM shop_jobs")
		insertJobs(db, "tasks", "video")
		r.waitUntilConflicts(newTableConflict("video", "tasks", "--database.table=tasks"))

		db.Reader.TablePrefix = "shop_"
		assert.Equal(t, []queue.Conflict{newTableConflict("video", "tasks", "--database.table-prefix='' --database.table=tasks")},
			open(t, db.Reader, "").sampleEvidence(0).Conflicts)
	})
}

func TestJobsInAnotherSchemaAreConflicts(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Do("CREATE SCHEMA shop; GRANT USAGE ON SCHEMA shop TO " + db.Reader.Username)
		db.CreateJobsTable("shop.jobs")
		insertJobs(db, "shop.jobs", "mail")
		assert.Equal(t, []queue.Conflict{newTableConflict("mail", "shop.jobs", "--database.table=shop.jobs")}, open(t, db.Reader, "").sampleEvidence(0).Conflicts)
	}, "postgres")
}

func TestAnUnreadableOtherTableIsNoError(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.CreateJobsTable("shop_jobs")
		insertJobs(db, "shop_jobs", "mail")
		db.Do("REVOKE SELECT ON shop_jobs FROM " + db.Reader.Username)
		db.Do("GRANT INSERT, SELECT (id) ON shop_jobs TO " + db.Reader.Username)
		assert.Empty(t, open(t, db.Reader, "").sampleEvidence(0).Conflicts)
	}, "mariadb", "postgres")
}

func TestALockedOtherTableIsAConflictForEveryQueue(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.CreateJobsTable("tasks")
		unlock := db.Lock()
		r := open(t, db.Reader, "tasks")
		conflicts := r.sampleEvidence(0).Conflicts
		require.Len(t, conflicts, 1)
		assert.Empty(t, conflicts[0].Queue)

		unlock()
		r.waitUntilConflicts()
	}, "mariadb", "postgres")
}

func TestAMissingTableErrorNamesTheOtherTable(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.CreateJobsTable("shop_jobs")
		db.Do("DROP TABLE jobs")
		const expected = `table "shop_jobs" has the columns of a jobs table: set --database.table-prefix=shop_`
		err := open(t, db.Reader, "").failure()
		require.ErrorIs(t, err, database.ErrNoTable)
		require.ErrorContains(t, err, expected)
		_, err = open(t, db.Reader, "").Inspect(t.Context())
		require.ErrorContains(t, err, expected)
	})
}
