package pool_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

type values = map[string]string

func namedPools(t testing.TB) map[string]pool.Pool {
	mail, err := pool.ParseNamed("mail", values{"queues": "mail:eu,mail:us", "maxWorkers": "8", "metric": "jobs", "target": "50"})
	require.NoError(t, err)
	return map[string]pool.Pool{"mail": mail}
}

func names(format string, n int) string {
	var list []string
	for i := range n {
		list = append(list, fmt.Sprintf(format, i))
	}
	return strings.Join(list, ",")
}

func TestEverySetting(t *testing.T) {
	p, err := pool.Parse(values{
		"queues": "high,tenant.*", "connection": "redis", "prefix": "shop_", "targetWait": "30s", "workersPerReplica": "4",
		"startupTime": "45s", "maxWorkers": "40", "downstreamLimit": "observe", "metric": "backlogSeconds", "target": "2.5", "includeRunning": "false",
	}, nil)
	require.NoError(t, err)
	assert.Equal(t, pool.Pool{
		Queues: []string{"high", "tenant.*"}, Connection: "redis", Prefix: "shop_", Pinned: true, TargetWait: 30 * time.Second,
		WorkersPerReplica: 4, StartupTime: 45 * time.Second, MaxWorkers: 40, Metric: pool.BacklogSeconds, Target: 2.5,
	}, p)

	p, err = pool.Parse(nil, nil)
	require.NoError(t, err)
	expected := pool.Default()
	expected.QueuesOmitted = true
	assert.Equal(t, expected, p)
}

func TestWhatUsersType(t *testing.T) {
	for _, c := range []struct {
		key, clean string
		typed      []string
	}{
		{"queues", "high,default", []string{
			" high , default ", "high,default,", "high,,default,high", "{high},{default}", "high\ndefault\n", "high,\r\ndefault",
			"[high, default]", `["high","default"]`, `--queue="high,default"`,
		}},
		{"targetWait", "30s", []string{"30", " 30s\n", "30 s", "30S", "30sec", "30 seconds", "0.5m", "30.0", "30000ms"}},
		{"targetWait", "1h30m", []string{"90m", "90 min", "1 hour 30 minutes", "1.5 hrs", "5400"}},
		{"startupTime", "0s", []string{"0"}},
		{"workersPerReplica", "4", []string{" 4", "4.0", "04"}},
		{"maxWorkers", "1000000", []string{"1e+06"}},
		{"includeRunning", "false", []string{"False", "no", "0", "OFF"}},
		{"downstreamLimit", "observe", []string{"Observe"}},
	} {
		for _, typed := range c.typed {
			p, err := pool.Parse(values{c.key: typed}, nil)
			require.NoError(t, err, typed)
			assert.Equal(t, c.clean, p.Settings()[c.key], "%s: %q", c.key, typed)
		}
	}
}

func TestEmptyValuesAreUnsetButAnEmptyPrefixIsAPrefix(t *testing.T) {
	p, err := pool.Parse(values{"targetWait": "", "maxWorkers": " ", "pool": "", "target": "", "prefix": ""}, nil)
	require.NoError(t, err)
	want := pool.Default()
	want.Pinned = true
	want.QueuesOmitted = true
	assert.Equal(t, want, p)
}

func TestMistakes(t *testing.T) {
	const duration = `want a duration from 100ms to 168h, such as 30s or 5m`
	for _, c := range []struct {
		values values
		want   string
	}{
		{values{"queue": "mail"}, `unknown setting "queue" (did you mean "queues"?)`},
		{values{"TARGET_WAIT": "5"}, `unknown setting "TARGET_WAIT" (did you mean "targetWait"?)`},
		{values{"scalerAdress": "x"}, `unknown setting "scalerAdress" (did you mean "scalerAddress"?)`},
		{values{"queueFromEnv": "mail"}, `unknown setting "queueFromEnv" (did you mean "queuesFromEnv"?)`},
		{values{"queues": " , "}, `"queues": got ",", want queue names in priority order, such as high,default`},
		{values{"targetWait": "soon"}, `"targetWait": got "soon", ` + duration},
		{values{"targetWait": "-5s"}, `"targetWait": got "-5s", ` + duration},
		{values{"targetWait": "0"}, `"targetWait": got "0", ` + duration},
		{values{"targetWait": "1,5"}, `"targetWait": got "1,5", ` + duration},
		{values{"startupTime": "2h"}, `"startupTime": got "2h", want a duration from 0s to 1h, such as 30s or 5m`},
		{values{"maxWorkers": "0"}, `"maxWorkers": got "0", want a whole number from 1 to 1000000`},
		{values{"metric": "wait", "target": "5"}, `"metric": got "wait", want one of ["workers" "jobs" "backlogSeconds"]`},
		{values{"metric": "jobs"}, `"target" is missing: metric jobs needs the amount that one replica takes`},
		{values{"metric": "jobs", "target": "NaN"}, `"target": got "NaN", want a number from 0.001 to 1000000000`},
		{values{"target": "5"}, `"target" needs "metric" to be jobs or backlogSeconds (did you mean "targetWait" or "workersPerReplica"?)`},
		{values{"pool": "mial"}, `"pool": no pool is named "mial" (did you mean "mail"?)`},
		{values{"pool": "mail", "queues": "a"}, `"pool" and "queues" both say which queues to serve: keep one`},
		{values{"pool": "mail", "metric": "backlogSeconds"}, `"target" is missing: metric backlogSeconds needs the amount that one replica takes`},
		{
			values{"workersPerReplica": "2.5", "includeRunning": "maybe", "prefx": "a"},
			`"includeRunning": got "maybe", want true or false; unknown setting "prefx" (did you mean "prefix"?); ` +
				`"workersPerReplica": got "2.5", want a whole number from 1 to 1000000`,
		},
	} {
		_, err := pool.ParseTrigger(c.values, namedPools(t))
		assert.EqualError(t, err, c.want)
	}
}

func TestLimits(t *testing.T) {
	_, err := pool.Parse(values{"queues": names("q%d", pool.MaxQueues-pool.MaxGlobs) + "," + names("t%d.*", pool.MaxGlobs)}, nil)
	require.NoError(t, err)

	many := values{}
	for i := range pool.MaxSettings + 1 {
		many[fmt.Sprint(i, "FromEnv")] = ""
	}
	for want, v := range map[string]values{
		"at most 500 names":             {"queues": names("q%d", pool.MaxQueues+1)},
		"32 may be globs":               {"queues": names("q%d*", pool.MaxGlobs+1)},
		"at most 255 bytes":             {"prefix": strings.Repeat("p", pool.MaxNameBytes+1)},
		"bytes, and the limit is 65536": {"queues": strings.Repeat("a,", pool.MaxValueBytes)},
		"unknown setting":               {strings.Repeat("k", 1<<20): ""},
		"65 settings":                   many,
	} {
		_, err := pool.ParseTrigger(v, nil)
		require.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 200, "an error does not repeat a long input")
	}
}

func TestTriggerKeysThatAreKEDAs(t *testing.T) {
	metadata := values{
		"scalerAddress": "exporter:10191", "enableTLS": "true", "unsafeSsl": "false", "passwordFromEnv": "hunter2",
		"queues": "default", "queuesFromEnv": "high,low", "maxWorkersFromEnv": "9", "targetWait": "5s",
	}
	p, err := pool.ParseTrigger(metadata, nil)
	require.NoError(t, err)
	assert.Equal(t, values{"queues": "high,low", "maxWorkers": "9", "targetWait": "5s"}, p.Settings())

	_, err = pool.Parse(values{"scalerAddress": "exporter:10191"}, nil)
	assert.ErrorContains(t, err, "unknown setting", "only triggers have them")
}

func TestNamedPools(t *testing.T) {
	named := namedPools(t)
	p, err := pool.Parse(values{"pool": "mail", "maxWorkers": "2", "metric": "workers"}, named)
	require.NoError(t, err)
	assert.Equal(t, "mail", p.Name)
	assert.Equal(t, values{"queues": "mail:eu,mail:us", "maxWorkers": "2"}, p.Settings())
	assert.Equal(t, namedPools(t), named)

	_, err = pool.Parse(values{"pool": "mail"}, nil)
	require.EqualError(t, err, `"pool": no pool is named "mail" (the config file names no pools)`)

	_, err = pool.ParseNamed("shop/mail", values{"pool": "mail", "maxWorkers": "many"})
	var mistakes pool.SettingErrors
	require.ErrorAs(t, err, &mistakes)
	assert.Len(t, mistakes, 3)
}

func TestMatch(t *testing.T) {
	assert.True(t, pool.Match("tenant.*.tasks", "tenant.7.tasks"))
	assert.True(t, pool.Match("*", ""))
	assert.True(t, pool.Match("a[1]?", "a[1]?"))
	assert.False(t, pool.Match("ab*ba", "aba"))
	assert.False(t, pool.Match("mail", "mails"))
}

func TestDocsListEverySettingWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/pools.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Settings\n")
	section, _, _ = strings.Cut(section, "\n## ")

	var keys []string
	defaults := values{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (?:`(\\w+)`)?").FindAllStringSubmatch(section, -1) {
		if keys = append(keys, row[1]); row[2] != "" {
			defaults[row[1]] = row[2]
		}
	}
	assert.ElementsMatch(t, pool.Keys(), keys)
	p, err := pool.Parse(defaults, nil)
	require.NoError(t, err)
	require.True(t, p.QueuesOmitted, "the default of queues is the application's")
	p.QueuesOmitted = false
	assert.Equal(t, pool.Default(), p)
}

func FuzzParseTrigger(f *testing.F) {
	f.Add("queues", "high, {default},t.*", "targetWait", "1 min 30 s")
	f.Add("metric", "jobs", "targetFromEnv", "1e3")
	f.Add("pool", "mail", "startupTime", ".5")
	f.Add("queue\xffFromEnv", "", "maxWorkers", "Inf")
	named := namedPools(f)
	f.Fuzz(func(t *testing.T, key1, value1, key2, value2 string) {
		p, err := pool.ParseTrigger(values{key1: value1, key2: value2}, named)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			require.Less(t, len(err.Error()), 1500)
			return
		}
		require.NotEmpty(t, p.Queues)
		require.NotContains(t, p.Queues, "")
		require.GreaterOrEqual(t, p.PerReplica(), 0.001)
		require.GreaterOrEqual(t, min(p.TargetWait, p.StartupTime), time.Duration(0))

		p.Queues, p.Name = []string{"default"}, ""
		p.QueuesOmitted = false
		again, err := pool.Parse(p.Settings(), nil)
		require.NoError(t, err)
		require.Equal(t, p, again)
	})
}
