package pause

import (
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// getNamespaces returns what may precede the names of a queue's cache keys. It is
// empty if the cache store is not known to be that of the queue's application.
func (a *Annotator) getNamespaces(id queue.ID) []string {
	isTiedByPrefix := a.opts.SharesRedisPrefix && (a.opts.StorePrefixes == nil || slices.Contains(a.opts.StorePrefixes, id.Prefix))
	if !isTiedByPrefix && !a.opts.Resolver.OwnsQueue(id) {
		return nil
	}
	if a.namespaces[id.Prefix] == nil {
		storePrefixes := a.opts.StorePrefixes
		if isTiedByPrefix {
			storePrefixes = []string{id.Prefix}
		}
		a.namespaces[id.Prefix] = a.buildNamespaces(storePrefixes)
	}
	return a.namespaces[id.Prefix]
}

func (a *Annotator) buildNamespaces(storePrefixes []string) (namespaces []string) {
	if storePrefixes == nil {
		return a.opts.CachePrefixes
	}
	for _, redisPrefix := range storePrefixes {
		for _, cachePrefix := range a.listCachePrefixes(redisPrefix) {
			namespaces = append(namespaces, redisPrefix+cachePrefix)
			// Up to Laravel 10, which has no queue:pause, the Redis store appends a colon.
			if a.opts.Maintenance && cachePrefix != "" && !strings.HasSuffix(cachePrefix, ":") {
				namespaces = append(namespaces, redisPrefix+cachePrefix+":")
			}
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// listCachePrefixes takes APP_NAME from a stock Redis prefix, since we may not have
// been told it. Laravel 11's sample environment sets an empty cache prefix.
func (a *Annotator) listCachePrefixes(redisPrefix string) []string {
	if a.opts.CachePrefixesStated {
		return a.opts.CachePrefixes
	}
	prefixes := append([]string{""}, a.opts.CachePrefixes...)
	if slug, stock := strings.CutSuffix(redisPrefix, "-database-"); stock {
		return append(prefixes, slug+"-cache-")
	}
	if slug, stock := strings.CutSuffix(redisPrefix, "_database_"); stock {
		return append(prefixes, slug+"_cache_", slug+"_cache")
	}
	return prefixes
}
