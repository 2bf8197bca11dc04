package database

import (
	"math"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// maxOvertaken is the most waiting rows that workers can seem to have skipped, between two of our statements.
	maxOvertaken = 64
	// maxWorkerRate is more jobs a second than one worker of the database driver gets through.
	maxWorkerRate = 500
	// activeFor is how long after its last change a queue may own the ids that went by unseen.
	activeFor = 5 * time.Minute
	// maxUnseenRatio bounds unseen ids for each row seen. More are taken for an open transaction's.
	maxUnseenRatio = 50
	// maxMissed is how many jobs that ran between two looks stand for those that were never seen.
	maxMissed = 64
)

// tally is what happened to a line since its last observation.
type tally struct {
	arrived, released, ended, discarded int
	started                             kindCounts
	// Of the rows that came with no delay, which are the only kind that can go by unseen.
	prompt, promptReleased int
	// exposed says that at some time no known row stood before a new one, which could then come and go unseen.
	exposed bool
}

// span is the time between two refreshes.
type span struct{ from, to time.Time }

// settle adds a refresh's findings to the tally, and drops the rows that are gone.
func (l *line) settle(over span) {
	from, to := unixSeconds(over.from.Unix()), unixSeconds(over.to.Unix())
	before := l.tally
	var left, held, running, unseen int
	cleared := false
	oldestReservedAt := uint32(never)
	kept := l.rows[:0]
	for i := range l.rows {
		r := l.rows[i]
		l.tally.count(&r)
		if r.reserved != 0 {
			running++
			oldestReservedAt = l.observeReserved(&r, oldestReservedAt)
		}
		switch {
		case !r.is(gone):
			if !r.is(fresh) {
				left++
				if r.waiting(from) {
					held++
				}
			}
			r.flags &^= fresh | began
			kept = append(kept, r)
		case r.reserved != 0:
			l.tally.ended++
		case r.is(delayed) && r.ready > to+uint32(maxSkew/time.Second):
			cleared = true
			l.tally.discarded++
		case held > maxOvertaken:
			l.tally.discarded++
		default:
			unseen++
			l.tally.started.add(r.kind)
			l.noteMissed(&r)
		}
	}
	// queue:clear leaves no old row, and removes more than workers could have run.
	capacity := maxWorkerRate * max(1, over.to.Sub(over.from).Seconds()) * float64(max(1, running))
	if left == 0 && (cleared || float64(unseen) > max(capacity, 3*float64(l.reach))) {
		l.tally.discarded += unseen
		l.tally.started, unseen = kindCounts{}, 0
	}
	l.tally.ended += unseen
	l.tally.exposed = l.tally.exposed || held == 0
	l.reach = running + unseen
	if l.reach > 0 || l.tally.arrived > before.arrived {
		l.activeAt = over.to
	}
	if l.rows = kept; cap(kept) > 4*len(kept)+smallTable {
		l.rows = slices.Clone(kept)
	}
}

func (l *line) noteMissed(r *row) {
	if r.is(classed) {
		l.missed = append(l.missed[max(0, len(l.missed)+1-maxMissed):], r.kind)
	}
}

// withUnseen adds the jobs that ended unseen to those seen to start, which are the longer ones.
func (l *line) withUnseen(started []queue.Share, ended float64, c *classifier) []queue.Share {
	if len(l.missed) == 0 {
		return nil
	}
	for _, share := range started {
		ended -= share.Jobs
	}
	for _, id := range l.missed {
		started = append(started, queue.Share{Class: c.kinds[id].class, Jobs: max(0, ended) / float64(len(l.missed))})
	}
	return mergeShares(started)
}

func (t *tally) count(r *row) {
	if r.is(began) {
		t.started.add(r.kind)
	}
	if r.is(fresh) {
		t.arrived++
		// A release inserts a new row that keeps its attempts; taking a row adds one.
		released := 0
		if r.attempts > 1 || r.attempts == 1 && r.reserved == 0 {
			released = 1
		}
		if t.released += released; !r.is(delayed) {
			t.prompt, t.promptReleased = t.prompt+1, t.promptReleased+released
		}
	}
}

// ledger compares the ids that the table gave out with the rows that we saw.
type ledger struct {
	last counter
	// Recent sums, which fade over activeFor.
	seen, unseen, prompt, released float64
	// owed is ids taken for finished jobs, whose rows then turned up.
	owed float64
}

// verdict is what the ledger says of one interval.
type verdict struct {
	complete bool    // every id was seen
	owner    *line   // the only queue that can have had the unseen ones; nil if that is open
	unseen   float64 // rows that came and went
	released float64 // those of them that were probably releases
}

func (g *ledger) close(now counter, t *table, over span) verdict {
	now.last = max(now.last, t.newest)
	previous := g.last
	g.last = now
	if now.step <= 0 || previous.step <= 0 || now.last < previous.last {
		return verdict{}
	}
	var candidates []*line
	arrived := 0
	fade := math.Exp(-over.to.Sub(over.from).Seconds() / activeFor.Seconds())
	g.seen, g.unseen, g.released, g.owed = g.seen*fade, g.unseen*fade, g.released*fade, g.owed*fade
	g.prompt *= fade
	for _, l := range t.lines {
		arrived += l.tally.arrived
		if l.tally.exposed && over.to.Sub(l.activeAt) < activeFor {
			candidates = append(candidates, l)
			g.seen += float64(l.tally.arrived)
			g.prompt += float64(l.tally.prompt)
			g.released += float64(l.tally.promptReleased)
		}
	}
	unseen := float64((now.last-previous.last)/now.step - int64(arrived))
	if unseen <= 0 {
		g.owed = min(g.owed-unseen, g.unseen)
		return verdict{complete: true}
	}
	if len(candidates) != 1 || g.unseen+unseen > maxUnseenRatio*g.seen {
		return verdict{}
	}
	g.unseen += unseen
	repaid := min(math.Round(g.owed), unseen)
	g.owed = max(0, g.owed-repaid)
	unseen -= repaid
	return verdict{owner: candidates[0], unseen: unseen, released: unseen * g.released / max(1, g.prompt)}
}

// flow empties the tally.
func (l *line) flow(v verdict, c *classifier) queue.Flow {
	t := l.tally
	// A row can be seen just before its release, and its successor just after.
	released := min(t.released, t.ended)
	l.tally = tally{released: min(t.released-released, l.reach)}
	f := queue.Flow{
		Basis: queue.Assumed, Ended: float64(t.ended), Released: float64(released),
		Discarded: float64(t.discarded), Started: c.shares(&t.started),
	}
	switch {
	case v.complete || !t.exposed:
		f.Basis = queue.Measured
	case v.owner == l:
		f.Basis = queue.Estimated
		f.Ended += v.unseen
		f.Released = min(f.Ended, float64(t.released)+v.released)
		f.Started = l.withUnseen(f.Started, f.Ended, c)
		l.tally.released = 0
	}
	return f
}
