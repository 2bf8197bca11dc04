package estimate

import (
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	stalledAfter = time.Minute
	// Work that has already waited for stalledAge need be watched only for
	// stalledGlance, which is a few of an idle worker's sleeps.
	stalledAge    = 2 * time.Minute
	stalledGlance = 10 * time.Second
	// churnReleases is the fewest recent releases that can be churn.
	churnReleases = 10
)

// progressWatch tells a stalled queue from a busy one.
type progressWatch struct {
	since time.Time
	// lapsing says that a reservation has run out since an attempt last ended,
	// so those that remain are more likely orphans than long jobs.
	lapsing bool
}

func (p *progressWatch) judge(o *queue.Observation, moved, expired, resumed bool, s *queue.State) {
	p.lapsing = !moved && (p.lapsing || expired)
	busy := o.Reserved > 0 && !p.lapsing
	if moved || busy || o.Runnable() == 0 || s.Pause == queue.Paused {
		p.since = time.Time{}
		return
	}
	if p.since.IsZero() || resumed {
		p.since = o.At
	}
	still := o.At.Sub(p.since)
	s.WaitingSince = p.since
	s.Stalled = still >= stalledAfter || still >= stalledGlance && s.Oldest.Age(o.At) >= stalledAge.Seconds()
}

func churning(t queue.Throughput) bool {
	return t.ReleaseRate > t.FinishRate && min(t.Released, t.ReleaseRate*rateSeconds) >= churnReleases
}
