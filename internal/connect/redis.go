package connect

import (
	"reflect"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/horizon"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/keyscan"
)

// redisServer is one db of one server, with the scan that its readers share.
type redisServer struct {
	conn    *redisconn.Client
	scanner *keyscan.Scanner
}

// server returns the queues' own server if opts describe it, and otherwise a new one.
func (b *builder) server(opts redisconn.Options) (*redisServer, error) {
	if b.queues != nil && reflect.DeepEqual(opts, b.Redis.Server) {
		return b.queues, nil
	}
	conn, err := redisconn.New(opts)
	if err != nil {
		return nil, err
	}
	return &redisServer{conn, keyscan.New(conn)}, nil
}

func (b *builder) redisSource() (source.Source, error) {
	var err error
	if b.queues, err = b.server(b.Redis.Server); err != nil {
		return nil, err
	}
	return redis.New(redis.Options{
		Conn: b.queues.conn, Scanner: b.queues.scanner,
		Prefixes: b.Redis.Prefixes, Candidates: b.Redis.Candidates, ApplicationPrefixes: b.getApplicationPrefixes(),
		RetryAfter: b.getRetryAfterSettings(), Logger: b.logger,
	}), nil
}

// getApplicationPrefixes returns the prefixes that a stated APP_NAME gives, where prefixes are discovered.
func (b *builder) getApplicationPrefixes() []string {
	if !b.Redis.NameStated || b.Redis.Prefixes != nil {
		return nil
	}
	return b.Redis.Candidates
}

func (b *builder) horizon() (source.Annotator, error) {
	if b.Horizon == nil {
		return nil, nil
	}
	server, err := b.server(b.Horizon.Server)
	if err != nil {
		return nil, err
	}
	return horizon.New(horizon.Options{
		Conn: server.conn, Scanner: server.scanner, Shared: server == b.queues,
		Prefixes: b.Horizon.Prefixes, Candidates: b.Horizon.Candidates, Logger: b.logger,
	}), nil
}
