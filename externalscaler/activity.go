package externalscaler

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/externalscaler/pb"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

// KEDA writes to Kubernetes for every wake, and a busy pool can empty and
// fill many times a second. One that sleeps long enough to lose its
// replicas always has a wake to spare.
const (
	wakeInterval = time.Second
	wakeBurst    = 100
)

// StreamIsActive sends true each time that the pool becomes active. It never
// sends false, which KEDA up to 2.17 obeys whatever the other triggers say.
// An outage leaves the stream open: after an error KEDA waits up to a minute to reopen it.
func (s *scaler) StreamIsActive(ref *pb.ScaledObjectRef, stream grpc.ServerStreamingServer[pb.IsActiveResponse]) error {
	t, err := s.parseTrigger(ref)
	if err != nil {
		return err
	}
	if t.metadataErr != nil {
		return t.metadataErr
	}
	if err := s.activityLimit.acquire(); err != nil {
		return err
	}
	defer s.activityLimit.release()
	watcher, unsubscribe := s.watchers.subscribe(s.monitor, t)
	defer unsubscribe()

	wakes := rate.NewLimiter(rate.Every(wakeInterval), wakeBurst)
	var sentActivation uint64
	for {
		var retry <-chan time.Time
		state := watcher.state.Load()
		switch {
		case state.refusal != nil:
			return convertToStatus(state.refusal)
		case !state.active || state.version == sentActivation:
		case wakes.Allow():
			if err := stream.Send(&pb.IsActiveResponse{Result: true}); err != nil {
				return err
			}
			sentActivation = state.version
		default:
			retry = time.After(wakeInterval)
		}
		select {
		case <-state.replaced:
		case <-retry:
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		case <-s.stopping:
			return nil // only a clean end makes KEDA reconnect promptly
		}
	}
}

// activityState is a pool's activity between two changes. It is immutable.
type activityState struct {
	active   bool // false while unknown
	refusal  error
	version  uint64
	replaced chan struct{} // closed at the next change
}

// activityWatcher evaluates one pool once for each snapshot, for all of the streams with
// that pool and namespace. Their goroutines run only when the result changes.
type activityWatcher struct {
	state           atomic.Pointer[activityState]
	cancel          context.CancelFunc
	subscriberCount int // guarded by watcherRegistry.mu
}

// run asks without the object's name, so that only KEDA's polls count as that caller's requests.
func (w *activityWatcher) run(ctx context.Context, m Monitor, namespace string, p pool.Pool) {
	for {
		changed := m.Changed() // before asking, so that no snapshot is missed
		report, err := m.Ask(ctx, monitor.Caller{Namespace: namespace}, p)
		w.publishState(report.Active && err == nil, err)
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (w *activityWatcher) publishState(active bool, err error) {
	if !monitor.IsRefusal(err) {
		err = nil
	}
	previous := w.state.Load()
	if active != previous.active || (err == nil) != (previous.refusal == nil) {
		w.state.Store(&activityState{active, err, previous.version + 1, make(chan struct{})})
		close(previous.replaced)
	}
}

// watcherRegistry runs each activityWatcher for as long as it has a subscriber.
type watcherRegistry struct {
	mu       sync.Mutex
	watchers map[string]*activityWatcher
}

func (r *watcherRegistry) subscribe(m Monitor, t trigger) (watcher *activityWatcher, unsubscribe func()) {
	key := fmt.Sprintf("%q %#v", t.caller.Namespace, t.pool)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watchers == nil {
		r.watchers = map[string]*activityWatcher{}
	}
	watcher = r.watchers[key]
	if watcher == nil {
		ctx, cancel := context.WithCancel(context.Background())
		watcher = &activityWatcher{cancel: cancel}
		watcher.state.Store(&activityState{replaced: make(chan struct{})})
		r.watchers[key] = watcher
		go watcher.run(ctx, m, t.caller.Namespace, t.pool)
	}
	watcher.subscriberCount++
	return watcher, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		watcher.subscriberCount--
		if watcher.subscriberCount == 0 {
			watcher.cancel()
			delete(r.watchers, key)
		}
	}
}
