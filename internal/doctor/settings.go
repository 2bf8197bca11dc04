package doctor

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// checkOrigin reports the application's settings that are not in effect.
func (c *chart) checkOrigin() {
	origin := c.config.Origin
	if origin == nil {
		return
	}
	if origin.StaleVariables != nil {
		c.add(Finding{
			Name: "stale-config-cache", Severity: Warning,
			Saw: fmt.Sprintf("%s disagrees with %s in %s.", origin.CacheFile, words.List(origin.StaleVariables), origin.EnvFile),
			Why: "While the cache exists, Laravel and the exporter ignore the .env file. The next config:cache may move the queues away from the jobs that wait.",
			Fix: `Run "php artisan config:cache" and restart the workers. If config/*.php does not read a variable, remove it from the .env file.`,
		})
	}
	for _, warning := range origin.Warnings {
		c.add(Finding{
			Name: "ignored-settings", Severity: Warning,
			Saw: "Some of the application's settings are not in effect: " + warning + ".",
			Why: "The queues may be at another location than the remaining settings suggest.",
			Fix: `Correct what the message names. Run "serve --config.check" to print the resolved settings.`,
		})
	}
}

// checkSettings judges what the exam found of the store itself.
func (c *chart) checkSettings() {
	switch {
	case c.Driver != queue.Redis && c.Driver != queue.Database:
	case c.exam == nil || c.exam.down:
		c.skip("connection", "The store's settings and clock have not been examined yet.", "Look again in a minute, or run the doctor command.")
	case c.exam.err != nil:
		c.skip("connection", fmt.Sprintf("The store's settings and clock could not be examined: %v.", c.exam.err), fixFor(c.exam.err))
	case c.exam.redis != nil:
		for _, s := range c.exam.redis.servers {
			c.checkEviction(s)
		}
	case c.exam.table.Slow:
		table := c.exam.table
		c.add(Finding{
			Name: "slow-jobs-table", Severity: Warning,
			Saw: fmt.Sprintf("Reading the state of %s of the jobs table takes about %.1f s.", words.Plural(int64(table.Rows), "row"), table.ScanTime.Seconds()),
			Why: "The exporter rests longer between samples to spare the database, so its numbers are older. The stock index makes a count read past every payload.",
			Fix: table.Index,
		})
	}
}

func (c *chart) checkEviction(s server) {
	if s.infoErr != nil {
		c.skip("eviction-policy", fmt.Sprintf("Redis at %s did not tell its eviction policy: %v.", s.addr, s.infoErr),
			"Allow INFO (+info), or check with your provider that maxmemory-policy is not one of allkeys-*.")
		return
	}
	// Queues have no expiry, so the volatile policies spare them.
	if s.maxMemory <= 0 || !strings.HasPrefix(s.policy, "allkeys-") {
		return
	}
	f := Finding{
		Name: "eviction-policy", Severity: Warning,
		Saw: fmt.Sprintf("Redis at %s has maxmemory-policy %s, and a limit of %s.", s.addr, s.policy, humanize.IBytes(uint64(s.maxMemory))),
		Why: "A queue is one key. At the limit Redis may drop it with all of its jobs, and tells nobody.",
		Fix: "Set maxmemory-policy to noeviction, or to volatile-lru if the cache shares the server.",
	}
	if s.evicted > 0 {
		f.Severity = Error
		f.Saw += fmt.Sprintf(" It has already evicted %s.", words.Plural(s.evicted, "key"))
	}
	c.add(f)
}
