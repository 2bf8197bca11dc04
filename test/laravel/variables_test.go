package laravel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestRedisSocketIsReadInsteadOfTheTCPPort(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(testenv.Dir(t), "redis.sock")
	testenv.StartRedis(t, "--unixsocket", socket).Queue("default").Push(4, testenv.Job{})
	unrelated := testenv.StartRedis(t)
	envFile := testenv.File(t, ".env", fmt.Sprintf("QUEUE_CONNECTION=redis\nREDIS_SCHEME=unix\nREDIS_PATH=%s\nREDIS_PORT=%d\n", socket, unrelated.Port))

	testenv.StartExporter(t, "--laravel.env-file="+envFile).UntilMetric(4, "laravel_queue_jobs")
}

func TestAppEnvSelectsTheEnvFileThatLaravelLoads(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	app := testenv.CopyApp(t, "APP_ENV=production")
	variables := fmt.Sprintf("QUEUE_CONNECTION=redis\nREDIS_PORT=%d\n", redis.Port)
	app.WriteFile(".env", variables)
	app.WriteFile(".env.production", variables+"REDIS_DB=3\n")
	app.Dispatch(testenv.Batch{Count: 4})

	testenv.StartExporterEnv(t, app.Env, "--laravel.env-file="+filepath.Join(app.Root(), ".env")).UntilMetric(4, "laravel_queue_jobs")
}

func TestEnvFileIsReadAsTheApplicationReadsIt(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	app := testenv.CopyApp(t)
	app.WriteFile(".env", fmt.Sprintf("QUEUE_CONNECTION=redis\nREDIS_PORT=%d\nTENANT=a\nREDIS_PREFIX=${TENANT}:\nTENANT=b\n", redis.Port))
	app.Dispatch(testenv.Batch{Count: 4})

	testenv.StartExporter(t, "--laravel.env-file="+filepath.Join(app.Root(), ".env")).UntilMetric(4, "laravel_queue_jobs", "prefix", "a:")
}

func TestEnvFileWithoutStoreVariablesMeansSQLite(t *testing.T) {
	t.Parallel()
	app := testenv.CopyApp(t)
	app.WriteFile(".env", "APP_NAME=Shop\n")
	app.WriteFile("database/database.sqlite", "")
	envFile := "--laravel.env-file=" + filepath.Join(app.Root(), ".env")
	// Checked first, so that a failure cannot reach a Redis on the default port.
	require.NotContains(t, testenv.Run(t, testenv.ExporterCommand(t, nil, envFile, "--config.check")), "Redis")

	app.Env = []string{"QUEUE_CONNECTION=database", "DB_DATABASE=" + filepath.Join(app.Root(), "database/database.sqlite")} // Laravel 11's defaults
	app.CreateTables()
	app.Dispatch(testenv.Batch{Count: 4})
	testenv.StartExporter(t, envFile).UntilMetric(4, "laravel_queue_jobs", "connection", "database")
}

func TestSystemdUnitReadsAnApplicationUnderHome(t *testing.T) {
	t.Parallel()
	readFile := func(name string) string {
		text, err := os.ReadFile(filepath.Join(testenv.Root(t), name))
		require.NoError(t, err)
		return string(text)
	}
	assert.Contains(t, readFile("deploy/systemd/laravel-queue-exporter.service"), "\nProtectHome=read-only\n")

	redis := testenv.StartRedis(t)
	port := "REDIS_PORT=" + strconv.Itoa(redis.Port)
	app := testenv.CopyApp(t, port)
	app.WriteFile(".env", "APP_NAME=shop\nQUEUE_CONNECTION=redis\nREDIS_PREFIX=\"${APP_NAME}:\"\n")
	app.Dispatch(testenv.Batch{Count: 4})

	documented := regexp.MustCompile(`exporter\.env <<'EOF'\n(.*)\nEOF`).FindStringSubmatch(readFile("docs/install.md"))[1]
	environment := []string{strings.Replace(documented, "/home/forge/shop/current", app.Root(), 1), port}
	testenv.StartExporterEnv(t, environment).UntilMetric(4, "laravel_queue_jobs", "prefix", "shop:")
}

func TestJobsOnTheOtherStoreOfTheEnvFileAreFound(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	app := testenv.CopyApp(t)
	app.WriteFile("database/database.sqlite", "")
	app.WriteFile(".env", fmt.Sprintf("QUEUE_CONNECTION=database\nDB_DATABASE=%s/database/database.sqlite\nREDIS_PORT=%d\n", app.Root(), redis.Port))
	app.CreateTables()
	app.Dispatch(testenv.Batch{Count: 4, Connection: "redis", Queue: "mail"})

	exporter := testenv.StartExporter(t, "--laravel.env-file="+filepath.Join(app.Root(), ".env"))
	exporter.UntilMetric(4, "laravel_queue_jobs", "connection", "redis", "queue", "mail")
}
