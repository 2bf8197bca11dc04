package adapter

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

type fakeMonitor struct {
	answer demand.Answer
	err    error
	store  queue.Store

	caller monitor.Caller
	asked  pool.Pool
}

func (m *fakeMonitor) Ask(_ context.Context, caller monitor.Caller, p pool.Pool) (monitor.Report, error) {
	m.caller, m.asked = caller, p
	return monitor.Report{Pool: p, At: noon, Answer: m.answer}, m.err
}

func (*fakeMonitor) NamedPools() map[string]pool.Pool {
	mail, _ := pool.ParseNamed("mail", map[string]string{"queues": "mail:us,mail:eu"})
	return map[string]pool.Pool{"mail": mail}
}

func (m *fakeMonitor) View() queue.View {
	return queue.View{Now: noon, Snapshots: []*queue.Snapshot{{Connection: "redis", Driver: queue.Redis, Store: m.store}}}
}

// get returns the value of the only item, or the error's code and text.
func get(t *testing.T, m *fakeMonitor, metric, selector string) string {
	parsed, err := labels.Parse(selector)
	require.NoError(t, err)
	list, err := metricsProvider{m}.GetExternalMetric(t.Context(), "shop", parsed, provider.ExternalMetricInfo{Metric: metric})
	if err != nil {
		var status *apierrors.StatusError
		require.ErrorAs(t, err, &status)
		return fmt.Sprint(status.ErrStatus.Code, ": ", status.ErrStatus.Message)
	}
	require.Len(t, list.Items, 1)
	assert.Equal(t, metric, list.Items[0].MetricName)
	return list.Items[0].Value.String()
}

func TestEachMetricIsOneItem(t *testing.T) {
	busy := &fakeMonitor{answer: demand.Answer{
		Workers: 9, Runnable: 120, Backlog: 0.0001, Wait: 1e300,
		Oldest: queue.Oldest{Since: noon.Add(-42500 * time.Millisecond), Basis: queue.Measured},
	}}
	idle := &fakeMonitor{answer: demand.Answer{Oldest: queue.Oldest{Basis: queue.Measured}}}
	want := map[string]string{workersNeeded: "9", jobsRunnable: "120", backlogSeconds: "1m", waitSeconds: "1P", oldestJobAge: "42500m"}
	docs, err := os.ReadFile("../docs/hpa.md")
	require.NoError(t, err)

	listed := metricsProvider{}.ListAllExternalMetrics()
	require.Len(t, listed, len(want))
	for _, info := range listed {
		assert.Equal(t, want[info.Metric], get(t, busy, info.Metric, ""))
		assert.Equal(t, "0", get(t, idle, info.Metric, ""))
		assert.Contains(t, string(docs), "| `"+info.Metric+"` |")
	}
}

func TestUnknownIsAnError(t *testing.T) {
	for code, err := range map[int]error{
		http.StatusServiceUnavailable: monitor.ErrUnknown, http.StatusBadRequest: monitor.ErrInvalid,
		http.StatusForbidden: monitor.ErrForbidden, http.StatusTooManyRequests: monitor.ErrLimit,
	} {
		assert.Equal(t, fmt.Sprint(code, ": ", err), get(t, &fakeMonitor{err: err}, workersNeeded, ""))
	}
	assert.Contains(t, get(t, &fakeMonitor{}, oldestJobAge, ""), "503: this store cannot tell how long")
	assert.Contains(t, get(t, &fakeMonitor{}, "laravel_queue_jobs", ""), `404: no external metric is named "laravel_queue_jobs": use one of `+workersNeeded)
}

func TestSelectors(t *testing.T) {
	for selector, want := range map[string]map[string]string{
		"":                                    {"queues": "default"},
		"queue=mail":                          {"queues": "mail"},
		"queues==mail,connection in (redis)":  {"queues": "mail", "connection": "redis"},
		"queue in (low,high),targetWait=30":   {"queues": "high,low", "targetWait": "30s"},
		"pool=mail,maxWorkers=5":              {"queues": "mail:us,mail:eu", "maxWorkers": "5"},
		"prefix=":                             {"queues": "default", "prefix": ""},
		"prefix=laravel_database":             {"queues": "default", "prefix": "laravel_database_"},
		"prefix=other,connection=other-redis": {"queues": "default", "prefix": "other", "connection": "other-redis"},
	} {
		m := &fakeMonitor{store: queue.Store{Prefixes: []string{"laravel_database_", "other-"}}}
		require.Equal(t, "0", get(t, m, workersNeeded, selector))
		assert.Equal(t, want, m.asked.Settings(), selector)
		assert.Equal(t, "shop", m.caller.Namespace)
	}
}

func TestSelectorMistakes(t *testing.T) {
	const bad = "400: metric selector: "
	for selector, want := range map[string]string{
		"queue!=mail":          bad + `"queue": got operator "!=", want matchLabels or In`,
		"queue":                bad + `"queue": got operator "exists", want matchLabels or In`,
		"queue=a,queues=b":     bad + `"queues" is stated twice`,
		"targetWait in (1,2)":  bad + `"targetWait": got 2 values, want one`,
		"metric=jobs,qeue=low": bad + `"metric" belongs in the HPA's own metric name and target, not in the selector; unknown setting "qeue" (did you mean "queues"?)`,
		"prefix=shop":          `400: invalid pool: prefix "shop" could be any of ["shop-" "shop_"]; name a pool in the config file`,
		"prefix=blog":          `503: queue state unknown: Redis has not yet been searched for prefix "blog"`,
	} {
		assert.Equal(t, want, get(t, &fakeMonitor{store: queue.Store{Prefixes: []string{"shop-", "shop_"}}}, workersNeeded, selector))
	}
}

func FuzzParseSelector(f *testing.F) {
	for _, seed := range []string{"queue in (a,b),targetWait=1m30s", "pool=mail,!queue", "maxWorkers>3", "queue in (,),prefix="} {
		f.Add(seed)
	}
	named := new(fakeMonitor).NamedPools()
	f.Fuzz(func(t *testing.T, text string) {
		selector, err := labels.Parse(text)
		if err != nil {
			return // the library refuses it before we see it
		}
		p, err := parseSelector(selector, named)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		require.NotEmpty(t, p.Queues)
		require.NotContains(t, p.Queues, "")
		require.Equal(t, pool.Workers, p.Metric)
	})
}

func TestBadOptionsFailAtOnce(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for want, opts := range map[string]Options{
		"give both a certificate file and a key file": {CertFile: "tls.crt"},
		"needs a kubeconfig file":                     {},
		"missing.yaml":                                {Kubeconfig: "missing.yaml"},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		assert.ErrorContains(t, Serve(t.Context(), listener, opts), want)
	}
}

func TestLibraryChatterIsDebug(t *testing.T) {
	var output bytes.Buffer
	logger := slog.New(libraryLog{slog.NewTextHandler(&output, nil)}).With("a", 1)
	logger.Info("Caches are synced")
	logger.Error("Unable to authenticate\n")
	assert.NotContains(t, output.String(), "Caches")
	assert.Contains(t, output.String(), `level=ERROR msg="Unable to authenticate" a=1`)
}
