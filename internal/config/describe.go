package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// String says what would be read, without any secret.
func (c *Config) String() string {
	var b strings.Builder
	for _, conn := range c.Connections {
		fmt.Fprintf(&b, "connection %s", conn.Name)
		if conn.Optional {
			b.WriteString(" (optional: shown once it holds a queue)")
		}
		b.WriteString("\n")
		for _, row := range conn.rows() {
			fmt.Fprintf(&b, "  %-17s %s\n", row[0], words.Printable(row[1]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Pools)) {
		fmt.Fprintf(&b, "pool %s\n", name)
		settings := c.Pools[name].Settings()
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			fmt.Fprintf(&b, "  %-17s %q\n", key, settings[key])
		}
	}
	return b.String()
}

func (c *Connection) rows() [][2]string {
	rows := [][2]string{{"queues", c.Store()}}
	for _, laravel := range c.Laravel {
		rows = append(rows, [2]string{"Laravel's name", describeLaravelConnection(laravel)})
	}
	add := func(present bool, label string, text func() string) {
		if present {
			rows = append(rows, [2]string{label, text()})
		}
	}
	add(c.Aliases != nil, "aliases", func() string { return fmt.Sprintf("%q", c.Aliases) })
	add(c.Horizon != nil, "Horizon", c.Horizon.describe)
	add(c.Cache != nil, "pauses", c.Cache.describe)
	add(c.Maintenance != nil, "maintenance", c.Maintenance.describe)
	add(c.FailedJobs != nil, "failed jobs", func() string { return c.FailedJobs.describe("failed_jobs") })
	add(c.Interval > 0, "interval", c.Interval.String)
	add(c.RetryAfter > 0, "retry_after", c.RetryAfter.String)
	add(c.Namespaces != nil, "namespaces", func() string { return strings.Join(c.Namespaces, ", ") })
	add(true, "target wait", c.Targets.describe)
	for _, reason := range c.Unread {
		rows = append(rows, [2]string{"note", reason})
	}
	if c.Origin != nil {
		rows = append(rows, c.Origin.listRows()...)
	}
	for _, conflict := range c.Conflicts {
		rows = append(rows, [2]string{"note", conflict.Found})
	}
	return rows
}

func (o *Origin) listRows() [][2]string {
	source := o.CacheFile + " (the cached configuration)"
	if o.CacheFile == "" {
		source = cmp.Or(o.EnvFile, "the environment") + " (variables, which only suggest where the queues are)"
	}
	rows := [][2]string{{"settings from", source}}
	if o.StaleVariables != nil {
		rows = append(rows, [2]string{"note", fmt.Sprintf("the cache disagrees with %s in %s", strings.Join(o.StaleVariables, ", "), o.EnvFile)})
	}
	for _, warning := range o.Warnings {
		rows = append(rows, [2]string{"note", warning})
	}
	return rows
}

func describeLaravelConnection(c queue.LaravelConnection) string {
	text := c.Name
	if c.DefaultQueue != "" {
		text += fmt.Sprintf(", default queue %q", c.DefaultQueue)
	}
	if c.RetryAfter > 0 {
		text += ", retry_after " + c.RetryAfter.String()
	}
	if c.Queues != nil {
		text += fmt.Sprintf(", Horizon serves %q", c.Queues)
	}
	return text
}

// Store says where the connection's queues are, without any secret.
func (c *Connection) Store() string {
	switch {
	case c.Redis != nil:
		return c.Redis.describe()
	case c.Database != nil:
		return c.Database.describe("jobs")
	case c.SQS != nil:
		return fmt.Sprintf("SQS, prefix %q, suffix %q, region %q, queues %q", c.SQS.Prefix, c.SQS.Suffix, c.SQS.Region, c.SQS.Queues)
	}
	return "Beanstalkd at " + c.Beanstalkd.Address
}

func (r *Redis) server() string {
	text := "Redis " + r.Server.String()
	if r.Server.TLS != nil {
		text += ", TLS"
	}
	if r.Server.Password != "" {
		text += ", with a password"
	}
	return text
}

func (r *Redis) describe() string {
	if r.Prefixes != nil {
		return fmt.Sprintf("%s, prefixes %q", r.server(), r.Prefixes)
	}
	return fmt.Sprintf("%s, prefixes discovered, first trying %q", r.server(), r.Candidates)
}

func (t *Table) describe(defaultName string) string {
	return fmt.Sprintf("table %q of %s", t.getFullName(defaultName), t.Server)
}

func (c *Cache) describe() string {
	if c.Redis != nil {
		return fmt.Sprintf("%s, cache prefixes %q", c.Redis.server(), c.Prefixes)
	}
	return fmt.Sprintf("%s, cache prefixes %q", c.Table.describe("cache"), c.Prefixes)
}

func (t Targets) describe() string {
	var b strings.Builder
	b.WriteString(t.Default.String())
	for _, name := range slices.Sorted(maps.Keys(t.names)) {
		fmt.Fprintf(&b, ", %q %s", name, t.names[name])
	}
	return b.String()
}
