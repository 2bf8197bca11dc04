package doctor

import (
	"errors"
	"fmt"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// chart is all that is known of one connection at one time. Its checks do no I/O.
type chart struct {
	*queue.Snapshot
	config  config.Connection
	now     time.Time
	exam    *exam // nil until the store has been asked
	notes   map[queue.ID]note
	watched time.Duration
	// seen holds the queues that exist and can be read.
	seen []*queue.State
	// scaled holds the queues that some pool asks about.
	scaled map[queue.ID]bool

	findings []Finding
}

func newChart(p *patient, snapshot *queue.Snapshot, now time.Time, pools []monitor.Report) *chart {
	since, notes := p.witness.testimony()
	c := &chart{
		Snapshot: snapshot, config: p.Connection, now: now, exam: p.lastExam(),
		notes: notes, watched: snapshot.At.Sub(since), scaled: map[queue.ID]bool{},
	}
	for _, q := range snapshot.Queues {
		if q.Err == nil && !q.NeverSeen {
			c.seen = append(c.seen, q)
		}
	}
	for _, report := range pools {
		for _, q := range report.Queues {
			c.scaled[q.ID] = true
		}
	}
	return c
}

func (c *chart) check() []Finding {
	c.checkOrigin()
	if errors.Is(c.Err, queue.ErrNotSampled) {
		c.skip("connection", "The store has not answered yet.", "Look again in a few seconds.")
		return c.findings
	}
	c.checkRights()
	if err := c.Check(c.now); err != nil {
		c.reportUnreadable(err)
		return c.findings
	}
	c.checkReading()
	c.checkPlace()
	c.checkWorkers()
	c.checkTimeouts()
	c.checkHorizon()
	c.checkSerializer()
	c.checkClocks()
	c.checkSettings()
	return c.findings
}

func (c *chart) add(f Finding) {
	f.Connection = c.Connection
	c.findings = append(c.findings, f)
}

// skip says that a check could not run.
func (c *chart) skip(name, saw, fix string) {
	c.add(Finding{Name: name, Severity: Unchecked, Saw: saw, Why: "The check could not run, so the fault may be there unseen.", Fix: fix})
}

func (c *chart) note(q *queue.State) note {
	return c.notes[queue.ID{Prefix: q.ID.Prefix, Name: q.ID.Name}]
}

// nameOf names a queue, with its prefix if it has one.
func nameOf(id queue.ID) string {
	return "queue " + quote(id.Name) + under(id.Prefix)
}

// namesOf names some queues of one prefix.
func namesOf(queues []*queue.State) string {
	if len(queues) == 1 {
		return nameOf(queues[0].ID)
	}
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.ID.Name
	}
	return "queues " + quoteAll(names) + under(queues[0].ID.Prefix)
}

func under(prefix string) string {
	if prefix == "" {
		return ""
	}
	return " under prefix " + quote(prefix)
}

// quote leaves backslashes alone, since class names are full of them. Each output escapes for itself.
func quote(name string) string { return fmt.Sprintf(`"%.200s"`, name) }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return words.List(quoted)
}

// seconds writes a time as Laravel's settings have it.
func seconds(d time.Duration) string { return fmt.Sprintf("%.0f s", d.Seconds()) }

// byPrefix splits queues, which are sorted, by their prefix.
func byPrefix(queues []*queue.State) (groups [][]*queue.State) {
	for i, q := range queues {
		if i == 0 || q.ID.Prefix != queues[i-1].ID.Prefix {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], q)
	}
	return groups
}
