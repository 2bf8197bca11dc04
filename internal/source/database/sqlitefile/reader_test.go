package sqlitefile

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const accountCount = 200

// createAccounts makes a table of many pages, whose balances sum to 0 after each commit.
func createAccounts(t testing.TB, pragmas string) (writer *sql.DB, path string) {
	path = filepath.Join(t.TempDir(), "database.sqlite")
	writer, err := sql.Open("sqlite", "file:"+path+"?"+pragmas)
	require.NoError(t, err)
	writer.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = writer.Close() })
	_, err = writer.Exec(`CREATE TABLE accounts (id integer PRIMARY KEY, balance integer, padding text);
		WITH RECURSIVE s(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM s WHERE id < ?) INSERT INTO accounts SELECT id, 0, hex(zeroblob(300)) FROM s`, accountCount)
	require.NoError(t, err)
	return writer, path
}

func openConn(t *testing.T, path string) *Conn {
	conn, err := (&Database{Path: path, LockTimeout: time.Minute}).Open(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return conn
}

func queryRow(t *testing.T, conn *Conn, query string) []driver.Value {
	t.Helper()
	_, rows, err := conn.Query(t.Context(), query, nil)
	require.NoError(t, err)
	return rows[0]
}

func runInEachMode(t *testing.T, test func(t *testing.T, writer *sql.DB, path string)) {
	t.Parallel()
	const noSync = "&_pragma=synchronous(off)"
	for name, pragmas := range map[string]string{
		"DELETE":                  "_pragma=journal_mode(delete)" + noSync,
		"TRUNCATE":                "_pragma=journal_mode(truncate)" + noSync,
		"PERSIST":                 "_pragma=journal_mode(persist)" + noSync,
		"PERSIST with fsync":      "_pragma=journal_mode(persist)",
		"WAL":                     "_pragma=journal_mode(wal)" + noSync,
		"WAL with frequent reset": "_pragma=journal_mode(wal)&_pragma=wal_autocheckpoint(8)" + noSync,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			writer, path := createAccounts(t, pragmas+"&_pragma=cache_size(4)") // A small cache spills uncommitted pages.
			test(t, writer, path)
		})
	}
}

func TestUncommittedPagesAreInvisible(t *testing.T) {
	runInEachMode(t, func(t *testing.T, writer *sql.DB, path string) {
		conn := openConn(t, path)
		for _, step := range []struct {
			statement   string
			expectedSum int64
		}{
			{"BEGIN; UPDATE accounts SET balance = 1", 0},
			{"DROP TABLE accounts", 0},
			{"ROLLBACK", 0},
			{"BEGIN; UPDATE accounts SET balance = 2", 0},
			{"COMMIT", 2 * accountCount},
			{"CREATE TABLE copied AS SELECT * FROM accounts LIMIT 5; DROP TABLE accounts; ALTER TABLE copied RENAME TO accounts", 10},
			{"VACUUM", 10},
		} {
			_, err := writer.Exec(step.statement)
			require.NoError(t, err)
			assert.Equal(t, step.expectedSum, queryRow(t, conn, "SELECT SUM(balance) FROM accounts")[0], step.statement)
		}
	})
}

func TestResultsAreConsistentAndCurrentBesideAWriter(t *testing.T) {
	runInEachMode(t, func(t *testing.T, writer *sql.DB, path string) {
		const minCommitCount, minReadCount = 150, 150
		var commitCount atomic.Int64
		var isStopped atomic.Bool
		var writing sync.WaitGroup
		defer writing.Wait()
		defer isStopped.Store(true)
		writing.Go(func() {
			random := rand.New(rand.NewPCG(1, 2))
			for !isStopped.Load() {
				// The first and the last account move apart. The one between changes size, which splits and merges pages.
				_, err := writer.Exec(fmt.Sprintf(`BEGIN; UPDATE accounts SET balance = balance + 1 WHERE id = 1;
					UPDATE accounts SET padding = hex(zeroblob(%d)) WHERE id = %d; UPDATE accounts SET balance = balance - 1 WHERE id = %d; COMMIT`,
					random.IntN(3000), 90+random.IntN(10), accountCount))
				if !assert.NoError(t, err) {
					return
				}
				commitCount.Add(1)
			}
		})
		conn := openConn(t, path)
		for readCount := 0; !t.Failed() && (readCount < minReadCount || commitCount.Load() < minCommitCount); {
			committedBefore := commitCount.Load()
			_, rows, err := conn.Query(t.Context(), "SELECT COUNT(*), SUM(balance), MAX(balance) FROM accounts", nil)
			if errors.Is(err, ErrWriteConflict) {
				continue
			}
			require.NoError(t, err)
			require.Equal(t, []driver.Value{int64(accountCount), int64(0)}, rows[0][:2])
			require.GreaterOrEqual(t, rows[0][2], committedBefore)
			readCount++
		}
	})
}

func TestAttemptIsRepeatedAfterACommitBetweenItsPages(t *testing.T) {
	runInEachMode(t, func(t *testing.T, writer *sql.DB, path string) {
		conn := openConn(t, path)
		readBalance := func(id int) int64 {
			_, rows, err := conn.readRows(t.Context(), fmt.Sprint("SELECT balance FROM accounts WHERE id = ", id), nil)
			require.NoError(t, err)
			return rows[0][0].(int64)
		}
		var sum int64
		require.NoError(t, conn.snapshot.runConsistently(t.Context(), func() error {
			sum = readBalance(1)
			// A commit during every attempt must not starve the reader.
			_, err := writer.Exec("UPDATE accounts SET balance = balance + iif(id = 1, 1, -1) WHERE id IN (1, ?); PRAGMA wal_checkpoint(TRUNCATE)", accountCount)
			sum += readBalance(accountCount)
			return err
		}))
		assert.Zero(t, sum)
	})
}

func TestPageSizes(t *testing.T) {
	for _, pageSize := range []int{512, 65536} {
		writer, path := createAccounts(t, fmt.Sprintf("_pragma=page_size(%d)&_pragma=synchronous(off)", pageSize))
		_, err := writer.Exec("PRAGMA journal_mode = WAL; UPDATE accounts SET balance = 1")
		require.NoError(t, err)
		conn := openConn(t, path)
		assert.EqualValues(t, pageSize, conn.snapshot.pageSize)
		assert.EqualValues(t, accountCount, queryRow(t, conn, "SELECT SUM(balance) FROM accounts")[0])
	}
}

func FuzzLogIndexers(f *testing.F) {
	const pageSize = 512
	writer, path := createAccounts(f, "_pragma=page_size(512)&_pragma=synchronous(off)")
	for _, seed := range []struct{ suffix, statement string }{
		{"-journal", "BEGIN; UPDATE accounts SET balance = 1 WHERE id < 3"},
		{"-wal", "COMMIT; PRAGMA journal_mode = WAL; UPDATE accounts SET balance = 2 WHERE id < 3"},
	} {
		_, err := writer.Exec(seed.statement)
		require.NoError(f, err)
		content, err := os.ReadFile(path + seed.suffix)
		require.NoError(f, err)
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if len(content) < logHeaderSize {
			return
		}
		for _, index := range []logIndexer{new(walIndex).update, indexJournal} {
			offsets, _ := index(t.Context(), bytes.NewReader(content), content[:logHeaderSize], pageSize)
			for _, offset := range offsets {
				assert.LessOrEqual(t, offset+pageSize, int64(len(content)))
			}
		}
	})
}
