package database

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// gapSeconds is how long a gap is kept, unless an open transaction may own it.
	gapSeconds = 600
	// maxGaps bounds memory, and the cost of reading the gaps that a first scan finds.
	maxGaps = 100_000
	// With maxListedGapLength, gapsPerStatement keeps an IN list under the 1,000 values at which MariaDB makes it a subquery.
	gapsPerStatement   = 200
	maxListedGapLength = 4
)

// gap is a range of ids that were missing when we read past them. Mostly their
// jobs had already finished. But a job dispatched in a transaction gets its id
// at once, and its row appears only with the commit.
type gap struct {
	first, last int64
	foundAt     uint32
	// dialect.markGaps maintains these.
	isNew         bool // its writers are not yet known
	isDue         bool // a commit may have filled it since it was last read
	hasOpenWriter bool
}

func (g gap) isExpired(now uint32) bool {
	return now > g.foundAt+gapSeconds && !g.hasOpenWriter && !g.isDue
}

// gapList holds gaps in the order of their ids.
type gapList struct {
	gaps      []gap
	highestID int64
	rotation  int // the index at which markForPolling resumes
}

// recordID takes the ids of a read, in rising order.
func (l *gapList) recordID(id int64, now uint32) {
	if id > l.highestID+1 {
		for len(l.gaps) >= maxGaps || len(l.gaps) > 0 && l.gaps[0].isExpired(now) {
			l.gaps = l.gaps[1:]
		}
		l.gaps = append(l.gaps, gap{first: l.highestID + 1, last: id - 1, foundAt: now, isNew: true})
	}
	l.highestID = max(l.highestID, id)
}

// markForPolling makes the newest gaps due, and the others in rotation. That finds the
// commits of transactions that markGaps cannot see: those on a replica's primary, or on another node of a cluster.
func (l *gapList) markForPolling() {
	olderCount := max(0, len(l.gaps)-gapsPerStatement)
	if l.rotation >= olderCount {
		l.rotation = 0
	}
	for i := range l.gaps {
		l.gaps[i].isDue = l.gaps[i].isDue || i >= olderCount || i >= l.rotation && i < l.rotation+gapsPerStatement
	}
	l.rotation += gapsPerStatement
}

// removeIDs splits the gaps around ids, which are sorted.
func (l *gapList) removeIDs(ids []int64) {
	if len(ids) == 0 {
		return
	}
	var remaining []gap
	for _, g := range l.gaps {
		for ; len(ids) > 0 && ids[0] <= g.last; ids = ids[1:] {
			if ids[0] > g.first {
				before := g
				before.last = ids[0] - 1
				remaining = append(remaining, before)
			}
			g.first = max(g.first, ids[0]+1)
		}
		if g.first <= g.last {
			remaining = append(remaining, g)
		}
	}
	l.gaps = remaining
}

func filterGaps(gaps []gap, isSelected func(*gap) bool) (selected []*gap) {
	for i := range gaps {
		if isSelected(&gaps[i]) {
			selected = append(selected, &gaps[i])
		}
	}
	return selected
}

// buildGapCondition lists the ids of short gaps, which both servers plan much faster than ranges.
func buildGapCondition(gaps []*gap) string {
	var terms, ids []string
	for _, g := range gaps {
		if g.last-g.first >= maxListedGapLength {
			terms = append(terms, fmt.Sprintf("id BETWEEN %d AND %d", g.first, g.last))
			continue
		}
		for id := g.first; id <= g.last; id++ {
			ids = append(ids, strconv.FormatInt(id, 10))
		}
	}
	if len(ids) > 0 {
		terms = append(terms, "id IN ("+strings.Join(ids, ",")+")")
	}
	return strings.Join(terms, " OR ")
}

// readGaps adds the rows that were committed late. It must follow any read that finds a row
// gone, since the row that replaces a released job can be in a gap.
func (t *table) readGaps(ctx context.Context, s *session, at time.Time) error {
	now := unixSeconds(at.Unix())
	list := &t.gaps
	list.gaps = slices.DeleteFunc(list.gaps, func(g gap) bool { return g.isExpired(now) })
	if err := s.markGaps(ctx, s, list.gaps, now); err != nil {
		return err
	}
	list.markForPolling()
	var foundIDs []int64
	defer func() {
		slices.Sort(foundIDs)
		list.removeIDs(foundIDs)
	}()
	addRecords := func(records []record) {
		for _, r := range records {
			foundIDs = append(foundIDs, r.id)
		}
		t.add(slices.DeleteFunc(records, func(r record) bool {
			_, isKnown := r.line.search(r.id)
			return isKnown
		}))
	}
	for gaps := range slices.Chunk(filterGaps(list.gaps, func(g *gap) bool { return g.isDue }), gapsPerStatement) {
		if err := t.fetchGaps(ctx, s, gaps, addRecords); err != nil {
			return err
		}
		for _, g := range gaps {
			g.isDue = false
		}
	}
	return nil
}

// fetchGaps bisects gaps while their rows exceed a page. With ORDER BY over several ranges, PostgreSQL may scan all the rows between them.
func (t *table) fetchGaps(ctx context.Context, s *session, gaps []*gap, addRecords func([]record)) error {
	if len(gaps) == 1 {
		return t.fetchRange(ctx, s, gaps[0].first, gaps[0].last, addRecords)
	}
	records, rowLimit, err := t.fetch(ctx, s, "", func(rowLimit int) string {
		return fmt.Sprintf("%s LIMIT %d", buildGapCondition(gaps), rowLimit)
	})
	if err != nil {
		return err
	}
	if len(records) < rowLimit {
		addRecords(records)
		return nil
	}
	if err := t.fetchGaps(ctx, s, gaps[:len(gaps)/2], addRecords); err != nil {
		return err
	}
	return t.fetchGaps(ctx, s, gaps[len(gaps)/2:], addRecords)
}

func (t *table) fetchRange(ctx context.Context, s *session, firstID, lastID int64, addRecords func([]record)) error {
	for {
		records, rowLimit, err := t.fetch(ctx, s, s.indexHint, func(rowLimit int) string {
			return fmt.Sprintf("id BETWEEN %d AND %d ORDER BY id LIMIT %d", firstID, lastID, rowLimit)
		})
		if err != nil || len(records) == 0 {
			return err
		}
		firstID = records[len(records)-1].id + 1
		isLastPage := len(records) < rowLimit
		addRecords(records)
		if isLastPage {
			return nil
		}
		if err := t.checkSize(); err != nil {
			return err
		}
	}
}
