package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
)

// hasDatabase reports whether anything says where the application's database is.
func (r *resolver) hasDatabase() bool {
	return r.database.url.stated() || r.env.first("DB_CONNECTION", "DB_URL", "DATABASE_URL", "DB_HOST").stated()
}

// databaseServer is the connection that override names, else the application's
// default one. An error is no mistake until a caller needs the server.
func (r *resolver) databaseServer(override value) (server database.Server, at place, err error) {
	if !r.database.url.stated() {
		server, at, err = r.buildDatabaseServer(r.readDatabaseVariables(override))
	}
	r.applyDatabaseFlags(&server)
	return server, at, err
}

// applyDatabaseFlags overrides server with our own settings. A URL keeps
// the table prefix and schema, and for the same host the TLS settings, unless it states them.
func (r *resolver) applyDatabaseFlags(server *database.Server) {
	if r.database.url.stated() {
		stated := r.databaseAt(r.secret(r.database.url))
		stated.TablePrefix = cmp.Or(stated.TablePrefix, server.TablePrefix)
		stated.Schema = cmp.Or(stated.Schema, server.Schema)
		if stated.Host == server.Host && stated.SSLMode == "" && stated.CAFile == "" && stated.CertFile == "" {
			stated.SSLMode, stated.SkipVerify = server.SSLMode, server.SkipVerify
			stated.CAFile, stated.CertFile, stated.KeyFile = server.CAFile, server.CertFile, server.KeyFile
		}
		*server = stated
	}
	if r.database.password.stated() {
		server.Password = r.secret(r.database.password).text()
		server.PasswordFile = r.database.password.file.text()
	}
	server.TablePrefix = cmp.Or(r.database.tablePrefix.text(), server.TablePrefix)
}

// databaseAt reads one of our own URL settings.
func (r *resolver) databaseAt(stated value) database.Server {
	if stated.text() == "" {
		return database.Server{} // Its file could not be read, which is already reported.
	}
	server, err := database.ParseURL(stated.text())
	r.addError(stated.at, err)
	if server.Driver == "sqlite" {
		server.Database = beside(stated.at.file, server.Database)
	}
	return server
}

// databaseSettings holds the keys of a connection in config/database.php.
type databaseSettings struct {
	driver, url, host, port, database, username, password, tablePrefix value

	schema, sslMode value // PostgreSQL
	postgresTLS     tlsFiles

	socket     value // MySQL
	mysqlTLS   tlsFiles
	skipVerify bool
}

type tlsFiles struct{ ca, cert, key value }

// readDatabaseVariables follows a stock config/database.php.
func (r *resolver) readDatabaseVariables(override value) databaseSettings {
	s := databaseSettings{
		driver:     first(override, r.env.get("DB_CONNECTION")),
		url:        r.env.first("DB_URL", "DATABASE_URL"),
		database:   r.env.get("DB_DATABASE"),
		username:   r.env.get("DB_USERNAME"),
		password:   r.env.get("DB_PASSWORD"),
		sslMode:    r.env.get("DB_SSLMODE"),
		socket:     r.env.get("DB_SOCKET"),
		mysqlTLS:   tlsFiles{ca: r.env.get("MYSQL_ATTR_SSL_CA")},
		skipVerify: r.env.isFalse("MYSQL_ATTR_SSL_VERIFY_SERVER_CERT"),
	}
	s.host, s.port = r.env.hostAndPort("DB")
	return s
}

// buildDatabaseServer merges the parts of a connection's URL over its other keys, as Laravel does.
func (r *resolver) buildDatabaseServer(settings databaseSettings) (database.Server, place, error) {
	s := database.Server{Driver: settings.driver.text()}
	at := settings.driver.at
	if settings.url.text() != "" {
		at = settings.url.at
		var err error
		s, err = database.ParseURL(settings.url.text())
		if err != nil {
			return database.Server{}, at, err
		}
		s.ForceTCP = false // Laravel passes the URL's host to PDO.
		if s.Driver == "sqlite" {
			// Laravel takes the third slash of sqlite:/// as a separator.
			s.Database = strings.TrimPrefix(s.Database, "/")
		}
	}
	s.Database = cmp.Or(s.Database, settings.database.text())
	s.TablePrefix = cmp.Or(s.TablePrefix, settings.tablePrefix.text())
	if s.Driver == "" {
		s.Driver = "sqlite" // the default since Laravel 11; before, a host went with the default of mysql
		if settings.host.text() != "" {
			s.Driver = "mysql"
		}
	}

	files := settings.mysqlTLS
	switch {
	case s.Driver == "sqlite" && s.Database == ":memory:":
		return s, at, errors.New("an SQLite database in memory cannot be read from outside")
	case s.Driver == "sqlite":
		s.Database = r.resolveApplicationPath(cmp.Or(s.Database, "database/database.sqlite"))
		return s, at, nil
	case !slices.Contains([]string{"mysql", "mariadb", "pgsql"}, s.Driver):
		return s, at, fmt.Errorf("connection %.40q is not mysql, mariadb, pgsql or sqlite; if it uses one of them, state its URL (--database.url)", s.Driver)
	case s.Driver == "pgsql":
		s.SSLMode = cmp.Or(s.SSLMode, settings.sslMode.text())
		s.Schema = cmp.Or(s.Schema, strings.Join(settings.schema.texts(), ","))
		files = settings.postgresTLS
	default:
		s.Socket = cmp.Or(s.Socket, settings.socket.text())
		s.SkipVerify = s.SkipVerify || settings.skipVerify
	}
	s.CAFile = r.resolveApplicationPath(cmp.Or(s.CAFile, files.ca.text()))
	s.CertFile = r.resolveApplicationPath(cmp.Or(s.CertFile, files.cert.text()))
	s.KeyFile = r.resolveApplicationPath(cmp.Or(s.KeyFile, files.key.text()))
	s.Host = cmp.Or(s.Host, settings.host.text())
	s.Port = cmp.Or(s.Port, r.integer(settings.port, 0, math.MaxUint16))
	s.Database = cmp.Or(s.Database, "laravel")
	s.Username = cmp.Or(s.Username, settings.username.text(), "root")
	s.Password = cmp.Or(s.Password, settings.password.text())
	return s, at, nil
}

func (r *resolver) jobsTable() *Table {
	server, at, err := r.databaseServer(r.env.get("DB_QUEUE_CONNECTION"))
	if !r.hasDatabase() && r.env.root == "" {
		at, err = r.within("database"), errors.New("nothing says where the database is; state its URL, or the application's .env file")
	}
	r.addError(at, err)
	return &Table{server, first(r.database.table, r.env.get("DB_QUEUE_TABLE")).text()}
}

// sideTable is a table that the queues can be read without, so that a database
// which we cannot use is only noted.
func (r *resolver) sideTable(c *Connection, what string, override, name value) *Table {
	server, at, err := r.databaseServer(override)
	hasDefaultFile := r.env.root != "" && server.Driver == "sqlite" && !isMissing(server.Database)
	if !r.hasDatabase() && c.Database == nil && !hasDefaultFile {
		return nil
	}
	if err != nil {
		c.Unread = append(c.Unread, fmt.Sprintf("%s are not read: %s: %v", what, at, err))
		return nil
	}
	return &Table{server, name.text()}
}

func (r *resolver) failedJobsTable(c *Connection) *Table {
	if !r.boolean(r.failedJobs.enabled, true) {
		return nil
	}
	if r.failedJobs.url.stated() {
		return &Table{r.databaseAt(r.secret(r.failedJobs.url)), r.failedJobs.table.text()}
	}
	if r.cached != nil {
		return resolveSideStore(r, c, "failed jobs", (*resolver).resolveCachedFailedJobs)
	}
	if driver := r.env.get("QUEUE_FAILED_DRIVER"); driver.stated() && !strings.HasPrefix(driver.text(), "database") {
		return nil
	}
	return r.sideTable(c, "failed jobs", value{}, r.failedJobs.table)
}
