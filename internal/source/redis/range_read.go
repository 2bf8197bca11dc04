package redis

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// maxRangeBytes is the payload bytes after which an unfinished rangeRead is abandoned.
const maxRangeBytes = 2 << 20

// member is a parsed element of a sorted set, or of a list with a score of 0.
type member struct {
	job   queue.Job
	score float64
}

// rangeRead reads consecutive elements of one key by index, in pages that fit the reply budget.
// Pages go from the last to the first, so a removal between two repeats an element and skips none.
type rangeRead struct {
	fetch       *fetch
	part        part
	start       int64
	unreadCount int64

	page      redis.Cmder // in flight
	members   []member
	readBytes int
	failed    bool
}

// getMembers returns nil unless the whole range was read. The receiver may be nil.
func (r *rangeRead) getMembers() []member {
	if r == nil || r.failed || r.unreadCount > 0 {
		return nil
	}
	return r.members
}

// requestPage queues the last unread elements that fit, and reports whether any did.
func (r *rangeRead) requestPage(p *pipeline) bool {
	count := p.budget.Reserve(r.unreadCount, r.fetch.getSizeBound(r.part, p.at))
	if count == 0 {
		return false
	}
	r.unreadCount -= count
	first := r.start + r.unreadCount
	if r.part == listPart {
		r.page = keep(r.fetch, p.LRange(p.ctx, r.fetch.getKey(r.part), first, first+count-1))
	} else {
		r.page = keep(r.fetch, p.ZRangeWithScores(p.ctx, r.fetch.getKey(r.part), first, first+count-1))
	}
	return true
}

func (r *rangeRead) parsePage(now time.Time) haul {
	stats := haul{lead: r.fetch.haul.lead}
	members := slices.DeleteFunc(parseMembers(&stats, r.page), func(m member) bool { return slices.Contains(r.members, m) })
	r.members = append(members, r.members...)
	r.readBytes += stats.bytes
	r.failed = r.page.Err() != nil || r.unreadCount > 0 && r.readBytes > maxRangeBytes
	r.fetch.haul.bytes += stats.bytes
	r.fetch.line.recordSizes(stats, now)
	return stats
}

func parseMembers(stats *haul, reply redis.Cmder) (members []member) {
	switch reply := reply.(type) {
	case *redis.StringSliceCmd:
		for _, raw := range reply.Val() {
			members = append(members, member{job: stats.parse(raw)})
		}
	case *redis.ZSliceCmd:
		for _, z := range reply.Val() {
			raw, _ := z.Member.(string)
			members = append(members, member{stats.parse(raw), z.Score})
		}
	}
	return members
}

// readRanges completes reads in order. It skips one of which an empty pipeline can take no element.
func (r *reader) readRanges(ctx context.Context, now func() time.Time, reads []*rangeRead) error {
	for len(reads) > 0 {
		p, err := r.newPipeline(ctx, now())
		if err != nil {
			return err
		}
		var requested []*rangeRead
		var fetches []*fetch
		for _, read := range reads {
			if r.bytes.tokens > 0 && read.requestPage(p) {
				requested = append(requested, read)
				fetches = append(fetches, read.fetch)
			} else if len(requested) == 0 {
				read.failed = true
			}
		}
		if err := r.send(p, fetches); err != nil {
			return err
		}
		for _, read := range requested {
			r.charge(read.parsePage(p.at))
		}
		reads = slices.DeleteFunc(reads, func(read *rangeRead) bool { return read.failed || read.unreadCount == 0 })
	}
	return nil
}
