package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// Connection is one store to watch.
type Connection struct {
	Name       string
	Driver     queue.Driver
	Source     source.Source
	Annotators []source.Annotator
	Interval   time.Duration // 0: one second
	// Namespaces, if any, are the only ones whose callers may ask about it.
	Namespaces []string
	// Target gives a queue's target wait; nil means pool.DefaultTargetWait.
	Target func(queueName string) time.Duration

	// Laravel lists the application's connections on this store, its default one first.
	Laravel []queue.LaravelConnection
	// Aliases are further connection names under which workers reach this store, such as a failover connection's.
	Aliases []string
	// Default says that the application's default connection is on this store.
	Default bool
	// Optional marks a store that the application's settings describe but may not use.
	// It is left out of every output, and its errors are ignored, until it has held a job.
	Optional bool
	// LocationInferred says that only Laravel's variables or a default suggest this store.
	LocationInferred bool
	// PrefixesInferred says the same of the key prefixes that the source is limited to.
	PrefixesInferred bool
	// ApplicationPrefixes are the Redis key prefixes that the application's name gives.
	ApplicationPrefixes []string
	// Conflicts are the queues that the configuration puts on a connection that is not read.
	Conflicts []queue.Conflict
}

func (c Connection) withDefaults() Connection {
	c.Interval = cmp.Or(c.Interval, time.Second)
	if c.Target == nil {
		c.Target = func(string) time.Duration { return pool.DefaultTargetWait }
	}
	if len(c.Laravel) == 0 {
		c.Laravel = []queue.LaravelConnection{{Name: string(c.Driver)}}
	}
	return c
}

func (c *Connection) hasLaravelName(name string) bool {
	return slices.Contains(c.Aliases, name) || slices.ContainsFunc(c.Laravel, func(l queue.LaravelConnection) bool { return l.Name == name })
}

// getDefaultQueues returns what `queue:work NAME` serves. Any other name stands for the first connection.
func (c *Connection) getDefaultQueues(name string) []string {
	index := max(0, slices.IndexFunc(c.Laravel, func(l queue.LaravelConnection) bool { return l.Name == name }))
	queues := strings.Split(cmp.Or(c.Laravel[index].DefaultQueue, pool.DefaultQueue), ",")
	for i, name := range queues {
		queues[i] = pool.BareName(name)
	}
	return queues
}

func (c *Connection) allowsCaller(caller Caller) bool {
	return caller.Namespace == "" || len(c.Namespaces) == 0 || slices.Contains(c.Namespaces, caller.Namespace)
}
