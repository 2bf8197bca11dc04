package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const runsTwice = "When the reservation runs out, a second worker takes the job while the first still runs it: it runs twice, or fails for too many attempts."

// overseer is a supervisor, whichever master it runs under.
type overseer struct {
	name       string
	connection string // Laravel's
	timeout    time.Duration
}

func (c *chart) checkTimeouts() {
	overseers := c.overseers()
	subjects := c.seen
	if len(subjects) == 0 {
		// An idle application has no keys, so only its supervisors name its queues.
		for _, id := range slices.SortedFunc(maps.Keys(overseers), queue.ID.Compare) {
			subjects = append(subjects, &queue.State{ID: id})
		}
	}
	for _, queues := range byPrefix(subjects) {
		var unknown []*queue.State
		for _, q := range queues {
			if !c.checkTimeoutsOf(q, overseers[q.ID]) {
				unknown = append(unknown, q)
			}
		}
		if len(unknown) > 0 {
			c.skip("timeout-reaches-retry-after",
				fmt.Sprintf("The retry_after of %s is not known, so its timeouts cannot be judged.", namesOf(unknown)),
				"State it with --retry-after. On Redis, a running exporter also learns it when a worker takes a job.")
		}
	}
}

func (c *chart) overseers() map[queue.ID]map[overseer]bool {
	overseers := map[queue.ID]map[overseer]bool{}
	for _, h := range c.Horizon {
		if !h.Tied && len(c.seen) > 0 {
			continue
		}
		for _, s := range h.Supervisors {
			for _, crew := range s.Crews {
				for _, name := range crew.Queues {
					id := queue.ID{Connection: c.Connection, Prefix: h.QueuePrefix, Name: name}
					if overseers[id] == nil {
						overseers[id] = map[overseer]bool{}
					}
					overseers[id][overseer{s.Name, s.Connection, time.Duration(s.TimeoutSeconds * float64(time.Second))}] = true
				}
			}
		}
	}
	return overseers
}

// checkTimeoutsOf reports whether enough is known of retry_after to judge every timeout.
func (c *chart) checkTimeoutsOf(q *queue.State, overseers map[overseer]bool) (judged bool) {
	judged = true
	retryAfter, told := c.boundRetryAfter(q, overseers)
	compare := func(whose string, timeout time.Duration) {
		switch {
		case timeout == 0 || timeout < retryAfter.Min:
		case retryAfter.Max == 0 || timeout < retryAfter.Max:
			judged = false
		default:
			c.add(Finding{
				Name: "timeout-reaches-retry-after", Severity: Warning,
				Saw: fmt.Sprintf("On %s, %s has a timeout of %s, and retry_after is %s.", nameOf(q.ID), whose, seconds(timeout), told),
				Why: runsTwice,
				Fix: fmt.Sprintf("Raise the connection's retry_after in config/queue.php to several seconds over %s, or lower the timeout.", seconds(timeout)),
			})
		}
	}
	for o := range overseers {
		compare("supervisor "+quote(o.name), o.timeout)
	}
	for _, class := range q.Classes {
		compare("job "+class.Name, class.Timeout)
		for o := range overseers {
			if o.timeout > 0 && class.Timeout > o.timeout {
				c.add(Finding{
					Name: "job-timeout-beyond-supervisor", Severity: Warning,
					Saw: fmt.Sprintf("On %s, job %s has a timeout of %s, and supervisor %s one of %s.", nameOf(q.ID), class.Name, seconds(class.Timeout), quote(o.name), seconds(o.timeout)),
					Why: "When Horizon scales down or stops, it waits only for the supervisor's timeout, and then ends the worker in the middle of the job.",
					Fix: fmt.Sprintf("Raise the supervisor's timeout in config/horizon.php to over %s, and retry_after beyond that; or move the job to a supervisor for long jobs.", seconds(class.Timeout)),
				})
			}
		}
	}
	return judged
}

// boundRetryAfter returns the range of a queue's retry_after, and its upper end as text.
func (c *chart) boundRetryAfter(q *queue.State, overseers map[overseer]bool) (queue.DurationRange, string) {
	configured, source := c.resolveRetryAfter(q.ID.Name, overseers)
	exact := cmp.Or(q.RetryAfter, configured)
	suffix := ""
	if q.RetryAfter == 0 && source == queue.RetryAfterAssumed {
		exact = 0
		if c.Driver == queue.Database {
			exact = cmp.Or(configured, queue.SkeletonRetryAfter)
			suffix = " (assumed; state yours with --retry-after)"
		}
	}
	if exact > 0 && q.RetryAfterBounds.Allows(exact) {
		return queue.DurationRange{Min: exact, Max: exact}, seconds(exact) + suffix
	}
	return q.RetryAfterBounds, "at most " + seconds(q.RetryAfterBounds.Max)
}

// resolveRetryAfter returns a queue's configured retry_after, taking the connections of its supervisors as the queue's.
func (c *chart) resolveRetryAfter(queueName string, overseers map[overseer]bool) (time.Duration, queue.RetryAfterSource) {
	settings := queue.RetryAfterSettings{Override: c.config.RetryAfter}
	for o := range overseers {
		var connection queue.LaravelConnection
		index := slices.IndexFunc(c.config.Laravel, func(l queue.LaravelConnection) bool { return l.Name == o.connection })
		if index >= 0 {
			connection = c.config.Laravel[index]
		}
		connection.DefaultQueue = queueName
		settings.Connections = append(settings.Connections, connection)
	}
	if settings.Connections == nil {
		settings.Connections = c.config.Laravel
	}
	return settings.Resolve(queueName)
}
