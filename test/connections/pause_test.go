package connections_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/beanstalkd/go-beanstalk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

var redisCache = []string{"CACHE_STORE=redis"}

func TestPauseOnTheFailoverConnection(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	newShopQueue(t, server, "default", 500)
	setShopCacheKey(t, server, 1, pauseStem+"failover:default")
	exporter := startShop(t, server, []string{"CACHE_STORE=redis", "QUEUE_CONNECTION=failover"}, "--driver=redis")
	assert.Zero(t, getWorkersNeeded(waitForPause(exporter, 1, "default")))
}

func TestPausedBeanstalkdTube(t *testing.T) {
	t.Parallel()
	server := testenv.StartBeanstalkd(t)
	server.Queue("mail").Push(200, testenv.Job{})
	conn, err := beanstalk.Dial("tcp", server.Addr)
	require.NoError(t, err)
	defer conn.Close()
	tube := beanstalk.NewTube(conn, "mail")
	require.NoError(t, tube.Pause(time.Hour))
	exporter := testenv.StartExporter(t, "--beanstalkd.address="+server.Addr, "--interval=250ms")
	assert.Zero(t, getWorkersNeeded(waitForPause(exporter, 1, "mail")))

	require.NoError(t, tube.Pause(0))
	assert.Positive(t, getWorkersNeeded(waitForSamples(exporter, 3)))
}

func TestSecondConnectionIsLearnedFromARedisPauseKey(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	for name, connection := range map[string]string{"reports": "redis-long", "mail": "sqs", "video": "archive", "default": "redis-long"} {
		newShopQueue(t, server, name, 100)
		setShopCacheKey(t, server, 1, pauseStem+connection+":"+name)
	}
	exporter := startShop(t, server, redisCache)
	waitForPause(exporter, 1, "reports")
	metrics := waitForPause(exporter, 0, "mail")
	for _, name := range []string{"mail", "video", "default"} {
		assert.Positive(t, getWorkersNeeded(metrics, "queue", name), name)
	}
	assert.Empty(t, metrics.Select("laravel_queue_condition", "condition", "paused", "queue", "video"))

	server.DB(1).FlushDB(t.Context())
	waitForPause(exporter, 0, "reports")
}

func TestSecondConnectionInTheDatabaseTables(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	db, variables := newDatabase(t)
	newShopQueue(t, server, "reports", 100)
	exporter := startShop(t, server, variables)
	exporter.UntilMetric(0, "laravel_queue_jobs_failed_total", "queue", "reports")

	db.Fail(5, "sqs", "reports")
	db.Fail(7, "archive", "reports")
	db.Fail(3, "redis-long", "reports")
	db.Cache(shopCachePrefix+pauseStem+"redis-long:reports", time.Hour)
	waitForPause(exporter, 1, "reports")
	exporter.UntilMetric(3, "laravel_queue_jobs_failed_total", "queue", "reports")
}

func TestSecondConnectionIsLearnedFromHorizon(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	db, variables := newDatabase(t)
	newShopQueue(t, server, "reports", 100)
	supervisor := testenv.Supervisor{Connection: "archive", Processes: map[string]int{"reports": 2}}
	testenv.NewHorizon(t, server.Client, "shop_horizon:").KeepBeating(t, testenv.Master{Name: "web", Supervisors: []testenv.Supervisor{supervisor}})
	db.Cache(shopCachePrefix+pauseStem+"archive:reports", time.Hour)
	exporter := startShop(t, server, variables)
	waitForPause(exporter, 1, "reports")

	db.Fail(3, "archive", "reports")
	exporter.UntilMetric(3, "laravel_queue_jobs_failed_total", "queue", "reports")
}

func TestCacheInTheQueuesDatabase(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	newShopQueue(t, server, "default", 100)
	exporter := startShop(t, server, redisCache)
	waitForPause(exporter, 0, "default")
	setShopCacheKey(t, server, 0, pauseStem+"redis:default")
	waitForPause(exporter, 1, "default")
}

func TestCacheOnAServerInClusterMode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		startServer func(testenv.T, ...string) *testenv.Redis
		serverArgs  []string
		cacheDB     int
		args        []string
	}{
		"without database 1": {startServer: testenv.StartRedis},
		"with database 1":    {testenv.StartValkey, []string{"--cluster-databases", "2"}, 1, []string{"--redis.cluster"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := c.startServer(t, append(c.serverArgs, "--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1", "--cluster-port", strconv.Itoa(testenv.Port(t)))...)
			server.Do("cluster", "addslotsrange", 0, 16383)
			testenv.Until(t, "the cluster to accept writes", func() error { return server.Client.Set(t.Context(), "probe", 1, 0).Err() })
			newShopQueue(t, server, "{default}", 100)
			setShopCacheKey(t, server, c.cacheDB, pauseStem+"redis:{default}")
			waitForPause(startShop(t, server, redisCache, c.args...), 1, "default")
		})
	}
}

func TestMaintenanceModePausesUntilJobsStart(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.AddLeastUser("exporter", "secret")
	newShopQueue(t, server, "default", 500)
	forced := newShopQueue(t, server, "forced", 5000)
	newShopQueue(t, server, "supervised", 500)
	supervisor := testenv.Supervisor{Force: true, Processes: map[string]int{"supervised": 2}}
	testenv.NewHorizon(t, server.Client, "shop_horizon:").KeepBeating(t, testenv.Master{Name: "web", Supervisors: []testenv.Supervisor{supervisor}})
	setShopCacheKey(t, server, 1, maintenanceKey)
	exporter := startShop(t, server, []string{
		"CACHE_STORE=redis", "APP_MAINTENANCE_DRIVER=cache", "APP_MAINTENANCE_STORE=redis", "REDIS_USERNAME=exporter", "REDIS_PASSWORD=secret",
	})
	assert.Zero(t, getWorkersNeeded(waitForPause(exporter, 1, "default"), "queue", "default"))
	waitForPause(exporter, 0, "supervised")

	waitForPause(exporter, 1, "forced")
	exporter.Until("started jobs to override the pause", func() error {
		forced.Delete(forced.Pop())
		paused, found := exporter.Scrape().Value("laravel_queue_condition", "condition", "paused", "queue", "forced")
		if !found || paused == 1 {
			return errors.New("it is paused or unknown")
		}
		return nil
	})
	waitForPause(exporter, 1, "default")

	server.DB(1).FlushDB(t.Context())
	waitForPause(exporter, 0, "default")
}

func TestMaintenanceModeInTheDatabaseStore(t *testing.T) {
	t.Parallel()
	db, variables := newDatabase(t)
	db.Queue("default").Push(100, testenv.Job{})
	db.Cache("laravel-cache-"+maintenanceKey, time.Hour)
	exporter := testenv.StartExporterEnv(t, append(variables, "QUEUE_CONNECTION=database", "CACHE_STORE=file", "APP_MAINTENANCE_DRIVER=cache"))
	waitForPause(exporter, 1, "default")
}

func TestPreviousACLStillReadsPausesBesideMaintenanceMode(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.AddPreviousACLUser("exporter", "secret")
	newShopQueue(t, server, "default", 100)
	setShopCacheKey(t, server, 1, pauseStem+"redis:default")
	exporter := startShop(t, server, []string{
		"CACHE_STORE=redis", "APP_MAINTENANCE_DRIVER=cache", "APP_MAINTENANCE_STORE=redis", "REDIS_USERNAME=exporter", "REDIS_PASSWORD=secret",
	})
	waitForPause(exporter, 1, "default")
	exporter.UntilMetric(0, "laravel_queue_exporter_annotator_up", "annotator", "maintenance")
}

func TestPausesInTheCacheTableOfEachServer(t *testing.T) {
	t.Parallel()
	for name, startServer := range map[string]func(testenv.T, ...string) *sqlenv.Server{"mariadb": sqlenv.StartMariaDB, "postgres": sqlenv.StartPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const queueCount = 40 // more than a page
			db := startServer(t).NewDatabase(t)
			db.Fill(queueCount+1, queueCount+1, testenv.Job{})
			for i := range queueCount {
				db.Cache("laravel-cache-"+pauseStem+"database-long:queue"+strconv.Itoa(i), time.Hour)
			}
			exporter := testenv.StartExporter(t, "--database.url="+db.URL())
			exporter.UntilMetric(queueCount, "laravel_queue_condition", "condition", "paused")
			waitForPause(exporter, 0, "queue"+strconv.Itoa(queueCount))
		})
	}
}
