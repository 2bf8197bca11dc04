package horizon

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	// maxSilence is when Horizon itself prunes a process, which beats every second.
	maxSilence = 15 * time.Second
	// maxProcesses bounds the masters of a prefix, and its supervisors.
	maxProcesses = 4096
	// Past this many masters and supervisors, they are read less often than every sample.
	processesPerTick = 500
	maxWorkers       = 100_000 // in one pool
)

// processes is a prefix's live masters and supervisors.
type processes struct {
	masters     []queue.Master
	supervisors []queue.Supervisor
	// served holds the queues of the supervisors, named as in Horizon's keys.
	served []string
	// garbled says that the names of its processes cannot be read.
	garbled bool
	// obscure says that a supervisor runs whose queues we cannot tell.
	obscure     bool
	beats       map[string]heartbeat // by the key of the process's hash
	processesAt int
}

type heartbeat struct {
	score float64
	at    time.Time // when it was made, on our clock
	dead  bool      // and counted as such
}

func (p *prefix) live() bool { return len(p.masters)+len(p.supervisors) > 0 }

// readProcesses replaces the prefix's processes once all of their records are in.
func (p *prefix) readProcesses(r *round) {
	r.newest(p, timeline{pushedKey, true}, max(earliest, p.lastPush), r.latestBelievable(), 1, func(pushed []entry) {
		for _, e := range pushed {
			p.lastPush = e.at
			p.sawActivity(r.now, e.at)
		}
	})
	if (r.tick-p.processesAt)*processesPerTick < len(p.beats) {
		return
	}
	next := &census{beats: map[string]heartbeat{}, processesAt: r.tick}
	var masters []entry
	r.newest(p, timeline{key: mastersKey}, earliest, r.latestBelievable(), maxProcesses, func(entries []entry) { masters = entries })
	r.newest(p, timeline{key: supervisorsKey}, earliest, r.latestBelievable(), maxProcesses, func(supervisors []entry) {
		for _, name := range next.beating(r, p, "supervisor:", supervisors) {
			next.read(r, p, "supervisor:"+name, []string{"status", "processes", "options"}, func(v []string) {
				next.addSupervisor(p, name, v[0], v[1], v[2])
			})
		}
		// Masters come second, to find which of their supervisors are missing.
		for _, name := range next.beating(r, p, "master:", masters) {
			next.read(r, p, "master:"+name, []string{"status", "supervisors"}, func(v []string) {
				next.addMaster(name, v[0], v[1])
			})
		}
		next.publish(p)
	})
}

// census is a reading of processes under way.
type census struct {
	processes
	unanswered int
	present    map[string]bool // supervisors, by full name
}

func (c *census) read(r *round, p *prefix, key string, fields []string, done func([]string)) {
	c.unanswered++
	r.fields(p, key, fields, func(values []string) {
		if values[0] == "" {
			c.bury(p, key)
		} else {
			done(values)
		}
		c.unanswered--
		c.publish(p)
	})
}

func (c *census) publish(p *prefix) {
	if c.unanswered > 0 {
		return
	}
	slices.SortFunc(c.masters, func(a, b queue.Master) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(c.supervisors, func(a, b queue.Supervisor) int {
		return cmp.Or(cmp.Compare(a.Master, b.Master), cmp.Compare(a.Name, b.Name))
	})
	slices.Sort(c.served)
	c.served = slices.Compact(c.served)
	p.processes = c.processes
}

// beating returns the names whose heartbeat is recent or, where the clocks differ, still advancing.
func (c *census) beating(r *round, p *prefix, kind string, entries []entry) (names []string) {
	for _, e := range entries {
		if !p.readable(e.member) {
			c.garbled = true
			p.sawActivity(r.now, e.at)
			continue
		}
		beat, known := p.beats[kind+e.member]
		if e.at != beat.score {
			beat = heartbeat{score: e.at, at: r.now}
			if stated := fromUnix(e.at); !known && stated.Before(r.now) {
				beat.at = stated
			}
		}
		c.beats[kind+e.member] = beat
		if p.sawActivity(r.now, e.at); beat.at.After(p.activeAt) {
			p.activeAt = beat.at
		}
		if r.now.Sub(beat.at) > maxSilence {
			c.bury(p, kind+e.member)
		} else {
			names = append(names, e.member)
		}
	}
	return names
}

// bury counts a dead process once.
func (c *census) bury(p *prefix, key string) {
	if beat := c.beats[key]; !beat.dead {
		beat.dead = true
		c.beats[key] = beat
		p.dropped.Stale++
	}
}

func (c *census) addMaster(name, status, supervisors string) {
	master := queue.Master{Name: name, Paused: status == "paused"}
	for _, listed := range gjson.Parse(supervisors).Array() {
		if !c.present[listed.Str] && isName(listed.Str) && len(master.Missing) < maxProcesses {
			master.Missing = append(master.Missing, strings.Clone(strings.TrimPrefix(listed.Str, name+":")))
		}
	}
	c.masters = append(c.masters, master)
}

func (c *census) addSupervisor(p *prefix, name, status, pools, options string) {
	if c.present == nil {
		c.present = map[string]bool{}
	}
	c.present[name] = true
	switch {
	case pools == "" || options == "":
		p.dropped.Partial++
		c.obscure = c.obscure || status != "paused"
		return
	case !gjson.Valid(pools) || !gjson.Valid(options):
		p.dropped.Unreadable++
		c.obscure = c.obscure || status != "paused"
		return
	}
	s := parseOptions(options)
	s.Paused = status == "paused"
	// A master's name has no colon, though a supervisor's may.
	s.Master, s.Name, _ = strings.Cut(name, ":")
	gjson.Parse(pools).ForEach(func(key, value gjson.Result) bool {
		connection, list, _ := strings.Cut(key.Str, ":")
		names := strings.Split(list, ",")
		workers, ok := number(value.String())
		if !ok || workers > maxWorkers || !isName(connection) || slices.ContainsFunc(names, func(name string) bool { return !isName(name) }) {
			p.dropped.Absurd++
			c.obscure = c.obscure || !s.Paused
			return true
		}
		s.Connection = connection
		c.served = append(c.served, names...)
		for i, name := range names {
			names[i] = pool.BareName(name)
		}
		s.Crews = append(s.Crews, queue.Crew{Queues: names, Workers: int(workers), Paused: s.Paused})
		return len(s.Crews) < source.MaxQueues
	})
	c.supervisors = append(c.supervisors, s)
}

// parseOptions reads SupervisorOptions::toJson, whose numbers are mostly strings.
func parseOptions(options string) queue.Supervisor {
	fields := gjson.GetMany(options, "balance", "autoScalingStrategy", "minProcesses", "maxProcesses", "timeout", "force")
	within := func(field gjson.Result, most float64) float64 {
		if n, _ := number(field.String()); n <= most {
			return n
		}
		return 0
	}
	s := queue.Supervisor{
		Balance:        "off",
		Force:          fields[5].Bool(),
		MinProcesses:   int(within(fields[2], maxWorkers)),
		MaxProcesses:   int(within(fields[3], maxWorkers)),
		TimeoutSeconds: within(fields[4], maxRuntime),
	}
	switch fields[0].Str {
	case "simple":
		s.Balance = "simple"
	case "auto":
		s.Balance, s.Strategy = "auto", "time" // the only one before 5.15
		if strategy := fields[1].Str; strategy == "size" || strategy == "log" {
			s.Strategy = strategy
		}
	}
	return s
}
