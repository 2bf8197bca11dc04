// Package horizon_test drives the whole pipeline, from a real Redis to the
// metrics page, on a clock of its own. Nothing runs in the background, so
// the stopwatch for short jobs is left to test/accuracy.
package horizon_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/collector"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/doctor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/horizon"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/pause"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/keyscan"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// world is a Redis, the application that writes to it, and an exporter.
type world struct {
	*testing.T
	redis *testenv.Redis
	clock *testenv.Clock
	blind bool // the exporter does without client tracking

	// Each of these acts whenever the clock has moved.
	crews   []*crew
	feeds   []func()
	masters map[*testenv.Horizon][]testenv.Master

	monitor *monitor.Monitor
	doctor  *doctor.Doctor
	scanner *keyscan.Scanner
	page    http.Handler
	metrics testenv.Metrics // of the last sample; nil until asked for
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{
		T: t, redis: testenv.StartRedis(t), clock: testenv.NewClock(time.UnixMilli(1_800_000_000_300)),
		masters: map[*testenv.Horizon][]testenv.Master{},
	}
}

// replay replaces all keys with a capture's, and moves the clock to it.
func (w *world) replay(name string) *testenv.Capture {
	capture := testenv.LoadCapture(w, name)
	w.redis.Do("flushall")
	w.redis.Replay(capture)
	w.clock.Advance(capture.Now().Sub(w.clock.Now()))
	return capture
}

// start starts an exporter that knows nothing, lets it search, and takes a sample.
func (w *world) start(horizonPrefixes ...string) { w.startAt(w.redis.Options(), horizonPrefixes) }

func (w *world) startAt(server redisconn.Options, horizonPrefixes []string) {
	conn := testenv.Connect(w, server)
	cache := w.redis.Options()
	cache.DB = 1
	w.scanner = keyscan.New(conn)
	queues := redis.New(redis.Options{Conn: conn, Scanner: w.scanner, Now: w.clock.Now, NoTracking: w.blind})
	w.Cleanup(func() { _ = queues.Close() })
	cfg := &config.Config{Connections: []config.Connection{{Name: "redis", Driver: queue.Redis, Redis: &config.Redis{Server: server}}}}
	w.monitor, w.doctor = doctor.Attend(cfg, monitor.Options{Now: w.clock.Now, Connections: []monitor.Connection{{
		Name: "redis", Driver: queue.Redis,
		Source: queues,
		Annotators: []source.Annotator{
			horizon.New(horizon.Options{Conn: conn, Scanner: w.scanner, Shared: true, Prefixes: horizonPrefixes}),
			pause.New(pause.Options{
				Store: pause.NewRedisStore(pause.Location{Conn: testenv.Connect(w, cache)}), SharesRedisPrefix: true,
				Resolver: attribution.New(attribution.Options{Driver: queue.Redis, Connections: []queue.LaravelConnection{{Name: "redis"}}}),
			}),
		},
	}}})
	w.page = collector.New(collector.Options{Monitor: w.monitor})
	w.beat()
	w.scan()
	w.sample()
}

// scan stands in for the search that runs in the background.
func (w *world) scan() { require.NoError(w, w.scanner.Pass(w.Context())) }

func (w *world) sample() {
	w.monitor.Step(w.Context())
	w.metrics = nil
	require.NoError(w, w.monitor.View().Snapshots[0].Err)
}

func (w *world) beat() {
	for h, masters := range w.masters {
		h.Beat(masters...)
	}
}

// run lets seconds pass, with a sample after each.
func (w *world) run(seconds int) {
	for range seconds {
		w.work(time.Second)
		w.sample()
	}
}

// work lets time pass without a sample.
func (w *world) work(while time.Duration) {
	const step = 100 * time.Millisecond
	for range while / step {
		w.clock.Advance(step)
		for _, feed := range w.feeds {
			feed()
		}
		for _, c := range w.crews {
			c.workUntil(w.clock.Now())
		}
	}
	w.beat()
}

func (w *world) queue(name string) *testenv.Queue {
	q := w.redis.Queue(name)
	q.Now, q.RetryAfter = w.clock.Now, time.Hour
	return q
}

func (w *world) horizon(prefix string) *testenv.Horizon {
	h := testenv.NewHorizon(w, w.redis.Client, prefix)
	h.Now = w.clock.Now
	return h
}

// supervise keeps a master with one supervisor alive.
func (w *world) supervise(h *testenv.Horizon, master string, processes map[string]int) {
	w.masters[h] = append(w.masters[h], testenv.Master{Name: master, Supervisors: []testenv.Supervisor{{Processes: processes}}})
}

func (w *world) scrape() testenv.Metrics {
	if w.metrics == nil {
		recorder := httptest.NewRecorder()
		w.page.ServeHTTP(recorder, httptest.NewRequestWithContext(w.Context(), http.MethodGet, "/metrics", nil))
		var err error
		w.metrics, err = testenv.ParseMetrics(recorder.Body.String())
		require.NoError(w, err)
	}
	return w.metrics
}

// series takes a name without laravel_queue_, or one of Horizon's without laravel_.
func (w *world) series(name string, labels ...string) testenv.Metrics {
	if !strings.HasPrefix(name, "horizon_") {
		name = "queue_" + name
	}
	return w.scrape().Select("laravel_"+name, labels...)
}

// value sums series that must exist.
func (w *world) value(name string, labels ...string) (sum float64) {
	w.Helper()
	series := w.series(name, labels...)
	require.NotEmpty(w, series, "%s%q", name, labels)
	for _, s := range series {
		sum += s.Value
	}
	return sum
}

func (w *world) expect(want float64, name string, labels ...string) {
	w.Helper()
	w.expectNear(want, 0, name, labels...)
}

func (w *world) expectNear(want, delta float64, name string, labels ...string) {
	w.Helper()
	assert.InDelta(w, want, w.value(name, labels...), delta+1e-6, "%s%q", name, labels)
}

func (w *world) basis(quantity string) string {
	w.Helper()
	series := w.series("estimate_info", "quantity", quantity)
	require.Len(w, series, 1)
	return series[0].Labels["basis"]
}

// ask is a KEDA trigger's question.
func (w *world) ask(queues string) monitor.Report {
	w.Helper()
	p, err := pool.ParseTrigger(map[string]string{"queues": queues}, nil)
	require.NoError(w, err)
	report, err := w.monitor.Ask(w.Context(), monitor.Caller{Namespace: "shop", Name: queues}, p)
	require.NoError(w, err)
	w.metrics = nil
	return report
}

var (
	tiny   = testenv.Job{Class: `App\Jobs\Tiny`}
	quick  = testenv.Job{Class: `App\Jobs\Quick`}
	steady = testenv.Job{Class: `App\Jobs\Steady`}
	heavy  = testenv.Job{Class: `App\Jobs\Heavy`}
	huge   = testenv.Job{Class: `App\Jobs\Huge`}

	runtimes = map[string]time.Duration{
		"Tiny": 5 * time.Millisecond, "Quick": 200 * time.Millisecond, "Steady": 2 * time.Second, "Heavy": time.Minute, "Huge": 10 * time.Minute,
	}
)

// jobQueue is a queue with or without Horizon.
type jobQueue interface {
	Push(n int, job testenv.Job)
	Pop() string
	Delete(reserved string)
}

// crew is some workers on one queue. With no workers left it still finishes what it holds.
type crew struct {
	queue    jobQueue
	clock    *testenv.Clock
	workers  int
	running  []run // first to end first
	finished float64
}

type run struct {
	payload string
	ends    time.Time
}

func (w *world) employ(workers int, q jobQueue) *crew {
	c := &crew{queue: q, clock: w.clock, workers: workers}
	w.crews = append(w.crews, c)
	return c
}

// workUntil turns the clock back to each job's end, so that it takes exactly its class's runtime.
func (c *crew) workUntil(now time.Time) {
	for len(c.running) > 0 && !c.running[0].ends.After(now) {
		c.clock.Advance(c.running[0].ends.Sub(c.clock.Now()))
		c.queue.Delete(c.running[0].payload)
		c.running, c.finished = c.running[1:], c.finished+1
		c.take()
	}
	c.clock.Advance(now.Sub(c.clock.Now()))
	c.take()
}

func (c *crew) take() {
	for len(c.running) < c.workers {
		payload := c.queue.Pop()
		if payload == "" {
			return
		}
		for class, runtime := range runtimes {
			if strings.Contains(payload, `Jobs\\`+class) {
				c.running = append(c.running, run{payload, c.clock.Now().Add(runtime)})
			}
		}
		slices.SortStableFunc(c.running, func(a, b run) int { return a.ends.Compare(b.ends) })
	}
}

// eachWay runs a test on the queue named default, with Horizon and without.
func eachWay(t *testing.T, test func(w *world, q jobQueue, withHorizon bool)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		w := newWorld(t)
		test(w, w.queue("default"), false)
	})
	t.Run("Horizon", func(t *testing.T) {
		w := newWorld(t)
		test(w, w.horizon(testenv.HorizonPrefix).On(w.queue("default")), true)
	})
}
