package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

var (
	applicationUser = testenv.User{UID: 61001, GID: 61001}
	// exporterUser is in the application's group, so it may create files in a directory of mode 0775.
	exporterUser = testenv.User{UID: 61002, GID: 61001}
)

// requestScript opens the database for each request, as PHP-FPM does. A request replaces the newest job, so the row count is
// constant. With a busy timeout of 0, any lock of another process fails it. It runs until its stop file exists, and at least once.
const requestScript = `[, $path, $mode, $stopFile] = $argv;
do {
	$db = new PDO("sqlite:$path", null, null, [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION, PDO::ATTR_TIMEOUT => 0]);
	$db->exec("PRAGMA synchronous = OFF; PRAGMA journal_mode = $mode; BEGIN IMMEDIATE");
	$id = $db->query('SELECT MAX(id) FROM jobs')->fetchColumn();
	$db->exec("INSERT INTO jobs SELECT NULL, queue, payload, 0, NULL, available_at, created_at FROM jobs WHERE id = $id;
		DELETE FROM jobs WHERE id = $id; COMMIT");
	if (file_exists($stopFile) && $db->query('PRAGMA wal_checkpoint(TRUNCATE)')->fetchColumn()) {
		throw new Exception('a reader blocked the checkpoint');
	}
	$db = null;
	usleep(random_int(0, 1000));
	clearstatcache();
} while (!file_exists($stopFile));`

func newRequestCommand(t *testing.T, path, journalMode, stopFile string) *exec.Cmd {
	cmd := testenv.Command(t, "php", "-r", requestScript, "--", path, journalMode, stopFile)
	cmd.Dir = filepath.Dir(path)
	return cmd
}

func TestExporterFaultsNeverFailASQLiteWrite(t *testing.T) {
	t.Parallel()
	for _, journalMode := range []string{"DELETE", "WAL"} {
		t.Run(journalMode, func(t *testing.T) {
			t.Parallel()
			db := sqlenv.SQLite(t).NewDatabase(t)
			db.Do("PRAGMA journal_mode = " + journalMode) // This idle connection keeps the -wal file in place, as a worker does.
			path := db.Reader.Database
			runExporterFaults(t, db, func() { testenv.Run(t, newRequestCommand(t, path, journalMode, path)) })
		})
	}
}

func TestSQLiteFilesAreNeverCreatedByAnyUser(t *testing.T) {
	testenv.RequireRoot(t)
	t.Parallel()
	for _, c := range []struct {
		name, journalMode string
		user              testenv.User
	}{
		{"another user", "WAL", exporterUser},
		{"the same user", "WAL", applicationUser},
		{"root", "WAL", testenv.User{}},
		{"another user", "DELETE", exporterUser},
		{"another user", "MEMORY", exporterUser},
	} {
		t.Run(c.journalMode+" as "+c.name, func(t *testing.T) {
			t.Parallel()
			const jobCount = 20
			db := sqlenv.SQLite(t).NewDatabase(t)
			db.Queue("default").Push(jobCount, testenv.Job{})
			db.Do("PRAGMA journal_mode = " + c.journalMode)
			require.NoError(t, db.Close())
			path := db.Reader.Database
			directory := filepath.Dir(path)
			applicationUser.Chown(t, directory, path)
			require.NoError(t, os.Chmod(directory, 0o775))
			require.NoError(t, os.Chmod(path, 0o644))

			expectedFiles := []string{path}
			if c.journalMode == "WAL" {
				// A request that opens or closes the database passes through this state, with a -wal file and no -shm file.
				expectedFiles = append(expectedFiles, path+"-wal")
				require.NoError(t, os.WriteFile(path+"-wal", nil, 0o644))
				applicationUser.Chown(t, path+"-wal")
			}
			exporter := testenv.StartExporterAs(t, c.user, "--database.url="+db.URL(), "--interval=100ms")
			exporter.UntilMetric(jobCount, "laravel_queue_jobs")
			assert.Equal(t, expectedFiles, listDatabaseFiles(t, path))

			stopFile := filepath.Join(directory, "stop")
			application := testenv.Start(t, applicationUser.SetCredential(t, newRequestCommand(t, path, c.journalMode, stopFile)))
			const minSampleCount = 20
			application.Until("samples during the requests", func() error {
				metrics := exporter.Scrape()
				reportedCount, isReported := metrics.Value("laravel_queue_jobs")
				require.True(t, !isReported || reportedCount == jobCount, "%g jobs", reportedCount)
				failureCount, _ := metrics.Value("laravel_queue_exporter_sample_failures_total")
				require.Zero(t, failureCount)
				requireNoFileLock(t, exporter.PID())
				sampleCount, _ := metrics.Value("laravel_queue_exporter_samples_total")
				if sampleCount < minSampleCount {
					return fmt.Errorf("%g samples", sampleCount)
				}
				return nil
			})
			require.NoError(t, os.WriteFile(stopFile, nil, 0o600))
			require.NoError(t, application.Wait())
			exporter.Kill()
			assert.Equal(t, []string{path}, listDatabaseFiles(t, path))
		})
	}
}

func listDatabaseFiles(t *testing.T, path string) []string {
	files, err := filepath.Glob(path + "*")
	require.NoError(t, err)
	return files
}

// requireNoFileLock checks nothing where there is no /proc/locks.
func requireNoFileLock(t *testing.T, pid int) {
	locks, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(locks)) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[1] == "POSIX" {
			require.NotEqual(t, strconv.Itoa(pid), fields[4], line)
		}
	}
}
