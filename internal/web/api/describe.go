package api

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// NewDetail describes one queue of a view, without its History and ScaledObject. It is nil if there is no such queue.
func NewDetail(view queue.View, id queue.ID) *Detail {
	for _, snapshot := range view.Snapshots {
		at := slices.IndexFunc(snapshot.Queues, func(q *queue.State) bool {
			return q.ID.Connection == id.Connection && sameInJSON(q.ID.Name, id.Name) && sameInJSON(q.ID.Prefix, id.Prefix)
		})
		if at < 0 {
			continue
		}
		e := newEntry(view.Now, snapshot.Queues[at], snapshot.Check(view.Now))
		detail := &Detail{Time: view.Now, Queue: e.describe(view.Now)}
		if e.err == nil {
			detail.Demand = newDemand(pool.Default(), demand.Evaluate(view.Now, pool.Default(), []*queue.State{e.state}))
		}
		return detail
	}
	return nil
}

// sameInJSON also accepts a name that is not UTF-8 as JSON gave it out, with U+FFFD for each bad byte.
func sameInJSON(ours, asked string) bool {
	return ours == asked || !utf8.ValidString(ours) && string([]rune(ours)) == asked
}

// NewPool describes a pool's report.
func NewPool(report monitor.Report) Pool {
	p := report.Pool
	described := Pool{
		Name:              report.Name,
		Named:             report.Named,
		Queues:            p.Queues,
		Connection:        p.Connection,
		Prefix:            known(p.Prefix, p.Pinned),
		TargetWaitSeconds: p.TargetWait.Seconds(),
		WorkersPerReplica: p.WorkersPerReplica,
		MaxWorkers:        p.MaxWorkers,
		Refused:           monitor.IsRefusal(report.Err),
		RequestedAt:       report.RequestedAt,
	}
	if report.Err != nil {
		described.Error = report.Err.Error()
	} else {
		described.Demand = newDemand(p, report.Answer)
	}
	return described
}

func newDemand(p pool.Pool, answer demand.Answer) *Demand {
	return &Demand{
		Workers:  answer.Workers,
		Active:   answer.Active,
		Metric:   string(p.Metric),
		Value:    answer.Value,
		Replicas: p.Replicas(answer.Value),
		Terms:    each(answer.Terms, func(t demand.Term) Term { return Term{t.Name, t.Workers, effect(t.Name), t.Meaning} }),
	}
}

func effect(term string) Effect {
	switch {
	case term == "uncapped":
		return Sums
	case term == "ceiling":
		return Caps
	case term == "already_running" || strings.HasPrefix(term, "held_"):
		return Subtracts
	}
	return Adds
}

func (e entry) describe(now time.Time) Queue {
	described := Queue{QueueID: newQueueID(e.state.ID)}
	if e.err != nil {
		described.Verdict = Verdict{Health: Unknown, Summary: "Its state cannot be read.", Cause: e.err.Error()}
		return described
	}
	described.Verdict, described.State = judge(now, e.state), newState(now, e.state)
	return described
}

func newQueueID(id queue.ID) QueueID { return QueueID{id.Connection, id.Prefix, id.Name} }

// ID is the queue's identity in snapshots.
func (id QueueID) ID() queue.ID {
	return queue.ID{Connection: id.Connection, Prefix: id.Prefix, Name: id.Queue}
}

func newState(now time.Time, q *queue.State) *State {
	flow := q.Throughput
	return &State{
		Jobs:              newJobs(q.Counts),
		OldestAgeSeconds:  known(q.Oldest.Age(now), q.Oldest.Basis != queue.Unknown),
		BacklogSeconds:    q.Backlog,
		WaitSeconds:       q.Wait,
		TargetWaitSeconds: q.Target.Seconds(),
		Workers:           q.Workers,
		WorkersNeeded:     q.WorkersNeeded,
		HeadAttempts:      q.HeadAttempts,
		Throughput: known(Throughput{
			flow.EnqueueRate, flow.FinishRate, flow.ReleaseRate, flow.Enqueued, flow.Finished, flow.Released,
		}, flow.Basis >= queue.Estimated),
		FailedTotal: known(flow.Failed, flow.FailedKnown),
		Conditions: Conditions{
			Paused:            known(q.Pause == queue.Paused, q.Pause != queue.PauseUnknown),
			Stalled:           q.Stalled,
			DownstreamLimited: q.Load.DownstreamLimited,
			Churning:          q.Churning,
			NeverSeen:         q.NeverSeen,
		},
		Basis: Bases{flow.Basis.String(), q.RuntimeBasis.String(), q.Oldest.Basis.String()},
		Classes: each(q.Classes, func(c queue.Class) Class {
			return Class{c.Name, c.Runtime, c.Basis.String(), c.Waiting, c.Backlog, c.Running}
		}),
	}
}

func newJobs(c queue.Counts) Jobs {
	return Jobs{c.Pending, c.Due, c.Delayed, c.Reserved, c.Expired, c.Runnable()}
}

func newConnection(s *queue.Snapshot, err error) Connection {
	c := Connection{
		Name:          s.Connection,
		Driver:        string(s.Driver),
		Up:            err == nil,
		ReadAt:        known(s.At, !s.At.IsZero()),
		MaxAgeSeconds: s.MaxAge.Seconds(),
		Discovered:    s.Discovered,
		Tracking:      s.Tracking,
		Prefixes:      append([]string{}, s.Prefixes...),
		OtherPrefixes: s.OtherPrefixes,
		SkippedQueues: s.SkippedQueues,
		Warnings:      map[string]string{},
	}
	if err != nil {
		c.Error = err.Error()
	}
	for name, err := range s.Annotators {
		if err != nil {
			c.Warnings[name] = err.Error()
		}
	}
	return c
}

func newHorizon(connection string, h queue.Horizon) Horizon {
	return Horizon{
		Connection:  connection,
		Prefix:      h.Prefix,
		Masters:     each(h.Masters, func(m queue.Master) Master { return Master{m.Name, m.Paused, append([]string{}, m.Missing...)} }),
		Supervisors: each(h.Supervisors, newSupervisor),
	}
}

func newSupervisor(s queue.Supervisor) Supervisor {
	described := Supervisor{Name: s.Name, Master: s.Master, Paused: s.Paused, Balance: s.Balance, Queues: []string{}, MaxProcesses: s.MaxProcesses}
	for _, crew := range s.Crews {
		described.Queues = append(described.Queues, crew.Queues...)
		described.Processes += crew.Workers
	}
	return described
}

// known is the value, or nil, which JSON writes as null.
func known[T any](value T, ok bool) *T {
	if !ok {
		return nil
	}
	return &value
}

// each converts a slice. Its result is never nil, so JSON always writes a list.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
