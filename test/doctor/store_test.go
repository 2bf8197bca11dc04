package doctor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/doctor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

// working leaves a queue with a backlog and a running job.
func working(q *testenv.Queue) {
	q.Push(3, testenv.Job{})
	q.Pop()
}

func TestHealthyStoresHaveNoFindingsAndNothingUnchecked(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testenv.T, ...string) *testenv.Redis{"redis": testenv.StartRedis, "valkey": testenv.StartValkey} {
		server := start(t, "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru")
		assert.Empty(t, admit(t, at(server)).watch(5).doctor.Findings(), "idle %s", name)
		working(server.Queue("default"))
		server.Horizon().Beat(testenv.Master{Name: "a", Supervisors: []testenv.Supervisor{{Processes: map[string]int{"default": 1}}}})
		assert.Empty(t, admit(t, at(server)).watch(5).doctor.Findings(), "busy %s", name)
	}

	cluster := testenv.StartCluster(t)
	working(testenv.NewQueue(t, cluster.ShardOf("{default}").Client, testenv.Prefix, "{default}"))
	assert.Empty(t, admit(t, at(cluster.ShardOf("{default}")), "--redis.cluster").watch(5).doctor.Findings(), "cluster")

	db := sqlenv.SQLite(t).NewDatabase(t)
	db.Queue("default").Push(3, testenv.Job{})
	db.Queue("default").Pop()
	assert.Empty(t, admit(t, "--database.url="+db.URL()).watch(5).doctor.Findings(), "database")

	beanstalkd := testenv.StartBeanstalkd(t)
	tube := beanstalkd.Queue("default")
	tube.Push(3, testenv.Job{Timeout: 30})
	tube.Pop()
	assert.Empty(t, admit(t, "--beanstalkd.address="+beanstalkd.Addr, "--retry-after=90s").watch(5).doctor.Findings(), "beanstalkd")
}

func TestCannotConnect(t *testing.T) {
	t.Parallel()
	locked := testenv.StartRedis(t, "--requirepass", "right-secret")
	_, tls := testenv.StartRedisTLS(t)
	dark := testenv.StartProxy(t, locked.Addr)
	dark.SetDark(true)
	for name, test := range map[string]struct{ flag, cause, fix string }{
		"closed port":    {"--redis.url=redis://" + testenv.Addr(t), "connection refused", "Nothing listens there"},
		"no password":    {"--redis.url=redis://" + locked.Addr, "NOAUTH", "user and password"},
		"wrong password": {"--redis.url=redis://:wrong-secret@" + locked.Addr, "WRONGPASS", "user and password"},
		"plain to TLS":   {"--redis.url=redis://" + tls.Addrs[0], "rediss://", "TLS settings"},
		"unknown CA":     {"--redis.url=rediss://" + tls.Addrs[0], "--redis.tls.ca-file", "TLS settings"},
		"no database":    {"--database.url=postgres://app:wrong-secret@" + testenv.Addr(t) + "/app", "connection refused", "Nothing listens there"},
		"no table":       {"--database.url=sqlite://" + testenv.File(t, "empty.sqlite", ""), "jobs", "migrations"},
		"no Beanstalkd":  {"--beanstalkd.address=" + testenv.Addr(t), "connection refused", "Nothing listens there"},
	} {
		t.Run(name, func(t *testing.T) {
			c := admit(t, test.flag)
			c.finds(doctor.Error, "cannot-connect", test.cause, test.fix)
			c.finds(doctor.Unchecked, "connection", "No check")
			assert.NotContains(t, fmt.Sprint(c.doctor.Findings()), "secret")
		})
	}
	t.Run("dropped traffic", func(t *testing.T) {
		c, _ := build(t, time.Now(), "--redis.url=redis://"+dark.Addr)
		c.finds(doctor.Unchecked, "connection", "not answered yet")
		c.watch(1).finds(doctor.Error, "cannot-connect", "firewall")
	})
}

func TestWrongPrefix(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	working(server.Queue("default"))
	c := admit(t, at(server), "--redis.prefix=laravel_database_")
	c.finds(doctor.Error, "wrong-prefix", `configured prefix "laravel_database_"`, `--redis.prefix (or REDIS_PREFIX) to "laravel-database-"`)

	working(testenv.NewQueue(t, server.Client, "laravel_database_", "default"))
	admit(t, at(server), "--redis.prefix=laravel_database_").findsNothing()
}

func TestUnfinishedSearchIsUnchecked(t *testing.T) {
	t.Parallel()
	c, _ := build(t, time.Now(), at(testenv.StartRedis(t)))
	c.watch(1).finds(doctor.Unchecked, "wrong-prefix", "has not ended")
	c.finds(doctor.Unchecked, "connection", "not been examined")
}

func TestWrongDatabase(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	require.NoError(t, server.DB(1).Set(t.Context(), "cache:illuminate:queues:paused", "b:1;", 0).Err())
	assert.Empty(t, admit(t, at(server)).doctor.Findings(), "a cache key is no queue")

	elsewhere := server.DB(3)
	working(testenv.NewQueue(t, elsewhere, "shop_", "default"))
	testenv.NewQueue(t, elsewhere, "shop_", "mail").Later(1, time.Hour, testenv.Job{})
	admit(t, at(server)).finds(doctor.Error, "wrong-database", `Database 3 has "default" and "mail" under prefix "shop_"`, "REDIS_DB=3")

	working(server.Queue("imports"))
	c := admit(t, at(server))
	c.findsNothing()
	c.trigger(map[string]string{"queues": "mail"}).doctor.Examine(t.Context())
	c.finds(doctor.Warning, "wrong-database", `never held "mail"`, "Database 3")
}

func TestEvictionPolicy(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--maxmemory-policy", "allkeys-lru")
	admit(t, at(server)).findsNothing() // With no limit, nothing is evicted.

	server.Do("config", "set", "maxmemory", "4mb")
	admit(t, at(server)).finds(doctor.Warning, "eviction-policy", "allkeys-lru", "4.0 MiB", "noeviction")

	for i := range 100 {
		server.Do("set", fmt.Sprint("cache:", i), strings.Repeat("x", 100_000))
	}
	admit(t, at(server)).finds(doctor.Error, "eviction-policy", "already evicted")
}

func TestHostedRedisThatRefusesInfoAndTime(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	hosted := server.StartHosted("info", "time").Options()
	c := admit(t, "--redis.url=rediss://"+hosted.Addrs[0], "--redis.tls.ca-file="+hosted.TLS.CAFile)
	c.findsNothing()
	c.finds(doctor.Unchecked, "eviction-policy", "provider")
	c.finds(doctor.Unchecked, "clock-skew", "TIME")
	c.finds(doctor.Unchecked, "wrong-database", "REDIS_DB")
}

func TestClockSkew(t *testing.T) {
	t.Parallel()
	shifted := func(by time.Duration) func() time.Time { return func() time.Time { return time.Now().Add(by) } }
	master := testenv.Master{Name: "a", Supervisors: []testenv.Supervisor{{Processes: map[string]int{"default": 1}}}}
	t.Run("Redis", func(t *testing.T) {
		admitAt(t, time.Now().Add(10*time.Minute), at(testenv.StartRedis(t))).finds(doctor.Warning, "clock-skew", "Redis at", "behind")
	})
	t.Run("producer", func(t *testing.T) {
		server := testenv.StartRedis(t)
		q := server.Queue("default")
		q.Now = shifted(10 * time.Minute)
		q.Push(1, testenv.Job{})
		admit(t, at(server)).finds(doctor.Warning, "clock-skew", `pushes to queue "default"`, "ahead of")
	})
	for way, by := range map[string]time.Duration{"ahead of": time.Minute, "behind": -time.Minute} {
		t.Run("Horizon "+way, func(t *testing.T) {
			server := testenv.StartRedis(t)
			c, horizon := admit(t, at(server)), server.Horizon()
			horizon.Now = func() time.Time { return c.clock.Now().Add(by) }
			for range 12 {
				horizon.Beat(master)
				c.watch(1)
			}
			c.finds(doctor.Warning, "clock-skew", "Horizon host", way)
		})
	}
}

func TestMissingRight(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	working(server.Queue("default"))
	as := func(rules ...any) *clinic {
		server.Do(append([]any{"acl", "setuser", "exporter", "reset", "on", ">pw"}, rules...)...)
		return admit(t, "--redis.url=redis://exporter:pw@"+server.Addr)
	}
	as("~*", "&*", "+@all", "-client|tracking").finds(doctor.Warning, "missing-right", "CLIENT TRACKING", "poll")
	as("~other*", "&*", "+@all").finds(doctor.Error, "missing-right", "key patterns", "~PREFIX*")

	// The fix lists every command at once, and is enough.
	var fix string
	for _, f := range as("~*", "&*", "+ping", "+info", "+time").report().Findings {
		if rules, ok := strings.CutPrefix(f.Fix, "ACL SETUSER exporter "); ok && f.Name == "missing-right" && f.Severity == doctor.Error {
			fix = rules
		}
	}
	require.Contains(t, fix, "+zcount")
	for rule := range strings.FieldsSeq(fix) {
		server.Do("acl", "setuser", "exporter", rule)
	}
	capture := testenv.LoadCaptureAt(t, "horizon-failed-jobs", time.Now())
	server.Do("flushall")
	server.Replay(capture)
	server.Do("acl", "log", "reset")
	server.Do("acl", "setuser", "exporter", "+select")
	assert.NotContains(t, admit(t, "--redis.url=redis://exporter:pw@"+server.Addr).watch(70).names(), "missing-right")
	assert.Empty(t, server.ListACLRefusals())
}

func TestUnreadableSideStoresAndQueues(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	working(server.Queue("default"))
	closed := testenv.Addr(t)
	admit(t, at(server), "--horizon.url=redis://"+closed).finds(doctor.Warning, "side-store-unreadable", "Horizon", "--no-horizon.enabled")
	admit(t, at(server), "--cache.url=redis://"+closed).finds(doctor.Warning, "side-store-unreadable", "queue:pause", "--cache.url")
	admit(t, at(server), "--failed-jobs.url=mysql://app@"+closed+"/app").finds(doctor.Warning, "side-store-unreadable", "Failures are not counted")

	server.Do("set", testenv.Prefix+"queues:default:delayed", "not a sorted set")
	admit(t, at(server)).finds(doctor.Error, "queue-unreadable", `"default"`)
}

func TestDatabaseServer(t *testing.T) {
	t.Parallel()
	db := sqlenv.StartPostgres(t).NewDatabase(t)
	flag, q := "--database.url="+db.URL(), db.Queue("default")
	q.Push(3, testenv.Job{})
	q.Pop()
	admit(t, flag).findsNothing()

	q.Push(1, testenv.Job{Timeout: 600})
	db.Do("UPDATE jobs SET reserved_at = created_at")
	admit(t, flag).watch(2).finds(doctor.Warning, "timeout-reaches-retry-after", "600 s", "90 s (assumed")
	admit(t, flag, "--retry-after=610s").watch(2).findsNothing()

	db.Do("UPDATE jobs SET created_at = created_at + 600")
	admit(t, flag).finds(doctor.Warning, "clock-skew", "pushed the newest job", "ahead of")

	// A view that sleeps on each row makes the server as slow as a table of gigabytes would.
	c := admit(t, flag)
	db.Do("ALTER TABLE jobs RENAME TO stored")
	db.Do("CREATE VIEW jobs AS SELECT * FROM stored WHERE pg_sleep(0.3) IS NOT NULL")
	db.Do("GRANT SELECT ON jobs TO " + db.Reader.Username)
	c.doctor.Examine(t.Context())
	c.finds(doctor.Warning, "slow-jobs-table", "4 rows", "CREATE INDEX")
	db.Do("DROP VIEW jobs")
	db.Do("ALTER TABLE stored RENAME TO jobs")
	findings := c.report().Findings
	db.Do(findings[slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Name == "slow-jobs-table" })].Fix)

	db.Do("REVOKE SELECT ON jobs FROM " + db.Reader.Username)
	admit(t, flag).finds(doctor.Error, "missing-right", "permission denied", "SELECT")
}

func TestTooManyQueues(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Do("eval", "for i = 1, ARGV[1] do redis.call('zadd', 'queues:t' .. i .. ':delayed', 4e9, '{}') end return 1", 0, source.MaxQueues+5)
	admit(t, at(server)).finds(doctor.Warning, "too-many-queues", "5 queues", "20,000")
}
