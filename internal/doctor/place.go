package doctor

import (
	"fmt"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

func (c *chart) checkPlace() {
	if !c.Discovered {
		c.skip("wrong-prefix", "The first search for queues has not ended, so only the queues found so far were checked.",
			"Look again later, or raise --observe. The search takes longer beside many keys, and needs the right to SCAN.")
		return
	}
	empty := !slices.ContainsFunc(c.Queues, func(q *queue.State) bool { return !q.NeverSeen })
	if empty && len(c.OtherPrefixes) > 0 {
		c.add(Finding{
			Name: "wrong-prefix", Severity: Error,
			Saw: fmt.Sprintf("No queue has the configured prefix %s. There are queues under %s.", quoteAll(c.Prefixes), quoteAll(c.OtherPrefixes)),
			Why: "An empty queue has no keys, so a wrong prefix looks like an idle application. Autoscalers get an error for these queues, and cannot size their workers.",
			Fix: fmt.Sprintf("Set --redis.prefix (or REDIS_PREFIX) to %s, or leave it out to have prefixes discovered. If those queues are another application's and yours is idle, this ends with your first job.",
				quote(c.OtherPrefixes[0])),
		})
	}
	if c.config.Redis != nil {
		c.checkDatabase(empty)
	}
	if c.LocationUnconfirmed {
		c.add(Finding{
			Name: "location-unconfirmed", Severity: Warning,
			Saw: "The store shows no sign of a Laravel queue, and only variables or defaults suggest it.",
			Why: "The application may be idle, or its queues elsewhere. Until the first job, autoscalers get an error in place of zero.",
			Fix: "Give the cached configuration with --laravel.path or --laravel.config-cache, or state the store's address with our own flag.",
		})
	}
}

func (c *chart) checkDatabase(empty bool) {
	missing := map[string]bool{}
	for _, q := range c.Queues {
		missing[q.ID.Name] = missing[q.ID.Name] || q.NeverSeen
	}
	type place struct {
		db     int
		prefix string
	}
	names := map[place][]string{}
	for _, conflict := range c.Conflicts {
		at := place{conflict.Database, conflict.Prefix}
		if conflict.Kind == queue.OtherDatabase && (empty || missing[conflict.Queue]) && !slices.Contains(names[at], conflict.Queue) {
			names[at] = append(names[at], conflict.Queue)
		}
	}
	for at, found := range names {
		f := Finding{
			Name: "wrong-database", Severity: Error,
			Saw: fmt.Sprintf("Database %d has no queues. Database %d has %s%s.", c.config.Redis.Server.DB, at.db, quoteAll(found), under(at.prefix)),
			Why: "An empty queue has no keys, so a wrong database looks like an idle application. Autoscalers get an error for these queues, and cannot size their workers.",
			Fix: fmt.Sprintf("End --redis.url with /%[1]d, or set REDIS_DB=%[1]d. If those queues are another application's and yours is idle, this ends with your first job.", at.db),
		}
		if !empty {
			f.Severity = Warning
			f.Saw = fmt.Sprintf("Database %d has never held %s, which a pool names. Database %d does%s.", c.config.Redis.Server.DB, quoteAll(found), at.db, under(at.prefix))
			f.Fix = fmt.Sprintf("If that is the queue that the pool means, add a connection for database %d to the config file.", at.db)
		}
		c.add(f)
	}
	unseen := slices.ContainsFunc(c.Queues, func(q *queue.State) bool { return q.NeverSeen })
	if err := c.OtherDatabasesErr; err != nil && len(names) == 0 && (empty || unseen) {
		c.skip("wrong-database", fmt.Sprintf("The server's other databases could not be searched for queues: %v.", err),
			"Compare the database in --redis.url with the application's REDIS_DB.")
	}
}
