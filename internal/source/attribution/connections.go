package attribution

import (
	"regexp"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// activityWindow is the longest time from an attempt's end until its row in failed_jobs is read.
	activityWindow = 30 * time.Second
	// maxFailureConnections bounds the names that are learned for one queue.
	maxFailureConnections = 8
)

// nameMatch is how likely a connection is to use this store, by its name alone.
type nameMatch uint8

const (
	nameForeign nameMatch = iota
	nameUnknown
	nameSimilar // it holds the driver's name, as "redis-long" does
	nameOwn
)

// driverPatterns match the names that connections of each driver are given. The empty driver stands for those that we do not read.
var driverPatterns = map[queue.Driver]*regexp.Regexp{
	queue.Redis:      regexp.MustCompile(`(?i)redis|valkey|horizon`),
	queue.Database:   regexp.MustCompile(`(?i)database|sql|maria|postgres|(^|[^a-z])db($|[^a-z])`),
	queue.SQS:        regexp.MustCompile(`(?i)sqs`),
	queue.Beanstalkd: regexp.MustCompile(`(?i)beanstalk`),
	"":               regexp.MustCompile(`(?i)rabbit|amqp|kafka|pubsub|cloudtasks|mongo|azure|stomp|^nats|^(sync|deferred|null)$`),
}

func (r *Resolver) isOwnName(name string) bool {
	return slices.Contains(r.opts.Aliases, name) ||
		slices.ContainsFunc(r.opts.Connections, func(c queue.LaravelConnection) bool { return c.Name == name })
}

func (r *Resolver) matchName(name string) nameMatch {
	switch {
	case r.isOwnName(name):
		return nameOwn
	case r.isComplete, slices.Contains(r.opts.OtherConnections, name):
		return nameForeign
	}
	for driver, pattern := range driverPatterns {
		if driver != r.opts.Driver && pattern.MatchString(name) {
			return nameForeign
		}
	}
	// The stock connection is not ours if our settings name another one instead.
	if name != string(r.opts.Driver) && driverPatterns[r.opts.Driver].MatchString(name) {
		return nameSimilar
	}
	return nameUnknown
}

// listWorkerConnections returns the connections that the queue's workers are known to use, if any.
func (r *Resolver) listWorkerConnections(id queue.ID) []string {
	rec := r.getRecord(id)
	if rec.supervisorConnections != nil {
		return rec.supervisorConnections
	}
	var byHorizon, byDefaultQueue []string
	for i := range r.opts.Connections {
		switch c := &r.opts.Connections[i]; {
		case slices.Contains(c.Queues, id.Name):
			byHorizon = append(byHorizon, c.Name)
		// Further connections often repeat the first one's default queue, and are run with --queue.
		case c.NamesQueue(id.Name) && (i == 0 || !r.opts.Connections[0].NamesQueue(id.Name)):
			byDefaultQueue = append(byDefaultQueue, c.Name)
		}
	}
	if byHorizon != nil {
		return appendUnique(byHorizon, rec.failureConnections...)
	}
	return appendUnique(byDefaultQueue, rec.failureConnections...)
}

// ListConnections returns the known names under which the queue can be paused.
func (r *Resolver) ListConnections(id queue.ID) []string {
	names := slices.Clone(r.listWorkerConnections(id))
	if r.getRecord(id).supervisorConnections != nil {
		return names
	}
	for _, c := range r.opts.Connections {
		names = appendUnique(names, c.Name)
	}
	return appendUnique(names, r.opts.Aliases...)
}

// MayHaveUnknownConnection reports whether the queue's workers may use a name that ListConnections lacks.
func (r *Resolver) MayHaveUnknownConnection(id queue.ID) bool {
	return !r.isComplete && len(r.listWorkerConnections(id)) == 0
}

// ResolvePause returns the state of a queue whose name is paused on pausedConnections.
func (r *Resolver) ResolvePause(id queue.ID, pausedConnections []string) queue.Pause {
	best := nameForeign
	isAliasPaused := false
	for _, name := range pausedConnections {
		best = max(best, r.matchName(name))
		isAliasPaused = isAliasPaused || slices.Contains(r.opts.Aliases, name)
	}
	if best == nameForeign {
		return queue.NotPaused
	}
	workerConnections := r.listWorkerConnections(id)
	hasUnpaused := slices.ContainsFunc(workerConnections, func(name string) bool { return !slices.Contains(pausedConnections, name) })
	rec := r.getRecord(id)
	switch {
	case len(workerConnections) == 0 && best >= nameSimilar, len(workerConnections) > 0 && !hasUnpaused:
		return queue.Paused
	case rec.supervisorConnections != nil:
		return queue.NotPaused
	case isAliasPaused && !slices.ContainsFunc(rec.failureConnections, func(name string) bool { return !slices.Contains(pausedConnections, name) }):
		return queue.Paused
	}
	return queue.PauseUnknown
}

// MatchesConnection reports whether a connection may use this store, and whether it is known to.
func (r *Resolver) MatchesConnection(name string) (isPossible, isCertain bool) {
	match := r.matchName(name)
	return match > nameForeign, match == nameOwn
}

// ClaimFailure reports whether a job that failed on connection is the queue's, and learns the connection if so.
// An unknown connection needs two of: a name like the driver's, a recent attempt here, no other known connection.
func (r *Resolver) ClaimFailure(id queue.ID, connection string) bool {
	match := r.matchName(connection)
	workerConnections := r.listWorkerConnections(id)
	isActive := r.now.Sub(r.getRecord(id).activeAt) <= activityWindow
	isSimilar := match == nameSimilar
	switch {
	case match == nameForeign:
		return false
	case match == nameOwn, slices.Contains(workerConnections, connection):
	case len(workerConnections) > 0:
		return isSimilar && isActive
	case !isActive:
		return isSimilar
	}
	rec := r.updateRecord(id)
	if len(rec.failureConnections) < maxFailureConnections {
		rec.failureConnections = appendUnique(rec.failureConnections, connection)
	}
	return true
}
