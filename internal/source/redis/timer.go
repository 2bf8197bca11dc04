package redis

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// A look counts once more against the budget for each of these in its reply.
const bytesPerLook = 32 << 10

// lookMargin is the reservations that a look requests beyond those that the previous one found.
const lookMargin = 6

// timer times short jobs, by reading a reserved set just after each write to
// it. It does so in spells, as its budget of looks allows. It is safe for concurrent use.
type timer struct {
	conn     *redisconn.Client
	now      func() time.Time
	meter    *meter
	nudges   chan struct{}
	measurer keyMeasurer // used only by run

	mu      sync.Mutex
	watches map[string]*timedList // by list
	written map[string]time.Time  // not yet looked at
	looks   bucket
	timing  bool
	spell   int // rises when the stopwatches are stopped
}

// timedList is the timer's state for one list.
type timedList struct {
	follow.Stopwatch
	runningCount int64 // at the previous look
}

// lookRequest is one read of a reserved set.
type lookRequest struct {
	list        string
	writtenAt   time.Time
	limit       int64
	measurement keyMeasurement
	reply       *redis.StringSliceCmd // nil if the read did not fit the reply budget
}

func newTimer(conn *redisconn.Client, now func() time.Time, m *meter) *timer {
	return &timer{
		conn: conn, now: now, meter: m, nudges: make(chan struct{}, 1),
		watches: map[string]*timedList{}, written: map[string]time.Time{},
		looks: bucket{rate: follow.LookRate, burst: follow.LookBurst},
	}
}

// refill starts a spell once there is budget for a long one.
func (t *timer) refill(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.looks.refill(now)
	t.timing = t.timing || t.looks.overHalf()
}

// collect returns what was timed on a list, and says whether to go on timing it.
func (t *timer) collect(list string, wanted bool) []queue.Timing {
	t.mu.Lock()
	defer t.mu.Unlock()
	watch := t.watches[list]
	if watch == nil {
		if wanted {
			t.watches[list] = new(timedList)
		}
		return nil
	}
	if !wanted {
		delete(t.watches, list)
		delete(t.written, list)
	}
	return watch.Timings()
}

func (t *timer) wrote(list []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, waiting := t.written[string(list)]; waiting || !t.timing || t.watches[string(list)] == nil {
		return
	}
	t.written[string(list)] = t.now()
	select {
	case t.nudges <- struct{}{}:
	default:
	}
}

func (t *timer) running() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.timing
}

func (t *timer) stopAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endSpell()
}

func (t *timer) endSpell() {
	if !t.timing {
		return
	}
	now := t.now()
	for _, watch := range t.watches {
		watch.Stop(now)
	}
	clear(t.written)
	t.timing = false
	t.spell++
}

func (t *timer) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.nudges:
			t.look(ctx)
		}
	}
}

func (t *timer) look(ctx context.Context) {
	t.mu.Lock()
	spell := t.spell
	var requests []*lookRequest
	for list, at := range t.written {
		limit := min(t.watches[list].runningCount+lookMargin, follow.MaxLookJobs+1)
		requests = append(requests, &lookRequest{list: list, writtenAt: at, limit: limit})
	}
	clear(t.written)
	t.mu.Unlock()

	err := t.readReservedSets(ctx, requests)

	t.mu.Lock()
	defer t.mu.Unlock()
	if spell != t.spell {
		return
	}
	for _, request := range requests {
		if watch := t.watches[request.list]; watch != nil && err == nil {
			t.record(watch, request)
		}
	}
	if err != nil || t.looks.tokens <= 0 {
		t.endSpell()
	}
}

// readReservedSets uses one round trip, after one that measures the sets if they do not fit unmeasured.
func (t *timer) readReservedSets(ctx context.Context, requests []*lookRequest) error {
	freeBytes, err := t.conn.GetFreeMemory(ctx)
	if err != nil {
		return err
	}
	budget := redisconn.NewReplyBudget(freeBytes)
	var payloadCount int64
	var measureRequests []measureRequest
	for _, request := range requests {
		payloadCount += request.limit
		measureRequests = append(measureRequests, measureRequest{request.list + reservedSuffix, &request.measurement})
	}
	trialBudget := budget
	if !trialBudget.ReserveAll(payloadCount, redisconn.SizeBound{}) {
		if err := t.measurer.measure(ctx, t.conn, t.meter, t.now(), measureRequests); err != nil {
			return err
		}
	}
	pipe := t.conn.Pipeline()
	for _, request := range requests {
		if budget.ReserveAll(request.limit, redisconn.SizeBound{TotalBytes: request.measurement.getTotalBytes(t.now())}) {
			request.reply = pipe.ZRangeByScore(ctx, request.list+reservedSuffix, after(score(request.writtenAt), request.limit))
		}
	}
	t.meter.commands.Add(uint64(pipe.Len()))
	return t.conn.ExecBudgeted(ctx, pipe)
}

func (t *timer) record(watch *timedList, request *lookRequest) {
	t.looks.tokens--
	if request.reply == nil {
		watch.Stop(request.writtenAt)
		watch.runningCount /= 2 // The set may shrink until a read fits again.
		return
	}
	var fetched haul
	running := make([]queue.Reservation, len(request.reply.Val()))
	for i, raw := range request.reply.Val() {
		running[i].Job = fetched.parse(raw)
	}
	t.meter.add(fetched)
	t.looks.tokens -= float64(fetched.bytes / bytesPerLook)
	watch.runningCount = int64(len(running))
	if watch.runningCount == request.limit {
		watch.Stop(request.writtenAt) // The reply may be incomplete.
		return
	}
	watch.Look(request.writtenAt, running)
}
