package externalscaler

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

const (
	// callTimeout bounds a call. KEDA sets no deadline, and a hung call stalls its loop.
	callTimeout = 5 * time.Second

	maxObjectName = 253
)

type scaler struct {
	pb.UnimplementedExternalScalerServer

	monitor  Monitor
	stopping <-chan struct{}
	warnings *warningLogger

	activityLimit, specLimit streamLimit
	watchers                 watcherRegistry
	specStreams              specStreamRegistry
}

func newScaler(ctx context.Context, opts Options) *scaler {
	newLimit := func(method string) streamLimit {
		return streamLimit{make(chan struct{}, cmp.Or(opts.MaxStreams, DefaultMaxStreams)), opts.Metrics.openStreams.WithLabelValues(method)}
	}
	return &scaler{
		monitor:       opts.Monitor,
		stopping:      ctx.Done(),
		warnings:      newWarningLogger(opts.Logger),
		activityLimit: newLimit("StreamIsActive"),
		specLimit:     newLimit("StreamMetricSpec"),
	}
}

func (s *scaler) GetMetrics(ctx context.Context, req *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	t, err := s.parseTrigger(req.GetScaledObjectRef())
	if err != nil {
		return nil, err
	}
	s.specStreams.recordRequest(t)
	report, err := s.getDemand(ctx, t)
	if err != nil {
		return nil, err
	}
	value := report.Value
	if value > 0 {
		value = max(value, 0.001) // KEDA keeps three decimals, and a little work is not none
	}
	return &pb.GetMetricsResponse{MetricValues: []*pb.MetricValue{{
		MetricName:       cmp.Or(req.GetMetricName(), t.spec.name),
		MetricValue:      int64(math.Ceil(value)),
		MetricValueFloat: value,
	}}}, nil
}

func (s *scaler) IsActive(ctx context.Context, ref *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	t, err := s.parseTrigger(ref)
	if err != nil {
		return nil, err
	}
	report, err := s.getDemand(ctx, t)
	if err != nil {
		return nil, err
	}
	return &pb.IsActiveResponse{Result: report.Active}, nil
}

// trigger is a parsed request.
type trigger struct {
	caller monitor.Caller
	// literalMetadata omits the FromEnv settings.
	literalMetadata map[string]string
	pool            pool.Pool
	spec            metricSpec
	// metadataErr is the gRPC status of invalid metadata. pool and spec then come from the valid settings.
	metadataErr error
}

// parseTrigger fails only for a request that KEDA never sends. Invalid metadata sets trigger.metadataErr.
func (s *scaler) parseTrigger(ref *pb.ScaledObjectRef) (trigger, error) {
	if ref == nil {
		return trigger{}, status.Error(codes.InvalidArgument, "the request has no scaledObjectRef")
	}
	if max(len(ref.GetName()), len(ref.GetNamespace())) > maxObjectName {
		return trigger{}, status.Errorf(codes.InvalidArgument, "name and namespace may have at most %d bytes", maxObjectName)
	}
	metadata := ref.GetScalerMetadata()
	p, err := pool.ParseTrigger(metadata, s.monitor.NamedPools())
	t := trigger{
		caller:          monitor.Caller{Namespace: ref.GetNamespace(), Name: ref.GetName()},
		literalMetadata: pool.OmitEnvSettings(metadata),
		pool:            p,
	}
	if err != nil {
		s.monitor.RecordRefusal(t.caller, p, err)
		s.logRefusal(t.caller, err)
		t.metadataErr = status.Errorf(codes.InvalidArgument, "trigger metadata: %v", err)
	}
	literalPool := p
	if len(t.literalMetadata) < len(metadata) {
		literalPool, _ = pool.ParseTrigger(t.literalMetadata, s.monitor.NamedPools()) // only its name and queues are used
	}
	t.spec = newMetricSpec(p, literalPool)
	return t, nil
}

func (s *scaler) getDemand(ctx context.Context, t trigger) (monitor.Report, error) {
	if t.metadataErr != nil {
		return monitor.Report{}, t.metadataErr
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	report, err := s.monitor.Ask(ctx, t.caller, t.pool)
	if monitor.IsRefusal(err) {
		s.logRefusal(t.caller, err)
	}
	if err != nil {
		return monitor.Report{}, convertToStatus(err)
	}
	return report, nil
}

func (s *scaler) logRefusal(caller monitor.Caller, err error) {
	s.warnings.logOnce(caller.Namespace+"/"+caller.Name, "Refused a KEDA trigger", err, "namespace", caller.Namespace, "name", caller.Name)
}

func convertToStatus(err error) error {
	code := codes.Unavailable
	switch {
	case errors.Is(err, monitor.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, monitor.ErrForbidden):
		code = codes.PermissionDenied
	case errors.Is(err, monitor.ErrLimit):
		code = codes.ResourceExhausted
	}
	return status.Error(code, err.Error())
}

// streamLimit bounds and counts the open streams of one method.
type streamLimit struct {
	semaphore chan struct{}
	gauge     prometheus.Gauge
}

func (l streamLimit) acquire() error {
	select {
	case l.semaphore <- struct{}{}:
		l.gauge.Inc()
		return nil
	default:
		return status.Errorf(codes.ResourceExhausted, "%d streams are open, which is the limit; polling still works", cap(l.semaphore))
	}
}

func (l streamLimit) release() {
	l.gauge.Dec()
	<-l.semaphore
}
