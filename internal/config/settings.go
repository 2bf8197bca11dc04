package config

import (
	"strings"
	"time"
)

// settings is what flags, or an entry of the config file, state of a connection.
type settings struct {
	at      place
	targets map[string]time.Duration // only the config file has them

	driver, target, interval, retryAfter, namespaces value

	laravel struct{ path, configCache, envFile, environment, connection value }
	redis   redisSettings
	horizon struct {
		enabled, prefixes value
		url               secret
	}
	cache struct {
		enabled, prefix, table value
		url                    secret
	}
	failedJobs struct {
		enabled, table value
		url            secret
	}
	database struct {
		url, password      secret
		table, tablePrefix value
	}
	sqs        struct{ prefix, suffix, queues, region, endpoint, runtime value }
	beanstalkd struct{ address, runtime value }
}

type redisSettings struct {
	url, password                          secret
	username, prefixes, addresses, cluster value

	sentinel struct {
		master, username value
		password         secret
	}
	tls struct{ caFile, certFile, keyFile, serverName, insecureSkipVerify value }
}

// shape is what a setting takes. All but these are text, and name their placeholder in the help.
type shape string

const (
	onOff     shape = ""
	path      shape = "FILE"      // in the config file, relative to it
	directory shape = "DIRECTORY" // likewise
)

// setting is one flag, and the key of a connection in the config file.
type setting struct {
	flag   string
	shape  shape
	plural string // ends the key of a repeatable flag
	value  *value
	help   string
}

// key is the flag in camelCase, and in the plural if it is repeatable.
func (s setting) key() string {
	words := strings.Split(s.flag, "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "") + s.plural
}

// table lists every setting, bound to its value in s.
func (s *settings) table() []setting {
	r := &s.redis
	return []setting{
		{"target-wait", "DURATION", "", &s.target, "Jobs should start within this. Default: 60s."},
		{"driver", "DRIVER", "", &s.driver, "redis, database, sqs or beanstalkd. Default: each store whose address is given, else those that the application uses."},
		{"interval", "DURATION", "", &s.interval, "Time between samples. Default: 1s; 10s for SQS."},
		{"retry-after", "DURATION", "", &s.retryAfter, "Overrides every connection's retry_after. Default: from Laravel's settings, else learned."},
		{"namespace", "NAME", "s", &s.namespaces, "Answer only autoscalers in this Kubernetes namespace. Default: any."},

		{"laravel.path", directory, "", &s.laravel.path, "The application's root. Its cached configuration is read, else the .env file that Laravel would load."},
		{"laravel.config-cache", path, "", &s.laravel.configCache, "The file that config:cache writes, or a copy; empty to read none. Default: APP_CONFIG_CACHE, else bootstrap/cache/config.php."},
		{"laravel.env-file", path, "", &s.laravel.envFile, "The application's .env file. A cached configuration beside it comes first."},
		{"laravel.environment", onOff, "", &s.laravel.environment, "Read Laravel's variables from the environment too. Default: on, but off in the config file."},
		{"laravel.connection", "NAME", "", &s.laravel.connection, "The connection's name in config/queue.php. Default: QUEUE_CONNECTION, else the driver."},

		{"redis.url", "URL", "", &r.url.inline, "redis://, rediss:// or unix:// URL. Default: Laravel's variables, else redis://127.0.0.1:6379/0."},
		{"redis.url-file", path, "", &r.url.file, "File that holds the Redis URL."},
		{"redis.username", "NAME", "", &r.username, "ACL user."},
		{"redis.password", "SECRET", "", &r.password.inline, "Redis password."},
		{"redis.password-file", path, "", &r.password.file, "File that holds the Redis password; read again for each new connection."},
		{"redis.prefix", "PREFIX", "es", &r.prefixes, "Key prefix to read; may be empty. Default: REDIS_PREFIX, else discovered."},
		{"redis.address", "HOST:PORT", "es", &r.addresses, "A cluster node or a sentinel, beside the one in the URL."},
		{"redis.cluster", onOff, "", &r.cluster, "The server is a Redis Cluster."},
		{"redis.sentinel.master", "NAME", "", &r.sentinel.master, "Name of the primary; the addresses are then sentinels."},
		{"redis.sentinel.username", "NAME", "", &r.sentinel.username, "ACL user of the sentinels."},
		{"redis.sentinel.password", "SECRET", "", &r.sentinel.password.inline, "Password of the sentinels."},
		{"redis.sentinel.password-file", path, "", &r.sentinel.password.file, "File that holds the password of the sentinels."},
		{"redis.tls.ca-file", path, "", &r.tls.caFile, "CA that signed the server's certificate. Any TLS setting turns TLS on."},
		{"redis.tls.cert-file", path, "", &r.tls.certFile, "Client certificate."},
		{"redis.tls.key-file", path, "", &r.tls.keyFile, "Key of the client certificate."},
		{"redis.tls.server-name", "NAME", "", &r.tls.serverName, "Name to expect in the server's certificate. Default: its host."},
		{"redis.tls.insecure-skip-verify", onOff, "", &r.tls.insecureSkipVerify, "Accept any server certificate."},

		{"horizon.enabled", onOff, "", &s.horizon.enabled, "Read Horizon's records. Default: on."},
		{"horizon.prefix", "PREFIX", "es", &s.horizon.prefixes, "Horizon prefix to read, or HORIZON_PREFIX=QUEUE_PREFIX to tie it to its queues. Default: discovered."},
		{"horizon.url", "URL", "", &s.horizon.url.inline, "Horizon's Redis, if it is not that of the queues."},
		{"horizon.url-file", path, "", &s.horizon.url.file, "File that holds that URL."},

		{"cache.enabled", onOff, "", &s.cache.enabled, "Read queue:pause from the cache store. Default: on."},
		{"cache.url", "URL", "", &s.cache.url.inline, "Redis or database URL of the cache store. Default: as CACHE_STORE says, else db 1 of the queues' Redis, or their database."},
		{"cache.url-file", path, "", &s.cache.url.file, "File that holds that URL."},
		{"cache.prefix", "PREFIX", "", &s.cache.prefix, "Cache prefix. Default: CACHE_PREFIX, else each that Laravel derives from APP_NAME."},
		{"cache.table", "NAME", "", &s.cache.table, "Table of a database cache store. Default: DB_CACHE_TABLE, else cache."},

		{"failed-jobs.enabled", onOff, "", &s.failedJobs.enabled, "Count failures in the failed jobs table. Default: on when a database is known."},
		{"failed-jobs.url", "URL", "", &s.failedJobs.url.inline, "Database of the failed jobs table. Default: the application's."},
		{"failed-jobs.url-file", path, "", &s.failedJobs.url.file, "File that holds that URL."},
		{"failed-jobs.table", "NAME", "", &s.failedJobs.table, "Default: failed_jobs."},

		{"database.url", "URL", "", &s.database.url.inline, "mysql://, postgres:// or sqlite:// URL. Default: Laravel's variables."},
		{"database.url-file", path, "", &s.database.url.file, "File that holds the database URL."},
		{"database.password", "SECRET", "", &s.database.password.inline, "Database password."},
		{"database.password-file", path, "", &s.database.password.file, "File that holds the database password; read again for each new connection."},
		{"database.table", "NAME", "", &s.database.table, "Jobs table. Default: DB_QUEUE_TABLE, else jobs."},
		{"database.table-prefix", "PREFIX", "", &s.database.tablePrefix, "Prefix of every table's name."},

		{"sqs.prefix", "URL", "", &s.sqs.prefix, "The queues' URL up to the name. Default: SQS_PREFIX."},
		{"sqs.suffix", "TEXT", "", &s.sqs.suffix, "Ends each queue's name. Default: SQS_SUFFIX."},
		{"sqs.queue", "NAME", "s", &s.sqs.queues, "Name, glob or URL of a queue to watch. Default: SQS_QUEUE, else all."},
		{"sqs.region", "REGION", "", &s.sqs.region, "Default: AWS_DEFAULT_REGION, else from the prefix."},
		{"sqs.endpoint", "URL", "", &s.sqs.endpoint, "An SQS other than Amazon's. Default: SQS_ENDPOINT."},
		{"sqs.runtime", "DURATION", "", &s.sqs.runtime, "Runtime of a typical job, which SQS cannot tell."},

		{"beanstalkd.address", "HOST:PORT", "", &s.beanstalkd.address, "Server, or unix:/path. Default: BEANSTALKD_QUEUE_HOST."},
		{"beanstalkd.runtime", "DURATION", "", &s.beanstalkd.runtime, "Runtime of a typical job, until one is learned."},
	}
}

// states reports whether any setting whose flag starts with prefix is stated.
func (s *settings) states(prefix string) bool {
	for _, entry := range s.table() {
		if strings.HasPrefix(entry.flag, prefix) && entry.value.stated() {
			return true
		}
	}
	return false
}
