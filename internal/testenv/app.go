package testenv

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// App is the Laravel application in test/app.
type App struct {
	Env []string // its configuration, which is also a whole setup for the exporter

	t       T
	root    string
	storage string
}

// Batch is some jobs to dispatch. Laravel rounds delays and timeouts down to whole seconds.
type Batch struct {
	Class        string        `json:"class,omitempty"` // SendWebhook (the default), ResizeImage, GenerateReport or SyncInventory
	Count        int           `json:"count"`
	Queue        string        `json:"queue,omitempty"`
	Connection   string        `json:"connection,omitempty"`
	Runtime      time.Duration `json:"runtime,omitempty"`
	Jitter       float64       `json:"jitter,omitempty"` // runtimes are uniform within this fraction of Runtime
	Delay        time.Duration `json:"delay,omitempty"`
	Rate         float64       `json:"rate,omitempty"` // Poisson arrivals a second; 0 for all at once
	Fail         bool          `json:"fail,omitempty"`
	Releases     int           `json:"releases,omitempty"` // attempts that release the job before its last
	ReleaseDelay time.Duration `json:"releaseDelay,omitempty"`
	Timeout      time.Duration `json:"timeout,omitempty"`
	Padding      int           `json:"padding,omitempty"` // bytes of data
}

// Attempt is one run of a job, from its pop to its delete or release, as the worker logged it. Times are Unix seconds.
type Attempt struct {
	Class      string  `json:"class"` // with its namespace, App\Jobs\
	Queue      string  `json:"queue"`
	UUID       string  `json:"uuid"`
	Attempt    int     `json:"attempt"`
	Dispatched float64 `json:"dispatched"`
	Start      float64 `json:"start"`
	End        float64 `json:"end"`
	Outcome    string  `json:"outcome"` // done, failed or released
}

// NewApp configures the application with Laravel's variables ("NAME=value"). See test/app/config.
func NewApp(t T, env ...string) *App {
	t.Helper()
	return &App{Env: env, t: t, root: filepath.Join(Root(t), "test", "app"), storage: Dir(t)}
}

// App returns an application whose queues are in this server, under Prefix.
func (r *Redis) App(env ...string) *App {
	r.t.Helper()
	base := []string{"QUEUE_CONNECTION=redis", "REDIS_HOST=127.0.0.1", "REDIS_PORT=" + strconv.Itoa(r.Port)}
	if password := r.Client.Options().Password; password != "" {
		base = append(base, "REDIS_PASSWORD="+password)
	}
	return NewApp(r.t, append(base, env...)...)
}

// CopyApp returns an application in a directory of its own, for a test that changes its files.
func CopyApp(t T, env ...string) *App {
	t.Helper()
	app := NewApp(t, env...)
	root := Dir(t)
	require.NoError(t, os.CopyFS(root, os.DirFS(app.root)))
	require.NoError(t, os.MkdirAll(filepath.Join(root, "bootstrap", "cache"), 0o755))
	app.root = root
	return app
}

// Root returns the application's directory.
func (a *App) Root() string { return a.root }

// WriteFile writes a file of an application from CopyApp. name is relative to its root.
func (a *App) WriteFile(name, text string) {
	a.t.Helper()
	path := filepath.Join(a.root, name)
	require.NoError(a.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(a.t, os.WriteFile(path, []byte(text), 0o644))
}

// Artisan returns a command of the application, for Run or Start.
func (a *App) Artisan(args ...string) *exec.Cmd {
	a.t.Helper()
	cmd := Command(a.t, "php", append([]string{filepath.Join(a.root, "artisan")}, args...)...)
	cmd.Env = append([]string{"APP_STORAGE=" + a.storage, "COLUMNS=200", "LINES=50"}, a.Env...)
	return cmd
}

// CreateTables creates jobs and failed_jobs in the database that DB_CONNECTION names. A SQLite file must exist.
func (a *App) CreateTables() {
	a.t.Helper()
	Run(a.t, a.Artisan("jobs:tables"))
}

// Dispatch dispatches the batches, shuffled together, and returns when the last job is out.
func (a *App) Dispatch(batches ...Batch) {
	a.t.Helper()
	Run(a.t, a.dispatch(batches))
}

// StartDispatch is Dispatch in the background.
func (a *App) StartDispatch(batches ...Batch) *Process {
	a.t.Helper()
	return Start(a.t, a.dispatch(batches))
}

func (a *App) dispatch(batches []Batch) *exec.Cmd {
	a.t.Helper()
	args := []string{"jobs:dispatch"}
	for _, batch := range batches {
		text, err := json.Marshal(batch)
		require.NoError(a.t, err)
		args = append(args, string(text))
	}
	return a.Artisan(args...)
}

// Size returns Queue::size().
func (a *App) Size(queue string) int {
	a.t.Helper()
	size, err := strconv.Atoi(strings.TrimSpace(Run(a.t, a.Artisan("jobs:size", queue))))
	require.NoError(a.t, err)
	return size
}

// StartWorkers starts n queue:work processes with options such as --queue=high,default.
// Unless given a --sleep, they poll an empty queue every 0.1 s.
func (a *App) StartWorkers(n int, options ...string) []*Process {
	a.t.Helper()
	workers := make([]*Process, n)
	for i := range workers {
		workers[i] = Start(a.t, a.Artisan(append([]string{"queue:work", "--sleep=0.1"}, options...)...))
	}
	return workers
}

// Attempts returns every attempt that has ended, in order.
func (a *App) Attempts() []Attempt {
	a.t.Helper()
	log, err := os.ReadFile(filepath.Join(a.storage, "runs.jsonl"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	require.NoError(a.t, err)
	var attempts []Attempt
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var attempt Attempt
		require.NoError(a.t, json.Unmarshal(line, &attempt))
		attempts = append(attempts, attempt)
	}
	return attempts
}

// UntilAttempts waits for at least n attempts to end.
func (a *App) UntilAttempts(n int) []Attempt {
	a.t.Helper()
	var attempts []Attempt
	Until(a.t, fmt.Sprintf("%d attempts to end", n), func() error {
		if attempts = a.Attempts(); len(attempts) < n {
			return fmt.Errorf("%d have", len(attempts))
		}
		return nil
	})
	return attempts
}
