package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// A table with all of these columns is a jobs table.
	jobColumnList  = "('queue', 'payload', 'attempts', 'reserved_at', 'available_at')"
	jobColumnCount = "5"

	maxOtherTables      = 200
	maxOtherTableQueues = 256
	maxQueueNameLength  = 255

	minSearchInterval = 5 * time.Second
	// These limit each search after the first, since a lock on another table must not delay our samples.
	otherTableTimeout = 250 * time.Millisecond
	maxSearchDuration = time.Second
)

// otherTables searches the database for jobs tables other than ours that hold rows.
type otherTables struct {
	tables    []otherTable
	isListed  bool
	nextIndex int // of the table at which a search that ran out of time resumes
	conflicts []queue.Conflict

	pace         pace
	nextSearchAt time.Time
}

type otherTable struct {
	tableName
	queueNames []string
	isChecked  bool
}

// searchWhenDue keeps the previous findings for whatever it cannot read in time.
func (o *otherTables) searchWhenDue(ctx context.Context, c *client, now time.Time) {
	if now.Before(o.nextSearchAt) {
		return
	}
	_ = c.read(ctx, func(s *session) error {
		defer func() { o.pace.record(s.spent) }()
		return o.search(ctx, s)
	})
	o.nextSearchAt = now.Add(max(minSearchInterval, o.pace.interval(searchShare)))
	o.conflicts = o.buildConflicts(c)
}

func (o *otherTables) search(ctx context.Context, s *session) error {
	if err := o.listTables(ctx, s); err != nil {
		o.isListed = o.isListed || isPermanentError(err, s)
		return err
	}
	deadline := time.Now().Add(s.timeout)
	if !o.nextSearchAt.IsZero() {
		s.timeout = min(s.timeout, otherTableTimeout)
		deadline = time.Now().Add(maxSearchDuration)
	}
	for remaining := len(o.tables); remaining > 0 && time.Now().Before(deadline); remaining-- {
		o.nextIndex %= len(o.tables)
		table := &o.tables[o.nextIndex]
		o.nextIndex++
		names, err := readQueueNames(ctx, s, table.tableName)
		if err == nil {
			table.queueNames = names
		}
		table.isChecked = table.isChecked || err == nil || isPermanentError(err, s)
	}
	return nil
}

// isPermanentError is true if the server refused a statement, for example for lack of a privilege.
func isPermanentError(err error, s *session) bool {
	return !s.isTimeout(err) && s.isStatementError(err)
}

func (o *otherTables) listTables(ctx context.Context, s *session) error {
	previous := map[tableName]otherTable{}
	for _, table := range o.tables {
		previous[table.tableName] = table
	}
	var tables []otherTable
	query, args := s.buildJobTablesQuery(s.table)
	err := s.each(ctx, fmt.Sprintf("%s ORDER BY 1, 2 LIMIT %d", query, maxOtherTables), args, func(rows *sql.Rows) error {
		var schema, name string
		if err := rows.Scan(&schema, &name); err != nil {
			return err
		}
		qualifiedName, err := newQualifiedName(s.dialect, schema, name)
		if err == nil { // No setting could name the others.
			table := previous[qualifiedName]
			table.tableName = qualifiedName
			tables = append(tables, table)
		}
		return nil
	})
	if err == nil {
		o.tables = tables
		o.isListed = true
	}
	return err
}

// readQueueNames skips through the stock index on queue, with one statement for each name.
func readQueueNames(ctx context.Context, s *session, table tableName) (names []string, err error) {
	query := fmt.Sprintf("SELECT SUBSTR(queue, 1, %d) FROM %s WHERE queue > ? ORDER BY queue LIMIT 1", maxQueueNameLength, table.quoted)
	for name := ""; len(names) < maxOtherTableQueues; {
		previousName := name
		err := s.row(ctx, query, []any{previousName}, &name)
		if errors.Is(err, sql.ErrNoRows) || err == nil && name == previousName {
			break
		}
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func (o *otherTables) buildConflicts(c *client) (conflicts []queue.Conflict) {
	if !o.isListed {
		return []queue.Conflict{{Kind: queue.OtherTable, Found: "the search for other jobs tables has not finished", Fix: "check that the database is not overloaded"}}
	}
	for _, table := range o.tables {
		fix := "set " + formatTableSetting(c, table.tableName)
		if !table.isChecked {
			conflicts = append(conflicts, queue.Conflict{
				Kind: queue.OtherTable, Found: fmt.Sprintf("table %q may hold its jobs, and has not answered yet", table), Fix: "release its lock, or " + fix,
			})
		}
		for _, name := range table.queueNames {
			conflicts = append(conflicts, queue.Conflict{Kind: queue.OtherTable, Queue: name, Found: fmt.Sprintf("table %q holds its jobs", table), Fix: fix})
		}
	}
	return conflicts
}

// suggestTable names another jobs table, by preference one with rows. It is empty if there is none.
func (o *otherTables) suggestTable(c *client) string {
	if len(o.tables) == 0 {
		return ""
	}
	suggestion := o.tables[0]
	for _, table := range o.tables {
		if len(table.queueNames) > len(suggestion.queueNames) {
			suggestion = table
		}
	}
	return fmt.Sprintf("; table %q has the columns of a jobs table: set %s", suggestion, formatTableSetting(c, suggestion.tableName))
}

// formatTableSetting returns the flags that make us read another table. It prefers the
// table prefix, which also applies to failed_jobs and cache.
func formatTableSetting(c *client, other tableName) string {
	prefix := c.server.TablePrefix
	baseName := strings.TrimPrefix(c.table.name, prefix)
	otherPrefix, hasBaseName := strings.CutSuffix(other.name, baseName)
	if !hasBaseName {
		otherPrefix = ""
		if strings.HasPrefix(other.name, prefix) {
			otherPrefix = prefix
		}
	}
	var flags []string
	if otherPrefix != prefix {
		flags = append(flags, "--database.table-prefix="+quoteShellWord(otherPrefix))
	}
	other.name = strings.TrimPrefix(other.name, otherPrefix)
	if other.name != baseName || other.schema != c.table.schema {
		flags = append(flags, "--database.table="+quoteShellWord(other.String()))
	}
	return strings.Join(flags, " ")
}

var plainShellWord = regexp.MustCompile(`^[\w.-]+$`)

// quoteShellWord keeps a table's name from becoming shell syntax or a terminal control sequence.
func quoteShellWord(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, word)
	return "'" + strings.ReplaceAll(printable, "'", `'\''`) + "'"
}
