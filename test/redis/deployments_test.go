package redis

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/pause"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

const (
	user, password = "exporter", "reader-secret"
	pauseKey       = testenv.Prefix + "laravel-cache-" + pause.QueueKeyStem + "redis:default"
)

var (
	login     = []string{"--redis.username=" + user, "--redis.password=" + password}
	twoAtWork = testenv.Master{Name: "web", Supervisors: []testenv.Supervisor{{Processes: map[string]int{"default": 2}}}}
)

// limit adds the documented user, and fails the test if that is ever refused anything.
func limit(t *testing.T, server *testenv.Redis, kinds ...string) {
	server.AddLeastUser(user, password, kinds...)
	t.Cleanup(func() { assert.Empty(t, server.ListACLRefusals()) })
}

func TestTheLeastACLCoversHorizonPausesAndDoctor(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	limit(t, server)
	server.Do("set", testenv.Prefix+"laravel-cache-session", "private")
	testenv.LoadCaptureAt(t, "horizon-failed-jobs", time.Now()).Write(t, server.Client, 0)
	server.Horizon().On(server.Queue("default")).Push(3, testenv.Job{})
	server.Horizon().KeepBeating(t, twoAtWork)
	require.NoError(t, server.DB(1).Set(t.Context(), pauseKey, "b:1;", 0).Err())
	flags := append([]string{"--redis.url=" + server.URL()}, login...)

	exporter := testenv.StartExporter(t, flags...)
	exporter.UntilMetric(1, "laravel_queue_exporter_tracking")
	exporter.UntilMetric(2, "laravel_horizon_supervisor_processes", "master", "web")
	exporter.UntilMetric(1, "laravel_queue_condition", "queue", "default", "condition", "paused")
	findings, _ := testenv.ExporterCommand(t, nil, append([]string{"doctor"}, flags...)...).CombinedOutput()
	assert.NotContains(t, string(findings), "missing-right")

	for _, command := range [][]any{{"del", testenv.Prefix + "queues:default"}, {"eval", "return 1", "0"}, {"get", testenv.Prefix + "laravel-cache-session"}} {
		assert.NotEqual(t, "OK", server.Do(append([]any{"acl", "dryrun", user}, command...)...), command)
	}
}

func TestTheLeastACLOnACluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t)
	for _, shard := range cluster.Shards {
		limit(t, shard, "server", "cluster")
	}
	for _, name := range []string{"{default}", "{mail}"} {
		testenv.NewQueue(t, cluster.Client, testenv.Prefix, name).Push(3, testenv.Job{})
	}
	exporter := testenv.StartExporter(t, append([]string{"--redis.url=" + cluster.Shards[0].URL(), "--redis.cluster"}, login...)...)
	exporter.UntilMetric(6, "laravel_queue_jobs")
	exporter.UntilMetric(1, "laravel_queue_exporter_tracking")
}

// Failovers from a dead or frozen primary are in test/faults.
func TestSentinelFailoverWithTheLeastACL(t *testing.T) {
	t.Parallel()
	group := testenv.StartSentinel(t)
	flags := append([]string{
		"--interval=200ms", "--redis.sentinel.master=" + testenv.SentinelMaster,
		"--redis.sentinel.username=" + user, "--redis.sentinel.password=" + password,
	}, login...)
	for _, server := range group.Servers {
		limit(t, server)
	}
	for _, sentinel := range group.Sentinels {
		limit(t, sentinel, "sentinel")
		flags = append(flags, "--redis.address="+sentinel.Addr)
	}
	group.Servers[0].Queue("default").Push(50, testenv.Job{})
	exporter := testenv.StartExporter(t, flags...)
	untilJobs(t, exporter, 50)

	trigger := kedaenv.Dial(t, exporter.KEDAAddr).Trigger("worker", "metric", "jobs", "target", "1")
	group.Failover().Queue("default").Push(10, testenv.Job{})
	trigger.Until("the new primary to be read", func(r kedaenv.Reading) bool {
		require.GreaterOrEqual(t, r.Value, 50.0)
		return r.Value == 60
	})
}

func TestHorizonAndTheCacheOnOtherServers(t *testing.T) {
	t.Parallel()
	queues, records, cache := testenv.StartRedis(t), testenv.StartRedis(t, "--requirepass", "one"), testenv.StartRedis(t, "--requirepass", "two")
	queues.Queue("default").Push(5, testenv.Job{})
	testenv.NewHorizon(t, records.DB(3), testenv.HorizonPrefix).KeepBeating(t, twoAtWork)
	cache.Do("set", pauseKey, "b:1;")
	exporter := testenv.StartExporter(t, "--redis.url="+queues.URL(), "--horizon.url="+strings.TrimSuffix(records.URL(), "0")+"3", "--cache.url="+cache.URL())
	exporter.UntilMetric(2, "laravel_queue_workers", "queue", "default")
	exporter.UntilMetric(1, "laravel_queue_condition", "condition", "paused")

	cache.Kill()
	metrics := exporter.UntilMetric(0, "laravel_queue_exporter_annotator_up", "annotator", "pause")
	assert.Empty(t, metrics.Select("laravel_queue_condition", "condition", "paused"))
	kedaenv.Dial(t, exporter.KEDAAddr).Trigger("worker").Until("demand", func(r kedaenv.Reading) bool { return r.Active })
}

func TestThePreviousACLStillWorks(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.AddPreviousACLUser(user, password)
	server.Horizon().On(server.Queue("default")).Push(3, testenv.Job{})
	server.Horizon().KeepBeating(t, twoAtWork)
	flags := append([]string{"--redis.url=" + server.URL()}, login...)

	exporter := testenv.StartExporter(t, flags...)
	untilJobs(t, exporter, 3)
	exporter.UntilMetric(1, "laravel_queue_exporter_tracking")
	exporter.UntilMetric(2, "laravel_queue_workers", "queue", "default")
	findings, _ := testenv.ExporterCommand(t, nil, append([]string{"doctor"}, flags...)...).CombinedOutput()
	for _, rule := range []string{"+memory|usage", "+subscribe", "&__redis__:invalidate"} {
		assert.Contains(t, string(findings), rule)
	}
}
