package database_test

import (
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

// connectScript connects as Laravel does, and prints the row count of jobs.
const connectScript = `require 'Illuminate/autoload.php';
$config = array_combine(['driver', 'host', 'port', 'database', 'username', 'password'], array_slice($argv, 1));
$factory = new Illuminate\Database\Connectors\ConnectionFactory(new Illuminate\Container\Container);
echo $factory->createConnector($config)->connect($config)->query('SELECT COUNT(*) FROM jobs')->fetchColumn();`

func newConnectCommand(t *testing.T, s database.Server, defaultSocket string) *exec.Cmd {
	return testenv.Command(t, "php", "-d", "pdo_mysql.default_socket="+defaultSocket, "-r", connectScript, "--",
		s.Driver, s.Host, strconv.Itoa(s.Port), s.Database, s.Username, s.Password)
}

func countPendingJobs(t *testing.T, server database.Server) (int64, error) {
	reader, err := database.New(database.Options{Server: server})
	require.NoError(t, err)
	defer reader.Close()
	sample, err := reader.Sample(t.Context(), source.Request{Now: time.Now()})
	if err != nil {
		return 0, err
	}
	return sample.Queues[0].Pending, nil
}

func hasIPv6Loopback() bool {
	listener, err := net.Listen("tcp", "[::1]:0")
	return err == nil && listener.Close() == nil
}

type hostAndPort struct {
	host string
	port int
}

func requireSameServerAsPDO(t *testing.T, db *sqlenv.Database, defaultSocket string, addresses []hostAndPort) {
	db.Queue("default").Push(3, testenv.Job{})
	for _, address := range addresses {
		server := db.Reader
		server.Host = address.host
		server.Port = address.port
		jobCount, err := countPendingJobs(t, server)
		require.NoError(t, err, address)
		assert.Equal(t, testenv.Run(t, newConnectCommand(t, server, defaultSocket)), strconv.FormatInt(jobCount, 10), address)
	}
}

// It replaces the default sockets, so it does not run in parallel.
func TestMySQLAddressesMatchPDO(t *testing.T) {
	var args []string
	if hasIPv6Loopback() {
		args = []string{"--bind-address=127.0.0.1,::1"}
	}
	server := sqlenv.StartMariaDB(t, args...)
	missingSocket := filepath.Join(testenv.Dir(t), "socket")
	database.SetDefaultMySQLSockets(t, missingSocket, testenv.File(t, "regular-file", ""), server.Socket)
	closedPort := testenv.Port(t)
	portSuffix := ":" + strconv.Itoa(server.Port)
	addresses := []hostAndPort{{"127.0.0.1" + portSuffix, closedPort}, {"localhost", closedPort}, {"localhost" + portSuffix, closedPort}}
	if hasIPv6Loopback() {
		addresses = append(addresses, hostAndPort{"[::1]", server.Port}, hostAndPort{"[::1]" + portSuffix, closedPort})
	}
	db := server.NewDatabase(t)
	requireSameServerAsPDO(t, db, server.Socket, addresses)

	reader := db.Reader
	reader.Host = loopbackAddress(closedPort) + ",127.0.0.1"
	_, err := countPendingJobs(t, reader)
	require.NoError(t, err, "the second host of a list")

	reader.Host = "localhost"
	reader.Port = closedPort
	reader.ForceTCP = true
	_, err = countPendingJobs(t, reader)
	require.ErrorContains(t, err, "refused")

	database.SetDefaultMySQLSockets(t, missingSocket)
	reader.Port = server.Port
	reader.ForceTCP = false
	_, err = countPendingJobs(t, reader)
	require.NoError(t, err, "localhost is TCP where no socket exists")
}

func loopbackAddress(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func TestPostgresAddressesMatchPDO(t *testing.T) {
	t.Parallel()
	server := sqlenv.StartPostgres(t)
	missingDirectory := testenv.Dir(t)
	requireSameServerAsPDO(t, server.NewDatabase(t), "", []hostAndPort{
		{server.Socket, server.Port}, {missingDirectory + ",127.0.0.1", server.Port}, {missingDirectory + "," + server.Socket, server.Port},
	})
}

func TestHostSpellings(t *testing.T) {
	for host, expected := range map[string]string{
		"": "127.0.0.1:6000", "db": "db:6000", "db:3307": "db:3307", "::1": "[::1]:6000", "[::1]": "[::1]:6000",
		"[::1]:3307": "[::1]:3307", "fe80::1%eth0": "[fe80::1%eth0]:6000", "a, b:1": "a:6000,b:1", "/run/db": "/run/db",
	} {
		for _, driver := range []string{"mysql", "pgsql"} {
			assert.Equal(t, driver+"://"+expected+"/shop", database.Server{Driver: driver, Host: host, Port: 6000, Database: "shop"}.String())
		}
	}
	for _, host := range []string{"db:", "db:0", "db:70000", ":3306", "db:1:2", "mysql://app:hunter2@db"} {
		_, err := database.New(database.Options{Server: database.Server{Driver: "mysql", Host: host, Database: "shop"}})
		require.ErrorContains(t, err, "optional port", host)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
