package deploy

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestUnpackedArchiveRuns(t *testing.T) {
	t.Parallel()
	testenv.RequireTools(t, "helm")
	const version = "v1.2.3"
	dist := testenv.Dir(t)
	// With -trimpath, every dependency would be compiled again.
	testenv.Run(t, testenv.Command(t, "make", "-C", testenv.Root(t), "dist",
		"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "DIST="+dist, "DIST_FLAGS=", "VERSION="+version))

	name := program + "-" + version + "." + runtime.GOOS + "-" + runtime.GOARCH
	archive, packaged := filepath.Join(dist, name+".tar.gz"), filepath.Join(dist, program+"-1.2.3.tgz")
	var sums strings.Builder
	for _, path := range []string{archive, packaged} {
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256([]byte(read(t, path))), filepath.Base(path))
	}
	assert.Equal(t, sums.String(), read(t, filepath.Join(dist, "sha256sums.txt")))

	testenv.Run(t, testenv.Command(t, "tar", "-xzf", archive, "-C", dist))
	checkRuns(t, filepath.Join(dist, name, program), version)
	for _, shipped := range []string{packaged, filepath.Join(dist, name, chart)} {
		objects := documents(t, stdout(t, helm(t, "template", program, shipped, mode("monitoring"))))
		assert.NotEmpty(t, ofKind(objects, "PrometheusRule").at("spec.groups").items(), shipped)
		image := ofKind(objects, "Deployment").at("spec.template.spec.containers.0.image").text()
		assert.True(t, shipped != packaged || image == program+":"+version, image)
	}
}

func TestBinaryInstalledFromAFreshCloneRuns(t *testing.T) {
	t.Parallel()
	clone, bin := testenv.Dir(t), testenv.Dir(t)
	testenv.Run(t, testenv.Command(t, "git", "clone", "--quiet", testenv.Root(t), clone))
	commit := strings.TrimSpace(stdout(t, testenv.Command(t, "git", "-C", clone, "describe", "--tags", "--always")))
	install := testenv.Command(t, "make", "-C", clone, "install", "GOBIN="+bin)
	install.Env = append(os.Environ(), "MAKEFLAGS=")
	testenv.Run(t, install)
	require.NoError(t, os.RemoveAll(clone))
	checkRuns(t, filepath.Join(bin, program), commit)
}

// checkRuns runs a binary from an empty directory.
func checkRuns(t *testing.T, binary, version string) {
	info, err := buildinfo.ReadFile(binary)
	require.NoError(t, err)
	assert.Contains(t, info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})
	command := func(args ...string) *exec.Cmd {
		cmd := testenv.ExporterCommand(t, nil, args...)
		cmd.Path = binary
		return cmd
	}
	revision := strings.TrimSpace(stdout(t, testenv.Command(t, "git", "rev-parse", "HEAD")))
	said := testenv.Run(t, command("--version"))
	assert.Contains(t, said, "version "+version+" ")
	assert.Contains(t, said, revision)

	redis := testenv.StartRedis(t)
	redis.Queue("default").Push(3, testenv.Job{})
	for _, args := range [][]string{{"demo"}, {"serve", "--redis.url=" + redis.URL()}} {
		addr := testenv.Addr(t)
		process := testenv.Start(t, command(append(args, "--web.listen-address="+addr)...))
		var metrics testenv.Metrics
		process.Until(args[0]+" to export jobs", func() (err error) {
			metrics, err = testenv.Scrape("http://" + addr + "/metrics")
			jobs, _ := metrics.Value("laravel_queue_jobs")
			return expect(jobs > 0, "it has none: %v", err)
		})
		assert.Len(t, metrics.Select("laravel_queue_exporter_build_info", "version", version, "revision", revision), 1)
		page, err := testenv.Get("http://" + addr + "/")
		assert.NoError(t, err)
		assert.Contains(t, page, "<html")
		assert.NoError(t, process.Stop())
	}
}

func TestDockerfileAgreesWithTheModuleAndTheChart(t *testing.T) {
	t.Parallel()
	dockerfile := read(t, "Dockerfile")
	assert.Equal(t, capture(t, `(?m)^go (\d+\.\d+)`, read(t, "go.mod")), capture(t, `golang:(\S+)`, dockerfile))
	user := documents(t, read(t, chart+"/values.yaml"))[0].at("podSecurityContext.runAsUser").text()
	assert.Equal(t, user, capture(t, `USER ([1-9]\d*)`, dockerfile))

	addr := testenv.Addr(t)
	listen := capture(t, `ENV (\w+)=:10190`, dockerfile)
	testenv.Start(t, testenv.ExporterCommand(t, []string{listen + "=" + addr})).UntilListening(addr)
}
