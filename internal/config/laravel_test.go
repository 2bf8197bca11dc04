package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
)

// The variables of a new application that bear on queues.
const (
	stockCommon = `APP_NAME=Laravel
APP_KEY=base64:c2VjcmV0=
REDIS_HOST=127.0.0.1
REDIS_PASSWORD=null
REDIS_PORT=6379
MAIL_FROM_NAME="${APP_NAME}"
AWS_ACCESS_KEY_ID=
AWS_SECRET_ACCESS_KEY=
AWS_DEFAULT_REGION=us-east-1
`
	stock8To10 = stockCommon + `DB_CONNECTION=mysql
DB_HOST=127.0.0.1
DB_PORT=3306
DB_DATABASE=laravel
DB_USERNAME=root
DB_PASSWORD=
CACHE_DRIVER=file
QUEUE_CONNECTION=sync
`
	stock12To13 = stockCommon + `DB_CONNECTION=sqlite
# DB_HOST=127.0.0.1
QUEUE_CONNECTION=database
CACHE_STORE=database
# CACHE_PREFIX=
`
	stock11 = stock12To13 + "CACHE_PREFIX=\n"
)

func TestStockDotenvIsTheWholeSetup(t *testing.T) {
	const (
		redisQueues = `connection redis
  queues            Redis db 0 at 127.0.0.1:6379, prefixes discovered, first trying ["laravel-database-" "laravel_database_"]
  Laravel's name    redis
  Horizon           Redis db 0 at 127.0.0.1:6379, prefixes discovered, first trying ["laravel_horizon:"]
`
		sqliteQueues = `connection database
  queues            table "jobs" of sqlite://DIR/database/database.sqlite
  Laravel's name    database
`
		sqliteCache  = `  pauses            table "cache" of sqlite://DIR/database/database.sqlite, cache prefixes `
		spellings    = `["laravel-cache-" "laravel_cache_" "laravel_cache"]` + "\n"
		sqliteFailed = "  failed jobs       table \"failed_jobs\" of sqlite://DIR/database/database.sqlite\n"
		mysqlFailed  = "  failed jobs       table \"failed_jobs\" of mysql://127.0.0.1:3306/laravel\n"
		target       = "  target wait       1m0s\n  settings from     DIR/.env (variables, which only suggest where the queues are)\n"
	)
	for name, c := range map[string]struct{ text, want string }{
		"8 to 10 on Redis":     {stock8To10 + "QUEUE_CONNECTION=redis", redisQueues + mysqlFailed},
		"11":                   {stock11, sqliteQueues + sqliteCache + "[\"\"]\n" + sqliteFailed},
		"12 and 13":            {stock12To13, sqliteQueues + sqliteCache + spellings + sqliteFailed},
		"12 and 13 on Redis":   {stock12To13 + "QUEUE_CONNECTION=redis", redisQueues + sqliteCache + spellings + sqliteFailed},
		"with the Redis cache": {stock12To13 + "QUEUE_CONNECTION=redis\nCACHE_STORE=redis", redisQueues + "  pauses            Redis db 1 at 127.0.0.1:6379, cache prefixes " + spellings + sqliteFailed},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want+target, withDotenv(c.text).described(t)) })
	}
	assert.Equal(t, `.env: QUEUE_CONNECTION: "sync" stores no jobs, so there is no queue to watch; if jobs are sent to another connection, state its driver (--driver)`,
		withDotenv(stock8To10).refusal(t))
}

func TestWhereRedisIs(t *testing.T) {
	at := func(addr string, db int, user, password string, tls bool) redisconn.Options {
		o := redisconn.Options{Addrs: []string{addr}, DB: db, Username: user, Password: Secret(password)}
		if tls {
			o.TLS = &redisconn.TLS{}
		}
		return o
	}
	const injected = "REDIS_PORT=tcp://10.0.0.7:6390"
	for name, c := range map[string]struct {
		setup
		want redisconn.Options
	}{
		"nothing stated":        {withFlags(), at("127.0.0.1:6379", 0, "", "", false)},
		"environment only":      {withFlags().withEnvironment("REDIS_HOST=r", "REDIS_PASSWORD=null", "REDIS_DB=3"), at("r:6379", 3, "", "", false)},
		"environment over file": {withDotenv("REDIS_HOST=file\nREDIS_DB=2").withEnvironment("REDIS_HOST=env"), at("env:6379", 2, "", "", false)},
		"environment off":       {withDotenv("H=file\nREDIS_HOST=${H}", "--no-laravel.environment").withEnvironment("REDIS_HOST=env", "H=env"), at("file:6379", 0, "", "", false)},
		"tls host":              {withDotenv("REDIS_HOST=tls://r\nREDIS_PORT=6380\nREDIS_USERNAME=u\nREDIS_PASSWORD=p"), at("r:6380", 0, "u", "p", true)},
		"tls scheme":            {withDotenv("REDIS_HOST=r\nREDIS_SCHEME=tls"), at("r:6379", 0, "", "", true)},
		"IPv6":                  {withDotenv("REDIS_HOST=::1"), at("[::1]:6379", 0, "", "", false)},
		"socket":                {withDotenv("REDIS_HOST=/run/redis.sock\nREDIS_PORT=-1"), at("/run/redis.sock", 0, "", "", false)},
		"socket by scheme":      {withDotenv("REDIS_SCHEME=unix\nREDIS_PATH=/run/r.sock\nREDIS_HOST=127.0.0.1\nREDIS_PORT=6379"), at("/run/r.sock", 0, "", "", false)},
		"socket as Predis":      {withDotenv("REDIS_HOST=unix:/run/r.sock"), at("/run/r.sock", 0, "", "", false)},
		"ssl host":              {withDotenv("REDIS_HOST=ssl://r"), at("r:6379", 0, "", "", true)},
		"TLS version host":      {withDotenv("REDIS_HOST=tlsv1.2://[::1]\nREDIS_PORT=7"), at("[::1]:7", 0, "", "", true)},
		"rediss scheme":         {withDotenv("REDIS_HOST=r\nREDIS_SCHEME=rediss"), at("r:6379", 0, "", "", true)},
		"port in the host":      {withDotenv("REDIS_HOST=r:6380\nREDIS_PORT=0"), at("r:6380", 0, "", "", false)},
		"port 0":                {withDotenv("REDIS_HOST=r\nREDIS_PORT=0"), at("r:6379", 0, "", "", false)},
		"URL over its parts":    {withDotenv("REDIS_URL=rediss://u:p%23%40@r:1/4\nREDIS_HOST=x\nREDIS_PASSWORD=x"), at("r:1", 4, "u", "p#@", true)},
		"parts fill the URL":    {withDotenv("REDIS_URL=tcp://r?database=2\nREDIS_PORT=7\nREDIS_PASSWORD=p"), at("r:7", 2, "", "p", false)},
		"injected port":         {withFlags().withEnvironment("REDIS_HOST=redis", injected), at("redis:6390", 0, "", "", false)},
		"injected alone":        {withFlags().withEnvironment(injected, "REDIS_SERVICE_HOST=10.0.0.7"), at("10.0.0.7:6390", 0, "", "", false)},
		"file over injected":    {withDotenv("REDIS_HOST=r\nREDIS_PORT=6380").withEnvironment(injected), at("r:6380", 0, "", "", false)},
		"queues on the cache":   {withDotenv("REDIS_QUEUE_CONNECTION=cache"), at("127.0.0.1:6379", 1, "", "", false)},
		"flag over the URL":     {withDotenv("REDIS_URL=rediss://u:other@x/5", "--redis.url=redis://r"), at("r:6379", 0, "", "", false)},
		"flag with its login":   {withDotenv("REDIS_PASSWORD=p\nREDIS_DB=2", "--redis.url=redis://r"), at("r:6379", 2, "", "p", false)},
		"socket URL":            {withFlags("--redis.url=unix:///run/r.sock?db=2"), at("/run/r.sock", 2, "", "", false)},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.only(t).Redis.Server
			assert.Equal(t, c.want, got)
			assert.Equal(t, string(c.want.Password), string(got.Password))
		})
	}
}

func TestPrefixes(t *testing.T) {
	c := withDotenv("APP_NAME=\"My Shop\"\nQUEUE_CONNECTION=redis").only(t)
	assert.Nil(t, c.Redis.Prefixes)
	assert.Equal(t, []string{"my-shop-database-", "my_shop_database_"}, c.Redis.Candidates)
	assert.Equal(t, []string{"my_shop_horizon:"}, c.Horizon.Candidates)

	c = withDotenv("APP_ENV=live\nREDIS_PREFIX=${APP_ENV}:\nHORIZON_PREFIX=h:\nCACHE_PREFIX=c").only(t)
	assert.Equal(t, []string{"live:"}, c.Redis.Prefixes)
	assert.Equal(t, []string{"h:"}, c.Horizon.Candidates)
	assert.Equal(t, []string{"c"}, c.Cache.Prefixes)

	for _, none := range []setup{withDotenv("REDIS_PREFIX="), withDotenv("REDIS_PREFIX=null"), withDotenv("REDIS_PREFIX=x", "--redis.prefix=")} {
		assert.Equal(t, []string{""}, none.only(t).Redis.Prefixes)
	}
	assert.Equal(t, []string{"a,b", ""}, withFlags("--redis.prefix=a,b", "--redis.prefix", "").only(t).Redis.Prefixes)
}

func TestWhereTheDatabaseIs(t *testing.T) {
	const queued = "QUEUE_CONNECTION=database\n"
	for name, c := range map[string]struct {
		setup
		want database.Server
	}{
		"PostgreSQL": {
			withDotenv(queued + "DB_CONNECTION=pgsql\nDB_HOST=d\nDB_PORT=6432\nDB_DATABASE=shop\nDB_USERNAME=u\nDB_PASSWORD='p#$X'\nDB_SSLMODE=require"),
			database.Server{Driver: "pgsql", Host: "d", Port: 6432, Database: "shop", Username: "u", Password: "p#$X", SSLMode: "require"},
		},
		"URL": {
			withDotenv(queued + "DB_CONNECTION=sqlite\nDB_URL=mysql://u:p@d/shop"),
			database.Server{Driver: "mysql", Host: "d", Database: "shop", Username: "u", Password: "p"},
		},
		"socket": {
			withDotenv(queued + "DB_CONNECTION=mariadb\nDB_SOCKET=/run/m.sock"),
			database.Server{Driver: "mariadb", Socket: "/run/m.sock", Database: "laravel", Username: "root"},
		},
		"injected port": {
			withDotenv(queued + "DB_CONNECTION=mysql\nDB_HOST=db").withEnvironment("DB_PORT=tcp://10.0.0.8:3307"),
			database.Server{Driver: "mysql", Host: "db", Port: 3307, Database: "laravel", Username: "root"},
		},
		"unverified certificate": {
			withDotenv(queued + "DB_CONNECTION=mysql\nDB_HOST=d:3307\nMYSQL_ATTR_SSL_CA=/ca\nMYSQL_ATTR_SSL_VERIFY_SERVER_CERT=false"),
			database.Server{Driver: "mysql", Host: "d:3307", Database: "laravel", Username: "root", CAFile: "/ca", SkipVerify: true},
		},
		"absolute SQLite file": {withDotenv(queued + "DB_DATABASE=/data/q.sqlite"), database.Server{Driver: "sqlite", Database: "/data/q.sqlite"}},
		"flags": {
			withFlags("--database.url=postgres://u@d/shop", "--database.password=p w", "--database.table-prefix=t_"),
			database.Server{Driver: "pgsql", Host: "d", Database: "shop", Username: "u", Password: "p w", TablePrefix: "t_"},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, c.only(t).Database.Server) })
	}
	c := withDotenv(queued + "DB_QUEUE_TABLE=work\nDB_QUEUE_RETRY_AFTER=300\nQUEUE_FAILED_DRIVER=null\nCACHE_STORE=file").only(t)
	assert.Equal(t, "work", c.Database.Name)
	assert.Equal(t, 5*time.Minute, c.Laravel[0].RetryAfter)
	assert.Nil(t, c.FailedJobs)
	assert.Nil(t, c.Cache)
}

func TestADatabaseThatWeCannotReadCostsOnlyItsSideTables(t *testing.T) {
	c := withDotenv("QUEUE_CONNECTION=redis\nDB_CONNECTION=sqlsrv\nCACHE_STORE=database").only(t)
	assert.Nil(t, c.FailedJobs)
	require.Len(t, c.Unread, 2)
	assert.Contains(t, c.Unread[1], `failed jobs are not read: `)
	assert.Contains(t, c.Unread[1], `connection "sqlsrv" is not mysql`)
}

func TestSQSAndBeanstalkdFromTheDotenv(t *testing.T) {
	c := withDotenv("QUEUE_CONNECTION=sqs\nSQS_PREFIX=https://sqs.test/1\nSQS_QUEUE=mail\nSQS_SUFFIX=-live\n"+
		"AWS_DEFAULT_REGION=eu-west-1\nAWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=key", "--sqs.runtime=2").only(t)
	assert.Equal(t, &SQS{
		Prefix: "https://sqs.test/1", Suffix: "-live", Queues: []string{"mail"}, Region: "eu-west-1",
		Runtime: 2 * time.Second, AccessKeyID: "id", SecretAccessKey: "key",
	}, c.SQS)
	assert.Empty(t, withDotenv(stockCommon+"QUEUE_CONNECTION=sqs").only(t).SQS.AccessKeyID, "empty keys leave the SDK to find its own")
	assert.Equal(t, "b", withDotenv("QUEUE_CONNECTION=beanstalkd\nBEANSTALKD_QUEUE_HOST=b").only(t).Beanstalkd.Address)
}

func TestWhichStoresAreWatched(t *testing.T) {
	for name, c := range map[string]struct {
		setup
		want []queue.Driver
	}{
		"the older variable":        {withDotenv("QUEUE_DRIVER=beanstalkd"), []queue.Driver{queue.Beanstalkd}},
		"only a database is known":  {withDotenv("DB_CONNECTION=sqlite"), []queue.Driver{queue.Database}},
		"no store variable":         {withDotenv("APP_NAME=Shop"), []queue.Driver{queue.Database}},
		"an address over the .env":  {withDotenv(stock11, "--redis.url=redis://r"), []queue.Driver{queue.Redis}},
		"each address":              {withFlags("--redis.url=redis://r", "--database.url=mysql://d/x"), []queue.Driver{queue.Redis, queue.Database}},
		"a database beside the app": {withDotenv("QUEUE_CONNECTION=redis", "--database.url=mysql://d/x"), []queue.Driver{queue.Redis, queue.Database}},
		"the driver alone":          {withFlags("--driver=redis", "--database.url=mysql://d/x"), []queue.Driver{queue.Redis}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []queue.Driver
			for _, connection := range c.loadRequired(t) {
				got = append(got, connection.Driver)
			}
			assert.Equal(t, c.want, got)
		})
	}
	assert.Equal(t, "redis-long", withDotenv("QUEUE_CONNECTION=redis-long", "--driver=redis").only(t).Laravel[0].Name)
}

func TestAnApplicationThatWeWouldHaveToGuessAtIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"QUEUE_CONNECTION=redis-long": `.env: QUEUE_CONNECTION: only config/queue.php knows the driver of connection "redis-long"; state it (--driver) as redis, database, sqs or beanstalkd`,
		"QUEUE_CONNECTION=failover":   `.env: QUEUE_CONNECTION: "failover" spreads jobs over other connections; state the driver of one (--driver), or list each in the config file`,
		"DB_HOST=d\nREDIS_HOST=r":     `.env: QUEUE_CONNECTION: not set, and both Redis and a database are; set it, or state the driver (--driver)`,
		"REDIS_QUEUE_CONNECTION=jobs": `.env: REDIS_QUEUE_CONNECTION: only config/database.php knows where Redis connection "jobs" is; state its URL with its db number (--redis.url)`,
		"DB_CONNECTION=sqlsrv":        `.env: DB_CONNECTION: connection "sqlsrv" is not mysql, mariadb, pgsql or sqlite; if it uses one of them, state its URL (--database.url)`,
		"QUEUE_CONNECTION=sqs\nSQS_PREFIX=https://sqs.test/your-account-id": `.env: SQS_PREFIX: still ends in Laravel's placeholder, your-account-id`,
	} {
		assert.Equal(t, want, withDotenv(text).refusal(t))
	}
}
