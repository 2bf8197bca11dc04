package config

import (
	"cmp"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/varexport"
)

// getHorizonPrefix returns the stock prefix if the cache has no Horizon, which only the workers' build may install.
func (c *cachedConfig) getHorizonPrefix() string {
	if !c.get("horizon").isSet() {
		return buildSlug(c.get("app", "name").Text(), "_") + "_horizon:"
	}
	return cmp.Or(c.get("horizon", "prefix").Text(), "horizon:")
}

// listHorizonQueues returns, by connection name, the queues that Horizon's supervisors
// serve in the current environment. It follows Horizon's ProvisioningPlan.
func (c *cachedConfig) listHorizonQueues() map[string][]string {
	plan := c.findHorizonPlan()
	if !plan.isSet() {
		return nil
	}
	defaults := c.get("horizon", "defaults")
	queues := map[string][]string{}
	for _, name := range listKeys(defaults, plan) {
		supervisor := cachedLayers{plan.get(name), defaults.get(name)}
		if supervisor.get("maxProcesses").isFalse() || supervisor.get("processes").isFalse() {
			continue
		}
		connection := supervisor.get("connection").Text()
		names := listSupervisorQueues(plan.get(name, "queue"), defaults.get(name, "queue"))
		if len(names) == 0 {
			names = []string{cmp.Or(c.get("queue", "connections", connection, "queue").Text(), "default")}
		}
		for _, queueName := range names {
			queues[connection] = append(queues[connection], pool.BareName(queueName))
		}
	}
	return queues
}

func (c *cachedConfig) findHorizonPlan() cachedValue {
	environment := cmp.Or(c.get("horizon", "env").Text(), c.get("app", "env").Text(), "production")
	for pattern := range c.get("horizon", "environments").All() {
		if pool.Match(pattern, environment) {
			return c.get("horizon", "environments", pattern)
		}
	}
	return cachedValue{}
}

// listSupervisorQueues merges two lists index by index, as array_replace_recursive does. It skips enum cases.
func listSupervisorQueues(own, inherited cachedValue) []string {
	var items []cachedValue
	switch {
	case own.Kind() == varexport.Array && inherited.Kind() == varexport.Array:
		for _, key := range listKeys(inherited, own) {
			items = append(items, cachedLayers{own, inherited}.get(key))
		}
	case own.isSet():
		items = own.list()
	default:
		items = inherited.list()
	}
	var names []string
	for _, item := range items {
		names = append(names, strings.FieldsFunc(item.Text(), func(c rune) bool { return c == ',' })...)
	}
	return names
}

// listKeys returns the keys of the arrays in order, each once.
func listKeys(arrays ...cachedValue) []string {
	var keys []string
	for _, array := range arrays {
		for key := range array.All() {
			keys = append(keys, key)
		}
	}
	return appendMissing(nil, keys...)
}
