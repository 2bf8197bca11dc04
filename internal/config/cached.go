package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/varexport"
)

// cachedSections are the only keys of the cached configuration that are kept. The rest holds secrets that we do not need.
var cachedSections = varexport.Selection{
	"app":      {"name": nil, "env": nil, "maintenance": nil},
	"cache":    {"default": nil, "prefix": nil, "stores": nil},
	"database": {"default": nil, "connections": nil, "redis": nil, "redis-sentinel": nil},
	"horizon":  {"use": nil, "prefix": nil, "env": nil, "defaults": nil, "environments": nil},
	"queue":    {"default": nil, "connections": nil, "failed": nil},
	"view":     {"paths": nil},
}

// cachedConfig is what `artisan config:cache` wrote. It lives only during Load.
type cachedConfig struct {
	cachedValue
	// isImplicit is true for a cache that was only found beside --laravel.env-file.
	isImplicit bool
	// Our own address and login settings replace these servers, and no others.
	primaryRedis    *Redis
	primaryDatabase database.Server
}

func readCachedConfig(file string) (*cachedConfig, error) {
	text, err := readLimitedText(file, varexport.MaxSize)
	if err != nil {
		return nil, err
	}
	root, err := varexport.Parse(text, cachedSections)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give the file that \"php artisan config:cache\" writes", file, err)
	}
	cached := &cachedConfig{cachedValue: cachedValue{root, place{file: file}}}
	connectionCount := len(listKeys(cached.get("queue", "connections")))
	if connectionCount == 0 || connectionCount > maxConnections {
		return nil, fmt.Errorf("%s has %d entries in queue.connections; expected 1 to %d", file, connectionCount, maxConnections)
	}
	return cached, nil
}

var stockDirectory = regexp.MustCompile(`^(/.+)/(database|storage)/`)

// findRoot returns the application's directory where the cache was built, or "".
// Without a view path, it goes by a stock directory in file, if file does not exist here.
func (c *cachedConfig) findRoot(file string) string {
	for _, viewPath := range c.get("view", "paths").list() {
		root, isStock := strings.CutSuffix(viewPath.Text(), "/resources/views")
		if isStock {
			return root
		}
	}
	match := stockDirectory.FindStringSubmatch(file)
	if match != nil && isMissing(file) {
		return match[1]
	}
	return ""
}

// cachedValue is a value of the cached configuration, with its key path for errors.
type cachedValue struct {
	varexport.Value
	at place
}

func (v cachedValue) get(keys ...string) cachedValue {
	at := v.at
	at.name = strings.TrimPrefix(fmt.Sprintf("%s.%.100s", at.name, strings.Join(keys, ".")), ".")
	return cachedValue{v.Get(keys...), at}
}

func (v cachedValue) isSet() bool { return v.Kind() != varexport.Null }

// list returns an array's items, or a scalar as the only item.
func (v cachedValue) list() []cachedValue {
	if v.isSet() && v.Kind() != varexport.Array {
		return []cachedValue{v}
	}
	var items []cachedValue
	for key := range v.All() {
		items = append(items, v.get(key))
	}
	return items
}

// isFalse is PHP's falsiness for a value that is set.
func (v cachedValue) isFalse() bool {
	return v.isSet() && v.Kind() < varexport.Array && (v.Text() == "" || v.Text() == "0")
}

// cachedLayers are arrays that Laravel merges. An earlier one has precedence.
type cachedLayers []cachedValue

// get returns the first value of key that is not null.
func (layers cachedLayers) get(key string) cachedValue {
	for _, layer := range layers {
		if layer.Get(key).Kind() != varexport.Null {
			return layer.get(key)
		}
	}
	return layers[0].get(key)
}

// readScalar converts a string or a number. Null is not stated, and anything else is an error.
func (r *resolver) readScalar(v cachedValue) value {
	switch v.Kind() {
	case varexport.Null:
		return value{at: v.at}
	case varexport.Array, varexport.Object:
		r.add(v.at, "is an array, an object or an enum case; expected a string or a number")
		return value{at: v.at}
	}
	return newValue(v.Text(), v.at)
}

// readList converts a scalar or an array of scalars.
func (r *resolver) readList(v cachedValue) value {
	list := value{at: v.at}
	for _, item := range v.list() {
		list.items = append(list.items, r.readScalar(item).items...)
	}
	return list
}
