package config

import (
	"cmp"
	"errors"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const (
	redisPort    = 6379
	sentinelPort = 26379
	cacheDB      = 1

	defaultRedisAddress = "127.0.0.1:6379"
)

// redisURL holds the parts of a URL. Those that it leaves out are empty, and come from elsewhere.
type redisURL struct {
	host, port, db     string // host may be a socket's path
	username, password Secret
	tls                bool
}

func isRedisURL(text string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	return slices.Contains([]string{"redis", "tcp", "unix"}, scheme) || isTLSScheme(scheme)
}

// isTLSScheme accepts Predis's names and those of PHP's stream transports.
func isTLSScheme(scheme string) bool {
	return slices.Contains([]string{"rediss", "tls", "ssl", "tlsv1.2", "tlsv1.3"}, strings.ToLower(scheme))
}

// parseRedisURL takes the forms that Laravel does. Its errors never quote the URL.
func parseRedisURL(text string) (redisURL, error) {
	if !isRedisURL(text) {
		return redisURL{}, errors.New("want a URL that starts with redis://, rediss:// or unix://")
	}
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Opaque != "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return redisURL{}, errors.New("want a URL like redis://user:password@host:6379/0; percent-encode any of / ? # % or a space in the password")
	}
	query := u.Query()
	password, _ := u.User.Password()
	parts := redisURL{
		host:     u.Hostname(),
		port:     u.Port(),
		db:       cmp.Or(query.Get("database"), query.Get("db")),
		username: Secret(cmp.Or(query.Get("username"), u.User.Username())),
		password: Secret(cmp.Or(query.Get("password"), password)),
		tls:      isTLSScheme(cmp.Or(query.Get("scheme"), u.Scheme)),
	}
	if u.Scheme == "unix" {
		parts.host = u.Path
	} else {
		parts.db = cmp.Or(parts.db, strings.Trim(u.Path, "/"))
	}
	if parts.host == "" {
		return redisURL{}, errors.New("the URL has no host")
	}
	return parts, nil
}

// applyURL puts the parts that a URL has over those of o.
func (r *resolver) applyURL(o *redisconn.Options, v value, port int) {
	u, err := parseRedisURL(v.text())
	if err != nil {
		r.addError(v.at, err)
		o.Addrs = []string{""} // so that a missing address is not reported too
		return
	}
	part := func(name, text string) value {
		at := v.at
		at.name += " (its " + name + ")"
		return value{[]Secret{Secret(text)}, at}
	}
	o.Addrs = []string{address(u.host, r.integer(part("port", u.port), port, math.MaxUint16))}
	o.DB = r.integer(part("db number", u.db), o.DB, math.MaxInt32)
	o.Username = cmp.Or(string(u.username), o.Username)
	if u.password != "" {
		o.Password, o.PasswordFile = u.password, ""
	}
	o.TLS = nil
	if u.tls {
		o.TLS = &redisconn.TLS{}
	}
}

func address(host string, port int) string {
	if strings.HasPrefix(host, "/") {
		return host
	}
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
}

// laravelLogin is the db and login of the "default" or "cache" connection of a stock config/database.php.
func (r *resolver) laravelLogin(connection string) redisconn.Options {
	o := redisconn.Options{DB: r.integer(r.env.get("REDIS_DB"), 0, math.MaxInt32)}
	if connection == "cache" {
		o.DB = r.integer(r.env.get("REDIS_CACHE_DB"), cacheDB, math.MaxInt32)
	}
	o.Username, o.Password = r.env.get("REDIS_USERNAME").text(), Secret(r.env.get("REDIS_PASSWORD").text())
	return o
}

// redisEndpoint holds the keys of a Redis connection in config/database.php that give its address.
type redisEndpoint struct{ url, scheme, host, port, path value }

// applyEndpoint sets the address in o, and whatever else a URL states.
func (r *resolver) applyEndpoint(o *redisconn.Options, e redisEndpoint, defaultPort int) {
	host := strings.TrimSpace(e.host.text())
	isSocket := strings.HasPrefix(host, "/") || strings.HasPrefix(host, "unix:")
	if !isSocket && strings.EqualFold(e.scheme.text(), "unix") && e.url.text() == "" {
		if e.path.text() == "" {
			r.add(e.scheme.at, "is unix, but no path of a socket is set (REDIS_PATH)")
		}
		o.Addrs = []string{r.resolveApplicationPath(e.path.text())}
		return
	}
	port := defaultPort
	if !isSocket && e.port.text() != "-1" { // phpredis takes 0 and -1 for no port.
		port = cmp.Or(r.integer(e.port, 0, math.MaxUint16), defaultPort)
	}
	switch {
	case e.url.text() != "" || strings.Contains(host, "://") || strings.HasPrefix(host, "unix:"):
		r.applyURL(o, first(e.url, e.host), port)
	case strings.Contains(host, "@"):
		r.add(e.host.at, "want a host; a login goes in REDIS_USERNAME and REDIS_PASSWORD")
		o.Addrs = []string{""}
	default:
		o.Addrs = []string{address(cmp.Or(host, "127.0.0.1"), port)}
		if isTLSScheme(e.scheme.text()) {
			o.TLS = &redisconn.TLS{}
		}
	}
}

// redisServer is one of a stock application's Redis connections, with our own settings put over it.
func (r *resolver) redisServer(connection string) redisconn.Options {
	o := r.laravelLogin(connection)
	if !r.redis.url.stated() {
		host, port := r.env.hostAndPort("REDIS")
		r.applyEndpoint(&o, redisEndpoint{r.env.get("REDIS_URL"), r.env.get("REDIS_SCHEME"), host, port, r.env.get("REDIS_PATH")}, redisPort)
	}
	r.applyRedisFlags(&o, connection != "cache")
	return o
}

// applyRedisFlags overrides o with our own settings. The db number in
// --redis.url is that of the queues, so it applies only if isQueueDB is true.
func (r *resolver) applyRedisFlags(o *redisconn.Options, isQueueDB bool) {
	s := &r.redis
	original := *o
	stated := r.secret(s.url)
	if stated.text() != "" {
		r.applyURL(o, stated, redisPort)
		if !isQueueDB {
			o.DB = original.DB
		}
		if o.TLS != nil {
			o.TLS = cmp.Or(original.TLS, o.TLS)
		}
		if !sharesItem(o.Addrs, original.Addrs) {
			o.Sentinel = redisconn.Sentinel{}
		}
	} else if s.addresses.stated() {
		o.Addrs = nil
	}

	o.Cluster = r.boolean(s.cluster, o.Cluster)
	o.Sentinel.Master = cmp.Or(s.sentinel.master.text(), o.Sentinel.Master)
	port := redisPort
	if o.Sentinel.Master != "" {
		port = sentinelPort
	}
	for _, addr := range s.addresses.list() {
		if strings.Contains(addr, "://") || strings.Contains(addr, "@") {
			r.add(s.addresses.at, "want host:port, not a URL")
		}
		o.Addrs = append(o.Addrs, address(addr, port))
	}
	if o.Cluster && !isQueueDB { // A cluster has no other db.
		o.DB = 0
	}

	r.applyLogin(&o.Credentials, s.username, s.password)
	r.applyLogin(&o.Sentinel.Credentials, s.sentinel.username, s.sentinel.password)
	if tls := r.redisTLS(); *tls != (redisconn.TLS{}) {
		o.TLS = tls
	}
}

func (r *resolver) applyLogin(c *redisconn.Credentials, username value, password secret) {
	c.Username = cmp.Or(username.text(), c.Username)
	if password.stated() {
		c.Password = Secret(r.secret(password).text())
		if c.Password != "" {
			c.PasswordFile = password.file.text()
		}
	}
}

func (r *resolver) redisTLS() *redisconn.TLS {
	s := r.redis.tls
	return &redisconn.TLS{
		CAFile: s.caFile.text(), CertFile: s.certFile.text(), KeyFile: s.keyFile.text(),
		ServerName: s.serverName.text(), InsecureSkipVerify: r.boolean(s.insecureSkipVerify, false),
	}
}

// stockConnection reads a variable that picks one of the two Redis connections
// of a stock application. It fails for any other, whose settings only PHP knows.
func (r *resolver) stockConnection(variable, fallback string) (string, bool) {
	name := cmp.Or(r.env.get(variable).text(), fallback)
	return name, name == "default" || name == "cache"
}

func (r *resolver) redisQueues() *Redis {
	connection, stock := r.stockConnection("REDIS_QUEUE_CONNECTION", "default")
	if r.redis.url.stated() {
		connection = "default"
	} else if !stock {
		r.add(r.env.get("REDIS_QUEUE_CONNECTION").at, "only config/database.php knows where Redis connection %.40q is; state its URL with its db number (--redis.url)", connection)
	}
	store := r.prefixed(r.redisServer(connection))
	r.addError(r.within("redis"), store.Server.Validate())
	return store
}

// within names a group of settings, for a mistake that is in no single one.
func (r *resolver) within(group string) place {
	if r.at.file == "" {
		return place{name: "--" + group + ".*"}
	}
	return place{r.at.name + "." + group, r.at.file, r.at.line}
}

func (r *resolver) prefixed(server redisconn.Options) *Redis {
	store := &Redis{Server: server, Prefixes: r.env.listStatedRedisPrefixes(), Candidates: r.env.redisPrefixes()}
	store.NameStated = r.env.get("APP_NAME").stated()
	r.applyPrefixFlag(store)
	return store
}

func (r *resolver) applyPrefixFlag(store *Redis) {
	if r.redis.prefixes.stated() {
		store.Prefixes = r.redis.prefixes.texts()
		store.PrefixesCertain = true
	}
}

// otherRedis is a further server, given by its URL. If the address is that of
// the queues it is only another db, and is reached in the same way.
func (r *resolver) otherRedis(stated value, queues redisconn.Options) redisconn.Options {
	var o redisconn.Options
	r.applyURL(&o, stated, redisPort)
	if len(o.Addrs) == 1 && slices.Contains(queues.Addrs, o.Addrs[0]) {
		queues.DB = o.DB
		if o.Password != "" {
			queues.Credentials = o.Credentials
		}
		queues.TLS = cmp.Or(queues.TLS, o.TLS)
		return queues
	}
	if o.TLS != nil {
		o.TLS = r.redisTLS()
		o.TLS.ServerName = ""
	}
	return o
}

// horizonStore returns where Horizon keeps its records. Its prefix is only a
// candidate, since some deployments give each container another one.
func (r *resolver) horizonStore(c *Connection) *Redis {
	if !r.boolean(r.horizon.enabled, true) {
		return nil
	}
	store := &Redis{Prefixes: r.horizon.prefixes.texts(), Candidates: []string{r.env.horizonPrefix()}}
	if r.cached != nil {
		store.Candidates = []string{r.cached.getHorizonPrefix()}
	}
	stated := r.secret(r.horizon.url)
	switch {
	case stated.text() != "":
		store.Server = r.otherRedis(stated, c.Redis.Server)
	case r.cached == nil:
		store.Server = r.redisServer("default")
	case !r.cached.get("horizon").isSet():
		store.Server = c.Redis.Server
	default:
		return resolveSideStore(r, c, "Horizon's records", func(r *resolver) *Redis {
			store.Server = r.resolveCachedRedis("redis", r.readScalar(r.cached.get("horizon", "use")).text()).Server
			return store
		})
	}
	return store
}
