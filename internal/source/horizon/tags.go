package horizon

import (
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	maxTagsRead  = 1000
	maxTagsNamed = 100
	tagTicks     = 15
)

// readTags counts the jobs of each tag that is monitored, from RedisTagRepository's keys.
func (p *prefix) readTags(r *round) {
	if p.tagsAt > 0 && r.tick-p.tagsAt < tagTicks {
		return
	}
	p.tagsAt = r.tick
	monitored := r.pipeline().SRandMemberN(r.ctx, p.name+"monitoring", maxTagsRead)
	r.awaitSized(p, monitored, maxTagsRead*memberReplyBytes, func() {
		var names []string
		for _, raw := range monitored.Val() {
			if name := p.decode(raw); p.readable(name) {
				names = append(names, name)
			}
		}
		slices.SortFunc(names, strings.Compare)
		if len(names) == 0 {
			p.tags = nil
		}
		var tags []queue.Tag
		for i, name := range names {
			jobs := r.pipeline().ZCard(r.ctx, p.name+name)
			failed := r.pipeline().ZCard(r.ctx, p.name+"failed:"+name)
			r.await(p, jobs, func() {})
			r.await(p, failed, func() {
				if i >= maxTagsNamed {
					name = queue.OtherClass
				}
				tags = addTag(tags, queue.Tag{Name: name, Jobs: jobs.Val(), Failed: failed.Val()})
				if i == len(names)-1 {
					p.tags = tags
				}
			})
		}
	})
}

func addTag(tags []queue.Tag, tag queue.Tag) []queue.Tag {
	i := slices.IndexFunc(tags, func(t queue.Tag) bool { return t.Name == tag.Name })
	if i < 0 {
		return append(tags, tag)
	}
	tags[i].Jobs += tag.Jobs
	tags[i].Failed += tag.Failed
	return tags
}
