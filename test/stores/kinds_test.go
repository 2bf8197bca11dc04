package stores

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// writer does to a queue what Laravel's driver does.
type writer interface {
	Push(n int, job testenv.Job)
	Later(n int, delay time.Duration, job testenv.Job)
	Pop() string
	Release(popped string, delay time.Duration)
	Delete(popped string)
}

// store is a running server, and the setup that a user would give the exporter for it.
type store struct {
	dotenv []string
	flags  []string
	queue  func(name string) writer
	blindSpots
}

// blindSpots are what a store cannot tell.
type blindSpots struct {
	noClasses  bool
	countsOnly bool // no age and no flow
}

func (s store) startExporter(t *testing.T, flags ...string) *testenv.Exporter {
	// With only a .env file, an empty queue is zero only in a store that shows a sign of some Laravel queue.
	s.queue("evidence").Later(1, 15*time.Minute, testenv.Job{})
	flags = append(append(flags, s.flags...), "--interval=200ms", "--log.level=debug",
		"--laravel.env-file="+testenv.File(t, ".env", strings.Join(s.dotenv, "\n")))
	return testenv.StartExporter(t, flags...)
}

// kinds starts each kind of store.
var kinds = map[string]func(*testing.T) store{
	"redis":      func(t *testing.T) store { return plainRedis(t, testenv.StartRedis(t, "--requirepass", password)) },
	"valkey":     func(t *testing.T) store { return plainRedis(t, testenv.StartValkey(t, "--requirepass", password)) },
	"redis-acl":  func(t *testing.T) store { return limitedRedis(t, testenv.StartRedis(t)) },
	"valkey-acl": func(t *testing.T) store { return limitedRedis(t, testenv.StartValkey(t)) },
	"socket":     socketRedis,
	"tls":        mutualTLSRedis,
	"hosted":     hostedRedis,
	"sentinel":   sentinelRedis,
	"cluster":    clusterRedis,
	"mariadb":    func(t *testing.T) store { return sqlStore(t, "mariadb") },
	"postgres":   func(t *testing.T) store { return sqlStore(t, "postgres") },
	"sqlite":     func(t *testing.T) store { return sqlStore(t, "sqlite") },
	"beanstalkd": beanstalkdStore,
	"sqs":        sqsStore,
}

const password = "pa$$#hunter2"

func redisStore(t *testing.T, client redis.Cmdable, addr string, dotenv ...string) store {
	host, port, _ := strings.Cut(addr, ":")
	return store{
		dotenv: append([]string{"QUEUE_CONNECTION=redis", "REDIS_HOST=" + host, "REDIS_PORT=" + port}, dotenv...),
		queue:  func(name string) writer { return testenv.NewQueue(t, client, testenv.Prefix, name) },
	}
}

func plainRedis(t *testing.T, server *testenv.Redis) store {
	return redisStore(t, server.Client, server.Addr, `REDIS_PASSWORD="`+password+`"`)
}

func limitedRedis(t *testing.T, server *testenv.Redis) store {
	server.AddLeastUser("exporter", password)
	t.Cleanup(func() {
		assert.Empty(t, server.ListACLRefusals(), "the ACL refused something")
	})
	return redisStore(t, server.Client, server.Addr, "REDIS_USERNAME=exporter", "REDIS_PASSWORD='"+password+"'")
}

func socketRedis(t *testing.T) store {
	socket := filepath.Join(testenv.Dir(t), "redis.sock")
	return redisStore(t, testenv.StartRedis(t, "--unixsocket", socket).Client, socket+":0", "REDIS_PASSWORD=null")
}

func mutualTLSRedis(t *testing.T) store {
	server, opts := testenv.StartRedisTLS(t)
	s := redisStore(t, server.Client, opts.Addrs[0], "REDIS_HOST=tls://127.0.0.1")
	s.flags = []string{"--redis.tls.ca-file=" + opts.TLS.CAFile, "--redis.tls.cert-file=" + opts.TLS.CertFile, "--redis.tls.key-file=" + opts.TLS.KeyFile}
	return s
}

func hostedRedis(t *testing.T) store {
	server := testenv.StartRedis(t, "--requirepass", "hunter2")
	hosted := server.StartHosted()
	s := redisStore(t, server.Client, hosted.Addr, "REDIS_URL=rediss://default:hunter2@"+hosted.Addr)
	s.flags = []string{"--redis.tls.ca-file=" + hosted.Options().TLS.CAFile}
	return s
}

func sentinelRedis(t *testing.T) store {
	group := testenv.StartSentinel(t)
	s := redisStore(t, group.Client, ":", "REDIS_PASSWORD="+testenv.ServerPassword)
	s.flags = []string{"--redis.sentinel.master=" + testenv.SentinelMaster, "--redis.sentinel.password=" + testenv.SentinelPassword}
	for _, sentinel := range group.Sentinels {
		s.flags = append(s.flags, "--redis.address="+sentinel.Addr)
	}
	return s
}

func clusterRedis(t *testing.T) store {
	cluster := testenv.StartCluster(t)
	s := redisStore(t, cluster.Client, cluster.Shards[0].Addr)
	s.flags = []string{"--redis.cluster"}
	s.queue = func(name string) writer { return testenv.NewQueue(t, cluster.Client, testenv.Prefix, "{"+name+"}") }
	return s
}

func sqlStore(t *testing.T, kind string) store {
	db := getDatabaseServer(t, kind).NewDatabase(t)
	db.SetMaxOpenConns(1) // SQLite's writers would otherwise refuse each other
	r := db.Reader
	return store{
		dotenv: []string{
			"QUEUE_CONNECTION=database", "DB_CONNECTION=" + r.Driver, "DB_HOST=" + r.Host, "DB_PORT=" + strconv.Itoa(r.Port),
			"DB_DATABASE=" + r.Database, "DB_USERNAME=" + r.Username, fmt.Sprintf("DB_PASSWORD=%q", r.Password),
		},
		queue: func(name string) writer { return db.Queue(name) },
	}
}

func beanstalkdStore(t *testing.T) store {
	server := testenv.StartBeanstalkd(t)
	return store{
		dotenv:    []string{"QUEUE_CONNECTION=beanstalkd", "BEANSTALKD_QUEUE_HOST=" + server.Addr},
		queue:     func(name string) writer { return server.Queue(name) },
		noClasses: true,
	}
}
