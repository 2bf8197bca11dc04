package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web/api"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// writeConnection says only what is amiss.
func writeConnection(p *page, c api.Connection) {
	if !c.Up {
		p.line(cell{c.Error, red})
		return
	}
	if len(c.OtherPrefixes) > 0 {
		p.line(faint(fmt.Sprintf("%s: not reading the queues under %q, since the prefix is set to %q.", c.Name, c.OtherPrefixes, c.Prefixes)))
	}
	if c.SkippedQueues > 0 {
		p.line(cell{fmt.Sprintf("%s: %s past the limit, and not followed.", c.Name, words.Plural(int64(c.SkippedQueues), "queue")), yellow})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Warnings)) {
		p.line(cell{fmt.Sprintf("%s: %s: %s", c.Name, name, c.Warnings[name]), yellow})
	}
}

func (r report) writePools(p *page) {
	var rows [][]cell
	for _, pool := range r.Pools {
		workers, replicas := unknown(), unknown()
		if pool.Demand != nil {
			workers, replicas = text(number(pool.Demand.Workers)), text(number(pool.Demand.Replicas))
		}
		queues := text(strings.Join(pool.Queues, ","))
		if pool.Refused {
			queues = cell{"(refused)", red}
		}
		rows = append(rows, []cell{text(pool.Name), queues, workers, replicas})
	}
	p.table(2, []string{"POOL", "QUEUES", "NEEDED", "REPLICAS"}, rows)
	for _, pool := range r.Pools {
		if pool.Refused {
			p.line(cell{pool.Name + ": " + pool.Error, red})
		}
	}
	// An outage gives every other pool the same error.
	if i := slices.IndexFunc(r.Pools, func(pool api.Pool) bool { return pool.Demand == nil && !pool.Refused }); i >= 0 {
		p.line(cell{r.Pools[i].Name + ": " + r.Pools[i].Error, magenta})
	}
}

// writeHorizon gives a row to each prefix, since masters can be hundreds.
func (r report) writeHorizon(p *page) {
	var rows [][]cell
	for _, h := range r.Horizon {
		var processes, most, paused int
		for _, s := range h.Supervisors {
			processes, most = processes+s.Processes, most+s.MaxProcesses
			if s.Paused {
				paused++
			}
		}
		var missing []string
		for _, m := range h.Masters {
			missing = append(missing, m.MissingSupervisors...)
		}
		state := cell{"running", green}
		switch {
		case len(h.Masters) == 0:
			state = faint("stopped")
		case len(missing) > 0:
			slices.Sort(missing)
			state = cell{"missing " + strings.Join(slices.Compact(missing), ","), red}
		case paused > 0:
			state = cell{number(paused) + " paused", blue}
		}
		rows = append(rows, []cell{
			text(h.Prefix), state, text(number(len(h.Masters))), text(number(len(h.Supervisors))), text(number(processes) + " of " + number(most)),
		})
	}
	p.table(2, []string{"HORIZON", "STATUS", "MASTERS", "SUPERVISORS", "PROCESSES"}, rows)
}
