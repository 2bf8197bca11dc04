package config

import (
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/varexport"
)

// variableKey says where a stock configuration puts a variable: under key, anywhere in section.
type variableKey struct{ variable, section, key string }

var (
	// addressVariables locate a server and log in to it.
	addressVariables = []variableKey{
		{"REDIS_URL", "database.redis", "url"},
		{"REDIS_HOST", "database.redis", "host"},
		{"REDIS_PORT", "database.redis", "port"},
		{"REDIS_USERNAME", "database.redis", "username"},
		{"REDIS_PASSWORD", "database.redis", "password"},
		{"DB_URL", "database.connections", "url"},
		{"DB_HOST", "database.connections", "host"},
		{"DB_PORT", "database.connections", "port"},
		{"DB_DATABASE", "database.connections", "database"},
		{"DB_USERNAME", "database.connections", "username"},
		{"DB_PASSWORD", "database.connections", "password"},
	}
	otherVariables = []variableKey{
		{"APP_NAME", "app", "name"},
		{"QUEUE_CONNECTION", "queue", "default"},
		{"REDIS_DB", "database.redis.default", "database"},
		{"REDIS_PREFIX", "database.redis", "prefix"},
		{"REDIS_QUEUE", "queue.connections.redis", "queue"},
		{"REDIS_QUEUE_RETRY_AFTER", "queue.connections.redis", "retry_after"},
		{"DB_CONNECTION", "database", "default"},
		{"DB_QUEUE", "queue.connections.database", "queue"},
		{"DB_QUEUE_TABLE", "queue.connections.database", "table"},
		{"DB_QUEUE_RETRY_AFTER", "queue.connections.database", "retry_after"},
		{"SQS_PREFIX", "queue.connections.sqs", "prefix"},
		{"SQS_QUEUE", "queue.connections.sqs", "queue"},
		{"CACHE_STORE", "cache", "default"},
		{"CACHE_PREFIX", "cache", "prefix"},
		{"HORIZON_PREFIX", "horizon", "prefix"},
	}
)

// listStaleVariables returns the names of the .env file's variables whose values the cache does not have.
func (r *resolver) listStaleVariables() []string {
	var names []string
	for _, entry := range slices.Concat(otherVariables, addressVariables) {
		_, isInFile := r.env.file[entry.variable]
		if isInFile && r.cached.contradicts(entry, r.env.fromFile(entry.variable).text()) && r.cached.contradicts(entry, r.env.get(entry.variable).text()) {
			names = append(names, entry.variable)
		}
	}
	return names
}

// checkEnvironmentOverrides refuses an implicit cache if our environment gives another address or login
// than both it and the .env file. Such a variable is meant for us, and the cache would silently replace it.
func (r *resolver) checkEnvironmentOverrides() {
	if !r.cached.isImplicit {
		return
	}
	for _, entry := range addressVariables {
		text, isSet := r.env.environment(entry.variable)
		isServiceLink := strings.HasSuffix(entry.variable, "_PORT") && strings.HasPrefix(text, "tcp:")
		if isSet && !isServiceLink && text != r.env.file[entry.variable] && r.cached.contradicts(entry, unwrap(text)) {
			r.add(place{name: entry.variable}, "the environment overrides it; use --laravel.path with --redis.* or --database.* flags instead")
		}
	}
}

// contradicts reports whether the cache has the variable's key, but never with the expected value.
func (c *cachedConfig) contradicts(entry variableKey, expected string) bool {
	actual := collectTexts(c.Get(strings.Split(entry.section, ".")...), entry.key, false)
	return len(actual) > 0 && !slices.Contains(actual, expected)
}

// collectTexts returns every scalar at or below an entry named key.
func collectTexts(v varexport.Value, key string, isBelowKey bool) []string {
	if isBelowKey && v.Kind() != varexport.Array {
		return []string{v.Text()}
	}
	var texts []string
	for childKey, child := range v.All() {
		texts = append(texts, collectTexts(child, key, isBelowKey || childKey == key)...)
	}
	return texts
}
