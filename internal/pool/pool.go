// Package pool describes a set of workers and the queues that they serve. One
// type and one parser serve KEDA triggers, HPA selectors and the config file.
package pool

import (
	"math"
	"strings"
	"time"
)

// DefaultTargetWait applies to a queue with no configured target.
const DefaultTargetWait = 60 * time.Second

// DefaultQueue is the queue of a Laravel connection that names none.
const DefaultQueue = "default"

// Metric is what a pool reports to its autoscaler.
type Metric string

// The metrics that a trigger can choose.
const (
	Workers        Metric = "workers"
	Jobs           Metric = "jobs"
	BacklogSeconds Metric = "backlogSeconds"
)

// Pool is a set of workers. Build one from Default.
type Pool struct {
	Name       string   // set for a pool from the config file
	Queues     []string // in priority order, without cluster braces; may hold * globs
	Connection string   // empty: the only one that has the queues
	Prefix     string
	Pinned     bool // Prefix is stated; it may be stated as empty
	// QueuesOmitted says that no setting named the queues. The monitor then takes the application's default queue.
	QueuesOmitted bool

	TargetWait        time.Duration // 0: each queue's own
	WorkersPerReplica int
	StartupTime       time.Duration
	MaxWorkers        int  // 0: no ceiling
	EnforceDownstream bool // false: report a wall without holding demand back
	Metric            Metric
	Target            float64 // per replica, for Jobs and BacklogSeconds
	IncludeRunning    bool
}

// Default is the pool of a trigger that states nothing.
func Default() Pool {
	return Pool{
		Queues:            []string{DefaultQueue},
		WorkersPerReplica: 1,
		StartupTime:       15 * time.Second,
		EnforceDownstream: true,
		Metric:            Workers,
		IncludeRunning:    true,
	}
}

// PerReplica is the autoscaler's target: it runs ceil(value / PerReplica) replicas.
func (p Pool) PerReplica() float64 {
	if p.Metric == Workers {
		return float64(p.WorkersPerReplica)
	}
	return p.Target
}

// Replicas is what an autoscaler makes of a value of the pool's metric.
func (p Pool) Replicas(value float64) int {
	return int(min(math.Ceil(value/p.PerReplica()), math.MaxInt32))
}

// IsGlob reports whether a queue pattern can match more than one name.
func IsGlob(pattern string) bool { return strings.Contains(pattern, "*") }

// Match reports whether a queue name fits a pattern. Only * is special, since
// names are free text, and it matches any run of characters.
func Match(pattern, name string) bool {
	head, pattern, glob := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, head)
	if !glob || !ok {
		return ok && name == ""
	}
	for {
		var part string
		if part, pattern, glob = strings.Cut(pattern, "*"); !glob {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
	}
}

// BareName removes the braces of a Redis Cluster hash tag that wraps a whole queue name.
func BareName(name string) string {
	if len(name) > 2 && name[0] == '{' && strings.IndexByte(name, '}') == len(name)-1 {
		return name[1 : len(name)-1]
	}
	return name
}
