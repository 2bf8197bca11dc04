package connect

import (
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/pause"
)

// stockCacheDB is the default of REDIS_CACHE_DB.
const stockCacheDB = 1

func (b *builder) newResolver() *attribution.Resolver {
	opts := attribution.Options{Driver: b.Driver, Connections: b.Laravel, Aliases: b.Aliases, OtherConnections: b.otherConnections}
	if b.Redis != nil {
		opts.Prefixes, opts.PrefixesAssumed = b.listApplicationPrefixes()
	}
	return attribution.New(opts)
}

// listApplicationPrefixes returns the Redis prefixes of the application that the side stores belong to.
func (b *builder) listApplicationPrefixes() (prefixes []string, isAssumed bool) {
	r := b.Redis
	// A repeated --redis.prefix may name several applications.
	if len(r.Prefixes) == 1 || r.Prefixes != nil && (!r.PrefixesCertain || b.isCached()) {
		return r.Prefixes, false
	}
	if !r.NameStated && b.Cache != nil && len(b.Cache.Prefixes) == 1 {
		// A stock cache prefix holds APP_NAME.
		prefix := strings.NewReplacer("-cache-", "-database-", "_cache_", "_database_", "_cache", "_database_").Replace(b.Cache.Prefixes[0])
		if prefix != b.Cache.Prefixes[0] && !strings.HasPrefix(prefix, "laravel") {
			return []string{prefix}, false
		}
	}
	return append([]string{}, r.Candidates...), !r.NameStated
}

func (b *builder) buildPauseAnnotator() (source.Annotator, error) {
	return b.buildCacheAnnotator(b.Cache, false)
}

func (b *builder) buildMaintenanceAnnotator() (source.Annotator, error) {
	return b.buildCacheAnnotator(b.Maintenance, true)
}

func (b *builder) buildCacheAnnotator(cache *config.Cache, isMaintenance bool) (source.Annotator, error) {
	if cache == nil {
		return nil, nil
	}
	opts := pause.Options{
		Resolver: b.resolver, Maintenance: isMaintenance,
		CachePrefixes: cache.Prefixes, CachePrefixesStated: len(cache.Prefixes) == 1 || b.isCached(),
	}
	var err error
	if cache.Redis == nil {
		opts.Store, err = database.NewCacheStore(cache.Table.Server, cache.Table.Name)
		return pause.New(opts), err
	}
	opts.SharesRedisPrefix = b.Redis != nil
	opts.StorePrefixes = cache.Redis.Prefixes
	if opts.StorePrefixes == nil && b.Redis == nil {
		opts.StorePrefixes = cache.Redis.Candidates
	}
	opts.Store, err = b.buildRedisCacheStore(cache)
	return pause.New(opts), err
}

// buildRedisCacheStore adds, unless the location is certain, the other database that config/cache.php may select.
func (b *builder) buildRedisCacheStore(cache *config.Cache) (pause.Store, error) {
	configured := cache.Redis.Server
	server, err := b.server(configured)
	if err != nil {
		return nil, err
	}
	first := b.newCacheLocation(server)

	other := configured
	switch {
	case cache.Certain:
	case configured.Cluster:
		// A Valkey cluster of one shard has numbered databases, for a client that is not in cluster mode.
		other.Cluster = false
		other.Addrs = configured.Addrs[:1]
		other.DB = stockCacheDB
	case b.Redis != nil:
		other.DB = b.Redis.Server.DB
	case configured.DB == stockCacheDB:
		other.DB = 0
	}
	if other.DB == configured.DB {
		return pause.NewRedisStore(first), nil
	}
	server, err = b.server(other)
	if err != nil {
		return nil, err
	}
	second := b.newCacheLocation(server)
	second.Optional = configured.Cluster
	return pause.NewRedisStore(first, second), nil
}

func (b *builder) newCacheLocation(server *redisServer) pause.Location {
	if server == b.queues {
		return pause.Location{Conn: server.conn, Shared: true, Scanner: server.scanner}
	}
	return pause.Location{Conn: server.conn}
}

func (b *builder) buildFailureAnnotator() (source.Annotator, error) {
	if b.FailedJobs == nil {
		return nil, nil
	}
	opts := database.FailedOptions{Server: b.FailedJobs.Server, Table: b.FailedJobs.Name, Resolver: b.resolver}
	if b.SQS != nil {
		opts.QueueName = b.sqsNames().QueueName
	}
	return database.NewFailed(opts)
}
