package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/payload"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// payloadHead is how many characters of a payload are read. Laravel writes the class before the job's data.
	payloadHead = 1024
	maxKinds    = 4096
)

// kind is what jobs of one class have in common.
type kind struct {
	class      string
	timeout    time.Duration
	unreadable bool
}

// kindID indexes classifier.kinds.
type kindID uint16

const (
	noKind kindID = iota
	otherKind
)

// classifier reads the start of payloads, each at most once.
type classifier struct {
	kinds  []kind
	ids    map[kind]kindID
	pager  pager
	random *rand.Rand

	bytes, unreadable uint64
}

func newClassifier() *classifier {
	return &classifier{
		kinds:  []kind{noKind: {class: queue.UnknownClass}, otherKind: {class: queue.OtherClass}},
		ids:    map[kind]kindID{},
		pager:  pager{rowCount: minPageRows, maxTextBytes: payloadHead},
		random: rand.New(rand.NewPCG(1, 1)), //nolint:gosec // only spreads a sample
	}
}

func (c *classifier) classify(head string) kindID {
	job := payload.Parse(head)
	c.bytes += uint64(len(head))
	if job.Unreadable {
		c.unreadable++
	}
	k := kind{job.Class, job.Timeout, job.Unreadable}
	id, known := c.ids[k]
	if !known {
		if len(c.kinds) >= maxKinds {
			return otherKind
		}
		id = kindID(len(c.kinds))
		c.kinds, c.ids[k] = append(c.kinds, k), id
	}
	return id
}

// read classes rows until it has spent the limit.
func (c *classifier) read(ctx context.Context, s *session, rows []*row, limit time.Duration) error {
	type payloadRow struct {
		id   int64
		head sql.NullString
	}
	buildQuery := func(rowLimit int) string {
		head := c.pager.limitText(fmt.Sprintf("SUBSTR(payload, 1, %d)", payloadHead), 1)
		return fmt.Sprintf("SELECT id, %s FROM %s WHERE %s", head, s.table.quoted, idList(rows, rowLimit))
	}
	scan := func(result *sql.Rows) (p payloadRow, err error) {
		err = result.Scan(&p.id, &p.head)
		if err == nil && !p.head.Valid {
			err = errTextTooLong
		}
		return p, err
	}
	for limit += s.spent; len(rows) > 0 && s.spent < limit; {
		payloads, rowLimit, err := queryPage(ctx, s, &c.pager, buildQuery, scan)
		if err != nil {
			return err
		}
		page := rows[:min(len(rows), rowLimit)]
		rows = rows[len(page):]
		byID := make(map[int64]*row, len(page))
		for _, r := range page {
			byID[r.id] = r
		}
		for _, p := range payloads {
			if r := byID[p.id]; r != nil {
				r.kind = c.classify(p.head.String)
				r.flags |= classed
			}
		}
	}
	return nil
}

// unclassedRunning lists up to limit reserved rows whose payloads are unread.
func unclassedRunning(t *table, limit int) []*row {
	var rows []*row
	for _, l := range t.lines {
		for i := range l.rows {
			if r := &l.rows[i]; r.reserved != 0 && !r.is(classed|gone) && len(rows) < limit {
				rows = append(rows, r)
			}
		}
	}
	return rows
}

// sample picks up to budget waiting rows whose payloads are unread. Queues share
// the budget equally, and any first part of the result is spread as evenly as the whole.
func (c *classifier) sample(t *table, now uint32, budget int) []*row {
	type need struct {
		line      *line
		unclassed int
	}
	var needs []need
	for _, l := range t.lines {
		n := need{line: l}
		for i := range l.rows {
			if r := &l.rows[i]; !r.is(classed) && r.waiting(now) {
				n.unclassed++
			}
		}
		if n.unclassed > 0 {
			needs = append(needs, n)
		}
	}
	c.random.Shuffle(len(needs), func(i, j int) { needs[i], needs[j] = needs[j], needs[i] })
	needs = needs[:min(len(needs), budget)]
	slices.SortFunc(needs, func(a, b need) int { return cmp.Compare(a.unclassed, b.unclassed) })
	var rows []*row
	for i, n := range needs {
		share := (budget - len(rows)) / (len(needs) - i)
		rows = c.spread(rows, n.line, now, n.unclassed, min(share, n.unclassed))
	}
	c.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows
}

// spread takes one row at random from each of count equal stretches. A fixed
// stride would see only one of two classes that alternate.
func (c *classifier) spread(rows []*row, l *line, now uint32, unclassed, count int) []*row {
	pick := func(stretch int) int {
		from, to := stretch*unclassed/count, (stretch+1)*unclassed/count
		return from + c.random.IntN(to-from)
	}
	position, stretch, target := 0, 0, pick(0)
	for i := range l.rows {
		r := &l.rows[i]
		if r.is(classed) || !r.waiting(now) {
			continue
		}
		if position == target {
			rows = append(rows, r)
			if stretch++; stretch == count {
				break
			}
			target = pick(stretch)
		}
		position++
	}
	return rows
}

// guessKinds gives each unread waiting row the kind of the next one that was
// read or, at the end of the line, of the last.
func (l *line) guessKinds(now uint32) {
	guess := noKind
	for i := len(l.rows) - 1; i >= 0 && guess == noKind; i-- {
		if r := &l.rows[i]; r.is(classed) && r.waiting(now) {
			guess = r.kind
		}
	}
	for i := len(l.rows) - 1; i >= 0 && guess != noKind; i-- {
		switch r := &l.rows[i]; {
		case !r.waiting(now):
		case r.is(classed):
			guess = r.kind
		default:
			r.kind = guess
		}
	}
}

// kindCounts counts rows by kind. Neighbours are mostly alike, which spares the map.
type kindCounts struct {
	counts map[kindID]int
	last   kindID
	run    int
}

func (k *kindCounts) add(id kindID) {
	if id != k.last {
		k.flush()
		k.last = id
	}
	k.run++
}

func (k *kindCounts) flush() {
	if k.run > 0 && k.last != noKind {
		if k.counts == nil {
			k.counts = map[kindID]int{}
		}
		k.counts[k.last] += k.run
	}
	k.run = 0
}

// shares lists the counted classes by name.
func (c *classifier) shares(k *kindCounts) []queue.Share {
	k.flush()
	var shares []queue.Share
	for id, jobs := range k.counts {
		shares = append(shares, queue.Share{Class: c.kinds[id].class, Jobs: float64(jobs)})
	}
	return mergeShares(shares)
}

func mergeShares(shares []queue.Share) []queue.Share {
	slices.SortFunc(shares, func(a, b queue.Share) int { return cmp.Compare(a.Class, b.Class) })
	merged := shares[:0]
	for _, share := range shares {
		if n := len(merged); n > 0 && merged[n-1].Class == share.Class {
			merged[n-1].Jobs += share.Jobs
		} else {
			merged = append(merged, share)
		}
	}
	return merged
}
