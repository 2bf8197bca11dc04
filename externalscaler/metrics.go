package externalscaler

import (
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
)

// Metrics describe the scaler's gRPC traffic. No label value comes from a caller.
type Metrics struct {
	requests          *prometheus.CounterVec
	openStreams       *prometheus.GaugeVec
	handshakeFailures prometheus.Counter
}

// NewMetrics returns metrics whose usual series start at 0, so that rate() sees their first increase.
func NewMetrics() *Metrics {
	const prefix = "laravel_queue_exporter_keda_"
	m := &Metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "requests_total", Help: "Completed calls to the KEDA scaler, by gRPC status code. A stream counts when it ends.",
		}, []string{"method", "code"}),
		openStreams: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "open_streams", Help: "Open streams of external-push triggers.",
		}, []string{"method"}),
		handshakeFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: prefix + "tls_handshake_failures_total", Help: "Connections on which the client and the KEDA scaler disagreed about TLS.",
		}),
	}
	for _, method := range pb.ExternalScaler_ServiceDesc.Methods {
		for _, code := range []codes.Code{codes.OK, codes.InvalidArgument, codes.PermissionDenied, codes.ResourceExhausted, codes.Unavailable} {
			m.requests.WithLabelValues(method.MethodName, code.String())
		}
	}
	return m
}

// Collectors returns the metrics for a registry.
func (m *Metrics) Collectors() []prometheus.Collector {
	return []prometheus.Collector{m.requests, m.openStreams, m.handshakeFailures}
}

func (m *Metrics) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	response, err := handler(ctx, request)
	m.countRequest(info.FullMethod, err)
	return response, err
}

func (m *Metrics) interceptStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	err := handler(server, stream)
	m.countRequest(info.FullMethod, err)
	return err
}

// countRequest skips health checks and reflection. Interceptors run only for registered methods.
func (m *Metrics) countRequest(fullMethod string, err error) {
	method, isScaler := strings.CutPrefix(fullMethod, "/"+pb.ExternalScaler_ServiceDesc.ServiceName+"/")
	if isScaler {
		m.requests.WithLabelValues(method, status.Code(err).String()).Inc()
	}
}
