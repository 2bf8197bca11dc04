package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATE codes.
const (
	postgresUndefinedTable        = "42P01"
	postgresCanceled              = "57014"
	postgresFeatureNotSupported   = "0A000"
	postgresInsufficientPrivilege = "42501"
)

type postgresDialect struct {
	Server
	// receiverCheckAfter keeps a server that does not implement pg_stat_wal_receiver from logging an error for each sample.
	receiverCheckAfter time.Time
	// writers maps each open transaction that writes the table to the lowest gap id that it can own.
	writers map[string]int64
}

func (d *postgresDialect) checkCurrent(ctx context.Context, s *session) error {
	var isStandby, isAurora bool
	err := s.row(ctx, "SELECT pg_is_in_recovery(), to_regproc('aurora_version') IS NOT NULL", nil, &isStandby, &isAurora)
	// An Aurora reader shares the writer's storage, and has no WAL receiver.
	if err != nil || !isStandby || isAurora || time.Now().Before(d.receiverCheckAfter) {
		return err
	}
	// The last replayed commit is also old when the primary is idle, so it counts only while replay is behind.
	const replayAge = "EXTRACT(EPOCH FROM now() - pg_last_xact_replay_timestamp())"
	var isStreaming bool
	var lag sql.NullFloat64
	err = s.row(ctx, `SELECT EXISTS (SELECT FROM pg_stat_wal_receiver),
		CASE WHEN pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn() THEN 0 ELSE `+replayAge+" END", nil, &isStreaming, &lag)
	switch {
	case hasCode(err, postgresFeatureNotSupported):
		d.receiverCheckAfter = time.Now().Add(connectionLife)
		return nil
	case hasCode(err, postgresInsufficientPrivilege):
		err = s.row(ctx, "SELECT "+replayAge, nil, &lag)
		if err == nil && (!lag.Valid || lag.Float64 > maxLag.Seconds()) {
			return fmt.Errorf("%w: it has replayed no commit for %s; grant SELECT on pg_stat_wal_receiver, or connect to the primary", ErrNotCurrent, maxLag)
		}
		return err
	case err != nil:
		return err
	}
	return checkLag(isStreaming && lag.Valid, time.Duration(lag.Float64*float64(time.Second)))
}

func (*postgresDialect) lastID(ctx context.Context, s *session, table tableName) (counter, error) {
	// A standby's sequences, and cached ones, run ahead in jumps.
	var c counter
	err := s.each(ctx, `SELECT COALESCE(pg_sequence_last_value(seqrelid), 0),
		CASE WHEN seqcache = 1 AND NOT pg_is_in_recovery() THEN seqincrement ELSE 0 END FROM pg_sequence
		WHERE seqrelid = pg_get_serial_sequence(?, 'id')::regclass AND has_sequence_privilege(seqrelid, 'SELECT, USAGE')`,
		[]any{table.quoted}, func(rows *sql.Rows) error { return rows.Scan(&c.last, &c.step) })
	return c, err
}

func (*postgresDialect) findIndex(context.Context, *session, tableName) (string, error) {
	return "", nil
}

// markGaps tracks the transactions that hold the table's RowExclusiveLock, which an INSERT takes
// before its id and keeps until the commit. When one ends, every gap since its start is due.
func (d *postgresDialect) markGaps(ctx context.Context, s *session, gaps []gap, _ uint32) error {
	firstNewIndex := slices.IndexFunc(gaps, func(g gap) bool { return g.isNew })
	if firstNewIndex < 0 && len(d.writers) == 0 {
		return nil
	}
	writers := map[string]int64{}
	const writerIDBytes = 24
	err := s.each(ctx, fmt.Sprintf(`SELECT virtualtransaction FROM pg_locks WHERE relation = ?::regclass AND mode = 'RowExclusiveLock'
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY 1 LIMIT %d`, computeRowLimit(writerIDBytes)),
		[]any{s.table.quoted}, func(rows *sql.Rows) error {
			var writer string
			err := rows.Scan(&writer)
			firstID, isKnown := d.writers[writer]
			if isKnown {
				writers[writer] = firstID
			} else if firstNewIndex >= 0 {
				writers[writer] = gaps[firstNewIndex].first
			}
			return err
		})
	if err != nil && !hasCode(err, postgresInsufficientPrivilege, postgresFeatureNotSupported) {
		return err
	}
	firstDueID := int64(math.MaxInt64)
	for writer, firstID := range d.writers {
		if _, isOpen := writers[writer]; !isOpen {
			firstDueID = min(firstDueID, firstID)
		}
	}
	firstOpenID := int64(math.MaxInt64)
	for _, firstID := range writers {
		firstOpenID = min(firstOpenID, firstID)
	}
	d.writers = writers
	for i := range gaps {
		g := &gaps[i]
		g.isDue = g.isDue || g.isNew || g.last >= firstDueID
		g.hasOpenWriter = g.last >= firstOpenID
		g.isNew = false
	}
	return nil
}

func (*postgresDialect) buildJobTablesQuery(table tableName) (query string, args []any) {
	return `SELECT CASE WHEN pg_table_is_visible(pg_class.oid) THEN '' ELSE nspname END, relname
		FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' AND pg_class.oid IS DISTINCT FROM to_regclass(?)
		AND pg_class.oid IN (SELECT attrelid FROM pg_attribute WHERE attname IN ` + jobColumnList + ` GROUP BY 1 HAVING COUNT(*) = ` + jobColumnCount + `)
		AND has_schema_privilege(relnamespace, 'USAGE') AND has_any_column_privilege(pg_class.oid, 'SELECT')`, []any{table.quoted}
}

func (*postgresDialect) isMissingTable(err error) bool { return hasCode(err, postgresUndefinedTable) }
func (*postgresDialect) isTimeout(err error) bool      { return hasCode(err, postgresCanceled) }

func (*postgresDialect) isStatementError(err error) bool {
	_, ok := errors.AsType[*pgconn.PgError](err)
	return ok
}

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, failure.Code)
}

func (*postgresDialect) addTimeout(query string, timeout time.Duration) string {
	return fmt.Sprintf("SET LOCAL statement_timeout = %d; %s", timeout.Milliseconds(), query)
}

func (*postgresDialect) quote(identifier string) string { return quoteWith(`"`, identifier) }
func (*postgresDialect) clockQuery() string             { return "SELECT EXTRACT(EPOCH FROM clock_timestamp())" }
func (*postgresDialect) createIndex() string            { return "CREATE INDEX CONCURRENTLY" }
