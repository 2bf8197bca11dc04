package config

import "cmp"

// findCacheStore returns the entry of cache.stores that receives writes: for a failover store, its first.
func (c *cachedConfig) findCacheStore(name string) cachedValue {
	store := c.get("cache", "stores", name)
	if store.get("driver").Text() == "failover" {
		return c.get("cache", "stores", store.get("stores", "0").Text())
	}
	return store
}

// resolveCachedCacheStore returns nil for a driver that cannot be read from outside.
func (r *resolver) resolveCachedCacheStore(name string) *Cache {
	store := r.cached.findCacheStore(name)
	cache := &Cache{Prefixes: r.readCachePrefixes(store), Certain: true}
	connection := r.readScalar(store.get("connection")).text()
	switch driver := store.get("driver").Text(); driver {
	case "redis", "redis-sentinel":
		cache.Redis = r.resolveCachedRedis(driver, connection)
	case "database":
		cache.Table = &Table{r.resolveCachedDatabase(connection), r.readCacheTable(store)}
	default:
		return nil
	}
	return cache
}

// readCachedCacheNames returns the default cache store's prefixes and table, for when --cache.url states its server.
func (r *resolver) readCachedCacheNames() (cache *Cache, table string) {
	store := r.cached.findCacheStore(r.getDefaultCacheStore())
	redis := r.withSeparateErrors().resolveCachedRedis("redis", store.get("connection").Text())
	return &Cache{Prefixes: r.readCachePrefixes(store), Redis: redis}, r.readCacheTable(store)
}

func (r *resolver) readCacheTable(store cachedValue) string {
	return cmp.Or(r.cache.table.text(), r.readScalar(store.get("table")).text())
}

func (r *resolver) readCachePrefixes(store cachedValue) []string {
	prefix := firstStated(r.cache.prefix, r.readScalar(cachedLayers{store, r.cached.get("cache")}.get("prefix"))).text()
	// Up to Laravel 10 the Redis store appends a colon. Those versions have no queue:pause, but do have maintenance mode.
	if prefix != "" && store.get("driver").Text() == "redis" && r.cached.get("app", "maintenance", "driver").Text() == "cache" {
		return []string{prefix, prefix + ":"}
	}
	return []string{prefix}
}
