package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/varexport"
)

// resolveCachedDatabase returns the connection database.connections.NAME, with our own settings over it if it is the primary database.
func (r *resolver) resolveCachedDatabase(name string) database.Server {
	separate := r.withSeparateErrors()
	server := separate.readCachedDatabase(name)
	isPrimary := isSameDatabase(server, r.cached.primaryDatabase)
	if !isPrimary || !r.database.url.stated() {
		r.found = append(r.found, separate.found...)
	}
	if isPrimary {
		r.applyDatabaseFlags(&server)
	}
	return server
}

// readCachedDatabase follows Laravel's ConnectionFactory. It returns the write server, since a replica may lag.
func (r *resolver) readCachedDatabase(name string) database.Server {
	name = cmp.Or(name, r.cached.get("database", "default").Text())
	name, _, _ = strings.Cut(name, "::") // as in mysql::write
	entry := r.cached.get("database", "connections", name)
	if !entry.get("driver").isSet() && !entry.get("url").isSet() {
		r.add(entry.at, "is not defined; state the database (--database.url)")
		return database.Server{}
	}
	write := entry.get("write")
	if write.get("0").isSet() {
		write = write.get("0")
	}
	layers := cachedLayers{entry}
	if entry.get("read").isSet() {
		layers = cachedLayers{write, entry}
	}
	read := func(key string) value { return r.readScalar(layers.get(key)) }
	settings := databaseSettings{
		driver:      read("driver"),
		url:         r.readScalar(entry.get("url")),
		host:        r.readList(layers.get("host")),
		port:        first(read("connect_via_port"), read("port")),
		database:    first(read("connect_via_database"), read("database")),
		username:    read("username"),
		password:    read("password"),
		tablePrefix: read("prefix"),
		schema:      firstStated(r.readList(layers.get("search_path")), r.readList(layers.get("schema"))),
		sslMode:     read("sslmode"),
		postgresTLS: tlsFiles{read("sslrootcert"), read("sslcert"), read("sslkey")},
		socket:      read("unix_socket"),
	}
	settings.mysqlTLS, settings.skipVerify = r.readMySQLOptions(layers.get("options"))
	server, at, err := r.buildDatabaseServer(settings)
	r.addError(at, err)
	if len(layers) > 1 && settings.url.text() != "" && server.Driver != "sqlite" {
		server.Host = cmp.Or(r.readList(write.get("host")).text(), server.Host) // The write keys are merged after the URL's parts.
	}
	return server
}

// The values of PDO::MYSQL_ATTR_SSL_* with mysqlnd. Each is one less in PHP versions where DIRECT_QUERY has no number of its own.
const (
	pdoSSLKey    = 1007
	pdoSSLCert   = 1008
	pdoSSLCA     = 1009
	pdoSSLVerify = 1014
)

// readMySQLOptions reads PDO's TLS attributes. The cache does not say which numbering it has,
// but a certificate always comes with a key, and that tells the two apart.
func (r *resolver) readMySQLOptions(options cachedValue) (files tlsFiles, skipVerify bool) {
	offset := 0
	get := func(attribute int) cachedValue { return options.get(strconv.Itoa(attribute + offset)) }
	isPath := func(attribute int) bool {
		return get(attribute).Kind() == varexport.String && get(attribute).Text() != ""
	}
	if isPath(pdoSSLKey-1) || isPath(pdoSSLCA-1) && !isPath(pdoSSLKey) {
		offset = -1
	}
	files = tlsFiles{r.readScalar(get(pdoSSLCA)), r.readScalar(get(pdoSSLCert)), r.readScalar(get(pdoSSLKey))}
	return files, get(pdoSSLVerify).isFalse()
}

// resolveCachedFailedJobs returns nil unless failed jobs go to a table.
func (r *resolver) resolveCachedFailedJobs() *Table {
	failed := r.cached.get("queue", "failed")
	table := first(r.failedJobs.table, r.readScalar(failed.get("table"))).text()
	driver := failed.get("driver")
	hasDriverKey := slices.Contains(listKeys(failed), "driver") // Old applications have only a table.
	if table == "" || hasDriverKey && !strings.HasPrefix(driver.Text(), "database") {
		return nil
	}
	return &Table{r.resolveCachedDatabase(r.readScalar(failed.get("database")).text()), table}
}
