package testenv

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"github.com/stretchr/testify/require"
)

// binaryVariable names a binary that is already built, as `make test` does.
const binaryVariable = "LQE_TEST_BINARY"

// Binary returns the path of the exporter, building it into bin/ if it is out of date.
func Binary(t T) string {
	t.Helper()
	if path := os.Getenv(binaryVariable); path != "" {
		return path
	}
	root := Root(t)
	// Packages are tested side by side, and one link is enough.
	lock, err := os.Open(filepath.Join(root, "cmd"))
	require.NoError(t, err)
	defer lock.Close()
	require.NoError(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	path := filepath.Join(root, "bin", "laravel-queue-exporter")
	build := Command(t, "go", "build", "-buildvcs=false", "-o", path, "./cmd/laravel-queue-exporter")
	build.Dir = root
	Run(t, build)
	return path
}

// ExporterCommand returns a command that runs the exporter in an empty
// directory, with env ("NAME=value") and none of the caller's environment. It
// cannot reach AWS, nor a Redis that the developer runs on the default port.
func ExporterCommand(t T, env []string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir = Dir(t)
	cmd.Env = []string{
		"HOME=" + cmd.Dir,
		"AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing", "AWS_REGION=us-east-1",
		"AWS_ENDPOINT_URL=http://" + Addr(t),
	}
	namesStore := regexp.MustCompile(`(?i)^(--|LARAVEL_QUEUE_EXPORTER_)?(redis.(url|address|host|port)|laravel.env.file)`)
	if !slices.ContainsFunc(slices.Concat(args, env), namesStore.MatchString) {
		cmd.Env = append(cmd.Env, "REDIS_PORT="+strconv.Itoa(Port(t)))
	}
	cmd.Env = slices.Concat(cmd.Env, env, []string{"AWS_EC2_METADATA_DISABLED=true"})
	return cmd
}

// Exporter is our binary, serving.
type Exporter struct {
	*Process
	Addr     string
	URL      string
	KEDAAddr string

	t          T
	newCommand func() *exec.Cmd
}

// StartExporter runs `serve` with its web and KEDA ports chosen, and waits until both listen.
func StartExporter(t T, args ...string) *Exporter {
	t.Helper()
	return StartExporterEnv(t, nil, args...)
}

// StartExporterEnv is StartExporter with environment variables.
func StartExporterEnv(t T, env []string, args ...string) *Exporter {
	t.Helper()
	return startExporter(t, ExporterCommand, env, args)
}

// StartExporterAs is StartExporter as another user. See RequireRoot.
func StartExporterAs(t T, user User, args ...string) *Exporter {
	t.Helper()
	return startExporter(t, user.ExporterCommand, nil, args)
}

func startExporter(t T, newCommand func(T, []string, ...string) *exec.Cmd, env, args []string) *Exporter {
	t.Helper()
	e := &Exporter{Addr: Addr(t), KEDAAddr: Addr(t), t: t}
	e.URL = "http://" + e.Addr
	args = append([]string{"serve", "--web.listen-address=" + e.Addr, "--keda.listen-address=" + e.KEDAAddr}, args...)
	e.newCommand = func() *exec.Cmd { return newCommand(t, env, args...) }
	e.Restart()
	return e
}

// Restart kills the exporter if it runs, and starts it again on the same ports.
func (e *Exporter) Restart() {
	e.t.Helper()
	if e.Process != nil {
		e.Kill()
	}
	e.Process = Start(e.t, e.newCommand())
	e.UntilListening(e.Addr)
	e.UntilListening(e.KEDAAddr)
}

// UntilReady waits for /readyz.
func (e *Exporter) UntilReady() {
	e.t.Helper()
	e.Until("the exporter to be ready", func() error {
		_, err := Get(e.URL + "/readyz")
		return err
	})
}

// Scrape reads /metrics.
func (e *Exporter) Scrape() Metrics {
	e.t.Helper()
	metrics, err := Scrape(e.URL + "/metrics")
	require.NoError(e.t, err)
	return metrics
}

// UntilMetric waits until the matching series exist and sum to want, and returns that scrape.
func (e *Exporter) UntilMetric(want float64, name string, labels ...string) Metrics {
	e.t.Helper()
	var metrics Metrics
	e.Until(fmt.Sprintf("%s%q to be %g", name, labels, want), func() error {
		metrics = e.Scrape()
		if got, found := metrics.Value(name, labels...); !found || got != want {
			return fmt.Errorf("got %v", metrics.Select(name, labels...))
		}
		return nil
	})
	return metrics
}

// Get returns the body at a URL, with an error unless the status is 200.
func Get(url string) (string, error) {
	response, err := (&http.Client{Timeout: Patience}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.200s", url, response.Status, body)
	}
	return string(body), err
}
