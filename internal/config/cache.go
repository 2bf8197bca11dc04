package config

import (
	"cmp"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// cacheStore finds where queue:pause writes. It is nil for a store that cannot
// be read from outside, such as file.
func (r *resolver) cacheStore(c *Connection) *Cache {
	if !r.boolean(r.cache.enabled, true) {
		return nil
	}
	stated := r.secret(r.cache.url)
	if stated.text() == "" {
		return r.resolveCacheStore(c, "pauses", r.getDefaultCacheStore())
	}
	cache := &Cache{Prefixes: r.env.cachePrefixes(r.cache.prefix), Redis: r.prefixed(redisconn.Options{})}
	table := r.getCacheTable().text()
	if r.cached != nil {
		cache, table = r.readCachedCacheNames()
	}
	cache.Certain = true
	if !isRedisURL(stated.text()) {
		cache.Redis = nil
		cache.Table = &Table{r.databaseAt(stated), table}
		return cache
	}
	var queues redisconn.Options
	if c.Redis != nil {
		queues = c.Redis.Server
	}
	cache.Redis.Server = r.otherRedis(stated, queues)
	return cache
}

// resolveMaintenanceStore finds where `artisan down` writes. It is nil for the file driver.
func (r *resolver) resolveMaintenanceStore(c *Connection) *Cache {
	driver := r.env.get("APP_MAINTENANCE_DRIVER").text()
	store := firstStated(r.env.get("APP_MAINTENANCE_STORE"), newValue("database", place{})).text()
	if r.cached != nil {
		driver = r.cached.get("app", "maintenance", "driver").Text()
		store = r.cached.get("app", "maintenance", "store").Text()
	}
	if !r.boolean(r.cache.enabled, true) || driver != "cache" {
		return nil
	}
	if store == "" || store == r.getDefaultCacheStore() {
		return c.Cache
	}
	return r.resolveCacheStore(c, "maintenance mode records", store)
}

func (r *resolver) getDefaultCacheStore() string {
	if r.cached != nil {
		return r.cached.get("cache", "default").Text()
	}
	return r.env.first("CACHE_STORE", "CACHE_DRIVER").text()
}

func (r *resolver) getCacheTable() value { return first(r.cache.table, r.env.get("DB_CACHE_TABLE")) }

// resolveCacheStore resolves a store of config/cache.php by name. Without a cached
// configuration it follows the stock file, and guesses an empty name to be the queues' driver.
func (r *resolver) resolveCacheStore(c *Connection, purpose, store string) *Cache {
	if r.cached != nil {
		return resolveSideStore(r, c, purpose, func(r *resolver) *Cache { return r.resolveCachedCacheStore(store) })
	}
	cache := &Cache{Prefixes: r.env.cachePrefixes(r.cache.prefix), Guessed: store == ""}
	switch cmp.Or(store, string(c.Driver)) {
	case "redis":
		cache.Redis = r.redisCache(c)
	case "database", "failover": // The stock failover store begins with the database.
		if !r.hasDatabase() && c.Database == nil && r.env.root == "" {
			c.Unread = append(c.Unread, purpose+" are not read: the cache store is the database, and nothing says where that is; pass the DB_* variables, or state its URL (--cache.url)")
		}
		cache.Table = r.sideTable(c, purpose, r.env.get("DB_CACHE_CONNECTION"), r.getCacheTable())
	}
	if cache.Redis == nil && cache.Table == nil {
		return nil
	}
	return cache
}

func (r *resolver) redisCache(c *Connection) *Redis {
	connection, stock := r.stockConnection("REDIS_CACHE_CONNECTION", "cache")
	if !stock {
		c.Unread = append(c.Unread, "pauses are not read: only config/database.php knows the Redis connection that REDIS_CACHE_CONNECTION names; state its URL (--cache.url)")
		return nil
	}
	return r.prefixed(r.redisServer(connection))
}
