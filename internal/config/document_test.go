package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const twoApplications = `targetWait: 45s
targets:
  low: 1h
  "tenant.*": 5m
  "tenant.vip.*": 5s
  почта: 10
connections:
  shop:
    laravel:
      envFile: shop/.env
    namespaces: [shop, shop-jobs]
    targets:
      low: 10m
  billing:
    targetWait: 20s
    redis:
      url: redis://billing.test/2
      password: "p#a$SWORD"
      prefixes: ["billing:", ""]
pools:
  web:
    connection: shop
    queues: [high, default]
    workersPerReplica: 4
`

func twoApplicationsAs(text string) setup {
	return withYAML(text).withFile("shop/.env", "QUEUE_CONNECTION=database\nDB_URL=mysql://u@d/shop")
}

func TestConfigFileHoldsSeveralApplications(t *testing.T) {
	cfg := twoApplicationsAs(twoApplications).withEnvironment("REDIS_USERNAME=ours", "QUEUE_CONNECTION=sqs").load(t)
	require.Len(t, cfg.Connections, 2)
	shop, billing := cfg.Connections[0], cfg.Connections[1]

	assert.Equal(t, queue.Database, shop.Driver)
	assert.Equal(t, []string{"shop", "shop-jobs"}, shop.Namespaces)
	assert.Equal(t, "p#a$SWORD", string(billing.Redis.Server.Password))
	assert.Empty(t, billing.Redis.Server.Username, "our own environment belongs to neither application")
	assert.Equal(t, []string{"billing:", ""}, billing.Redis.Prefixes)
	assert.Equal(t, []string{"high", "default"}, cfg.Pools["web"].Queues)

	for name, want := range map[string][2]time.Duration{
		"default":      {45 * time.Second, 20 * time.Second},
		"low":          {10 * time.Minute, time.Hour},
		"tenant.7":     {5 * time.Minute, 5 * time.Minute},
		"tenant.vip.7": {5 * time.Second, 5 * time.Second},
		"почта":        {10 * time.Second, 10 * time.Second},
	} {
		assert.Equal(t, want, [2]time.Duration{shop.Targets.For(name), billing.Targets.For(name)}, name)
	}
}

func TestYAMLAsUsersSaveItEqualsTheCleanOne(t *testing.T) {
	dir := t.TempDir()
	want, err := twoApplicationsAs(twoApplications).loadIn(t, dir)
	require.NoError(t, err)
	variants := asSaved(t, twoApplications)
	variants["document marks"] = "---\n" + twoApplications + "---\n"
	variants["wide indent"] = strings.NewReplacer("  ", "     ", ": ", "  :   ").Replace(twoApplications)
	variants["plain password"] = strings.Replace(twoApplications, `"p#a$SWORD"`, "p#a$SWORD", 1)
	variants["block scalar"] = strings.Replace(twoApplications, `"p#a$SWORD"`, "|\n        p#a$SWORD", 1)
	variants["comma lists"] = strings.NewReplacer("[high, default]", "high,default", "[shop, shop-jobs]", "shop, shop-jobs").Replace(twoApplications)
	variants["dotted key"] = strings.Replace(twoApplications, "laravel:\n      envFile", "laravel.envFile", 1)
	for name, text := range variants {
		t.Run(name, func(t *testing.T) {
			got, err := twoApplicationsAs(text).loadIn(t, dir)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}

func TestAValueKeepsItsSpelling(t *testing.T) {
	for text, want := range map[string]string{"0123": "0123", "no": "no", "1e3": "1e3", "a${B}": "a${B}", "${B}": "from $B", "'#x'": "#x"} {
		c := withYAML("connections:\n  redis:\n    redis.password: " + text).withEnvironment("B=from $B\n").only(t)
		assert.Equal(t, want, string(c.Redis.Server.Password))
	}
}

func TestAnchorsShareSettings(t *testing.T) {
	cfg := withYAML("connections:\n  a: &common\n    redis.url: redis://r\n    interval: 2s\n  b:\n    <<: *common\n    interval: 3s\n").load(t)
	assert.Equal(t, cfg.Connections[0].Redis, cfg.Connections[1].Redis)
	assert.Equal(t, 3*time.Second, cfg.Connections[1].Interval)
}

func TestAFileWithoutConnectionsAddsToTheFlags(t *testing.T) {
	c := withYAML("targetWait: 5s\ntargets: {\"{low}\": 1h}", "--redis.url=redis://r", "--target-wait=7s").only(t)
	assert.Equal(t, 7*time.Second, c.Targets.For("default"))
	assert.Equal(t, time.Hour, c.Targets.For("low"))
	assert.Equal(t, []string{"r:6379"}, withYAML("# nothing yet\n", "--redis.url=redis://r").only(t).Redis.Server.Addrs)
}

func TestEveryMistakeInTheFileIsReportedWithItsLine(t *testing.T) {
	got := withYAML(`targetwait: 30s
targets:
  high,default: 5s
  low: later
redis:
  url: redis://r
connections:
  shop:
    redis:
      url: redis://r/one
      pasword: x
      password: #hunter2
      cluster: maybe
      colour: red
    interval: [1s]
    interval: 2s
  two words:
    driver: rabbitmq
  nowhere:
  both:
    redis.url: redis://r
    database.url: ${UNSET}
    sqs.region: x
  gone:
    laravel.envFile: gone/.env
pools:
  web:
    queues: high
    maxWorkers: many
    targetWiat: 5s
  mail:
    connection: shpo
`, "--redis.url=redis://r").refusal(t)
	assert.Equal(t, `--redis.url: config.yml lists the connections, so set redis.url on one of them instead
config.yml:1: targetwait: unknown key; did you mean targetWait?
config.yml:3: targets.high,default: want one queue or glob a line
config.yml:4: targets.low: got "later", want a duration from 100ms to 168h, such as 30s or 5m
config.yml:5: redis: belongs to a connection; indent it under connections and a name
config.yml:10: connections.shop.redis.url (its db number): want a whole number from 0 to 2147483647
config.yml:11: connections.shop.redis.pasword: unknown key; did you mean password?
config.yml:12: connections.shop.redis.password: has no value; put quotes around text that is empty or starts with #, & or !
config.yml:13: connections.shop.redis.cluster: got "maybe", want true or false
config.yml:14: connections.shop.redis.colour: unknown key; the keys here are addresses, cluster, password, passwordFile, prefixes, sentinel, tls, url, urlFile, username
config.yml:15: connections.shop.interval: want a single value; put quotes around text that starts with [ or {
config.yml:16: connections.shop.interval: already set on line 15
config.yml:17: connections.two words: want a name of up to 63 ASCII letters, digits, '-', '_' and '.', so that an HPA's selector can hold it
config.yml:18: connections.two words.driver: got "rabbitmq", want redis, database, sqs or beanstalkd
config.yml:19: connections.nowhere: names no store; give it laravel.path, or an address such as redis.url
config.yml:20: connections.both: could mean redis or sqs; say with driver which holds the queues
config.yml:22: connections.both.database.url: the variable UNSET is not set
config.yml:25: connections.gone.laravel.envFile: open gone/.env: no such file or directory
config.yml:29: pools.web: "maxWorkers": got "many", want a whole number from 1 to 1000000
config.yml:30: pools.web: unknown setting "targetWiat" (did you mean "targetWait"?)
config.yml:31: pools.mail: no connection is named "shpo"; did you mean "shop"?`, got)
}

func TestBrokenYAMLIsRefusedByItsCause(t *testing.T) {
	var many, aliases strings.Builder
	for i := range maxConnections + 1 {
		fmt.Fprintf(&many, "  c%d: {driver: redis}\n", i)
		fmt.Fprintf(&aliases, "  p%d: {queues: *long}\n", i)
	}
	for name, c := range map[string]struct{ text, want string }{
		"tab":             {"targets:\n\tlow: 1h\n", "config.yml:2: not valid YAML: found character that cannot start any token; indent with plain spaces"},
		"bare glob":       {"targets:\n  *: 1h\n", "put quotes around text that starts with a sign such as *"},
		"no space":        {"targetWait:30s\n", "config.yml:1: want lines of key: value, with a space after each colon"},
		"list":            {"connections:\n  - name: shop\n", "config.yml:1: connections: want lines of key: value, not a list"},
		"two documents":   {"targetWait: 5s\n---\ntargetWait: 6s\n", "config.yml:2: a second document starts here"},
		"Latin-1":         {"targets:\n  caf\xe9: 5s\n", "config.yml: is not UTF-8 text; save it as UTF-8"},
		"merges itself":   {"targets: &a\n  <<: *a\n", "config.yml:1: targets: want lines of key: value"},
		"connections":     {"connections:\n" + many.String(), "config.yml:1: connections: has 501, and the limit is 500"},
		"aliases":         {"pools:\n  a: {queues: &long [" + strings.Repeat("q,", 1000) + "]}\n" + aliases.String(), "config.yml: over the limit of 200000 keys and values"},
		"long alias":      {"pools:\n  a: {queues: [&a " + strings.Repeat("q", 500_000) + strings.Repeat(",*a", 150_000) + "]}\n", "config.yml: over the limit of 4 MiB of text"},
		"long key alias":  {"targets: {? &a " + strings.Repeat("q", 500_000) + ": 1s" + strings.Repeat(",*a : 1s", 50_000) + "}\n", "config.yml: over the limit of 4 MiB of text"},
		"merged lists":    {"targets:\n  <<: &l [&m {}" + strings.Repeat(",*m", 150_000) + "]\n" + strings.Repeat("  <<: *l\n", 50_000), "config.yml: over the limit of 200000 keys and values"},
		"empty":           {"\n", "--config.file: config.yml is empty"},
		"size":            {strings.Repeat("#", MaxFileSize+1), "--config.file: config.yml is over the limit of 1 MiB"},
		"depth":           {strings.Repeat("[", 100_000), "exceeded max depth"},
		"many mistakes":   {many.String(), "\nand 451 more"},
		"hostile key":     {"\"\\e[2J\": 1\n", `config.yml:1: "\x1b[2J": unknown key`},
		"non-ASCII names": {"connections:\n  café: {driver: redis}\n", "connections.café: want a name of up to 63 ASCII letters"},
	} {
		t.Run(name, func(t *testing.T) { assert.Contains(t, withYAML(c.text).refusal(t), c.want) })
	}
}
