package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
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

// liveSource is one queue, "default", of a running monitor. Each regular sample reports one finished job.
type liveSource struct {
	mu           sync.Mutex
	pendingCount int64
	extraErr     error
	wake         func()
	sampleCount  int
	closed       bool
}

func (s *liveSource) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *liveSource) Run(_ context.Context, wake func()) { s.update(func() { s.wake = wake }) }

func (s *liveSource) Close() error {
	s.update(func() { s.closed = true })
	return nil
}

func (s *liveSource) Sample(_ context.Context, request source.Request) (*source.Sample, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sample := &source.Sample{Discovered: true, Prefixes: []string{""}, Fixed: true}
	id := queue.ID{Name: "default"}
	counts := queue.Counts{Pending: s.pendingCount}
	if request.Extra {
		sample.Glimpses = []source.Glimpse{{ID: id, At: request.Now, Counts: counts}}
		return sample, s.extraErr
	}
	s.sampleCount++
	sample.Queues = []queue.Observation{{ID: id, At: request.Now, Counts: counts, Flow: queue.Flow{Basis: queue.Measured, Ended: 1}}}
	return sample, nil
}

// slowAnnotator succeeds after a delay.
type slowAnnotator struct{ delay time.Duration }

func (slowAnnotator) Name() string { return "slow" }
func (slowAnnotator) Close() error { return nil }

func (a slowAnnotator) Annotate(ctx context.Context, _ time.Time, sample *source.Sample) error {
	select {
	case <-time.After(a.delay):
	case <-ctx.Done():
	}
	for i := range sample.Queues {
		sample.Queues[i].Pause = queue.NotPaused
	}
	return nil
}

func startMonitor(t *testing.T, connections ...monitor.Connection) *monitor.Monitor {
	m := monitor.New(monitor.Options{Connections: connections})
	go m.Run(t.Context())
	synctest.Wait()
	return m
}

func getPendingCount(t *testing.T, m *monitor.Monitor) int64 {
	t.Helper()
	report, err := m.Ask(t.Context(), monitor.Caller{}, pool.Default())
	require.NoError(t, err)
	return report.Queues[0].Pending
}

func TestFailedExtraSampleLeavesTheConnectionUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &liveSource{extraErr: errors.New("connection reset")}
		m := startMonitor(t, monitor.Connection{Source: s, Interval: 10 * time.Second})
		s.update(func() {
			s.pendingCount = 3
			s.wake()
		})
		synctest.Wait()
		assert.EqualValues(t, 3, getPendingCount(t, m))
		assert.Zero(t, m.View().Snapshots[0].FailedSamples)
	})
}

func TestSlowAnnotatorDoesNotDelayAWakeUp(t *testing.T) {
	for name, notified := range map[string]bool{"notified": true, "polled": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := new(liveSource)
				slow := slowAnnotator{1900 * time.Millisecond}
				m := startMonitor(t, monitor.Connection{Source: s, Annotators: []source.Annotator{slow, slow}})
				time.Sleep(8 * time.Second)
				require.Zero(t, getPendingCount(t, m))
				s.update(func() { s.pendingCount = 1 })
				if notified {
					s.update(s.wake)
					time.Sleep(time.Millisecond)
				} else {
					time.Sleep(time.Second)
				}
				for range 100 { // A sample from before the push must not undo it.
					require.EqualValues(t, 1, getPendingCount(t, m))
					time.Sleep(100 * time.Millisecond)
				}

				snapshot := m.View().Snapshots[0]
				assert.Equal(t, queue.NotPaused, snapshot.Queues[0].Pause)
				assert.Greater(t, snapshot.Samples, uint64(12))
				assert.InDelta(t, snapshot.Samples, snapshot.Queues[0].Throughput.Finished, 1, "merged samples keep their finished jobs")
			})
		})
	}
}

func TestSetConnectionsReplacesOnlyChangedSources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kept, replaced, added := new(liveSource), &liveSource{pendingCount: 1}, &liveSource{pendingCount: 2}
		keptConnection := monitor.Connection{Name: "kept", Source: kept, Optional: true}
		m := startMonitor(t, keptConnection, monitor.Connection{Name: "main", Source: replaced})
		assert.EqualValues(t, 1, getPendingCount(t, m))

		m.SetConnections([]monitor.Connection{keptConnection, {Name: "main", Source: added}})
		assert.EqualValues(t, 2, getPendingCount(t, m), "a caller waits for the first sample")
		synctest.Wait()
		replaced.update(func() { assert.True(t, replaced.closed) })
		kept.update(func() {
			assert.False(t, kept.closed)
			assert.Equal(t, 1, kept.sampleCount)
		})
	})
}

// churningSource removes the queues that a test has deleted.
type churningSource struct {
	*fakeSource
	removed []queue.ID
}

func (s *churningSource) Sample(ctx context.Context, request source.Request) (*source.Sample, error) {
	sample, err := s.fakeSource.Sample(ctx, request)
	sample.Gone = s.removed
	s.removed = nil
	return sample, err
}

func TestCachedGlobMatchesFollowQueuesAsTheyComeAndGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := &churningSource{fakeSource: newFakeSource("")}
	m := newSteppedMonitor(t, monitor.Connection{Driver: queue.Database, Source: s})
	for round := range 300 {
		for key := range s.pending {
			if random.IntN(3) == 0 {
				delete(s.pending, key)
				s.removed = append(s.removed, queue.ID{Name: key[1]})
			}
		}
		for range random.IntN(20) {
			name := fmt.Sprintf("tenant.%d.%s", random.IntN(40), []string{"mail", "sms"}[random.IntN(2)])
			if !slices.Contains(s.removed, queue.ID{Name: name}) {
				s.setPending("", name, 1)
			}
		}
		m.advance(time.Second)
		glob := []string{"*", "tenant.1*", "*.sms", "tenant.*7.*"}[round%4]
		expected := 0.0
		for key := range s.pending {
			if pool.Match(glob, key[1]) {
				expected++
			}
		}
		m.assertJobs(expected, "queues", glob)
	}
}

// BenchmarkAskGlob is one of many streams, each with its own glob, over idle queues.
func BenchmarkAskGlob(b *testing.B) {
	s := newFakeSource("")
	pools := make([]pool.Pool, 2000)
	for i := range 10_000 {
		s.setPending("", fmt.Sprintf("tenant.%d.queue%d", i/5, i%5), 0)
		pools[i/5] = pool.Default()
		pools[i/5].Queues = []string{fmt.Sprintf("tenant.%d.*", i/5)}
	}
	m := monitor.New(monitor.Options{Connections: []monitor.Connection{{Source: s}}, Now: func() time.Time { return time.Unix(1, 0) }})
	m.Step(b.Context())
	for _, p := range pools {
		_, _ = m.Ask(b.Context(), monitor.Caller{}, p)
	}
	for i := 0; b.Loop(); i++ {
		if _, err := m.Ask(b.Context(), monitor.Caller{}, pools[i%len(pools)]); err != nil {
			b.Fatal(err)
		}
	}
}
