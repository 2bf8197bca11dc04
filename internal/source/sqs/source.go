// Package sqs reads the counts of Amazon SQS queues. It never receives a message.
package sqs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	// DefaultInterval respects the bill: AWS charges for each queue's reading.
	DefaultInterval = 10 * time.Second
	// Many queues stretch the interval, to 20 requests a second, but not past maxInterval.
	intervalPerQueue, maxInterval = 50 * time.Millisecond, time.Minute

	listEvery = time.Minute
	// listStale is how long a list is used while listing fails.
	listStale   = 5 * time.Minute
	concurrency = 32
)

// Options configure a Source.
type Options struct {
	Names
	// Queues are names, globs or URLs to watch, beside those that pools name. Empty: every queue with the Suffix.
	Queues   []string
	Region   string        // empty: from Prefix, or the SDK's own settings
	Endpoint string        // empty: AWS
	Runtime  time.Duration // of a typical job; 0 for unknown

	// Without an AccessKeyID, the SDK's usual credentials apply.
	AccessKeyID, SecretAccessKey, SessionToken string
}

// String describes the options, without the keys.
func (o Options) String() string {
	return fmt.Sprintf("SQS prefix %q, suffix %q, queues %q, region %q", o.Prefix, o.Suffix, o.Queues, o.Region)
}

// GoString keeps the keys out of %#v.
func (o Options) GoString() string { return o.String() }

// MarshalText keeps the keys out of JSON, YAML and slog.
func (o Options) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// Source reads queues of one account and region.
type Source struct {
	client  *client
	names   Names
	runtime time.Duration
	named   map[string]string // configured queues, with their URLs where stated
	globs   []string

	listed   map[string]string // URLs by queue name
	listedAt time.Time
	followed map[string]*target
}

// target is a queue to read.
type target struct {
	name, url string
	// required says that it was named, so that its absence is an error.
	required bool
	queue.Observation
}

// New checks the options, and connects only when first sampled.
func New(opts Options) (*Source, error) {
	if opts.Prefix != "" && !isURL(opts.Prefix) {
		return nil, errors.New("SQS prefix: want a URL such as https://sqs.us-east-1.amazonaws.com/123456789012")
	}
	if opts.Runtime < 0 {
		return nil, fmt.Errorf("SQS runtime: got %s, want a positive time", opts.Runtime)
	}
	c, err := newClient(opts)
	if err != nil {
		return nil, err
	}
	s := &Source{client: c, names: opts.Names, runtime: opts.Runtime, named: map[string]string{}, followed: map[string]*target{}}
	for _, name := range opts.Queues {
		switch {
		case isURL(name):
			s.named[opts.QueueName(name)] = name
		case pool.IsGlob(name):
			s.globs = append(s.globs, name)
		default:
			s.named[name] = ""
		}
	}
	if len(opts.Queues) == 0 {
		s.globs = []string{"*"}
	}
	return s, nil
}

// Close implements source.Source.
func (s *Source) Close() error { return nil }

// Sample implements source.Source.
func (s *Source) Sample(ctx context.Context, req source.Request) (*source.Sample, error) {
	sample := &source.Sample{Discovered: true, Prefixes: []string{""}, Fixed: true}
	targets := s.choose(ctx, req, sample)
	var due []*target
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		if !req.Extra || s.followed[name] == nil {
			due = append(due, targets[name])
		}
	}
	if err := s.readAll(ctx, due, req.Now); err != nil && !req.Extra {
		return nil, err
	}
	for _, t := range due {
		if !t.required && errors.Is(t.Err, errNoQueue) {
			delete(s.listed, t.name)
			delete(targets, t.name)
			continue
		}
		sample.Queues = append(sample.Queues, t.Observation)
		sample.InUse = sample.InUse || t.Err == nil // Unlike a key or a tube, an SQS queue exists only if someone made it.
	}
	for name := range s.followed {
		if targets[name] == nil {
			sample.Gone = append(sample.Gone, queue.ID{Name: name})
		}
	}
	s.followed = targets
	sample.Commands = s.client.requests.Load()
	sample.Interval = min(time.Duration(len(targets))*intervalPerQueue, maxInterval)
	return sample, nil
}

// choose returns the queues to follow, by name.
func (s *Source) choose(ctx context.Context, req source.Request, sample *source.Sample) map[string]*target {
	targets := map[string]*target{}
	for name := range s.named {
		targets[name] = s.require(name)
	}
	globs := slices.Clone(s.globs)
	for _, want := range req.Wanted {
		switch {
		case pool.IsGlob(want.Name):
			globs = append(globs, want.Name)
		case !want.Known: // a hint from failed_jobs is no reason to pay for a queue
			targets[want.Name] = s.require(want.Name)
		}
	}
	if len(globs) == 0 {
		return targets
	}
	if err := s.list(ctx, req.Now); err != nil {
		// A glob matches itself, so only the pools that use it become unknown.
		err = fmt.Errorf("%w; or name the queues to watch", err)
		for _, glob := range globs {
			targets[glob] = &target{name: glob, required: true, Err: err}
		}
		return targets
	}
	room := source.MaxQueues
	for _, name := range slices.Sorted(maps.Keys(s.listed)) {
		switch {
		case targets[name] != nil || !slices.ContainsFunc(globs, func(glob string) bool { return pool.Match(glob, name) }):
		case room == 0:
			sample.SkippedQueues++
		default:
			targets[name] = &target{name: name, url: s.listed[name]}
			room--
		}
	}
	return targets
}

// require leaves the URL empty when SQS has to be asked for it.
func (s *Source) require(name string) *target {
	t := &target{name: name, required: true}
	switch {
	case isURL(name):
		t.url = name
	case s.named[name] != "":
		t.url = s.named[name]
	case s.names.Prefix != "":
		t.url = s.names.url(name)
	case s.followed[name] != nil:
		t.url = s.followed[name].url
	}
	return t
}

func (s *Source) list(ctx context.Context, now time.Time) error {
	age := now.Sub(s.listedAt)
	if age < listEvery {
		return nil
	}
	urls, err := s.client.list(ctx)
	if err != nil {
		if age < listStale {
			return nil
		}
		return err
	}
	s.listed, s.listedAt = map[string]string{}, now
	for _, url := range urls {
		if s.names.covers(url) {
			s.listed[s.names.QueueName(url)] = url
		}
	}
	return nil
}

// readAll fails when SQS answered for no queue at all.
func (s *Source) readAll(ctx context.Context, targets []*target, now time.Time) error {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for _, t := range targets {
		t.ID, t.At = queue.ID{Name: t.name}, now
		if t.Err == nil {
			group.Go(func() error {
				s.read(ctx, t)
				return nil
			})
		}
	}
	_ = group.Wait()
	if len(targets) == 0 || slices.ContainsFunc(targets, func(t *target) bool { return t.Err == nil || errors.Is(t.Err, errNoQueue) }) {
		return nil
	}
	return targets[0].Err
}

func (s *Source) read(ctx context.Context, t *target) {
	var err error
	if t.url == "" {
		t.url, err = s.client.find(ctx, s.names.sqsName(t.name))
	}
	if err == nil {
		t.Counts, err = s.client.counts(ctx, t.url)
	}
	if err != nil {
		t.Err = fmt.Errorf("SQS queue %q: %w", s.names.sqsName(lastSegment(t.name)), err)
		return
	}
	t.StatedRuntime = s.runtime.Seconds()
}
