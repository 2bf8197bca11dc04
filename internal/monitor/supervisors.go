package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// supervisorConnections finds the queues that Horizon serves on a Laravel connection that we are not known to read.
type supervisorConnections struct {
	// served outlives the supervisors, since a pool at zero has none.
	served map[queue.ID][]string
	// confirmed connections serve a queue that has held a job in this store.
	confirmed map[string]bool
	conflicts []queue.Conflict
}

func (c *supervisorConnections) update(horizons []queue.Horizon, t *table, samplers []*sampler) {
	live := map[queue.ID][]string{}
	for _, h := range horizons {
		if !h.Tied && t.hasHeldJob() {
			continue // It fits no prefix that has queues here.
		}
		for _, p := range h.Pools {
			for _, name := range p.Queues {
				id := queue.ID{Connection: t.connection, Prefix: h.QueuePrefix, Name: name}
				if p.Connection != "" && !slices.Contains(live[id], p.Connection) {
					live[id] = append(live[id], p.Connection)
				}
			}
		}
	}
	if c.served == nil || len(c.served) > source.MaxQueues {
		c.served = map[queue.ID][]string{}
		c.confirmed = map[string]bool{}
	}
	maps.Copy(c.served, live)

	for id, connections := range c.served {
		if r := t.rows[id]; r != nil && !r.state.LastJobAt.IsZero() && len(connections) == 1 {
			c.confirmed[connections[0]] = true
		}
	}
	c.conflicts = nil
	for id, connections := range c.served {
		for _, name := range connections {
			if !c.confirmed[name] && !slices.ContainsFunc(samplers, func(s *sampler) bool { return s.hasLaravelName(name) }) {
				c.conflicts = append(c.conflicts, newSupervisorConflict(id, name))
			}
		}
	}
	slices.SortFunc(c.conflicts, func(a, b queue.Conflict) int { return cmp.Compare(a.Found, b.Found) })
}

func newSupervisorConflict(id queue.ID, connection string) queue.Conflict {
	return queue.Conflict{
		Kind: queue.OtherConnection, Queue: id.Name, Prefix: id.Prefix,
		Found: fmt.Sprintf("Horizon serves %q on Laravel connection %q, which is not known to use this store", id.Name, connection),
		Fix:   "give the cached configuration (--laravel.path or --laravel.config-cache), or name the connection with --laravel.connection if it does",
	}
}
