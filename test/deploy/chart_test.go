package deploy

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const chart = "deploy/helm/" + program

// helm knows no cluster but one that its arguments name.
func helm(t *testing.T, args ...string) *exec.Cmd {
	cmd := testenv.Command(t, "helm", args...)
	cmd.Dir = testenv.Root(t)
	cmd.Env = []string{"HOME=" + testenv.Dir(t)}
	return cmd
}

// stdout runs a command that must succeed, and leaves out its warnings.
func stdout(t *testing.T, cmd *exec.Cmd) string {
	var output strings.Builder
	cmd.Stdout = &output
	testenv.Run(t, cmd)
	return output.String()
}

// refusal runs a command that must fail, and returns what it said.
func refusal(t *testing.T, cmd *exec.Cmd) string {
	process := testenv.Start(t, cmd)
	require.Error(t, process.Wait(), "%q", cmd.Args)
	return process.Output()
}

func helmTemplate(t *testing.T, args ...string) *exec.Cmd {
	return helm(t, append([]string{"template", program, chart}, args...)...)
}

func mode(name string) string { return "--values=" + chart + "/ci/" + name + "-values.yaml" }

func modes(t *testing.T) []string { return glob(t, chart+"/ci/*-values.yaml") }

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	testenv.Run(t, helm(t, "lint", "--strict", chart))
	for _, values := range modes(t) {
		testenv.Run(t, helm(t, "lint", "--strict", chart, "--values="+values))
	}
}

func TestChartDefaultsAreSafe(t *testing.T) {
	t.Parallel()
	rendered := stdout(t, helmTemplate(t, mode("keda")))
	objects := documents(t, rendered)
	var kinds []string
	for _, object := range objects {
		kinds = append(kinds, object.at("kind").text())
	}
	assert.ElementsMatch(t, []string{"Deployment", "Service", "ServiceAccount", "PodDisruptionBudget", "NetworkPolicy"}, kinds)
	assert.NotContains(t, rendered, "APP_KEY")
	assert.NotContains(t, rendered, "envFrom")

	deployment := ofKind(objects, "Deployment").at("spec")
	assert.Equal(t, 2, deployment.at("replicas").value)
	assert.Equal(t, "kubernetes.io/hostname", deployment.at("template.spec.topologySpreadConstraints.0.topologyKey").value)
	assert.Equal(t, false, deployment.at("template.spec.automountServiceAccountToken").value)
	assert.Equal(t, true, deployment.at("template.spec.containers.0.securityContext.readOnlyRootFilesystem").value)
	assert.Equal(t, deployment.at("selector"), ofKind(objects, "PodDisruptionBudget").at("spec.selector"))
	assert.Equal(t, deployment.at("selector"), ofKind(objects, "NetworkPolicy").at("spec.podSelector"))
}

func TestNetworkPolicyAdmitsOnlyKEDAToGRPC(t *testing.T) {
	t.Parallel()
	grpcRules := func(args ...string) (rules []tree) {
		for _, rule := range ofKind(documents(t, stdout(t, helmTemplate(t, args...))), "NetworkPolicy").at("spec.ingress").items() {
			require.Len(t, rule.at("ports").items(), 1, "a rule without ports opens them all")
			if rule.at("ports.0.port").value == 10191 {
				rules = append(rules, rule.at("from"))
			}
		}
		return rules
	}
	assert.Equal(t, documents(t, `
- namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}
  podSelector: {matchLabels: {app: keda-operator}}`), grpcRules())
	assert.Empty(t, grpcRules("--set-json=networkPolicy.kedaFrom=[]"), "a rule without peers admits everyone")
}

func TestChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ args, says string }{
		{"--set=laravel.extraKeys={APP_KEY}", "remove APP_KEY"},
		{"--set=laravel.env.APP_KEY=x", "remove APP_KEY"},
		{"--set=extraEnv[0].name=KEY,extraEnv[0].valueFrom.secretKeyRef.key=APP_KEY", "remove APP_KEY"},
		{"--set=redis.url=redis://:secret@redis", "redis.existingSecret"},
		{"--set=replicas=3", "replicas"},
		{"--set=replicaCount=0", "replicaCount"},
		{"--set=keda.tls.requireClientCertificate=true", "needs keda.tls.existingSecret"},
		{"--set=adapter.enabled=true,adapter.tls.type=existingSecret,adapter.tls.existingSecret=tls", "caBundle"},
		{"--set=adapter.enabled=true --api-versions=keda.sh/v1alpha1", "KEDA needs the external metrics API"},
	} {
		assert.Contains(t, refusal(t, helmTemplate(t, strings.Fields(c.args)...)), c.says)
	}
}

func TestChartShipsTheRepositorysRulesAndDashboards(t *testing.T) {
	t.Parallel()
	objects := documents(t, stdout(t, helmTemplate(t, "--set=prometheusRule.enabled=true,dashboards.enabled=true")))
	assert.Equal(t, documents(t, read(t, "alerts/laravel-queue.rules.yml"))[0], ofKind(objects, "PrometheusRule").at("spec"))
	shipped := ofKind(objects, "ConfigMap").at("data").textFields()
	dashboards := glob(t, "dashboards/*.json")
	assert.Len(t, shipped, len(dashboards))
	for _, path := range dashboards {
		assert.JSONEq(t, read(t, path), shipped["laravel-queue-"+filepath.Base(path)], path)
	}
}

func TestPlainManifestsAreTheCharts(t *testing.T) {
	t.Parallel()
	testenv.RequireTools(t, "helm")
	fresh := filepath.Join(testenv.Dir(t), "exporter.yaml")
	testenv.Run(t, testenv.Command(t, "make", "-C", testenv.Root(t), "manifests", "MANIFESTS="+fresh))
	assert.Equal(t, read(t, fresh), read(t, "deploy/kubernetes/exporter.yaml"), "run `make manifests`")
}
