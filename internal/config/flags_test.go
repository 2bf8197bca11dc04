package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

func TestSentinelAndCluster(t *testing.T) {
	c := withFlags("--redis.address=s1,s2:1", "--redis.address=s3", "--redis.sentinel.master=main",
		"--redis.sentinel.password=sp", "--redis.password=p").only(t)
	assert.Equal(t, redisconn.Options{
		Addrs: []string{"s1:26379", "s2:1", "s3:26379"}, Password: "p",
		Sentinel: redisconn.Sentinel{Master: "main", Credentials: redisconn.Credentials{Password: "sp"}},
	}, c.Redis.Server)
	assert.Equal(t, c.Redis.Server, c.Horizon.Server)
	assert.Equal(t, 1, c.Cache.Redis.Server.DB)

	c = withFlags("--redis.url=rediss://n1", "--redis.address=n2", "--redis.cluster").only(t)
	assert.Equal(t, redisconn.Options{Addrs: []string{"n1:6379", "n2:6379"}, Cluster: true, TLS: &redisconn.TLS{}}, c.Redis.Server)
	assert.Equal(t, c.Redis.Server, c.Cache.Redis.Server)
}

func TestALoginGoesOnlyToItsOwnServer(t *testing.T) {
	c := withFlags("--redis.url=redis://u:p@r/2", "--horizon.url=redis://r/3", "--cache.url=redis://other/4").only(t)
	assert.Equal(t, redisconn.Options{Addrs: []string{"r:6379"}, DB: 3, Credentials: c.Redis.Server.Credentials}, c.Horizon.Server)
	assert.Equal(t, redisconn.Options{Addrs: []string{"other:6379"}, DB: 4}, c.Cache.Redis.Server)
}

func TestSideStoresCanBeTurnedOff(t *testing.T) {
	c := withDotenv(stock11+"QUEUE_CONNECTION=redis", "--no-horizon.enabled", "--no-cache.enabled", "--no-failed-jobs.enabled").only(t)
	assert.Nil(t, c.Horizon)
	assert.Nil(t, c.Cache)
	assert.Nil(t, c.FailedJobs)
}

func TestSecretsComeFromFiles(t *testing.T) {
	c := withFlags("--redis.url-file=DIR/url", "--redis.password-file=DIR/password", "--failed-jobs.url-file=DIR/db").
		withFile("url", "\ufeffredis://r/2\r\n").withFile("password", " p#$X \n").withFile("db", "mysql://u:q@d/x\n").only(t)
	assert.Equal(t, []string{"r:6379"}, c.Redis.Server.Addrs)
	assert.Equal(t, " p#$X ", string(c.Redis.Server.Password))
	assert.FileExists(t, c.Redis.Server.PasswordFile, "it is read again after a rotation")
	assert.Equal(t, "q", c.FailedJobs.Server.Password)

	c = withFlags("--database.url=mysql://u@d/x", "--database.password-file=DIR/password").withFile("password", "p\n").only(t)
	assert.FileExists(t, c.Database.Server.PasswordFile)
}

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"90", "90s", "1m30s", "1.5m", " 90 seconds", "90S"} {
		c := withFlags("--target-wait="+text, "--interval="+text, "--retry-after="+text).only(t)
		assert.Equal(t, []time.Duration{90 * time.Second, 90 * time.Second, 90 * time.Second}, []time.Duration{c.Targets.For("any"), c.Interval, c.RetryAfter}, text)
	}
}

func TestEveryMistakeInTheFlagsIsReportedAtOnce(t *testing.T) {
	got := withFlags("--target-wait=soon", "--interval=1ms", "--redis.url=localhost:6379", "--redis.password=x",
		"--redis.password-file=DIR/empty", "--redis.tls.ca-file=DIR/ca.pem", "--namespace=,").withFile("empty", "\n").refusal(t)
	assert.Equal(t, `--target-wait: got "soon", want a duration from 100ms to 168h, such as 30s or 5m
--interval: got "1ms", want a duration from 50ms to 1h, such as 30s or 5m
--namespace: is empty; leave it out to answer every namespace
--redis.url: want a URL that starts with redis://, rediss:// or unix://
--redis.password-file: --redis.password is set too; keep one
--redis.password-file: the file is empty
--redis.*: reading the Redis CA: open ca.pem: no such file or directory`, got)
}

func TestNoSecretIsInAnErrorOrADescription(t *testing.T) {
	const secret = "hunter2"
	var setups []setup
	for _, password := range []string{"S", "S#S", "S/S", "1/S", "1#S", "1?S", "S?S", "S S", "S%S", "S@S", "S@S/S", "S@S#S", "S@S?S", "S:S", "S,S", "*S", "S: S", `S"S`, "[S", "!S"} {
		password = strings.ReplaceAll(password, "S", secret)
		for _, flag := range []string{"redis.url", "horizon.url", "cache.url", "redis.address", "redis.url-file", "database.url", "failed-jobs.url"} {
			for _, scheme := range []string{"redis://", "mysql://", ""} {
				setups = append(setups, withFlags("--"+flag+"="+scheme+"user:"+password+"@host/0"))
			}
		}
		setups = append(setups,
			withFlags("--redis.password-file="+password),
			withDotenv("REDIS_PASSWORD="+password+"\nDB_PASSWORD=\""+password+"\"\nQUEUE_CONNECTION=redis\nDB_HOST=d"),
			withDotenv("REDIS_URL='redis://user:"+password+"@host'"),
			withDotenv("DB_URL='mysql://user:"+password+"@host/x'"),
			withDotenv("DB_URL=mysql://user:"+password+"@host/x"),
			withDotenv("REDIS_URL=redis://user:"+password+"@host"),
			withYAML("connections:\n  a:\n    redis:\n      password: "+password),
			withYAML("connections:\n  a:\n    redis:\n      password:"+password),
			withYAML("connections:\n  a:\n    redis: {password: "+password+"}"),
			withYAML("REDIS_PASSWORD="+password),
		)
	}
	dir := t.TempDir()
	for _, s := range setups {
		cfg, err := s.loadIn(t, dir)
		shown := fmt.Sprint(err)
		if err == nil {
			shown = fmt.Sprintf("%s %+v %#v", cfg, cfg.Connections[0].Redis, cfg.Connections[0].Database)
		}
		assert.NotContains(t, shown, secret, "%q %q", s.args, s.files)
	}

	encoded, err := json.Marshal(withFlags("--redis.password=" + secret).only(t))
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), secret)
}
