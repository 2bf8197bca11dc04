// Package keyscan walks one Redis database with SCAN, in the background and on
// a budget, on behalf of everything that looks for keys in it.
package keyscan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const (
	// stepKeys keeps one SCAN under a millisecond.
	stepKeys = 500
	// stepTries lets a long pass outlive a lost connection.
	stepTries  = 3
	retryDelay = time.Second
)

var errRestarted = errors.New("a new pass was requested")

// Watcher is told of keys. Its functions are called from one goroutine at a time.
type Watcher struct {
	// Fragments select the keys that contain one of them. Few and long ones cost Redis least.
	Fragments []string
	// Found may see a key more than once. Its error fails the pass.
	Found func(ctx context.Context, keys []string) error
	// Started, if set, is called before a pass reads its first key.
	Started func()
	// Ended, if set, says that every key which existed throughout a pass has been offered.
	Ended func()
	// Eager, if set, asks for a greater share of Redis's time while it returns true.
	Eager func() bool
}

// Scanner is safe for concurrent use.
type Scanner struct {
	conn     *redisconn.Client
	turn     chan struct{} // held by the one Run that scans
	calls    sync.Mutex    // held while a watcher is called
	commands atomic.Uint64
	restart  atomic.Int32 // a restartScope

	mu       sync.Mutex
	watchers []Watcher
	ended    bool
	hurried  bool
	err      error
}

// New returns a scanner that has not started. It does not own conn.
func New(conn *redisconn.Client) *Scanner {
	return &Scanner{conn: conn, turn: make(chan struct{}, 1)}
}

// Watch adds a watcher, from the next pass on.
func (s *Scanner) Watch(w Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, w)
}

// restartScope says which of Run's passes a restart aborts.
type restartScope = int32

const (
	restartNone   restartScope = iota
	restartSteady              // An eager pass runs to its end, or frequent restarts would let none end.
	restartAny
)

// Restart asks for a new, eager pass in place of a steady one in progress.
func (s *Scanner) Restart() {
	s.Soon()
	s.restart.CompareAndSwap(restartNone, restartSteady)
}

// Reset starts over at the pace of a first pass, for a database whose keys have all been replaced.
func (s *Scanner) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = false
	s.restart.Store(restartAny)
}

// Soon asks for an eager pass after the one in progress.
func (s *Scanner) Soon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurried = true
}

// Err is why the latest pass failed, or nil.
func (s *Scanner) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Commands counts the SCAN commands sent.
func (s *Scanner) Commands() uint64 { return s.commands.Load() }

// Pass scans the whole database once, at the pace of a first pass.
func (s *Scanner) Pass(ctx context.Context) error {
	return s.pass(ctx, walk{tries: 1, share: func() float64 { return firstShare }})
}

// SteadyPass scans the whole database once, at the slowest pace.
func (s *Scanner) SteadyPass(ctx context.Context) error {
	return s.pass(ctx, walk{tries: 1, share: func() float64 { return steadyShare }})
}

// Run scans over and over until ctx ends. Of several callers, one scans and the others wait.
func (s *Scanner) Run(ctx context.Context) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return
	}
	for ctx.Err() == nil {
		s.restart.Store(restartNone)
		hurried := s.takeHurry()
		next := walk{tries: stepTries, share: func() float64 { return s.share(hurried) }, abortOn: restartSteady}
		if hurried {
			next.abortOn = restartAny
		}
		switch err := s.pass(ctx, next); {
		case err == nil:
			s.rest(ctx)
		case !errors.Is(err, errRestarted):
			if hurried {
				s.Soon()
			}
			sleep(ctx, retryDelay)
		}
	}
}

func (s *Scanner) pass(ctx context.Context, walk walk) error {
	s.mu.Lock()
	walk.Scanner = s
	walk.watchers = slices.Clone(s.watchers)
	s.mu.Unlock()

	err := walk.run(ctx)
	if errors.Is(err, errRestarted) {
		return err
	}
	if err != nil {
		err = fmt.Errorf("scanning for keys: %w", err)
	}
	s.mu.Lock()
	s.err = err
	s.ended = s.ended || err == nil && s.restart.Load() != restartAny
	s.mu.Unlock()
	return err
}

// walk is one pass.
type walk struct {
	*Scanner
	watchers []Watcher
	tries    int
	share    func() float64
	abortOn  restartScope  // restartNone: never
	lastCost time.Duration // of the step not yet rested for
}

func (w *walk) run(ctx context.Context) error {
	before, err := w.conn.Check(ctx)
	if err != nil {
		return err
	}
	nodes, err := w.conn.Primaries(ctx)
	if err != nil {
		return err
	}
	w.notify(func(watcher Watcher) func() { return watcher.Started })
	for _, node := range nodes {
		if err := w.scanNode(ctx, node); err != nil {
			return err
		}
	}
	// A cursor means nothing to another server, which would skip keys without a word.
	if after, err := w.conn.Check(ctx); err != nil {
		return err
	} else if after != before {
		return errors.New("the server was replaced")
	}

	w.notify(func(watcher Watcher) func() { return watcher.Ended })
	return nil
}

func (w *walk) notify(selectCallback func(Watcher) func()) {
	w.calls.Lock()
	defer w.calls.Unlock()
	for _, watcher := range w.watchers {
		if callback := selectCallback(watcher); callback != nil {
			callback()
		}
	}
}

func (w *walk) scanNode(ctx context.Context, node redisconn.Node) error {
	match := pattern(w.watchers)
	for cursor, failures := uint64(0), 0; ; {
		w.pace(ctx)
		if w.abortOn != restartNone && w.restart.Load() >= w.abortOn {
			return errRestarted
		}
		next, err := w.step(ctx, node, cursor, match)
		if err != nil {
			if failures++; failures == w.tries || !sleep(ctx, retryDelay) {
				return err
			}
			continue
		}
		if cursor, failures = next, 0; cursor == 0 {
			return nil
		}
	}
}

func (w *walk) step(ctx context.Context, node redisconn.Node, cursor uint64, match string) (uint64, error) {
	start := time.Now()
	w.commands.Add(1)
	keys, next, err := node.Scan(ctx, cursor, match, stepKeys).Result()
	if err != nil {
		return 0, err
	}
	w.calls.Lock()
	defer w.calls.Unlock()
	for _, watcher := range w.watchers {
		if own := watcher.choose(keys); len(own) > 0 {
			if err := watcher.Found(ctx, own); err != nil {
				return 0, err
			}
		}
	}
	w.lastCost = stepCost(time.Since(start), len(keys))
	return next, nil
}
