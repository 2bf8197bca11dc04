package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

// redisExam is what a connection's Redis said.
type redisExam struct {
	servers []server
	// denied holds the commands that the ACL refuses.
	denied []right
}

// server is one primary.
type server struct {
	addr string

	policy    string
	maxMemory int64
	evicted   int64
	infoErr   error

	ahead    time.Duration // of our clock
	clockErr error
}

func examineRedis(ctx context.Context, c config.Connection, now func() time.Time) (*redisExam, error) {
	conn, err := redisconn.New(c.Redis.Server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	nodes, err := conn.Primaries(ctx)
	if err != nil {
		return nil, err
	}
	e := &redisExam{}
	for _, node := range nodes {
		denied, err := deniedRights(ctx, node, c)
		if err != nil {
			return nil, fmt.Errorf("redis at %s: %w", node.Addr, err)
		}
		for _, r := range denied {
			if !slices.ContainsFunc(e.denied, func(known right) bool { return known.rule == r.rule }) {
				e.denied = append(e.denied, r)
			}
		}
		s := server{addr: node.Addr}
		s.readMemory(ctx, node)
		s.readClock(ctx, node, now)
		e.servers = append(e.servers, s)
	}
	return e, nil
}

// readMemory uses INFO, since hosted services refuse CONFIG.
func (s *server) readMemory(ctx context.Context, node redisconn.Node) {
	info := node.InfoMap(ctx)
	s.policy, s.infoErr = info.Item("Memory", "maxmemory_policy"), info.Err()
	s.evicted, _ = strconv.ParseInt(info.Item("Stats", "evicted_keys"), 10, 64)
	var err error
	if s.maxMemory, err = strconv.ParseInt(info.Item("Memory", "maxmemory"), 10, 64); s.infoErr == nil && (err != nil || s.policy == "") {
		s.infoErr = errNoPolicy
	}
}

// readClock gives the least difference that the round trip allows, so that a slow reply is no skew.
func (s *server) readClock(ctx context.Context, node redisconn.Node, now func() time.Time) {
	asked := now()
	var at time.Time
	if at, s.clockErr = node.Time(ctx).Result(); s.clockErr == nil {
		s.ahead = max(0, at.Sub(now())) + min(0, at.Sub(asked))
	}
}

// deniedRights tries each command that we use. An ACL looks at the command
// before its keys, so the key need be neither present nor allowed.
func deniedRights(ctx context.Context, node redisconn.Node, c config.Connection) ([]right, error) {
	needed := rightsFor(c)
	pipe := node.Pipeline()
	for _, r := range needed {
		pipe.Do(ctx, r.trial(c.Redis)...)
	}
	replies, err := pipe.Exec(ctx)
	if isUnreachable(err) {
		return nil, err
	}
	var denied []right
	for i, reply := range replies {
		if err := reply.Err(); redis.IsPermissionError(err) && strings.Contains(err.Error(), "to run the '"+reply.Name()) {
			denied = append(denied, needed[i])
		}
	}
	return append(denied, findDeniedBroadcastRights(ctx, node)...), nil
}

// findDeniedBroadcastRights cannot check the channel while the command is refused. It does
// not guess, since ACL SETUSER rejects a channel pattern for a user that has all channels.
func findDeniedBroadcastRights(ctx context.Context, node redisconn.Node) []right {
	subscription := node.Subscribe(ctx, tracking.Channel)
	defer subscription.Close()
	_, err := subscription.ReceiveTimeout(ctx, redisconn.DefaultTimeout)
	command, channel := getBroadcastRights()
	switch {
	case !redis.IsPermissionError(err):
		return nil
	case strings.Contains(err.Error(), "'subscribe'"):
		return []right{command}
	}
	return []right{channel}
}

var errNoPolicy = errors.New("its INFO does not state maxmemory and maxmemory_policy")

func isUnreachable(err error) bool {
	return err != nil && (!redisconn.IsRefusal(err) || redis.IsAuthError(err))
}
