package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// prefix is no stock one, so that only a scan can find the queues.
const prefix = "shop_"

// redisWitness pushes with one RPUSH, so that the server's statistics can tell its writes from any others.
type redisWitness struct {
	*testenv.Queue
	writer redis.Cmdable

	mu     sync.Mutex
	writes map[string]int // by command
}

// seed fills the queues "default" and "steady", with braces around their names on a cluster.
func seed(t *testing.T, client redis.Cmdable) *redisWitness {
	format := "%s"
	if _, ok := client.(*redis.ClusterClient); ok {
		format = "{%s}"
	}
	steady := testenv.NewQueue(t, client, prefix, fmt.Sprintf(format, "steady"))
	steady.Push(8, testenv.Job{})
	for _, steady.RetryAfter = range []time.Duration{time.Hour, time.Hour, -time.Hour} {
		steady.Pop()
	}
	steady.Later(3, time.Hour, testenv.Job{})

	w := &redisWitness{Queue: testenv.NewQueue(t, client, prefix, fmt.Sprintf(format, "default")), writer: client, writes: map[string]int{}}
	w.PushRaw(payload(w.Now), payload(w.Now))
	return w
}

// payload is a job whose data is a secret, from an application with the given clock.
func payload(now func() time.Time) string {
	text := (&testenv.Queue{Version: 13, Now: now}).Payload(testenv.Job{Padding: len(jobData)}, 0)
	return strings.Replace(text, strings.Repeat("x", len(jobData)), jobData, 1)
}

func (w *redisWitness) length(ctx context.Context) (int, error) {
	n, err := w.Client.LLen(ctx, w.Key).Result()
	return int(n), err
}

func (w *redisWitness) push(ctx context.Context) {
	w.count("rpush")
	w.writer.RPush(ctx, w.Key, payload(w.Now))
}

func (w *redisWitness) count(command string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes[command]++
}

// redisTrial is a trial on one server, which the exporter reaches through a proxy as a user with every right.
type redisTrial struct {
	*trial
	server       *testenv.Redis
	network      *testenv.Proxy
	witness      *redisWitness
	passwordFile string
}

// newRedisTrial prepares the server. The exporter runs once start is called.
func newRedisTrial(t *testing.T, serverArgs ...string) *redisTrial {
	t.Parallel()
	user := []string{"--user", "exporter", "on", ">" + firstPassword, "~*", "&*", "+@all"}
	r := &redisTrial{trial: &trial{t: t}, server: testenv.StartRedis(t, append(user, serverArgs...)...)}
	r.network = testenv.StartProxy(t, r.server.Addr)
	r.witness = seed(t, r.server.Client)
	// The server counts each retry of a refused push, and audit would take those for the exporter's.
	writer := redis.NewClient(&redis.Options{
		Addr: r.server.Addr, Password: r.server.Client.Options().Password,
		Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1, ReadTimeout: testenv.Patience, ContextTimeoutEnabled: true,
	})
	t.Cleanup(func() { _ = writer.Close() })
	r.witness.writer = writer
	r.passwordFile = testenv.File(t, "password", firstPassword)
	return r
}

func (r *redisTrial) start() *redisTrial {
	if !r.server.Exited() {
		r.server.Do("config", "resetstat")
	}
	r.trial = startTrial(r.t, r.witness, "--redis.url=redis://exporter@"+r.network.Addr, "--redis.password-file="+r.passwordFile)
	return r
}

// write is the test's own write, which audit then allows.
func (r *redisTrial) write(command string, args ...any) {
	r.t.Helper()
	r.witness.count(command)
	r.server.Do(append([]any{command}, args...)...)
}

// kill ends the server, after an audit of the statistics that end with it.
func (r *redisTrial) kill() {
	r.audit()
	r.server.Kill()
}

func (r *redisTrial) judge() {
	r.t.Helper()
	r.trial.judge()
	if !r.t.Failed() {
		r.audit()
	}
}

// audit proves from the server's statistics that nobody but the test has written, or run a script or KEYS.
func (r *redisTrial) audit() {
	r.t.Helper()
	calls := r.server.Calls()
	forbidden := []string{"keys", "publish", "spublish"}
	for _, category := range []string{"write", "scripting"} {
		commands, err := r.server.Client.Do(context.Background(), "acl", "cat", category).StringSlice()
		require.NoError(r.t, err)
		forbidden = append(forbidden, commands...)
	}
	require.Contains(r.t, forbidden, "lpop")

	r.witness.mu.Lock()
	defer r.witness.mu.Unlock()
	for _, command := range forbidden {
		assert.LessOrEqual(r.t, calls[command], r.witness.writes[command], "calls of %s", command)
	}
}
