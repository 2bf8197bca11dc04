package sqlenv

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// Password is the reader's. It holds what URLs and connection strings must escape.
const Password = "s3cret p@ss/#?$%&=é"

// Database holds Laravel's stock jobs, failed_jobs and cache tables.
type Database struct {
	*sql.DB // with every right
	// Reader reaches it with the least rights that docs/database.md lists.
	Reader database.Server
	Now    func() time.Time // time.Now

	t      testenv.T
	server *Server
	failed int
}

// schema is what Laravel's migrations create, with each driver's types left open.
var schema = []string{
	"CREATE TABLE jobs (id {id}, queue varchar(255) NOT NULL, payload {text} NOT NULL, attempts {tiny} NOT NULL," +
		" reserved_at {int}, available_at {int} NOT NULL, created_at {int} NOT NULL)",
	"CREATE INDEX jobs_queue_index ON jobs (queue)",
	"CREATE TABLE failed_jobs (id {id}, uuid varchar(255) NOT NULL UNIQUE, connection text NOT NULL, queue text NOT NULL," +
		" payload {text} NOT NULL, exception {text} NOT NULL, failed_at {time} NOT NULL DEFAULT CURRENT_TIMESTAMP)",
	"CREATE TABLE cache (`key` varchar(255) NOT NULL PRIMARY KEY, value {text} NOT NULL, expiration integer NOT NULL)",
}

func (s *Server) columnTypes() *strings.Replacer {
	switch s.Driver {
	case "mysql":
		return strings.NewReplacer("{id}", "bigint unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY",
			"{text}", "longtext", "{tiny}", "tinyint unsigned", "{int}", "int unsigned", "{time}", "timestamp")
	case "pgsql":
		return strings.NewReplacer("{id}", "bigserial PRIMARY KEY", "{text}", "text", "{tiny}", "smallint", "{int}", "integer", "{time}", "timestamp(0)")
	}
	return strings.NewReplacer("{id}", "integer PRIMARY KEY AUTOINCREMENT NOT NULL", "{text}", "text", "{tiny}", "integer", "{int}", "integer", "{time}", "datetime")
}

// NewDatabase creates a database of its own for a test.
func (s *Server) NewDatabase(t testenv.T) *Database {
	t.Helper()
	name := "app" + strconv.FormatInt(s.databases.Add(1), 10)
	d := &Database{Now: time.Now, t: t, server: s, Reader: database.Server{
		Driver: s.Driver, Host: "127.0.0.1", Port: s.Port, Database: name, Username: name + "_reader", Password: Password,
	}}
	create, grants := "CREATE DATABASE "+name, []string(nil)
	switch user := d.Reader.Username; s.Driver {
	case "sqlite":
		d.Reader = database.Server{Driver: s.Driver, Database: filepath.Join(testenv.Dir(t), "database.sqlite")}
	case "mysql":
		create += " CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci"
		grants = []string{
			fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, Password),
			"GRANT SELECT ON jobs TO " + user,
			"GRANT SELECT (id, connection, queue, failed_at) ON failed_jobs TO " + user,
			"GRANT SELECT (`key`, expiration) ON cache TO " + user,
		}
	case "pgsql":
		grants = []string{
			fmt.Sprintf("CREATE USER %s PASSWORD '%s'", user, Password),
			"GRANT SELECT ON jobs, jobs_id_seq TO " + user,
			"GRANT SELECT (id, connection, queue, failed_at) ON failed_jobs TO " + user,
			"GRANT SELECT (key, expiration) ON cache TO " + user,
		}
	}
	if s.Admin != nil {
		_, err := s.Admin.Exec(create)
		require.NoError(t, err)
	}
	d.DB = s.open(t, d.Reader.Database)
	for _, statement := range schema {
		d.Do(s.columnTypes().Replace(statement))
	}
	for _, statement := range grants {
		_, err := d.Exec(statement) // Do would take the ? in the password for a parameter
		require.NoError(t, err)
	}
	return d
}

// CreateJobsTable adds another table with the columns of jobs. The reader may select from it.
func (d *Database) CreateJobsTable(name string) {
	d.t.Helper()
	d.Do(d.server.columnTypes().Replace(strings.Replace(schema[0], "jobs", name, 1)))
	if d.server.Driver != "sqlite" {
		d.Do("GRANT SELECT ON " + name + " TO " + d.Reader.Username)
	}
}

// App returns a Laravel application whose queues are in this database.
func (d *Database) App(env ...string) *testenv.App {
	user := map[string]string{"mysql": "root", "pgsql": "postgres"}[d.server.Driver]
	return testenv.NewApp(d.t, append([]string{
		"QUEUE_CONNECTION=database", "DB_CONNECTION=" + d.server.Driver, "DB_HOST=127.0.0.1",
		"DB_PORT=" + strconv.Itoa(d.server.Port), "DB_DATABASE=" + d.Reader.Database, "DB_USERNAME=" + user,
	}, env...)...)
}

// URL returns Reader as a --database.url.
func (d *Database) URL() string {
	r := d.Reader
	if r.Driver == "sqlite" {
		return "sqlite://" + r.Database
	}
	u := url.URL{Scheme: r.Driver, User: url.UserPassword(r.Username, r.Password), Host: r.Host + ":" + strconv.Itoa(r.Port), Path: r.Database}
	return u.String()
}

// Lock keeps every other connection from reading the jobs table, as a migration would, until unlock is called.
func (d *Database) Lock() (unlock func()) {
	d.t.Helper()
	lock, release := "BEGIN EXCLUSIVE", "ROLLBACK"
	switch d.server.Driver {
	case "mysql":
		lock, release = "LOCK TABLES jobs WRITE", "UNLOCK TABLES"
	case "pgsql":
		lock = "BEGIN; LOCK TABLE jobs"
	}
	conn, err := d.Conn(context.Background())
	require.NoError(d.t, err)
	_, err = conn.ExecContext(context.Background(), lock)
	require.NoError(d.t, err)
	unlock = sync.OnceFunc(func() {
		_, _ = conn.ExecContext(context.Background(), release)
		_ = conn.Close()
	})
	d.t.Cleanup(unlock)
	return unlock
}

// SQL rewrites a statement with ? and backticks for this database.
func (d *Database) SQL(statement string) string {
	if d.server.Driver != "pgsql" {
		return statement
	}
	var rewritten strings.Builder
	for i, part := range strings.Split(strings.ReplaceAll(statement, "`", `"`), "?") {
		if i > 0 {
			rewritten.WriteString("$" + strconv.Itoa(i))
		}
		rewritten.WriteString(part)
	}
	return rewritten.String()
}

// Do runs a statement that must succeed.
func (d *Database) Do(statement string, args ...any) {
	d.t.Helper()
	_, err := d.Exec(d.SQL(statement), args...)
	require.NoError(d.t, err, "%.200s", statement)
}

// Number returns the one number that a query selects.
func (d *Database) Number(query string, args ...any) (n int64) {
	d.t.Helper()
	require.NoError(d.t, d.QueryRow(d.SQL(query), args...).Scan(&n), query)
	return n
}

// Fail records n final failures.
func (d *Database) Fail(n int, connection, queue string) {
	d.t.Helper()
	for range n {
		d.failed++
		d.Do("INSERT INTO failed_jobs (uuid, connection, queue, payload, exception, failed_at) VALUES (?, ?, ?, '{}', 'RuntimeException', ?)",
			strconv.Itoa(d.failed), connection, queue, d.Now().UTC().Format(time.DateTime))
	}
}

// Cache stores true under a key, as queue:pause does.
func (d *Database) Cache(key string, life time.Duration) {
	d.t.Helper()
	d.Do("INSERT INTO cache (`key`, value, expiration) VALUES (?, 'b:1;', ?)", key, d.Now().Add(life).Unix())
}
