// Package sqlitefile queries a SQLite database that other processes write, without
// taking a lock or creating a file, so that no state of this process can block a writer.
//
// SQLite runs each statement on a virtual file. We record the pages that it reads, and
// accept the result only if they all belong to one committed state of the database. The
// formats of the write-ahead log and the rollback journal are in https://sqlite.org/fileformat2.html.
package sqlitefile

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	"modernc.org/sqlite/vfs"
)

// Errors that callers can tell apart.
var (
	// ErrWriteConflict is less likely for a statement that reads fewer pages.
	ErrWriteConflict = fmt.Errorf("writers changed the pages of a statement during each of %d read attempts", maxConflictCount)
	ErrLocked        = errors.New("another process holds the database's exclusive lock")
)

// Database is a SQLite file. It keeps the index of the write-ahead log between connections, so open only one at a time.
type Database struct {
	Path        string
	LockTimeout time.Duration // the longest wait for a writer whose changes have no journal yet

	wal walIndex
}

// Conn is a read-only connection.
type Conn struct {
	snapshot *snapshot
	vfs      *vfs.FS
	conn     driver.Conn
}

// Open connects to the file that is now at Path.
func (d *Database) Open(ctx context.Context) (*Conn, error) {
	// SQLite keeps its logs beside the target of a symlink.
	path, err := filepath.EvalSymlinks(d.Path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	c := &Conn{}
	c.snapshot, err = newSnapshot(file, &d.wal, d.LockTimeout)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if err := c.connect(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Conn) connect(ctx context.Context) error {
	vfsName, registration, err := vfs.New(virtualFS{c.snapshot})
	if err != nil {
		return err
	}
	c.vfs = registration
	// cell_size_check hardens SQLite against the inconsistent pages that a discarded attempt can read.
	connector, err := sqlite.NewConnector("file:" + virtualFileName + "?mode=ro&_pragma=cell_size_check(1)&_pragma=temp_store(memory)&vfs=" + vfsName)
	if err != nil {
		return err
	}
	c.conn, err = connector.Connect(ctx)
	return err
}

// Close releases the connection and its files.
func (c *Conn) Close() error {
	var errs []error
	if c.conn != nil {
		errs = append(errs, c.conn.Close())
	}
	if c.vfs != nil {
		errs = append(errs, c.vfs.Close())
	}
	c.snapshot.closeLog()
	return errors.Join(append(errs, c.snapshot.file.Close())...)
}

// Query returns the whole result of a statement, as of one moment during the call.
func (c *Conn) Query(ctx context.Context, query string, args []driver.NamedValue) (columns []string, rows [][]driver.Value, err error) {
	err = c.snapshot.runConsistently(ctx, func() (err error) {
		columns, rows, err = c.readRows(ctx, query, args)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return columns, rows, nil
}

func (c *Conn) readRows(ctx context.Context, query string, args []driver.NamedValue) (columns []string, rows [][]driver.Value, err error) {
	result, err := c.conn.(driver.QueryerContext).QueryContext(ctx, query, args)
	if err != nil {
		return nil, nil, err
	}
	defer result.Close()
	columns = result.Columns()
	for {
		row := make([]driver.Value, len(columns))
		err := result.Next(row)
		if errors.Is(err, io.EOF) {
			return columns, rows, nil
		}
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, row)
	}
}
