package config

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/varexport"
)

// frameworkRetryAfter is what Laravel's connectors use when retry_after is null.
const frameworkRetryAfter = 60 * time.Second

// cachedConnection is an entry of queue.connections.
type cachedConnection struct {
	cachedValue
	name          string
	driver        queue.Driver // empty: not one that we read
	aliases       []string
	horizonQueues []string
	isDefault     bool // the default connection, or the first of a failover default
	isInUse       bool // by the default connection or by Horizon
	isPrimary     bool // our own settings for its driver apply to it
}

func (c *cachedConnection) getDriverName() string { return c.get("driver").Text() }

func (c *cachedConnection) getDefaultQueue() string { return pool.BareName(c.get("queue").Text()) }

// getRedisSection returns the key under "database" that holds its Redis connection.
func (c *cachedConnection) getRedisSection() string {
	if c.getDriverName() == "redis-sentinel" {
		return "redis-sentinel"
	}
	return "redis"
}

// listBackingNames returns the connections that jobs sent to name may reach. Workers pop from the first.
func (c *cachedConfig) listBackingNames(name string) []string {
	entry := c.get("queue", "connections", name)
	if entry.get("driver").Text() != "failover" {
		return []string{name}
	}
	var names []string
	for _, item := range entry.get("connections").list() {
		names = append(names, item.Text())
	}
	return names
}

// listCachedConnections returns the connections that store jobs. The one that --laravel.connection
// names comes first, then the default one, and then those that are named after their driver.
func (r *resolver) listCachedConnections() []*cachedConnection {
	entries := r.cached.get("queue", "connections")
	defaults := r.cached.listBackingNames(r.cached.get("queue", "default").Text())
	chosen := r.cached.listBackingNames(r.laravel.connection.text())
	names := listKeys(entries)
	stock := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isDriver(name) })

	var connections []*cachedConnection
	byName := map[string]*cachedConnection{}
	for _, name := range appendMissing(nil, slices.Concat(chosen, defaults, stock, names)...) {
		c := &cachedConnection{cachedValue: entries.get(name), name: name, isInUse: slices.Contains(defaults, name)}
		c.isDefault = c.isInUse && name == defaults[0]
		switch driver := c.getDriverName(); {
		case driver == "" || driver == "failover" || storesNothing(driver):
			continue
		case isDriver(driver):
			c.driver = queue.Driver(driver)
		case driver == "redis-sentinel":
			c.driver = queue.Redis
		case slices.Contains(chosen, name) && isDriver(r.driver.text()):
			c.driver = queue.Driver(r.driver.text()) // The user says which driver the package extends.
		}
		connections = append(connections, c)
		byName[name] = c
	}

	horizonQueues := r.cached.listHorizonQueues()
	for _, name := range names {
		backing := r.cached.listBackingNames(name)
		if len(backing) == 0 || byName[backing[0]] == nil {
			continue
		}
		c := byName[backing[0]]
		if name != c.name {
			c.aliases = append(c.aliases, name)
		}
		c.horizonQueues = appendMissing(c.horizonQueues, horizonQueues[name]...)
		c.isInUse = c.isInUse || c.horizonQueues != nil
	}
	return connections
}

// selectPrimaries picks, for each driver, the connection that our own settings
// override: the first whose address is most like the URL that they state.
func (r *resolver) selectPrimaries(connections []*cachedConnection) {
	quiet := r.withSeparateErrors()
	r.cached.primaryRedis = quiet.readCachedRedis("redis", "default")
	r.cached.primaryDatabase = quiet.readCachedDatabase("")
	statedRedis := *r.cached.primaryRedis
	quiet.applyRedisFlags(&statedRedis.Server, true)
	statedDatabase := r.cached.primaryDatabase
	quiet.applyDatabaseFlags(&statedDatabase)

	computeSimilarity := func(c *cachedConnection) int {
		name := c.get("connection").Text()
		switch {
		case r.laravel.connection.text() != "":
		case c.driver == queue.Redis && r.redis.url.stated():
			server := quiet.readCachedRedis(c.getRedisSection(), name).Server
			return rankMatch(isSameRedisServer(server, statedRedis.Server), server.DB == statedRedis.Server.DB)
		case c.driver == queue.Database && r.database.url.stated():
			server := quiet.readCachedDatabase(name)
			return rankMatch(server.Host == statedDatabase.Host, server.Database == statedDatabase.Database)
		}
		return 0
	}
	for _, driver := range allDrivers {
		candidates := slices.DeleteFunc(slices.Clone(connections), func(c *cachedConnection) bool { return c.driver != driver })
		if len(candidates) == 0 {
			continue
		}
		primary := slices.MaxFunc(candidates, func(a, b *cachedConnection) int { return computeSimilarity(a) - computeSimilarity(b) })
		primary.isPrimary = true
		switch name := primary.get("connection").Text(); driver {
		case queue.Redis:
			r.cached.primaryRedis = quiet.readCachedRedis(primary.getRedisSection(), name)
		case queue.Database:
			r.cached.primaryDatabase = quiet.readCachedDatabase(name)
		}
	}
}

func rankMatch(sameServer, sameDatabase bool) (rank int) {
	if sameServer {
		rank += 2
	}
	if sameDatabase {
		rank++
	}
	return rank
}

// resolveCachedStore returns the store of one connection, without its side stores.
func (r *resolver) resolveCachedStore(entry *cachedConnection) Connection {
	c := r.newConnection(entry.driver)
	c.LocationCertain = true
	c.Default = entry.isDefault
	c.Aliases = entry.aliases
	laravel := queue.LaravelConnection{
		Name: entry.name, DefaultQueue: entry.getDefaultQueue(), RetryAfter: readRetryAfter(entry.get("retry_after")), Queues: entry.horizonQueues,
		Certain: entry.get("queue").Kind() != varexport.Object, // An enum case's value is not in the cache.
	}
	read := func(key string) value { return r.readScalar(entry.get(key)) }
	switch entry.driver {
	case queue.Redis:
		c.Redis = r.resolveCachedRedis(entry.getRedisSection(), read("connection").text())
	case queue.Database:
		c.Database = &Table{r.resolveCachedDatabase(read("connection").text()), first(r.database.table, read("table")).text()}
	case queue.SQS:
		credentials := cachedLayers{entry.cachedValue, entry.get("credentials")}
		c.SQS = r.resolveSQS(sqsSettings{
			prefix: read("prefix"), suffix: read("suffix"), queue: newValue(cmp.Or(laravel.DefaultQueue, "default"), entry.at),
			region: read("region"), endpoint: read("endpoint"),
			key: r.readScalar(credentials.get("key")), secret: r.readScalar(credentials.get("secret")), token: r.readScalar(credentials.get("token")),
		})
		if c.SQS.Prefix == "" && !r.sqs.queues.stated() && !strings.Contains(laravel.DefaultQueue, "://") {
			r.add(entry.at, "has neither a prefix nor a queue URL; state the prefix (--sqs.prefix)")
		}
		laravel.DefaultQueue = c.SQS.getQueueName(laravel.DefaultQueue)
		laravel.RetryAfter = 0 // SQS has a visibility timeout instead.
	case queue.Beanstalkd:
		host := cmp.Or(read("host").text(), "localhost")
		if read("port").text() != "" {
			host = address(host, r.integer(read("port"), 0, math.MaxUint16))
		}
		c.Beanstalkd = r.newBeanstalkd(host)
	}
	c.Laravel = []queue.LaravelConnection{laravel}
	return c
}

// readRetryAfter returns 0, for unknown, unless the value is null or a positive number of seconds.
func readRetryAfter(v cachedValue) time.Duration {
	if !v.isSet() {
		return frameworkRetryAfter
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(v.Text()), 64)
	if err != nil || !(seconds >= 1 && seconds <= mostRuntime.Seconds()) {
		return 0
	}
	return time.Duration(seconds) * time.Second
}

// withoutLocationFlags returns a copy of r without the settings that locate one table, SQS account or Beanstalkd server.
func (r *resolver) withoutLocationFlags() *resolver {
	s := *r.settings
	for _, entry := range s.table() {
		if entry.flag == "database.table" || entry.flag == "beanstalkd.address" || strings.HasPrefix(entry.flag, "sqs.") && entry.flag != "sqs.runtime" {
			*entry.value = value{}
		}
	}
	plain := *r
	plain.settings = &s
	return &plain
}
