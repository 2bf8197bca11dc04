// Package kedaenv calls an external scaler the way that KEDA's operator does.
package kedaenv

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// retryInterval replaces the backoff of KEDA, which starts at seconds.
const retryInterval = 20 * time.Millisecond

// Operator holds one connection, which all of its triggers share.
type Operator struct {
	t      testenv.T
	addr   string
	client pb.ExternalScalerClient
}

// Dial returns an operator that connects when first used, and again after the scaler restarts.
func Dial(t testenv.T, addr string) *Operator {
	t.Helper()
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: retryInterval, MaxDelay: retryInterval, Multiplier: 1}, MinConnectTimeout: testenv.Patience,
		}))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &Operator{t, addr, pb.NewExternalScalerClient(conn)}
}

// Trigger is the one trigger of a ScaledObject.
type Trigger struct {
	operator *Operator
	ref      *pb.ScaledObjectRef
}

// Trigger returns that of the object default/name. Its metadata alternates between key and value.
func (o *Operator) Trigger(name string, metadata ...string) *Trigger {
	ref := &pb.ScaledObjectRef{Name: name, Namespace: "default", ScalerMetadata: map[string]string{"scalerAddress": o.addr}}
	for i := 0; i < len(metadata); i += 2 {
		ref.ScalerMetadata[metadata[i]] = metadata[i+1]
	}
	return &Trigger{o, ref}
}

// Reading is the outcome of one poll.
type Reading struct {
	Value, Target float64
	Active        bool
}

// Replicas is what the HPA makes of a reading.
func (r Reading) Replicas() int { return int(math.Ceil(r.Value / r.Target)) }

// Read polls: GetMetricSpec, GetMetrics, then IsActive, with no deadline. It returns what it had got before an error.
func (t *Trigger) Read() (reading Reading, err error) {
	specs, err := t.operator.client.GetMetricSpec(context.Background(), t.ref)
	if err != nil {
		return reading, err
	}
	if n := len(specs.GetMetricSpecs()); n != 1 {
		return reading, fmt.Errorf("%d metric specs", n)
	}
	spec := specs.GetMetricSpecs()[0]
	reading.Target = number(spec.GetTargetSizeFloat(), spec.GetTargetSize())
	if reading.Value, err = t.GetMetrics(spec.GetMetricName()); err != nil {
		return reading, err
	}
	reading.Active, err = t.IsActive()
	return reading, err
}

// IsActive makes that one call.
func (t *Trigger) IsActive() (bool, error) {
	reply, err := t.operator.client.IsActive(context.Background(), t.ref)
	return reply.GetResult(), err
}

// GetMetrics makes that one call.
func (t *Trigger) GetMetrics(metricName string) (float64, error) {
	reply, err := t.operator.client.GetMetrics(context.Background(), &pb.GetMetricsRequest{ScaledObjectRef: t.ref, MetricName: metricName})
	if err != nil {
		return 0, err
	}
	if n := len(reply.GetMetricValues()); n != 1 {
		return 0, fmt.Errorf("%d metric values", n)
	}
	value := reply.GetMetricValues()[0]
	return number(value.GetMetricValueFloat(), value.GetMetricValue()), nil
}

func number(float float64, whole int64) float64 {
	if float > 0 {
		return float
	}
	return float64(whole)
}

// Until polls until a reading fits, and returns it.
func (t *Trigger) Until(what string, fits func(Reading) bool) (reading Reading) {
	t.operator.t.Helper()
	testenv.Until(t.operator.t, what, func() (err error) {
		if reading, err = t.Read(); err == nil && !fits(reading) {
			return fmt.Errorf("got %+v", reading)
		}
		return err
	})
	return reading
}

// UntilAsleep polls until the pool is inactive and its value is 0.
func (t *Trigger) UntilAsleep() {
	t.operator.t.Helper()
	t.Until("the pool to sleep", func(r Reading) bool { return !r.Active && r.Value == 0 })
}

// Event is a message on a stream, or the stream's end: io.EOF for a clean one.
type Event struct {
	At     time.Time
	Active bool
	Err    error
}

// Stream is an open StreamIsActive call.
type Stream struct {
	Events <-chan Event

	t testenv.T
}

// Watch opens the stream of an external-push trigger, until the test ends.
func (t *Trigger) Watch() *Stream {
	test := t.operator.t
	test.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	test.Cleanup(cancel)
	stream, err := t.operator.client.StreamIsActive(ctx, t.ref)
	require.NoError(test, err)
	events := make(chan Event, 16)
	go func() {
		for ended := false; !ended; {
			reply, err := stream.Recv()
			select {
			case events <- Event{time.Now(), reply.GetResult(), err}:
				ended = err != nil
			case <-ctx.Done():
				ended = true
			}
		}
	}()
	return &Stream{events, test}
}

// Next waits for an event.
func (s *Stream) Next() (event Event) {
	s.t.Helper()
	select {
	case event = <-s.Events:
	case <-time.After(testenv.Patience):
		s.t.Fatalf("the stream was silent for %s", testenv.Patience)
	}
	return event
}

// Wake waits for the next event, which must be true, and returns when it came.
func (s *Stream) Wake() time.Time {
	s.t.Helper()
	event := s.Next()
	require.NoError(s.t, event.Err)
	require.True(s.t, event.Active, "the stream sent false")
	return event.At
}
