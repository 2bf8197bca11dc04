package testenv

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// Redis is a real server that keeps nothing on disk unless told to SAVE.
type Redis struct {
	*Process
	Addr   string
	Port   int
	Dir    string        // its working directory
	Client *redis.Client // on db 0, with every right

	t    T
	tool string
	args []string
}

// StartRedis starts redis-server with extra arguments. Client logs in if they hold --requirepass.
func StartRedis(t T, args ...string) *Redis {
	t.Helper()
	return startServer(t, "redis-server", nil, args)
}

// StartValkey is StartRedis for Valkey.
func StartValkey(t T, args ...string) *Redis {
	t.Helper()
	return startServer(t, "valkey-server", nil, args)
}

// startServer puts first before all other arguments, where a config file must stand.
func startServer(t T, tool string, first, args []string) *Redis {
	t.Helper()
	logging.Disable()
	r := &Redis{Port: Port(t), Dir: Dir(t), t: t, tool: tool}
	r.Addr = loopback(r.Port)
	r.args = slices.Concat(first, []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(r.Port), "--dir", r.Dir, "--save", ""}, args)
	var password string
	if i := slices.Index(args, "--requirepass"); i >= 0 {
		password = args[i+1]
	}
	r.Client = r.connect(password, 0)
	r.Restart()
	return r
}

func (r *Redis) connect(password string, db int) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr: r.Addr, Password: password, DB: db,
		Protocol: 2, DisableIdentity: true, DialerRetries: 1, ReadTimeout: Patience, ContextTimeoutEnabled: true,
	})
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Restart kills the server if it runs, and starts it again on the same port.
func (r *Redis) Restart() {
	r.t.Helper()
	if r.Process != nil {
		r.Kill()
	}
	r.Process = Start(r.t, Command(r.t, r.tool, r.args...))
	r.UntilListening(r.Addr)
	r.Until(r.tool+" to answer", func() error { return r.Client.Ping(context.Background()).Err() })
}

// DB returns a client like Client on another database.
func (r *Redis) DB(db int) *redis.Client { return r.connect(r.Client.Options().Password, db) }

// URL returns the server's db 0 as a redis:// URL.
func (r *Redis) URL() string {
	if password := r.Client.Options().Password; password != "" {
		return "redis://:" + password + "@" + r.Addr + "/0"
	}
	return "redis://" + r.Addr + "/0"
}

// Options returns what the exporter needs to reach the server.
func (r *Redis) Options() redisconn.Options {
	return redisconn.Options{
		Addrs:    []string{r.Addr},
		Password: redisconn.Secret(r.Client.Options().Password),
	}
}

// Connect returns the exporter's own kind of client, closed when the test ends.
func Connect(t T, opts redisconn.Options) *redisconn.Client {
	t.Helper()
	client, err := redisconn.New(opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Do runs a command that must succeed.
func (r *Redis) Do(args ...any) any {
	r.t.Helper()
	reply, err := r.Client.Do(context.Background(), args...).Result()
	require.NoError(r.t, err, "%v", args)
	return reply
}

// Info returns the fields of one section of INFO.
func (r *Redis) Info(section string) map[string]string {
	r.t.Helper()
	sections, err := r.Client.InfoMap(context.Background(), section).Result()
	require.NoError(r.t, err)
	for _, fields := range sections {
		return fields
	}
	return nil
}

// Calls counts the commands that the server has run or rejected, by names such as "llen" and "client|tracking".
func (r *Redis) Calls() map[string]int {
	r.t.Helper()
	calls := map[string]int{}
	for name, stats := range r.Info("commandstats") {
		for stat := range strings.SplitSeq(stats, ",") {
			if key, value, _ := strings.Cut(stat, "="); key == "calls" || key == "rejected_calls" {
				n, _ := strconv.Atoi(value)
				calls[strings.TrimPrefix(name, "cmdstat_")] += n
			}
		}
	}
	return calls
}
