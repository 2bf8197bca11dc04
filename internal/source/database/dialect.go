package database

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// dialect is what differs between the kinds of database. No transaction spans
// two statements, so a frozen exporter holds no lock.
type dialect interface {
	// newConnectFunc reads the password and certificate files anew, so that they can be rotated.
	newConnectFunc() (connectFunc, error)
	// checkCurrent fails on a copy that cannot be shown to be up to date.
	checkCurrent(ctx context.Context, s *session) error
	// lastID reads the table's id counter, which also counts rows that are gone.
	lastID(ctx context.Context, s *session, table tableName) (counter, error)
	// findIndex gives the hint that makes a scan use the index that we suggest, if that exists and needs one.
	findIndex(ctx context.Context, s *session, table tableName) (hint string, err error)
	// markGaps sets isDue on each gap that a transaction may have filled since it was last read.
	markGaps(ctx context.Context, s *session, gaps []gap, now uint32) error
	// buildJobTablesQuery selects the schema and name of the other jobs tables that we may read.
	buildJobTablesQuery(table tableName) (query string, args []any)

	// addTimeout makes the server end a query that runs for longer than timeout.
	addTimeout(query string, timeout time.Duration) string
	quote(identifier string) string
	isMissingTable(err error) bool
	isTimeout(err error) bool
	// isStatementError is true for the database's own answer, as opposed to a failed connection.
	isStatementError(err error) bool
	// clockQuery selects the server's Unix time; it is empty where there is no server.
	clockQuery() string
	// createIndex builds an index without blocking writers, where that can be done.
	createIndex() string
}

// counter is the last id that a table gave out, and the step between ids. A zero step means unknown.
type counter struct{ last, step int64 }

// tableName is a table as Laravel resolves it: "schema.table", with the prefix on the table.
type tableName struct {
	schema, name string
	quoted       string
}

func (t tableName) index() string { return t.name + "_state_index" }

func (t tableName) String() string {
	if t.schema == "" {
		return t.name
	}
	return t.schema + "." + t.name
}

func newTableName(d dialect, prefix, table string) (tableName, error) {
	schema, name, isQualified := strings.Cut(table, ".")
	if !isQualified {
		return newQualifiedName(d, "", prefix+table)
	}
	if name == "" {
		return tableName{}, fmt.Errorf("table %q: expected a name after the schema", table)
	}
	return newQualifiedName(d, schema, prefix+name)
}

func newQualifiedName(d dialect, schema, name string) (tableName, error) {
	t := tableName{schema: schema, name: name, quoted: d.quote(name)}
	if schema != "" {
		t.quoted = d.quote(schema) + "." + t.quoted
	}
	if strings.ContainsAny(t.quoted, "\x00?") {
		return t, fmt.Errorf("table %q: expected a name, or schema.name, with no ? in it", t.name)
	}
	return t, nil
}

func quoteWith(mark, identifier string) string {
	return mark + strings.ReplaceAll(identifier, mark, mark+mark) + mark
}
