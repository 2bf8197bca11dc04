package demand

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// dice draws pools and the states of their queues.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// between is spread evenly over the orders of magnitude.
func (d dice) between(least, most float64) float64 {
	return least * math.Pow(most/least, d.Float64())
}

func (d dice) count(most float64) int64 { return int64(d.IntN(2)) * int64(d.between(1, most)) }

func (d dice) duration(least, most float64) time.Duration { return seconds(d.between(least, most)) }

// state draws a queue that nothing holds back.
func (d dice) state(name string) *queue.State {
	q := waiting(name, 0, d.between(0.001, 600))
	q.Counts = queue.Counts{Pending: d.count(1e5), Due: d.count(100), Delayed: d.count(1000), Reserved: d.count(500), Expired: d.count(5)}
	q.Backlog, q.Target = float64(q.Runnable())*q.Runtime, d.duration(1, 3600)
	q.LongRunning = min(q.Reserved, d.count(500))
	q.Turnover = float64(q.LongRunning*int64(d.IntN(2))) / d.between(30, 600)
	q.Load.Busy = float64(q.Reserved) * d.between(0.5, 2)
	q.Load.Steady = q.Load.Busy * d.Float64()
	q.Load.Arrived = now.Add(-d.duration(0.1, 7200))
	q.Pause = queue.Pause(d.IntN(3))
	if q.Delayed > 0 {
		q.Upcoming = queue.Upcoming{{By: now.Add(d.duration(1, 600)), Jobs: q.Delayed}}
	}
	return q
}

// trouble gives a queue some of the conditions that hold demand back.
func (d dice) trouble(q *queue.State) {
	q.Churning, q.Load.Newcomer, q.RuntimeBasis = d.oneIn(4), d.oneIn(4), queue.Basis(1+d.IntN(3))
	if q.Load.DownstreamLimited = d.oneIn(4); q.Load.DownstreamLimited {
		q.Load.Useful = d.between(1, 100)
	}
	if d.oneIn(4) {
		q.WaitingSince = now.Add(-d.duration(1, 7200))
	}
}

// forAll checks a property on seeded cases. A failure names its seed.
func forAll(t *testing.T, property func(t *testing.T, d dice, p pool.Pool, queues []*queue.State)) {
	t.Parallel()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("seed %d", seed)
		}
	}()
	for seed = range 10_000 {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		p := pool.Default()
		p.Queues, p.StartupTime, p.WorkersPerReplica = nil, d.duration(1, 300), 1+d.IntN(10)
		if d.oneIn(2) {
			p.TargetWait = d.duration(0.1, 86400)
		}
		var queues []*queue.State
		for i := range 1 + d.IntN(3) {
			p.Queues = append(p.Queues, strconv.Itoa(i))
			queues = append(queues, d.state(p.Queues[i]))
		}
		if d.oneIn(3) {
			p.Queues = []string{"*"}
		}
		property(t, d, p, queues)
	}
}

func total(queues []*queue.State, of func(*queue.State) int64) (sum int) {
	for _, q := range queues {
		sum += int(of(q))
	}
	return sum
}

func emptied(queues []*queue.State) []*queue.State {
	var empty []*queue.State
	for _, q := range queues {
		e := *q
		e.Pending, e.Due, e.Expired, e.Backlog = 0, 0, 0, 0
		empty = append(empty, &e)
	}
	return empty
}

func TestAPoolIsActiveExactlyWhileItHasWorkAndThenNeedsAWorker(t *testing.T) {
	forAll(t, func(t *testing.T, d dice, p pool.Pool, queues []*queue.State) {
		p.IncludeRunning = d.oneIn(2)
		p.Metric, p.Target = []pool.Metric{pool.Workers, pool.Jobs, pool.BacklogSeconds}[d.IntN(3)], 10
		for _, q := range queues {
			d.trouble(q)
		}
		active := slices.ContainsFunc(queues, func(q *queue.State) bool {
			soon := q.Delayed > 0 && q.Upcoming[0].By.Sub(now) <= p.StartupTime
			return p.IncludeRunning && q.Reserved > 0 || q.Pause != queue.Paused && (q.Runnable() > 0 || soon)
		})
		answer := Evaluate(now, p, queues)
		require.Equal(t, active, answer.Active)
		if !p.IncludeRunning && total(queues, func(q *queue.State) int64 { return q.Reserved }) > 0 {
			return // the running jobs may cover demand
		}
		require.Equal(t, active, answer.Workers >= 1)
		require.Equal(t, active, p.Replicas(answer.Value) >= 1)
	})
}

func TestScaledJobAddsOnlyUncoveredDemand(t *testing.T) {
	forAll(t, func(t *testing.T, d dice, p pool.Pool, queues []*queue.State) {
		for _, q := range queues {
			d.trouble(q)
		}
		p.IncludeRunning = false
		answer := Evaluate(now, p, queues)
		if !answer.Active {
			return
		}
		p.IncludeRunning = true
		runningCount := total(queues, func(q *queue.State) int64 { return q.Reserved })
		expected := max(0, Evaluate(now, p, queues).Workers-runningCount)
		if expected == 0 && term(answer, "long_jobs") >= float64(runningCount) {
			require.LessOrEqual(t, answer.Workers, 1)
			return
		}
		require.Equal(t, expected, answer.Workers)
	})
}

func TestEveryLongRunningJobIsCovered(t *testing.T) {
	forAll(t, func(t *testing.T, d dice, p pool.Pool, queues []*queue.State) {
		for _, q := range queues {
			d.trouble(q)
		}
		require.GreaterOrEqual(t, Evaluate(now, p, queues).Workers, total(queues, func(q *queue.State) int64 { return q.LongRunning }))
	})
}

func TestBacklogAsksForAtMostOneWorkerAJob(t *testing.T) {
	forAll(t, func(t *testing.T, _ dice, p pool.Pool, queues []*queue.State) {
		answer := Evaluate(now, p, queues)
		jobs := total(queues, func(q *queue.State) int64 { return q.Runnable() })
		require.LessOrEqual(t, term(answer, "backlog"), float64(jobs)+1e-6)

		// The workers that are already busy may be kept, too.
		for _, q := range queues {
			q.Load.Steady, q.Upcoming = 0, nil
		}
		busy := total(queues, func(q *queue.State) int64 { return max(q.Reserved, int64(q.Load.Busy+1)) })
		require.LessOrEqual(t, Evaluate(now, p, queues).Workers, busy+jobs)
	})
}

func TestOnlyAKnownPauseRemovesABacklog(t *testing.T) {
	forAll(t, func(t *testing.T, _ dice, p pool.Pool, queues []*queue.State) {
		with := func(pause queue.Pause, queues []*queue.State) Answer {
			for _, q := range queues {
				q.Pause = pause
			}
			return Evaluate(now, p, queues)
		}
		require.Equal(t, with(queue.NotPaused, queues), with(queue.PauseUnknown, queues))
		require.Equal(t, with(queue.Paused, emptied(queues)).Workers, with(queue.Paused, queues).Workers)
	})
}

func TestDemandStopsGrowingInALongStall(t *testing.T) {
	forAll(t, func(t *testing.T, d dice, p pool.Pool, queues []*queue.State) {
		since := now.Add(-6*p.StartupTime - time.Minute)
		for _, q := range queues {
			q.Pending++
			q.Reserved, q.LongRunning, q.Pause, q.WaitingSince = 0, 0, queue.NotPaused, since
			q.Backlog, q.Load = float64(q.Runnable())*q.Runtime, queue.Load{Arrived: since}
			for i := range q.Load.Stall {
				q.Load.Stall[i] = float32(q.Backlog * 0.999)
			}
		}
		before := Evaluate(now, p, queues).Workers
		for _, q := range queues {
			q.Pending += d.count(1e6)
			q.Backlog = float64(q.Runnable()) * q.Runtime
		}
		require.LessOrEqual(t, Evaluate(now.Add(d.duration(1, 86400)), p, queues).Workers, before)
	})
}

func TestANewcomerAnswersBetweenBusyAndTwiceBusy(t *testing.T) {
	forAll(t, func(t *testing.T, _ dice, p pool.Pool, queues []*queue.State) {
		for _, q := range queues {
			q.Reserved++
			q.LongRunning, q.Turnover, q.RuntimeBasis, q.Pause = q.Reserved, 0, queue.Assumed, queue.NotPaused
			q.Load.Newcomer, q.Load.Busy, q.Load.Steady = true, float64(q.Reserved), float64(q.Reserved)
		}
		busy, workers := total(queues, func(q *queue.State) int64 { return q.Reserved }), Evaluate(now, p, queues).Workers
		require.GreaterOrEqual(t, workers, busy)
		require.LessOrEqual(t, workers, 2*busy)
	})
}

func TestDemandIsFiniteAndUnderTheCeilingWhateverTheStoreHolds(t *testing.T) {
	absurd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), -1, 0, math.MaxFloat64, math.SmallestNonzeroFloat64}
	forAll(t, func(t *testing.T, d dice, p pool.Pool, queues []*queue.State) {
		p.MaxWorkers, p.IncludeRunning = int(d.count(1000)), d.oneIn(2)
		p.Metric, p.Target = []pool.Metric{pool.Workers, pool.Jobs, pool.BacklogSeconds}[d.IntN(3)], 10
		for _, q := range queues {
			d.trouble(q)
			q.Classes = []queue.Class{{Runtime: q.Runtime, Backlog: q.Backlog}}
			for _, number := range []*float64{&q.Runtime, &q.Backlog, &q.Wait, &q.Turnover, &q.Load.Busy, &q.Load.Steady, &q.Load.Useful, &q.Classes[0].Runtime} {
				if d.oneIn(4) {
					*number = absurd[d.IntN(len(absurd))]
				}
			}
			for _, count := range []*int64{&q.Pending, &q.Reserved, &q.LongRunning} {
				if d.oneIn(8) {
					*count = []int64{-1, 1 << 60}[d.IntN(2)]
				}
			}
		}
		answer := Evaluate(now, p, queues)
		numbers := []float64{float64(answer.Workers), answer.Value, answer.Backlog, answer.Wait}
		for _, term := range answer.Terms {
			numbers = append(numbers, term.Workers)
		}
		require.False(t, slices.ContainsFunc(numbers, func(v float64) bool { return !(v >= 0) || math.IsInf(v, 0) }), "%+v", answer)
		require.LessOrEqual(t, answer.Workers, mostWorkers)
		if p.MaxWorkers > 0 {
			require.LessOrEqual(t, answer.Workers, p.MaxWorkers)
			require.Less(t, (p.Replicas(answer.Value)-1)*p.WorkersPerReplica, p.MaxWorkers)
		}
	})
}

func TestTermsExplainTheAnswer(t *testing.T) {
	forAll(t, func(t *testing.T, d dice, p pool.Pool, queues []*queue.State) {
		p.IncludeRunning = d.oneIn(2)
		for _, q := range queues {
			d.trouble(q)
		}
		answer := Evaluate(now, p, queues)
		uncapped := term(answer, "long_jobs", "load", "backlog", "deadline", "upcoming")
		require.InDelta(t, uncapped, term(answer, "uncapped"), 1e-6)
		require.InDelta(t, answer.Workers, uncapped-term(answer, "held_by_stall", "held_until_proven", "held_by_wall", "already_running"), 1.001)
	})
}

func TestMoreWaitingJobsNeverNeedFewerWorkers(t *testing.T) {
	forAll(t, func(t *testing.T, d dice, p pool.Pool, queues []*queue.State) {
		q := queues[0]
		q.Pending++
		q.Backlog = float64(q.Runnable()) * q.Runtime
		before := Evaluate(now, p, queues[:1]).Workers
		q.Pending += d.count(1000)
		q.Backlog = float64(q.Runnable()) * q.Runtime
		require.GreaterOrEqual(t, Evaluate(now, p, queues[:1]).Workers, before)
	})
}
