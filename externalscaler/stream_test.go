package externalscaler

import (
	"context"
	"fmt"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/demand"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
)

// watcher is an open stream inside a synctest bubble, where we can tell that nothing was sent.
type watcher struct {
	grpc.ServerStream
	ctx     context.Context
	scaler  *scaler
	monitor *fakeMonitor
	err     error

	mu   sync.Mutex // A held-back wake is sent by a timer, which synctest does not order after the test's reads.
	sent []bool
}

func (w *watcher) getSent() []bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent
}

func (w *watcher) Context() context.Context { return w.ctx }

func (w *watcher) Send(reply *pb.IsActiveResponse) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent = append(w.sent, reply.GetResult())
	return nil
}

func watch(ctx context.Context) *watcher {
	m := newMonitor(demand.Answer{}, nil)
	return openActivityStream(ctx, newTestScaler(m, io.Discard), m, newRef())
}

func openActivityStream(ctx context.Context, s *scaler, m *fakeMonitor, ref *pb.ScaledObjectRef) *watcher {
	w := &watcher{ctx: ctx, scaler: s, monitor: m}
	go func() { w.err = s.StreamIsActive(ref, w) }()
	synctest.Wait()
	return w
}

func (w *watcher) publish(active bool, err error) {
	w.monitor.publish(active, err)
	synctest.Wait()
}

func TestStreamSendsOnlyTrueAndOutlivesAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context())
		assert.Empty(t, w.getSent())
		w.publish(true, nil)
		w.publish(true, nil)
		w.publish(false, nil)
		w.publish(false, monitor.ErrUnknown)
		assert.Equal(t, []bool{true}, w.getSent())
		w.publish(true, nil)
		assert.Equal(t, []bool{true, true}, w.getSent())
		w.publish(false, monitor.ErrForbidden)
		assert.Equal(t, codes.PermissionDenied, status.Code(w.err))
	})
}

func TestAFlickeringPoolCannotFloodKEDA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context())
		for range 3 * wakeBurst {
			w.publish(false, nil)
			w.publish(true, nil)
		}
		assert.Len(t, w.getSent(), wakeBurst)
		time.Sleep(time.Second)
		w.publish(true, nil)
		assert.Len(t, w.getSent(), wakeBurst+1, "a wake that was held back is still sent")
	})
}

func TestAClosedStreamFreesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := watch(ctx)
		assert.Len(t, w.scaler.activityLimit.semaphore, 1)
		cancel()
		synctest.Wait()
		assert.Empty(t, w.scaler.activityLimit.semaphore)
		assert.Empty(t, w.scaler.watchers.watchers)
	})
}

func TestStreamsWithOnePoolShareItsEvaluation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMonitor(demand.Answer{}, nil)
		s := newTestScaler(m, io.Discard)
		var streams []*watcher
		for i := range 100 {
			ref := newRef("queues", []string{"tenant.*", "mail"}[i%2])
			ref.Name = fmt.Sprint("worker", i)
			streams = append(streams, openActivityStream(t.Context(), s, m, ref))
		}
		otherNamespace := newRef("queues", "mail")
		otherNamespace.Namespace = "blog"
		streams = append(streams, openActivityStream(t.Context(), s, m, otherNamespace))

		m.askCount = 0
		streams[0].publish(true, nil)
		streams = append(streams, openActivityStream(t.Context(), s, m, otherNamespace))
		assert.Equal(t, 3, m.askCount)
		for _, stream := range streams {
			assert.Equal(t, []bool{true}, stream.getSent())
		}
	})
}
