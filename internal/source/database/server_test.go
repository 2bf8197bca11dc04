package database

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseURL(t *testing.T) {
	for text, want := range map[string]Server{
		"mysql://app:p%40ss%2F@db:3307/shop?charset=utf8mb4": {Driver: "mysql", Host: "db", Port: 3307, Database: "shop", Username: "app", Password: "p@ss/"},
		"mariadb://app:p@ss@[::1]/shop?prefix=x_\r\n":        {Driver: "mysql", Host: "::1", Database: "shop", Username: "app", Password: "p@ss", TablePrefix: "x_"},
		"mysql://app@/shop?socket=/run/mysqld.sock":          {Driver: "mysql", Socket: "/run/mysqld.sock", Database: "shop", Username: "app"},
		"postgresql://db/shop?sslmode=verify-full&sslrootcert=ca.pem&search_path=q&statement_timeout=9s": {
			Driver: "pgsql", Host: "db", Database: "shop", SSLMode: "verify-full", CAFile: "ca.pem", Schema: "q", Timeout: 9 * time.Second,
		},
		"mysql://app@localhost:3307/shop":   {Driver: "mysql", Host: "localhost", Port: 3307, ForceTCP: true, Database: "shop", Username: "app"},
		"sqlite:///srv/app/database.sqlite": {Driver: "sqlite", Database: "/srv/app/database.sqlite"},
		"sqlite://database/database.sqlite": {Driver: "sqlite", Database: "database/database.sqlite"},
		"sqlite:database.sqlite":            {Driver: "sqlite", Database: "database.sqlite"},
	} {
		got, err := ParseURL(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestBadSettingsNameTheCauseAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"mysql://app:hunter2#x@db/shop":                         "percent-encode",
		"mysql://app:hunter2%zz@db/shop":                        "percent-encode",
		"mysql://app:12/hunter2@db/shop":                        "percent-encode",
		"mysql://app:x@hunter2/y@db/shop":                       "percent-encode",
		"sqlsrv://app:hunter2@db/shop":                          "must start with mysql://",
		"app:hunter2@tcp(db)/shop":                              "must start with mysql://",
		"mysql://app:hunter2@db":                                "name the database",
		"mysql://app:hunter2@db/shop?sslmode=yes":               `sslmode: got "yes"`,
		"mysql://app:hunter2@db/shop?sslrootcert=/no/ca.pem":    "/no/ca.pem",
		"postgres://app:hunter2@db/shop?sslrootcert=/no/ca.pem": "/no/ca.pem",
		"postgres://app:hunter2@db/shop?statement_timeout=5":    "such as 10s",
	} {
		server, err := ParseURL(text)
		if err == nil {
			_, err = New(Options{Server: server})
		}
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestServerNeverPrintsItsPassword(t *testing.T) {
	opts := Options{Server: Server{Driver: "pgsql", Host: "db", Database: "shop", Password: "hunter2"}}
	asJSON, err := json.Marshal(opts)
	require.NoError(t, err)
	printed := fmt.Sprintf("%v %+v %#v %s", opts, opts, opts, asJSON)
	assert.NotContains(t, printed, "hunter2")
	assert.Equal(t, 4, strings.Count(printed, "pgsql://db:5432/shop"))
}

func FuzzParseURL(f *testing.F) {
	f.Add("pass")
	f.Add("1/x?y#z@")
	f.Fuzz(func(t *testing.T, text string) {
		// However a password is mistyped, no part of it may be taken for something that we print.
		const mark = "hunter2"
		server, err := ParseURL("mysql://app:" + text + mark + "@db/shop")
		if err != nil {
			assert.NotContains(t, err.Error(), mark)
			return
		}
		assert.NotContains(t, server.String(), mark)
	})
}

func TestPaceHoldsItsShareAndIgnoresASpike(t *testing.T) {
	var p pace
	p.record(10 * time.Second)
	p.record(time.Millisecond)
	assert.Less(t, p.interval(0.01), time.Second)
	for range 3 {
		p.record(200 * time.Millisecond)
	}
	assert.Equal(t, 20*time.Second, p.interval(0.01))
	assert.Equal(t, time.Minute, p.interval(0.001))
	p.record(time.Millisecond)
	assert.Equal(t, 100*time.Millisecond, p.interval(0.01))
}
