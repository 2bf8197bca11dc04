package redisconn_test

import (
	"bufio"
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// read gets a key as a sample would.
func read(ctx context.Context, client *redisconn.Client, key string) (string, error) {
	if _, err := client.Check(ctx); err != nil {
		return "", err
	}
	return client.Get(ctx, key).Result()
}

func untilRead(t *testing.T, client *redisconn.Client, key, want string) {
	t.Helper()
	testenv.Until(t, key+" to read "+want, func() error {
		got, err := read(t.Context(), client, key)
		if err == nil && got != want {
			return fmt.Errorf("got %q", got)
		}
		return err
	})
}

func check(t *testing.T, opts redisconn.Options) error {
	t.Helper()
	_, err := testenv.Connect(t, opts).Check(t.Context())
	return err
}

func TestEveryTopology(t *testing.T) {
	t.Parallel()
	topologies := map[string]func(*testing.T) (redis.Cmdable, redisconn.Options){
		"password and db": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			server := testenv.StartRedis(t, "--requirepass", "p#$ w")
			opts := server.Options()
			opts.DB = 3
			return server.DB(3), opts
		},
		"needless password": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			server := testenv.StartRedis(t)
			opts := server.Options()
			opts.Password = "needless"
			return server.Client, opts
		},
		"socket": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			path := filepath.Join(testenv.Dir(t), "redis.sock")
			return testenv.StartRedis(t, "--unixsocket", path).Client, redisconn.Options{Addrs: []string{path}}
		},
		"ACL user": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			server := testenv.StartRedis(t, "--requirepass", "admin")
			server.Do("acl", "setuser", "reader", "on", ">pw", "~*", "+get", "+ping")
			return server.Client, redisconn.Options{Addrs: []string{server.Addr}, Username: "reader", Password: "pw"}
		},
		"valkey": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			server := testenv.StartValkey(t)
			return server.Client, server.Options()
		},
		"client certificate": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			server, opts := testenv.StartRedisTLS(t)
			return server.Client, opts
		},
		"hosted": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			server := testenv.StartRedis(t, "--requirepass", "token")
			return server.Client, server.StartHosted("info", "hello").Options()
		},
		"sentinel": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			sentinel := testenv.StartSentinel(t)
			return sentinel.Client, sentinel.Options()
		},
		"cluster over TLS": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			cluster := testenv.StartClusterTLS(t)
			return cluster.Client, cluster.Options()
		},
		"cluster": func(t *testing.T) (redis.Cmdable, redisconn.Options) {
			cluster := testenv.StartCluster(t, "--requirepass", "pw")
			return cluster.Client, cluster.Options()
		},
	}
	for name, start := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			writer, opts := start(t)
			client := testenv.Connect(t, opts)
			for _, key := range []string{"a", "b", "c"} { // On a cluster, one for each shard.
				require.NoError(t, writer.Set(t.Context(), key, name, 0).Err())
				got, err := read(t.Context(), client, key)
				require.NoError(t, err)
				assert.Equal(t, name, got)
			}

			nodes, err := client.Primaries(t.Context())
			require.NoError(t, err)
			assert.Len(t, nodes, map[bool]int{false: 1, true: 3}[opts.Cluster])
			for _, node := range nodes {
				assertRawPing(t, client, node.Addr)
			}
		})
	}
}

func assertRawPing(t *testing.T, client *redisconn.Client, addr string) {
	t.Helper()
	conn, err := client.Dial(t.Context(), addr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	fmt.Fprint(conn, "*1\r\n$4\r\nPING\r\n")
	reply, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "+PONG\r\n", reply)
}
