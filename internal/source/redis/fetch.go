package redis

import (
	"cmp"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// The reservations that are requested beyond the expected number, with and without a measured size.
const measuredRunningMargin, unmeasuredRunningMargin = 16, 2

// fetch is one reading of a line. It counts all three keys, and looks closer
// only at those that it expects to hold jobs. If it was wrong, it reads again.
type fetch struct {
	line   *line
	closer [partCount]bool
	quota  int // payloads of one key that the byte rate allows
	tries  int

	// expectSameList has one LPOS confirm the previous length, head and tail, in place of reading them.
	expectSameList bool
	expectedCounts [partCount]int64
	measurements   [partCount]keyMeasurement
	extraCost      int // in commands, beside replies.all

	replies replies
	haul    haul

	reading follow.Reading
	anchor  string
	whole   bool
	err     error // of this line alone
}

type replies struct {
	all                  []redis.Cmder
	sizes                [partCount]*redis.IntCmd
	due, expired, anchor *redis.IntCmd
	lastIndex            *redis.IntCmd
	head, tail           *redis.StringCmd
	running              *redis.ZSliceCmd
	upcoming             []upcomingCount

	// These follow the counts, in as many round trips as their size takes.
	deferredHead, deferredRunning *rangeRead
	soonest, latest               *rangeRead
	firstExpired, firstNotYetDue  *rangeRead
}

func newFetch(l *line) *fetch {
	f := &fetch{line: l}
	for p, jobs := range sizes(l.counts) {
		f.closer[p] = jobs > 0 || l.writes[p] > 0
		f.expectedCounts[p] = jobs
	}
	// An attempt writes the reserved set twice, so an even number of writes most likely left an empty set empty.
	f.closer[reservedPart] = f.expectedCounts[reservedPart] > 0 || l.writes[reservedPart]%2 == 1
	return f
}

func sizes(c queue.Counts) [partCount]int64 {
	return [partCount]int64{listPart: c.Pending, delayedPart: c.Due + c.Delayed, reservedPart: c.Reserved + c.Expired}
}

func (f *fetch) cost() int { return len(f.replies.all) + f.extraCost + f.haul.bytes/bytesPerCommand }

func (f *fetch) getKey(p part) string {
	return f.line.key + [partCount]string{delayedPart: delayedSuffix, reservedPart: reservedSuffix}[p]
}

func (f *fetch) getSizeBound(p part, now time.Time) redisconn.SizeBound {
	return redisconn.SizeBound{
		TotalBytes:   f.measurements[p].getTotalBytes(now),
		LargestBytes: int64(max(f.line.largest.bytes, f.getMeanBytes(p))),
	}
}

// getMeanBytes is a lower bound on a key's largest payload that needs no read of it, or 0.
func (f *fetch) getMeanBytes(p part) int {
	return int(f.measurements[p].usageBytes / max(1, f.expectedCounts[p]))
}

// inlineReads are the payload commands that share a pipeline with the counts.
type inlineReads struct {
	sameList           bool
	anchor, tail, head bool
	runningLimit       int64
}

// reserveInlineReads deducts from budget the reads that fit, starting with those that cannot be deferred.
func (f *fetch) reserveInlineReads(budget *redisconn.ReplyBudget, p *pipeline) (reads inlineReads) {
	if f.quota == 0 {
		return reads
	}
	// Redis holds the anchor in its query buffer.
	anchorBound := redisconn.SizeBound{TotalBytes: int64(len(f.line.anchor))}
	reads.sameList = f.expectSameList && budget.ReserveAll(1, anchorBound)
	if f.closer[listPart] && !reads.sameList {
		bound := f.getSizeBound(listPart, p.at)
		reads.tail = (f.line.size <= p.maxAnchor || f.quota > 2) && budget.ReserveAll(1, bound)
		reads.anchor = f.line.anchor != "" && budget.ReserveAll(1, anchorBound)
		reads.head = budget.ReserveAll(1, bound)
	}
	expectedCount := f.expectedCounts[reservedPart]
	maxCount := int64(min(f.quota, follow.MaxRunning))
	if f.closer[reservedPart] && expectedCount <= maxCount {
		bound := f.getSizeBound(reservedPart, p.at)
		limit := min(maxCount, expectedCount+unmeasuredRunningMargin)
		if bound.TotalBytes > 0 {
			limit = min(maxCount, 2*expectedCount+measuredRunningMargin)
		}
		if budget.ReserveAll(limit, bound) {
			reads.runningLimit = limit
		}
	}
	return reads
}

func keep[C redis.Cmder](f *fetch, cmd C) C {
	f.replies.all = append(f.replies.all, cmd)
	return cmd
}

// ask queues the commands in the order that a job moves, so that one which
// moves meanwhile is counted twice rather than missed.
func (f *fetch) ask(p *pipeline, reads inlineReads, lead time.Duration) {
	f.tries++
	f.replies, f.haul, f.anchor, f.whole = replies{}, haul{lead: lead}, "", true
	f.reading = follow.Reading{Anchor: follow.AnchorUnknown}
	f.askDelayed(p)
	f.askList(p, reads)
	f.askReserved(p, reads)
}

func (f *fetch) askList(p *pipeline, reads inlineReads) {
	l, r := f.line, &f.replies
	if reads.sameList {
		// This is the list's last index if its tail is still the anchor. Any error leads to a full reading.
		r.lastIndex = p.LPos(p.ctx, l.key, l.anchor, redis.LPosArgs{Rank: -1, MaxLen: 1})
		r.sizes[listPart] = redis.NewIntResult(l.counts.Pending, nil)
		f.extraCost++
		return
	}
	r.sizes[listPart] = keep(f, p.LLen(p.ctx, l.key))
	if reads.head {
		r.head = keep(f, p.LIndex(p.ctx, l.key, 0))
	}
	if reads.tail {
		r.tail = keep(f, p.LIndex(p.ctx, l.key, -1))
	}
	if reads.anchor {
		// Kept apart from the others, since Redis before 6.0.6 lacks it.
		r.anchor = p.LPos(p.ctx, l.key, l.anchor, redis.LPosArgs{Rank: -1, MaxLen: follow.AnchorDepth})
	}
}

func (f *fetch) askReserved(p *pipeline, reads inlineReads) {
	key, r := f.getKey(reservedPart), &f.replies
	r.sizes[reservedPart] = keep(f, p.ZCard(p.ctx, key))
	if f.closer[reservedPart] {
		r.expired = keep(f, p.ZCount(p.ctx, key, "-inf", score(p.at)))
	}
	if reads.runningLimit > 0 {
		r.running = keep(f, p.ZRangeByScoreWithScores(p.ctx, key, after(score(p.at), reads.runningLimit)))
	}
}

// takeCounts reads the first replies, and reports whether they were enough.
func (f *fetch) takeCounts(p *pipeline) bool {
	r, c := &f.replies, &f.reading.Counts
	if r.lastIndex != nil && (r.lastIndex.Err() != nil || r.lastIndex.Val() != f.line.counts.Pending-1) {
		return false
	}
	f.reading.At = p.at
	c.Pending, c.Delayed, c.Reserved = r.sizes[listPart].Val(), r.sizes[delayedPart].Val(), r.sizes[reservedPart].Val()
	f.expectedCounts = sizes(*c)
	for p, jobs := range f.expectedCounts {
		if jobs > 0 && !f.closer[p] {
			f.closer = [partCount]bool{true, true, true}
			return false
		}
	}
	if c.Size() == 0 {
		// A job that is released between two commands is in neither's reply.
		return f.tries > 1 || sizes(f.line.counts)[reservedPart] == 0
	}
	if r.due != nil {
		c.Due = min(r.due.Val(), c.Delayed)
	}
	if r.expired != nil {
		c.Expired = min(r.expired.Val(), c.Reserved)
	}
	c.Delayed, c.Reserved = c.Delayed-c.Due, c.Reserved-c.Expired

	f.takeList(p)
	if r.running != nil {
		f.takeRunning(parseMembers(&f.haul, r.running))
	}
	f.haul.largestBytes = max(f.haul.largestBytes, f.getMeanBytes(listPart)) // for the probes
	f.line.recordSizes(f.haul, p.at)
	return true
}

func (f *fetch) takeList(p *pipeline) {
	r, reading := &f.replies, &f.reading
	if reading.Pending == 0 {
		return
	}
	if r.lastIndex != nil {
		reading.Head = f.line.head
		reading.Tail = f.line.tail
		reading.Anchor = r.lastIndex.Val()
		f.anchor = f.line.anchor
		return
	}
	if r.head != nil && r.head.Err() == nil {
		reading.Head = f.haul.parse(r.head.Val())
	}
	if r.tail != nil && r.tail.Err() == nil {
		if reading.Tail = f.haul.parse(r.tail.Val()); len(r.tail.Val()) <= p.maxAnchor {
			f.anchor = r.tail.Val()
		}
	}
	switch {
	case r.anchor == nil:
	case r.anchor.Err() == nil:
		reading.Anchor = r.anchor.Val()
	case isNil(r.anchor.Err()) && reading.Pending <= follow.AnchorDepth:
		reading.Anchor = follow.AnchorGone
	}
}

func (f *fetch) takeRunning(members []member) {
	reading := &f.reading
	reading.Running = nil
	for _, m := range members {
		reading.Running = append(reading.Running, queue.Reservation{Job: m.job, Expires: scoreTime(m.score)})
	}
	reading.Reserved = max(reading.Reserved, int64(len(members)))
}

// planRangeReads returns the payload reads that depend on the counts, or did not fit beside them.
func (f *fetch) planRangeReads() (reads []*rangeRead) {
	r, reading := &f.replies, &f.reading
	if f.quota == 0 {
		return nil
	}
	addRead := func(p part, start, count int64) *rangeRead {
		read := &rangeRead{fetch: f, part: p, start: start, unreadCount: count}
		reads = append(reads, read)
		return read
	}
	if reading.Pending > 0 && reading.Head.ID == "" {
		r.deferredHead = addRead(listPart, 0, 1)
	}
	if reading.Expired > 0 {
		r.firstExpired = addRead(reservedPart, 0, 1)
	}
	// Only the whole set of running jobs is of use.
	if int64(len(reading.Running)) < reading.Reserved && reading.Reserved <= int64(min(f.quota, follow.MaxRunning)) {
		r.deferredRunning = addRead(reservedPart, reading.Expired, reading.Reserved)
	}
	delayedCount := reading.Due + reading.Delayed
	sampleCount := min(delayedCount, int64(f.quota), follow.DelayedSample)
	if sampleCount > 0 {
		r.soonest = addRead(delayedPart, 0, sampleCount)
	}
	if sampleCount == follow.DelayedSample && delayedCount > sampleCount {
		latestCount := min(sampleCount, delayedCount-sampleCount)
		r.latest = addRead(delayedPart, -latestCount, latestCount)
	}
	if reading.Delayed > 0 && reading.Due >= sampleCount {
		r.firstNotYetDue = addRead(delayedPart, reading.Due, 1)
	}
	return reads
}

func (f *fetch) takeRangeReads() {
	r, reading := &f.replies, &f.reading
	if members := r.deferredHead.getMembers(); len(members) > 0 {
		reading.Head = members[0].job
	}
	if members := r.deferredRunning.getMembers(); len(members) > 0 {
		f.takeRunning(members)
	}
	f.takeDelayedJobs()
	f.whole = f.whole && (reading.Pending == 0 || reading.Head.ID != "") && int64(len(reading.Running)) >= reading.Reserved
}

func (f *fetch) takeMore() {
	f.takeUpcoming()
	r := &f.reading
	overdue := queue.Oldest{}
	for _, set := range []struct {
		jobs  int64
		first *rangeRead
		lead  time.Duration
	}{{r.Due, f.replies.soonest, f.haul.lead}, {r.Expired, f.replies.firstExpired, 0}} {
		z, ok := firstOf(set.first)
		switch since := scoreTime(z.score).Add(-set.lead); {
		case set.jobs == 0:
		case ok && !since.After(r.At):
			overdue = overdue.Or(queue.Oldest{Since: since})
		default:
			f.whole = false
			overdue = overdue.Or(queue.Oldest{Since: cmp.Or(f.line.overdue, r.At)})
		}
	}
	r.Overdue = overdue.Since
}

// listRunnableJobs returns the jobs most likely to have just been pushed. Some may be zero.
func (f *fetch) listRunnableJobs() []queue.Job {
	jobs := []queue.Job{f.reading.Head, f.reading.Tail}
	running := f.reading.Running
	for _, reservation := range running[max(0, len(running)-2):] {
		jobs = append(jobs, reservation.Job)
	}
	return jobs
}

func firstOf(read *rangeRead) (member, bool) {
	members := read.getMembers()
	if len(members) == 0 {
		return member{}, false
	}
	return members[0], true
}

// scoreTime is the first whole second at which Laravel takes a score as passed. Absurd ones stay in range.
func scoreTime(score float64) time.Time {
	const farFuture = 8e9
	return time.Unix(int64(math.Ceil(min(max(score, 1), farFuture))), 0)
}
