package stores

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

// private holds a part of each password in these tests that no escaping changes, and of a job's data.
var private = []string{"hunter2", "s3cret", testenv.ServerPassword, testenv.SentinelPassword, strings.Repeat("x", 20)}

func assertKeptPrivate(t *testing.T, where, text string) {
	t.Helper()
	require.NotEmpty(t, text, where)
	for _, secret := range private {
		assert.NotContains(t, text, secret, where)
	}
}

func assertNothingPrivateShows(t *testing.T, exporter *testenv.Exporter) {
	t.Helper()
	for _, path := range []string{"/", "/metrics", "/api/v1/queues", "/readyz", "/healthz"} {
		response, err := http.Get(exporter.URL + path)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assertKeptPrivate(t, path, string(body))
	}
	assertKeptPrivate(t, "the log", exporter.Output())
}

func TestBrokenConnectionsCostOnlyTheirOwnSeriesAndShowNoSecret(t *testing.T) {
	t.Parallel()
	server, sqs := testenv.StartRedis(t, "--requirepass", "right-hunter2"), testenv.StartSQS(t)
	server.Queue("default").Push(4, testenv.Job{Padding: 100})
	sqs.Refuse(func(string) string { return "SignatureDoesNotMatch" })
	keys := testenv.File(t, ".env", "AWS_ACCESS_KEY_ID=id-hunter2\nAWS_SECRET_ACCESS_KEY=hunter2\nAWS_SESSION_TOKEN=token-hunter2")
	wrongLogin := func(kind string) string {
		return strings.Replace(getDatabaseServer(t, kind).NewDatabase(t).URL(), "s3cret", "hunter2", 1)
	}
	broken := map[string]string{
		"redis-password": fmt.Sprintf("redis: {url: 'redis://:hunter2@%s'}", server.Addr),
		"redis-down":     fmt.Sprintf("redis: {url: 'redis://user:hunter2@%s'}", testenv.Addr(t)),
		"redis-no-auth":  fmt.Sprintf("redis: {url: 'redis://:hunter2@%s'}", testenv.StartRedis(t, "--rename-command", "AUTH", "", "--rename-command", "HELLO", "").Addr),
		"not-redis":      fmt.Sprintf("redis: {url: 'redis://:hunter2@%s'}", strings.TrimPrefix(sqs.URL, "http://")),
		"not-a-sentinel": fmt.Sprintf("redis: {addresses: '%s', password: hunter2, sentinel: {master: m, password: hunter2}}", server.Addr),
		"not-a-cluster":  fmt.Sprintf("redis: {url: '%s', cluster: true}", server.URL()),
		"mariadb":        fmt.Sprintf("database: {url: '%s'}", wrongLogin("mariadb")),
		"postgres":       fmt.Sprintf("database: {url: '%s'}", wrongLogin("postgres")),
		"postgres-down":  fmt.Sprintf("database: {url: 'postgres://%s/app?password=hunter2', password: hunter2}", testenv.Addr(t)),
		"sqlite":         "database: {url: 'sqlite://missing.sqlite'}",
		"beanstalkd":     fmt.Sprintf("beanstalkd: {address: '%s'}", testenv.Addr(t)),
		"sqs":            fmt.Sprintf("laravel: {envFile: '%s'}, sqs: {prefix: '%s', endpoint: '%s', queues: default}", keys, sqs.Prefix, sqs.URL),
	}
	var config strings.Builder
	fmt.Fprintf(&config, "connections:\n  good: {redis: {url: '%s'}, failedJobs: {url: '%s'}}\n", server.URL(), wrongLogin("mariadb"))
	for name, settings := range broken {
		fmt.Fprintf(&config, "  %s: {%s}\n", name, settings)
	}
	flag := "--config.file=" + testenv.File(t, "config.yml", config.String())
	exporter := testenv.StartExporter(t, flag, "--log.level=debug")
	operator := kedaenv.Dial(t, exporter.KEDAAddr)

	exporter.UntilMetric(4, "laravel_queue_jobs", "connection", "good")
	exporter.UntilMetric(0, "laravel_queue_exporter_annotator_up", "connection", "good", "annotator", "failed_jobs")
	operator.Trigger("good", "connection", "good").Until("demand", func(r kedaenv.Reading) bool { return r.Active })
	for name := range broken {
		testenv.Until(t, name+" to fail", func() error {
			if failures, _ := exporter.Scrape().Value("laravel_queue_exporter_sample_failures_total", "connection", name); failures == 0 {
				return fmt.Errorf("%g failures", failures)
			}
			return nil
		})
		assert.Empty(t, exporter.UntilMetric(0, "laravel_queue_up", "connection", name).Select("laravel_queue_jobs", "connection", name))
		_, err := operator.Trigger(name, "connection", name).Read()
		require.Error(t, err, name)
		assertKeptPrivate(t, "KEDA's error", err.Error())
	}
	assertNothingPrivateShows(t, exporter)
	for _, args := range [][]string{{"serve", "--config.check", flag}, {"doctor", flag}, {"status", "--url=" + exporter.URL}} {
		output, _ := testenv.ExporterCommand(t, nil, args...).CombinedOutput()
		assert.Contains(t, string(output), "redis-password", args[0])
		assertKeptPrivate(t, args[0], string(output))
	}
}
