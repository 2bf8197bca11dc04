package database

import (
	"context"
	"time"
)

const (
	// annotateEvery is the least time between an annotator's reads.
	annotateEvery = 750 * time.Millisecond
	// maxAnnotateRest keeps a slow table's facts from going stale.
	maxAnnotateRest = 15 * time.Second
)

// periodic runs an annotator's read as often as its share of the database's time allows.
type periodic struct {
	*client
	pace pace
	last time.Time
	rest time.Duration
	err  error
}

// whenDue returns the last read's error until the next read.
func (p *periodic) whenDue(ctx context.Context, now time.Time, work func(*session) error) error {
	if since := now.Sub(p.last); since >= 0 && since < p.rest {
		return p.err
	}
	p.err = p.read(ctx, func(s *session) error {
		defer func() { p.pace.record(s.spent) }()
		return work(s)
	})
	p.last, p.rest = now, min(max(p.pace.interval(annotateShare), annotateEvery), maxAnnotateRest)
	if p.err != nil {
		p.rest = maxAnnotateRest
	}
	return p.err
}
