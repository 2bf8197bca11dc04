package redis

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

const (
	// maxAnnounced is the new lists that a sample reads on tracking's word. The scan finds the rest.
	maxAnnounced = 2000
	// maxGlimpses bounds, between two regular samples, the looks at a queue that is written but always found empty.
	maxGlimpses = 5
)

// round is one sample in the making.
type round struct {
	now   time.Time
	clock func() time.Time // now, moving on
	extra bool
	heard tracking.Status

	fetches   []*fetch
	entries   []*entry // all of whose lines are among fetches
	unchanged []*entry
	leads     map[string]*lead
	searched  []*search
	glimpsed  map[*entry][]*fetch
	rung      map[string]writes
	// announced says whether tracking has told this round of a write to a list.
	announced func(list string) bool
}

// lead is a list that may hold a queue that we do not follow.
type lead struct {
	*fetch
	named  bool // a pool names it
	stated bool // its prefix is no guess of ours
}

func (r *round) read(e *entry) {
	r.entries = append(r.entries, e)
	for _, l := range e.lines {
		r.fetches = append(r.fetches, newFetch(l))
	}
}

func (r *round) lead(id queue.ID, list string) *lead {
	if r.leads[list] == nil {
		r.leads[list] = &lead{fetch: newFetch(newLine(id, list))}
	}
	return r.leads[list]
}

// planRegular hands the announced writes to their lines, and chooses what to read.
func (s *Source) planRegular(ctx context.Context, r *round) {
	written, lost := s.inbox.take()
	r.announced = func(list string) bool { return written[list] != nil }
	var attempted []*line
	for list, w := range written {
		s.offerAnnouncedList(list)
		if l := s.queues.lines[list]; l != nil {
			if l.writes = l.writes.plus(w.writes); w.writes[reservedPart] > 0 && !l.shadowed(r.now) {
				attempted = append(attempted, l)
			}
			continue
		}
		s.inbox.arm(list, writes{})
		if len(r.leads) >= maxAnnounced {
			lost = true
		} else if lead := s.announced(r, list); lead != nil {
			lead.line.writes = w.writes
		}
	}
	if lost {
		s.listener.Interrupt()
		r.heard.Stretch = 0
	}
	s.shadows.check(ctx, r.now, attempted)
	s.schedule(r)
}

// planExtra reads only new queues, and sleeping ones that have been written.
func (s *Source) planExtra(r *round) {
	r.rung, r.glimpsed = s.inbox.takeRung(), map[*entry][]*fetch{}
	r.announced = func(list string) bool { return r.rung[list] != writes{} }
	for _, e := range s.queues.entries {
		if !e.reported {
			r.read(e)
		}
	}
	for list := range r.rung {
		l := s.queues.lines[list]
		if l == nil {
			if len(r.leads) < maxAnnounced {
				s.announced(r, list)
			}
		} else if e := s.queues.find(l.id); e.reported && r.glimpsed[e] == nil {
			for _, l := range e.lines {
				r.glimpsed[e] = append(r.glimpsed[e], newFetch(l))
			}
		}
	}
}

func (s *Source) announced(r *round, list string) *lead {
	id, ok := s.identify(list)
	if !ok {
		return nil
	}
	lead := r.lead(id, list)
	lead.named = s.wants.namesID(id)
	return lead
}

func (r *round) allFetches() []*fetch {
	all := slices.Clone(r.fetches)
	for _, fetches := range r.glimpsed {
		all = append(all, fetches...)
	}
	for _, lead := range r.leads {
		all = append(all, lead.fetch)
	}
	return all
}

// record takes what was read, and returns the queues that the sample can describe.
func (s *Source) record(r *round) []*entry {
	for _, f := range r.fetches {
		f.line.record(f, s.heardOf(r, f.line.id.Prefix))
	}
	for _, e := range r.unchanged {
		for _, l := range e.lines {
			l.follower.Unchanged(r.now)
			l.heard = r.heard
		}
	}
	r.entries = append(r.entries, s.adopt(r)...)
	for _, e := range r.entries {
		if e.readAt = r.now; !e.empty() {
			e.used, e.usedAt = true, r.now
			e.heldJob = true
		}
	}
	return slices.Concat(r.entries, r.unchanged)
}

// adopt follows the leads that turned out to be queues, and returns those that are new.
// A second line of a queue that we follow is described from the next sample on.
func (s *Source) adopt(r *round) (adopted []*entry) {
	known := map[queue.ID]bool{}
	for _, want := range r.searched {
		if want.lookedAt, want.stretch = r.now, r.heard.Stretch; want.Known {
			known[queue.ID{Prefix: want.Prefix, Name: want.Name}] = true
		}
	}
	var holding, empty []*lead
	for _, lead := range r.leads {
		// Reporting nothing for a named queue that cannot be read would make it a zero.
		faulty := lead.named && (errors.Is(lead.err, errWrongType) || lead.err != nil && lead.stated)
		if faulty || lead.err == nil && lead.reading.Size() > 0 {
			holding = append(holding, lead)
		} else if known[lead.line.id] && lead.line.key == s.usualSpelling(lead.line.id) {
			empty = append(empty, lead)
		}
	}
	for i, lead := range slices.Concat(holding, empty) {
		l := lead.line
		isNew := s.queues.find(l.id) == nil
		if i >= len(holding) && !isNew || !s.discovery.admit(l.key, lead.named) {
			continue
		}
		l.record(lead.fetch, s.heardOf(r, l.id.Prefix))
		e := s.queues.add(l, r.now)
		if lead.named {
			e.namedIn = s.wants.sample
		}
		if isNew {
			adopted = append(adopted, e)
		}
	}
	return adopted
}

func (s *Source) usualSpelling(id queue.ID) string {
	lists := spellings(id)
	if s.opts.Conn.Options().Cluster {
		return lists[len(lists)-1]
	}
	return lists[0]
}

// glimpses reports the sleeping queues that were found to hold jobs, and lets the others ring again.
func (s *Source) glimpses(r *round) []source.Glimpse {
	var glimpses []source.Glimpse
	for e, fetches := range r.glimpsed {
		g := source.Glimpse{ID: e.id, At: fetches[0].reading.At}
		for _, f := range fetches {
			g.Counts, g.Upcoming = g.Plus(f.reading.Counts), mergeUpcoming(g.Upcoming, f.reading.Upcoming)
		}
		if g.Size() > 0 && !slices.ContainsFunc(fetches, func(f *fetch) bool { return f.err != nil }) {
			glimpses = append(glimpses, g)
		}
		for _, l := range e.lines {
			if l.glimpses++; g.Runnable()+g.Reserved == 0 && l.glimpses < maxGlimpses {
				s.inbox.arm(l.key, r.rung[l.key])
			}
		}
	}
	return glimpses
}
