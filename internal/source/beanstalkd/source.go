// Package beanstalkd reads tube statistics. It never reserves a job.
package beanstalkd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	defaultPort = "11300"
	// forgetAfter is how long a tube that has vanished, and that nobody names, is still reported.
	forgetAfter = 24 * time.Hour
	// restPerTube keeps us to a small part of the server's one thread.
	restPerTube = 2 * time.Millisecond
)

// Options configure a Source.
type Options struct {
	Address string        // host, host:port or unix:/path
	Runtime time.Duration // of a typical job, until one is learned; 0 for unknown
}

// Source reads one server's tubes.
type Source struct {
	client  client
	runtime time.Duration
	tubes   map[string]*tube
	server  serverStats
	healthy bool
	// ahead is jobs that tubes have shown, and the server's count, read just before, had not.
	ahead int64
}

// tube is a queue at the last two samples. Beanstalkd drops a tube that is empty and unused, and its counters with it.
type tube struct {
	was, is tubeStats
	usedAt  time.Time
	// The job that runs next, and the one that falls due next.
	ready, delayed nextJob
	peekedAt       time.Time
}

// New checks the options, and connects only when first sampled.
func New(opts Options) (*Source, error) {
	if opts.Runtime < 0 {
		return nil, fmt.Errorf("beanstalkd runtime: got %s, want a positive time", opts.Runtime)
	}
	network, address, err := parseAddress(opts.Address)
	return &Source{client: client{network: network, address: address}, runtime: opts.Runtime, tubes: map[string]*tube{}}, err
}

func parseAddress(text string) (network, address string, err error) {
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		return "unix", strings.TrimPrefix(path, "//"), nil
	}
	text = strings.TrimPrefix(text, "tcp://")
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), defaultPort
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/@ ") {
		return "", "", errors.New("beanstalkd address: want host, host:port or unix:/path")
	}
	return "tcp", net.JoinHostPort(host, port), nil
}

// Close implements source.Source.
func (s *Source) Close() error {
	s.client.close()
	return nil
}

// Sample implements source.Source.
func (s *Source) Sample(ctx context.Context, req source.Request) (*source.Sample, error) {
	sample := &source.Sample{Discovered: true, Prefixes: []string{""}, Fixed: true}
	// An extra sample has nothing to add: the last one listed every tube.
	if !req.Extra || !s.healthy {
		err := s.client.use(ctx, func() error { return s.read(req, sample) })
		if s.healthy = err == nil; err != nil {
			return nil, fmt.Errorf("beanstalkd at %s: %w", s.client.address, err)
		}
	}
	sample.Commands, sample.PayloadBytes, sample.UnreadablePayloads = s.client.commands, s.client.payloadBytes, s.client.unreadable
	sample.Location = "beanstalkd at " + s.client.address
	sample.InUse = s.server.total > 0
	sample.Interval = time.Duration(len(s.tubes)) * restPerTube
	return sample, nil
}

func (s *Source) read(req source.Request, sample *source.Sample) error {
	server, err := s.client.serverStats()
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, want := range req.Wanted {
		if !pool.IsGlob(want.Name) {
			wanted[want.Name] = wanted[want.Name] || want.Known
		}
	}
	readings, err := s.readTubes(wanted, sample)
	if err != nil {
		return err
	}
	s.record(readings, wanted, req.Now, sample)
	if err := s.peekAll(wanted, server, req.Now); err != nil {
		for _, t := range s.tubes {
			t.is = t.was // the next sample counts this one's flow
		}
		return err
	}
	flows := s.flows(server)
	for _, name := range slices.Sorted(maps.Keys(s.tubes)) {
		o := s.observe(name, req.Now)
		o.Flow = flows[name]
		sample.Queues = append(sample.Queues, o)
	}
	return nil
}

func (s *Source) readTubes(wanted map[string]bool, sample *source.Sample) (map[string]tubeStats, error) {
	names, err := s.client.listTubes()
	if err != nil {
		return nil, err
	}
	followed := names[:0]
	room := source.MaxQueues - len(s.tubes)
	for _, name := range names {
		_, isWanted := wanted[name]
		if s.tubes[name] == nil && !isWanted {
			if room--; room < 0 {
				sample.SkippedQueues++
				continue
			}
		}
		followed = append(followed, name)
	}
	return s.client.statsOf(followed)
}

func (s *Source) record(readings map[string]tubeStats, wanted map[string]bool, now time.Time, sample *source.Sample) {
	for name := range readings {
		if s.tubes[name] == nil {
			s.tubes[name] = &tube{}
		}
	}
	for name, known := range wanted {
		if known && s.tubes[name] == nil {
			s.tubes[name] = &tube{}
		}
	}
	crowded := len(s.tubes) >= source.MaxQueues
	for name, t := range s.tubes {
		r, listed := readings[name]
		if _, isWanted := wanted[name]; listed || isWanted {
			t.usedAt = now
		} else if crowded || now.Sub(t.usedAt) > forgetAfter {
			delete(s.tubes, name)
			sample.Gone = append(sample.Gone, queue.ID{Name: name})
		}
		t.was, t.is = t.is, r
	}
}

func (s *Source) observe(name string, now time.Time) queue.Observation {
	t := s.tubes[name]
	o := queue.Observation{
		ID: queue.ID{Name: name}, At: now, StatedRuntime: s.runtime.Seconds(), Consumers: int(t.is.watching),
		Pending: t.is.ready, Delayed: t.is.delayed, Reserved: t.is.reserved,
		Oldest: t.ready.ready, Head: t.ready.job,
	}
	if name == "default" {
		// Every connection watches this tube until it says otherwise, producers included.
		o.Consumers = int(t.is.waiting + t.is.reserved)
	}
	if t.is.pauseSecondsLeft > 0 {
		o.Pause = queue.Paused
	}
	if t.is.ready == 0 {
		o.Oldest.Basis = queue.Measured
	}
	if t.delayed.id != 0 {
		o.Upcoming = queue.Upcoming{{By: t.delayed.due, Jobs: 1}}
	}
	return o
}
