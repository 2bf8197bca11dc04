package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"time"

	"modernc.org/sqlite"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database/sqlitefile"
)

// sqliteDialect opens the file for each session, so a replaced file is never read through a stale handle.
type sqliteDialect struct{ file sqlitefile.Database }

func (d *sqliteDialect) newConnectFunc() (connectFunc, error) {
	return func(ctx context.Context) (driver.Conn, error) {
		conn, err := d.file.Open(ctx)
		if err != nil {
			return nil, err
		}
		return bufferedConn{bufferedQuerier: conn}, nil
	}, nil
}

func (*sqliteDialect) checkCurrent(context.Context, *session) error { return nil }

func (*sqliteDialect) lastID(ctx context.Context, s *session, table tableName) (counter, error) {
	// Without AUTOINCREMENT there is no counter, and perhaps no sqlite_sequence.
	var c counter
	err := s.row(ctx, "SELECT COUNT(*) FROM sqlite_master WHERE name = ? AND type = 'table' AND sql LIKE '%autoincrement%'", []any{table.name}, &c.step)
	if err == nil && c.step > 0 {
		err = s.row(ctx, "SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = ?", []any{table.name}, &c.last)
	}
	return c, err
}

func (d *sqliteDialect) findIndex(ctx context.Context, s *session, table tableName) (string, error) {
	var found int
	err := s.row(ctx, "SELECT COUNT(*) FROM pragma_index_info(?) WHERE seqno = 0 AND name = 'id'", []any{table.index()}, &found)
	if found == 0 {
		return "", err
	}
	return " INDEXED BY " + d.quote(table.index()), err
}

// markGaps marks none as due: SQLite has one writer at a time, so ids are committed in order.
func (*sqliteDialect) markGaps(_ context.Context, _ *session, gaps []gap, _ uint32) error {
	for i := range gaps {
		gaps[i].isNew = false
	}
	return nil
}

func (*sqliteDialect) buildJobTablesQuery(table tableName) (query string, args []any) {
	// LIKE comes first, since pragma_table_info fails for a virtual table whose module we lack.
	return "SELECT '', name FROM sqlite_master AS t WHERE type = 'table' AND name <> ? COLLATE NOCASE AND CASE WHEN sql LIKE 'CREATE TABLE%reserved_at%'" +
		" THEN (SELECT COUNT(*) FROM pragma_table_info(t.name) AS c WHERE c.name IN " + jobColumnList + ") END = " + jobColumnCount, []any{table.name}
}

func (*sqliteDialect) isMissingTable(err error) bool {
	return strings.Contains(err.Error(), "no such table")
}

func (*sqliteDialect) isTimeout(err error) bool { return errors.Is(err, sqlitefile.ErrLocked) }

func (*sqliteDialect) isStatementError(err error) bool {
	_, ok := errors.AsType[*sqlite.Error](err)
	return ok
}

func (*sqliteDialect) addTimeout(query string, _ time.Duration) string { return query }

// quote avoids double quotes, which turn an unknown column into a string.
func (*sqliteDialect) quote(identifier string) string { return quoteWith("`", identifier) }
func (*sqliteDialect) clockQuery() string             { return "" }
func (*sqliteDialect) createIndex() string            { return "CREATE INDEX" }
