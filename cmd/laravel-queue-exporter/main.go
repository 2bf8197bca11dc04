// Command laravel-queue-exporter watches Laravel's queues from outside, and
// tells Prometheus how late they are and autoscalers how many workers they need.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
	logflag "github.com/prometheus/common/promslog/flag"
	"github.com/prometheus/common/version"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

const programName = "laravel-queue-exporter"

const introduction = `Reads Laravel's queues from outside, for Prometheus and for autoscalers. Start with one of:

  laravel-queue-exporter --laravel.path=/path/to/app
  laravel-queue-exporter --redis.url=redis://HOST:6379/0
  laravel-queue-exporter --config.file=config.yml

"serve --help" lists the flags. Each is also a variable: --redis.url is LARAVEL_QUEUE_EXPORTER_REDIS_URL.`

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

// process is what a command gets of the program around it.
type process struct {
	stdout, stderr io.Writer
	logger         *slog.Logger
}

// action runs a command once its flags are parsed.
type action func(ctx context.Context, p process) error

// command adds itself and its flags to the application.
type command func(app *kingpin.Application) (*kingpin.CmdClause, action)

func commands() []command {
	return []command{
		serveCommand,
		workersCommand,
		demoCommand,
		statusCommand,
		doctorCommand,
	}
}

func main() {
	adoptModuleVersion()
	kingpin.EnableFileExpansion = false // A password may start with @.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends us at once.
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	logging := &promslog.Config{Writer: stderr}
	app, actions := newApplication(logging)
	answered := false // by --help or --version
	app.UsageWriter(stdout).ErrorWriter(stderr).Terminate(func(int) {
		answered = true
		app.UsageWriter(io.Discard)
	})

	name, err := app.Parse(spellSwitches(app.Model(), args))
	if answered {
		return 0
	}
	if err != nil {
		report(stderr, usageError(app.Model(), err))
		return exitUsage
	}
	logger := promslog.New(logging)
	warnOfUnknownVariables(app.Model(), os.Environ(), logger)
	if err := actions[name](ctx, process{stdout, stderr, logger}); err != nil {
		if !errors.Is(err, errReported) {
			report(stderr, err)
		}
		return exitFailed
	}
	return 0
}

func newApplication(logging *promslog.Config) (*kingpin.Application, map[string]action) {
	app := kingpin.New(programName, introduction)
	app.DefaultEnvars().Version(version.Print(programName)).HelpFlag.Short('h').NoEnvar()
	app.VersionFlag.NoEnvar() // Images and charts often set a variable of that name.
	logflag.AddFlags(app, logging)

	actions := map[string]action{}
	for _, add := range commands() {
		cmd, act := add(app)
		actions[cmd.FullCommand()] = act
	}
	return app, actions
}

func report(stderr io.Writer, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		_, _ = fmt.Fprintf(stderr, "%s: %s\n", programName, words.Printable(line))
	}
}
