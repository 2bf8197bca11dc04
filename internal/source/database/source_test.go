package database_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

const light, heavy = `App\Jobs\Light`, `App\Jobs\Heavy`

// fixture is a source on SQLite, with a clock that moves a second for each sample.
// test/stores has what differs between servers.
type fixture struct {
	*sqlenv.Database
	t      *testing.T
	clock  *testenv.Clock
	source *database.Source
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Database: sqlenv.SQLite(t).NewDatabase(t), t: t, clock: testenv.NewClock(time.Unix(1_800_000_000, 0))}
	f.Now = f.clock.Now
	f.open(database.Options{Server: f.Reader})
	return f
}

func (f *fixture) open(opts database.Options) {
	var err error
	f.source, err = database.New(opts)
	require.NoError(f.t, err)
	opened := f.source
	f.t.Cleanup(func() { _ = opened.Close() })
}

func (f *fixture) try(wanted ...source.Want) (*source.Sample, error) {
	return f.source.Sample(f.t.Context(), source.Request{Now: f.clock.Advance(time.Second), Wanted: wanted})
}

func (f *fixture) sample(wanted ...source.Want) map[string]queue.Observation {
	f.t.Helper()
	sample, err := f.try(wanted...)
	require.NoError(f.t, err)
	byName := map[string]queue.Observation{}
	for _, o := range sample.Queues {
		byName[o.ID.Name] = o
	}
	return byName
}

func jobsOf(shares []queue.Share, class string) (jobs float64) {
	for _, share := range shares {
		if share.Class == class {
			jobs += share.Jobs
		}
	}
	return jobs
}

func TestStates(t *testing.T) {
	f := newFixture(t)
	f.open(database.Options{Server: f.Reader, RetryAfter: queue.RetryAfterSettings{Override: 90 * time.Second}})
	q, start := f.Queue("default"), f.Now()
	q.Push(2, testenv.Job{Class: heavy, Timeout: 600})
	q.Pop()
	f.clock.Advance(60 * time.Second)
	q.Pop()
	f.clock.Advance(39 * time.Second)
	q.Push(5, testenv.Job{Class: light})
	q.Later(3, 11*time.Second, testenv.Job{})
	q.Later(4, 51*time.Second, testenv.Job{})
	q.Later(9, time.Hour, testenv.Job{})

	o := f.sample()["default"]
	assert.Equal(t, queue.Counts{Pending: 5, Delayed: 16, Reserved: 1, Expired: 1}, o.Counts)
	assert.Equal(t, queue.Oldest{Since: start.Add(90 * time.Second), Basis: queue.Measured}, o.Oldest, "since the reservation ran out")
	assert.Equal(t, []queue.Share{{Class: heavy, Jobs: 1}, {Class: light, Jobs: 5}}, o.Mix)
	assert.Equal(t, queue.Step{By: o.At.Add(10 * time.Second), Jobs: 3}, o.Upcoming[0])
	assert.Equal(t, []float64{0, 3, 7}, []float64{o.Upcoming.DueBy(o.At.Add(9 * time.Second)), o.Upcoming.DueBy(o.At.Add(30 * time.Second)), o.Upcoming.DueBy(o.At.Add(time.Minute))})
	require.Len(t, o.Running, 1)
	assert.Equal(t, queue.Job{ID: "2", Class: heavy, Attempts: 1, Timeout: 10 * time.Minute, Ready: start}, o.Running[0].Job)
	assert.Equal(t, start.Add(time.Minute), o.Running[0].Started)

	f.open(database.Options{Server: f.Reader, RetryAfter: queue.RetryAfterSettings{Override: time.Hour}})
	assert.Equal(t, queue.Counts{Pending: 5, Delayed: 16, Reserved: 2}, f.sample()["default"].Counts)
}

func TestAJobIsReadyWhateverTheApplicationsClockSays(t *testing.T) {
	f := newFixture(t)
	f.Now = func() time.Time { return f.clock.Now().Add(time.Minute) }
	f.Queue("ahead").Push(1, testenv.Job{})
	f.Now = f.clock.Now
	f.Queue("backdated").Later(1, -time.Hour, testenv.Job{})

	queues := f.sample()
	assert.Equal(t, queue.Counts{Pending: 1}, queues["ahead"].Counts)
	assert.InDelta(t, 1, queues["backdated"].Oldest.Age(f.Now()), 0)
}

// The copy is read only where workers can have been, so it must stay equal to the table whatever they do.
func TestCopyFollowsRandomWork(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { followRandomWork(t, seed) })
	}
}

func followRandomWork(t *testing.T, seed uint64) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(seed, 0))
	names := []string{"a", "b", "c"}
	running := map[string][]string{}
	for range 12 {
		for _, name := range names {
			f.Queue(name).Later(60, time.Duration(random.IntN(3)*random.IntN(100))*time.Second, testenv.Job{})
		}
	}
	f.source.SkipOptionalReads()
	f.sample()
	for range 60 {
		ended, released := map[string]float64{}, map[string]float64{}
		for range random.IntN(25) {
			name := names[random.IntN(len(names))]
			q, held := f.Queue(name), running[name]
			switch action := random.IntN(10); {
			case action == 0:
				q.Later(1+random.IntN(3), time.Duration(random.IntN(2)*random.IntN(20))*time.Second, testenv.Job{})
			case action < 6 || len(held) == 0:
				if id := q.Pop(); id != "" && random.IntN(20) > 0 { // a few workers die
					running[name] = append(held, id)
				}
			case action < 9:
				q.Delete(held[0])
				running[name] = held[1:]
				ended[name]++
			default:
				q.Release(held[0], time.Duration(random.IntN(2)*5)*time.Second)
				running[name] = held[1:]
				ended[name]++
				released[name]++
			}
		}
		for name, o := range f.sample() {
			require.Equal(t, f.counts(name), o.Counts)
			require.Equal(t, []any{queue.Measured, ended[name], released[name]}, []any{o.Flow.Basis, o.Flow.Ended, o.Flow.Released})
		}
	}
}

func (f *fixture) counts(name string) queue.Counts {
	count := func(condition string, at time.Time) int64 {
		return f.Number("SELECT COUNT(*) FROM jobs WHERE queue = ? AND "+condition, name, at.Unix())
	}
	now, expiry := f.Now(), f.Now().Add(-90*time.Second)
	return queue.Counts{
		Pending: count("reserved_at IS NULL AND available_at <= ?", now), Delayed: count("reserved_at IS NULL AND available_at > ?", now),
		Reserved: count("reserved_at > ?", expiry), Expired: count("reserved_at <= ?", expiry),
	}
}

func TestAuditFindsChangesMadeByHand(t *testing.T) {
	f := newFixture(t)
	f.Queue("default").Push(3000, testenv.Job{})
	f.sample()
	f.Do("DELETE FROM jobs WHERE id BETWEEN 1001 AND 1500")
	f.Do("UPDATE jobs SET queue = 'moved' WHERE id <= 10 OR id BETWEEN 2001 AND 2090")

	var discarded float64
	testenv.Until(t, "the audit to go round", func() error {
		f.clock.Advance(20 * time.Second) // The audit gets what other reads leave of the time budget, which is little under the race detector.
		queues := f.sample()
		discarded += queues["default"].Flow.Discarded
		if got := [2]int64{queues["default"].Pending, queues["moved"].Pending}; got != [2]int64{2400, 100} {
			return fmt.Errorf("pending: %v", got)
		}
		return nil
	})
	assert.InDelta(t, 590, discarded, 0, "no worker can have run a job from the middle")
}

func TestIdsThatBeginAgain(t *testing.T) {
	f := newFixture(t)
	f.Queue("default").Push(2000, testenv.Job{Class: light})
	f.sample()
	f.source.SkipOptionalReads()
	f.Do("DELETE FROM jobs; DELETE FROM sqlite_sequence")
	f.Queue("default").Push(3, testenv.Job{Class: heavy})
	f.Queue("mail").Push(4, testenv.Job{})

	queues := f.sample()
	assert.Equal(t, queue.Counts{Pending: 3}, queues["default"].Counts)
	assert.Zero(t, jobsOf(queues["default"].Mix, light))
	assert.Equal(t, queue.Counts{Pending: 4}, queues["mail"].Counts)
	assert.Zero(t, queues["default"].Flow.Ended)
}

func TestRowsThatAreCommittedLate(t *testing.T) {
	for _, late := range []int64{1, 6000} {
		t.Run(fmt.Sprint(late), func(t *testing.T) {
			f := newFixture(t)
			f.source.SkipOptionalReads()
			f.Queue("default").Later(1000, time.Hour, testenv.Job{})
			f.sample()
			// SQLite has one writer, so the rows of the open transaction stand aside.
			f.Queue("mail").Push(int(late), testenv.Job{})
			f.Do("CREATE TABLE uncommitted AS SELECT * FROM jobs WHERE queue = 'mail'")
			f.Queue("mail").Clear()
			for range 20 {
				f.passThrough("quick", 1)
				f.Queue("default").Later(50, time.Hour, testenv.Job{})
				f.sample()
			}
			f.Do("INSERT INTO jobs SELECT * FROM uncommitted")
			for range 2 {
				queues := f.sample()
				assert.Equal(t, queue.Counts{Pending: late}, queues["mail"].Counts)
				assert.Equal(t, queue.Counts{Delayed: 2000}, queues["default"].Counts)
			}
		})
	}
}

func TestClearedDelayedJobsGoAtOnce(t *testing.T) {
	f := newFixture(t)
	f.source.SkipOptionalReads()
	f.Queue("default").Push(500, testenv.Job{})
	f.Queue("later").Later(3000, time.Hour, testenv.Job{})
	f.sample()
	f.Queue("later").Clear()
	queues := f.sample()
	assert.Equal(t, queue.Counts{}, queues["later"].Counts)
	assert.Equal(t, queue.Counts{Pending: 500}, queues["default"].Counts)
}

func TestMixFindsHeavyJobsAnywhere(t *testing.T) {
	for place, before := range map[string]int{"middle": 9500, "end": 19_000} {
		t.Run(place, func(t *testing.T) {
			f := newFixture(t)
			q := f.Queue("default")
			q.Push(before, testenv.Job{Class: light})
			q.Push(1000, testenv.Job{Class: heavy})
			q.Push(19_000-before, testenv.Job{Class: light})

			first, err := f.try()
			require.NoError(t, err)
			assert.InEpsilon(t, 1000, jobsOf(first.Queues[0].Mix, heavy), 0.25)
			assert.LessOrEqual(t, first.PayloadBytes, uint64(4096*1024))

			testenv.Until(t, "the sample to grow", func() error {
				f.clock.Advance(time.Minute)
				if sample, err := f.try(); err != nil || sample.PayloadBytes < uint64(15_000*len(testenv.Payload(testenv.Job{Class: light}))) {
					return fmt.Errorf("not yet (%w)", err)
				}
				return nil
			})
			assert.InDelta(t, 1000, jobsOf(f.sample()["default"].Mix, heavy), 10)
		})
	}
}

func TestPayloadsAreReadOnceAndOnlyTheirStart(t *testing.T) {
	f := newFixture(t)
	f.Queue("default").Push(4, testenv.Job{Class: heavy, Padding: 1 << 20})
	f.Do("INSERT INTO jobs VALUES (9, 'default', x'ff00fe', 0, NULL, 0, 0)")
	f.sample()
	sample, err := f.try()
	require.NoError(t, err)
	assert.Equal(t, []queue.Share{{Class: heavy, Jobs: 4}, {Class: queue.UnknownClass, Jobs: 1}}, sample.Queues[0].Mix)
	assert.Equal(t, uint64(4*1024+3), sample.PayloadBytes)
	assert.Equal(t, uint64(1), sample.UnreadablePayloads)
}

func TestIdleQueuesAreZeroUntilForgotten(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"named", "unnamed"} {
		f.Queue(name).Push(1, testenv.Job{})
	}
	f.sample()
	f.Do("DELETE FROM jobs")
	wants := []source.Want{{Name: "named"}, {Name: "typo"}, {Name: "known", Known: true}, {Name: "tenant.*"}}
	assert.Len(t, f.sample(wants...), 3)

	f.clock.Advance(25 * time.Hour)
	sample, err := f.try(wants...)
	require.NoError(t, err)
	assert.Len(t, sample.Queues, 2)
	assert.Equal(t, []queue.ID{{Name: "unnamed"}}, sample.Gone)
}

func TestInspectEstimatesALargeTableFromItsStart(t *testing.T) {
	const rows = 200_000
	f := newFixture(t)
	f.Fill(rows, 1, testenv.Job{})
	health, err := f.source.Inspect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, rows, health.Rows)
	assert.Positive(t, health.ScanTime)
}

func TestInspect(t *testing.T) {
	f := newFixture(t)
	f.Now = func() time.Time { return time.Now().Add(time.Hour) }
	f.Queue("default").Push(1000, testenv.Job{})

	health, err := f.source.Inspect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1000, health.Rows)
	assert.InDelta(t, 3600, health.AppAhead.Seconds(), 60)
}
