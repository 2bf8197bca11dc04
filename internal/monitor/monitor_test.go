package monitor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// store is a source of pending jobs by queue name. It changes only while the monitor is blocked.
type store struct {
	jobs      map[string]int64
	err       error
	hung      bool
	searching bool
	samples   int
	wanted    int
	closed    bool
}

// passes orders a test's changes before the samples that follow them.
var passes atomic.Int64

func (s *store) Sample(ctx context.Context, req source.Request) (*source.Sample, error) {
	passes.Load()
	if s.samples, s.wanted = s.samples+1, len(req.Wanted); s.hung {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	sample := &source.Sample{Discovered: !s.searching, Prefixes: []string{""}}
	for name, jobs := range s.jobs {
		sample.Queues = append(sample.Queues, queue.Observation{ID: queue.ID{Name: name}, At: req.Now, Pending: jobs})
	}
	return sample, s.err
}

func (s *store) Close() error {
	s.closed = true
	return nil
}

type brokenAnnotator struct{ calls int }

func (*brokenAnnotator) Name() string { return "side" }
func (*brokenAnnotator) Close() error { return nil }

func (a *brokenAnnotator) Annotate(ctx context.Context, _ time.Time, _ *source.Sample) error {
	a.calls++
	<-ctx.Done()
	return ctx.Err()
}

// watched is a running monitor in virtual time.
type watched struct {
	*monitor.Monitor
	t   *testing.T
	log bytes.Buffer
}

func watch(t *testing.T, connections ...monitor.Connection) *watched {
	w := &watched{t: t}
	w.Monitor = monitor.New(monitor.Options{Connections: connections, Logger: slog.New(slog.NewTextHandler(&w.log, nil))})
	ctx, cancel := context.WithCancel(context.Background())
	go w.Run(ctx)
	t.Cleanup(func() {
		cancel()
		synctest.Wait()
		for _, c := range connections {
			assert.True(t, c.Source.(*store).closed)
		}
	})
	synctest.Wait()
	return w
}

func connection(name string, s *store) monitor.Connection {
	return monitor.Connection{Name: name, Driver: queue.Redis, Source: s}
}

func pass(d time.Duration) {
	passes.Add(1)
	time.Sleep(d)
	synctest.Wait()
}

func (w *watched) askAs(caller monitor.Caller, queues string) (monitor.Report, error) {
	p := pool.Default()
	p.Queues = strings.Split(queues, ",")
	defer synctest.Wait()
	return w.Ask(w.t.Context(), caller, p)
}

func (w *watched) ask(queues string) (monitor.Report, error) {
	return w.askAs(monitor.Caller{}, queues)
}

func (w *watched) active(queues string) bool {
	report, err := w.ask(queues)
	require.NoError(w.t, err)
	return report.Active
}

func (w *watched) errOf(queues string) error {
	_, err := w.ask(queues)
	return err
}

func (w *watched) ready() bool {
	select {
	case <-w.Ready():
		return true
	default:
		return false
	}
}

func TestAnOutageIsUnknownAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{jobs: map[string]int64{"default": 0}}
		w := watch(t, connection("redis", s))
		assert.False(t, w.active("default"))
		s.err = errors.New("refused")
		pass(time.Minute)
		assert.ErrorIs(t, w.errOf("default"), monitor.ErrUnknown)
		assert.ErrorIs(t, w.errOf("unseen"), monitor.ErrUnknown)
		s.err = nil
		pass(time.Second)
		assert.False(t, w.active("default"))
		assert.Equal(t, 1, strings.Count(w.log.String(), "refused"))
	})
}

func TestDataFromAHungStoreGoesStale(t *testing.T) {
	for interval, maxAge := range map[time.Duration]time.Duration{time.Second: 15 * time.Second, 10 * time.Second: 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := &store{jobs: map[string]int64{"default": 1}}
			w := watch(t, monitor.Connection{Name: "redis", Source: s, Interval: interval})
			s.hung = true
			pass(maxAge)
			assert.True(t, w.active("default"))
			pass(time.Millisecond)
			assert.ErrorIs(t, w.errOf("default"), monitor.ErrUnknown)
		})
	}
}

func TestAQueueThatItsSourceLeavesOutGoesStaleAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{jobs: map[string]int64{"a": 0, "b": 0}}
		w := watch(t, connection("redis", s))
		delete(s.jobs, "a")
		pass(17 * time.Second)
		assert.ErrorIs(t, w.errOf("a"), monitor.ErrUnknown)
		assert.ErrorIs(t, w.errOf("*"), monitor.ErrUnknown)
		assert.False(t, w.active("b"))
	})
}

func TestOnlyWorkIsReportedUntilTheSearchEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{jobs: map[string]int64{"busy": 1, "idle": 0}, searching: true}
		w := watch(t, connection("redis", s))
		assert.True(t, w.active("busy"))
		for _, queues := range []string{"idle", "unseen", "*"} {
			assert.ErrorIs(t, w.errOf(queues), monitor.ErrUnknown, queues)
		}
		assert.False(t, w.ready())
		s.searching = false
		pass(time.Second)
		assert.True(t, w.ready())
		assert.False(t, w.active("idle,unseen,tenant.*"))
	})
}

func TestReadinessWaitsThirtySecondsAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, connection("redis", &store{hung: true}))
		assert.ErrorIs(t, w.errOf("default"), monitor.ErrUnknown, "a caller does not hang with the store")
		assert.False(t, w.ready())
		pass(30 * time.Second)
		assert.True(t, w.ready())
	})
}

func TestABrokenConnectionCostsOnlyItsOwnQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shop, blog := &store{jobs: map[string]int64{"orders": 0, "mail": 1}}, &store{jobs: map[string]int64{"posts": 0, "mail": 1}}
		w := watch(t, connection("shop", shop), connection("blog", blog))
		assert.ErrorContains(t, w.errOf("mail"), `connection "shop" with prefix "", and connection "blog"`)
		blog.hung = true
		pass(20 * time.Second)
		assert.False(t, w.active("orders"))
		assert.ErrorIs(t, w.errOf("posts"), monitor.ErrUnknown)
		assert.ErrorIs(t, w.errOf("unseen"), monitor.ErrUnknown, "it could be the broken one's")
	})
}

func TestAnIdleQueueIsNoZeroWhileAnotherConnectionMayHoldItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blog := &store{searching: true}
		w := watch(t, connection("shop", &store{jobs: map[string]int64{"mail": 0}}), connection("blog", blog))
		assert.ErrorIs(t, w.errOf("mail"), monitor.ErrUnknown)
		blog.searching = false
		pass(time.Second)
		assert.False(t, w.active("mail"))
	})
}

func TestAConnectionCanBeLimitedToNamespaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connection("shop", &store{jobs: map[string]int64{"default": 1}})
		c.Namespaces = []string{"shop"}
		w := watch(t, c)
		_, err := w.askAs(monitor.Caller{Namespace: "shop"}, "default")
		require.NoError(t, err)
		_, err = w.askAs(monitor.Caller{Namespace: "blog"}, "default")
		assert.ErrorIs(t, err, monitor.ErrForbidden)
	})
}

func TestCallersNeitherReachTheStoreNorGrowWithoutBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{jobs: map[string]int64{"default": 1}}
		w := watch(t, monitor.Connection{Name: "redis", Source: s, Interval: 30 * time.Second})
		for i := range monitor.MaxCallers + 10 {
			_, err := w.askAs(monitor.Caller{Namespace: "shop", Name: fmt.Sprint("worker", i)}, "default")
			require.NoError(t, err)
		}
		assert.Equal(t, 1, s.samples)
		assert.Len(t, w.Pools(), monitor.MaxCallers)

		invented := make([]string, monitor.MaxUnseenNames+1)
		for i := range invented {
			invented[i] = fmt.Sprint("invented", i)
		}
		require.ErrorIs(t, w.errOf(strings.Join(invented, ",")), monitor.ErrLimit)
		s.jobs["new"] = 1
		pass(30 * time.Second)
		assert.True(t, w.active("new"), "a queue that exists is never the one refused")

		pass(12 * time.Minute)
		assert.Empty(t, w.Pools())
		assert.Zero(t, s.wanted)
		assert.Len(t, w.View().Snapshots[0].Queues, 2)
	})
}

func TestAHungSideStoreDoesNotHoldUpTheQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, side := &store{jobs: map[string]int64{"default": 1}}, new(brokenAnnotator)
		c := connection("redis", s)
		c.Annotators = []source.Annotator{side}
		w := watch(t, c)
		pass(time.Minute)
		assert.True(t, w.active("default"))
		assert.Error(t, w.View().Snapshots[0].Annotators["side"])
		assert.Greater(t, s.samples, 50)
		assert.Less(t, side.calls, 6)
	})
}

func TestWaitIncludesTheQueuesAheadInACallersPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, connection("redis", &store{jobs: map[string]int64{"high": 10, "low": 5}}))
		_, err := w.askAs(monitor.Caller{Name: "worker"}, "high,low")
		require.NoError(t, err)
		pass(time.Second)
		report, err := w.ask("low,h*")
		require.NoError(t, err)
		assert.Equal(t, []float64{15, 10}, []float64{report.Queues[0].Wait, report.Queues[1].Wait})
	})
}
