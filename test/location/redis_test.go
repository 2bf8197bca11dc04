package location_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestQueuesInAnotherDatabaseAreUnknown(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	testenv.NewQueue(t, server.DB(2), "shop_database_", "default").Push(500, job)
	startWithEnvFile(t, "QUEUE_CONNECTION=redis", getRedisVariables(server), "REDIS_DATABASE=2").requireUnknown("REDIS_DB=2")

	stated := startExporter(t, "--redis.url="+server.URL())
	stated.requireUnknown("database 2 has jobs")
	assert.Empty(t, stated.Scrape().Select("laravel_queue_jobs"))
}

func TestEmptyRedisThatOnlyVariablesSuggestIsUnknown(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Do("set", "laravel_cache:key", 1)
	f := startWithEnvFile(t, "QUEUE_CONNECTION=redis", getRedisVariables(server))
	f.requireUnknown(server.Addr)

	stream := f.newTrigger().Watch()
	server.Queue("default").Push(1, job)
	assert.True(t, stream.Next().Active)
	f.waitForJobs(0, "queues", "mail")
}

func TestIdleApplicationAtAStatedLocationIsZeroAfterARestart(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	f := startExporter(t, "--redis.url="+server.URL())
	for range 2 {
		for _, queues := range []string{"default", "tenant.*"} {
			reading, err := f.newTrigger("queues", queues).Read()
			assert.NoError(t, err)
			assert.False(t, reading.Active)
		}
		f.Restart()
		f.UntilReady()
	}
}

func TestPrefixVariableThatTheApplicationIgnoresIsUnknown(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	testenv.NewQueue(t, server.Client, "shop_database_", "default").Push(500, job)
	startWithEnvFile(t, "QUEUE_CONNECTION=redis", getRedisVariables(server), "REDIS_PREFIX=unused_").requireUnknown(`"shop_database_"`)
	startExporter(t, "--redis.url="+server.URL(), "--redis.prefix=unused_").requireUnknown(`"shop_database_"`)
}

func TestTriggerWithoutQueuesWatchesTheApplicationsDefaultQueue(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Queue("mail").Push(500, job)
	startWithEnvFile(t, "QUEUE_CONNECTION=redis", getRedisVariables(server), "REDIS_QUEUE=mail").waitForJobsWithoutZero(500)
	startWithEnvFile(t, "QUEUE_CONNECTION=redis", getRedisVariables(server), "QUEUE_NAME=mail").requireUnknown(`jobs wait in "mail"`)
}

func TestQueueThatHorizonServesOnRabbitMQIsUnknown(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Horizon().KeepBeating(t, testenv.Master{Name: "host-abcd", Supervisors: []testenv.Supervisor{
		{Name: "amqp", Connection: "rabbitmq", Processes: map[string]int{"default": 1}},
		{Name: "local", Connection: "redis", Processes: map[string]int{"mail": 1}},
	}})
	f := startExporter(t, "--redis.url="+server.URL())
	f.requireUnknown(`"rabbitmq"`)
	f.waitForJobs(0, "queues", "mail")
}

func TestKeysBelowTheQueuesNameAreUnknown(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Queue("default:customer-7").Push(500, job)
	f := startExporter(t, "--redis.url="+server.URL())
	f.requireUnknown("queues:default:customer-7")
	f.waitForJobs(500, "queues", "default,default:*")
}

func TestQueuesFollowAnUpgradeOfTheDefaultPrefix(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	before := testenv.NewQueue(t, server.Client, "shop_database_", "default")
	before.Push(1, job)
	f := startExporter(t, "--redis.url="+server.URL())
	f.waitForJobs(1)
	before.Clear()
	f.waitForJobs(0)
	testenv.NewQueue(t, server.Client, "shop-database-", "default").Push(500, job)
	f.waitForSamples(1)
	f.waitForJobsWithoutZero(500)
}

func TestApplicationNameExcludesStagingOnTheSameRedis(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	testenv.NewQueue(t, server.Client, "shop_database_", "default").Push(5, job)
	testenv.NewQueue(t, server.Client, "staging_database_", "default").Push(70, job)
	f := startWithEnvFile(t, "APP_NAME=Shop", "QUEUE_CONNECTION=redis", getRedisVariables(server))
	reading, err := f.newTrigger().Read()
	assert.NoError(t, err)
	assert.InDelta(t, 5, reading.Value, 0)
}

func TestAnotherApplicationsQueueDoesNotStandInForOursInAnotherDatabase(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	testenv.NewQueue(t, server.Client, "blog_database_", "default").Push(1, job)
	testenv.NewQueue(t, server.DB(2), "shop_database_", "default").Push(500, job)
	startWithEnvFile(t, "APP_NAME=Shop", "QUEUE_CONNECTION=redis", getRedisVariables(server), "REDIS_DATABASE=2").requireUnknown("REDIS_DB=2")
}
