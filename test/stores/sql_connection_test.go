package stores

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

func (r reader) waitUntilReadable() {
	r.t.Helper()
	testenv.Until(r.t, "the table to be read", func() error {
		_, err := r.try()
		return err
	})
}

// SSL_CERT_FILE makes our test CA one of the system's. Its certificates name localhost and 127.0.0.1, but not 127.0.0.2.
func TestVerifyCAWithoutACAFileChecksTheHost(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		listener, err := net.Listen("tcp", "127.0.0.2:0")
		if err != nil {
			t.Skip("this test needs the loopback address 127.0.0.2:", err)
		}
		forwardConnections(t, listener, "127.0.0.1:"+strconv.Itoa(db.Reader.Port))
		env := []string{"SSL_CERT_FILE=" + authority().CAFile}
		db.Queue("default").Push(2, testenv.Job{})
		testenv.StartExporterEnv(t, env, "--database.url="+db.URL()+"?sslmode=verify-ca").UntilMetric(2, "laravel_queue_jobs")

		db.Reader.Host = "127.0.0.2"
		db.Reader.Port = listener.Addr().(*net.TCPAddr).Port
		exporter := testenv.StartExporterEnv(t, env, "--database.url="+db.URL()+"?sslmode=verify-ca")
		exporter.Until("the certificate to be refused", func() error {
			if !strings.Contains(exporter.Output(), "not 127.0.0.2") {
				return fmt.Errorf("the log is %q", exporter.Output())
			}
			return nil
		})

		db.Reader.SSLMode = "verify-ca"
		db.Reader.CAFile = authority().CAFile
		assert.EqualValues(t, 2, open(t, db.Reader, "").queue("default").Pending, "a private CA may sign for any host")
	}, "mariadb", "postgres")
}

func forwardConnections(t *testing.T, listener net.Listener, target string) {
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
			go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		}
	}()
}

func TestPasswordFileIsReadForEachConnection(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		user := db.Reader.Username
		db.Reader.Password = ""
		db.Reader.PasswordFile = testenv.File(t, "password", sqlenv.Password+"\n")
		r := open(t, db.Reader, "")
		r.queue("default")

		if db.Reader.Driver == "mysql" {
			db.Do("ALTER USER " + user + " IDENTIFIED BY 'rotated'")
			db.Do("KILL USER " + user)
		} else {
			db.Do("ALTER USER " + user + " PASSWORD 'rotated'")
			db.Do("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = ?", user)
		}
		require.ErrorContains(t, r.failure(), "password")
		require.NoError(t, os.WriteFile(db.Reader.PasswordFile, []byte("rotated\r\n"), 0o600))
		r.queue("default")
	}, "mariadb", "postgres")
}

func TestSkipVerifyAcceptsAnUntrustedCertificate(t *testing.T) {
	onEach(t, func(t *testing.T, db *sqlenv.Database) {
		db.Do("ALTER USER " + db.Reader.Username + " REQUIRE SSL")
		db.Reader.CAFile = testenv.NewPKI(t).CAFile
		require.ErrorContains(t, open(t, db.Reader, "").failure(), "certificate")
		db.Reader.SkipVerify = true
		open(t, db.Reader, "").queue("default")
	}, "mariadb")
}

func TestMySQLWithOldKeyExchanges(t *testing.T) {
	t.Parallel()
	directory := testenv.Dir(t)
	certFile := filepath.Join(directory, "tls.crt")
	keyFile := filepath.Join(directory, "tls.key")
	testenv.Run(t, testenv.Command(t, "php", "-r", `$key = openssl_pkey_new(['private_key_bits' => 2048]);
		openssl_x509_export_to_file(openssl_csr_sign(openssl_csr_new(['commonName' => 'db'], $key), null, $key, 1), $argv[1]);
		openssl_pkey_export_to_file($key, $argv[2]);`, "--", certFile, keyFile))
	startServer := func(t *testing.T, cipher string) *sqlenv.Database {
		t.Parallel()
		return sqlenv.StartMariaDB(t, "--ssl-cert="+certFile, "--ssl-key="+keyFile, "--tls-version=TLSv1.2", "--ssl-cipher="+cipher).NewDatabase(t)
	}
	t.Run("RSA is used", func(t *testing.T) {
		db := startServer(t, "AES256-GCM-SHA384")
		db.Do("ALTER USER " + db.Reader.Username + " REQUIRE SSL")
		for _, db.Reader.SSLMode = range []string{"prefer", "require"} {
			open(t, db.Reader, "").queue("default")
		}
	})
	t.Run("a suite that Go lacks falls back only where TLS is preferred", func(t *testing.T) {
		db := startServer(t, "AES256-SHA256")
		open(t, db.Reader, "").queue("default")
		for _, setTLSOption := range []func(*database.Server){
			func(s *database.Server) { s.SSLMode = "require" },
			func(s *database.Server) { s.CAFile = certFile },
			func(s *database.Server) { s.CAFile = certFile; s.SkipVerify = true },
			func(s *database.Server) { s.CertFile = certFile; s.KeyFile = keyFile },
		} {
			server := db.Reader
			setTLSOption(&server)
			require.ErrorContains(t, open(t, server, "").failure(), "tls")
		}
	})
}

// A real standby stands in for Aurora's reader, with a pg_stat_wal_receiver that fails as Aurora's does.
func TestStandbyThatRefusesTheWALReceiverView(t *testing.T) {
	t.Parallel()
	primary := sqlenv.StartPostgres(t, "--allow_system_table_mods=on")
	unsupported := primary.NewDatabase(t)
	unsupported.Do(`CREATE FUNCTION refuse() RETURNS SETOF int LANGUAGE plpgsql AS
		$$ BEGIN RAISE feature_not_supported USING MESSAGE = 'Function pg_stat_get_wal_receiver() is currently not supported'; END $$;
		ALTER VIEW pg_catalog.pg_stat_wal_receiver RENAME TO original_wal_receiver;
		CREATE VIEW pg_catalog.pg_stat_wal_receiver AS SELECT * FROM refuse(); GRANT SELECT ON pg_stat_wal_receiver TO PUBLIC`)
	aurora := primary.NewDatabase(t)
	aurora.Do("REVOKE SELECT ON pg_stat_wal_receiver FROM PUBLIC; CREATE FUNCTION aurora_version() RETURNS text LANGUAGE sql AS 'SELECT 1::text'")
	revoked := primary.NewDatabase(t)
	revoked.Do("REVOKE SELECT ON pg_stat_wal_receiver FROM PUBLIC")
	standby := primary.StartStandby(t)
	for _, db := range []*sqlenv.Database{unsupported, aurora, revoked} {
		db.Reader.Port = standby.Port
	}

	open(t, unsupported.Reader, "").queue("default")
	open(t, aurora.Reader, "").queue("default")
	r := open(t, revoked.Reader, "")
	err := r.failure()
	require.ErrorIs(t, err, database.ErrNotCurrent)
	require.ErrorContains(t, err, "grant SELECT on pg_stat_wal_receiver")
	revoked.Queue("default").Push(1, testenv.Job{})
	r.waitUntilReadable()
}
