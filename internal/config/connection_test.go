package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// listStoreNames returns each connection's name, with a ? after an optional one.
func listStoreNames(cfg *Config) []string {
	var names []string
	for _, c := range cfg.Connections {
		if c.Optional {
			c.Name += "?"
		}
		names = append(names, c.Name)
	}
	return names
}

func TestVariablesSuggestTheLaravelConnection(t *testing.T) {
	for driver, variable := range map[string]string{"redis": "REDIS_QUEUE", "database": "DB_QUEUE", "beanstalkd": "BEANSTALKD_QUEUE"} {
		c := withDotenv("QUEUE_CONNECTION=" + driver + "\n" + variable + "=mail\n" + variable + "_RETRY_AFTER=300").only(t)
		assert.Equal(t, []queue.LaravelConnection{{Name: driver, DefaultQueue: "mail", RetryAfter: 5 * time.Minute}}, c.Laravel)
		assert.Zero(t, c.RetryAfter)
		assert.True(t, c.Default)
		assert.False(t, c.LocationCertain)
	}
	assert.Equal(t, []string{"failover"}, withDotenv("QUEUE_CONNECTION=failover", "--driver=redis").only(t).Aliases)
	assert.False(t, withDotenv("QUEUE_CONNECTION=database", "--driver=redis").only(t).Default)
}

func TestOnlyOurOwnSettingsAreCertain(t *testing.T) {
	c := withDotenv("REDIS_PREFIX=a:", "--redis.url=redis://r").only(t)
	assert.True(t, c.LocationCertain)
	assert.False(t, c.Redis.PrefixesCertain)
	assert.False(t, c.Cache.Certain)

	c = withDotenv("REDIS_HOST=r", "--redis.prefix=a:", "--cache.url=redis://r/3").only(t)
	assert.False(t, c.LocationCertain)
	assert.True(t, c.Redis.PrefixesCertain)
	assert.True(t, c.Cache.Certain)
}

func TestOptionalStoresFromVariables(t *testing.T) {
	const onDatabase = "QUEUE_CONNECTION=database\nDB_CONNECTION=mysql\nDB_HOST=d\n"
	const sharedRedis = "connections:\n  shop: {laravel.envFile: .env}\n  other: {redis.url: 'redis://r'}\n"
	for name, c := range map[string]struct {
		setup
		expected []string
	}{
		"Redis beside the database":    {withDotenv(onDatabase + "REDIS_HOST=r"), []string{"database", "redis?"}},
		"the database beside Redis":    {withDotenv(onDatabase + "QUEUE_CONNECTION=redis"), []string{"redis", "database?"}},
		"unread QUEUE_DRIVER":          {withDotenv("QUEUE_DRIVER=redis").withFile("database/database.sqlite", ""), []string{"redis", "database?"}},
		"no QUEUE_CONNECTION in a pod": {withFlags().withEnvironment("REDIS_HOST=r", "DB_HOST=d"), []string{"redis", "database?"}},
		"no SQLite file":               {withDotenv("QUEUE_CONNECTION=redis"), []string{"redis"}},
		"only default addresses":       {withDotenv(onDatabase + "REDIS_PASSWORD=p"), []string{"database"}},
		"invalid address":              {withDotenv(onDatabase + "REDIS_HOST=r\nREDIS_PORT=x"), []string{"database"}},
		"SQS placeholder":              {withDotenv(onDatabase + "SQS_PREFIX=https://sqs.test/your-account-id"), []string{"database"}},
		"SQS and Beanstalkd":           {withDotenv(onDatabase + "SQS_PREFIX=https://sqs.test/1\nBEANSTALKD_QUEUE_HOST=b"), []string{"database", "sqs?", "beanstalkd?"}},
		"chosen by --driver":           {withDotenv(onDatabase+"REDIS_HOST=r", "--driver=database"), []string{"database"}},
		"chosen by an address":         {withDotenv(onDatabase+"REDIS_HOST=r", "--database.url=mysql://d/x"), []string{"database"}},
		"in the config file":           {withYAML(sharedRedis).withFile(".env", onDatabase+"REDIS_HOST=own"), []string{"shop", "shop-redis?", "other"}},
		"read by another entry":        {withYAML(sharedRedis).withFile(".env", onDatabase+"REDIS_HOST=r"), []string{"shop", "other"}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.expected, listStoreNames(c.load(t))) })
	}

	optional := withDotenv(onDatabase + "APP_NAME=Shop\nREDIS_HOST=r\nREDIS_PREFIX=p:").load(t).Connections[1]
	assert.Equal(t, []string{"p:", "shop-database-", "shop_database_"}, optional.Redis.Prefixes)
	assert.False(t, optional.Default)
}

func TestDefaultConnectionOnAnotherBrokerIsAConflict(t *testing.T) {
	c := withDotenv("QUEUE_CONNECTION=rabbitmq", "--redis.url=redis://r").only(t)
	require.Len(t, c.Conflicts, 1)
	assert.Contains(t, c.Conflicts[0].Found, `"rabbitmq"`)
	assert.Empty(t, withDotenv("QUEUE_CONNECTION=rabbitmq", "--driver=redis").only(t).Conflicts)
}

func TestMaintenanceStoreFromVariables(t *testing.T) {
	const application = "QUEUE_CONNECTION=redis\nCACHE_STORE=redis\nDB_CONNECTION=mysql\n"
	assert.Nil(t, withDotenv(application).only(t).Maintenance)
	assert.NotNil(t, withDotenv(application+"APP_MAINTENANCE_DRIVER=cache").only(t).Maintenance.Table)
	c := withDotenv(application + "APP_MAINTENANCE_DRIVER=cache\nAPP_MAINTENANCE_STORE=redis").only(t)
	assert.Same(t, c.Cache, c.Maintenance)
}
