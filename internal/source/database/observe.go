package database

import (
	"strconv"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// observe describes a line's rows. No row is ever Due: nothing has to move a delayed one.
func (s *Source) observe(l *line, at time.Time) queue.Observation {
	now := unixSeconds(at.Unix())
	o := queue.Observation{ID: queue.ID{Name: l.name}, At: at, Running: s.running(l, now), RetryAfterBounds: l.retryAfterBounds}
	o.RetryAfter, o.RetryAfterSource = s.retryAfter.Resolve(l.name)
	rule := s.newExpiryRule(l)
	var mix kindCounts
	var future schedule
	oldest := uint32(never)
	for i := range l.rows {
		r := &l.rows[i]
		since := min(r.ready, now)
		switch {
		case r.waiting(now):
			o.Pending++
		case r.reserved == 0:
			o.Delayed++
			future.add(r.ready, now)
			continue
		case rule.computeExpiry(r) > now:
			o.Reserved++
			continue
		default:
			o.Expired++
			if rule.isPossiblyRunning(r, now) {
				o.PossiblyRunning++
			}
			since = rule.computeExpiry(r)
		}
		if oldest == never {
			o.Head = s.job(r)
		}
		oldest = min(oldest, since)
		mix.add(r.kind)
	}
	o.Oldest.Basis = queue.Measured
	if oldest != never {
		o.Oldest.Since = unixTime(oldest)
	}
	o.Mix, o.Upcoming = s.classes.shares(&mix), future.steps(now)
	return o
}

// job names a job by its row, as Laravel's database driver does.
func (s *Source) job(r *row) queue.Job {
	k := s.classes.kinds[r.kind]
	return queue.Job{
		ID: strconv.FormatInt(r.id, 10), Class: k.class, Attempts: int(r.attempts),
		Timeout: k.timeout, Ready: unixTime(r.ready), Unreadable: k.unreadable,
	}
}

func (s *Source) running(l *line, now uint32) []queue.Reservation {
	var running []queue.Reservation
	rule := s.newExpiryRule(l)
	for i := range l.rows {
		if r := &l.rows[i]; r.reserved != 0 && rule.computeExpiry(r) > now && len(running) < follow.MaxRunning {
			running = append(running, queue.Reservation{Job: s.job(r), Started: unixTime(r.reserved), Expires: unixTime(rule.computeExpiry(r))})
		}
	}
	return running
}

func unixTime(seconds uint32) time.Time { return time.Unix(int64(seconds), 0) }

// schedule counts future rows by when they fall due.
type schedule struct {
	next   uint32
	atNext int64
	within [len(follow.Lookaheads)]int64 // after the lookahead before
}

func (s *schedule) add(due, now uint32) {
	if s.atNext == 0 || due < s.next {
		s.next, s.atNext = due, 0
	}
	if due == s.next {
		s.atNext++
	}
	for i, seconds := range follow.Lookaheads {
		if int(due-now) <= seconds {
			s.within[i]++
			break
		}
	}
}

func (s *schedule) steps(now uint32) queue.Upcoming {
	if s.atNext == 0 {
		return nil
	}
	steps := queue.Upcoming{{By: unixTime(s.next), Jobs: s.atNext}}
	var jobs int64
	for i, seconds := range follow.Lookaheads {
		jobs += s.within[i]
		if by := now + uint32(seconds); by > s.next {
			steps = append(steps, queue.Step{By: unixTime(by), Jobs: jobs})
		}
	}
	return steps
}
