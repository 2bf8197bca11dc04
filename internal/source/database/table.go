package database

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxRows is the largest jobs table that we follow, at 24 bytes a row.
	MaxRows = 10_000_000
	// smallTable is the size up to which every refresh reads the whole table.
	smallTable = 256
	// tailOverlap is how many ids before the newest are read again, since most changes by hand show there.
	tailOverlap = 16

	// firstQueueNameBytes is the first limit on a queue's name. The pager doubles it as needed.
	firstQueueNameBytes = 16

	rowColumns = "id, queue, attempts, reserved_at, available_at, created_at"
)

// table is a copy of the jobs table without its payloads. The stock index makes
// any count a full scan, so we scan once, and then read only where rows change:
// the front of each queue, the end of the table and recent gaps in the ids. An
// audit goes round the rest.
type table struct {
	lines map[string]*line // by key
	// foldCase follows MySQL's stock collation, under which workers on "mail" also take "Mail".
	foldCase bool
	size     int
	pager    pager

	audited int64 // the id after which the audit goes on
	newest  int64 // the highest id among the rows
	gaps    gapList
}

func newTable(foldCase bool) table {
	return table{lines: map[string]*line{}, foldCase: foldCase, pager: pager{rowCount: firstPageRows, maxTextBytes: firstQueueNameBytes}}
}

// record is a row as read.
type record struct {
	line *line
	row
}

func (t *table) key(name string) string {
	if t.foldCase {
		return strings.ToLower(strings.TrimRight(name, " "))
	}
	return name
}

func (t *table) line(name string) *line {
	key := t.key(name)
	l := t.lines[key]
	if l == nil {
		l = &line{name: name}
		t.lines[key] = l
	}
	return l
}

// refresh brings the rows up to date. When it fails, what it did read is kept, so a long first scan resumes.
func (t *table) refresh(ctx context.Context, s *session, at time.Time) error {
	now := unixSeconds(at.Unix())
	overlap := int64(tailOverlap)
	t.takeTurns(at)
	if t.readsWhole() {
		overlap = math.MaxInt64
	} else if err := t.readFronts(ctx, s, now); err != nil {
		return err
	}
	// When the whole end of the table has gone, so may more before it.
	for ; ; overlap *= 4 {
		after := max(0, t.lastID()-overlap)
		if err := t.readFrom(ctx, s, after, now); err != nil {
			return err
		}
		if t.newest = t.lastID(); after == 0 || t.newest > after {
			break
		}
	}
	for _, l := range t.lines {
		if !l.waitsTurn {
			l.refreshed = now
		}
	}
	return nil
}

// readFrom merges all the rows above an id.
func (t *table) readFrom(ctx context.Context, s *session, after int64, now uint32) error {
	for {
		next, err := t.readPage(ctx, s, after, func(id int64) { t.gaps.recordID(id, now) })
		if after = next; err != nil || after == 0 {
			return err
		}
		if err := t.checkSize(); err != nil {
			return err
		}
	}
}

func (t *table) checkSize() error {
	if t.size > MaxRows && t.recount() > MaxRows {
		return fmt.Errorf("the table holds over %d rows, which is the most that can be followed", MaxRows)
	}
	return nil
}

// countEmptiedQueues counts the queues whose rows have all gone since the last settle.
func (t *table) countEmptiedQueues() (count int) {
	for _, l := range t.lines {
		if len(l.rows) > 0 && l.lastID() == 0 {
			count++
		}
	}
	return count
}

func (t *table) readsWhole() bool { return t.size <= min(smallTable, t.pager.getRowLimit()) }

// discard forgets every row.
func (t *table) discard() {
	for _, l := range t.lines {
		l.tally.discarded += len(l.rows)
		l.rows = nil
	}
	t.size, t.audited, t.gaps = 0, 0, gapList{}
}

// audit reads on through the table for a time, or to its end, to find what no
// worker did: rows deleted or changed by hand, or committed very late.
func (t *table) audit(ctx context.Context, s *session, limit time.Duration) error {
	for limit += s.spent; s.spent < limit; {
		next, err := t.readPage(ctx, s, t.audited, nil)
		if err != nil {
			return err
		}
		if t.audited = next; next == 0 {
			break
		}
	}
	return nil
}

// readPage merges a page of the rows above an id. It returns the page's last id, or 0 at the end of the table.
func (t *table) readPage(ctx context.Context, s *session, after int64, see func(id int64)) (next int64, err error) {
	records, limit, err := t.fetch(ctx, s, s.indexHint, func(rowLimit int) string {
		return fmt.Sprintf("id > %d ORDER BY id LIMIT %d", after, rowLimit)
	})
	if err != nil {
		return 0, err
	}
	last := int64(math.MaxInt64)
	if len(records) == limit {
		next = records[limit-1].id
		last = next
	}
	for i := 0; see != nil && i < len(records); i++ {
		see(records[i].id)
	}
	unknown := t.update(records)
	for _, l := range t.lines {
		l.sweepRange(after, last)
	}
	t.add(unknown)
	return next, nil
}

// update applies the records of known rows, and returns the others.
func (t *table) update(records []record) (unknown []record) {
	unknown = records[:0]
	for _, r := range records {
		if !r.line.update(r.row) {
			unknown = append(unknown, r)
		}
	}
	return unknown
}

func (t *table) add(records []record) {
	for _, r := range records {
		r.line.add(r.row)
	}
	for _, r := range records {
		r.line.sort()
	}
	t.size += len(records)
}

func (t *table) lastID() (id int64) {
	for _, l := range t.lines {
		id = max(id, l.lastID())
	}
	return id
}

// recount leaves out the rows that are gone, but not yet settled.
func (t *table) recount() int {
	t.size = 0
	for _, l := range t.lines {
		for i := range l.rows {
			if !l.rows[i].is(gone) {
				t.size++
			}
		}
	}
	return t.size
}

// fetch reads one page. buildCondition must select at most rowLimit rows.
func (t *table) fetch(ctx context.Context, s *session, hint string, buildCondition func(rowLimit int) string) (records []record, rowLimit int, err error) {
	var (
		l                                  *line
		name                               sql.NullString
		id, attempts, available, createdAt int64
		reserved                           sql.NullInt64
	)
	into := []any{&id, &name, &attempts, &reserved, &available, &createdAt}
	buildQuery := func(rowLimit int) string {
		columns := strings.Replace(rowColumns, "queue", t.pager.limitText("queue", 1), 1)
		return "SELECT " + columns + " FROM " + s.table.quoted + hint + " WHERE " + buildCondition(rowLimit)
	}
	return queryPage(ctx, s, &t.pager, buildQuery, func(rows *sql.Rows) (record, error) {
		if err := rows.Scan(into...); err != nil {
			return record{}, err
		}
		if !name.Valid {
			return record{}, errTextTooLong
		}
		if l == nil || l.name != name.String {
			l = t.line(name.String)
		}
		// A delay given as a time in the past has not made the job wait since then.
		r := row{id: id, ready: unixSeconds(max(available, createdAt)), attempts: uint16(min(max(attempts, 0), math.MaxUint16))}
		if reserved.Valid {
			r.reserved = max(1, unixSeconds(reserved.Int64))
		}
		if available > createdAt {
			r.flags = delayed
		}
		return record{l, r}, nil
	})
}

func unixSeconds(n int64) uint32 { return uint32(min(max(n, 0), never-1)) }

// idList selects the first rowLimit of rows.
func idList(rows []*row, rowLimit int) string {
	list := []byte("id IN (")
	for _, r := range rows[:min(len(rows), rowLimit)] {
		list = append(strconv.AppendInt(list, r.id, 10), ',')
	}
	list[len(list)-1] = ')'
	return string(list)
}
