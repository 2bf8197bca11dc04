package config

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/varexport"
)

// resolveCachedRedis returns the connection database.SECTION.NAME, with our own settings over it if it is on the primary server.
func (r *resolver) resolveCachedRedis(section, name string) *Redis {
	separate := r.withSeparateErrors()
	store := separate.readCachedRedis(section, name)
	primary := r.cached.primaryRedis
	isPrimaryServer := isSameRedisServer(store.Server, primary.Server)
	if !isPrimaryServer || !r.redis.url.stated() && !r.redis.addresses.stated() {
		r.found = append(r.found, separate.found...)
	}
	if isPrimaryServer {
		if slices.Equal(store.Prefixes, primary.Prefixes) {
			r.applyPrefixFlag(store)
		}
		r.applyRedisFlags(&store.Server, store.Server.DB == primary.Server.DB)
	}
	r.addError(r.cached.get("database", section, cmp.Or(name, "default")).at, store.Server.Validate())
	return store
}

// cachedRedisEntry is a Redis connection or cluster of config/database.php.
type cachedRedisEntry struct {
	cachedValue
	nodes      []cachedValue
	options    cachedLayers // its own, the clusters' and the global ones
	parameters cachedLayers // Predis's defaults for each node
	client     string
	inClusters bool
}

func (c *cachedConfig) findRedisEntry(section, name string) cachedRedisEntry {
	root := c.get("database", section)
	e := cachedRedisEntry{cachedValue: root.get(name), client: root.get("client").Text()}
	e.options = cachedLayers{e.get("options"), root.get("options")}
	if !e.isSet() && root.get("clusters", name).isSet() {
		e.cachedValue = root.get("clusters", name)
		e.options = cachedLayers{e.get("options"), root.get("clusters", "options"), root.get("options")}
		e.inClusters = true
	}
	parameters := e.options.get("parameters")
	e.parameters = cachedLayers{parameters.get(name), parameters}
	for key := range e.All() {
		_, err := strconv.Atoi(key)
		if err == nil {
			e.nodes = append(e.nodes, e.get(key))
		}
	}
	if e.nodes == nil {
		e.nodes = []cachedValue{e.cachedValue}
	}
	return e
}

// readCachedRedis follows Laravel's RedisManager and its connectors for phpredis and Predis.
func (r *resolver) readCachedRedis(section, name string) *Redis {
	e := r.cached.findRedisEntry(section, cmp.Or(name, "default"))
	store := &Redis{Prefixes: r.readRedisPrefixes(e), PrefixesCertain: true}
	isCluster := e.inClusters && (e.client != "predis" || strings.HasPrefix(e.options.get("cluster").Text(), "redis"))
	unsupported := ""
	switch {
	case !e.isSet():
		unsupported = "is not defined"
	case e.options.get("replication").Text() == "sentinel" || section == "redis-sentinel":
		store.Server = r.readPredisSentinel(e)
	case e.get("sentinel_service").isSet() && (strings.Contains(e.client, "sentinel") || !e.get("host").isSet()):
		store.Server = r.readPhpRedisSentinel(e)
	case strings.Contains(e.client, "sentinel") && !e.get("host").isSet():
		unsupported = "uses Sentinel through a package whose settings are not known"
	case isCluster:
		store.Server = r.readRedisNodes(e, e.nodes, redisPort)
		store.Server.Cluster = true
		store.Server.DB = 0
	case len(e.nodes) == 1:
		store.Server = r.readRedisNodes(e, e.nodes, redisPort)
	default:
		unsupported = "lists several servers that are neither a Redis Cluster nor sentinels"
	}
	if unsupported != "" {
		r.add(e.at, "%s; state the server (--redis.url)", unsupported)
		store.Server.Addrs = []string{""}
	}
	return store
}

func (r *resolver) readRedisPrefixes(e cachedRedisEntry) []string {
	fromOptions := r.readScalar(e.options.get("prefix"))
	own := r.readScalar(e.get("prefix"))
	switch {
	case !own.stated():
		return []string{fromOptions.text()}
	case e.client != "predis" && fromOptions.stated() && !r.cached.get("app", "maintenance").isSet():
		// Before Laravel 9.12, the options win under phpredis. The cache has no version, but app.maintenance is newer.
		return appendMissing([]string{own.text()}, fromOptions.text())
	}
	return []string{own.text()}
}

// readRedisNodes returns the addresses of all nodes, with the first one's db, login and TLS settings.
func (r *resolver) readRedisNodes(e cachedRedisEntry, nodes []cachedValue, defaultPort int) redisconn.Options {
	o := r.readRedisNode(e, nodes[0], defaultPort)
	for _, node := range nodes[1:] {
		o.Addrs = append(o.Addrs, r.readRedisNode(e, node, defaultPort).Addrs...)
	}
	return o
}

func (r *resolver) readRedisNode(e cachedRedisEntry, node cachedValue, defaultPort int) redisconn.Options {
	layers := slices.Concat(e.options, cachedLayers{node})
	if e.client == "predis" {
		layers = slices.Concat(cachedLayers{node}, e.parameters)
	}
	read := func(key string) value { return r.readScalar(layers.get(key)) }
	endpoint := redisEndpoint{read("url"), read("scheme"), read("host"), read("port"), read("path")}
	if node.Kind() == varexport.String {
		endpoint.url = r.readScalar(node)
	}
	context := layers.get("context")
	if endpoint.scheme.text() == "" && e.client != "predis" && (context.get("stream").list() != nil || e.inClusters && context.list() != nil) {
		endpoint.scheme = newValue("tls", context.at) // A stream context turns TLS on in phpredis.
	}
	o := redisconn.Options{DB: r.integer(read("database"), 0, math.MaxInt32), Credentials: r.readRedisLogin(layers)}
	r.applyEndpoint(&o, endpoint, defaultPort)
	if o.TLS != nil {
		o.TLS = r.readRedisTLS(cachedLayers{context.get("stream"), context.get("ssl"), context, layers.get("ssl"), e.options.get("ssl")})
	}
	return o
}

func (r *resolver) readRedisLogin(layers cachedLayers) redisconn.Credentials {
	password := layers.get("password")
	if password.Text() == "" && password.Kind() != varexport.Array {
		password = layers.get("context").get("auth")
	}
	login := r.readList(password).texts() // phpredis also takes [username, password].
	credentials := redisconn.Credentials{Username: r.readScalar(layers.get("username")).text()}
	if len(login) > 1 {
		credentials.Username = login[0]
	}
	if len(login) > 0 {
		credentials.Password = Secret(login[len(login)-1])
	}
	return credentials
}

// readRedisTLS converts the options of a PHP stream context.
func (r *resolver) readRedisTLS(context cachedLayers) *redisconn.TLS {
	readPath := func(key string) string { return r.resolveApplicationPath(r.readScalar(context.get(key)).text()) }
	certFile := readPath("local_cert")
	return &redisconn.TLS{
		CAFile:             readPath("cafile"),
		CertFile:           certFile,
		KeyFile:            cmp.Or(readPath("local_pk"), certFile),
		ServerName:         r.readScalar(context.get("peer_name")).text(),
		InsecureSkipVerify: context.get("verify_peer").isFalse(),
	}
}

// readPredisSentinel reads an entry whose nodes are sentinels, and whose parameters are those of the primary.
func (r *resolver) readPredisSentinel(e cachedRedisEntry) redisconn.Options {
	parameters := e.parameters
	e.client = "predis"
	e.parameters = nil
	o := r.readRedisNodes(e, e.nodes, sentinelPort)
	o.Sentinel = redisconn.Sentinel{Master: cmp.Or(r.readScalar(e.options.get("service")).text(), "mymaster"), Credentials: o.Credentials}
	o.Credentials = r.readRedisLogin(parameters)
	o.DB = r.integer(r.readScalar(parameters.get("database")), 0, math.MaxInt32)
	return o
}

// readPhpRedisSentinel reads the sentinel_* keys of the packages that add Sentinel to phpredis.
func (r *resolver) readPhpRedisSentinel(e cachedRedisEntry) redisconn.Options {
	read := func(key string) value { return r.readScalar(e.get(key)) }
	o := r.readRedisNode(e, e.cachedValue, redisPort)
	o.Sentinel.Master = read("sentinel_service").text()
	o.Sentinel.Username = read("sentinel_username").text()
	o.Sentinel.Password = Secret(read("sentinel_password").text())
	o.Addrs = nil
	hosts := first(r.readList(e.get("sentinel_hosts")), r.readList(e.get("sentinel_host")))
	for _, host := range hosts.list() {
		var sentinel redisconn.Options
		r.applyEndpoint(&sentinel, redisEndpoint{host: newValue(host, hosts.at), port: read("sentinel_port")}, sentinelPort)
		o.Addrs = append(o.Addrs, sentinel.Addrs...)
	}
	return o
}
