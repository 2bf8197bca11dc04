package redisconn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// ErrNotCurrent marks a server that answers, but whose data may be out of date.
var ErrNotCurrent = errors.New("its data may be out of date")

// In seconds.
const (
	maxReplicaSilence = 12 // An idle primary pings its replicas every 10.
	failoverTime      = 10 // from the sentinels' vote until they all name the new primary, with room to spare
)

// Check fails unless every primary is up and holds current data. Call it once
// a sample, before reading: it is also what makes the client follow a failover.
// It costs each server one round trip.
//
// The identity changes when a server has restarted or been replaced, after
// which nothing read earlier should be relied on. Where INFO is refused, only a
// change of address shows.
func (c *Client) Check(ctx context.Context) (identity string, err error) {
	nodes, err := c.Primaries(ctx)
	if err != nil {
		return "", err
	}
	identities := make([]string, len(nodes))
	freeBytes := make([]int64, len(nodes))
	includeMemory := c.memory.Load() != nil
	startedAt := time.Now()
	var group errgroup.Group
	for i, node := range nodes {
		group.Go(func() error {
			state, err := c.checkServer(ctx, node, includeMemory)
			if err != nil {
				return fmt.Errorf("redis at %s: %w", node.Addr, c.opts.explain(err))
			}
			identities[i] = node.Addr + "/" + state.replicationID
			freeBytes[i] = state.freeBytes
			return nil
		})
	}
	err = group.Wait()
	if err == nil {
		identity = strings.Join(identities, " ")
		if includeMemory {
			c.memory.Store(&memoryReading{slices.Min(freeBytes), startedAt})
		}
	}
	if !c.opts.Cluster && (errors.Is(err, ErrNotCurrent) || err == nil && c.replaces(identity)) {
		// A name or a balancer may lead to another server by now, and no connection may stay with the old one.
		c.dialer.hangUp()
	}
	return identity, err
}

func (c *Client) replaces(identity string) bool {
	last := c.identity.Swap(&identity)
	return last != nil && *last != identity
}

// vet runs on each new connection outside a cluster. go-redis reconnects
// without a word, so a read may reach another server than the last Check did.
func (c *Client) vet(ctx context.Context, conn *redis.Conn) error {
	err := checkKind(ctx, conn)
	if err == nil {
		_, err = c.checkServer(ctx, conn, false)
	}
	if err != nil {
		return fmt.Errorf("vetting the server: %w", err) // go-redis strips one layer.
	}
	return nil
}

// server is a client or one of its connections.
type server interface {
	redis.Cmdable
	Do(ctx context.Context, args ...any) *redis.Cmd
}

type serverState struct {
	replicationID string
	freeBytes     int64 // set only with includeMemory
}

func (c *Client) checkServer(ctx context.Context, s server, includeMemory bool) (state serverState, err error) {
	pipe := s.Pipeline()
	ping := pipe.Ping(ctx) // Refused while the server loads its data or runs a long script.
	info := pipe.InfoMap(ctx, "replication")
	var memory *redis.InfoCmd
	if includeMemory {
		memory = pipe.InfoMap(ctx, "memory") // Redis 6 accepts one section a command.
	}
	var cluster *redis.StringCmd
	if c.opts.Cluster {
		cluster = pipe.ClusterInfo(ctx)
	}
	cmds, _ := pipe.Exec(ctx)
	if err := ping.Err(); err != nil && !sparesReads(err) {
		return state, err
	}
	for _, cmd := range cmds {
		if isBroken(cmd.Err()) {
			return state, cmd.Err()
		}
	}
	if cluster != nil && strings.Contains(cluster.Val(), "cluster_state:fail") {
		return state, fmt.Errorf("it is cut off from the cluster, or a shard is down, so %w", ErrNotCurrent)
	}

	replication := info.Val()["Replication"]
	switch {
	case replication["role"] == "":
		err = checkByHello(ctx, s)
	case replication["role"] == "slave":
		err = c.checkReplica(replication)
	case c.sentinels != nil && replication["connected_slaves"] == "0":
		err = checkUptime(ctx, s)
	}
	state.replicationID = replication["master_replid"]
	if includeMemory {
		state.freeBytes = parseFreeMemory(memory.Val()["Memory"])
	}
	return state, err
}

// sparesReads says that an error from PING is none for reads: an ACL lacks
// the command, or the server has stopped taking writes because it cannot save.
func sparesReads(err error) bool {
	return redis.IsPermissionError(err) && strings.Contains(err.Error(), "'ping'") || redis.HasErrorPrefix(err, "MISCONF")
}

// checkReplica lets a user point at a replica on purpose, while it keeps up.
func (c *Client) checkReplica(replication map[string]string) error {
	silence, _ := strconv.Atoi(replication["master_last_io_seconds_ago"])
	switch {
	case c.opts.Cluster || c.sentinels != nil:
		return fmt.Errorf("it is no longer the primary, so %w", ErrNotCurrent)
	case replication["master_link_status"] != "up":
		return fmt.Errorf("it is a replica whose link to its primary is down, so %w", ErrNotCurrent)
	case silence > maxReplicaSilence:
		return fmt.Errorf("it is a replica that has not heard from its primary for over %d s, so %w", maxReplicaSilence, ErrNotCurrent)
	}
	return nil
}

// checkUptime is for a primary with no replica. One that crashed can come back
// empty or out of date while the sentinels, who still name it, are replacing it.
func checkUptime(ctx context.Context, s server) error {
	info := s.InfoMap(ctx, "server")
	if isBroken(info.Err()) {
		return info.Err()
	}
	if uptime, err := strconv.Atoi(info.Item("Server", "uptime_in_seconds")); err == nil && uptime < failoverTime {
		return fmt.Errorf("it has just started and no replica follows it, so %w", ErrNotCurrent)
	}
	return nil
}

// checkByHello serves where INFO is refused. No ACL can forbid HELLO.
func checkByHello(ctx context.Context, s server) error {
	greeting, err := hello(ctx, s)
	if greeting["role"] == "replica" {
		return fmt.Errorf("it is a replica and refuses INFO, so %w: point at the primary, or allow +info", ErrNotCurrent)
	}
	return err
}

// checkKind refuses a server that would show only some of the queues, or none.
func checkKind(ctx context.Context, s server) error {
	greeting, err := hello(ctx, s)
	switch greeting["mode"] {
	case "sentinel":
		return errors.New("it is a sentinel: name its master with --redis.sentinel.master")
	case "cluster":
		// Serverless products call themselves a cluster, and serve every slot at one address.
		slots, err := s.ClusterSlots(ctx).Result()
		if isBroken(err) {
			return err
		}
		if redis.IsPermissionError(err) {
			return errors.New("it is in cluster mode and refuses CLUSTER SLOTS: allow +cluster|slots, and set --redis.cluster if it has several shards")
		}
		if len(shardsOf(slots)) > 1 {
			return errors.New("it is one node of a cluster: set --redis.cluster")
		}
	}
	return err
}

// hello returns what the server says of itself, or nothing where it lacks the command.
func hello(ctx context.Context, s server) (map[string]string, error) {
	reply, err := s.Do(ctx, "hello", 2).Slice()
	if isBroken(err) {
		return nil, err
	}
	fields := map[string]string{}
	for i := 0; i+1 < len(reply); i += 2 {
		fields[fmt.Sprint(reply[i])] = fmt.Sprint(reply[i+1])
	}
	return fields, nil
}

// isBroken says that the server can run no command, as opposed to refusing one.
func isBroken(err error) bool {
	return err != nil && (!IsRefusal(err) ||
		redis.IsAuthError(err) || redis.IsLoadingError(err) || redis.IsMaxClientsError(err))
}
