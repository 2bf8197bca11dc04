package doctor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// checkPools looks at the config file's pools, and at the triggers that have asked lately.
func checkPools(reports []monitor.Report, view queue.View) (findings []Finding) {
	for _, r := range reports {
		switch {
		case errors.Is(r.Err, monitor.ErrInvalid):
			findings = append(findings, Finding{
				Name: "pool-invalid", Severity: Error, Connection: r.Pool.Connection,
				Saw: fmt.Sprintf("%s gets no answer: %v.", titleOf(r), r.Err),
				Why: "Its autoscaler gets an error in place of a number, so its workers do not scale.",
				Fix: "Change its settings as the error says.",
			})
		case errors.Is(r.Err, queue.ErrUnconfirmed):
			findings = append(findings, Finding{
				Name: "queue-never-seen", Severity: Warning, Connection: r.Pool.Connection,
				Saw: fmt.Sprintf("%s gets no answer: %v.", titleOf(r), r.Err),
				Why: "An idle queue and one at another location look alike, so its autoscaler gets an error in place of zero.",
				Fix: "Do as the error says. This also ends with the queue's first job.",
			})
		case r.Err == nil:
			findings = slices.Concat(findings, neverSeen(r, view), otherTarget(r))
		}
	}
	return findings
}

func titleOf(r monitor.Report) string {
	if r.Named {
		return "Pool " + quote(r.Name)
	}
	return "The trigger of " + quote(r.Name)
}

func neverSeen(r monitor.Report, view queue.View) (findings []Finding) {
	add := func(connection, saw, fix string) {
		findings = append(findings, Finding{
			Name: "queue-never-seen", Severity: Warning, Connection: connection, Saw: saw,
			Why: "An idle queue and a misspelt one look alike. If the name is wrong, the pool stays at zero while the real queue fills.",
			Fix: fix + " If the name is right, this ends with the queue's first job.",
		})
	}
	for _, q := range r.Queues {
		if q.NeverSeen {
			add(q.ID.Connection, fmt.Sprintf("%s names %s, which has held no job since the exporter started.", titleOf(r), nameOf(q.ID)), suggest(q.ID, view))
		}
	}
	for _, pattern := range r.Pool.Queues {
		if pool.IsGlob(pattern) && !slices.ContainsFunc(r.Queues, func(q *queue.State) bool { return pool.Match(pattern, q.ID.Name) }) {
			add(r.Pool.Connection, fmt.Sprintf("%s names %s, which has matched no queue since the exporter started.", titleOf(r), quote(pattern)),
				"Compare it with the names that the status command lists.")
		}
	}
	return findings
}

// mostCompared bounds the names among which a slip of the fingers is looked for.
const mostCompared = 200

func suggest(missing queue.ID, view queue.View) string {
	var names []string
	for _, s := range view.Snapshots {
		for _, q := range s.Queues {
			switch {
			case q.NeverSeen:
			case q.ID.Name == missing.Name:
				return fmt.Sprintf("Connection %s has a queue of that name under prefix %s: set the pool's connection and prefix to those.", quote(s.Connection), quote(q.ID.Prefix))
			case len(names) < mostCompared:
				names = append(names, q.ID.Name)
			}
		}
	}
	if meant, ok := words.Meant(missing.Name, names); ok {
		return fmt.Sprintf("Did you mean %s?", quote(meant))
	}
	return "Use the name that queue:work --queue takes, without the prefix or \"queues:\"."
}

func otherTarget(r monitor.Report) []Finding {
	asked := r.Pool.TargetWait
	if asked == 0 || r.Pool.Metric != pool.Workers {
		return nil
	}
	differing := slices.DeleteFunc(slices.Clone(r.Queues), func(q *queue.State) bool { return q.Target == asked })
	if len(differing) == 0 {
		return nil
	}
	target := differing[0].Target
	differing = slices.DeleteFunc(differing, func(q *queue.State) bool { return q.Target != target })
	why := "The pool is sized for a longer wait than the alerts allow, so they fire while it does as it was told."
	if asked < target {
		why = "Jobs can wait longer than the pool was meant to allow, and no alert fires."
	}
	return []Finding{{
		Name: "target-wait-differs", Severity: Warning, Connection: differing[0].ID.Connection,
		Saw: fmt.Sprintf("%s has targetWait %s, but alerts judge %s by %s.", titleOf(r), asked, namesOf(differing), target),
		Why: why,
		Fix: fmt.Sprintf("Set the target to %s with --target-wait, or per queue in the config file. A pool without targetWait then follows it.", asked),
	}}
}
