package monitoring_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

func blocks(text, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// testAlerts shows that the rules fit the series which the exporter really gives, as promtool's made-up ones cannot.
func (s *site) testAlerts(t *testing.T) {
	troubled := map[string]string{
		"LaravelQueueJobsLate":             `queue="forgotten"`,
		"LaravelQueueBacklogOverTarget":    `queue="default"`,
		"LaravelQueueStalled":              `queue="forgotten"`,
		"LaravelQueueChurning":             `queue="default"`,
		"LaravelQueueFailuresRising":       `queue="default"`,
		"LaravelQueueReservationsExpiring": `queue="default"`,
		"LaravelHorizonAtMaximum":          `queue="default"`,
		"LaravelQueuePoolUnderprovisioned": `pool="default/worker"`,
		"LaravelQueuePoolRefused":          `pool="default/invalid"`,
		"LaravelQueueStoreUnreadable":      `connection="beanstalkd"`,
	}
	for _, r := range rules(t) {
		for _, name := range regexp.MustCompile(`laravel_\w+`).FindAllString(r.Expr, -1) {
			assert.NotEmpty(t, s.prometheus.Query(name), "%s uses %s", r.Alert, name)
		}
		if label, ok := troubled[r.Alert]; ok {
			name, value, _ := strings.Cut(label, "=")
			alerts := s.prometheus.UntilQuery("(" + r.Expr + ") and on (" + name + `) label_replace(vector(1), "` + name + `", ` + value + `, "", "")`)
			assert.Len(t, alerts, 1, "%s: two replicas raise one alert", r.Alert)
		}
	}
}

func (s *site) testDocumentedQueries(t *testing.T) {
	queries := blocks(read(t, "../../docs/alerts.md"), "promql")
	for line := range strings.Lines(read(t, "../../docs/migrating.md")) {
		for i, code := range strings.Split(line, "`") {
			if i%2 == 1 && strings.Contains(code, "laravel_") {
				queries = append(queries, strings.ReplaceAll(code, `\|`, "|"))
			}
		}
	}
	require.Greater(t, len(queries), 40)
	for _, query := range queries {
		s.prometheus.UntilQuery(query)
	}
}

// testDocumentedAPI runs the examples of docs/api.md, and wants each field of their replies to be named there.
func (s *site) testDocumentedAPI(t *testing.T) {
	manual := read(t, "../../docs/api.md")
	examples := blocks(manual, "sh")
	require.Len(t, examples, 4)
	var check func(value any)
	check = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				check(item)
			}
		case map[string]any:
			for key, item := range value {
				assert.True(t, strings.Contains(manual, "`"+key+"`") || strings.Contains(manual, "`"+key+"[]`"), "field %s", key)
				if _, countsByHealth := item.(map[string]any); key != "queues" || !countsByHealth {
					check(item)
				}
			}
		}
	}
	for _, example := range examples {
		reply, err := exec.Command("sh", "-c", strings.ReplaceAll(example, "127.0.0.1:10190", s.replicas[0].Addr)).Output()
		require.NoError(t, err, example)
		var document any
		require.NoError(t, json.Unmarshal(reply, &document))
		check(document)
	}
}

func (s *site) testRunbooks(t *testing.T) {
	db := sqlenv.SQLite(t).NewDatabase(t)
	app := s.redis.App("DB_CONNECTION=sqlite", "DB_DATABASE="+db.Reader.Database, "REDIS_DB=5")
	app.Dispatch(testenv.Batch{Count: 1, Fail: true})
	testenv.Run(t, app.Artisan("queue:work", "--once"))
	require.Zero(t, app.Size("default"))

	tools := testenv.Dir(t)
	require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(tools, "laravel-queue-exporter")))
	// The site's other store is down, and the commands would say so by their status.
	exporter := testenv.StartExporter(t, "--redis.url="+s.redis.URL())
	exporter.UntilReady()
	_, runbooks, _ := strings.Cut(read(t, "../../docs/alerts.md"), "\n## Runbooks\n")
	for line := range strings.Lines(strings.Join(blocks(runbooks, "sh"), "")) {
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir = filepath.Join(testenv.Root(t), "test", "app")
		cmd.Env = append(append(app.Artisan().Env, testenv.AWSEnv("http://"+testenv.Addr(t))...),
			"PATH="+tools+":"+filepath.Dir(testenv.Tool(t, "php"))+":"+os.Getenv("PATH"), "EXPORTER="+exporter.URL, "QUEUE=default")
		out, err := cmd.Output()
		if strings.Contains(line, " doctor ") {
			assert.Contains(t, string(out), "supervisor-missing", line)
			continue
		}
		assert.NoError(t, err, "%s%s", line, out)
		assert.NotEmpty(t, out, line)
	}
	assert.Equal(t, 1, app.Size("default"), "the failed job was put back")
}
