package database

import (
	"cmp"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// row is what we keep of a job, in 24 bytes. Times are Unix seconds.
type row struct {
	id       int64
	ready    uint32
	reserved uint32 // 0 while it waits
	attempts uint16
	kind     kindID // a neighbour's, unless it has the flag classed
	flags    flags
}

type flags uint8

const (
	delayed flags = 1 << iota // without it the row is runnable, whatever the application's clock says
	classed                   // its payload has been read
	present                   // in the page being merged
	fresh                     // new in this refresh
	began                     // a worker took it since the last refresh
	gone
)

func (r *row) is(f flags) bool { return r.flags&f != 0 }

// waiting says that a worker could take the row at a time, and that none has.
func (r *row) waiting(at uint32) bool {
	return r.reserved == 0 && !r.is(gone) && (!r.is(delayed) || r.ready <= at)
}

// line is one queue's rows in the order of their ids, which is the order in which workers take them.
type line struct {
	name     string
	rows     []row
	unsorted bool

	refreshed uint32 // when the last complete refresh that read its front began
	named     bool   // by a pool
	waitsTurn bool   // this refresh leaves its front unread

	retryAfterBounds queue.DurationRange

	tally    tally
	reach    int      // rows that workers took or held in the last refresh
	missed   []kindID // of the latest rows that were seen waiting, and never running
	glances  []queue.Glance
	activeAt time.Time // when a row last came, began or ended
	usedAt   time.Time // when it last held a row, or was wanted
	reported bool
}

func (l *line) search(id int64) (int, bool) {
	return slices.BinarySearchFunc(l.rows, id, func(r row, id int64) int { return cmp.Compare(r.id, id) })
}

// update takes a new reading of a row, and reports whether the line had it.
func (l *line) update(now row) bool {
	if len(l.rows) == 0 || now.id > l.rows[len(l.rows)-1].id {
		return false
	}
	i, found := l.search(now.id)
	if !found {
		return false
	}
	r := &l.rows[i]
	l.observeRetake(r, &now)
	if now.ready != r.ready || now.attempts < r.attempts {
		r.kind, r.flags = noKind, r.flags&^classed // the id was given out again, after a TRUNCATE
	}
	if now.reserved != 0 && (now.reserved != r.reserved || now.attempts != r.attempts) {
		r.flags |= began
	}
	r.ready, r.reserved, r.attempts = now.ready, now.reserved, now.attempts
	r.flags = r.flags&^(delayed|gone) | now.flags | present
	return true
}

// add appends a new row. The caller must sort before the next update.
func (l *line) add(r row) {
	r.flags |= fresh
	if r.reserved != 0 {
		r.flags |= began
	}
	l.unsorted = l.unsorted || len(l.rows) > 0 && r.id < l.rows[len(l.rows)-1].id
	l.rows = append(l.rows, r)
}

func (l *line) sort() {
	if l.unsorted {
		slices.SortFunc(l.rows, func(a, b row) int { return cmp.Compare(a.id, b.id) })
		l.unsorted = false
	}
}

// sweep concludes a read that would have returned the row if it were there.
func (r *row) sweep() {
	if !r.is(present) {
		r.flags |= gone
	}
	r.flags &^= present
}

// sweepRange concludes a read of the ids above after, up to last.
func (l *line) sweepRange(after, last int64) {
	if len(l.rows) == 0 || l.rows[len(l.rows)-1].id <= after {
		return
	}
	for i, _ := l.search(after + 1); i < len(l.rows) && l.rows[i].id <= last; i++ {
		l.rows[i].sweep()
	}
}

// lastID is the highest id that the line still holds, or 0.
func (l *line) lastID() int64 {
	for _, r := range slices.Backward(l.rows) {
		if !r.is(gone) {
			return r.id
		}
	}
	return 0
}
