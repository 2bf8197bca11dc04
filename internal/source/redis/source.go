// Package redis reads the queues of Laravel's Redis driver, with read commands only.
//
// A scan, the names that pools want and Redis's announcements of writes each
// lead to queues. A sample then reads those that may have changed (schedule,
// fetch), and hands each reading to a follow.Follower, which works out the rest.
package redis

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/keyscan"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

const sweepEvery = 30 * time.Second

// Options configure a Source.
type Options struct {
	// Conn is closed with the source.
	Conn *redisconn.Client
	// Scanner may be shared with others that search Conn's database. Nil makes a new one.
	Scanner *keyscan.Scanner
	// Prefixes, if any, are the only key prefixes that are read. One may be empty.
	Prefixes []string
	// Candidates are likely prefixes, beside Laravel's stock ones, under which
	// a wanted queue is looked for without waiting for a scan.
	Candidates []string
	// ApplicationPrefixes are those that the application's name gives, if it is stated.
	ApplicationPrefixes []string
	RetryAfter          queue.RetryAfterSettings
	NoTracking          bool             // poll, even where Redis could tell us of writes
	Now                 func() time.Time // nil: time.Now
	Logger              *slog.Logger     // nil: silent
}

// Source is a source.Source and a source.Runner.
type Source struct {
	opts           Options
	likelyPrefixes []string
	meter          *meter
	reader         *reader
	prober         prober
	databases      *databaseReader
	shadows        shadowWatch
	conflicts      *conflictDetector
	discovery      *discovery
	inbox          *inbox
	timer          *timer
	listener       *tracking.Listener
	closeConn      func() error
	eager          atomic.Bool // the scan is our best hope of finding a wanted queue

	queues   directory
	wants    wantList
	identity string // of the server
	heard    tracking.Status
	tracked  []string // prefixes; nil for all
	sweptAt  time.Time
	scanErr  error
	gone     []queue.ID // not yet reported
	coverage searchCoverage
	scope    trackingScope
	stats    commandStats
}

// New returns a source that has not connected yet.
func New(opts Options) *Source {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Scanner == nil {
		opts.Scanner = keyscan.New(opts.Conn)
	}
	s := &Source{opts: opts, meter: new(meter), queues: newDirectory(), wants: wantList{searches: map[source.Want]*search{}}}
	s.closeConn = sync.OnceValue(opts.Conn.Close)
	s.likelyPrefixes = slices.Concat(opts.Candidates, stockPrefixes)
	s.reader = newReader(opts.Conn, s.meter)
	s.prober = prober{s.reader, bucket{rate: follow.ProbeRate, burst: follow.ProbeBurst}}
	s.databases = &databaseReader{conn: opts.Conn, meter: s.meter}
	s.shadows = shadowWatch{databases: s.databases}
	s.conflicts = newConflictDetector(s.databases)
	s.discovery = newDiscovery(opts.Conn, s.meter, opts.Prefixes, opts.Now)
	s.scope = newTrackingScope()
	s.timer = newTimer(opts.Conn, opts.Now, s.meter)
	s.inbox = newInbox(s.timer)
	s.listener = tracking.New(opts.Conn, opts.Now, s.inbox)
	opts.Scanner.Watch(keyscan.Watcher{
		Fragments: []string{marker}, Found: s.offerScannedKeys, Started: s.discovery.startPass, Ended: s.discovery.endPass, Eager: s.eager.Load,
	})
	return s
}

// Run scans for queues and times short jobs until ctx ends.
func (s *Source) Run(ctx context.Context, wake func()) {
	s.inbox.onRing(wake)
	context.AfterFunc(ctx, func() { _ = s.closeConn() }) // Nothing else ends a read from a hung server.
	var timing sync.WaitGroup
	timing.Go(func() { s.timer.run(ctx) })
	s.conflicts.searching.Store(true)
	timing.Go(func() { s.conflicts.run(ctx, s.discovery.scanned) })
	s.opts.Scanner.Run(ctx)
	timing.Wait()
}

// Discover searches the whole database once, for a caller that does not call Run.
func (s *Source) Discover(ctx context.Context) error {
	s.startTracking(ctx)
	err := s.opts.Scanner.Pass(ctx)
	s.conflicts.searchOtherDatabases(ctx, (*keyscan.Scanner).Pass)
	return err
}

// Close ends the source's connections.
func (s *Source) Close() error {
	s.listener.Reset()
	s.databases.close()
	return s.closeConn()
}

// Sample reads the queues.
func (s *Source) Sample(ctx context.Context, req source.Request) (*source.Sample, error) {
	sample, err := s.sample(ctx, req)
	if err != nil && !req.Extra {
		s.listener.Interrupt() // Announcements may have been taken and not acted on.
	}
	return sample, err
}

func (s *Source) sample(ctx context.Context, req source.Request) (*source.Sample, error) {
	began := s.opts.Now()
	r := &round{now: req.Now, extra: req.Extra, leads: map[string]*lead{}}
	r.clock = func() time.Time { return req.Now.Add(s.opts.Now().Sub(began)) }
	if !req.Extra || s.identity == "" {
		if err := s.checkServer(ctx); err != nil {
			return nil, err
		}
	}
	found := s.discovery.take()
	for _, list := range found.lists {
		if id, ok := s.identify(list); ok && s.queues.lines[list] == nil {
			s.queues.add(newLine(id, list), r.now).used = true
		}
	}
	s.wants.update(req.Wanted, &s.queues, s.opts.ApplicationPrefixes)
	if s.rename(r.now) {
		s.wants.update(req.Wanted, &s.queues, s.opts.ApplicationPrefixes)
	}
	s.discovery.favour(s.wants.homeless)
	if err := s.reader.refill(ctx, r.now, len(s.queues.lines)); err != nil {
		return nil, err
	}

	if r.heard = s.heard; req.Extra {
		s.planExtra(r)
	} else {
		s.watchServer(ctx, r.now)
		r.heard = s.listen(ctx, r.now)
		s.planRegular(ctx, r)
		s.updateCoverage(r, found.pass)
	}
	s.search(r)
	if err := s.reader.read(ctx, r.clock, r.allFetches()); err != nil {
		return nil, err
	}
	entries := s.record(r)
	if err := s.prober.probe(ctx, r.clock, s.linesByUrgency(entries)); err != nil {
		return nil, err
	}

	s.detectConflicts(ctx, r)

	sample := new(source.Sample)
	if !req.Extra {
		s.sweep(r.now)
		s.steerScan()
	}
	sample.Gone, s.gone = s.gone, nil
	if len(sample.Gone) > 0 {
		entries = slices.DeleteFunc(entries, s.queues.lacks)
	}
	sample.Store, sample.Queues, sample.Glimpses = s.store(r.now, found), s.describe(r, entries, found.pass.hasEnded()), s.glimpses(r)
	return sample, nil
}

func (s *Source) checkServer(ctx context.Context) error {
	identity, err := s.opts.Conn.Check(ctx)
	if err != nil || identity == s.identity {
		return err
	}
	if s.identity == "" {
		s.startTracking(ctx)
		s.awaitFirstSearch()
	} else {
		s.listener.Reset()
		s.startOver()
	}
	s.identity = identity
	return nil
}

// startOver forgets what was read, when the database's keys have been replaced without an announcement.
func (s *Source) startOver() {
	s.coverage.openGap()
	s.opts.Scanner.Reset()
	for _, e := range s.queues.entries {
		e.reported = false
		for _, l := range e.lines {
			l.startOver()
		}
	}
}

func (s *Source) watches(prefix string) bool {
	return len(s.opts.Prefixes) == 0 || slices.Contains(s.opts.Prefixes, prefix)
}

// identify names the queue of a list, if it is one that we may follow.
func (s *Source) identify(list string) (queue.ID, bool) {
	id, ok := identify(list, func(prefix string) bool {
		if len(s.opts.Prefixes) > 0 {
			return s.watches(prefix)
		}
		return s.queues.hasPrefix(prefix) || slices.Contains(s.likelyPrefixes, prefix) || slices.Contains(s.wants.pinned, prefix)
	})
	return id, ok && s.watches(id.Prefix)
}

func (s *Source) linesByUrgency(entries []*entry) []*line {
	var named, others []*line
	for _, e := range entries {
		if s.wants.names(e) {
			named = append(named, e.lines...)
		} else {
			others = append(others, e.lines...)
		}
	}
	return append(named, others...)
}

func (s *Source) describe(r *round, entries []*entry, discovered bool) []queue.Observation {
	observations := make([]queue.Observation, len(entries))
	for i, e := range entries {
		observations[i] = e.observation(s.timer)
		observations[i].RetryAfter, observations[i].RetryAfterSource = s.opts.RetryAfter.Resolve(e.id.Name)
		observations[i].JustAppeared = discovered && e.reportedAt.IsZero() && r.announced(e.lines[0].key)
		e.reported, e.reportedAt = true, r.now
		for _, l := range e.lines {
			if l.glimpses = 0; l.asleep() && s.wants.covers(e) {
				s.inbox.arm(l.key, r.rung[l.key])
			} else {
				s.inbox.hush(l.key)
			}
		}
	}
	return observations
}

func (s *Source) sweep(now time.Time) {
	if now.Sub(s.sweptAt) < sweepEvery {
		return
	}
	s.sweptAt = now
	for _, e := range s.queues.sweep(now, s.wants.names) {
		s.gone = append(s.gone, e.id)
		for _, l := range e.lines {
			s.discovery.forget(l.key)
			s.timer.collect(l.key, false)
			s.inbox.arm(l.key, writes{})
		}
	}
}
