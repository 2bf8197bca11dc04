// Package attribution decides which queue a pause key or a failed job belongs to. Both
// record a Laravel connection's name and a queue's name, but neither a store nor a Redis prefix.
package attribution

import (
	"maps"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	// recordTTL outlasts the workers that a record was learned from, since a paused pool scales to zero.
	recordTTL     = 24 * time.Hour
	sweepInterval = time.Minute
)

// Options describe the application whose side stores are read.
type Options struct {
	Driver queue.Driver
	// Connections use this store, the default one first.
	Connections []queue.LaravelConnection
	// Aliases are failover connections whose workers pop from this store.
	Aliases []string
	// OtherConnections are the names of connections that use another store.
	OtherConnections []string

	// Prefixes are the Redis prefixes that the application may use. Nil means every prefix.
	Prefixes []string
	// PrefixesAssumed says that they come from Laravel's default APP_NAME, since none is set.
	PrefixesAssumed bool
}

// Resolver is shared by one store's annotators, which run in turn. It is not safe for concurrent use.
type Resolver struct {
	opts Options
	// isComplete says that opts.Connections lists every connection of the store.
	isComplete bool

	sample  *source.Sample // the last one observed
	now     time.Time
	sweptAt time.Time
	records map[queue.ID]*record
	prefixUsage
}

// record is what has been learned about one queue's workers.
type record struct {
	supervisorConnections []string
	isForced              bool     // a supervisor works through maintenance mode
	failureConnections    []string // under which its jobs have failed
	activeAt              time.Time
	updatedAt             time.Time
}

// New returns a resolver that has learned nothing.
func New(opts Options) *Resolver {
	isComplete := slices.ContainsFunc(opts.Connections, func(c queue.LaravelConnection) bool { return c.Certain })
	return &Resolver{opts: opts, isComplete: isComplete, records: map[queue.ID]*record{}}
}

// Observe learns from a sample that Horizon's annotator has seen. Further calls with the same sample do nothing.
func (r *Resolver) Observe(now time.Time, sample *source.Sample) {
	if sample == r.sample {
		return
	}
	r.sample = sample
	r.now = now
	if now.Sub(r.sweptAt) >= sweepInterval {
		r.sweptAt = now
		maps.DeleteFunc(r.records, func(_ queue.ID, rec *record) bool { return now.Sub(rec.updatedAt) > recordTTL })
	}
	for i := range sample.Queues {
		if o := &sample.Queues[i]; o.Flow.Ended > 0 || o.Reserved > 0 {
			r.updateRecord(o.ID).activeAt = now
		}
	}
	r.observeSupervisors(sample.Horizon)
	r.observePrefixes(sample)
	for _, id := range sample.Gone {
		delete(r.records, id)
	}
}

func (r *Resolver) observeSupervisors(horizons []queue.Horizon) {
	isReset := map[*record]bool{}
	for _, h := range horizons {
		for _, supervisor := range h.Supervisors {
			if !h.Tied || r.matchName(supervisor.Connection) == nameForeign {
				continue
			}
			for _, crew := range supervisor.Crews {
				for _, name := range crew.Queues {
					rec := r.updateRecord(queue.ID{Prefix: h.QueuePrefix, Name: name})
					if !isReset[rec] {
						isReset[rec] = true
						rec.supervisorConnections = nil
						rec.isForced = false
					}
					rec.supervisorConnections = appendUnique(rec.supervisorConnections, supervisor.Connection)
					rec.isForced = rec.isForced || supervisor.Force && !supervisor.Paused
				}
			}
		}
	}
}

func (r *Resolver) updateRecord(id queue.ID) *record {
	rec := r.records[id]
	if rec == nil {
		rec = new(record)
		r.records[id] = rec
	}
	rec.updatedAt = r.now
	return rec
}

func (r *Resolver) getRecord(id queue.ID) record {
	if rec := r.records[id]; rec != nil {
		return *rec
	}
	return record{}
}

// IgnoresMaintenance reports whether a Horizon supervisor with the force option serves the queue.
func (r *Resolver) IgnoresMaintenance(id queue.ID) bool { return r.getRecord(id).isForced }

func appendUnique(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
