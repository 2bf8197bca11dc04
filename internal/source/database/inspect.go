package database

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

const (
	// slowScan is the time for reading the table from which we suggest an index.
	slowScan = time.Second
	// Inspect reads a few pages, and more only for this long: it also runs beside the samples, within their budget.
	inspectPages, inspectFor = 3, 100 * time.Millisecond
)

// Health is what doctor needs to know of a jobs table.
type Health struct {
	// A scan reads Rows in ScanTime. For a large table both are estimated from its start.
	Rows     int
	ScanTime time.Duration
	Slow     bool
	// Index is the statement for an index that keeps payloads out of the way of a scan.
	Index string
	// ServerAhead is how far the database's clock is ahead of ours; negative when behind.
	ServerAhead time.Duration
	// AppAhead is how far in our future the newest job was created; 0 if it was not.
	AppAhead time.Duration
}

// Inspect times a scan of the table, and compares clocks.
func (s *Source) Inspect(ctx context.Context) (Health, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.client
	h := Health{Index: fmt.Sprintf("%s %s ON %s (%s)", c.createIndex(), c.quote(c.table.index()), c.table.quoted, rowColumns)}
	err := c.read(ctx, func(session *session) error {
		if err := h.compareClocks(ctx, session); err != nil {
			return err
		}
		return h.scan(ctx, session)
	})
	return h, s.explainMissingTable(ctx, err, time.Now())
}

func (h *Health) scan(ctx context.Context, s *session) (err error) {
	if s.indexHint, err = s.findIndex(ctx, s, s.table); err != nil {
		return err
	}
	var first, last sql.NullInt64
	if err = s.row(ctx, fmt.Sprintf("SELECT (SELECT MIN(id) FROM %[1]s), (SELECT MAX(id) FROM %[1]s)", s.table.quoted), nil, &first, &last); err != nil {
		return err
	}
	t := newTable(false)
	perRow := time.Hour // of the fastest page, so that one slow statement does not count
	for after, pages, began := int64(0), 1, s.spent; ; pages++ {
		rows, spent := t.size, s.spent
		if after, err = t.readPage(ctx, s, after, nil); err != nil {
			return err
		}
		perRow = min(perRow, (s.spent-spent)/time.Duration(max(1, t.size-rows)))
		if h.Rows = t.size; after == 0 {
			break
		}
		if pages >= inspectPages && s.spent-began > inspectFor {
			h.Rows = int(min(MaxRows, float64(t.size)*float64(last.Int64-first.Int64+1)/float64(max(1, after-first.Int64+1))))
			break
		}
	}
	h.ScanTime = perRow * time.Duration(h.Rows)
	h.Slow = h.ScanTime > slowScan
	return nil
}

func (h *Health) compareClocks(ctx context.Context, s *session) error {
	if query := s.clockQuery(); query != "" {
		var seconds float64
		if err := s.row(ctx, query, nil, &seconds); err != nil {
			return err
		}
		h.ServerAhead = time.Until(time.UnixMilli(int64(seconds * 1000)))
	}
	return s.each(ctx, "SELECT created_at FROM "+s.table.quoted+" ORDER BY id DESC LIMIT 1", nil, func(rows *sql.Rows) error {
		var created int64
		err := rows.Scan(&created)
		h.AppAhead = max(0, time.Until(time.Unix(created, 0)))
		return err
	})
}
