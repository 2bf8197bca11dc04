// Package stores runs the exporter against a real server of every kind that it reads.
package stores

import (
	"flag"
	"sync"
	"testing"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

// The servers that tests share. Each starts when first used.
var (
	authority func() *testenv.PKI
	databases map[string]func() *sqlenv.Server
	moto      func() *testenv.Moto
)

func TestMain(m *testing.M) {
	testenv.IsolateAWS()
	_ = flag.Set("test.parallel", "16") // the tests mostly wait
	testenv.Main(func(t testenv.T) {
		authority = sync.OnceValue(func() *testenv.PKI { return testenv.NewPKI(t) })
		moto = sync.OnceValue(func() *testenv.Moto { return testenv.StartMoto(t) })
		databases = map[string]func() *sqlenv.Server{
			"mariadb":  sync.OnceValue(func() *sqlenv.Server { return startMariaDB(t) }),
			"postgres": sync.OnceValue(func() *sqlenv.Server { return startPostgres(t) }),
			"sqlite":   func() *sqlenv.Server { return sqlenv.SQLite(t) },
		}
		if m.Run() != 0 {
			t.Errorf("tests failed")
		}
	})
}

// getDatabaseServer checks for the programs first, since a shared server cannot skip the test that starts it.
func getDatabaseServer(t testenv.T, kind string) *sqlenv.Server {
	t.Helper()
	testenv.RequireTools(t, map[string][]string{"mariadb": {"mariadb-install-db", "mariadbd"}, "postgres": {"initdb", "postgres"}}[kind]...)
	return databases[kind]()
}

func startMariaDB(t testenv.T) *sqlenv.Server {
	cert := authority().Issue("mariadb")
	return sqlenv.StartMariaDB(t, "--ssl-cert="+cert.CertFile, "--ssl-key="+cert.KeyFile, "--ssl-ca="+authority().CAFile)
}

func startPostgres(t testenv.T) *sqlenv.Server {
	cert := authority().Issue("postgres")
	return sqlenv.StartPostgres(t, "--ssl=on", "--ssl_cert_file="+sqlenv.GiveToPostgres(t, cert.CertFile), "--ssl_key_file="+sqlenv.GiveToPostgres(t, cert.KeyFile))
}

// onEach runs a test on a new database of each named kind, or of every kind.
func onEach(t *testing.T, test func(*testing.T, *sqlenv.Database), kinds ...string) {
	t.Parallel()
	if len(kinds) == 0 {
		kinds = []string{"mariadb", "postgres", "sqlite"}
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, getDatabaseServer(t, kind).NewDatabase(t))
		})
	}
}
