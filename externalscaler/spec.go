package externalscaler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

const (
	maxMetricName = 63
	// unknownTargetMetricName matches no HPA's metric.
	unknownTargetMetricName = "laravel-unknown-target"

	// specChangeRequestCount is how many consecutive GetMetrics requests must have another spec before a
	// stream sends it. Two triggers that differ only in FromEnv values share a key, but their requests
	// alternate: in runs of at most four, since the polling loop and the HPA each retry once.
	specChangeRequestCount = 5
)

// metricSpec is an HPA's metric and its target for one replica.
type metricSpec struct {
	name   string
	target float64
}

// newMetricSpec takes the name from literalPool, the trigger without its FromEnv settings: KEDA rereads
// those after any error, and an HPA gets no value once the name differs from the one that it holds.
// The name does follow p.Metric, since the HPA's target would be in the wrong unit.
func newMetricSpec(p, literalPool pool.Pool) metricSpec {
	return metricSpec{formatMetricName(p.Metric, literalPool), cmp.Or(p.PerReplica(), 1)}
}

// formatMetricName returns part of a URL path. KEDA makes it unique with the trigger's index.
func formatMetricName(metric pool.Metric, p pool.Pool) string {
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower("laravel-"+string(cmp.Or(metric, pool.Workers))+"-"+cmp.Or(p.Name, strings.Join(p.Queues, "-"))))
	return strings.TrimRight(name[:min(len(name), maxMetricName)], "-")
}

func newSpecResponse(target float64, names ...string) *pb.GetMetricSpecResponse {
	response := &pb.GetMetricSpecResponse{}
	for _, name := range slices.Compact(names) {
		response.MetricSpecs = append(response.MetricSpecs, &pb.MetricSpec{MetricName: name, TargetSize: max(1, int64(target)), TargetSizeFloat: target})
	}
	return response
}

// GetMetricSpec depends on no store and succeeds for invalid metadata too. Without a spec KEDA drops the
// metric from the HPA, never reaches its fallback, and never reports the error of GetMetrics.
func (s *scaler) GetMetricSpec(ctx context.Context, ref *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	t, err := s.parseTrigger(ref)
	if err != nil {
		return nil, err
	}
	// KEDA's calls have a deadline only when it looks up, by name, a metric that an existing HPA holds.
	// It builds HPAs and polls without one.
	_, isHPALookup := ctx.Deadline()
	switch {
	case !isHPALookup:
		return newSpecResponse(t.spec.target, t.spec.name), nil
	case t.pool.PerReplica() == 0:
		// The fallback value is replicas times this target, which the HPA would divide by its own.
		// With no match it keeps its replicas.
		return newSpecResponse(t.spec.target, unknownTargetMetricName), nil
	}
	// An HPA that was built from version 0.1 holds a name with the FromEnv values, until KEDA rebuilds it.
	return newSpecResponse(t.spec.target, t.spec.name, formatMetricName(t.pool.Metric, t.pool)), nil
}

// StreamMetricSpec sends the spec on open and after each change. KEDA rebuilds the HPA for each message,
// which restores a metric that it dropped during an outage and applies a named pool's new target.
func (s *scaler) StreamMetricSpec(ref *pb.ScaledObjectRef, stream grpc.ServerStreamingServer[pb.GetMetricSpecResponse]) error {
	t, err := s.parseTrigger(ref)
	if err != nil {
		return err
	}
	if err := s.specLimit.acquire(); err != nil {
		return err
	}
	defer s.specLimit.release()
	updates, unsubscribe := s.specStreams.subscribe(t)
	defer unsubscribe()
	for {
		select {
		case spec := <-updates:
			if err := stream.Send(newSpecResponse(spec.target, spec.name)); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		case <-s.stopping:
			return nil // only a clean end makes KEDA reconnect promptly
		}
	}
}

// specStreamRegistry passes changed specs to open streams. When KEDA rereads a trigger's FromEnv
// settings, only its polls carry the new values: its streams keep the metadata that they opened with.
type specStreamRegistry struct {
	mu      sync.Mutex
	streams map[string][]*specStream // by formatTriggerKey
}

type specStream struct {
	updates      chan metricSpec // holds the latest unsent spec
	current      metricSpec
	candidate    metricSpec
	requestCount int // consecutive requests with candidate
}

func formatTriggerKey(t trigger) string { return fmt.Sprintf("%q %q", t.caller, t.literalMetadata) }

// subscribe returns a channel that already holds t.spec.
func (r *specStreamRegistry) subscribe(t trigger) (updates <-chan metricSpec, unsubscribe func()) {
	key := formatTriggerKey(t)
	stream := &specStream{updates: make(chan metricSpec, 1)}
	stream.setSpec(t.spec)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streams == nil {
		r.streams = map[string][]*specStream{}
	}
	r.streams[key] = append(r.streams[key], stream)
	return stream.updates, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.streams[key] = slices.DeleteFunc(r.streams[key], func(other *specStream) bool { return other == stream })
		if len(r.streams[key]) == 0 {
			delete(r.streams, key)
		}
	}
}

func (r *specStreamRegistry) recordRequest(t trigger) {
	key := formatTriggerKey(t)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stream := range r.streams[key] {
		if stream.candidate != t.spec {
			stream.candidate = t.spec
			stream.requestCount = 0
		}
		stream.requestCount++
		if stream.requestCount == specChangeRequestCount && stream.candidate != stream.current {
			stream.setSpec(t.spec)
		}
	}
}

func (s *specStream) setSpec(spec metricSpec) {
	s.current = spec
	select {
	case <-s.updates:
	default:
	}
	s.updates <- spec
}
