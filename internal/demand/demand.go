// Package demand turns queue states into the workers that a pool needs. It is pure.
package demand

import (
	"math"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// mostWorkers keeps any demand within what an autoscaler's integers hold.
const mostWorkers = 1_000_000

// Answer is a pool's demand, with the numbers behind it.
type Answer struct {
	Workers int
	Active  bool
	// Value is the pool's chosen metric, which the autoscaler divides by Pool.PerReplica.
	Value float64
	Terms []Term

	// Over the pool's unpaused queues.
	Runnable int64
	Backlog  float64
	Wait     float64 // the longest
	Oldest   queue.Oldest
}

// Evaluate gives the demand of a pool whose queues, in priority order, are in these states.
func Evaluate(now time.Time, p pool.Pool, queues []*queue.State) Answer {
	answer, parts := evaluate(now, p, queues)
	answer.Terms = parts.terms(p)
	return answer
}

// ForQueue is the demand of a default pool that serves this queue alone.
func ForQueue(now time.Time, q *queue.State) int {
	answer, _ := evaluate(now, pool.Default(), []*queue.State{q})
	return answer.Workers
}

func evaluate(now time.Time, p pool.Pool, queues []*queue.State) (Answer, parts) {
	answer := Answer{Oldest: queue.Oldest{Basis: queue.Measured}}
	var extra work // not runnable, but to be served
	for _, q := range queues {
		if p.IncludeRunning {
			answer.Active = answer.Active || q.Reserved > 0 || q.Load.Moving
			extra = extra.plus(uniformWork(float64(q.Reserved), q.Runtime))
		}
		if q.Pause == queue.Paused {
			continue
		}
		soon := dueSoon(now, p, q)
		extra = extra.plus(soon)
		answer.Active = answer.Active || q.Runnable() > 0 || soon.jobs > 0
		answer.Runnable += q.Runnable()
		answer.Backlog += sane(q.Backlog)
		answer.Wait = max(answer.Wait, sane(q.Wait))
		answer.Oldest = answer.Oldest.Or(q.Oldest)
	}
	if !answer.Active {
		return answer, parts{ceiling: float64(p.MaxWorkers)}
	}

	sum := size(now, p, queues)
	sum.ceiling = float64(p.MaxWorkers)
	answer.Workers = roundUp(sum.held())
	if !p.IncludeRunning {
		// KEDA adds the answer to its running Jobs at every poll, so it must be 0 once they cover demand.
		running := countRunningWorkers(queues)
		sum.running, sum.ceiling = min(running, sum.held()), max(0, sum.ceiling-running)
		answer.Workers = int(max(0, float64(answer.Workers)-running))
		if sum.long >= running && sum.held() > running {
			// No running job ends in time, or they are orphans: even a backlog that roundUp ignores needs a worker.
			answer.Workers = max(1, answer.Workers)
		}
	}
	if p.MaxWorkers > 0 {
		answer.Workers = min(answer.Workers, int(sum.ceiling))
	}
	answer.Value = value(p, answer, extra, sum.ceiling)
	return answer, sum
}

// countRunningWorkers includes the workers that a sample caught between two jobs.
func countRunningWorkers(queues []*queue.State) float64 {
	var count float64
	for _, q := range queues {
		running := sane(float64(q.Reserved))
		if q.Load.Moving {
			running = busyWorkers(q)
		}
		count += max(running, sane(float64(q.LongRunning))) // LongRunning includes reservations that may not have expired.
	}
	return math.Round(count)
}

// roundUp gives at least one worker, and forgives a hundredth of one.
func roundUp(workers float64) int { return int(min(mostWorkers, max(1, math.Ceil(workers-0.01)))) }

// value is an active pool's metric. Below the ceiling it is never so small that the autoscaler would read it as zero.
func value(p pool.Pool, answer Answer, extra work, ceiling float64) float64 {
	var v float64
	switch p.Metric {
	case pool.Jobs:
		v = max(1, float64(answer.Runnable)+math.Ceil(extra.jobs))
	case pool.BacklogSeconds:
		v = max(0.001, answer.Backlog+extra.seconds)
	default:
		return float64(answer.Workers)
	}
	if p.MaxWorkers > 0 {
		v = min(v, math.Ceil(ceiling/float64(p.WorkersPerReplica))*p.Target)
	}
	return v
}

// sane makes any number finite and not negative.
func sane(v float64) float64 {
	if v > 0 {
		return min(v, 1e15)
	}
	return 0
}
