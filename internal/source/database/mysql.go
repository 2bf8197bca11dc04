package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Error numbers.
const (
	mysqlNoSuchTable = 1146
	mysqlTableDenied = 1142 // also for a table that does not exist, unless we may read the whole database
	mysqlTimeout     = 3024
	mariadbTimeout   = 1969
)

// mysqlDialect serves MySQL and MariaDB. Each skips the other's special comments.
type mysqlDialect struct {
	Server
	tlsRetryAfter time.Time
}

func (*mysqlDialect) checkCurrent(ctx context.Context, s *session) error {
	var readOnly string // MariaDB 12 gives it more values than on and off
	if err := s.row(ctx, "SELECT @@read_only", nil, &readOnly); err != nil || readOnly == "0" || readOnly == "OFF" {
		return err
	}
	lag, err := replicaLag(ctx, s)
	if err != nil {
		return fmt.Errorf("%w: it is read-only, and its replication cannot be checked (%w)", ErrNotCurrent, err)
	}
	return checkLag(lag.Valid, time.Duration(lag.Int64)*time.Second)
}

// replicaLag is null unless replication is running.
func replicaLag(ctx context.Context, s *session) (lag sql.NullInt64, err error) {
	err = s.each(ctx, "SHOW REPLICA STATUS", nil, func(rows *sql.Rows) error {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		values := slices.Repeat([]any{new(any)}, len(names))
		for i, name := range names {
			if name == "Seconds_Behind_Source" || name == "Seconds_Behind_Master" {
				values[i] = &lag
			}
		}
		return rows.Scan(values...)
	})
	return lag, err
}

func (*mysqlDialect) lastID(ctx context.Context, s *session, table tableName) (counter, error) {
	// MySQL 8 would otherwise answer from a cache that is up to a day old.
	// MariaDB has no such cache, and takes the statement for a comment.
	if err := s.exec(ctx, "/*!80003 SET SESSION information_schema_stats_expiry = 0 */"); err != nil {
		return counter{}, err
	}
	var next sql.NullInt64
	var step int64
	err := s.row(ctx, "SELECT MAX(auto_increment), @@auto_increment_increment FROM information_schema.tables"+
		" WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?", []any{table.schema, table.name}, &next, &step)
	if err != nil || !next.Valid {
		return counter{}, err
	}
	return counter{last: next.Int64 - step, step: step}, nil
}

// findIndex is needed because the planner prefers the primary key, where short payloads lie among the columns.
func (d *mysqlDialect) findIndex(ctx context.Context, s *session, table tableName) (string, error) {
	var found int
	err := s.row(ctx, "SELECT COUNT(*) FROM information_schema.statistics WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE())"+
		" AND table_name = ? AND index_name = ? AND seq_in_index = 1 AND column_name = 'id'", []any{table.schema, table.name, table.index()}, &found)
	if found == 0 {
		return "", err
	}
	return " FORCE INDEX (" + d.quote(table.index()) + ")", err
}

// markGaps looks for uncommitted rows in the gaps. Listing open transactions would need the PROCESS privilege.
func (*mysqlDialect) markGaps(ctx context.Context, s *session, gaps []gap, now uint32) error {
	for chunk := range slices.Chunk(filterGaps(gaps, func(g *gap) bool { return g.isNew || g.hasOpenWriter }), gapsPerStatement) {
		// This takes no lock, and applies only to the next statement.
		if err := s.exec(ctx, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"); err != nil {
			return err
		}
		var id int64
		err := s.row(ctx, fmt.Sprintf("SELECT id FROM %s WHERE %s LIMIT 1", s.table.quoted, buildGapCondition(chunk)), nil, &id)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		for _, g := range chunk {
			g.hasOpenWriter = err == nil
			g.isDue = g.isDue || g.hasOpenWriter
			// An INSERT takes its id before it writes the row, so a new gap is checked again in the next sample.
			g.isNew = g.isNew && now <= g.foundAt
		}
	}
	return nil
}

func (*mysqlDialect) buildJobTablesQuery(table tableName) (query string, args []any) {
	return "SELECT ?, table_name FROM information_schema.columns WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name <> ?" +
		" AND column_name IN " + jobColumnList + " GROUP BY table_name HAVING COUNT(*) = " + jobColumnCount, []any{table.schema, table.schema, table.name}
}

func (*mysqlDialect) addTimeout(query string, timeout time.Duration) string {
	rest, isSelect := strings.CutPrefix(query, "SELECT")
	if !isSelect {
		return query
	}
	return fmt.Sprintf("/*M! SET STATEMENT max_statement_time=%.3f FOR */ SELECT /*+ MAX_EXECUTION_TIME(%d) */%s",
		timeout.Seconds(), timeout.Milliseconds(), rest)
}

func (*mysqlDialect) isStatementError(err error) bool { return isServerError(err) }

func (*mysqlDialect) isMissingTable(err error) bool {
	return hasNumber(err, mysqlNoSuchTable, mysqlTableDenied)
}

func (*mysqlDialect) isTimeout(err error) bool { return hasNumber(err, mysqlTimeout, mariadbTimeout) }

func hasNumber(err error, numbers ...uint16) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, failure.Number)
}

func (*mysqlDialect) quote(identifier string) string { return quoteWith("`", identifier) }
func (*mysqlDialect) clockQuery() string             { return "SELECT UNIX_TIMESTAMP(NOW(3))" }
func (*mysqlDialect) createIndex() string            { return "CREATE INDEX" }
