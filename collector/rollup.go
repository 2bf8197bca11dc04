package collector

import (
	"slices"
	"sync"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// RolledUpQueue is the queue label of the series that stand for all queues past the cap.
const RolledUpQueue = "(other)"

// limiter caps the queues that get series of their own.
type limiter struct {
	maxQueues int

	mu      sync.Mutex
	rollUps map[string]*rollUp // of the connections that are over the cap
}

func newLimiter(maxQueues int) *limiter {
	return &limiter{maxQueues: maxQueues, rollUps: map[string]*rollUp{}}
}

// limit returns the known queues that get series, and how many more the last of them stands for.
func (l *limiter) limit(snapshot *queue.Snapshot, pools []monitor.Report) (shown []*queue.State, rolledUp int) {
	known := slices.DeleteFunc(slices.Clone(snapshot.Queues), func(q *queue.State) bool { return q.Err != nil })

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(snapshot.Queues) <= l.maxQueues {
		delete(l.rollUps, snapshot.Connection)
		return known, 0
	}
	r := l.rollUps[snapshot.Connection]
	if r == nil {
		r = &rollUp{members: map[queue.ID]*member{}}
		l.rollUps[snapshot.Connection] = r
	}
	r.forgetGone(snapshot)
	shown, rest := r.choose(known, namedByPools(pools), l.maxQueues)
	if len(rest) == 0 {
		return shown, 0
	}
	other := sum(rest)
	other.Throughput = r.counters(other.Throughput)
	return append(shown, other), len(rest)
}

// namedByPools leaves out what only a glob matches, or one pattern would lift the cap.
func namedByPools(pools []monitor.Report) map[queue.ID]bool {
	named := map[queue.ID]bool{}
	for i := range pools {
		for _, q := range pools[i].Queues {
			if slices.Contains(pools[i].Pool.Queues, q.ID.Name) {
				named[q.ID] = true
			}
		}
	}
	return named
}

// rollUp remembers one connection's queues between scrapes. Its counters grow
// by what each queue did while it was rolled up: a plain sum would jump and
// fall as queues come and go.
type rollUp struct {
	members map[queue.ID]*member
	total   queue.Throughput
}

type member struct {
	shown bool
	last  queue.Throughput
}

func (r *rollUp) forgetGone(snapshot *queue.Snapshot) {
	members := make(map[queue.ID]*member, len(snapshot.Queues))
	for _, q := range snapshot.Queues {
		if members[q.ID] = r.members[q.ID]; members[q.ID] == nil {
			members[q.ID] = &member{}
		}
	}
	r.members = members
}

// The claims that a queue has to series of its own, best first. Among equals
// the one that has them keeps them, so that series do not flicker.
const (
	claimNamed = iota
	claimWaitingShown
	claimWaiting
	claimIdleShown
	claimIdle
	claimNone
)

func claim(q *queue.State, named, shown bool) int {
	waiting := q.Runnable() > 0
	switch {
	case q.ID.Prefix == "" && q.ID.Name == RolledUpQueue:
		return claimNone
	case named:
		return claimNamed
	case waiting && shown:
		return claimWaitingShown
	case waiting:
		return claimWaiting
	case shown:
		return claimIdleShown
	}
	return claimIdle
}

func (r *rollUp) choose(queues []*queue.State, named map[queue.ID]bool, maxQueues int) (shown, rest []*queue.State) {
	var byClaim [claimNone + 1][]*queue.State
	for _, q := range queues {
		c := claim(q, named[q.ID], r.members[q.ID].shown)
		byClaim[c] = append(byClaim[c], q)
	}
	for c, claimants := range byClaim {
		for _, q := range claimants {
			m := r.members[q.ID]
			if m.shown = c == claimNamed || c != claimNone && len(shown) < maxQueues; m.shown {
				shown = append(shown, q)
				m.advance(q.Throughput, &queue.Throughput{})
			} else {
				rest = append(rest, q)
				m.advance(q.Throughput, &r.total)
			}
		}
	}
	return shown, rest
}

// advance adds to total what the queue has done since it was last seen.
// Concurrent scrapes can bring an older snapshot, which adds nothing.
func (m *member) advance(now queue.Throughput, total *queue.Throughput) {
	step := func(now float64, last, total *float64) {
		if now > *last {
			*total += now - *last
			*last = now
		}
	}
	step(now.Enqueued, &m.last.Enqueued, &total.Enqueued)
	step(now.Finished, &m.last.Finished, &total.Finished)
	step(now.Released, &m.last.Released, &total.Released)
	step(now.Failed, &m.last.Failed, &total.Failed)
	step(now.Expired, &m.last.Expired, &total.Expired)
}

func (r *rollUp) counters(known queue.Throughput) queue.Throughput {
	total := r.total
	total.Basis, total.FailedKnown = known.Basis, known.FailedKnown
	return total
}

// sum stands for many queues: amounts add up, and times and conditions are the worst.
// Alerts skip a paused queue, which the roll-up's labels cannot say, so its times are left out.
func sum(queues []*queue.State) *queue.State {
	other := &queue.State{ID: queue.ID{Name: RolledUpQueue}, Oldest: queue.Oldest{Basis: queue.Measured}, Target: queues[0].Target}
	for _, q := range queues {
		other.Counts = other.Plus(q.Counts)
		other.Backlog += q.Backlog
		other.Workers += q.Workers
		other.WorkersNeeded += q.WorkersNeeded
		other.Stalled = other.Stalled || q.Stalled
		other.Churning = other.Churning || q.Churning
		if q.Pause != queue.Paused {
			mergeLateness(other, q)
		}
		if counted(q) {
			other.Throughput.Basis = queue.Estimated
		}
		other.Throughput.FailedKnown = other.Throughput.FailedKnown || q.Throughput.FailedKnown
	}
	other.Classes = []queue.Class{{Name: queue.OtherClass, Backlog: other.Backlog}}
	return other
}

// mergeLateness gives other the worse of each figure that the lateness alerts read.
func mergeLateness(other, q *queue.State) {
	// An empty queue's wait would raise an alert together with a paused queue's backlog.
	if q.Backlog > 0 {
		other.Wait = max(other.Wait, q.Wait)
	}
	oldest := other.Oldest.Or(q.Oldest)
	if !oldest.Since.Equal(other.Oldest.Since) {
		other.Target = q.Target // alerts compare the age with it
	}
	other.Oldest = oldest
	other.Load.DownstreamLimited = other.Load.DownstreamLimited || q.Load.DownstreamLimited
}
