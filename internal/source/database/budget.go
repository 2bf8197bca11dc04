package database

import (
	"slices"
	"time"
)

// Our shares of the database's time, which add up to under 2%.
const (
	sourceShare   = 0.014 // all reads of the jobs table
	requiredShare = 0.01  // the most of it for the reads without which there is no sample
	annotateShare = 0.001 // each annotator
	searchShare   = 0.001 // the search for other jobs tables
)

// Reads that can wait take what is left of the allowance, each down to a reserve for the more urgent ones.
const (
	burst          = 500 * time.Millisecond
	classesReserve = burst / 8
	auditReserve   = burst / 2

	// maxInterval is the longest rest, however slow the database is.
	maxInterval = time.Minute
)

// pace spaces out a repeated read so that it takes a share of the time. It
// goes by the median cost, so that one slow read, or the first scan, costs no
// freshness, and by the last if that is lower, so that it recovers at once.
type pace struct {
	costs [5]time.Duration
	next  int
}

func (p *pace) record(cost time.Duration) {
	p.costs[p.next] = cost
	p.next = (p.next + 1) % len(p.costs)
}

func (p *pace) interval(share float64) time.Duration {
	sorted := p.costs
	slices.Sort(sorted[:])
	cost := min(sorted[len(sorted)/2], p.costs[(p.next+len(p.costs)-1)%len(p.costs)])
	return min(time.Duration(float64(cost)/share), maxInterval)
}

// allowance is a token bucket of database time.
type allowance struct {
	owed time.Duration
	at   time.Time
}

// spend forgives most of a long wait for a lock, which was no work.
func (a *allowance) spend(cost time.Duration) { a.owed += min(cost, 2*burst) }

func (a *allowance) left(now time.Time) time.Duration {
	if now.After(a.at) {
		a.owed = max(0, a.owed-time.Duration(float64(now.Sub(a.at))*sourceShare))
		a.at = now
	}
	return burst - a.owed
}
