package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
)

// bufferedQuerier is a connection that returns each result whole.
type bufferedQuerier interface {
	Query(ctx context.Context, query string, args []driver.NamedValue) (columns []string, rows [][]driver.Value, err error)
	Close() error
}

// bufferedConn adapts a bufferedQuerier to database/sql. It offers neither prepared
// statements nor transactions, since both can hold a lock between two messages.
type bufferedConn struct {
	bufferedQuerier
	ping func(context.Context) error // nil where there is no server
}

func (bufferedConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (bufferedConn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }

func (c bufferedConn) Ping(ctx context.Context) error {
	if c.ping == nil {
		return nil
	}
	return c.ping(ctx)
}

func (c bufferedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	columns, rows, err := c.Query(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return &bufferedRows{columns, rows}, nil
}

type bufferedRows struct {
	columns []string
	rows    [][]driver.Value
}

func (r *bufferedRows) Columns() []string { return r.columns }
func (*bufferedRows) Close() error        { return nil }

func (r *bufferedRows) Next(destination []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	copy(destination, r.rows[0])
	r.rows = r.rows[1:]
	return nil
}

// connectFunc opens a connection, with the settings that its files held when it was made.
type connectFunc func(context.Context) (driver.Conn, error)

// dialectConnector asks the dialect for new settings for each connection.
type dialectConnector struct{ dialect dialect }

func (c dialectConnector) Connect(ctx context.Context) (driver.Conn, error) {
	connect, err := c.dialect.newConnectFunc()
	if err != nil {
		return nil, err
	}
	return connect(ctx)
}

// Driver is nil, since database/sql only hands it on to callers of DB.Driver.
func (dialectConnector) Driver() driver.Driver { return nil }
