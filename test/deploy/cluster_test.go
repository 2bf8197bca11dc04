package deploy

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kubeenv"
)

const (
	apiService   = "v1beta1.external.metrics.k8s.io"
	appsPassword = "applications-password"
)

// site is a control plane, and an application's Redis.
type site struct {
	*kubeenv.Cluster
	t     *testing.T
	redis *testenv.Redis
}

func TestChartOnKubernetes(t *testing.T) {
	t.Parallel()
	s := site{kubeenv.Start(t), t, testenv.StartRedis(t, "--requirepass", appsPassword)}
	s.redis.AddLeastUser("exporter", readerPassword)
	s.redis.Queue("default").Push(400, testenv.Job{})

	// The servers belong to t, and only it may fail for them, so these are steps and not subtests.
	s.define("monitoring.coreos.com/v1", "ServiceMonitor", "PrometheusRule")
	s.define("cert-manager.io/v1", "Issuer", "Certificate")
	s.checkEveryModeApplies()
	s.checkTheQuickStartAnswersKEDA()
	s.checkGRPCNeedsAClientCertificate()
	s.checkTheAdapterServesTheHPA()
	s.checkKEDAKeepsItsAPIService()
	s.checkTheExamplesApply()
}

// define stands in for an operator's CRDs. It accepts any fields.
func (s site) define(apiVersion string, kinds ...string) {
	group, version, _ := strings.Cut(apiVersion, "/")
	var manifests strings.Builder
	for _, kind := range kinds {
		fmt.Fprintf(&manifests, `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[3]s}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, strings.ToLower(kind)+"s", group, kind, version)
	}
	s.Apply(manifests.String())
	testenv.Until(s.t, apiVersion, func() error {
		var served tree
		if err := s.Get("/apis/"+apiVersion, &served.value); err != nil {
			return err
		}
		return expect(len(served.at("resources").items()) == len(kinds), "got %v", served)
	})
}

// addNamespace makes one that admits only restricted pods, with the application's Secret and the reader's.
func (s site) addNamespace(name string) {
	s.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: v1
kind: Secret
metadata: {name: app-env, namespace: %[1]s}
stringData: {APP_NAME: Laravel, APP_KEY: applications-key, STRIPE_SECRET: other, REDIS_HOST: 127.0.0.1, REDIS_PORT: "%[2]d", REDIS_PASSWORD: %[3]s}
---
apiVersion: v1
kind: Secret
metadata: {name: exporter-redis, namespace: %[1]s}
stringData: {password: %[4]s}
`, name, s.redis.Port, appsPassword, readerPassword))
}

func (s site) install(namespace string, args ...string) []string {
	return append([]string{"install", program, chart, "--kubeconfig=" + s.Kubeconfig, "--namespace=" + namespace}, args...)
}

func (s site) checkEveryModeApplies() {
	manifests := []string{read(s.t, "deploy/kubernetes/exporter.yaml"), stdout(s.t, helmTemplate(s.t,
		"--set=adapter.enabled=true,adapter.tls.type=existingSecret,adapter.tls.existingSecret=tls", "--set-file=adapter.tls.caBundle="+s.PKI.CAFile))}
	for _, values := range modes(s.t) {
		manifests = append(manifests, stdout(s.t, helmTemplate(s.t, "--values="+values)))
	}
	for _, rendered := range manifests {
		assert.NotContains(s.t, rendered, "insecureSkipTLSVerify")
		assert.NotContains(s.t, s.Apply(rendered, "--dry-run=server"), "Warning")
	}
}

func (s site) checkTheQuickStartAnswersKEDA() {
	t := s.t
	s.addNamespace("quick")
	command := capture(t, `(?s)\nhelm install (.*?[^\\])\n`, read(t, "docs/kubernetes.md"))
	var settings []string
	for _, setting := range captures(`--set (\S+)`, command) {
		if strings.HasPrefix(setting, "redis.url=") {
			setting = "redis.url=redis://" + s.redis.Addr
		}
		settings = append(settings, "--set="+setting)
	}
	assert.NotContains(t, stdout(t, helm(t, s.install("quick", settings...)...)), "WARNING")

	pod := startPod(t, s.Cluster, "quick", map[string]string{})
	assert.ElementsMatch(t, []string{"APP_NAME=Laravel", "REDIS_HOST=127.0.0.1", fmt.Sprint("REDIS_PORT=", s.redis.Port)}, pod.env)
	waitForExampleAnswers(t, pod, "default")
	assert.NoError(t, pod.Stop())

	// An idle application is at zero for a pod that has never seen a job.
	s.redis.Queue("default").Clear()
	pod = startPod(t, s.Cluster, "quick", map[string]string{})
	waitForExampleAnswers(t, pod, "")
	s.redis.Queue("default").Push(400, testenv.Job{})
	waitForExampleAnswers(t, pod, "default")
	assert.Empty(t, s.redis.ListACLRefusals(), "the read-only user lacks a right")
	assert.NoError(t, pod.Stop())
}

// waitForExampleAnswers expects demand from exactly those examples that serve busyQueue.
func waitForExampleAnswers(t *testing.T, pod *pod, busyQueue string) {
	keda := kedaenv.Dial(t, pod.addrs["grpc"])
	for _, path := range examples(t) {
		for _, metadata := range (tree{values(documents(t, read(t, path)))}).having("scalerAddress") {
			var pairs []string
			for key, value := range metadata.textFields() {
				pairs = append(pairs, key, value)
			}
			waits := busyQueue != "" && strings.Contains(metadata.at("queues").text(), busyQueue)
			keda.Trigger("worker", pairs...).Until("an answer for "+path, func(r kedaenv.Reading) bool {
				return r.Active == waits && (r.Replicas() > 0) == waits
			})
		}
	}
}

func (s site) checkGRPCNeedsAClientCertificate() {
	t := s.t
	const host = program + ".tls.svc"
	s.addNamespace("tls")
	pki := testenv.NewPKI(t)
	serving := pki.Issue(host)
	s.Kubectl("create", "secret", "generic", "scaler-tls", "--namespace=tls",
		"--from-file=tls.crt="+serving.CertFile, "--from-file=tls.key="+serving.KeyFile, "--from-file=ca.crt="+pki.CAFile)
	testenv.Run(t, helm(t, s.install("tls", mode("keda-tls"), "--set=redis.url=redis://"+s.redis.Addr)...))
	pod := startPod(t, s.Cluster, "tls", map[string]string{})

	ask := func(certificates ...tls.Certificate) error {
		secure := credentials.NewTLS(&tls.Config{RootCAs: pki.Pool, ServerName: host, Certificates: certificates})
		conn, err := grpc.NewClient(pod.addrs["grpc"], grpc.WithTransportCredentials(secure), grpc.WithNoProxy())
		require.NoError(t, err)
		defer conn.Close()
		_, err = pb.NewExternalScalerClient(conn).IsActive(t.Context(), &pb.ScaledObjectRef{})
		return err
	}
	keda := pki.Issue("keda").Certificate
	pod.Until("an answer over TLS", func() error { return ask(keda) })
	assert.Error(t, ask())
	assert.NoError(t, pod.Stop())
}

func (s site) checkTheAdapterServesTheHPA() {
	t := s.t
	s.addNamespace("hpa")
	selectors := selectorsInExamplesAndDocs(t)
	args := []string{"--namespace=hpa", mode("adapter"), "--kubeconfig=" + s.Kubeconfig, "--dry-run=server", "--take-ownership"}
	for _, name := range captures(`pool=([\w.-]+)`, strings.Join(selectors, " ")) {
		args = append(args, "--set=config.pools."+name+".queues=default")
	}
	objects := documents(t, stdout(t, helmTemplate(t, args...)))

	// No node runs the pod, so the Service must lead to loopback.
	addr := testenv.Addr(t)
	_, port, _ := net.SplitHostPort(addr)
	ofKind(objects, "Service").value.(map[string]any)["spec"] = map[string]any{"type": "ExternalName", "externalName": "127.0.0.1"}
	ofKind(objects, "APIService").at("spec.service").value.(map[string]any)["port"] = number(t, port)
	s.Apply(asList(t, objects))
	pod := startPod(t, s.Cluster, "hpa", map[string]string{"https": addr})

	for _, selector := range selectors {
		pod.Until("an answer for "+selector, func() error {
			_, err := s.ExternalMetric("hpa", "laravel_queue_workers_needed", selector)
			return err
		})
	}
	s.Apply(read(t, "deploy/kubernetes/examples/hpa.yaml"))
	s.UntilReplicas("default", "worker", 2, 50)

	account := s.ServiceAccount("hpa", program)
	for _, path := range []string{"/api/v1/namespaces/hpa/secrets", "/api/v1/namespaces/hpa/pods", "/apis/apps/v1/deployments"} {
		var refused *kubeenv.StatusError
		require.ErrorAs(t, account.Get(path, nil), &refused, path)
		assert.Equal(t, http.StatusForbidden, refused.Code, path)
	}

	upgraded := documents(t, stdout(t, helmTemplate(t, args...)))
	assert.Equal(t, ofKind(objects, "Secret"), ofKind(upgraded, "Secret"), "an upgrade keeps the certificate")
	s.Kubectl("delete", "apiservice/"+apiService, "hpa/worker")
	assert.NoError(t, pod.Stop())
}

func (s site) checkKEDAKeepsItsAPIService() {
	s.Apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: ` + apiService + `}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: keda-operator-metrics-apiserver, namespace: keda}
`)
	said := refusal(s.t, helm(s.t, s.install("default", mode("adapter"), "--take-ownership")...))
	assert.Contains(s.t, said, "belongs to keda-operator-metrics-apiserver.keda.svc")
	owner := fetch(s.t, s.Cluster, "/apis/apiregistration.k8s.io/v1/apiservices/"+apiService).at("spec.service.namespace")
	assert.Equal(s.t, "keda", owner.value)
	s.Kubectl("delete", "apiservice/"+apiService)
}

func (s site) checkTheExamplesApply() {
	s.define("keda.sh/v1alpha1", "ScaledObject", "ScaledJob")
	var objects []tree
	for _, path := range examples(s.t) {
		objects = append(objects, documents(s.t, read(s.t, path))...)
	}
	job := map[string]any{
		"apiVersion": "batch/v1", "kind": "Job", "metadata": map[string]any{"name": "import"},
		"spec": ofKind(objects, "ScaledJob").at("spec.jobTargetRef").value,
	}
	assert.NotContains(s.t, s.Apply(asList(s.t, append(objects, tree{job})), "--dry-run=server"), "Warning")
}
