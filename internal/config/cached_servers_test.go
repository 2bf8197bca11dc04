package config

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
)

func TestCachedRedisConnectionForms(t *testing.T) {
	t.Parallel()
	const (
		entry   = `'database.redis.default' => `
		predis  = `'database.redis.client' => 'predis', `
		cluster = entry + `null, 'database.redis.clusters.default' => [['host' => 'a', 'port' => 1], ['host' => 'b', 'port' => 2]], `
	)
	login := redisconn.Credentials{Username: "u", Password: "p"}
	type options = redisconn.Options
	for overrides, expected := range map[string]options{
		`'database.redis.default.url' => 'rediss://u:p@r:1?database=3'`: {Addrs: []string{"r:1"}, DB: 3, Credentials: login, TLS: &redisconn.TLS{}},
		entry + `'redis://r/2'`: {Addrs: []string{"r:6379"}, DB: 2},
		entry + `['host' => '/run/r.sock', 'port' => -1, 'password' => ['u', 'p']]`:     {Addrs: []string{"/run/r.sock"}, Credentials: login},
		predis + entry + `['scheme' => 'unix', 'path' => '/run/r.sock', 'host' => 'r']`: {Addrs: []string{"/run/r.sock"}},
		entry + `['host' => 'r', 'context' => ['auth' => ['u', 'p'], 'stream' => ['verify_peer' => false]]]`: {
			Addrs: []string{"r:6379"}, Credentials: login, TLS: &redisconn.TLS{InsecureSkipVerify: true},
		},
		predis + entry + `['host' => 'r', 'scheme' => 'tls', 'ssl' => ['peer_name' => 'n']]`: {Addrs: []string{"r:6379"}, TLS: &redisconn.TLS{ServerName: "n"}},
		cluster + `'database.redis.options' => ['username' => 'u', 'password' => 'p']`:       {Addrs: []string{"a:1", "b:2"}, Cluster: true, Credentials: login},
		cluster + predis + `'database.redis.options.parameters' => ['scheme' => 'tls']`:      {Addrs: []string{"a:1", "b:2"}, Cluster: true, TLS: &redisconn.TLS{}},
		predis + entry + `['tcp://a?password=s', 'tcp://b:1', 'options' => ['replication' => 'sentinel', 'service' => 'm',
			'parameters' => ['username' => 'u', 'password' => 'p', 'database' => 4]]]`: {
			Addrs: []string{"a:26379", "b:1"}, DB: 4, Credentials: login, Sentinel: redisconn.Sentinel{Master: "m", Credentials: redisconn.Credentials{Password: "s"}},
		},
		entry + `['sentinel_host' => 'a', 'sentinel_port' => 1, 'sentinel_service' => 'm', 'database' => 4]`: {
			Addrs: []string{"a:1"}, DB: 4, Sentinel: redisconn.Sentinel{Master: "m"},
		},
	} {
		assert.Equal(t, expected, withCache(t, overrides).only(t).Redis.Server, overrides)
	}

	sharded := cluster + predis + `'database.redis.options.cluster' => 'predis'`
	assert.Contains(t, withCache(t, sharded).refusal(t), "neither a Redis Cluster nor sentinels")
	assert.Equal(t, []string{"r:6379"}, withCache(t, sharded, "--redis.url=redis://r").only(t).Redis.Server.Addrs)
}

func TestCachedRedisPrefixPrecedence(t *testing.T) {
	t.Parallel()
	for overrides, expected := range map[string][]string{
		`'database.redis.options' => null`:                                  {""},
		`'database.redis.default.options.prefix' => ''`:                     {""},
		`'database.redis.default.prefix' => 'a'`:                            {"a"},
		`'database.redis.default.prefix' => 'a', 'app.maintenance' => null`: {"a", "shop:"},
	} {
		assert.Equal(t, expected, withCache(t, overrides).only(t).Redis.Prefixes, overrides)
	}
}

func TestCachedDatabaseConnectionForms(t *testing.T) {
	t.Parallel()
	const entry = `'queue.default' => 'database', 'database.connections.mysql' => ['database' => 'd', 'username' => 'u'] + `
	for overrides, expected := range map[string]database.Server{
		`['driver' => 'mysql', 'read' => ['host' => ['r']], 'write' => ['host' => ['w1', 'w2']], 'prefix' => 't_']`: {Driver: "mysql", Host: "w1", TablePrefix: "t_"},
		`['driver' => 'mariadb', 'host' => 'localhost', 'unix_socket' => '/m.sock']`:                                {Driver: "mariadb", Host: "localhost", Socket: "/m.sock"},
		`['driver' => 'mysql', 'options' => [PDO::MYSQL_ATTR_SSL_CA => '/ca', PDO::MYSQL_ATTR_SSL_VERIFY_SERVER_CERT => false]]`: {
			Driver: "mysql", CAFile: "/ca", SkipVerify: true,
		},
		`['driver' => 'mysql', 'options' => [1008 => '/ca', 1013 => false]]`:              {Driver: "mysql", CAFile: "/ca", SkipVerify: true},
		`['driver' => 'mysql', 'options' => [1007 => '/k', 1008 => '/c', 1009 => '/ca']]`: {Driver: "mysql", CAFile: "/ca", CertFile: "/c", KeyFile: "/k"},
		`['driver' => 'mysql', 'options' => [1006 => '/k', 1007 => '/c', 1008 => '/ca']]`: {Driver: "mysql", CAFile: "/ca", CertFile: "/c", KeyFile: "/k"},
		`['driver' => 'sqlite', 'url' => 'postgres://h:1', 'search_path' => ['a', 'b'], 'sslmode' => 'verify-ca', 'sslrootcert' => '/ca']`: {
			Driver: "pgsql", Host: "h", Port: 1, Schema: "a,b", SSLMode: "verify-ca", CAFile: "/ca",
		},
	} {
		expected.Database = "d"
		expected.Username = "u"
		actual := withCache(t, entry+overrides).only(t).Database.Server
		assert.True(t, expected == actual, "%s: %s %q", overrides, actual, []string{actual.CAFile, actual.CertFile, actual.KeyFile, actual.Schema})
	}
}

func TestCachedSQLitePathIsFoundOutsideItsContainer(t *testing.T) {
	t.Parallel()
	for _, overrides := range []string{`'database/q.sqlite'`, `'/var/www/html/database/q.sqlite'`, `'/no-such-root/database/q.sqlite', 'view' => null`} {
		dir := t.TempDir()
		cfg, err := withCache(t, `'queue.default' => 'database', 'database.connections.mysql.driver' => 'sqlite', 'database.connections.mysql.database' => `+overrides).
			withFile("database/q.sqlite", "").loadIn(t, dir)
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(dir, "database/q.sqlite"), cfg.Connections[0].Database.Server.Database, overrides)
	}
}
