package database

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

const (
	never = math.MaxUint32
	// lookBeyond is how many rows past the last refresh's reach a first round reads.
	lookBeyond = 2
	// stillPerRefresh is how many still lines have their turn in one refresh.
	stillPerRefresh = 250
)

// front finds how far workers have come along one line. They take the lowest
// id that is runnable, so a row that still waits vouches for all the later
// rows that became runnable no sooner. It takes two such rows in succession,
// since workers skip a row that another is just taking.
type front struct {
	line  *line
	next  int // index of the first row not yet considered
	batch int
	asked []*row

	safeFrom uint32 // later rows runnable from this time on are untouched
	previous uint32 // since when the row before has waited; never if it was taken
}

// waitingSince is no earlier than the last refresh, when the row was known to be untouched.
func (l *line) waitingSince(r *row) uint32 {
	if r.is(delayed) {
		return max(r.ready, l.refreshed)
	}
	return l.refreshed
}

// choose picks the next rows that may have changed.
func (f *front) choose(now uint32) {
	f.asked = f.asked[:0]
	for waiting := 0; f.next < len(f.line.rows) && waiting < f.batch; f.next++ {
		switch r := &f.line.rows[f.next]; {
		case r.reserved != 0:
			f.asked = append(f.asked, r)
		case r.waiting(now) && f.line.waitingSince(r) < f.safeFrom:
			f.asked = append(f.asked, r)
			waiting++
		}
	}
	f.batch *= 2
}

func (f *front) conclude(now uint32) {
	for _, r := range f.asked {
		since := uint32(never)
		if r.waiting(now) {
			since = f.line.waitingSince(r)
		}
		f.safeFrom, f.previous = min(f.safeFrom, max(f.previous, since)), since
	}
}

// takeTurns decides which lines wait for a later refresh: of those that no pool names and
// where nothing has moved of late, all but the longest unread. They can only seem too full.
func (t *table) takeTurns(now time.Time) {
	var still []*line
	for _, l := range t.lines {
		if l.waitsTurn = false; !l.named && len(l.rows) > 0 && now.Sub(l.activeAt) > glanceFor {
			still = append(still, l)
		}
	}
	slices.SortFunc(still, func(a, b *line) int { return cmp.Compare(a.refreshed, b.refreshed) })
	for _, l := range still[min(len(still), stillPerRefresh):] {
		l.waitsTurn = true
	}
}

// readFronts reads again, by id, every known row that a worker may have touched.
func (t *table) readFronts(ctx context.Context, s *session, now uint32) error {
	var fronts []*front
	for _, l := range t.lines {
		if !l.waitsTurn {
			fronts = append(fronts, &front{line: l, batch: l.reach + l.reach/2 + lookBeyond, safeFrom: never, previous: never})
		}
	}
	// Rows moved from another queue are added last, since adding moves the rows in memory.
	var moved []record
	defer func() { t.add(moved) }()
	for len(fronts) > 0 {
		var asked []*row
		for _, f := range fronts {
			f.choose(now)
			asked = append(asked, f.asked...)
		}
		for len(asked) > 0 {
			records, rowLimit, err := t.fetch(ctx, s, s.indexHint, func(rowLimit int) string { return idList(asked, rowLimit) })
			if err != nil {
				return err
			}
			page := asked[:min(len(asked), rowLimit)]
			moved = append(moved, t.update(records)...)
			for _, r := range page {
				r.sweep()
			}
			asked = asked[len(page):]
		}
		fronts = slices.DeleteFunc(fronts, func(f *front) bool {
			f.conclude(now)
			return f.next == len(f.line.rows)
		})
	}
	return nil
}
