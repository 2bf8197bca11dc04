// Package serve runs the monitor and its outputs together, and stops them in order.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/sync/errgroup"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web/api"
)

// drainTimeout is how long requests in progress get at shutdown.
const drainTimeout = 5 * time.Second

// Monitor is the part of monitor.Monitor that Run drives.
type Monitor interface {
	Run(ctx context.Context)
	Ready() <-chan struct{}
}

// Service is an output, or other background work. It returns nil once ctx has
// ended; an error stops the whole program.
type Service func(ctx context.Context) error

// Options say what to run.
type Options struct {
	Monitor  Monitor
	Web      *web.FlagConfig
	Metrics  http.Handler
	Pages    http.Handler // every path but /metrics, /healthz and /readyz
	Services []Service
	Logger   *slog.Logger
}

// Run serves until ctx ends or a service fails. The monitor stops last, so
// that answers in progress still come from fresh data.
func Run(ctx context.Context, opts Options) error {
	if err := releaseStartupPages(); err != nil {
		opts.Logger.Debug("Kept the memory of start-up", "err", err)
	}
	// Leave room for what the limit does not count, the binary's own pages above all.
	if _, err := memlimit.Set(memlimit.WithRatio(0.8)); err != nil {
		opts.Logger.Debug("Found no memory limit of a container", "err", err)
	}
	sampling, stopSampling := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		opts.Monitor.Run(sampling)
	}()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHTTP(ctx, opts) })
	for _, service := range opts.Services {
		group.Go(func() error { return service(ctx) })
	}
	err := group.Wait()
	stopSampling()
	<-stopped
	return err
}

func serveHTTP(ctx context.Context, opts Options) error {
	server := &http.Server{
		Handler:           routes(opts),
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      responseTimeout,
		IdleTimeout:       5 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	ended := make(chan error, 1)
	go func() { ended <- web.ListenAndServe(server, opts.Web, opts.Logger) }()
	select {
	case err := <-ended:
		return fmt.Errorf("serving HTTP (see --web.listen-address and --web.config.file): %w", err)
	case <-ctx.Done():
	}

	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	err := server.Shutdown(draining)
	if errors.Is(err, context.DeadlineExceeded) {
		err = server.Close()
	}
	if serveErr := <-ended; !errors.Is(serveErr, http.ErrServerClosed) {
		err = errors.Join(err, serveErr)
	}
	return err
}

func routes(opts Options) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", opts.Pages)
	// These grow with the number of queues. Each has its own limit, so that clients of one cannot starve the other.
	mux.Handle("/metrics", limitConcurrency(opts.Metrics))
	mux.Handle(api.QueuesPath, limitConcurrency(opts.Pages))
	// Restarting us does not mend a store, so neither probe fails with one.
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-opts.Monitor.Ready():
			_, _ = io.WriteString(w, "ok\n")
		default:
			http.Error(w, "the first search for queues has not ended", http.StatusServiceUnavailable)
		}
	})
	return mux
}
