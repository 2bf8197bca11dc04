package kedaenv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// ErrNoMetric means that the HPA lacks the trigger's metric, or holds a name that the scaler no longer gives.
var ErrNoMetric = errors.New("no matching metric")

// HPA is what KEDA builds for a trigger whose ScaledObject also has another one, such as cron.
type HPA struct {
	mu      sync.Mutex
	trigger *Trigger
	// metrics are the trigger's part of the HPA. streamed replaces GetMetricSpec until the next error.
	metrics, streamed []*pb.MetricSpec
}

// CreateHPA makes the calls for a new ScaledObject with a trigger of type external.
func (t *Trigger) CreateHPA() *HPA {
	h := &HPA{trigger: t}
	h.Reconcile()
	return h
}

// Reconcile rebuilds the HPA, as after an edit or a restart of the operator. Without a spec the metric is dropped.
func (h *HPA) Reconcile() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streamed = nil
	h.metrics, _ = h.getSpecs(context.Background())
}

// StartSpecStream does what KEDA 2.21 adds for external-push: until the test ends, it keeps StreamMetricSpec
// open and rebuilds the HPA for each message. It stops for good at Unimplemented.
func (h *HPA) StartSpecStream() {
	operator, ref := h.trigger.operator, h.trigger.ref
	ctx, cancel := context.WithCancel(context.Background())
	operator.t.Cleanup(cancel)
	go func() {
		for ctx.Err() == nil {
			stream, err := operator.client.StreamMetricSpec(ctx, ref, grpc.WaitForReady(true))
			if err == nil {
				err = h.receiveSpecs(stream)
			}
			if status.Code(err) == codes.Unimplemented {
				return
			}
			time.Sleep(retryInterval)
		}
	}()
}

func (h *HPA) receiveSpecs(stream grpc.ServerStreamingClient[pb.GetMetricSpecResponse]) error {
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		h.mu.Lock()
		h.streamed = response.GetMetricSpecs()
		h.metrics = h.streamed
		h.mu.Unlock()
	}
}

// RereadEnv changes a FromEnv setting as KEDA does after an error: for later polls, with no reconcile or new stream.
func (h *HPA) RereadEnv(key, value string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.trigger.ref
	ref := &pb.ScaledObjectRef{Name: old.GetName(), Namespace: old.GetNamespace(), ScalerMetadata: maps.Clone(old.GetScalerMetadata())}
	ref.ScalerMetadata[key] = value
	h.trigger = &Trigger{h.trigger.operator, ref}
	h.streamed = nil
}

// Sync makes the calls of one HPA sync, and returns the replicas that the trigger's metric asks for.
func (h *HPA) Sync() (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.metrics) != 1 {
		return 0, fmt.Errorf("%w: the HPA has %d of the trigger's metrics", ErrNoMetric, len(h.metrics))
	}
	replicas, err := h.readMetric(h.metrics[0])
	if err != nil {
		h.streamed = nil
	}
	return replicas, err
}

func (h *HPA) readMetric(metric *pb.MetricSpec) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	specs, err := h.getSpecs(ctx)
	if err != nil {
		return 0, err
	}
	name := metric.GetMetricName()
	if !slices.ContainsFunc(specs, func(spec *pb.MetricSpec) bool { return spec.GetMetricName() == name }) {
		return 0, fmt.Errorf("%w: the HPA holds %q, and the scaler gives %v", ErrNoMetric, name, specs)
	}
	value, err := h.trigger.GetMetrics(name)
	if err != nil {
		return 0, err
	}
	_, err = h.trigger.IsActive()
	return Reading{Value: value, Target: number(metric.GetTargetSizeFloat(), metric.GetTargetSize())}.Replicas(), err
}

func (h *HPA) getSpecs(ctx context.Context) ([]*pb.MetricSpec, error) {
	if h.streamed != nil {
		return h.streamed, nil
	}
	response, err := h.trigger.operator.client.GetMetricSpec(ctx, h.trigger.ref)
	return response.GetMetricSpecs(), err
}

// SetMetric makes the HPA hold a metric from an earlier version of the scaler.
func (h *HPA) SetMetric(name string, target float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.metrics = []*pb.MetricSpec{{MetricName: name, TargetSizeFloat: target}}
}

// WaitUntilReplicas syncs until the trigger's metric asks for expected replicas.
func (h *HPA) WaitUntilReplicas(expected int) {
	t := h.trigger.operator.t
	t.Helper()
	testenv.Until(t, fmt.Sprintf("the HPA to ask for %d replicas", expected), func() error {
		replicas, err := h.Sync()
		if err == nil && replicas != expected {
			return fmt.Errorf("it asks for %d", replicas)
		}
		return err
	})
}
