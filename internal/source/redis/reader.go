package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const (
	// maxPipeline keeps the commands of one round trip to a millisecond or two.
	maxPipeline = 1000
	// The bytes of payloads kept as anchors: in all, and the limits on one line's share.
	anchorMemory, minAnchor, maxAnchor = 16 << 20, 2 << 10, 256 << 10
	// measureBatch is the fetches whose keys are measured in one round trip.
	measureBatch = 128
	// unmeasuredReadTimeout ends a sample's reads of unmeasured payloads, which take many round trips.
	unmeasuredReadTimeout = 500 * time.Millisecond
)

// reader runs fetches, a pipeline at a time, within the budget for payloads.
type reader struct {
	conn      *redisconn.Client
	meter     *meter
	measurer  keyMeasurer
	bytes     bucket
	cpuTime   bucket
	offsets   clockOffsets
	maxAnchor int

	startedAt time.Time // of the sample's reads
	freeBytes int64     // at the start of the sample
}

func newReader(conn *redisconn.Client, m *meter) *reader {
	return &reader{
		conn: conn, meter: m, offsets: clockOffsets{},
		bytes: bucket{rate: PayloadRate, burst: PayloadBurst}, cpuTime: bucket{rate: cpuRate, burst: cpuBurst},
	}
}

// pipeline is the commands of one round trip, which all take the same time as now.
type pipeline struct {
	redis.Pipeliner
	ctx       context.Context
	at        time.Time
	budget    redisconn.ReplyBudget
	maxAnchor int
}

func (r *reader) newPipeline(ctx context.Context, at time.Time) (*pipeline, error) {
	freeBytes, err := r.conn.GetFreeMemory(ctx)
	if err != nil {
		return nil, err
	}
	p := &pipeline{r.conn.Pipeline(), ctx, at, redisconn.NewReplyBudget(freeBytes), r.maxAnchor}
	if r.cpuTime.tokens <= 0 || at.Sub(r.startedAt) > unmeasuredReadTimeout {
		p.budget.RequireTotal()
	}
	return p, nil
}

func score(at time.Time) string { return strconv.FormatInt(at.Unix(), 10) }

// after selects the first members past a score.
func after(score string, limit int64) *redis.ZRangeBy {
	return &redis.ZRangeBy{Min: "(" + score, Max: "+inf", Count: limit}
}

func (r *reader) refill(ctx context.Context, now time.Time, lines int) (err error) {
	r.bytes.refill(now)
	r.cpuTime.refill(now)
	r.offsets.expire(now)
	r.maxAnchor = min(max(anchorMemory/max(1, lines), minAnchor), maxAnchor)
	r.freeBytes, err = r.conn.GetFreeMemory(ctx)
	return err
}

// read fails only if the store as a whole does. A fault of one line is left in its fetch.
func (r *reader) read(ctx context.Context, now func() time.Time, fetches []*fetch) error {
	// When the budget runs low, those who have gone without for longest come first.
	slices.SortStableFunc(fetches, func(a, b *fetch) int { return a.line.headAt.Compare(b.line.headAt) })
	r.startedAt = now()
	for waiting := fetches; len(waiting) > 0; {
		batchSize, err := r.measureKeys(ctx, now(), waiting)
		if err != nil {
			return err
		}
		batch := waiting[:batchSize]
		waiting = waiting[batchSize:]
		for len(batch) > 0 {
			p, err := r.newPipeline(ctx, now())
			if err != nil {
				return err
			}
			fetchCount := r.fillPipeline(p, batch, len(batch)+len(waiting))
			again, err := r.run(p, now, batch[:fetchCount])
			if err != nil {
				return err
			}
			batch = batch[fetchCount:]
			waiting = append(waiting, again...)
		}
	}
	return nil
}

// measureKeys measures the small keys of the first fetches, and returns how many fetches it covered.
func (r *reader) measureKeys(ctx context.Context, now time.Time, fetches []*fetch) (fetchCount int, err error) {
	var requests []measureRequest
	for ; fetchCount < len(fetches) && len(requests) < measureBatch; fetchCount++ {
		f := fetches[fetchCount]
		f.expectSameList = f.tries == 0 && f.line.expectsSameList(r.offsets.get(f.line.id.Prefix))
		f.extraCost = 0
		for p := range partCount {
			if f.closer[p] && (p != listPart || !f.expectSameList) && isWorthMeasuring(p, f.expectedCounts[p], f.line.size) {
				requests = append(requests, measureRequest{f.getKey(p), &f.measurements[p]})
				f.extraCost += estimateMeasureCost(p, f.expectedCounts[p])
			}
		}
	}
	if err := r.measurer.measure(ctx, r.conn, r.meter, now, requests); err != nil {
		return 0, r.failure(err)
	}
	return fetchCount, nil
}

// fillPipeline queues fetches until the next would read more in a pipeline of its own, and returns their count.
func (r *reader) fillPipeline(p *pipeline, fetches []*fetch, sharers int) int {
	unusedBudget := p.budget
	for i, f := range fetches {
		f.quota = r.quota(f.line.size, sharers)
		ownBudget := unusedBudget
		reads := f.reserveInlineReads(&p.budget, p)
		if p.Len() >= maxPipeline || reads != f.reserveInlineReads(&ownBudget, p) {
			return i
		}
		f.ask(p, reads, r.offsets.get(f.line.id.Prefix))
	}
	return len(fetches)
}

// quota is how many payloads of a typical size the byte rate allows from one key. Once the budget
// runs low it is shared out, and large payloads wait their turn. ReplyBudget bounds each round trip.
func (r *reader) quota(size, sharers int) int {
	most := max(2, maxRangeBytes/max(1, size))
	if r.bytes.overHalf() {
		return most
	}
	return min(most, int(max(0, r.bytes.tokens))/sharers/cmp.Or(size, guessedSize))
}

// run sends a pipeline of fetches, and returns those that must read again.
func (r *reader) run(p *pipeline, now func() time.Time, fetches []*fetch) (again []*fetch, err error) {
	if err := r.send(p, fetches); err != nil {
		return nil, err
	}
	var enough []*fetch
	var rangeReads []*rangeRead
	for _, f := range fetches {
		if f.err == nil && f.takeCounts(p) {
			rangeReads = append(rangeReads, f.planRangeReads()...)
			enough = append(enough, f)
		} else if f.err == nil {
			again = append(again, f)
		}
		r.charge(f.haul)
	}
	if err := r.readRanges(p.ctx, now, rangeReads); err != nil {
		return nil, err
	}
	for _, f := range enough {
		f.takeRangeReads()
		f.askUpcoming(p)
	}
	if err := r.send(p, enough); err != nil {
		return nil, err
	}
	for _, f := range enough {
		f.takeMore()
		for _, job := range f.listRunnableJobs() {
			r.offsets.record(f.line.id.Prefix, job, f.haul.lead, p.at)
		}
	}
	return again, nil
}

func (r *reader) charge(h haul) {
	r.bytes.tokens -= float64(h.bytes)
	r.meter.add(h)
}

func (r *reader) send(p *pipeline, fetches []*fetch) error {
	if p.Len() == 0 {
		return nil
	}
	if err := r.exec(p); err != nil {
		return err
	}
	for _, f := range fetches {
		for _, cmd := range f.replies.all {
			if err := cmd.Err(); isKeyFault(err) {
				f.err = cmp.Or(f.err, keyError(cmd))
			} else if err != nil && !isNil(err) {
				return r.failure(err)
			}
		}
	}
	return nil
}

// exec leaves it to the caller to check the errors that Redis gave for single commands.
func (r *reader) exec(p *pipeline) error {
	r.meter.commands.Add(uint64(p.Len()))
	r.cpuTime.tokens -= roundTripCost
	if err := r.conn.ExecBudgeted(p.ctx, p.Pipeliner); err != nil && !redisconn.IsRefusal(err) {
		return r.failure(err)
	}
	return nil
}

// failure drops the arguments that Redis repeats of a command it does not know, which may hold a payload.
func (r *reader) failure(err error) error {
	if text, _, repeats := strings.Cut(err.Error(), ", with args beginning with"); repeats {
		err = errors.New(text)
	}
	if redis.IsPermissionError(err) {
		err = fmt.Errorf("%w; allow it with ACL SETUSER, as in docs/redis.md", err)
	}
	return fmt.Errorf("reading queues in redis %s: %w", r.conn.Options(), err)
}

func isNil(err error) bool { return errors.Is(err, redis.Nil) }

func isForbiddenKey(err error) bool {
	return err != nil && redis.IsPermissionError(err) && !strings.Contains(err.Error(), "' command")
}

func isKeyFault(err error) bool { return redisconn.IsWrongType(err) || isForbiddenKey(err) }

var (
	errWrongType = errors.New("is not of the type that Laravel writes there: delete or rename it")
	errForbidden = errors.New("is outside the Redis user's key patterns: allow it, or set --redis.prefix to leave it out")
)

func keyError(cmd redis.Cmder) error {
	cause := errForbidden
	if redisconn.IsWrongType(cmd.Err()) {
		cause = errWrongType
	}
	return fmt.Errorf("key %q %w", cmd.Args()[1], cause)
}
