package main

import (
	"fmt"
	"slices"
	"strings"
)

// scope is a kind of thing that metrics describe: the labels that identify one,
// whichever replica reports it, and the matchers that apply the variables.
type scope struct{ labels, matchers string }

var (
	exporters   = scope{"cluster, namespace, job", `namespace=~"$namespace", job=~"$job"`}
	connections = exporters.within("connection", `connection=~"$connection"`)
	prefixes    = connections.within("prefix", `prefix=~"$prefix"`)
	queues      = prefixes.within("queue", `queue=~"$queue"`)
	oneQueue    = prefixes.within("queue", `queue="$queue"`)
	horizons    = prefixes.within("horizon_prefix", `horizon_prefix=~"$horizon_prefix"`)
)

// within narrows a scope by further labels.
func (s scope) within(labels string, matchers ...string) scope {
	return scope{s.labels + ", " + labels, strings.Join(slices.Concat([]string{s.matchers}, matchers), ", ")}
}

// metric selects every replica's series.
func (s scope) metric(name string, matchers ...string) string {
	return name + "{" + s.within("", matchers...).matchers + "}"
}

// once keeps one series for each thing, where replicas report it alike.
func (s scope) once(expr string) string { return fmt.Sprintf("max by (%s) (%s)", s.labels, expr) }

func (s scope) gauge(name string, matchers ...string) string {
	return s.once(s.metric(name, matchers...))
}

// minimum is gauge for a condition that counts only if every replica reports it.
func (s scope) minimum(name string, matchers ...string) string {
	return fmt.Sprintf("min by (%s) (%s)", s.labels, s.metric(name, matchers...))
}

// rate is taken before the max, since each replica counts from its own start.
func (s scope) rate(counter string) string {
	return s.once("rate(" + s.metric(counter) + "[$__rate_interval])")
}

func (s scope) runnable() string {
	return s.once("sum without (state) (" + s.metric("laravel_queue_jobs", `state=~"pending|due|expired"`) + ")")
}

func (s scope) running() string { return s.gauge("laravel_queue_jobs", `state="reserved"`) }

// againstTarget compares a time with the target of each queue that is not paused.
func (s scope) againstTarget(name, operator string) string {
	return s.once(fmt.Sprintf("%s %s %s unless ignoring (condition) %s == 1",
		s.metric(name), operator, s.metric("laravel_queue_target_wait_seconds"), s.metric("laravel_queue_condition", `condition="paused"`)))
}

func sum(expr string) string           { return "sum(" + expr + ")" }
func sumBy(labels, expr string) string { return "sum by (" + labels + ") (" + expr + ")" }
func highest(expr string) string       { return "max(" + expr + ")" }
func maxBy(labels, expr string) string { return "max by (" + labels + ") (" + expr + ")" }

// topTen keeps a chart readable beside a thousand queues.
func topTen(expr string) string { return "topk(10, " + expr + ")" }
