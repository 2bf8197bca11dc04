package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// cause is a kind of failure, known by the words that drivers use for it.
type cause struct {
	signs []string // in lower case
	fix   string
}

func (c cause) explains(err error) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(c.signs, func(sign string) bool { return strings.Contains(text, sign) })
}

func refusal(driver queue.Driver) cause {
	fix := "Let the user SELECT from the table."
	switch driver {
	case queue.Redis:
		fix = "Let the user run the command on the application's keys, as with ACL SETUSER NAME ~PREFIX* +@read. ACL LOG lists what was refused."
	case queue.SQS:
		fix = "Allow sqs:GetQueueAttributes on the queues, and sqs:ListQueues."
	}
	return cause{[]string{"noperm", "key patterns", "command denied", "permission denied for", "accessdenied", "not authorized to perform"}, fix}
}

func fixFor(err error) string {
	for _, c := range []cause{
		{[]string{"noauth", "wrongpass", "access denied", "authentication failed", "credentials", "invalidclienttokenid"},
			"Give the exporter a user and password, or keys, that the server accepts."},
		{[]string{"x509", "tls", "certificate"}, "Match the server's TLS settings: whether it uses TLS, its CA, its name and any client certificate."},
		{[]string{"no such host", "server misbehaving"}, "The name does not resolve here. Check its spelling, and use its full form from another namespace or network."},
		{[]string{"connection refused"}, "Nothing listens there. Check the host and port, and that the server runs. In a container, 127.0.0.1 is the container itself."},
		{[]string{"timeout", "deadline exceeded", "unreachable", "no route"}, "The server is overloaded, or a firewall, security group or network policy drops the traffic."},
		{[]string{"no such table", "doesn't exist", "does not exist", "no such file"}, "Check the name of the database and of the table, and that the application's migrations have run."},
	} {
		if c.explains(err) {
			return c.fix
		}
	}
	return "Mend what the error names. serve --config.check prints what the exporter is set to read."
}

func (c *chart) reportUnreadable(err error) {
	if c.Err != nil {
		err = c.Err // without the connection's name
	}
	f := Finding{
		Name: "cannot-connect", Severity: Error, Saw: fmt.Sprintf("The store cannot be read: %v.", err), Fix: fixFor(err),
		Why: "Its queues are unknown: they have no series, and autoscalers get an error in place of a number.",
	}
	if refused := refusal(c.Driver); refused.explains(err) {
		f.Name, f.Fix = "missing-right", refused.fix
	}
	c.add(f)
	c.skip("connection", "No check of this connection's queues ran, since its store cannot be read.", "Mend that first.")
}

func (c *chart) checkReading() {
	refused := refusal(c.Driver)
	for _, q := range c.Queues {
		if q.Err == nil || errors.Is(q.Err, queue.ErrUnconfirmed) {
			continue
		}
		f := Finding{
			Name: "queue-unreadable", Severity: Error, Saw: fmt.Sprintf("Cannot read %s: %v.", nameOf(q.ID), q.Err), Fix: fixFor(q.Err),
			Why: "It has no series, and a pool that names it gets an error in place of a number.",
		}
		if refused.explains(q.Err) {
			f.Name, f.Fix = "missing-right", refused.fix
		} else if errors.Is(q.Err, source.ErrNoQueue) {
			f.Fix = "Create the queue, or correct its name, prefix or suffix."
		}
		c.add(f)
	}
	if c.SkippedQueues > 0 {
		c.add(Finding{
			Name: "too-many-queues", Severity: Warning,
			Saw: fmt.Sprintf("Not following %s, past the limit of %s.", words.Plural(int64(c.SkippedQueues), "queue"), words.Count(source.MaxQueues)),
			Why: "They have no series, and a glob that matches them asks for too few workers.",
			Fix: "Give each application's prefix a connection of its own, or name the queues in a pool: those are always read.",
		})
	}
	c.checkSideStores()
}

func (c *chart) checkSideStores() {
	for _, reason := range c.config.Unread {
		c.skip("side-store-unreadable", "A store that the application uses is left out: "+reason+".", "State the store as that says, if you need what it tells.")
	}
	for name, err := range c.Annotators {
		if err == nil {
			continue
		}
		f := Finding{Name: "side-store-unreadable", Severity: Warning, Saw: fmt.Sprintf("Cannot read %s: %v.", name, err)}
		driver, flag := queue.Redis, "horizon"
		switch name {
		case "maintenance":
			f.Saw = fmt.Sprintf("Cannot read maintenance mode from its cache store: %v.", err)
			f.Why = "While the application is down, its queues ask for workers that only sleep."
			flag = "cache"
			if c.config.Maintenance.Table != nil {
				driver = queue.Database
			}
		case "pause":
			f.Saw = fmt.Sprintf("Cannot read queue:pause from the cache store: %v.", err)
			f.Why, flag = "A paused queue is taken for a running one, so it asks for workers and may page.", "cache"
			if c.config.Cache.Table != nil {
				driver = queue.Database
			}
		case "failed_jobs":
			f.Why, driver, flag = "Failures are not counted, so their alert cannot fire.", queue.Database, "failed-jobs"
		default:
			f.Why = "Horizon's workers, counts and runtimes are missing, so its alerts cannot fire."
		}
		f.Fix = fixFor(err)
		if refused := refusal(driver); refused.explains(err) {
			f.Name, f.Fix = "missing-right", refused.fix
		}
		f.Fix += fmt.Sprintf(" If it is elsewhere, give --%[1]s.url; to do without it, --no-%[1]s.enabled.", flag)
		// Nothing says that the application keeps its cache there.
		if name == "pause" && c.config.Cache.Guessed {
			f.Severity = Unchecked
		}
		c.add(f)
	}
}
