package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func (d *postgresDialect) newConnectFunc() (connectFunc, error) {
	mode, err := d.sslMode()
	if err != nil {
		return nil, err
	}
	addresses, err := d.parseAddresses()
	if err != nil {
		return nil, err
	}
	password, err := d.readPassword()
	if err != nil {
		return nil, err
	}
	var hosts, ports []string
	for _, a := range addresses {
		hosts = append(hosts, cmp.Or(a.socket, a.host))
		ports = append(ports, strconv.Itoa(a.port))
	}
	settings := url.Values{}
	for name, value := range map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "dbname": d.Database, "user": d.Username,
		"sslmode": mode, "sslrootcert": d.getTrustedCAFile(), "sslcert": d.CertFile, "sslkey": d.KeyFile,
		"application_name": applicationName, "client_encoding": "UTF8",
	} {
		if value != "" {
			settings.Set(name, value)
		}
	}
	// The password stays out of the text, which errors quote. libpq's URLs do not take + for a space.
	cfg, err := pgconn.ParseConfig("postgres:///?" + strings.ReplaceAll(settings.Encode(), "+", "%20"))
	if err != nil {
		return nil, err
	}
	cfg.Password = cmp.Or(password, cfg.Password)
	cfg.ConnectTimeout = d.Timeout / time.Duration(len(addresses)) // for each host
	return func(ctx context.Context) (driver.Conn, error) {
		conn, err := pgconn.ConnectConfig(ctx, cfg)
		if err != nil {
			return nil, err
		}
		return bufferedConn{postgresConn{conn, d.buildSettings(conn.ParameterStatus("server_version"))}, conn.Ping}, nil
	}, nil
}

// buildSettings returns the statements that precede each query. They last only for its
// transaction, since behind a pooler the application gets the server's connection next.
func (d *postgresDialect) buildSettings(serverVersion string) string {
	// With row_security off, a policy that would hide rows raises an error.
	// We read by key, and a queue's statistics are too stale for the planner to know better.
	settings := "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY; SET LOCAL row_security = off; SET LOCAL enable_seqscan = off; "
	// Where only a sequential scan is possible, its penalty would start the JIT compiler, which came with version 11.
	var majorVersion int
	_, _ = fmt.Sscanf(serverVersion, "%d", &majorVersion)
	if majorVersion >= 11 {
		settings += "SET LOCAL jit = off; "
	}
	var path []string
	for schema := range strings.FieldsFuncSeq(d.Schema, func(r rune) bool { return strings.ContainsRune(`, "'`, r) }) {
		path = append(path, d.quote(schema))
	}
	if len(path) > 0 {
		settings += "SET LOCAL search_path = " + strings.Join(path, ", ") + "; "
	}
	return settings
}

// postgresConn sends each query with its settings as one Query message, which the server
// runs as one transaction and commits without us. The extended protocol would hold the
// table lock from Parse until Sync, and a frozen process might never send the Sync.
type postgresConn struct {
	conn     *pgconn.PgConn
	settings string
}

func (c postgresConn) Query(ctx context.Context, query string, args []driver.NamedValue) (columns []string, rows [][]driver.Value, err error) {
	query, err = interpolateArgs(query, args)
	if err != nil {
		return nil, nil, err
	}
	results, err := c.conn.Exec(ctx, c.settings+query).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	result := results[len(results)-1]
	for _, field := range result.FieldDescriptions {
		columns = append(columns, field.Name)
	}
	for _, values := range result.Rows {
		row := make([]driver.Value, len(values))
		for i, value := range values {
			if value != nil {
				row[i] = value
			}
		}
		rows = append(rows, row)
	}
	return columns, rows, nil
}

func (c postgresConn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), timeoutGrace)
	defer cancel()
	return c.conn.Close(ctx)
}

// postgresEscaper is for escape string literals, which do not depend on standard_conforming_strings.
var postgresEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// interpolateArgs replaces each ? with a string literal. The Query message has no parameters.
func interpolateArgs(query string, args []driver.NamedValue) (string, error) {
	var result strings.Builder
	for _, arg := range args {
		before, after, hasPlaceholder := strings.Cut(query, "?")
		text, isString := arg.Value.(string)
		if !hasPlaceholder || !isString || !isText(text) {
			return "", fmt.Errorf("query argument %d: expected a ? placeholder and UTF-8 text without NUL", arg.Ordinal)
		}
		result.WriteString(before + "E'" + postgresEscaper.Replace(text) + "'")
		query = after
	}
	return result.String() + query, nil
}
