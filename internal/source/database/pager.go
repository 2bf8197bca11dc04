package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database/sqlitefile"
)

const (
	// maxResultBytes fits in the server's socket buffer. A statement whose result does not
	// fit blocks while we are frozen or unreachable, and keeps its table lock meanwhile.
	maxResultBytes = 32 << 10
	// rowOverheadBytes covers a row's framing, numbers and timestamps in either wire protocol.
	rowOverheadBytes = 88

	minPageRows, firstPageRows, maxPageRows = 8, 32, 1024

	slowStatement = 50 * time.Millisecond
)

// errTextTooLong is what a scan function returns for the NULL of pager.limitText.
var errTextTooLong = errors.New("a text column exceeds the page's limit")

// pager limits the rows of one statement, so that it is short and its result is at most maxResultBytes.
type pager struct {
	rowCount     int // what the database reads within slowStatement
	maxTextBytes int // of all text columns of a row
}

// computeRowLimit returns how many rows with textBytes of text one result may hold.
func computeRowLimit(textBytes int) int { return max(1, maxResultBytes/(rowOverheadBytes+textBytes)) }

func (p *pager) getRowLimit() int { return min(p.rowCount, computeRowLimit(p.maxTextBytes)) }

// limitText selects one of a row's columnCount text expressions, or NULL if it is too long for the row limit.
func (p *pager) limitText(expression string, columnCount int) string {
	return fmt.Sprintf("CASE WHEN OCTET_LENGTH(%[1]s) > %d THEN NULL ELSE COALESCE(%[1]s, '') END", expression, p.maxTextBytes/columnCount)
}

// adaptRowCount changes rowCount by at most a factor of 2, since one slow statement may be only a delay in scheduling.
func (p *pager) adaptRowCount(resultRowCount int, cost time.Duration) {
	switch {
	case cost > slowStatement:
		p.rowCount = max(minPageRows, p.rowCount/2)
	case resultRowCount >= minPageRows && cost/time.Duration(resultRowCount)*time.Duration(p.rowCount) < slowStatement/3:
		p.rowCount = min(maxPageRows, p.rowCount*2)
	}
}

// queryPage runs the statement that buildQuery makes for a row limit, and again with a lower limit if that was too high.
func queryPage[T any](
	ctx context.Context, s *session, p *pager, buildQuery func(rowLimit int) string, scan func(*sql.Rows) (T, error),
) (items []T, rowLimit int, err error) {
	for {
		rowLimit = p.getRowLimit()
		items = items[:0]
		spentBefore := s.spent
		err = s.each(ctx, buildQuery(rowLimit), nil, func(rows *sql.Rows) error {
			item, err := scan(rows)
			items = append(items, item)
			return err
		})
		switch {
		case errors.Is(err, errTextTooLong):
			p.maxTextBytes *= 2
		case errors.Is(err, sqlitefile.ErrWriteConflict) && rowLimit > minPageRows:
			p.rowCount = max(minPageRows, rowLimit/2)
		case err != nil:
			p.adaptRowCount(0, s.spent-spentBefore)
			return nil, 0, err
		default:
			p.adaptRowCount(len(items), s.spent-spentBefore)
			return items, rowLimit, nil
		}
	}
}
