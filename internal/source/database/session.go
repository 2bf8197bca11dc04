package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database/sqlitefile"
)

const (
	applicationName = "laravel-queue-exporter"
	// maxLag is the most that a replica may be behind.
	maxLag = 10 * time.Second
	// connectionLife lets a host name that has moved take effect.
	connectionLife = 5 * time.Minute
	// timeoutGrace lets the server's own timeout come first, which ends the statement there too.
	timeoutGrace = time.Second
	// minStatementCost keeps the budget when the jitter of the round trip hides a short statement's time.
	minStatementCost = 150 * time.Microsecond
)

// Errors that callers can tell apart.
var (
	ErrNoTable    = errors.New("no such table")
	ErrNotCurrent = errors.New("the server is not the primary, and its data may be old")
)

func checkLag(replicating bool, lag time.Duration) error {
	switch {
	case !replicating:
		return fmt.Errorf("%w: it is not replicating; connect to the primary", ErrNotCurrent)
	case lag > maxLag:
		return fmt.Errorf("%w: it is %s behind; connect to the primary", ErrNotCurrent, lag.Round(time.Second))
	}
	return nil
}

// client is one connection, opened when needed, for reading one table.
type client struct {
	dialect
	server    Server
	table     tableName
	db        *sql.DB
	indexHint string // follows the table's name

	roundTrip  time.Duration
	statements uint64
}

func newClient(server Server, table string) (*client, error) {
	server.Timeout = cmp.Or(server.Timeout, DefaultTimeout)
	c := &client{server: server}
	idle := 1
	switch driverName(server.Driver) {
	case "mysql":
		c.dialect = &mysqlDialect{Server: server}
	case "pgsql":
		c.dialect = &postgresDialect{Server: server}
	case "sqlite":
		c.dialect = &sqliteDialect{sqlitefile.Database{Path: server.Database, LockTimeout: server.Timeout}}
		idle = 0
	default:
		return nil, fmt.Errorf("database driver: got %q, want mysql, mariadb, pgsql or sqlite", server.Driver)
	}
	if server.Database == "" || server.Database == ":memory:" {
		return nil, fmt.Errorf("%s: name the database, or for SQLite its file", server)
	}
	_, err := c.newConnectFunc()
	if err == nil {
		c.table, err = newTableName(c.dialect, server.TablePrefix, table)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", server, err)
	}
	c.db = sql.OpenDB(dialectConnector{c.dialect})
	c.db.SetMaxOpenConns(1)
	c.db.SetMaxIdleConns(idle)
	c.db.SetConnMaxLifetime(connectionLife)
	return c, nil
}

// Close ends the connection.
func (c *client) Close() error { return c.db.Close() }

// read runs work in a session on a server that is up to date.
func (c *client) read(ctx context.Context, work func(*session) error) error {
	err := c.inSession(ctx, work)
	switch {
	case err == nil:
		return nil
	case c.isMissingTable(err):
		return fmt.Errorf("%s: %w %q: check its name and prefix, that migrations have run, and that the user may SELECT from it", c.server, ErrNoTable, c.table.name)
	case c.isTimeout(err):
		return fmt.Errorf("%s: reading %q: no answer within %s: the table is locked, or the database is overloaded",
			c.server, c.table.name, c.server.Timeout)
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return fmt.Errorf("%s: no answer within %s: check the address, and that the server runs", c.server, c.server.Timeout)
	}
	return fmt.Errorf("%s: reading %q: %w", c.server, c.table.name, err)
}

func (c *client) inSession(ctx context.Context, work func(*session) error) error {
	conn, err := c.acquireConn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := &session{client: c, conn: conn, timeout: c.server.Timeout}
	err = c.checkCurrent(ctx, s)
	if err == nil {
		err = work(s)
	}
	if err != nil && !c.isMissingTable(err) {
		// A new connection has no state from the failed statement, and may reach a new primary.
		discardConn(conn)
	}
	return err
}

// acquireConn returns a connection that has just answered a ping. It replaces an idle one that the server has closed.
func (c *client) acquireConn(ctx context.Context) (*sql.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.server.Timeout+timeoutGrace)
	defer cancel()
	for {
		wasIdle := c.db.Stats().Idle > 0
		conn, err := c.db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		startedAt := time.Now()
		err = conn.PingContext(ctx)
		if err == nil {
			elapsed := time.Since(startedAt)
			c.roundTrip = min(elapsed, cmp.Or(c.roundTrip+c.roundTrip/8, elapsed))
			return conn, nil
		}
		discardConn(conn)
		if !wasIdle {
			return nil, err
		}
	}
}

func discardConn(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// session is a series of statements, each in its own transaction, and the time that the database spent on them.
type session struct {
	*client
	conn    *sql.Conn
	timeout time.Duration // of one statement
	spent   time.Duration
}

// timed bounds one statement, and adds its time, less the network's, to spent.
func (s *session) timed(ctx context.Context, run func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout+timeoutGrace)
	defer cancel()
	began := time.Now()
	err := run(ctx)
	elapsed := time.Since(began)
	s.roundTrip = min(s.roundTrip, elapsed) // The ping may have been delayed.
	s.spent += max(minStatementCost, elapsed-s.roundTrip)
	s.statements++
	return err
}

func (s *session) exec(ctx context.Context, statement string) error {
	return s.timed(ctx, func(ctx context.Context) error {
		_, err := s.conn.ExecContext(ctx, statement)
		return err
	})
}

func (s *session) row(ctx context.Context, query string, args []any, into ...any) error {
	return s.timed(ctx, func(ctx context.Context) error {
		return s.conn.QueryRowContext(ctx, s.addTimeout(query, s.timeout), args...).Scan(into...)
	})
}

func (s *session) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	return s.timed(ctx, func(ctx context.Context) error {
		rows, err := s.conn.QueryContext(ctx, s.addTimeout(query, s.timeout), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}
