// Package externalscaler answers KEDA's external and external-push triggers over gRPC.
package externalscaler

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

// Limits on callers.
const (
	DefaultMaxStreams = 10_000
	MaxMessageBytes   = 256 << 10
)

const shutdownGrace = 2 * time.Second

// Monitor is what the scaler needs of a *monitor.Monitor.
type Monitor interface {
	Ask(ctx context.Context, caller monitor.Caller, p pool.Pool) (monitor.Report, error)
	Changed() <-chan struct{}
	NamedPools() map[string]pool.Pool
	RecordRefusal(caller monitor.Caller, p pool.Pool, cause error)
}

// Options configure Serve.
type Options struct {
	Monitor Monitor
	// CertFile and KeyFile turn TLS on, and ClientCAFile makes it mutual. They
	// are PEM files, and are read again for every new connection.
	CertFile, KeyFile, ClientCAFile string
	MaxStreams                      int          // open streams of each method; 0 means DefaultMaxStreams
	Metrics                         *Metrics     // nil: not exported
	Logger                          *slog.Logger // nil: silent
}

// Serve answers on the listener until ctx ends, and closes it. It fails at once on bad options.
func Serve(ctx context.Context, listener net.Listener, opts Options) error {
	defer func() { _ = listener.Close() }()
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Metrics = cmp.Or(opts.Metrics, NewMetrics())
	creds, err := transportCredentials(opts)
	if err != nil {
		return fmt.Errorf("TLS for the KEDA scaler: %w", err)
	}
	server := grpc.NewServer(
		grpc.Creds(&loggingCredentials{creds, newWarningLogger(opts.Logger), opts.Metrics}),
		grpc.UnaryInterceptor(opts.Metrics.interceptUnary),
		grpc.StreamInterceptor(opts.Metrics.interceptStream),
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.ConnectionTimeout(10*time.Second),
		// KEDA sends no keepalives, so the streams of one that vanished would stay open.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
	)
	pb.RegisterExternalScalerServer(server, newScaler(ctx, opts))
	// Health never depends on a store: KEDA reaches its fallback only through a scaler that is up.
	healthServer := health.NewServer()
	healthServer.SetServingStatus(pb.ExternalScaler_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, healthServer)
	reflection.Register(server)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		server.Stop()
		return fmt.Errorf("serving the KEDA scaler: %w", err)
	case <-ctx.Done():
		healthServer.Shutdown()
		// Health and reflection streams do not end by themselves.
		defer time.AfterFunc(shutdownGrace, server.Stop).Stop()
		server.GracefulStop()
		return nil
	}
}
