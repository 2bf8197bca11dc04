package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// entry is a queue with just enough worked out to count, filter and sort it.
// Only those that a query picks are described in full.
type entry struct {
	state  *queue.State
	err    error
	health Health
	// lateness is the longer of age and wait, over the target.
	lateness float64
}

func newEntry(now time.Time, q *queue.State, storeErr error) entry {
	if err := cmp.Or(storeErr, q.Err); err != nil {
		return entry{state: &queue.State{ID: q.ID}, err: err, health: Unknown}
	}
	return entry{state: q, health: health(now, q), lateness: max(q.Wait, q.Oldest.Age(now)) / max(q.Target.Seconds(), 1e-3)}
}

// NewOverview describes a view and its pools.
func NewOverview(view queue.View, pools []monitor.Report, query Query) *Overview {
	stream := NewOverviewStream(view, pools, query)
	stream.Overview.Queues = stream.Queues.collect()
	stream.Overview.Pools = stream.Pools.collect()
	return stream.Overview
}

// NewOverviewStream is NewOverview for a document that is only to be encoded.
func NewOverviewStream(view queue.View, pools []monitor.Report, query Query) *OverviewStream {
	overview := &Overview{Time: view.Now, Connections: []Connection{}, Horizon: []Horizon{}}
	var entries []entry
	for _, snapshot := range view.Snapshots {
		err := snapshot.Check(view.Now)
		overview.Connections = append(overview.Connections, newConnection(snapshot, err))
		for _, q := range snapshot.Queues {
			entries = append(entries, newEntry(view.Now, q, err))
		}
		if err == nil {
			overview.Horizon = append(overview.Horizon, each(snapshot.Horizon, func(h queue.Horizon) Horizon { return newHorizon(snapshot.Connection, h) })...)
		}
	}
	overview.Summary = summarize(overview.Connections, entries)

	matches := query.matcher()
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		id := e.state.ID
		return !matches(id.Name) && query.Search != id.Connection && query.Search != id.Prefix
	})
	overview.Matched = len(entries)
	slices.SortFunc(entries, query.Order.compare)
	stream := &OverviewStream{Overview: overview}
	stream.Queues = mapLazily(limited(entries, query.Limit), func(e entry) Queue {
		described := e.describe(view.Now)
		if stream.GetTrend != nil {
			described.Trend = stream.GetTrend(e.state.ID)
		}
		return described
	})

	pools = slices.DeleteFunc(slices.Clone(pools), func(r monitor.Report) bool { return !matches(r.Name) && !matches(r.Pool.Queues...) })
	overview.MatchedPools = len(pools)
	// Refused pools come first, so that query.Limit does not hide them.
	slices.SortStableFunc(pools, func(a, b monitor.Report) int { return cmp.Compare(getPoolRank(a), getPoolRank(b)) })
	stream.Pools = mapLazily(limited(pools, query.Limit), NewPool)
	return stream
}

func getPoolRank(r monitor.Report) int {
	if monitor.IsRefusal(r.Err) {
		return 0
	}
	return 1
}

func (o Order) compare(a, b entry) int {
	var order int
	switch o {
	case ByName:
		order = cmp.Compare(a.state.ID.Name, b.state.ID.Name)
	case ByJobs:
		order = cmp.Compare(b.state.Runnable(), a.state.Runnable())
	case ByWait:
		order = cmp.Compare(b.state.Wait, a.state.Wait)
	default:
		order = cmp.Compare(b.health.urgency(), a.health.urgency())
		// Healthy queues stay in name order, so that their rows keep still.
		if order == 0 && a.health.NeedsAttention() {
			order = cmp.Compare(b.lateness, a.lateness)
		}
	}
	if order != 0 {
		return order
	}
	return a.state.ID.Compare(b.state.ID)
}

func summarize(connections []Connection, entries []entry) Summary {
	summary := Summary{Health: Idle, Queues: map[Health]int{}}
	worsen := func(h Health) {
		if h.urgency() > summary.Health.urgency() {
			summary.Health = h
		}
	}
	for _, e := range entries {
		summary.Queues[e.health]++
		worsen(e.health)
	}
	var down, searching []string
	for _, c := range connections {
		if !c.Up {
			down = append(down, c.Name)
			worsen(Unknown)
		} else if !c.Discovered {
			searching = append(searching, c.Name)
		}
	}
	if len(searching) > 0 && len(entries) == 0 {
		worsen(Unknown)
	}
	if len(down)+len(searching)+summary.Queues[Unknown] == 0 {
		summary.Totals = newTotals(entries)
	}
	summary.Headline = headline(summary.Queues, len(entries), down, searching)
	return summary
}

func headline(counts map[Health]int, total int, down, searching []string) string {
	var sentences, troubles []string
	if len(down) > 0 {
		sentences = append(sentences, "Cannot read "+words.List(down)+".")
	}
	for _, h := range []Health{Stalled, Late, Unknown, AtRisk, NeverSeen, Paused} {
		if n := counts[h]; n > 0 {
			troubles = append(troubles, words.Count(int64(n))+" "+h.Words())
		}
	}
	switch {
	case len(troubles) > 0:
		sentences = append(sentences, fmt.Sprintf("%s: %s.", words.Plural(int64(total), "queue"), strings.Join(troubles, ", ")))
	case total == 1:
		sentences = append(sentences, "1 queue, on time.")
	case total > 1:
		sentences = append(sentences, words.Plural(int64(total), "queue")+", all on time.")
	case len(down)+len(searching) == 0:
		sentences = append(sentences, "No queue has held a job yet.")
	}
	if len(searching) > 0 {
		sentences = append(sentences, "Still searching "+words.List(searching)+" for queues.")
	}
	return strings.Join(sentences, " ")
}

func newTotals(entries []entry) *Totals {
	var counts queue.Counts
	var backlog, enqueued, finished float64
	counted := true
	for _, e := range entries {
		q := e.state
		counts = counts.Plus(q.Counts)
		backlog += q.Backlog
		enqueued += q.Throughput.EnqueueRate
		finished += q.Throughput.FinishRate
		counted = counted && q.Throughput.Basis >= queue.Estimated
	}
	return &Totals{Jobs: newJobs(counts), BacklogSeconds: backlog, Enqueued: known(enqueued, counted), Finished: known(finished, counted)}
}
