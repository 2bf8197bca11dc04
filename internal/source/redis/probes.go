package redis

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const (
	// minProbeShare is the fewest payloads that are worth a line's turn.
	minProbeShare = 128
	// maxTraversedNodes limits the list nodes that Redis traverses for one LRANGE, to about 2 ms.
	maxTraversedNodes = 60_000
	// listNodeBytes is the default list-max-listpack-size.
	listNodeBytes = 8 << 10
	// probeDepthGrowth limits a probe's depth relative to the deepest one so far, since payload sizes beyond that are unknown.
	probeDepthGrowth = 4
	// maxCompressionRatio is that of LZF. With list-compress-depth, MEMORY USAGE counts inner nodes as compressed.
	maxCompressionRatio = 88
	// A list is measured if over minMeasuredJobs are to be probed, and it is expected to be under maxMeasuredListBytes.
	minMeasuredJobs, maxMeasuredListBytes = 32, 128 << 10
	// maxOverdueProbes is the lines whose overdue jobs one sample dates.
	maxOverdueProbes = 2
	// probeTime ends a sample's probing, so that a distant Redis is not sampled late.
	probeTime = 300 * time.Millisecond
)

// prober reads stretches of lists, to learn the classes of their jobs.
type prober struct {
	*reader
	payloads bucket
}

// probe shares the budget among lines, which come most urgent first.
func (b *prober) probe(ctx context.Context, now func() time.Time, lines []*line) error {
	began := now()
	if err := b.dateOverdue(ctx, began, lines); err != nil {
		return err
	}
	if b.payloads.refill(began); b.payloads.tokens < 1 {
		return nil
	}
	lines = slices.DeleteFunc(lines, func(l *line) bool { return l.counts.Pending == 0 || len(l.planProbes(1)) == 0 })
	b.startedAt = began
	probes, measureRequests := b.allocateShares(lines)
	if err := b.measurer.measure(ctx, b.conn, b.meter, now(), measureRequests); err != nil {
		return b.failure(err)
	}
	if err := b.readSpans(ctx, now, probes); err != nil {
		return err
	}
	// The second turn goes to the borders between classes that the first has found.
	for _, probe := range probes {
		probe.spans = probe.line.planProbes(probe.secondTurnCount)
	}
	return b.readSpans(ctx, now, probes)
}

// listProbe is the probing of one list in one sample.
type listProbe struct {
	line            *line
	spans           []follow.Span // not yet requested
	secondTurnCount int
	measurement     keyMeasurement
}

// allocateShares plans the first turn of as many lines as the budget of payloads covers.
func (b *prober) allocateShares(lines []*line) (probes []*listProbe, measureRequests []measureRequest) {
	available := b.payloads.tokens
	for i := 0; i < len(lines) && available >= 1; i++ {
		l := lines[i]
		share := int(min(available, max(minProbeShare, available/float64(len(lines)-i))))
		share = min(share, b.affordable(l))
		probe := &listProbe{line: l, spans: l.planProbes(share - share/8), secondTurnCount: share / 8}
		jobCount := countSpanJobs(probe.spans)
		if jobCount == 0 {
			continue
		}
		available -= float64(jobCount + min(jobCount, int64(probe.secondTurnCount)))
		probes = append(probes, probe)
		if jobCount > minMeasuredJobs && l.counts.Pending*int64(l.size) < maxMeasuredListBytes {
			measureRequests = append(measureRequests, measureRequest{l.key, &probe.measurement})
		}
	}
	return probes, measureRequests
}

// dateOverdue finds when jobs fell due while we were not reading, before a worker moves them and their scores are lost.
func (b *prober) dateOverdue(ctx context.Context, now time.Time, lines []*line) error {
	left := maxOverdueProbes
	for _, l := range lines {
		times := l.follower.OverdueProbe()
		if len(times) == 0 || left == 0 {
			continue
		}
		left--
		p, err := b.newPipeline(ctx, now)
		if err != nil {
			return err
		}
		lead := b.offsets.get(l.id.Prefix)
		var replies []*redis.IntCmd
		for _, at := range times {
			replies = append(replies, p.ZCount(ctx, l.key+delayedSuffix, "-inf", score(at.Add(lead))), p.ZCount(ctx, l.key+reservedSuffix, "-inf", score(at)))
		}
		if err := b.exec(p); err != nil {
			return err
		}
		counts := make([]int64, len(times))
		for i, reply := range replies {
			counts[i/2] += reply.Val()
		}
		l.follower.LearnOverdue(counts)
	}
	return nil
}

// affordable leaves part of the bytes and of the CPU time for readings, which matter more.
func (b *prober) affordable(l *line) int {
	if b.cpuTime.tokens < cpuBurst/4 {
		return 0
	}
	return int(b.bytes.tokens-PayloadBurst/2) / cmp.Or(l.size, guessedSize)
}

// estimateNodeLength returns the payloads in one node of the list.
func (l *line) estimateNodeLength() int64 {
	return int64(max(1, listNodeBytes/cmp.Or(l.size, guessedSize)))
}

func (l *line) planProbes(payloadCount int) []follow.Span {
	depth := min(maxTraversedNodes*l.estimateNodeLength(), max(maxTraversedNodes, probeDepthGrowth*l.probedDepth))
	return l.follower.ProbesWithin(payloadCount, depth)
}

func countSpanJobs(spans []follow.Span) (jobCount int64) {
	for _, span := range spans {
		jobCount += span.Count
	}
	return jobCount
}

// spanRequest is one LRANGE.
type spanRequest struct {
	line  *line
	span  follow.Span
	reply *redis.StringSliceCmd
}

// readSpans reads the spans of probes in order, until none fits a pipeline or probeTime has passed.
func (b *prober) readSpans(ctx context.Context, now func() time.Time, probes []*listProbe) error {
	for now().Sub(b.startedAt) <= probeTime {
		p, err := b.newPipeline(ctx, now())
		if err != nil {
			return err
		}
		requests := b.requestSpans(p, probes)
		if len(requests) == 0 {
			return nil
		}
		if err := b.exec(p); err != nil {
			return err
		}
		for _, request := range requests {
			if err := b.learnSpan(request, p.at); err != nil {
				return err
			}
		}
	}
	return nil
}

// requestSpans queues as much of the probes' spans as the reply budget and maxTraversedNodes allow.
func (b *prober) requestSpans(p *pipeline, probes []*listProbe) (requests []spanRequest) {
	var traversedNodes int64
	for _, probe := range probes {
		l := probe.line
		bound := redisconn.SizeBound{TotalBytes: probe.measurement.getTotalBytes(p.at) * maxCompressionRatio, LargestBytes: int64(l.largest.bytes)}
		for len(probe.spans) > 0 && traversedNodes < maxTraversedNodes && b.affordable(l) > 0 {
			next := &probe.spans[0]
			span := follow.Span{From: next.From, Count: p.budget.Reserve(next.Count, bound)}
			if span.Count == 0 {
				break
			}
			next.From += span.Count
			next.Count -= span.Count
			if next.Count == 0 {
				probe.spans = probe.spans[1:]
			}
			depth := min(span.From, l.counts.Pending-span.From)
			nodeCount := depth / l.estimateNodeLength()
			traversedNodes += nodeCount
			l.probedDepth = max(l.probedDepth, depth)
			b.cpuTime.tokens -= float64(nodeCount) * listNodeCost
			b.payloads.tokens -= float64(span.Count)
			requests = append(requests, spanRequest{l, span, p.LRange(p.ctx, l.key, span.From, span.From+span.Count-1)})
		}
	}
	return requests
}

func (b *prober) learnSpan(request spanRequest, now time.Time) error {
	payloads, err := request.reply.Result()
	if err != nil && !isKeyFault(err) {
		return b.failure(err)
	}
	fetched := haul{lead: b.offsets.get(request.line.id.Prefix)}
	jobs := make([]queue.Job, len(payloads))
	for i, raw := range payloads {
		jobs[i] = fetched.parse(raw)
	}
	request.line.follower.Learn(request.span, jobs)
	request.line.recordSizes(fetched, now)
	b.charge(fetched)
	return nil
}
