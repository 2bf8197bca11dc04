package externalscaler

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

func decodeSpecs(response *pb.GetMetricSpecResponse) (specs []metricSpec) {
	for _, spec := range response.GetMetricSpecs() {
		specs = append(specs, metricSpec{spec.GetMetricName(), spec.GetTargetSizeFloat()})
	}
	return specs
}

func TestSpecForReconcileAndForHPALookup(t *testing.T) {
	m := newMonitor(demand.Answer{}, nil)
	mail, err := pool.ParseNamed("mail", map[string]string{"workersPerReplica": "4"})
	require.NoError(t, err)
	m.namedPools = map[string]pool.Pool{"mail": mail}
	client, _ := clientOf(t, Options{Monitor: m})
	hpaContext, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	for _, c := range []struct {
		metadata []string
		expected metricSpec
		// lookupNames is nil where the lookup gets the same spec.
		lookupNames []string
		isInvalid   bool
	}{
		{metadata: []string{"queues", "high,default"}, expected: metricSpec{"laravel-workers-high-default", 1}},
		{metadata: []string{"pool", "mail"}, expected: metricSpec{"laravel-workers-mail", 4}},
		{metadata: []string{"queues", "high", "queuesFromEnv", "high"}, expected: metricSpec{"laravel-workers-high", 1}},
		{[]string{"queues", "high", "queuesFromEnv", "low"}, metricSpec{"laravel-workers-high", 1}, []string{"laravel-workers-high", "laravel-workers-low"}, false},
		{[]string{"queuesFromEnv", "a,b"}, metricSpec{"laravel-workers-default", 1}, []string{"laravel-workers-default", "laravel-workers-a-b"}, false},
		{[]string{"poolFromEnv", "mail"}, metricSpec{"laravel-workers-default", 4}, []string{"laravel-workers-default", "laravel-workers-mail"}, false},

		{[]string{"queues", "high", "workersPerReplica", "4", "targetwait", "5s"}, metricSpec{"laravel-workers-high", 4}, nil, true},
		{[]string{"pool", "mail", "maxWorkers", "many"}, metricSpec{"laravel-workers-mail", 4}, nil, true},
		{[]string{"queues", ""}, metricSpec{"laravel-workers", 1}, nil, true},
		{[]string{"pool", "removed"}, metricSpec{"laravel-workers-removed", 1}, []string{unknownTargetMetricName}, true},
		{[]string{"workersPerReplica", "0"}, metricSpec{"laravel-workers-default", 1}, []string{unknownTargetMetricName}, true},
		{[]string{"metric", "depth"}, metricSpec{"laravel-workers-default", 1}, []string{unknownTargetMetricName}, true},
		{[]string{"metric", "jobs", "target", "NaN"}, metricSpec{"laravel-jobs-default", 1}, []string{unknownTargetMetricName}, true},
	} {
		ref := newRef(c.metadata...)
		expected := []metricSpec{c.expected}
		response, err := client.GetMetricSpec(t.Context(), ref)
		require.NoError(t, err, c.metadata)
		assert.Equal(t, expected, decodeSpecs(response), c.metadata)

		stream, err := client.StreamMetricSpec(t.Context(), ref)
		require.NoError(t, err)
		response, err = stream.Recv()
		require.NoError(t, err, c.metadata)
		assert.Equal(t, expected, decodeSpecs(response), c.metadata)

		if c.lookupNames != nil {
			expected = nil
		}
		for _, name := range c.lookupNames {
			expected = append(expected, metricSpec{name, c.expected.target})
		}
		response, err = client.GetMetricSpec(hpaContext, ref)
		require.NoError(t, err)
		assert.Equal(t, expected, decodeSpecs(response), c.metadata)

		_, err = client.GetMetrics(t.Context(), &pb.GetMetricsRequest{ScaledObjectRef: ref})
		assert.Equal(t, c.isInvalid, status.Code(err) == codes.InvalidArgument, c.metadata)
	}
}

// specRecorder is an open StreamMetricSpec call inside a synctest bubble.
type specRecorder struct {
	grpc.ServerStream
	ctx     context.Context
	targets []float64
}

func (r *specRecorder) Context() context.Context { return r.ctx }

func (r *specRecorder) Send(response *pb.GetMetricSpecResponse) error {
	r.targets = append(r.targets, decodeSpecs(response)[0].target)
	return nil
}

func TestSpecStreamFollowsRereadEnvSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestScaler(newMonitor(demand.Answer{}, nil), io.Discard)
		ctx, cancel := context.WithCancel(t.Context())
		recorder := &specRecorder{ctx: ctx}
		go func() { _ = s.StreamMetricSpec(newRef("workersPerReplicaFromEnv", "4"), recorder) }()
		synctest.Wait()
		poll := func(count int, metadata ...string) {
			for range count {
				_, err := s.GetMetrics(t.Context(), &pb.GetMetricsRequest{ScaledObjectRef: newRef(metadata...)})
				require.NoError(t, err)
			}
			synctest.Wait()
		}

		poll(20, "queues", "other", "workersPerReplicaFromEnv", "8")
		for range 5 {
			poll(4, "workersPerReplicaFromEnv", "2")
			poll(4, "workersPerReplicaFromEnv", "4")
		}
		assert.Equal(t, []float64{4}, recorder.targets, "the object's other triggers do not change this one's spec")

		poll(20, "workersPerReplicaFromEnv", "2")
		poll(20) // KEDA drops the key of an unset variable
		assert.Equal(t, []float64{4, 2, 1}, recorder.targets)

		cancel()
		synctest.Wait()
		assert.Empty(t, s.specStreams.streams)
	})
}
