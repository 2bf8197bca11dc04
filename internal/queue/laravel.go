package queue

import (
	"cmp"
	"slices"
	"time"
)

// LaravelConnection is an entry of the application's config/queue.php. Several may share one store.
type LaravelConnection struct {
	Name string
	// DefaultQueue is what queue:work serves without --queue. Empty means "default".
	DefaultQueue string
	RetryAfter   time.Duration // 0: unknown
	// Queues are those that Horizon's supervisors serve on this connection.
	Queues []string
	// Certain says that the values come from the cached configuration. Otherwise variables only suggest them.
	Certain bool
}

// NamesQueue reports whether queueName is the connection's default queue, or one of its Queues.
func (c *LaravelConnection) NamesQueue(queueName string) bool {
	return queueName == cmp.Or(c.DefaultQueue, "default") || slices.Contains(c.Queues, queueName)
}
