// Package database reads Laravel's database queue driver on MySQL, MariaDB,
// PostgreSQL and SQLite, and the failed_jobs and cache tables for any driver.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	// forgetAfter is how long an empty queue that nobody names is still reported.
	forgetAfter = 24 * time.Hour
	// fewPayloads place the edge of a class that is a twentieth of the backlog to within a sixth of its size.
	fewPayloads = 128
	// maxSkew is how far ahead of ours the workers' clocks may be.
	maxSkew = 5 * time.Second
)

// Options configure a Source.
type Options struct {
	Server     Server
	Table      string // empty: jobs
	RetryAfter queue.RetryAfterSettings
}

// Source reads a jobs table.
type Source struct {
	retryAfter queue.RetryAfterSettings

	mu      sync.Mutex // over all below, and over the one connection
	client  *client
	table   table
	classes *classifier
	ledger  ledger

	otherTables otherTables
	isInUse     bool

	required  pace
	allowance allowance
	lastID    int64   // of the table's counter
	probes    float64 // payloads that the class sample has drawn, less those since earned

	indexSeenAt time.Time
	healthy     bool      // the last read succeeded
	settledAt   time.Time // the last refresh
	sampled     span      // the last two regular samples
	sampledOn   time.Time // the later of them, on this process's clock
	glanced     int       // glances since then

	hasRun     [maxKinds]bool
	learnUntil time.Time
}

// New checks the options, and connects only when first sampled.
func New(opts Options) (*Source, error) {
	if opts.RetryAfter.Override < 0 {
		return nil, fmt.Errorf("retry_after: got %s, want a positive time", opts.RetryAfter.Override)
	}
	c, err := newClient(opts.Server, cmp.Or(opts.Table, "jobs"))
	if err != nil {
		return nil, err
	}
	return &Source{
		retryAfter: opts.RetryAfter,
		client:     c,
		table:      newTable(driverName(opts.Server.Driver) == "mysql"),
		classes:    newClassifier(),
	}, nil
}

// Close implements source.Source.
func (s *Source) Close() error { return s.client.Close() }

// Sample implements source.Source.
func (s *Source) Sample(ctx context.Context, req source.Request) (*source.Sample, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.Extra && s.healthy {
		return s.report(req, verdict{}), nil // every queue of the table has been read already
	}
	req.Extra = false
	on := time.Now()
	var ids counter
	err := s.client.read(ctx, func(session *session) (err error) {
		if ids, err = s.client.lastID(ctx, session, s.client.table); err != nil {
			return err
		}
		if err = s.lookForIndex(ctx, session, req.Now); err != nil {
			return err
		}
		if ids.step > 0 && ids.last < s.lastID {
			s.table.discard() // it was truncated or restored, so the same ids are other rows
		}
		s.lastID = ids.last
		if err = s.refreshWithGaps(ctx, session, req.Now); err != nil {
			return err
		}
		if err = s.classFew(ctx, session, req.Now); err != nil {
			return err
		}
		if s.required.record(session.spent); !s.settledAt.IsZero() {
			s.allowance.spend(session.spent)
		}
		return s.improve(ctx, session, req.Now)
	})
	if s.healthy = err == nil; err != nil {
		return nil, s.explainMissingTable(ctx, err, req.Now)
	}
	s.otherTables.searchWhenDue(ctx, s.client, req.Now)
	s.isInUse = s.isInUse || ids.last > 0 || s.table.size > 0
	s.settle(req.Now)
	s.sampled, s.sampledOn, s.glanced = span{cmp.Or(s.sampled.to, req.Now), req.Now}, on, 0
	return s.report(req, s.ledger.close(ids, &s.table, s.sampled)), nil
}

// explainMissingTable adds to ErrNoTable the jobs table that the database does have.
func (s *Source) explainMissingTable(ctx context.Context, err error, now time.Time) error {
	if !errors.Is(err, ErrNoTable) {
		return err
	}
	s.otherTables.searchWhenDue(ctx, s.client, now)
	return fmt.Errorf("%w%s", err, s.otherTables.suggestTable(s.client))
}

// lookForIndex also looks after a failure, which a dropped index would cause.
func (s *Source) lookForIndex(ctx context.Context, session *session, now time.Time) (err error) {
	if !s.healthy || now.Sub(s.indexSeenAt) > connectionLife {
		s.indexSeenAt = now
		s.client.indexHint, err = s.client.findIndex(ctx, session, s.client.table)
	}
	return err
}

// refresh reads what has changed, and the classes of the running jobs.
func (s *Source) refresh(ctx context.Context, session *session, now time.Time) error {
	if err := s.table.refresh(ctx, session, now); err != nil {
		return err
	}
	return s.classRunning(ctx, session)
}

// refreshWithGaps reads the gaps last, so that a job whose row is replaced between two statements is seen at least once.
func (s *Source) refreshWithGaps(ctx context.Context, session *session, now time.Time) error {
	readsWhole := s.table.readsWhole()
	statementsBefore := s.client.statements
	if err := s.table.refresh(ctx, session, now); err != nil {
		return err
	}
	// One statement over the whole table has missed nothing.
	if !readsWhole || s.client.statements > statementsBefore+1 {
		if err := s.table.readGaps(ctx, session, now); err != nil {
			return err
		}
	}
	return s.classRunning(ctx, session)
}

func (s *Source) classRunning(ctx context.Context, session *session) error {
	return s.classes.read(ctx, session, unclassedRunning(&s.table, follow.MaxRunning), burst)
}

// classFew reads a few payloads even when the allowance is spent, or a slow database would never show its backlog's classes.
func (s *Source) classFew(ctx context.Context, session *session, now time.Time) error {
	if s.allowance.left(now)-session.spent > classesReserve {
		return nil
	}
	few := min(max(s.classes.pager.rowCount/4, minPageRows), fewPayloads) // fewer of wide ones
	return s.classes.read(ctx, session, s.classes.sample(&s.table, unixSeconds(now.Unix()), few), burst)
}

// improve spends the allowance on the backlog's classes, and then on the audit.
func (s *Source) improve(ctx context.Context, session *session, now time.Time) error {
	before := session.spent
	defer func() { s.allowance.spend(session.spent - before) }()
	left := s.allowance.left(now)
	if left <= classesReserve {
		return nil
	}
	s.probes = max(0, s.probes-follow.ProbeRate*max(0, now.Sub(s.sampled.to).Seconds()))
	rows := s.classes.sample(&s.table, unixSeconds(now.Unix()), follow.ProbeBurst-int(s.probes))
	s.probes += float64(len(rows))
	if err := s.classes.read(ctx, session, rows, left-classesReserve); err != nil || s.table.readsWhole() {
		return err
	}
	emptiedBefore := s.table.countEmptiedQueues()
	if err := s.table.audit(ctx, session, left-(session.spent-before)-auditReserve); err != nil {
		return err
	}
	if s.table.countEmptiedQueues() > emptiedBefore {
		return s.refreshWithGaps(ctx, session, now) // The queue's last job may have been released to a new row.
	}
	return s.classRunning(ctx, session) // the audit may have seen more jobs start
}

func (s *Source) settle(now time.Time) {
	s.table.size = 0
	for _, l := range s.table.lines {
		l.settle(span{cmp.Or(s.settledAt, now), now})
		s.noteNewClasses(l, now)
		if s.settledAt.IsZero() {
			l.tally = tally{} // the first scan's rows did not just arrive
			if l.reach == 0 {
				l.activeAt = time.Time{}
			}
		}
		s.table.size += len(l.rows)
	}
	s.settledAt = now
}

// report describes every queue or, for an extra sample, those not yet reported.
func (s *Source) report(req source.Request, v verdict) *source.Sample {
	sample := &source.Sample{
		Interval: s.required.interval(requiredShare),
		Location: fmt.Sprintf("table %q of %s", s.client.table, s.client.server), InUse: s.isInUse, Conflicts: s.otherTables.conflicts,
		Discovered: true, Prefixes: []string{""}, Fixed: true,
		Commands: s.client.statements, PayloadBytes: s.classes.bytes, UnreadablePayloads: s.classes.unreadable,
	}
	wanted := s.applyWants(req, sample)
	room := source.MaxQueues - s.forgetIdle(req.Now, wanted, sample)
	for _, l := range s.table.lines {
		l.named = wanted[l]
		switch {
		case l.reported && req.Extra:
			continue
		case !l.reported && !wanted[l] && room <= 0:
			sample.SkippedQueues++
			l.tally, l.glances = tally{}, nil
			continue
		case !l.reported:
			l.reported = true
			room--
		}
		l.guessKinds(unixSeconds(s.settledAt.Unix()))
		o := s.observe(l, s.settledAt)
		if !req.Extra {
			o.Flow, o.Glances, l.glances = l.flow(v, s.classes), l.glances, nil
		}
		sample.Queues = append(sample.Queues, o)
	}
	slices.SortFunc(sample.Queues, func(a, b queue.Observation) int { return a.ID.Compare(b.ID) })
	return sample
}

// applyWants returns the lines that are named, each under the spelling that was asked for.
func (s *Source) applyWants(req source.Request, sample *source.Sample) map[*line]bool {
	wanted := make(map[*line]bool, len(req.Wanted))
	for _, want := range req.Wanted {
		if pool.IsGlob(want.Name) || !want.Known && s.table.lines[s.table.key(want.Name)] == nil {
			continue
		}
		l := s.table.line(want.Name)
		if l.name != want.Name && !want.Known && !wanted[l] {
			if l.reported {
				sample.Gone = append(sample.Gone, queue.ID{Name: l.name})
			}
			l.name, l.reported = want.Name, false
		}
		wanted[l] = wanted[l] || !want.Known || l.name == want.Name
	}
	return wanted
}

// forgetIdle returns how many reported queues are left.
func (s *Source) forgetIdle(now time.Time, wanted map[*line]bool, sample *source.Sample) (reported int) {
	// At the limit, empty queues make way for ones with jobs.
	crowded := len(s.table.lines) > source.MaxQueues
	for key, l := range s.table.lines {
		if len(l.rows) > 0 || wanted[l] || l.usedAt.IsZero() {
			l.usedAt = now
		}
		switch idle := now.Sub(l.usedAt); {
		case idle > forgetAfter || crowded && idle > 0:
			delete(s.table.lines, key)
			if l.reported {
				sample.Gone = append(sample.Gone, queue.ID{Name: l.name})
			}
		case l.reported:
			reported++
		}
	}
	return reported
}
