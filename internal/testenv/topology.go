package testenv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// StartRedisTLS starts a server with a second port that wants TLS and a client
// certificate, and returns the options that reach that port.
func StartRedisTLS(t T, args ...string) (*Redis, redisconn.Options) {
	t.Helper()
	return startRedisTLS(t, NewPKI(t), args)
}

func startRedisTLS(t T, pki *PKI, args []string) (*Redis, redisconn.Options) {
	t.Helper()
	server, client, port := pki.Issue("redis"), pki.Issue("exporter"), Port(t)
	r := StartRedis(t, append([]string{
		"--tls-port", strconv.Itoa(port), "--tls-ca-cert-file", pki.CAFile,
		"--tls-cert-file", server.CertFile, "--tls-key-file", server.KeyFile,
	}, args...)...)
	opts := r.Options()
	opts.Addrs = []string{loopback(port)}
	opts.TLS = &redisconn.TLS{CAFile: pki.CAFile, CertFile: client.CertFile, KeyFile: client.KeyFile}
	return r, opts
}

// StartReplica starts a replica of r, with the same password, and waits until it has caught up.
func (r *Redis) StartReplica(args ...string) *Redis {
	r.t.Helper()
	r.Do("config", "set", "repl-diskless-sync", "no") // A diskless replica gets no writes for its first second.
	args = append([]string{"--replicaof", "127.0.0.1", strconv.Itoa(r.Port)}, args...)
	if password := r.Client.Options().Password; password != "" {
		args = append(args, "--requirepass", password, "--masterauth", password)
	}
	replica := StartRedis(r.t, args...)
	replica.UntilInfo("replication", "master_link_status", "up")
	return replica
}

// UntilInfo waits for a field of INFO to have a value.
func (r *Redis) UntilInfo(section, field, want string) {
	r.t.Helper()
	r.Until(field+" to be "+want, func() error {
		if got := r.Info(section)[field]; got != want {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

// The names and passwords of a Sentinel.
const (
	SentinelMaster   = "mymaster"
	SentinelPassword = "sentinel-secret"
	ServerPassword   = "server-secret"
)

// Sentinel is a primary and its replica, watched by three sentinels with a password of their own.
type Sentinel struct {
	Servers   []*Redis // the first starts as the primary
	Sentinels []*Redis
	Client    *redis.Client // follows the primary

	t T
}

// StartSentinel returns once a failover is possible.
func StartSentinel(t T) *Sentinel {
	t.Helper()
	primary := StartRedis(t, "--requirepass", ServerPassword, "--masterauth", ServerPassword)
	s := &Sentinel{Servers: []*Redis{primary, primary.StartReplica()}, t: t}
	config := strings.ReplaceAll(fmt.Sprintf(`
sentinel monitor NAME 127.0.0.1 %d 2
sentinel auth-pass NAME %s
sentinel down-after-milliseconds NAME 2000
sentinel failover-timeout NAME 3000
`, primary.Port, ServerPassword), "NAME", SentinelMaster)
	for range 3 {
		first := []string{File(t, "sentinel.conf", config), "--sentinel"}
		s.Sentinels = append(s.Sentinels, startServer(t, "redis-server", first, []string{"--requirepass", SentinelPassword}))
	}
	for _, sentinel := range s.Sentinels {
		sentinel.Until("the sentinels to meet", func() error {
			state, err := sentinel.Client.Do(context.Background(), "sentinel", "master", SentinelMaster).StringSlice()
			if text := strings.Join(state, " "); err == nil && !strings.Contains(text, "num-slaves 1 num-other-sentinels 2") {
				return errors.New(text)
			}
			return err
		})
	}
	s.Client = redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: SentinelMaster, SentinelAddrs: addrs(s.Sentinels), SentinelPassword: SentinelPassword,
		Password: ServerPassword, Protocol: 2, DisableIdentity: true, DialerRetries: 1,
	})
	t.Cleanup(func() { _ = s.Client.Close() })
	return s
}

// Options returns what the exporter needs to follow the primary.
func (s *Sentinel) Options() redisconn.Options {
	return redisconn.Options{
		Addrs:    addrs(s.Sentinels),
		Password: ServerPassword,
		Sentinel: redisconn.Sentinel{Master: SentinelMaster, Credentials: redisconn.Credentials{Password: SentinelPassword}},
	}
}

// Failover has the sentinels promote the replica while the primary still runs, and returns the new primary.
func (s *Sentinel) Failover() *Redis {
	s.t.Helper()
	next := s.Servers[0]
	if s.named(s.Sentinels[0]) == next.Addr {
		next = s.Servers[1]
	}
	Until(s.t, "a failover to start", func() error {
		return s.Sentinels[0].Client.Do(context.Background(), "sentinel", "failover", SentinelMaster).Err()
	})
	s.UntilPrimary(next)
	return next
}

// UntilPrimary waits until every running sentinel names server.
func (s *Sentinel) UntilPrimary(server *Redis) {
	s.t.Helper()
	Until(s.t, "the sentinels to name "+server.Addr, func() error {
		for _, sentinel := range s.Sentinels {
			if !sentinel.Exited() && s.named(sentinel) != server.Addr {
				return fmt.Errorf("%s names another", sentinel.Addr)
			}
		}
		return nil
	})
}

func (*Sentinel) named(sentinel *Redis) string {
	addr, _ := sentinel.Client.Do(context.Background(), "sentinel", "get-master-addr-by-name", SentinelMaster).StringSlice()
	return strings.Join(addr, ":")
}

// Cluster is a Redis Cluster of three shards.
type Cluster struct {
	Shards []*Redis
	Client *redis.ClusterClient

	t    T
	args []string
	pki  *PKI // nil: plain text
	seed redisconn.Options
}

const clusterSlots = 16384

// StartCluster starts three primaries with extra arguments, and returns once they serve.
func StartCluster(t T, args ...string) *Cluster {
	t.Helper()
	return startCluster(t, nil, args)
}

// StartClusterTLS is StartCluster with TLS between the nodes, and client certificates in its Options.
func StartClusterTLS(t T) *Cluster {
	t.Helper()
	return startCluster(t, NewPKI(t), []string{"--tls-cluster", "yes"})
}

func startCluster(t T, pki *PKI, args []string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, args: args, pki: pki}
	const shards = 3
	for i := range shards {
		node := c.startNode()
		node.Do("cluster", "addslotsrange", i*clusterSlots/shards, (i+1)*clusterSlots/shards-1)
		c.Shards = append(c.Shards, node)
	}
	for _, node := range c.Shards {
		node.untilReplyHas("cluster_state:ok", "cluster", "info")
	}
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: addrs(c.Shards), Password: c.Shards[0].Client.Options().Password, Protocol: 2, DisableIdentity: true, DialerRetries: 1,
	})
	t.Cleanup(func() { _ = c.Client.Close() })
	return c
}

func (c *Cluster) startNode() *Redis {
	c.t.Helper()
	bus := strconv.Itoa(Port(c.t))
	args := slices.Concat([]string{"--cluster-enabled", "yes", "--cluster-port", bus, "--repl-diskless-sync", "no"}, c.args)
	var node *Redis
	var opts redisconn.Options
	if c.pki == nil {
		node = StartRedis(c.t, args...)
		opts = node.Options()
	} else {
		node, opts = startRedisTLS(c.t, c.pki, args)
	}
	if len(c.Shards) == 0 {
		c.seed = opts
	}
	for _, shard := range c.Shards {
		shard.Do("cluster", "meet", "127.0.0.1", node.Port, bus)
	}
	return node
}

// StartReplica adds a replica to a shard, and waits until it has caught up and every shard knows it.
func (c *Cluster) StartReplica(shard *Redis) *Redis {
	c.t.Helper()
	node, id := c.startNode(), shard.Do("cluster", "myid")
	node.Until("the node to join", func() error { return node.Client.Do(context.Background(), "cluster", "replicate", id).Err() })
	node.UntilInfo("replication", "master_link_status", "up")
	node.untilReplyHas("cluster_state:ok", "cluster", "info")
	for _, other := range c.Shards {
		other.untilReplyHas(node.Addr, "cluster", "replicas", id)
	}
	return node
}

// ShardOf returns the primary that was given a key's slot.
func (c *Cluster) ShardOf(key string) *Redis {
	c.t.Helper()
	slot, _ := c.Shards[0].Do("cluster", "keyslot", key).(int64)
	return c.Shards[((int(slot)+1)*len(c.Shards)-1)/clusterSlots]
}

// Options returns what the exporter needs, with one node as the seed.
func (c *Cluster) Options() redisconn.Options {
	opts := c.seed
	opts.Cluster = true
	return opts
}

func (r *Redis) untilReplyHas(want string, command ...any) {
	r.t.Helper()
	r.Until(want, func() error {
		reply, err := r.Client.Do(context.Background(), command...).Result()
		if text := fmt.Sprint(reply); err == nil && !strings.Contains(text, want) {
			return errors.New(text)
		}
		return err
	})
}

func addrs(servers []*Redis) []string {
	list := make([]string, len(servers))
	for i, server := range servers {
		list[i] = server.Addr
	}
	return list
}
