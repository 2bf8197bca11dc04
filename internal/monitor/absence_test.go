package monitor_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// fakeSource reports pending jobs by prefix and name, and evidence as a test sets it.
type fakeSource struct {
	pending  map[[2]string]int64
	evidence queue.Evidence
	horizon  []queue.Horizon
	fixed    []string
	err      error
}

func newFakeSource(fixedPrefixes ...string) *fakeSource {
	return &fakeSource{pending: map[[2]string]int64{}, fixed: fixedPrefixes}
}

func (s *fakeSource) setPending(prefix, name string, jobCount int64) {
	s.pending[[2]string{prefix, name}] = jobCount
}

func (s *fakeSource) Sample(_ context.Context, request source.Request) (*source.Sample, error) {
	sample := &source.Sample{Horizon: s.horizon}
	sample.Store = queue.Store{Evidence: s.evidence, Discovered: true, Prefixes: s.fixed, Fixed: s.fixed != nil}
	for key, jobCount := range s.pending {
		id := queue.ID{Prefix: key[0], Name: key[1]}
		sample.Queues = append(sample.Queues, queue.Observation{ID: id, At: request.Now, Pending: jobCount})
		if s.fixed == nil {
			sample.Prefixes = append(sample.Prefixes, id.Prefix)
		}
	}
	return sample, s.err
}

func (*fakeSource) Close() error { return nil }

// steppedMonitor is a monitor whose clock and samples the test drives.
type steppedMonitor struct {
	*monitor.Monitor
	t     *testing.T
	clock *testenv.Clock
}

func newSteppedMonitor(t *testing.T, connections ...monitor.Connection) *steppedMonitor {
	m := &steppedMonitor{t: t, clock: testenv.NewClock(time.Unix(1_800_000_000, 0))}
	m.Monitor = monitor.New(monitor.Options{Connections: connections, Now: m.clock.Now})
	m.advance(time.Second)
	return m
}

func (m *steppedMonitor) advance(duration time.Duration) {
	m.clock.Advance(duration)
	m.Step(m.t.Context())
}

// getReport asks for the pool whose settings alternate between key and value.
func (m *steppedMonitor) getReport(settings ...string) (monitor.Report, error) {
	values := map[string]string{"metric": "jobs", "target": "1"}
	for i := 0; i < len(settings); i += 2 {
		values[settings[i]] = settings[i+1]
	}
	p, err := pool.Parse(values, nil)
	require.NoError(m.t, err)
	return m.Ask(m.t.Context(), monitor.Caller{}, p)
}

func (m *steppedMonitor) assertJobs(expected float64, settings ...string) {
	m.t.Helper()
	report, err := m.getReport(settings...)
	if assert.NoError(m.t, err, settings) {
		assert.InDelta(m.t, expected, report.Value, 0, settings)
	}
}

func (m *steppedMonitor) assertUnknown(expectedText string, settings ...string) {
	m.t.Helper()
	_, err := m.getReport(settings...)
	assert.ErrorIs(m.t, err, monitor.ErrUnknown, settings)
	assert.ErrorContains(m.t, err, expectedText, settings)
}

func TestInferredLocationNeedsASignOfUse(t *testing.T) {
	for name, showUse := range map[string]func(*fakeSource){
		"a job in another queue": func(s *fakeSource) { s.setPending("", "other", 1) },
		"a used id counter":      func(s *fakeSource) { s.evidence.InUse = true },
		"Horizon":                func(s *fakeSource) { s.horizon = []queue.Horizon{{Prefix: "horizon:"}} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newFakeSource()
			s.evidence.Location = "db 0 at cache:6379"
			m := newSteppedMonitor(t, monitor.Connection{Name: "redis", Driver: queue.Redis, Source: s, LocationInferred: true})
			m.assertUnknown("db 0 at cache:6379", "queues", "mail")
			m.assertUnknown("--redis.url", "queues", "tenant.*")
			assert.ErrorIs(t, m.View().Snapshots[0].Queues[0].Err, queue.ErrUnconfirmed, "its metrics are absent too")
			m.assertJobs(0, "queues", "reports", "prefix", "shop_")

			showUse(s)
			m.advance(time.Second)
			m.assertJobs(0, "queues", "mail")
			m.assertJobs(0, "queues", "tenant.*")
			for _, q := range m.View().Snapshots[0].Queues {
				assert.NoError(t, q.Err)
			}
		})
	}
}

func TestConflictMakesOnlyAnUnseenQueueUnknown(t *testing.T) {
	s := newFakeSource("")
	s.setPending("", "default", 1)
	s.setPending("", "mail", 0) // reported, as a wanted queue is by some stores, but never with a job
	for _, name := range []string{"default", "mail", "reports"} {
		s.evidence.Conflicts = append(s.evidence.Conflicts, queue.Conflict{Kind: queue.OtherTable, Queue: name, Found: "shop_jobs has its jobs", Fix: "set the table"})
	}
	m := newSteppedMonitor(t, monitor.Connection{Name: "database", Driver: queue.Database, Source: s})
	m.assertJobs(1, "queues", "default,mail,reports")

	s.setPending("", "default", 0)
	m.advance(time.Second)
	m.assertJobs(0, "queues", "default,absent,def*")
	for _, queues := range []string{"mail", "reports", "default,reports", "*", "rep*"} {
		m.assertUnknown("shop_jobs has its jobs; set the table", "queues", queues)
	}

	s.setPending("", "mail", 2)
	m.advance(time.Second)
	m.assertJobs(2, "queues", "mail")
	s.evidence.Conflicts = nil
	m.advance(time.Second)
	m.assertJobs(0, "queues", "reports")
}

func TestAnotherPrefixConflictsUntilOursIsConfirmed(t *testing.T) {
	certain := []queue.LaravelConnection{{Name: "redis", Certain: true}}
	for name, c := range map[string]struct {
		connection                  monitor.Connection
		zeroWhileIdle, zeroOnceUsed bool
	}{
		"REDIS_PREFIX":             {connection: monitor.Connection{PrefixesInferred: true}},
		"--redis.prefix":           {zeroOnceUsed: true},
		"the cached configuration": {monitor.Connection{Laravel: certain}, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFakeSource("shop_")
			s.evidence.Conflicts = []queue.Conflict{{Kind: queue.OtherPrefix, Queue: "mail", Prefix: "blog_"}}
			c.connection.Driver = queue.Redis
			c.connection.Source = s
			m := newSteppedMonitor(t, c.connection)
			_, err := m.getReport("queues", "mail")
			assert.Equal(t, c.zeroWhileIdle, err == nil, err)
			s.setPending("shop_", "default", 1)
			m.advance(time.Second)
			_, err = m.getReport("queues", "mail")
			assert.Equal(t, c.zeroOnceUsed, err == nil, err)
		})
	}
}

func TestMistypedTriggerPrefixIsUnknown(t *testing.T) {
	s := newFakeSource()
	s.setPending("shop_", "default", 5)
	s.setPending("blog_", "posts", 1)
	m := newSteppedMonitor(t, monitor.Connection{Driver: queue.Redis, Source: s})
	m.assertUnknown(`under prefix "shop_"`, "queues", "default", "prefix", "shpo_")
	m.assertJobs(0, "queues", "default", "prefix", "blog_")
}

func TestApplicationNameChoosesAmongPrefixes(t *testing.T) {
	s := newFakeSource()
	s.setPending("staging_", "default", 7)
	s.setPending("staging_", "mail", 1)
	m := newSteppedMonitor(t, monitor.Connection{Driver: queue.Redis, Source: s, ApplicationPrefixes: []string{"shop-", "shop_"}})
	m.assertJobs(7, "queues", "default") // The configuration may state a prefix of its own.

	s.setPending("shop_", "default", 2)
	m.advance(time.Second)
	m.assertJobs(2, "queues", "default")
	m.assertJobs(2, "queues", "*")
	m.assertJobs(7, "queues", "default", "prefix", "staging_")
	m.assertUnknown(`under prefix "staging_"`, "queues", "mail")

	s.setPending("staging_", "mail", 0)
	m.advance(queue.ConflictMemory)
	m.assertJobs(0, "queues", "mail")
}

func TestEmptiedPrefixIsSupersededByItsSuccessor(t *testing.T) {
	s := newFakeSource()
	s.setPending("old_", "default", 1)
	m := newSteppedMonitor(t, monitor.Connection{Driver: queue.Redis, Source: s})
	s.setPending("old_", "default", 0)
	s.setPending("new_", "default", 500)
	m.advance(time.Second)
	m.assertJobs(500, "queues", "default")

	s.setPending("old_", "default", 1)
	m.advance(time.Second)
	s.setPending("old_", "default", 0)
	m.advance(time.Second)
	_, err := m.getReport("queues", "default")
	assert.ErrorIs(t, err, monitor.ErrInvalid, "both are in use")
	m.advance(30 * time.Second)
	m.assertJobs(500, "queues", "default")
}

func TestSupervisorOnAnUnknownConnectionConflicts(t *testing.T) {
	s := newFakeSource("shop_")
	s.horizon = []queue.Horizon{{QueuePrefix: "shop_", Tied: true, Pools: []queue.HorizonPool{
		{Connection: "rabbitmq", Queues: []string{"default"}},
		{Connection: "redis", Queues: []string{"mail"}},
		{Connection: "redis-long", Queues: []string{"reports", "exports"}},
	}}}
	m := newSteppedMonitor(t, monitor.Connection{Driver: queue.Redis, Source: s})
	m.assertJobs(0, "queues", "mail")
	m.assertUnknown(`"redis-long"`, "queues", "exports")

	s.horizon = nil // The pool has no pod.
	s.setPending("shop_", "reports", 1)
	m.advance(time.Second)
	m.assertJobs(0, "queues", "exports")
	m.assertUnknown(`"rabbitmq"`, "queues", "default")
}

func TestPoolWithoutQueuesTakesTheDefaultQueue(t *testing.T) {
	s := newFakeSource("")
	s.setPending("", "mail", 3)
	s.setPending("", "reports", 4)
	m := newSteppedMonitor(t, monitor.Connection{Name: "redis", Driver: queue.Redis, Source: s, Laravel: []queue.LaravelConnection{
		{Name: "redis", DefaultQueue: "{mail}"}, {Name: "redis-long", DefaultQueue: "reports"},
	}})
	m.assertJobs(3)
	m.assertJobs(4, "connection", "redis-long")
	m.assertJobs(0, "queues", "default")

	m = newSteppedMonitor(t, monitor.Connection{Driver: queue.Redis, Source: s})
	m.assertUnknown(`"mail", which no pool names`)
	m.assertJobs(7, "queues", "mail,reports")
	m.advance(time.Second)
	m.assertJobs(0)
}

func TestOptionalStoreAppearsWithItsFirstJob(t *testing.T) {
	database, redis := newFakeSource(""), newFakeSource("shop_")
	database.setPending("", "default", 1)
	redis.err = errors.New("connection refused")
	m := newSteppedMonitor(t,
		monitor.Connection{Name: "database", Driver: queue.Database, Source: database, Default: true},
		monitor.Connection{Name: "redis", Driver: queue.Redis, Source: redis, Optional: true, LocationInferred: true, PrefixesInferred: true})
	for range 2 {
		assert.Len(t, m.View().Snapshots, 1)
		m.assertJobs(0, "queues", "mail")
		redis.err = nil
		m.advance(time.Second)
	}

	m.assertUnknown("no sign of a Laravel queue", "queues", "mail", "connection", "redis")

	database.setPending("", "default", 0)
	redis.setPending("shop_", "mail", 500)
	redis.setPending("shop_", "default", 9)
	m.advance(time.Second)
	assert.Len(t, m.View().Snapshots, 2)
	m.assertJobs(500, "queues", "mail")
	m.assertJobs(0, "queues", "default")
	m.assertJobs(9, "queues", "default", "connection", "redis")
	m.assertUnknown(`"mail" has jobs in connection "redis"`, "queues", "*")

	redis.err = errors.New("connection refused")
	m.advance(time.Second)
	m.assertUnknown("connection refused", "queues", "mail")
}

func TestStoresOfOneCachedConfigurationAreToldApart(t *testing.T) {
	first, second := newFakeSource(""), newFakeSource("")
	first.evidence.Conflicts = []queue.Conflict{{Kind: queue.OtherTable, Queue: "default"}}
	second.setPending("", "default", 5)
	m := newSteppedMonitor(t,
		monitor.Connection{Name: "database", Driver: queue.Database, Source: first, Laravel: []queue.LaravelConnection{{Name: "jobs", Certain: true}}},
		monitor.Connection{Name: "database-2", Driver: queue.Database, Source: second, Laravel: []queue.LaravelConnection{{Name: "database", Certain: true}}})
	m.advance(time.Second)
	m.assertJobs(0, "queues", "default", "connection", "jobs")
	m.assertJobs(5, "queues", "default", "connection", "database-2")
	_, err := m.getReport("queues", "default", "connection", "database")
	assert.ErrorIs(t, err, monitor.ErrInvalid)
}
