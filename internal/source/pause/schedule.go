package pause

import (
	"cmp"
	"maps"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// Keys looked up in one sample: for queues that have been read before, and for the rest.
	keysPerTick, firstKeysPerTick = 160, 4000
	// A queue with no runnable job is read at most this often, and yields to those with one.
	idleTicks, waitingWeight = 5, 50
	// One read in fullReadPeriod also covers hash-tagged names and the less likely locations.
	fullReadPeriod = 6
	// searchAfterTicks is how long jobs wait with no attempt ending before the store is searched for a pause.
	searchAfterTicks = 3
	// forgetTicks is how long a queue may go unobserved before it is read afresh.
	forgetTicks = 300
)

// schedule spreads lookups over samples, so that their number does not depend on that of the queues.
type schedule struct {
	tick   int
	queues map[queue.ID]*queueSchedule
}

type queueSchedule struct {
	readAt, seenAt int // ticks
	readCount      int
	blockedTicks   int
	isPaused       bool
}

// buildRequest returns the keys to find in this sample, and the queues whose lookups it holds.
func (a *Annotator) buildRequest(observed []queue.Observation) (request Request, scheduled []*queueSchedule) {
	if a.opts.Store.ListsKeys() {
		return Request{KeyPrefixes: a.buildKeyPrefixes(a.opts.CachePrefixes)}, nil
	}
	request.Lookups = map[string]bool{}
	unread, due := a.schedule.advance(observed)
	for i, queues := range [][]*queue.Observation{unread, due} {
		limit := len(request.Lookups) + []int{firstKeysPerTick, keysPerTick}[i]
		for _, o := range queues {
			if len(request.Lookups) >= limit {
				break
			}
			s := a.schedule.queues[o.ID]
			a.addLookups(request.Lookups, o.ID, s.readCount%fullReadPeriod == 0)
			scheduled = append(scheduled, s)
		}
	}
	var searched []string
	for i := range observed {
		id := observed[i].ID
		if !a.opts.Maintenance && a.schedule.queues[id].blockedTicks >= searchAfterTicks && a.opts.Resolver.MayHaveUnknownConnection(id) {
			searched = append(searched, a.getNamespaces(id)...)
		}
	}
	slices.Sort(searched)
	request.KeyPrefixes = a.buildKeyPrefixes(slices.Compact(searched))
	return request, scheduled
}

func (a *Annotator) buildKeyPrefixes(namespaces []string) (prefixes []string) {
	stem := commonStem
	if a.opts.Maintenance {
		stem = MaintenanceKey
	}
	for _, namespace := range namespaces {
		prefixes = append(prefixes, namespace+stem)
	}
	return prefixes
}

func (a *Annotator) addLookups(lookups map[string]bool, id queue.ID, isFullRead bool) {
	keys := []string{a.globalKey}
	if !a.opts.Maintenance {
		for _, connection := range a.opts.Resolver.ListConnections(id) {
			keys = append(keys, QueueKey(connection, id.Name))
			if isFullRead {
				keys = append(keys, QueueKey(connection, "{"+id.Name+"}"))
			}
		}
	}
	for _, namespace := range a.getNamespaces(id) {
		for _, key := range keys {
			lookups[namespace+key] = lookups[namespace+key] || isFullRead
		}
	}
}

// advance starts a tick. It returns the queues that have never been read, and the others that may be, most urgent first.
func (s *schedule) advance(observed []queue.Observation) (unread, due []*queue.Observation) {
	s.tick++
	maps.DeleteFunc(s.queues, func(_ queue.ID, q *queueSchedule) bool { return s.tick-q.seenAt > forgetTicks })
	urgency := map[*queue.Observation]int{}
	for i := range observed {
		o := &observed[i]
		q := s.queues[o.ID]
		if q == nil {
			q = new(queueSchedule)
			s.queues[o.ID] = q
		}
		q.seenAt = s.tick
		q.blockedTicks++
		if o.Runnable() == 0 || o.Flow.Ended > 0 || q.isPaused || o.Pause == queue.Paused {
			q.blockedTicks = 0
		}
		switch age := s.tick - q.readAt; {
		case q.readAt == 0:
			unread = append(unread, o)
		case o.Runnable() > 0:
			due = append(due, o)
			urgency[o] = age * waitingWeight
		case age >= idleTicks:
			due = append(due, o)
			urgency[o] = age
		}
	}
	slices.SortStableFunc(due, func(a, b *queue.Observation) int { return cmp.Compare(urgency[b], urgency[a]) })
	return unread, due
}

func (s *schedule) markRead(scheduled []*queueSchedule) {
	for _, q := range scheduled {
		q.readAt = s.tick
		q.readCount++
	}
}

func (s *schedule) wasRead(id queue.ID) bool { return s.queues[id].readAt > 0 }

func (s *schedule) setPaused(id queue.ID, isPaused bool) {
	if q := s.queues[id]; q != nil {
		q.isPaused = isPaused
	}
}
