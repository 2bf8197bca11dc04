package externalscaler

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

type fakeMonitor struct {
	mu      sync.Mutex
	answer  demand.Answer
	err     error
	hung    bool
	changed chan struct{}

	namedPools map[string]pool.Pool
	askCount   int
}

func newMonitor(answer demand.Answer, err error) *fakeMonitor {
	return &fakeMonitor{answer: answer, err: err, changed: make(chan struct{})}
}

func (m *fakeMonitor) Ask(ctx context.Context, _ monitor.Caller, _ pool.Pool) (monitor.Report, error) {
	if m.hung {
		<-ctx.Done()
		return monitor.Report{}, ctx.Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.askCount++
	return monitor.Report{Answer: m.answer}, m.err
}

func (m *fakeMonitor) Changed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

func (m *fakeMonitor) NamedPools() map[string]pool.Pool { return m.namedPools }

func (*fakeMonitor) RecordRefusal(monitor.Caller, pool.Pool, error) {}

// newTestScaler returns a scaler without a listener, which works inside a synctest bubble.
func newTestScaler(m *fakeMonitor, log io.Writer) *scaler {
	return newScaler(context.Background(), Options{Monitor: m, Metrics: NewMetrics(), Logger: slog.New(slog.NewTextHandler(log, nil))})
}

func (m *fakeMonitor) publish(active bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answer.Active, m.err = active, err
	close(m.changed)
	m.changed = make(chan struct{})
}

// serve returns the server's address, and a function that shuts it down.
func serve(t *testing.T, opts Options) (addr string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- Serve(ctx, listener, opts) }()
	stop = sync.OnceFunc(func() { cancel(); assert.NoError(t, <-done) })
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func dial(t *testing.T, addr string, creds credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(creds))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func clientOf(t *testing.T, opts Options) (pb.ExternalScalerClient, func()) {
	addr, stop := serve(t, opts)
	return pb.NewExternalScalerClient(dial(t, addr, insecure.NewCredentials())), stop
}

func newRef(pairs ...string) *pb.ScaledObjectRef {
	metadata := map[string]string{"scalerAddress": "exporter:10191"}
	for i := 0; i < len(pairs); i += 2 {
		metadata[pairs[i]] = pairs[i+1]
	}
	return &pb.ScaledObjectRef{Name: "worker", Namespace: "shop", ScalerMetadata: metadata}
}

// Our tests share the generated code with the server, so only bytes can show a wrong field number.
func TestWireContract(t *testing.T) {
	field := func(number protowire.Number, content string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
	}
	const nameTwoAndAHalf = "\x0a\x01m" + "\x10\x02" + "\x19\x00\x00\x00\x00\x00\x00\x04\x40"
	for want, message := range map[string]proto.Message{
		field(1, field(1, "n")+field(2, "s")+field(3, field(1, "k")+field(2, "v"))) + field(2, "m"): &pb.GetMetricsRequest{
			ScaledObjectRef: &pb.ScaledObjectRef{Name: "n", Namespace: "s", ScalerMetadata: map[string]string{"k": "v"}}, MetricName: "m",
		},
		"\x08\x01":                &pb.IsActiveResponse{Result: true},
		nameTwoAndAHalf:           &pb.MetricSpec{MetricName: "m", TargetSize: 2, TargetSizeFloat: 2.5},
		field(1, ""):              &pb.GetMetricSpecResponse{MetricSpecs: []*pb.MetricSpec{{}}},
		field(1, nameTwoAndAHalf): &pb.GetMetricsResponse{MetricValues: []*pb.MetricValue{{MetricName: "m", MetricValue: 2, MetricValueFloat: 2.5}}},
	} {
		got, err := proto.Marshal(message)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	assert.Equal(t, "/externalscaler.ExternalScaler/StreamMetricSpec", pb.ExternalScaler_StreamMetricSpec_FullMethodName)
	assert.Equal(t, "/externalscaler.ExternalScaler/GetMetrics", pb.ExternalScaler_GetMetrics_FullMethodName)
}

func TestSpecNeedsNoStore(t *testing.T) {
	client, _ := clientOf(t, Options{Monitor: newMonitor(demand.Answer{}, monitor.ErrUnknown)})
	for _, c := range []struct {
		ref  *pb.ScaledObjectRef
		want *pb.MetricSpec
	}{
		{newRef(), &pb.MetricSpec{MetricName: "laravel-workers-default", TargetSize: 1, TargetSizeFloat: 1}},
		{newRef("queues", "Mail/EU,100%", "workersPerReplica", "4"), &pb.MetricSpec{MetricName: "laravel-workers-mail-eu-100", TargetSize: 4, TargetSizeFloat: 4}},
		{newRef("metric", "jobs", "target", "0.5"), &pb.MetricSpec{MetricName: "laravel-jobs-default", TargetSize: 1, TargetSizeFloat: 0.5}},
	} {
		reply, err := client.GetMetricSpec(t.Context(), c.ref)
		require.NoError(t, err)
		require.Len(t, reply.GetMetricSpecs(), 1)
		assert.True(t, proto.Equal(c.want, reply.GetMetricSpecs()[0]), reply)
	}
}

func TestMetricsFillBothNumbers(t *testing.T) {
	for _, c := range []struct {
		value, float float64
		whole        int64
	}{{0, 0, 0}, {7, 7, 7}, {2.25, 2.25, 3}, {0.00001, 0.001, 1}} {
		client, _ := clientOf(t, Options{Monitor: newMonitor(demand.Answer{Value: c.value}, nil)})
		reply, err := client.GetMetrics(t.Context(), &pb.GetMetricsRequest{ScaledObjectRef: newRef(), MetricName: "m"})
		require.NoError(t, err)
		require.Len(t, reply.GetMetricValues(), 1)
		assert.True(t, proto.Equal(&pb.MetricValue{MetricName: "m", MetricValue: c.whole, MetricValueFloat: c.float}, reply.GetMetricValues()[0]), reply)
	}
}

func TestErrorsHaveCodes(t *testing.T) {
	for code, cause := range map[codes.Code]error{
		codes.Unavailable: monitor.ErrUnknown, codes.InvalidArgument: monitor.ErrInvalid,
		codes.PermissionDenied: monitor.ErrForbidden, codes.ResourceExhausted: monitor.ErrLimit,
	} {
		client, _ := clientOf(t, Options{Monitor: newMonitor(demand.Answer{}, cause)})
		_, err := client.IsActive(t.Context(), newRef())
		assert.Equal(t, code, status.Code(err))
		_, err = client.GetMetrics(t.Context(), &pb.GetMetricsRequest{ScaledObjectRef: newRef()})
		assert.Equal(t, code, status.Code(err))
	}
}

func TestBadRequests(t *testing.T) {
	client, _ := clientOf(t, Options{Monitor: newMonitor(demand.Answer{}, nil)})
	_, err := client.GetMetrics(t.Context(), &pb.GetMetricsRequest{ScaledObjectRef: newRef("targetWiat", "5s")})
	require.EqualError(t, err, `rpc error: code = InvalidArgument desc = trigger metadata: unknown setting "targetWiat" (did you mean "targetWait"?)`)
	_, err = client.GetMetrics(t.Context(), &pb.GetMetricsRequest{})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	_, err = client.IsActive(t.Context(), &pb.ScaledObjectRef{Name: strings.Repeat("n", maxObjectName+1)})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	_, err = client.IsActive(t.Context(), newRef("queues", strings.Repeat("q", MaxMessageBytes)))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
}

func TestEachObjectHasItsOwnLogLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		s := newTestScaler(newMonitor(demand.Answer{}, monitor.ErrForbidden), &log)
		request := func(name string, metadata ...string) {
			ref := newRef(metadata...)
			ref.Name = name
			_, err := s.IsActive(t.Context(), ref)
			require.Error(t, err)
		}
		for i := range 50 {
			request("repeating", "qeues", "mail")
			request("varying", "targetWait", fmt.Sprint("invalid", i))
		}
		request("repeating", "maxWorkers", "0")
		request("forbidden")
		for name, expected := range map[string]int{"repeating": 2, "varying": maxSourceWarnings, "forbidden": 1} {
			assert.Equal(t, expected, strings.Count(log.String(), "namespace=shop name="+name+" err="), name)
		}

		time.Sleep(warningPeriod + time.Second)
		log.Reset()
		for i := range maxWarningSources + 10 {
			request("repeating", "qeues", "mail")
			request(fmt.Sprint("worker", i))
		}
		assert.Contains(t, log.String(), `name=repeating err="unknown setting \"qeues\"`)
		assert.Equal(t, maxWarningSources, strings.Count(log.String(), "\n"))
	})
}

func TestACallIsBoundedWithoutADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := newTestScaler(&fakeMonitor{hung: true}, io.Discard).IsActive(t.Context(), newRef())
		assert.Equal(t, codes.Unavailable, status.Code(err))
	})
}

func TestStreamsAreLimitedAndEndCleanly(t *testing.T) {
	client, stop := clientOf(t, Options{Monitor: newMonitor(demand.Answer{Active: true}, nil), MaxStreams: 1})
	open := func() (grpc.ServerStreamingClient[pb.IsActiveResponse], error) {
		stream, err := client.StreamIsActive(t.Context(), newRef())
		require.NoError(t, err)
		_, err = stream.Recv()
		return stream, err
	}
	first, err := open()
	require.NoError(t, err)
	_, err = open()
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))

	var specStreams []grpc.ServerStreamingClient[pb.GetMetricSpecResponse]
	for _, expected := range []codes.Code{codes.OK, codes.ResourceExhausted} {
		stream, err := client.StreamMetricSpec(t.Context(), newRef())
		require.NoError(t, err)
		_, err = stream.Recv()
		assert.Equal(t, expected, status.Code(err), "each method has its own limit")
		specStreams = append(specStreams, stream)
	}

	stop()
	_, err = first.Recv()
	assert.Equal(t, io.EOF, err)
	_, err = specStreams[0].Recv()
	assert.Equal(t, io.EOF, err)
}

func TestHealthAndReflectionIgnoreTheStore(t *testing.T) {
	addr, _ := serve(t, Options{Monitor: newMonitor(demand.Answer{}, monitor.ErrUnknown)})
	conn := dial(t, addr, insecure.NewCredentials())
	for _, service := range []string{"", "externalscaler.ExternalScaler"} {
		reply, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
		require.NoError(t, err)
		assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, reply.GetStatus())
	}

	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	reply, err := stream.Recv()
	require.NoError(t, err)
	assert.Contains(t, reply.String(), "externalscaler.ExternalScaler")
}
