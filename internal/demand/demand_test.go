package demand

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// now is between two probes of a wall.
var now = time.Date(2026, 3, 2, 12, 3, 0, 0, time.UTC)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// waiting is a queue whose jobs have just come.
func waiting(name string, jobs int64, runtime float64) *queue.State {
	return &queue.State{
		ID: queue.ID{Name: name}, Pending: jobs,
		Runtime: runtime, RuntimeBasis: queue.Measured, Backlog: float64(jobs) * runtime,
		Load: queue.Load{Arrived: now},
	}
}

func poolOf(queues ...string) pool.Pool {
	p := pool.Default()
	p.Queues = queues
	return p
}

func workers(p pool.Pool, queues ...*queue.State) int { return Evaluate(now, p, queues).Workers }

// term adds up the terms with these names.
func term(answer Answer, names ...string) (sum float64) {
	for _, t := range answer.Terms {
		if slices.Contains(names, t.Name) {
			sum += t.Workers
		}
	}
	return sum
}

// docs/scaling.md works through this one.
func TestTheWorkedExample(t *testing.T) {
	q := waiting("default", 480, 2)
	q.Reserved, q.Load = 24, queue.Load{Busy: 24, Steady: 24, Arrived: now.Add(-20 * time.Second)}
	answer := Evaluate(now, pool.Default(), []*queue.State{q})
	assert.InDelta(t, 13.6, term(answer, "load"), 0.05)
	assert.InDelta(t, 23.4, term(answer, "backlog"), 0.05)
	assert.Equal(t, 37, answer.Workers)
}

func TestEachQueueIsSizedAgainstItsOwnTarget(t *testing.T) {
	urgent, low := waiting("default", 10, 1), waiting("low", 1000, 1)
	urgent.Target, low.Target = 10*time.Second, time.Hour
	p := poolOf("default", "low")
	assert.Equal(t, []int{1, 1, 2}, []int{ForQueue(now, urgent), ForQueue(now, low), workers(p, urgent, low)})

	p.TargetWait = 10 * time.Second
	assert.Greater(t, workers(p, urgent, low), 60, "a pool's target stands for all of its queues")
}

func TestAQueueIsClearedInTimeForThoseBehindIt(t *testing.T) {
	bulk, mail := waiting("bulk", 1000, 1), waiting("mail", 1, 1)
	bulk.Target, mail.Target = time.Hour, time.Minute
	assert.Equal(t, 1, workers(poolOf("mail", "bulk"), mail, bulk))
	assert.Equal(t, workers(pool.Default(), waiting("default", 1001, 1)), workers(poolOf("bulk", "mail"), bulk, mail))
}

func TestAThousandTenantsShareWorkers(t *testing.T) {
	var tenants []*queue.State
	for i := range 1000 {
		tenants = append(tenants, waiting("tenant."+strconv.Itoa(i), 2, 0.5))
	}
	assert.Equal(t, workers(pool.Default(), waiting("default", 2000, 0.5)), workers(poolOf("tenant.*"), tenants...))
}

func TestTinyJobsDoNotMultiplyTheWorkersForHeavyOnes(t *testing.T) {
	q := waiting("default", 10_200, 12_050.0/10_200)
	q.Classes = []queue.Class{{Runtime: 60, Waiting: 200, Backlog: 12_000}, {Runtime: 0.005, Waiting: 10_000, Backlog: 50}}
	assert.InDelta(t, workers(pool.Default(), waiting("default", 200, 60)), workers(pool.Default(), q), 2)
}

func TestAnOlderBacklogNeedsMoreWorkers(t *testing.T) {
	p, q := pool.Default(), waiting("default", 6000, 1)
	p.TargetWait = 10 * time.Minute
	fresh := workers(p, q)
	q.Load.Arrived = now.Add(-24 * time.Hour)
	assert.Equal(t, []int{15, 40}, []int{fresh, workers(p, q)}, "two thirds of the target, and at the worst a quarter")
}

func TestWorkersThatHaveLeftAreNotCountedOn(t *testing.T) {
	q := waiting("default", 35, 2)
	q.Reserved, q.Load = 4, queue.Load{Busy: 30, Arrived: now.Add(-time.Minute)}
	assert.Equal(t, 4, workers(pool.Default(), q))
}

func TestDelayedJobsWakeAPoolOneStartupEarly(t *testing.T) {
	q := waiting("default", 0, 2)
	q.Delayed, q.Upcoming = 1000, queue.Upcoming{{By: now.Add(20 * time.Second), Jobs: 1000}}
	p := pool.Default()
	assert.Zero(t, workers(p, q))
	p.StartupTime = 20 * time.Second
	assert.Equal(t, 49, workers(p, q))
}

func walled() *queue.State {
	q := waiting("default", 10_000, 1)
	q.Reserved, q.Load.Busy, q.Load.DownstreamLimited, q.Load.Useful = 25, 25, true, 20
	return q
}

func TestAWallHoldsDemandAndIsProbedByTheClock(t *testing.T) {
	p := pool.Default()
	noon := now.Truncate(time.Hour)
	for after, want := range map[time.Duration]int{0: 32, 59 * time.Second: 32, time.Minute: 25, 299 * time.Second: 25, 5 * time.Minute: 32} {
		for _, zone := range []*time.Location{time.UTC, time.FixedZone("", 5*3600+47*60)} {
			assert.Equal(t, want, Evaluate(noon.Add(after).In(zone), p, []*queue.State{walled()}).Workers, "%v after noon", after)
		}
	}
	p.EnforceDownstream = false
	assert.Greater(t, workers(p, walled()), 200)
}

func TestAWallHoldsOnlyItsOwnQueue(t *testing.T) {
	other := waiting("other", 4000, 1)
	assert.Equal(t, 25+workers(poolOf("*"), other), workers(poolOf("*"), walled(), other))
}

func TestJobsThatOnlyTheWallMadeLongDoNotKeepTheCrowd(t *testing.T) {
	q := walled()
	q.Reserved, q.LongRunning, q.Load.Slowed = 400, 400, 360
	assert.Equal(t, 40, workers(pool.Default(), q))
}

func TestAScaledJobAddsNothingPastALimit(t *testing.T) {
	p := pool.Default()
	p.IncludeRunning = false
	assert.Zero(t, workers(p, walled()))

	q := waiting("default", 10_000, 1)
	p.MaxWorkers = 10
	for running, want := range map[int64]int{0: 10, 7: 3, 10: 0, 12: 0} {
		q.Reserved = running
		assert.Equal(t, want, workers(p, q), "%d running", running)
	}
}

func TestScaledJobAddsNoWorkerOnceRunningJobsCoverDemand(t *testing.T) {
	p := pool.Default()
	q := waiting("default", 20, 0.5)
	require.Equal(t, 1, workers(p, q))
	p.IncludeRunning = false
	for runningCount, expected := range map[int64]int{0: 1, 1: 0, 10: 0} {
		q.Reserved = runningCount
		assert.Equal(t, expected, workers(p, q), "%d running", runningCount)
	}

	q.Reserved = 0
	q.Load.Busy = 0.8
	assert.Equal(t, 1, workers(p, q), "the worker has exited")
	q.Load.Moving = true
	assert.Zero(t, workers(p, q), "the worker is between two jobs")
}

func TestScaledJobAddsAWorkerForAShortJobBehindAnOrphanedReservation(t *testing.T) {
	p := pool.Default()
	p.IncludeRunning = false
	q := waiting("default", 1, 0.01)
	q.Reserved = 1
	q.LongRunning = 1
	assert.Equal(t, 1, workers(p, q))
}

func TestTheOtherMetrics(t *testing.T) {
	q := waiting("default", 100, 2)
	q.Reserved = 5
	p := pool.Default()
	for metric, want := range map[pool.Metric][2]float64{pool.Jobs: {105, 100}, pool.BacklogSeconds: {210, 200}} {
		p.Metric, p.Target = metric, 10
		for i, includeRunning := range []bool{true, false} {
			p.IncludeRunning = includeRunning
			assert.InDelta(t, want[i], Evaluate(now, p, []*queue.State{q}).Value, 1e-9, metric)
		}
	}
}
