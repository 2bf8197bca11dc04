package deploy

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/sim"
)

func examples(t *testing.T) []string { return glob(t, "deploy/kubernetes/examples/*.yaml") }

func values(trees []tree) (values []any) {
	for _, n := range trees {
		values = append(values, n.value)
	}
	return values
}

func asList(t *testing.T, objects []tree) string {
	text, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": values(objects)})
	require.NoError(t, err)
	return string(text)
}

// yamlInExamplesAndDocs returns, by file, every example, every YAML block, and every selector in a line of text.
func yamlInExamplesAndDocs(t *testing.T) map[string]tree {
	found := map[string]tree{}
	for _, path := range examples(t) {
		found[path] = tree{values(documents(t, read(t, path)))}
	}
	for _, path := range append(glob(t, "docs/*.md"), glob(t, "*.md")...) {
		page := read(t, path)
		var trees []tree
		for _, block := range captures("(?s)```ya?ml\n(.*?)```", page) {
			trees = append(trees, documents(t, block)...)
		}
		for _, selector := range captures("`(match(?:Labels|Expressions): [^`]*)`", page) {
			trees = append(trees, documents(t, "metric: {selector: {"+selector+"}}")...)
		}
		found[path] = tree{values(trees)}
	}
	return found
}

// selectorsInExamplesAndDocs writes them as the HPA sends them.
func selectorsInExamplesAndDocs(t *testing.T) (selectors []string) {
	for _, file := range yamlInExamplesAndDocs(t) {
		for _, source := range file.having("metric") {
			var terms []string
			for key, value := range source.at("metric.selector.matchLabels").textFields() {
				terms = append(terms, key+"="+value)
			}
			for _, e := range source.at("metric.selector.matchExpressions").items() {
				terms = append(terms, e.at("key").text()+" "+strings.ToLower(e.at("operator").text())+" ("+strings.Join(e.at("values").texts(), ",")+")")
			}
			if len(terms) > 0 {
				selectors = append(selectors, strings.Join(terms, ","))
			}
		}
	}
	require.GreaterOrEqual(t, len(selectors), 5)
	return selectors
}

func TestEveryTriggerParses(t *testing.T) {
	t.Parallel()
	triggers := 0
	for path, file := range yamlInExamplesAndDocs(t) {
		for _, metadata := range file.having("scalerAddress") {
			for key, field := range metadata.fields() {
				assert.IsType(t, "", field.value, "%s: KEDA takes %s only as a string", path, key)
			}
			_, err := pool.ParseTrigger(metadata.textFields(), map[string]pool.Pool{metadata.at("pool").text(): pool.Default()})
			assert.NoError(t, err, path)
			triggers++
		}
	}
	assert.GreaterOrEqual(t, triggers, len(examples(t)))
}

// workload is the pod of an example.
type workload struct {
	pod                        tree
	command, env               []string
	timeout, retryAfter, grace float64
}

func workloadOf(t *testing.T, path string) workload {
	text := read(t, path)
	pod := tree{values(documents(t, text))}.having("containers")[0]
	w := workload{pod: pod, command: pod.at("containers.0.command").texts(), grace: number(t, pod.at("terminationGracePeriodSeconds").text())}
	for _, variable := range pod.at("containers.0.env").items() {
		w.env = append(w.env, variable.at("name").text()+"="+variable.at("value").text())
	}
	w.timeout = number(t, capture(t, `(?:--timeout=|'timeout' => )(\d+)`, text))
	w.retryAfter = number(t, capture(t, `REDIS_QUEUE_RETRY_AFTER=(\d+)`, strings.Join(w.env, " ")))
	return w
}

func TestExamplesLetAJobFinish(t *testing.T) {
	t.Parallel()
	for _, path := range examples(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			w := workloadOf(t, path)
			assert.Greater(t, w.timeout, 120.0)
			assert.Greater(t, w.retryAfter, w.timeout)
			assert.Greater(t, w.grace, w.timeout)
			assert.Equal(t, []string{"php", "artisan"}, w.command[:2], "a shell would keep the signal")
			assert.Empty(t, w.pod.having("lifecycle"), "a pod is stopped by the signal alone")
			assert.NotRegexp(t, `horizon:terminate|queue:restart`, read(t, path), "these set the restart key that all workers share")
			assert.NotRegexp(t, `APP_NAME|PREFIX`, strings.Join(w.env, " "), "all pods share their prefixes")
		})
	}
}

func TestScaledObjectTimingSuitsItsMinimum(t *testing.T) {
	t.Parallel()
	// With Linux's default tcp_retries2, KEDA's call to a lost node fails after this many seconds.
	const tcpTimeoutSeconds = 925
	objectCount := 0
	for path, file := range yamlInExamplesAndDocs(t) {
		for _, spec := range file.having("maxReplicaCount") {
			if spec.at("scaleTargetRef").value == nil {
				continue
			}
			objectCount++
			if minimum, _ := spec.at("minReplicaCount").value.(int); minimum == 0 {
				assert.Greater(t, spec.at("cooldownPeriod").value, tcpTimeoutSeconds, "%s: KEDA scales to 0 after a call that outlasts the cooldown", path)
				continue
			}
			assert.Nil(t, spec.at("pollingInterval").value, "%s: KEDA's webhook warns about it", path)
			assert.Nil(t, spec.at("cooldownPeriod").value, "%s: KEDA's webhook warns about it", path)
		}
	}
	assert.GreaterOrEqual(t, objectCount, 5)
}

func TestExamplesScaleAsTheBenchmarkAssumes(t *testing.T) {
	t.Parallel()
	service := ofKind(documents(t, read(t, "deploy/kubernetes/exporter.yaml")), "Service")
	address := service.at("metadata.name").text() + "." + service.at("metadata.namespace").text() + ".svc:" + service.at("spec.ports.1.port").text()
	for _, path := range examples(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			objects := documents(t, read(t, path))
			scaler := objects[len(objects)-1]
			spec := scaler.at("spec")
			ceiling := number(t, spec.at("maxReplicaCount").text()+spec.at("maxReplicas").text())
			for _, trigger := range spec.having("scalerAddress") {
				assert.Equal(t, address, trigger.at("scalerAddress").value)
				if command := workloadOf(t, path).command; slices.Contains(command, "queue:work") {
					assert.Contains(t, command, "--queue="+trigger.at("queues").text())
				}
			}
			switch scaler.at("kind").value {
			case "ScaledJob":
				assert.Contains(t, workloadOf(t, path).command, "--stop-when-empty")
				assert.Equal(t, "gradual", spec.at("rollout.strategy").value)
				assert.Equal(t, spec.at("scalingStrategy.strategy").value == "default", spec.at("triggers.0.metadata.includeRunning").value == "true")
				return
			case "ScaledObject":
				assert.Positive(t, spec.at("fallback.replicas").value)
				assert.Equal(t, "currentReplicasIfHigher", spec.at("fallback.behavior").value)
			}
			assert.Equal(t, objects[0].at("metadata.name"), spec.at("scaleTargetRef.name"))
			assert.Nil(t, objects[0].at("spec.replicas").value)
			behavior := spec.having("scaleDown")[0]
			expectedWindow := sim.DefaultSetup().Window
			if len(spec.at("triggers").items()) > 1 {
				expectedWindow = 120 // KEDA reopens StreamMetricSpec after up to 60 s
			}
			assert.EqualValues(t, expectedWindow, behavior.at("scaleDown.stabilizationWindowSeconds").value)
			assert.Equal(t, 0, behavior.at("scaleUp.stabilizationWindowSeconds").value)
			assert.Equal(t, map[string]any{"type": "Pods", "value": int(ceiling), "periodSeconds": 15}, behavior.at("scaleUp.policies.0").value)
		})
	}
}
