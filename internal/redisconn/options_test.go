package redisconn_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

type options = redisconn.Options

func TestValidateReportsEveryMistake(t *testing.T) {
	t.Parallel()
	_, err := redisconn.New(options{
		Cluster: true, DB: 1, Sentinel: redisconn.Sentinel{Master: "m"},
		PasswordFile: "no-such-file",
		TLS:          &redisconn.TLS{CertFile: "tls.crt"},
	})
	assert.EqualError(t, err, `no Redis address is set
both Cluster and a Sentinel master name are set: keep one
a Redis Cluster has only db 0: remove the db number
reading the Redis password: open no-such-file: no such file or directory
a Redis client certificate needs both a certificate file and a key file`)
}

func TestSetupMistakesNameTheirFix(t *testing.T) {
	t.Parallel()
	server, secure := testenv.StartRedisTLS(t, "--requirepass", "right-secret")
	server.Do("acl", "setuser", "reader", "on", ">pw", "+ping", "+info")
	noAuth := testenv.StartRedis(t, "--rename-command", "auth", "", "--rename-command", "hello", "")
	sentinel, cluster := testenv.StartSentinel(t), testenv.StartCluster(t)
	plain, watched := server.Options(), sentinel.Options()

	for _, c := range []struct {
		base   options
		change func(*options)
		want   string
	}{
		{plain, func(o *options) { o.Password = "" }, "set REDIS_PASSWORD"},
		{plain, func(o *options) { o.Password = "wrong-secret" }, "refused the user name or password"},
		{plain, func(o *options) { o.DB = 99 }, "DB index is out of range"},
		{plain, func(o *options) { o.Username, o.Password, o.DB = "reader", "pw", 1 }, "to run the 'select' command"},
		{plain, func(o *options) { o.Cluster = true }, "remove --redis.cluster"},
		{plain, func(o *options) { o.Addrs = noAuth.Options().Addrs }, "has no AUTH command"},
		{plain, func(o *options) { o.TLS = secure.TLS }, "use redis://"},
		{secure, func(o *options) { o.TLS = nil }, "use rediss://"},
		{secure, func(o *options) { o.TLS = &redisconn.TLS{} }, "--redis.tls.ca-file"},
		{secure, func(o *options) { o.TLS = &redisconn.TLS{CAFile: o.TLS.CAFile} }, "--redis.tls.cert-file"},
		{secure, func(o *options) { o.TLS = &redisconn.TLS{CAFile: o.TLS.CAFile, ServerName: "other"} }, "--redis.tls.server-name"},
		{watched, func(o *options) { o.Sentinel.Password = "" }, "--redis.sentinel.password-file"},
		{watched, func(o *options) { o.Sentinel.Password = "wrong-secret" }, "refused the sentinel user name or password"},
		{watched, func(o *options) { o.Sentinel.Master = "typo" }, "monitors no master of that name"},
		{watched, func(o *options) { o.Addrs, o.Sentinel.Password = plain.Addrs, plain.Password }, "it is not a sentinel"},
		{sentinel.Sentinels[0].Options(), func(*options) {}, "--redis.sentinel.master"},
		{cluster.Options(), func(o *options) { o.Cluster = false }, "set --redis.cluster"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			c.change(&c.base)
			err := check(t, c.base)
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "-secret")
		})
	}
}

func TestPasswordFileIsReadForEachConnection(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--requirepass", "first")
	server.Do("set", "key", "value")
	path := testenv.File(t, "password", "\ufefffirst\r\n")
	client := testenv.Connect(t, options{Addrs: []string{server.Addr}, PasswordFile: path})
	untilRead(t, client, "key", "value")

	server.Do("config", "set", "requirepass", "second")
	server.Do("client", "kill", "type", "normal")
	_, err := client.Check(t.Context())
	require.ErrorContains(t, err, "WRONGPASS")

	require.NoError(t, os.WriteFile(path, []byte("second\n"), 0o600))
	untilRead(t, client, "key", "value")
	assertRawPing(t, client, server.Addr)
}

func TestPasswordsNeverPrint(t *testing.T) {
	t.Parallel()
	login := redisconn.Credentials{Password: "hunter2"}
	opts := options{Addrs: []string{"redis:6379"}, Credentials: login, Sentinel: redisconn.Sentinel{Master: "m", Credentials: login}}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+[1]v %#[1]v %v %+[2]v", opts, login)
	require.NoError(t, json.NewEncoder(&out).Encode(opts))
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "options", opts, "password", opts.Password)
	assert.NotContains(t, out.String(), "hunter2")
}

func TestCheckSendsLittle(t *testing.T) {
	t.Parallel()
	hosted := testenv.StartRedis(t).StartHosted()
	client := testenv.Connect(t, hosted.Options())
	assert.Empty(t, hosted.TakeCalls(), "it connects lazily")

	_, err := client.Check(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"hello", "info", "ping"}, slices.Sorted(maps.Keys(hosted.TakeCalls())))

	_, err = client.Check(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"info": 1, "ping": 1}, hosted.TakeCalls())
}
