package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// storeUsage says whether a connection's store is read. A store has the highest usage of its connections.
type storeUsage int

const (
	usageExcluded storeUsage = iota
	usageOptional
	usageRequired  // if it cannot be resolved, its queues are conflicts
	usageEssential // if it cannot be resolved, Load fails
)

// cachedStore is the store of one or more cached connections.
type cachedStore struct {
	Connection
	usage     storeUsage
	isPrimary bool
}

// resolveCachedConnections returns the stores of the cached configuration that are to be read.
func (r *resolver) resolveCachedConnections(entryName string) []Connection {
	entries := r.listCachedConnections()
	r.selectPrimaries(entries)
	r.checkFlags()
	driver := r.driver.text()
	if driver == "" && isDriver(entryName) && r.laravel.connection.text() == "" {
		driver = entryName
	}

	var stores []*cachedStore
	var conflicts []queue.Conflict
	for _, entry := range entries {
		usage := r.getUsage(entry, driver)
		if entry.driver == "" {
			conflicts = append(conflicts, r.listConflicts(entry, entries, fmt.Sprintf("its driver is %.40q", entry.getDriverName()))...)
			continue
		}
		separate := r.withSeparateErrors()
		c := separate.selectFlags(entry, entries).resolveCachedStore(entry)
		switch {
		case len(separate.found) == 0:
			stores = addToStores(stores, &cachedStore{c, usage, entry.isPrimary})
		case usage == usageEssential:
			r.found = append(r.found, separate.found...)
		case usage == usageRequired:
			conflicts = append(conflicts, r.listConflicts(entry, entries, separate.describeFirst())...)
		}
	}

	stores = slices.DeleteFunc(stores, func(s *cachedStore) bool { return s.usage == usageExcluded })
	firstRequired := slices.IndexFunc(stores, func(s *cachedStore) bool { return s.usage >= usageRequired })
	if firstRequired < 0 {
		if len(r.found) == 0 {
			r.reportNoStore(driver)
		}
		return nil
	}
	stores = slices.Concat(stores[firstRequired:firstRequired+1], stores[:firstRequired], stores[firstRequired+1:])
	stores[0].Conflicts = conflicts

	var connections []Connection
	for index, store := range stores {
		connections = append(connections, r.completeStore(store, entryName, index == 0))
	}
	return connections
}

// checkFlags reports errors in our own settings, also if only an optional store would use them.
func (r *resolver) checkFlags() {
	redis := r.cached.primaryRedis.Server
	r.applyRedisFlags(&redis, true)
	server := r.cached.primaryDatabase
	r.applyDatabaseFlags(&server)
	r.newConnection("")
}

// selectFlags returns r if entry is on the primary store of its driver, and otherwise r without that store's location.
func (r *resolver) selectFlags(entry *cachedConnection, entries []*cachedConnection) *resolver {
	primary := entries[slices.IndexFunc(entries, func(e *cachedConnection) bool { return e.isPrimary && e.driver == entry.driver })]
	quiet := r.withSeparateErrors().withoutLocationFlags()
	store := quiet.resolveCachedStore(entry)
	if entry == primary || store.sharesQueues(quiet.resolveCachedStore(primary)) {
		return r
	}
	return r.withoutLocationFlags()
}

// getUsage decides whether entry's store is read. driver is the one that our settings choose, if any.
func (r *resolver) getUsage(entry *cachedConnection, driver string) storeUsage {
	usage := r.getDefaultUsage(entry)
	addressed := r.addressed()
	isAddressed := slices.Contains(addressed, entry.driver)
	onlyDatabase := slices.Equal(addressed, []queue.Driver{queue.Database}) // which may be given only for its failed jobs
	switch {
	case r.laravel.connection.text() != "":
		if slices.Contains(r.cached.listBackingNames(r.laravel.connection.text()), entry.name) && (driver == "" || driver == string(entry.driver)) {
			return usageEssential
		}
		return usageExcluded
	case driver != "" && driver != string(entry.driver):
		return usageExcluded
	case driver == "" && addressed == nil:
		return usage
	case driver == "" && entry.isPrimary && entry.driver == queue.Database && isAddressed && !r.cached.isImplicit:
		return usage // An application may have failed jobs, and no jobs table.
	case entry.isPrimary && (driver != "" || isAddressed):
		return usageEssential
	case usage == usageOptional, driver == "" && r.cached.isImplicit && !isAddressed && !onlyDatabase:
		return usageExcluded
	}
	return usage
}

// getDefaultUsage is getUsage when none of our settings chooses a store.
func (r *resolver) getDefaultUsage(entry *cachedConnection) storeUsage {
	switch {
	case entry.isDefault:
		return usageEssential
	case entry.isInUse:
		return usageRequired
	case r.cached.isImplicit && entry.name == r.defaultConnection().text():
		return usageRequired // The .env file names it, so it is watched with or without the cache.
	case r.cached.isImplicit || entry.name == entry.getDriverName():
		return usageOptional
	}
	return usageRequired
}

// addToStores merges store into an earlier one that holds the same queues, or else appends it.
func addToStores(stores []*cachedStore, store *cachedStore) []*cachedStore {
	index := slices.IndexFunc(stores, func(s *cachedStore) bool { return s.sharesQueues(store.Connection) })
	if index < 0 {
		return append(stores, store)
	}
	merged := stores[index]
	merged.Laravel = append(merged.Laravel, store.Laravel...)
	merged.Aliases = append(merged.Aliases, store.Aliases...)
	merged.Default = merged.Default || store.Default
	merged.isPrimary = merged.isPrimary || store.isPrimary
	merged.usage = max(merged.usage, store.usage)
	if merged.Redis != nil {
		merged.Redis.Prefixes = appendMissing(merged.Redis.Prefixes, store.Redis.Prefixes...)
	}
	if merged.SQS != nil {
		merged.SQS.Queues = appendMissing(merged.SQS.Queues, store.SQS.Queues...)
	}
	return stores
}

// completeStore names a store and adds its side stores. The primary store of each driver is named after the driver.
func (r *resolver) completeStore(store *cachedStore, entryName string, isFirst bool) Connection {
	c := store.Connection
	c.Optional = store.usage == usageOptional
	c.derived = !isFirst
	switch {
	case isFirst && entryName != "":
		c.Name = entryName
	case store.isPrimary:
		c.Name = buildStoreName(entryName, string(c.Driver))
	default:
		c.Name = buildStoreName(entryName, c.Laravel[0].Name)
	}
	// As without a cache, every queue of the account is watched unless one is named.
	if c.SQS != nil && !c.Optional && slices.Equal(c.SQS.Queues, []string{"default"}) && !first(r.sqs.queues, r.env.get("SQS_QUEUE")).stated() {
		c.SQS.Queues = nil
	}
	r.addSideStores(&c)
	return c
}

// listConflicts returns the queues that the application places on entry, which cannot be read for the given reason.
func (r *resolver) listConflicts(entry *cachedConnection, entries []*cachedConnection, reason string) []queue.Conflict {
	var conflicts []queue.Conflict
	addConflict := func(queueName, subject string) {
		conflicts = append(conflicts, queue.Conflict{
			Kind: queue.OtherConnection, Queue: queueName,
			Found: fmt.Sprintf("%s connection %.40q, which cannot be read (%s)", subject, entry.name, reason),
			Fix:   "scale that connection's workers by another signal, or select the connection to read with --laravel.connection and --driver",
		})
	}
	for _, name := range entry.horizonQueues {
		addConflict(name, fmt.Sprintf("Horizon serves queue %.100q on", name))
	}
	if r.laravel.connection.text() != "" {
		return conflicts
	}
	defaultQueue := cmp.Or(entry.getDefaultQueue(), "default")
	isShared := slices.ContainsFunc(entries, func(other *cachedConnection) bool {
		return other != entry && other.driver != "" && other.getDefaultQueue() == defaultQueue
	})
	switch {
	case entry.isDefault && r.driver.text() == "":
		addConflict("", "jobs go by default to")
	case entry.isInUse && entry.horizonQueues == nil, !isShared && defaultQueue != "default" && !slices.Contains(entry.horizonQueues, defaultQueue):
		addConflict(defaultQueue, fmt.Sprintf("queue %.100q is the default of", defaultQueue))
	}
	return conflicts
}

func (r *resolver) reportNoStore(driver string) {
	connections := r.cached.get("queue", "connections")
	defaultName := r.cached.get("queue", "default")
	switch {
	case r.laravel.connection.text() != "":
		r.add(r.laravel.connection.at, "%.40q is not a connection with a driver that can be read; %s has %.40q", r.laravel.connection.text(), connections.at.file, listKeys(connections))
	case driver != "":
		r.add(connections.at, "no connection has driver %.40q; --driver takes redis, database, sqs or beanstalkd", driver)
	default:
		r.add(defaultName.at, "connection %.40q has driver %.40q, which is not redis, database, sqs or beanstalkd; if jobs are sent to another connection, name it (--laravel.connection)",
			defaultName.Text(), connections.get(defaultName.Text(), "driver").Text())
	}
}
