package horizon

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// Upper estimates of reply sizes. Payloads and display names, which the application controls, are measured first.
const (
	fieldsReplyBytes = 2 << 10
	memberReplyBytes = 256
)

// round is one sample's reading. Commands queue up, each with a callback that
// may queue more, and flush sends them a pipeline at a time.
type round struct {
	ctx  context.Context
	conn *redisconn.Client
	now  time.Time
	tick int
	// started is the time of the first round.
	started time.Time

	pipe    redis.Pipeliner
	waiting []request
	// capacityBytes limits the replies of one pipeline.
	capacityBytes int64
}

type request struct {
	cmd        redis.Cmder
	from       *prefix
	done       func()
	replyBytes int64
}

func (r *round) pipeline() redis.Pipeliner {
	if r.pipe == nil {
		r.pipe = r.conn.Pipeline()
	}
	return r.pipe
}

// flush calls back in the order of asking. A key of the wrong type reads as an absent one.
func (r *round) flush() error {
	for len(r.waiting) > 0 {
		sent := r.waiting
		r.waiting = nil
		if err := r.send(sent); err != nil {
			return err
		}
		for _, request := range sent {
			if err := request.cmd.Err(); isFailure(err) {
				return err
			}
		}
		for _, request := range sent {
			if redisconn.IsWrongType(request.cmd.Err()) {
				request.from.dropped.Unreadable++
			}
			request.done()
		}
	}
	return nil
}

// send splits requests into pipelines whose replies fit the server's free memory.
func (r *round) send(requests []request) error {
	r.pipe.Discard() // It has only built the commands.
	for len(requests) > 0 {
		freeBytes, err := r.conn.GetFreeMemory(r.ctx)
		if err != nil {
			return err
		}
		budget := redisconn.NewReplyBudget(freeBytes)
		r.capacityBytes = min(budget.CapacityBytes(), redisconn.TargetReplyBytes)
		for replyBytes := int64(0); len(requests) > 0; requests = requests[1:] {
			replyBytes += requests[0].replyBytes
			if replyBytes > r.capacityBytes && r.pipe.Len() > 0 {
				break
			}
			_ = r.pipe.Process(r.ctx, requests[0].cmd) // Queueing cannot fail.
		}
		if err := r.conn.ExecBudgeted(r.ctx, r.pipe); isFailure(err) {
			return err
		}
	}
	return nil
}

func isFailure(err error) bool {
	return err != nil && !errors.Is(err, redis.Nil) && !redisconn.IsWrongType(err)
}

func (r *round) await(p *prefix, cmd redis.Cmder, done func()) {
	r.awaitSized(p, cmd, memberReplyBytes, done)
}

func (r *round) awaitSized(p *prefix, cmd redis.Cmder, replyBytes int64, done func()) {
	r.waiting = append(r.waiting, request{cmd, p, done, replyBytes})
}

// fields reads some fields of a hash. An absent one is empty.
func (r *round) fields(p *prefix, key string, names []string, done func(values []string)) {
	r.readSizedFields(p, key, names, fieldsReplyBytes, done)
}

func (r *round) readSizedFields(p *prefix, key string, names []string, replyBytes int64, done func(values []string)) {
	cmd := r.pipeline().HMGet(r.ctx, p.name+key, names...)
	r.awaitSized(p, cmd, replyBytes, func() {
		values := make([]string, len(names))
		for i, value := range cmd.Val() {
			raw, _ := value.(string)
			values[i] = p.decode(raw)
		}
		done(values)
	})
}

// entry is a member of a sorted set whose scores are times.
type entry struct {
	member string
	at     float64 // Unix seconds
}

// timeline is a sorted set whose scores are times, or negated ones.
type timeline struct {
	key     string
	negated bool
}

// bounds gives the scores of the times after one and up to another.
func (t timeline) bounds(after, until float64) (low, high string) {
	format := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	if t.negated {
		return format(-until), "(" + format(-after)
	}
	return "(" + format(after), format(until)
}

// newest reads up to limit entries in a span of time, newest first.
func (r *round) newest(p *prefix, t timeline, after, until float64, limit int, done func([]entry)) {
	span := &redis.ZRangeBy{Count: int64(limit)}
	span.Min, span.Max = t.bounds(after, until)
	read, sign := r.pipeline().ZRevRangeByScoreWithScores, 1.0
	if t.negated {
		read, sign = r.pipeline().ZRangeByScoreWithScores, -1
	}
	cmd := read(r.ctx, p.name+t.key, span)
	r.awaitSized(p, cmd, int64(limit)*memberReplyBytes, func() {
		entries := make([]entry, len(cmd.Val()))
		for i, z := range cmd.Val() {
			member, _ := z.Member.(string)
			entries[i] = entry{p.decode(member), sign * z.Score}
		}
		done(entries)
	})
}

// count counts the entries in a span of time.
func (r *round) count(p *prefix, t timeline, after, until float64, done func(int64)) {
	low, high := t.bounds(after, until)
	cmd := r.pipeline().ZCount(r.ctx, p.name+t.key, low, high)
	r.await(p, cmd, func() { done(cmd.Val()) })
}

// latestBelievable is the latest time that we believe of a PHP host's clock.
func (r *round) latestBelievable() float64 { return unix(r.now.Add(maxSkew)) }
