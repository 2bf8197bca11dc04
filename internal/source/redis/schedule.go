package redis

import (
	"cmp"
	"slices"
	"time"
)

const (
	// rereadAfter keeps every queue's last reading, or a pool's queue's under tracking, within 10 s.
	rereadAfter = 9 * time.Second
	// Beyond crowdedQueueCount queues, reading each that often would exceed sampleBudget. This is still within a figure's age limit.
	crowdedQueueCount  = 12_000
	crowdedRereadAfter = 13 * time.Second
	// verifyAfter is how long tracking alone vouches for any other queue.
	verifyAfter = time.Minute
	// sampleBudget is the commands that a sample spends on queues that could wait: about 0.7% of a core.
	sampleBudget = 5000
	// namedBudget is what those that pools name may spend beyond that.
	namedBudget = 3000
)

// How much sooner than an idle queue these are read, when not all can be.
const (
	sleeperWeight = 100_000 // named, and its pool may be at zero
	namedWeight   = 1000
	coveredWeight = 4
	busyWeight    = 2
)

// schedule sorts the queues of a regular sample into those to read and those
// that tracking shows to be unchanged. Any others wait for a later sample.
func (s *Source) schedule(r *round) {
	type candidate struct {
		*entry
		urgency float64
	}
	var candidates []candidate
	budget := sampleBudget
	read := func(e *entry) {
		for _, l := range e.lines {
			budget -= l.cost
		}
		r.read(e)
	}
	maxUnreadAge := rereadAfter
	if len(s.queues.entries) > crowdedQueueCount {
		maxUnreadAge = crowdedRereadAfter
	}
	for _, e := range s.queues.entries {
		age := r.now.Sub(e.readAt)
		switch {
		case !e.reported:
			read(e)
		case s.vouchedFor(r, e):
			r.unchanged = append(r.unchanged, e)
		case r.now.Sub(e.reportedAt) >= maxUnreadAge:
			read(e)
		default:
			candidates = append(candidates, candidate{e, (age.Seconds() + 1) * s.weight(e)})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.urgency, a.urgency) })
	budget = max(budget, 0) // Queues that could not wait must not crowd out those that pools name.
	for _, c := range candidates {
		if budget > 0 || budget > -namedBudget && s.wants.names(c.entry) {
			read(c.entry)
		} else if s.unchanged(r, c.entry) {
			r.unchanged = append(r.unchanged, c.entry)
		}
	}
}

func (s *Source) weight(e *entry) float64 {
	switch {
	case s.wants.names(e) && e.lines[0].asleep():
		return sleeperWeight
	case s.wants.names(e):
		return namedWeight
	case s.wants.covers(e):
		return coveredWeight
	case !e.empty():
		return busyWeight
	}
	return 1
}

func (s *Source) vouchedFor(r *round, e *entry) bool {
	limit := verifyAfter
	if s.wants.names(e) {
		limit = rereadAfter
	} else if s.wants.covers(e) {
		limit = verifyAfter / 2
	}
	return r.now.Sub(e.readAt) < limit && s.unchanged(r, e)
}

func (s *Source) unchanged(r *round, e *entry) bool {
	heard := s.heardOf(r, e.id.Prefix)
	return !slices.ContainsFunc(e.lines, func(l *line) bool { return !l.unchanged(r.now, heard) })
}
