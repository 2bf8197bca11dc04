package redis

import (
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// upcomingCount asks how many of the jobs that are not yet due will be by some time.
type upcomingCount struct {
	by   time.Time
	jobs *redis.IntCmd
}

func (f *fetch) askDelayed(p *pipeline) {
	key, r := f.line.key+delayedSuffix, &f.replies
	r.sizes[delayedPart] = keep(f, p.ZCard(p.ctx, key))
	if !f.closer[delayedPart] {
		return
	}
	r.due = keep(f, p.ZCount(p.ctx, key, "-inf", f.formatDueScore(p.at)))
}

// formatDueScore converts a time on our clock to a score on the application's.
func (f *fetch) formatDueScore(at time.Time) string { return score(at.Add(f.haul.lead)) }

func (f *fetch) takeDelayedJobs() {
	members := slices.Concat(f.replies.soonest.getMembers(), f.replies.latest.getMembers())
	for _, m := range members {
		f.reading.DelayedJobs = append(f.reading.DelayedJobs, m.job)
	}
	f.whole = f.whole && len(members) >= min(int(sizes(f.reading.Counts)[delayedPart]), follow.DelayedSample)
}

// dueTimes are those of the soonest members that are not yet due.
func (f *fetch) dueTimes() []time.Time {
	var times []time.Time
	for _, m := range f.replies.soonest.getMembers() {
		if at := scoreTime(m.score).Add(-f.haul.lead); at.After(f.reading.At) {
			times = append(times, at)
		}
	}
	return times
}

// stepTimes are the next due time, if known, and the lookaheads after it.
func (f *fetch) stepTimes(dueTimes []time.Time) []time.Time {
	times := slices.Clone(dueTimes[:min(1, len(dueTimes))])
	for _, ahead := range follow.Lookaheads {
		if by := time.Unix(f.reading.At.Unix()+int64(ahead), 0); len(dueTimes) == 0 || by.After(dueTimes[0]) {
			times = append(times, by)
		}
	}
	return times
}

func (f *fetch) askUpcoming(p *pipeline) {
	key, r, dueTimes := f.line.key+delayedSuffix, &f.replies, f.dueTimes()
	if int64(len(dueTimes)) >= f.reading.Delayed {
		return
	}
	for _, by := range f.stepTimes(dueTimes) {
		r.upcoming = append(r.upcoming, upcomingCount{by, keep(f, p.ZCount(p.ctx, key, "("+f.formatDueScore(f.reading.At), f.formatDueScore(by)))})
	}
}

func (f *fetch) takeUpcoming() {
	if f.reading.Delayed == 0 {
		return
	}
	var steps queue.Upcoming
	dueTimes := f.dueTimes()
	if f.replies.upcoming == nil {
		for _, by := range f.stepTimes(dueTimes) {
			jobs, _ := slices.BinarySearchFunc(dueTimes, by.Add(time.Nanosecond), time.Time.Compare)
			steps = append(steps, queue.Step{By: by, Jobs: int64(jobs)})
		}
	}
	// Without the next member, its time is taken as the earliest that the counts allow.
	next := time.Unix(f.reading.At.Unix()+1, 0)
	for _, count := range f.replies.upcoming {
		if count.jobs.Val() == 0 {
			next = count.by.Add(time.Second)
		} else {
			steps = append(steps, queue.Step{By: count.by, Jobs: count.jobs.Val()})
		}
	}
	if z, ok := firstOf(f.replies.firstNotYetDue); ok {
		// A write since the count may have moved a due member to that rank.
		if dueAt := scoreTime(z.score).Add(-f.haul.lead); dueAt.After(f.reading.At) {
			next = dueAt
		}
	}
	if len(steps) == 0 || len(dueTimes) == 0 && next.Before(steps[0].By) {
		steps = slices.Insert(steps, 0, queue.Step{By: next, Jobs: 1})
	}
	f.reading.Upcoming = steps
}
