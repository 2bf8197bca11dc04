package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web/api"
)

// startWithBacklog has enough jobs on the queue mail for a pool's demand to be its maxWorkers.
func startWithBacklog(t *testing.T, flags ...string) (*testenv.Exporter, *kedaenv.Operator) {
	redis := testenv.StartRedis(t)
	redis.Queue("mail").Push(2000, testenv.Job{})
	redis.Queue("reports").Push(1, testenv.Job{})
	exporter := testenv.StartExporterEnv(t, redis.App().Env, flags...)
	exporter.UntilReady()
	return exporter, kedaenv.Dial(t, exporter.KEDAAddr)
}

func TestKEDARestoresAMetricDroppedDuringAnOutage(t *testing.T) {
	t.Parallel()
	exporter, keda := startWithBacklog(t)
	hpa := keda.Trigger("worker", "queues", "mail", "maxWorkers", "6").CreateHPA()
	hpa.WaitUntilReplicas(6)

	exporter.Kill()
	hpa.Reconcile()
	hpa.StartSpecStream()
	_, err := hpa.Sync()
	require.ErrorIs(t, err, kedaenv.ErrNoMetric)
	exporter.Restart()
	hpa.WaitUntilReplicas(6)
}

func TestKEDAAppliesANamedPoolsNewTarget(t *testing.T) {
	t.Parallel()
	const config = "pools:\n  mail: {queues: [mail], maxWorkers: 8, workersPerReplica: %d}\n"
	path := testenv.File(t, "config.yaml", fmt.Sprintf(config, 4))
	exporter, keda := startWithBacklog(t, "--config.file="+path)
	hpa := keda.Trigger("worker", "pool", "mail").CreateHPA()
	hpa.StartSpecStream()
	hpa.WaitUntilReplicas(2)

	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, config, 1), 0o600))
	exporter.Restart()
	hpa.WaitUntilReplicas(8)
}

func TestKEDAKeepsItsMetricWhenEnvSettingsChange(t *testing.T) {
	t.Parallel()
	_, keda := startWithBacklog(t)
	trigger := keda.Trigger("worker", "queuesFromEnv", "reports", "workersPerReplicaFromEnv", "4", "maxWorkers", "8")
	polling, pushing := trigger.CreateHPA(), trigger.CreateHPA()
	polling.WaitUntilReplicas(1)
	polling.RereadEnv("queuesFromEnv", "mail")
	polling.WaitUntilReplicas(2)

	pushing.StartSpecStream()
	pushing.RereadEnv("queuesFromEnv", "mail")
	pushing.RereadEnv("workersPerReplicaFromEnv", "1")
	pushing.WaitUntilReplicas(8)
}

func TestKEDAStillFindsTheMetricNamesOfVersion01(t *testing.T) {
	t.Parallel()
	_, keda := startWithBacklog(t)
	for _, key := range []string{"queues", "queuesFromEnv"} {
		hpa := keda.Trigger("worker", key, "mail", "maxWorkers", "6").CreateHPA()
		hpa.SetMetric("laravel-workers-mail", 1)
		hpa.WaitUntilReplicas(6)
		hpa.Reconcile()
		hpa.WaitUntilReplicas(6)
	}
}

func TestKEDARefusalsAreReportedForEachObject(t *testing.T) {
	t.Parallel()
	exporter, keda := startWithBacklog(t)
	// Each value is a setting, its value, and the text that the error must have.
	mistakes := map[string][3]string{
		"key":        {"targetwait", "30s", "targetwait"},
		"value":      {"maxWorkers", "many", "many"},
		"pool":       {"pool", "missing", "missing"},
		"connection": {"connection", "other", "other"},
	}
	const pollCount = 10
	for name, mistake := range mistakes {
		for range pollCount {
			reading, err := keda.Trigger(name, mistake[0], mistake[1]).Read()
			assert.Positive(t, reading.Target, "%s: KEDA reports only an error that follows a valid spec", name)
			assert.Equal(t, codes.InvalidArgument, status.Code(err))
			assert.ErrorContains(t, err, mistake[2])
		}
	}
	read(t, keda.Trigger("valid", "queues", "mail"))

	body, err := testenv.Get(exporter.URL + api.QueuesPath)
	require.NoError(t, err)
	var overview api.Overview
	require.NoError(t, json.Unmarshal([]byte(body), &overview))
	require.Len(t, overview.Pools, len(mistakes)+1)
	for _, refused := range overview.Pools[:len(mistakes)] {
		assert.True(t, refused.Refused)
		assert.Contains(t, refused.Error, mistakes[strings.TrimPrefix(refused.Name, "default/")][2])
	}
	exporter.UntilMetric(float64(len(mistakes)), "laravel_queue_pool_refused")
	exporter.UntilMetric(float64(len(mistakes)*pollCount), "laravel_queue_exporter_keda_requests_total", "method", "GetMetrics", "code", "InvalidArgument")
	require.NoError(t, exporter.Stop())
	for name := range mistakes {
		assert.Equal(t, 1, strings.Count(exporter.Output(), "namespace=default name="+name+" "), name)
	}
}

func TestKEDAStreamsAreCountedButAreNotPolls(t *testing.T) {
	t.Parallel()
	exporter, keda := startWithBacklog(t)
	trigger := keda.Trigger("worker", "queues", "mail")
	read(t, trigger)
	const timestamp = "laravel_queue_pool_last_request_timestamp_seconds"
	polledAt, found := exporter.Scrape().Value(timestamp, "pool", "default/worker")
	require.True(t, found)

	trigger.Watch().Wake()
	trigger.CreateHPA().StartSpecStream()
	exporter.UntilMetric(2, "laravel_queue_exporter_keda_open_streams")
	untilSampled(exporter)
	exporter.UntilMetric(polledAt, timestamp)
}
