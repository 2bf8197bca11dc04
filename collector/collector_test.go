package collector

import (
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

type fixedMonitor struct {
	snapshots []*queue.Snapshot
	pools     []monitor.Report
}

func (m *fixedMonitor) View() queue.View        { return queue.View{Now: noon, Snapshots: m.snapshots} }
func (m *fixedMonitor) Pools() []monitor.Report { return m.pools }

func redisWith(queues ...*queue.State) *queue.Snapshot {
	return &queue.Snapshot{Connection: "redis", Driver: queue.Redis, At: noon.Add(-time.Second), MaxAge: 15 * time.Second, Queues: queues}
}

func busyQueue(name string) *queue.State {
	return &queue.State{
		ID:      queue.ID{Connection: "redis", Prefix: "laravel-database-", Name: name},
		Pending: 120, Due: 3, Delayed: 40, Reserved: 4, Expired: 1,
		Oldest:       queue.Oldest{Since: noon.Add(-42500 * time.Millisecond), Basis: queue.Measured},
		HeadAttempts: 2,
		Throughput:   queue.Throughput{Basis: queue.Measured, Enqueued: 1168, Finished: 1000, Released: 7, Failed: 2, FailedKnown: true, Expired: 1},
		RuntimeBasis: queue.Estimated,
		Classes: []queue.Class{
			{Name: `App\Jobs\Resize`, Runtime: 2.5, Basis: queue.Measured, Backlog: 250},
			{Name: `App\Jobs\New`, Runtime: 1, Basis: queue.Assumed, Backlog: 24},
		},
		Backlog: 274, Wait: 68.5, Workers: 4, WorkersNeeded: 9, Target: time.Minute, Pause: queue.NotPaused,
	}
}

func textOf(t testing.TB, c *Collector) string {
	var text strings.Builder
	require.NoError(t, c.WriteText(&text))
	return text.String()
}

// metricsOf also checks what Prometheus would refuse: bad text, and a series given twice.
func metricsOf(t testing.TB, c *Collector) testenv.Metrics {
	text := textOf(t, c)
	require.True(t, utf8.ValidString(text))
	metrics, err := testenv.ParseMetrics(text)
	require.NoError(t, err)
	seen := map[string]bool{}
	for _, series := range metrics {
		key := fmt.Sprintf("%s%q", series.Name, series.Labels)
		require.False(t, seen[key], key)
		seen[key] = true
	}
	return metrics
}

func everyKindOfState() *fixedMonitor {
	unreadable := busyQueue("unreadable")
	unreadable.Err = errors.New("WRONGTYPE")
	redis := redisWith(busyQueue("default"), unreadable)
	redis.Took, redis.Samples, redis.FailedSamples = 3*time.Millisecond, 600, 2
	redis.Store = queue.Store{Discovered: true, Tracking: true, SkippedQueues: 5, Commands: 9000, PayloadBytes: 1 << 20, UnreadablePayloads: 6}
	redis.Annotators = map[string]error{"horizon": nil, "pauses": errors.New("refused")}
	redis.Horizon = []queue.Horizon{runningHorizon()}

	sqs := redisWith(&queue.State{ID: queue.ID{Name: "exports"}, Pending: 5, RuntimeBasis: queue.Assumed, Backlog: 5, Target: time.Hour})
	sqs.Connection, sqs.Driver = "sqs", queue.SQS
	down := redisWith(busyQueue("default"))
	down.Connection, down.Err = "down", errors.New("refused")
	stale := redisWith(busyQueue("default"))
	stale.Connection, stale.At = "stale", noon.Add(-16*time.Second)
	starting := &queue.Snapshot{Connection: "starting", Driver: queue.Database, Err: queue.ErrNotSampled}

	return &fixedMonitor{
		snapshots: []*queue.Snapshot{redis, sqs, down, stale, starting},
		pools: []monitor.Report{
			{Name: "mail", Err: monitor.ErrUnknown},
			{Name: "shop/worker", RequestedAt: time.Unix(1_772_366_395, 0), Workers: 9, Terms: []demand.Term{{Name: "backlog", Workers: 6.85}}},
		},
	}
}

func TestGoldenFile(t *testing.T) {
	const golden = "testdata/metrics.txt"
	got := textOf(t, New(Options{Monitor: everyKindOfState()}))
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(got), 0o600))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, string(want), got)
}

func TestUnknownHasNoSeries(t *testing.T) {
	metrics := metricsOf(t, New(Options{Monitor: everyKindOfState()}))
	for _, connection := range []string{"down", "stale", "starting"} {
		assert.Equal(t, 0.0, valueOf(t, metrics, "laravel_queue_up", "connection", connection))
		assert.Empty(t, metrics.Select("laravel_queue_jobs", "connection", connection))
	}
	assert.Empty(t, metrics.Select("laravel_queue_jobs", "queue", "unreadable"))
	assert.Empty(t, metrics.Select("laravel_queue_pool_workers_needed", "pool", "mail"))
	assert.Empty(t, metrics.Select("laravel_queue_condition", "connection", "sqs", "condition", "paused"))
	for _, name := range []string{"oldest_job_age_seconds", "jobs_finished_total", "jobs_failed_total"} {
		assert.Empty(t, metrics.Select("laravel_queue_"+name, "connection", "sqs"))
		assert.Len(t, metrics.Select("laravel_queue_"+name, "connection", "redis"), 1)
	}
}

func valueOf(t testing.TB, metrics testenv.Metrics, name string, labels ...string) float64 {
	t.Helper()
	value, found := metrics.Value(name, labels...)
	require.True(t, found, "%s%q", name, labels)
	return value
}

func TestResponseIsCompressedOnRequestAndPassesPromtool(t *testing.T) {
	c := New(Options{Monitor: everyKindOfState()})
	plain := httptest.NewRecorder()
	c.ServeHTTP(plain, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	assert.Contains(t, plain.Header().Get("Content-Type"), "text/plain; version=0.0.4")
	assert.Contains(t, plain.Body.String(), "laravel_queue_exporter_build_info{")
	lint := testenv.Command(t, "promtool", "check", "metrics")
	lint.Stdin = plain.Body
	assert.Empty(t, testenv.Run(t, lint))

	compressed := httptest.NewRecorder()
	c.ServeHTTP(compressed, gzipRequest())
	reader, err := gzip.NewReader(compressed.Body)
	require.NoError(t, err)
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Contains(t, string(text), textOf(t, c))
}

func gzipRequest() *http.Request {
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	request.Header.Set("Accept-Encoding", "gzip")
	return request
}

func FuzzNamesNeverFailAScrapeOrCollide(f *testing.F) {
	f.Add("caf\xe9", "caf\xe8")
	f.Add("caf\xe9", `caf\xe9`)
	f.Add("caf\xe9", "caf\\xe9\ufffd")
	f.Add("a\"} 1\nevil{b=\"", `back\slash\`)
	f.Add("\x00\r", "почта")
	f.Fuzz(func(t *testing.T, a, b string) {
		m := &fixedMonitor{snapshots: []*queue.Snapshot{redisWith(busyQueue(a), busyQueue(b))}}
		if a == b {
			m.snapshots[0].Queues = m.snapshots[0].Queues[:1]
		}
		metrics := metricsOf(t, New(Options{Monitor: m}))
		assert.Len(t, metrics.Select("laravel_queue_workers"), len(m.snapshots[0].Queues))
		if !strings.ContainsRune(a, utf8.RuneError) {
			assert.Len(t, metrics.Select("laravel_queue_workers", "queue", a), 1, "valid names stay as they are")
		}
	})
}

func TestDocsListEveryMetric(t *testing.T) {
	page, err := os.ReadFile("../docs/metrics.md")
	require.NoError(t, err)
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(laravel_\\w+)` \\| (\\w+) \\| ([^|]*)\\|").FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, fmt.Sprint(row[1], " ", row[2], regexp.MustCompile(`\w+`).FindAllString(row[3], -1)))
	}
	want := []string{"laravel_queue_exporter_build_info gauge[version revision branch goversion goos goarch tags]"}
	shorthand := strings.NewReplacer("[connection prefix queue", "[Q", "[connection prefix horizon_prefix master supervisor", "[S",
		"[connection prefix horizon_prefix", "[H")
	for _, f := range allFamilies() {
		want = append(want, shorthand.Replace(fmt.Sprint(f.name, " ", f.kind, f.labels)))
	}
	assert.ElementsMatch(t, want, documented)
}

func BenchmarkScrape(b *testing.B) {
	for _, c := range []struct{ queues, maxQueues int }{{10, 0}, {1000, 0}, {10_000, 0}, {10_000, 10_000}} {
		b.Run(fmt.Sprintf("queues=%d/cap=%d", c.queues, c.maxQueues), func(b *testing.B) {
			collector := New(Options{Monitor: &fixedMonitor{snapshots: []*queue.Snapshot{redisWith(tenants(c.queues)...)}}, MaxQueues: c.maxQueues})
			b.ReportAllocs()
			for b.Loop() {
				collector.ServeHTTP(httptest.NewRecorder(), gzipRequest())
			}
		})
	}
}
