package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/redis/tracking"
)

// right is a command that we send to Redis.
type right struct {
	rule string // as ACL SETUSER names it
	// args try it harmlessly; KEY stands for a key that does not exist.
	args string
	use  use
}

// use is what a right is needed for.
type use int

const (
	forQueues use = iota
	forHorizon
	forPauses
	forTracking
	forBroadcast
	forSizes
)

func rights() []right {
	return []right{
		{"scan", "0 COUNT 1", forQueues},
		{"type", "KEY", forQueues},
		{"llen", "KEY", forQueues},
		{"lindex", "KEY 0", forQueues},
		{"lrange", "KEY 0 0", forQueues},
		{"lpos", "KEY job", forQueues},
		{"zcard", "KEY", forQueues},
		{"zcount", "KEY 0 0", forQueues},
		{"zrange", "KEY 0 0", forQueues},
		{"zrangebyscore", "KEY 0 0", forQueues},
		{"zrevrangebyscore", "KEY 0 0", forHorizon},
		{"hmget", "KEY field", forHorizon},
		{"hstrlen", "KEY field", forHorizon},
		{"srandmember", "KEY", forHorizon},
		{"get", "KEY", forHorizon},
		{"exists", "KEY", forPauses},
		{"client|id", "", forTracking},
		{"client|tracking", "OFF", forTracking},
		{"memory|usage", "KEY", forSizes},
	}
}

// getBroadcastRights returns the permissions that deniedRights tries on a connection of their own.
func getBroadcastRights() (command, channel right) {
	return right{rule: "subscribe", use: forBroadcast}, right{rule: "&" + tracking.Channel, use: forBroadcast}
}

// formatRule returns what the permission allows, and its argument for ACL SETUSER.
func (r right) formatRule() (description, argument string) {
	if channel, isChannel := strings.CutPrefix(r.rule, "&"); isChannel {
		return "SUBSCRIBE on channel " + channel, r.rule
	}
	return strings.ToUpper(strings.ReplaceAll(r.rule, "|", " ")), "+" + r.rule
}

func rightsFor(c config.Connection) []right {
	return slices.DeleteFunc(rights(), func(r right) bool {
		return r.use == forHorizon && c.Horizon == nil || r.use == forPauses && (c.Cache == nil || c.Cache.Redis == nil)
	})
}

// trial puts the key where an ACL that is limited to the queues allows it, to keep the ACL's log clean.
func (r right) trial(store *config.Redis) (command []any) {
	key := slices.Concat(store.Prefixes, store.Candidates, []string{""})[0] + "queues:laravel-queue-exporter-doctor"
	for word := range strings.FieldsSeq(strings.ReplaceAll(r.rule, "|", " ") + " " + r.args) {
		command = append(command, strings.ReplaceAll(word, "KEY", key))
	}
	return command
}

func (c *chart) checkRights() {
	if c.exam == nil || c.exam.redis == nil || len(c.exam.redis.denied) == 0 {
		return
	}
	denied := c.exam.redis.denied
	user := cmp.Or(c.config.Redis.Server.Username, "default")
	var commands, rules, losses []string
	for _, r := range denied {
		description, argument := r.formatRule()
		commands = append(commands, description)
		rules = append(rules, argument)
		losses = append(losses, [...]string{
			forQueues:    "Queues cannot be found or read in full.",
			forHorizon:   "Horizon's workers, counts and runtimes are missing.",
			forPauses:    "A paused queue is taken for a running one, and asks for workers.",
			forTracking:  "The exporter has to poll, so short jobs are counted only roughly, and new queues are found later.",
			forBroadcast: "Only known keys are tracked, so short jobs are counted only roughly, and new queues are found later. SUBSCRIBE also needs the channel &" + tracking.Channel + ".",
			forSizes:     "Payloads take more round trips, and none is read while Redis has under 4 MiB of maxmemory free.",
		}[r.use])
	}
	severity := Warning
	if slices.ContainsFunc(denied, func(r right) bool { return r.use == forQueues }) {
		severity = Error
	}
	c.add(Finding{
		Name: "missing-right", Severity: severity,
		Saw: fmt.Sprintf("Redis user %s may not run %s.", quote(user), strings.Join(commands, ", ")),
		Why: strings.Join(slices.Compact(losses), " "),
		Fix: fmt.Sprintf("ACL SETUSER %s %s", user, strings.Join(rules, " ")),
	})
}
