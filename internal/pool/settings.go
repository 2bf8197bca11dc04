package pool

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	keyQueues = "queues"
	keyPool   = "pool"
	keyPrefix = "prefix"
	keyTarget = "target"
)

const (
	enforce = "enforce"
	observe = "observe"

	mostWorkers = 1_000_000
)

// setting reads one key into a pool, and writes it back.
type setting struct {
	key        string
	readsEmpty bool // an empty value is not the same as none
	set        func(p *Pool, value string) error
	get        func(p Pool) string
}

var settings = []setting{
	{
		key: keyQueues, readsEmpty: true,
		set: func(p *Pool, v string) (err error) { p.Queues, err = parseQueues(v); return err },
		get: func(p Pool) string { return strings.Join(p.Queues, ",") },
	},
	{
		key: "connection",
		set: func(p *Pool, v string) error { p.Connection = v; return checkLength(v) },
		get: func(p Pool) string { return p.Connection },
	},
	{
		key: keyPrefix, readsEmpty: true,
		set: func(p *Pool, v string) error { p.Prefix, p.Pinned = v, true; return checkLength(v) },
		get: func(p Pool) string { return p.Prefix },
	},
	{
		key: "targetWait",
		set: func(p *Pool, v string) (err error) { p.TargetWait, err = ParseTargetWait(v); return err },
		get: func(p Pool) string { return formatDuration(p.TargetWait) },
	},
	{
		key: "workersPerReplica",
		set: func(p *Pool, v string) (err error) { p.WorkersPerReplica, err = parseWorkers(v); return err },
		get: func(p Pool) string { return strconv.Itoa(p.WorkersPerReplica) },
	},
	{
		key: "startupTime",
		set: func(p *Pool, v string) (err error) { p.StartupTime, err = ParseDuration(v, 0, time.Hour); return err },
		get: func(p Pool) string { return formatDuration(p.StartupTime) },
	},
	{
		key: "maxWorkers",
		set: func(p *Pool, v string) (err error) { p.MaxWorkers, err = parseWorkers(v); return err },
		get: func(p Pool) string { return strconv.Itoa(p.MaxWorkers) },
	},
	{
		key: "downstreamLimit",
		set: func(p *Pool, v string) error {
			mode, err := oneOf(v, enforce, observe)
			p.EnforceDownstream = mode == enforce
			return err
		},
		get: func(p Pool) string {
			if p.EnforceDownstream {
				return enforce
			}
			return observe
		},
	},
	{
		key: "metric",
		set: func(p *Pool, v string) (err error) {
			p.Metric, err = oneOf(v, Workers, Jobs, BacklogSeconds)
			return err
		},
		get: func(p Pool) string { return string(p.Metric) },
	},
	{
		key: keyTarget,
		set: func(p *Pool, v string) (err error) {
			// Autoscalers keep three decimals.
			if p.Target, err = strconv.ParseFloat(v, 64); err == nil && p.Target >= 0.001 && p.Target <= 1e9 {
				return nil
			}
			p.Target = 0
			return errors.New("want a number from 0.001 to 1000000000")
		},
		get: func(p Pool) string { return strconv.FormatFloat(p.Target, 'f', -1, 64) },
	},
	{
		key: "includeRunning",
		set: func(p *Pool, v string) (err error) { p.IncludeRunning, err = ParseBool(v); return err },
		get: func(p Pool) string { return strconv.FormatBool(p.IncludeRunning) },
	},
}

// Keys lists every setting.
func Keys() []string {
	keys := make([]string, 0, len(settings)+1)
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	return append(keys, keyPool)
}

// Settings is the inverse of Parse: the pool's queues, and whatever else
// differs from Default. It spells a named pool out.
func (p Pool) Settings() map[string]string {
	values := map[string]string{}
	for _, s := range settings {
		if value := s.get(p); value != s.get(Default()) || s.key == keyQueues || s.key == keyPrefix && p.Pinned {
			values[s.key] = value
		}
	}
	return values
}
