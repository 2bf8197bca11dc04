package database

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultTimeout is the longest that one statement may run.
const DefaultTimeout = 5 * time.Second

// Server says how to reach a database, in the terms of Laravel's config/database.php.
type Server struct {
	Driver   string // mysql, mariadb, pgsql or sqlite
	Host     string // any form that PDO takes: db, db:3307, ::1, [::1]:3307, a socket directory, or a comma-separated list
	Port     int    // 0: the driver's own
	Socket   string // in place of Host: MySQL's socket file, or PostgreSQL's socket directory
	ForceTCP bool   // MySQL's localhost is a host name, as in a URL, and not PDO's default socket
	Database string // for SQLite, the file
	Username string
	Password string
	// PasswordFile overrides Password. It is read for each new connection, so that the password can be rotated.
	PasswordFile string

	Schema      string // PostgreSQL's schema; empty: the user's search path
	TablePrefix string

	// SSLMode is disable, prefer, require, verify-ca or verify-full, for every
	// driver. Empty means verify-full with a CAFile, and otherwise prefer.
	SSLMode                   string
	CAFile, CertFile, KeyFile string
	// SkipVerify is MYSQL_ATTR_SSL_VERIFY_SERVER_CERT=false: the server's certificate is not checked. TLS stays required if it was.
	SkipVerify bool

	Timeout time.Duration // of one statement; 0: DefaultTimeout
}

// ParseURL reads a mysql://, mariadb://, postgres:// or sqlite:// URL. Its errors never quote the URL.
func ParseURL(raw string) (Server, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil {
		return Server{}, errors.New("not a URL: percent-encode any of / ? # % or a space in the password")
	}
	s := Server{Driver: driverName(u.Scheme)}
	switch s.Driver {
	case "":
		return Server{}, errors.New("the URL must start with mysql://, mariadb://, postgres:// or sqlite://")
	case "sqlite":
		s.Database = cmp.Or(u.Opaque, u.Host+u.Path)
	default:
		if strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
			return Server{}, errors.New("an @ follows the host: percent-encode it, and any of / ? # in the password")
		}
		s.Host, s.Database, s.Username = u.Hostname(), strings.TrimPrefix(u.Path, "/"), u.User.Username()
		s.Password, _ = u.User.Password()
		s.Port, _ = strconv.Atoi(u.Port())
	}
	err = s.setParameters(u.Query())
	s.ForceTCP = strings.EqualFold(s.Host, "localhost")
	return s, err
}

// setParameters ignores those it does not know: hosts add their own to DB_URL, such as charset.
func (s *Server) setParameters(query url.Values) error {
	first := func(names ...string) string {
		for _, name := range names {
			if value := query.Get(name); value != "" {
				return value
			}
		}
		return ""
	}
	s.Host = cmp.Or(first("host"), s.Host)
	s.Socket = first("socket", "unix_socket")
	s.Schema = first("search_path", "schema")
	s.TablePrefix = first("prefix")
	s.SSLMode = first("sslmode", "ssl-mode")
	s.CAFile, s.CertFile, s.KeyFile = first("sslrootcert", "ssl-ca"), first("sslcert", "ssl-cert"), first("sslkey", "ssl-key")
	if text := first("statement_timeout"); text != "" {
		var err error
		if s.Timeout, err = time.ParseDuration(text); err != nil || s.Timeout < time.Millisecond {
			return errors.New("statement_timeout must be a duration with its unit, such as 10s")
		}
	}
	return nil
}

func driverName(name string) string {
	switch strings.ToLower(name) {
	case "mysql", "mysql2", "mariadb":
		return "mysql"
	case "pgsql", "postgres", "postgresql":
		return "pgsql"
	case "sqlite", "sqlite3":
		return "sqlite"
	}
	return ""
}

// sslMode also takes MySQL's names for the modes.
func (s Server) sslMode() (string, error) {
	mode := strings.ToLower(s.SSLMode)
	mode = cmp.Or(map[string]string{
		"disabled": "disable", "allow": "prefer", "preferred": "prefer", "required": "require",
		"verify_ca": "verify-ca", "verify_identity": "verify-full",
	}[mode], mode)
	switch {
	case mode == "" && s.CAFile != "":
		mode = "verify-full"
	case mode == "" && s.CertFile != "" && driverName(s.Driver) == "mysql":
		mode = "require" // Any TLS option makes PDO require it.
	case mode == "":
		mode = "prefer"
	case !slices.Contains([]string{"disable", "prefer", "require", "verify-ca", "verify-full"}, mode):
		return "", fmt.Errorf("sslmode: got %q, want disable, prefer, require, verify-ca or verify-full", s.SSLMode)
	}
	if s.SkipVerify && strings.HasPrefix(mode, "verify-") {
		return "require", nil
	}
	return mode, nil
}

func (s Server) getTrustedCAFile() string {
	if s.SkipVerify {
		return ""
	}
	return s.CAFile
}

func (s Server) readPassword() (string, error) {
	if s.PasswordFile == "" {
		return s.Password, nil
	}
	text, err := os.ReadFile(s.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("reading the database password: %w", err)
	}
	// Editors add a line end, and some a byte-order mark.
	return strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"), nil
}

// String names the database, without its credentials.
func (s Server) String() string {
	if driverName(s.Driver) == "sqlite" {
		return "sqlite://" + s.Database
	}
	addresses, _ := s.parseAddresses() // newClient reports the error.
	var names []string
	for _, a := range addresses {
		names = append(names, a.String())
	}
	return s.Driver + "://" + strings.Join(names, ",") + "/" + s.Database
}

// GoString keeps the password out of %#v.
func (s Server) GoString() string { return s.String() }

// MarshalText keeps the password out of JSON, YAML and slog.
func (s Server) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
