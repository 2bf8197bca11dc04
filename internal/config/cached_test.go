package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// exportConfig returns the cached configuration of testdata/export.php, with overrides as PHP array entries.
func exportConfig(t testing.TB, overrides string) string {
	return testenv.Run(t, testenv.Command(t, "php", "testdata/export.php", overrides))
}

func withCache(t testing.TB, overrides string, args ...string) setup {
	return withFlags(append(args, "--laravel.path=DIR")...).withFile(defaultCacheFile, exportConfig(t, overrides))
}

const threeConnections = `
	'database.redis.reports' => ['host' => 'reports.test', 'port' => 6380, 'database' => 2, 'password' => 'own', 'options' => ['prefix' => 'r:']],
	'queue.connections.redis-long' => ['driver' => 'redis', 'queue' => '{long}', 'retry_after' => '3600'],
	'queue.connections.reports' => ['driver' => 'redis', 'connection' => 'reports', 'queue' => 'monthly'],
`

const horizonPlan = `
	'queue.connections.rabbitmq' => ['driver' => 'rabbitmq', 'queue' => 'default'],
	'horizon' => ['use' => 'cache', 'prefix' => 'h:',
		'defaults' => ['one' => ['connection' => 'redis', 'queue' => ['default', 'low']], 'off' => ['connection' => 'redis', 'queue' => 'off']],
		'environments' => [
			'local' => ['two' => ['connection' => 'redis', 'queue' => 'local']],
			'prod*' => ['one' => ['queue' => ['high']], 'off' => ['maxProcesses' => 0], 'broker' => ['connection' => 'rabbitmq', 'queue' => 'events,audit']],
			'*' => [],
		]],
`

func TestCacheGroupsConnectionsByStore(t *testing.T) {
	t.Parallel()
	cfg := withCache(t, threeConnections).load(t)
	require.Equal(t, []string{"redis", "database?", "reports"}, listStoreNames(cfg))
	main, reports := cfg.Connections[0], cfg.Connections[2]

	assert.Equal(t, []queue.LaravelConnection{
		{Name: "redis", DefaultQueue: "default", RetryAfter: 90 * time.Second, Certain: true},
		{Name: "redis-long", DefaultQueue: "long", RetryAfter: time.Hour, Certain: true},
	}, main.Laravel)
	assert.True(t, main.Default && main.LocationCertain && main.Redis.PrefixesCertain && main.Cache.Certain)
	assert.Equal(t, []string{"shop:"}, main.Redis.Prefixes)
	assert.Equal(t, []string{"shop_horizon:"}, main.Horizon.Candidates)

	assert.Equal(t, []queue.LaravelConnection{{Name: "reports", DefaultQueue: "monthly", RetryAfter: time.Minute, Certain: true}}, reports.Laravel)
	assert.False(t, reports.Default)
	assert.Equal(t, `Redis db 2 at reports.test:6380, with a password, prefixes ["r:"]`, reports.Store())
	assert.Equal(t, main.Cache, reports.Cache)
	assert.Equal(t, `Redis db 1 at redis.test:6379, cache prefixes ["shop-cache-"]`, reports.Cache.describe())
	assert.Equal(t, []string{"shop:"}, reports.Cache.Redis.Prefixes)
}

func TestCacheSelectsStores(t *testing.T) {
	t.Parallel()
	const failover = `'queue.default' => 'failover', 'queue.connections.failover' => ['driver' => 'failover', 'connections' => ['database', 'redis', 'sync']],`
	besideEnvFile := func(text string, args ...string) setup {
		return withDotenv(text, args...).withFile(defaultCacheFile, exportConfig(t, threeConnections))
	}
	inConfigFile := func(text string) setup {
		return withYAML(text).withFile(defaultCacheFile, exportConfig(t, threeConnections))
	}
	for name, c := range map[string]struct {
		setup
		expected []string
	}{
		"failover":                  {withCache(t, failover), []string{"database", "redis"}},
		"Horizon beside sync":       {withCache(t, horizonPlan+`'queue.default' => 'sync'`), []string{"redis", "database?"}},
		"custom default":            {withCache(t, threeConnections+`'queue.default' => 'reports'`), []string{"redis", "database?", "redis-2"}},
		"SQS with a prefix":         {withCache(t, `'queue.connections.sqs.prefix' => 'https://sqs.test/1'`), []string{"redis", "database?", "sqs?"}},
		"--driver":                  {withCache(t, threeConnections, "--driver=database"), []string{"database"}},
		"--laravel.connection":      {withCache(t, threeConnections, "--laravel.connection=reports"), []string{"redis"}},
		"--redis.url":               {withCache(t, threeConnections, "--redis.url=redis://redis.test"), []string{"redis", "reports"}},
		"--database.url":            {withCache(t, "", "--database.url=mysql://ro@db.test/shop"), []string{"redis", "database?"}},
		"beside the .env":           {besideEnvFile("QUEUE_CONNECTION=redis"), []string{"redis", "database?", "reports?"}},
		"beside a newer .env":       {besideEnvFile("QUEUE_CONNECTION=database"), []string{"redis", "database", "reports?"}},
		"beside the .env, with URL": {besideEnvFile("A=1", "--redis.url=redis://r"), []string{"redis"}},
		"turned off":                {besideEnvFile("QUEUE_CONNECTION=database", "--laravel.config-cache="), []string{"database"}},
		"config file":               {inConfigFile("connections: {shop: {laravel.path: .}}"), []string{"shop", "shop-database?", "shop-reports"}},
		"config file, two entries": {
			inConfigFile("connections:\n  a: {laravel.configCache: bootstrap/cache/config.php}\n  database: {laravel.path: .}"),
			[]string{"a", "a-reports", "database"},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.expected, listStoreNames(c.load(t))) })
	}

	connections := withCache(t, failover).load(t).Connections
	assert.Equal(t, []string{"failover"}, connections[0].Aliases)
	assert.True(t, connections[0].Default)
	assert.Empty(t, connections[1].Aliases, "workers pop only from the first connection")
}

func TestOurFlagsOverrideOnlyTheirOwnServer(t *testing.T) {
	t.Parallel()
	connections := withCache(t, threeConnections, "--redis.url=redis://ro:secret@tunnel.test:1").load(t).Connections
	main, reports := connections[0], connections[1]
	assert.Equal(t, "db 0 at tunnel.test:1", main.Redis.Server.String())
	assert.Equal(t, "db 1 at tunnel.test:1", main.Cache.Redis.Server.String())
	assert.Equal(t, "ro", main.Cache.Redis.Server.Username)
	assert.Len(t, main.Laravel, 2)
	assert.Equal(t, "own", string(reports.Redis.Server.Password))

	connections = withCache(t, threeConnections, "--redis.url=redis://ro:secret@reports.test:6380").load(t).Connections
	assert.Equal(t, "db 0 at redis.test:6379", connections[0].Redis.Server.String(), "the URL is that of another store")
	assert.Empty(t, connections[0].Redis.Server.Password)
	assert.Equal(t, "ro", connections[1].Redis.Server.Username)

	c := withCache(t, "", "--redis.username=ro", "--redis.password=secret", "--redis.prefix=x:", "--cache.url=redis://c/5").only(t)
	assert.Equal(t, "secret", string(c.Redis.Server.Password))
	assert.Equal(t, []string{"x:"}, c.Redis.Prefixes)
	assert.Equal(t, `Redis db 5 at c:6379, cache prefixes ["shop-cache-"]`, c.Cache.describe())

	c = withCache(t, `'queue.default' => 'database', 'database.connections.mysql.prefix' => 't_'`, "--database.url=mysql://ro@db.test/shop").only(t)
	assert.Equal(t, `table "t_jobs" of mysql://db.test:3306/shop`, c.Store())
	assert.Equal(t, "ro", c.FailedJobs.Server.Username)
}

func TestCacheGivesHorizonQueuesAndConflicts(t *testing.T) {
	t.Parallel()
	c := withCache(t, horizonPlan).only(t)
	assert.Equal(t, []string{"high", "low"}, c.Laravel[0].Queues)
	assert.Equal(t, 1, c.Horizon.Server.DB)
	assert.Equal(t, []string{"h:"}, c.Horizon.Candidates)
	require.Len(t, c.Conflicts, 2)
	assert.Equal(t, "events", c.Conflicts[0].Queue)
	assert.Equal(t, `Horizon serves queue "audit" on connection "rabbitmq", which cannot be read (its driver is "rabbitmq")`, c.Conflicts[1].Found)

	c = withCache(t, horizonPlan+`'queue.default' => 'rabbitmq'`).only(t)
	assert.False(t, c.Default)
	assert.Empty(t, c.Conflicts[2].Queue, "any queue may be on the default connection")

	c = withCache(t, `'queue.connections.lost' => ['driver' => 'redis', 'connection' => 'undefined', 'queue' => 'mail']`).only(t)
	require.Len(t, c.Conflicts, 1)
	assert.Contains(t, c.Conflicts[0].Found, "database.redis.undefined: is not defined")
}

func TestCacheGivesSideStores(t *testing.T) {
	t.Parallel()
	c := withCache(t, `'cache.default' => 'both', 'cache.stores.both' => ['driver' => 'failover', 'stores' => ['database', 'file']],
		'cache.stores.database.prefix' => 'own', 'app.maintenance' => ['driver' => 'cache', 'store' => 'redis'], 'queue.failed.table' => 'failures'`).only(t)
	assert.Equal(t, `table "cache" of mysql://db.test:3306/shop, cache prefixes ["own"]`, c.Cache.describe())
	assert.Equal(t, 1, c.Maintenance.Redis.Server.DB)
	assert.Equal(t, "failures", c.FailedJobs.Name)

	c = withCache(t, `'cache.default' => 'file', 'queue.failed.driver' => null`).only(t)
	assert.Nil(t, c.Cache)
	assert.Nil(t, c.Maintenance)
	assert.Nil(t, c.FailedJobs)

	c = withCache(t, `'database.connections.mysql.driver' => 'sqlsrv'`).only(t)
	assert.Nil(t, c.FailedJobs)
	assert.Contains(t, c.Unread[0], `"sqlsrv" is not mysql`)
}

func TestCacheGivesSQSAndBeanstalkd(t *testing.T) {
	t.Parallel()
	c := withCache(t, `'queue.default' => 'sqs', 'queue.connections.sqs' => ['driver' => 'sqs', 'key' => 'id', 'secret' => 'key',
		'prefix' => 'https://sqs.test/your-account-id', 'queue' => 'https://sqs.test/1/mail', 'region' => 'eu-west-1']`).only(t)
	assert.Equal(t, &SQS{Queues: []string{"https://sqs.test/1/mail"}, Region: "eu-west-1", AccessKeyID: "id", SecretAccessKey: "key"}, c.SQS)
	assert.Equal(t, "mail", c.Laravel[0].DefaultQueue)

	c = withCache(t, `'queue.default' => 'tubes', 'queue.connections.tubes' => ['driver' => 'beanstalkd', 'host' => 'b', 'port' => 11301, 'queue' => QueueName::Mail]`).only(t)
	assert.Equal(t, "b:11301", c.Beanstalkd.Address)
	assert.False(t, c.Laravel[0].Certain, "an enum case's value is not in the cache")
}

func TestUnusableCacheIsRefusedByItsCause(t *testing.T) {
	t.Parallel()
	for expected, s := range map[string]setup{
		`queue.default: connection "sync" has driver "sync"`:  withCache(t, `'queue.default' => 'sync'`),
		`"nope" is not a connection with a driver`:            withCache(t, "", "--laravel.connection=nope"),
		"database.redis.default.port: want a whole number":    withCache(t, `'database.redis.default.port' => 'x'`),
		"database.redis.default.host: is an array":            withCache(t, `'database.redis.default.host' => ['a']`),
		"still ends in Laravel's placeholder":                 withCache(t, `'queue.default' => 'sqs'`),
		"has 0 entries in queue.connections":                  withCache(t, `'queue' => []`),
		"config.php: line 1: the file is incomplete":          withFlags("--laravel.path=DIR").withFile(defaultCacheFile, "<?php return array ("),
		"has neither bootstrap/cache/config.php nor .env":     withFlags("--laravel.path=DIR/public"),
		"--laravel.config-cache: open copy.php: no such file": withFlags("--laravel.config-cache=DIR/copy.php"),
	} {
		assert.Contains(t, s.refusal(t), expected)
	}
}

func TestSecretsInTheCacheAppearInNoOutput(t *testing.T) {
	t.Parallel()
	text := exportConfig(t, horizonPlan+`'services.stripe' => ['secret' => 'hunter2', 'hunter2' => (object) ['hunter2' => 1]],
		'database.redis.default.url' => 'redis://u:hunter2@r/0', 'database.redis.cache.url' => 'redis://u:hunter2#@r',
		'database.connections.mysql.password' => 'hunter2', 'queue.connections.rabbitmq.hosts' => [['password' => 'hunter2']]`)
	texts := []string{text}
	for offset := range len(text) {
		if strings.HasPrefix(text[offset:], "hunter2") {
			texts = append(texts, text[:offset+len("hunter2")], text[:offset]+"'"+text[offset:], text[:offset-1]+text[offset:])
		}
	}
	dir := t.TempDir()
	for _, text := range texts {
		for _, flag := range []string{"--laravel.path=DIR", "--laravel.env-file=DIR/.env"} {
			cfg, err := withFlags(flag).withFile(".env", "REDIS_HOST=r\nDB_PASSWORD=hunter2x\nQUEUE_CONNECTION=redis").withFile(defaultCacheFile, text).loadIn(t, dir)
			output := fmt.Sprint(err)
			if err == nil {
				output = fmt.Sprintf("%s %+v %#v", cfg, cfg.Connections, cfg)
			}
			require.NotContains(t, output, "hunter2")
		}
	}
}
