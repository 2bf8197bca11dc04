// Package redis runs the exporter against the kinds of Redis that production uses.
package redis

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

func untilJobs(t *testing.T, exporter *testenv.Exporter, want float64, metadata ...string) {
	t.Helper()
	trigger := kedaenv.Dial(t, exporter.KEDAAddr).Trigger("worker", append(metadata, "metric", "jobs", "target", "1")...)
	trigger.Until("the trigger to count the jobs", func(r kedaenv.Reading) bool { return r.Value == want })
}

func TestThreeShardCluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t)
	exporter := testenv.StartExporter(t, "--redis.url="+cluster.Shards[0].URL(), "--redis.cluster")
	t.Cleanup(func() {
		for _, shard := range cluster.Shards {
			assert.NotContains(t, shard.Info("errorstats"), "errorstat_CROSSSLOT")
		}
	})

	t.Run("queues tagged by hand on different shards go by their bare names", func(t *testing.T) {
		t.Parallel()
		require.NotSame(t, cluster.ShardOf("{default}"), cluster.ShardOf("{mail}"))
		app := testenv.NewApp(t, "REDIS_CLUSTER=1", "REDIS_PREFIX=manual_", "REDIS_PORT="+strconv.Itoa(cluster.Shards[0].Port))
		app.Dispatch(testenv.Batch{Count: 3, Queue: "{default}"}, testenv.Batch{Count: 5, Queue: "{mail}"})
		for name, jobs := range map[string]float64{"default": 3, "mail": 5} {
			exporter.UntilMetric(jobs, "laravel_queue_jobs", "prefix", "manual_", "queue", name)
			untilJobs(t, exporter, jobs, "prefix", "manual_", "queues", name)
			untilJobs(t, exporter, jobs, "prefix", "manual_", "queues", "{"+name+"}")
		}

		app.StartWorkers(1, "--queue={mail}")
		exporter.UntilMetric(0, "laravel_queue_jobs", "prefix", "manual_", "queue", "mail")
		untilJobs(t, exporter, 3, "prefix", "manual_", "queues", "mail,default")
	})

	t.Run("queues tagged by Laravel", func(t *testing.T) {
		t.Parallel()
		testenv.LoadCaptureAt(t, "cluster-hash-tags", time.Now()).Write(t, cluster.Client, 0)
		for name, jobs := range map[string]float64{"default": 8, "emails": 3} {
			exporter.UntilMetric(jobs, "laravel_queue_jobs", "prefix", testenv.Prefix, "queue", name)
		}
	})

	t.Run("a tag in the prefix", func(t *testing.T) {
		t.Parallel()
		testenv.NewQueue(t, cluster.Client, "{shop}:", "default").Push(4, testenv.Job{})
		exporter.UntilMetric(4, "laravel_queue_jobs", "prefix", "{shop}:", "queue", "default")
	})

	for i, prefix := range []string{"{horizon:}", "{laravel_horizon}:"} {
		t.Run("Horizon metrics under "+prefix, func(t *testing.T) {
			t.Parallel()
			name, horizon := "watched"+strconv.Itoa(i), testenv.NewHorizon(t, cluster.Client, prefix)
			horizon.On(testenv.NewQueue(t, cluster.Client, name+"_", "{"+name+"}")).Push(2, testenv.Job{})
			horizon.KeepBeating(t, testenv.Master{Name: "web", Supervisors: []testenv.Supervisor{{Processes: map[string]int{"{" + name + "}": 3 + i}}}})

			exporter.UntilMetric(float64(3+i), "laravel_horizon_supervisor_queue_processes", "horizon_prefix", prefix)
			exporter.UntilMetric(float64(3+i), "laravel_queue_workers", "queue", name)
		})
	}
}

// ElastiCache Serverless presents itself this way.
func TestClusterWithEverySlotAtOneAddress(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(testenv.Port(t)), "--cluster-announce-ip", "127.0.0.1")
	server.Do("cluster", "addslotsrange", 0, 16383)
	server.Until("the cluster to serve", func() error { return server.Client.LLen(t.Context(), "key").Err() })
	limit(t, server)
	server.Queue("{default}").Push(3, testenv.Job{})
	for _, flag := range []string{"--redis.cluster", "--no-redis.cluster"} {
		exporter := testenv.StartExporter(t, append([]string{"--redis.url=" + server.URL(), flag}, login...)...)
		untilJobs(t, exporter, 3)
		exporter.UntilMetric(1, "laravel_queue_exporter_tracking")
	}
}
