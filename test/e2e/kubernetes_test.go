package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kubeenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web/api"
)

const workersNeeded = "laravel_queue_workers_needed"

// cluster is a control plane whose external metrics API is our adapter.
type cluster struct {
	*kubeenv.Cluster
	adapter  *kubeenv.Adapter
	redis    *testenv.Redis
	app      *testenv.App
	exporter *testenv.Exporter
}

func TestKubernetes(t *testing.T) {
	t.Parallel()
	c := &cluster{Cluster: kubeenv.Start(t)}
	c.adapter = c.NewAdapter()
	c.redis, c.app, c.exporter = startStack(t, c.adapter.Flags...)
	confirmLocation(c.app, c.exporter)
	c.adapter.Register()

	// The servers belong to t, and only it may fail for them, so these are steps and not subtests.
	c.checkOnlyCallersWithRightsAreAnswered(t)
	c.checkTheOutputsAgree(t)
	c.checkTheHPAScalesUpHoldsAndScalesDown(t)
	c.checkNoFileIsWritten(t)
	assert.NoError(t, c.exporter.Stop())
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*kubeenv.StatusError](err); ok {
		return refusal.Code
	}
	return 0
}

func (c *cluster) checkOnlyCallersWithRightsAreAnswered(t *testing.T) {
	c.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: queue-reader, namespace: default}
rules: [{apiGroups: [external.metrics.k8s.io], resources: [laravel_queue_workers_needed], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: queue-reader, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: queue-reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: reader}]
`)
	reader, stranger, account := c.User("reader"), c.User("stranger"), c.ServiceAccount("default", "default")
	for _, client := range []*kubeenv.Client{reader, reader.At(c.adapter.Addr)} {
		testenv.Until(t, "the reader's rights", func() error {
			_, err := client.ExternalMetric("default", workersNeeded, "")
			return err
		})
		_, err := client.ExternalMetric("kube-system", workersNeeded, "")
		assert.Equal(t, http.StatusForbidden, statusOf(err), "in another namespace")
	}
	for _, client := range []*kubeenv.Client{stranger, account, c.Anonymous()} {
		for _, route := range []*kubeenv.Client{client, client.At(c.adapter.Addr)} {
			_, err := route.ExternalMetric("default", workersNeeded, "")
			assert.Equal(t, http.StatusForbidden, statusOf(err), err)
		}
	}
	assert.Equal(t, http.StatusNotFound, statusOf(c.At(c.adapter.Addr).Get("/debug/pprof/", nil)), "profiling is off")
}

func (c *cluster) checkTheOutputsAgree(t *testing.T) {
	c.app.Dispatch(testenv.Batch{Queue: "mail", Count: 300}, testenv.Batch{Queue: "mail", Count: 7, Delay: time.Hour})
	c.exporter.UntilMetric(307, "laravel_queue_jobs", "queue", "mail")
	keda := kedaenv.Dial(t, c.exporter.KEDAAddr)
	jsonAPI, err := api.NewClient(c.exporter.Addr, nil)
	require.NoError(t, err)

	for _, same := range []struct {
		poolMetric, target, external string
		series                       []string
	}{
		{"workers", "", workersNeeded, []string{workersNeeded, "queue", "mail"}},
		{"jobs", "1", "laravel_queue_jobs_runnable", []string{"laravel_queue_jobs", "queue", "mail", "state", "pending"}},
		{"backlogSeconds", "1", "laravel_queue_backlog_seconds", []string{"laravel_queue_backlog_seconds", "queue", "mail"}},
	} {
		// Demand rises as jobs age, so it can change between two of the calls.
		testenv.Until(t, "the outputs to agree on "+same.poolMetric, func() error {
			scraped, _ := c.exporter.Scrape().Value(same.series[0], same.series[1:]...)
			hpa, err := c.ExternalMetric("default", same.external, "queue=mail,prefix=laravel-database")
			require.NoError(t, err)
			scaler := read(t, keda.Trigger("mail", "queues", "mail", "metric", same.poolMetric, "target", same.target)).Value
			pool, err := jsonAPI.Demand(t.Context(), map[string]string{"queues": "mail", "metric": same.poolMetric, "target": same.target})
			require.NoError(t, err)
			if scraped <= 1 || hpa != scraped || scaler != scraped || pool.Demand.Value != scraped {
				return fmt.Errorf("Prometheus %g, HPA %g, KEDA %g, JSON %g", scraped, hpa, scaler, pool.Demand.Value)
			}
			return nil
		})
	}
}

func (c *cluster) checkTheHPAScalesUpHoldsAndScalesDown(t *testing.T) {
	c.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec: {containers: [{name: worker, image: worker}]}
---
` + strings.NewReplacer("WindowSeconds: 30", "WindowSeconds: 0", "maxReplicas: 50", "maxReplicas: 6").Replace(example(t, "hpa.md", "yaml")))
	c.untilHPASays("ValidMetricFound")
	c.UntilReplicas("default", "worker", 1, 1)

	c.app.Dispatch(testenv.Batch{Count: 400})
	c.UntilReplicas("default", "worker", 6, 6)

	c.redis.Do("SAVE")
	c.redis.Kill()
	c.untilHPASays("queue state unknown")
	untilSampled(c.exporter)
	replicas, err := c.Replicas("default", "worker")
	require.NoError(t, err)
	assert.Equal(t, 6, replicas, "an outage holds the replicas")
	c.redis.Restart()

	c.app.StartWorkers(1)
	c.app.UntilAttempts(400)
	c.UntilReplicas("default", "worker", 1, 1)
}

func (c *cluster) untilHPASays(text string) {
	c.exporter.Until("the HPA to say "+text, func() error {
		var hpa struct{ Status struct{ Conditions any } }
		err := c.Get("/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/worker", &hpa)
		if conditions := fmt.Sprint(hpa.Status.Conditions); err == nil && !strings.Contains(conditions, text) {
			return errors.New(conditions)
		}
		return err
	})
}

// checkNoFileIsWritten leaves out the certificate, since the library then makes one.
func (c *cluster) checkNoFileIsWritten(t *testing.T) {
	addr := testenv.Addr(t)
	cmd := testenv.ExporterCommand(t, c.app.Env, "--web.listen-address="+testenv.Addr(t),
		"--adapter.listen-address="+addr, "--adapter.kubeconfig="+c.ServiceAccount("default", "adapter").Kubeconfig)
	exporter := testenv.Start(t, cmd)
	exporter.UntilListening(addr)
	require.ErrorContains(t, c.At(addr).Get("/healthz", nil), "certificate signed by unknown authority")
	require.NoError(t, exporter.Stop())
	files, err := os.ReadDir(cmd.Dir)
	require.NoError(t, err)
	assert.Empty(t, files)
}
