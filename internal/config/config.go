// Package config turns flags, Laravel's own variables and the config file into
// one description of what to watch. It reads files, and connects to nothing.
package config

import (
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
)

// Secret is text that prints, logs and marshals as a placeholder.
type Secret = redisconn.Secret

// Config is everything to watch.
type Config struct {
	Connections []Connection
	Pools       map[string]pool.Pool
	// Files are the paths that were read or looked for. The Config is outdated when one of them changes.
	Files []string

	cacheFiles []string // the cached configurations in use
}

// Connection is one store of queues, with the other stores that know something of it.
type Connection struct {
	Name   string // the public connection label
	Driver queue.Driver

	// Laravel lists the entries of config/queue.php that use this store, the default one first. Load never leaves it empty.
	Laravel []queue.LaravelConnection
	// Aliases are further connection names under which workers pop from this store: failover connections.
	Aliases []string
	// Default is true if this store holds the application's default connection.
	Default bool
	// LocationCertain is true if our own settings or the cached configuration state the store's address.
	LocationCertain bool
	// Optional is true for a store that the application's settings describe, but that may be unused or unreachable.
	Optional bool
	// Conflicts are the queues that the application places on a connection which cannot be read.
	Conflicts []queue.Conflict

	Interval   time.Duration // 0: the driver's own
	RetryAfter time.Duration // --retry-after, which overrides those in Laravel; 0: not set
	Namespaces []string
	Targets    Targets

	// The one that Driver names is set.
	Redis      *Redis
	Database   *Table
	SQS        *SQS
	Beanstalkd *Beanstalkd

	// Each is nil when it is not read.
	Horizon     *Redis
	Cache       *Cache
	Maintenance *Cache // where `artisan down` writes with the cache driver; it may differ from Cache
	FailedJobs  *Table
	// Unread says why a store that the application uses is not read, such as a driver that we lack.
	Unread []string

	// Origin is set on an application's first connection, if its settings come from a file.
	Origin *Origin

	// derived is true for an application's further stores, whose names the user did not choose.
	derived bool
}

// Origin says which of an application's files were read.
type Origin struct {
	CacheFile, EnvFile string // empty: not used
	// StaleVariables are those of EnvFile that CacheFile disagrees with.
	StaleVariables []string
	// Warnings say which settings are ignored, and why.
	Warnings []string
}

// Redis is a server and the key prefixes to read on it.
type Redis struct {
	Server     redisconn.Options
	Prefixes   []string // nil: discovered
	Candidates []string // tried before discovery has found anything
	// NameStated is true if Candidates come from an APP_NAME that is set, not from Laravel's default.
	NameStated bool
	// PrefixesCertain is true if Prefixes come from our own settings or the cached configuration, not from REDIS_PREFIX.
	PrefixesCertain bool
}

// Table is a table of a database.
type Table struct {
	Server database.Server
	Name   string // empty: Laravel's default
}

// Cache is the cache store, where queue:pause leaves its keys. One of Redis and Table is set.
type Cache struct {
	Redis    *Redis
	Table    *Table
	Prefixes []string // each cache prefix that the application may be using
	// Guessed says that nothing names the store, so it may well not exist.
	Guessed bool
	// Certain is true if --cache.url or the cached configuration states the store's address.
	Certain bool
}

// SQS is an account's queues in one region.
type SQS struct {
	Prefix, Suffix   string
	Queues           []string
	Region, Endpoint string
	Runtime          time.Duration

	AccessKeyID, SecretAccessKey, SessionToken Secret
}

// Beanstalkd is one server.
type Beanstalkd struct {
	Address string
	Runtime time.Duration
}
