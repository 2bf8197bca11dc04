package config

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// resolveVariableConnections returns the stores that Laravel's variables and our own settings describe.
func (r *resolver) resolveVariableConnections(entryName string) []Connection {
	var drivers []queue.Driver
	if entryName == "" {
		drivers = r.drivers()
	} else if driver := r.onlyDriver(entryName); driver != "" {
		drivers = []queue.Driver{driver}
	}
	var connections []Connection
	for index, driver := range drivers {
		c := r.resolveStore(driver)
		c.Name = cmp.Or(entryName, string(driver))
		c.Default = r.isDefaultDriver(driver, index)
		connections = append(connections, c)
	}
	if len(drivers) == 0 || r.isStoreChosen(entryName) {
		return connections
	}
	for _, driver := range allDrivers {
		if driver == drivers[0] {
			continue
		}
		c, described := r.resolveOptionalStore(driver)
		if described {
			c.Name = buildStoreName(entryName, string(driver))
			c.derived = true
			connections = append(connections, c)
		}
	}
	return connections
}

// isStoreChosen reports whether our own settings select the stores to read.
func (r *resolver) isStoreChosen(entryName string) bool {
	return r.driver.text() != "" || r.laravel.connection.text() != "" || isDriver(entryName) || r.addressed() != nil
}

// isDefaultDriver reports whether the selected driver at index holds the default connection.
func (r *resolver) isDefaultDriver(driver queue.Driver, index int) bool {
	name := r.defaultConnection().text()
	if isDriver(name) {
		return name == string(driver)
	}
	return index == 0 && !storesNothing(name) && !unsupportedConnection.MatchString(name)
}

// newConnection fills in the settings that every store of the application shares.
func (r *resolver) newConnection(driver queue.Driver) Connection {
	c := Connection{
		Driver:          driver,
		LocationCertain: slices.Contains(r.addressed(), driver),
		Interval:        r.duration(r.interval, leastInterval, mostInterval),
		RetryAfter:      r.duration(r.retryAfter, time.Second, mostRuntime),
		Namespaces:      r.namespaces.list(),
	}
	if r.namespaces.stated() && c.Namespaces == nil {
		r.add(r.namespaces.at, "is empty; leave it out to answer every namespace")
	}
	return c
}

// resolveStore follows the entry for driver in a stock config/queue.php.
func (r *resolver) resolveStore(driver queue.Driver) Connection {
	c := r.newConnection(driver)
	queueVariable := "SQS_QUEUE"
	switch driver {
	case queue.Redis:
		queueVariable = "REDIS_QUEUE"
		c.Redis = r.redisQueues()
	case queue.Database:
		queueVariable = "DB_QUEUE"
		c.Database = r.jobsTable()
	case queue.SQS:
		c.SQS = r.resolveSQS(r.readSQSVariables())
	case queue.Beanstalkd:
		queueVariable = "BEANSTALKD_QUEUE"
		c.Beanstalkd = r.newBeanstalkd(cmp.Or(r.env.get("BEANSTALKD_QUEUE_HOST").text(), "localhost"))
	}
	laravel := queue.LaravelConnection{Name: r.laravelName(driver), DefaultQueue: pool.BareName(r.env.get(queueVariable).text())}
	if driver == queue.SQS {
		laravel.DefaultQueue = c.SQS.getQueueName(laravel.DefaultQueue)
	} else if c.RetryAfter == 0 {
		laravel.RetryAfter = r.duration(r.env.get(queueVariable+"_RETRY_AFTER"), time.Second, mostRuntime)
	}
	c.Laravel = []queue.LaravelConnection{laravel}

	defaultName := r.defaultConnection().text()
	if defaultName == "failover" && laravel.Name != defaultName {
		c.Aliases = []string{defaultName}
	}
	if unsupportedConnection.MatchString(defaultName) && r.driver.text() == "" && r.laravel.connection.text() == "" {
		c.Conflicts = []queue.Conflict{{
			Kind:  queue.OtherConnection,
			Found: fmt.Sprintf("QUEUE_CONNECTION is %.40q, which cannot be read", defaultName),
			Fix:   fmt.Sprintf("set --driver=%s if the queue is on that store", driver),
		}}
	}
	r.addSideStores(&c)
	return c
}

func (r *resolver) addSideStores(c *Connection) {
	if c.Redis != nil {
		c.Horizon = r.horizonStore(c)
	}
	c.Cache = r.cacheStore(c)
	c.Maintenance = r.resolveMaintenanceStore(c)
	c.FailedJobs = r.failedJobsTable(c)
}

// resolveSideStore returns nil if resolve reports an error, and notes that in c, since the queues can be read without it.
func resolveSideStore[T any](r *resolver, c *Connection, purpose string, resolve func(*resolver) *T) *T {
	separate := r.withSeparateErrors()
	store := resolve(separate)
	if len(separate.found) > 0 {
		c.Unread = append(c.Unread, fmt.Sprintf("%s are not read: %s", purpose, separate.describeFirst()))
		return nil
	}
	return store
}

func (r *resolver) newBeanstalkd(address string) *Beanstalkd {
	return &Beanstalkd{
		Address: cmp.Or(r.beanstalkd.address.text(), address),
		Runtime: r.duration(r.beanstalkd.runtime, leastRuntime, mostRuntime),
	}
}

// resolveOptionalStore resolves a store other than the default one. described
// is false unless the variables state a valid address for it.
func (r *resolver) resolveOptionalStore(driver queue.Driver) (c Connection, described bool) {
	optional := r.withSeparateErrors()
	c = optional.resolveStore(driver)
	c.Optional = true
	c.Laravel[0].Name = string(driver)
	switch driver {
	case queue.Redis:
		described = r.env.first("REDIS_URL", "REDIS_HOST", "REDIS_PATH").stated() || !slices.Contains(c.Redis.Server.Addrs, defaultRedisAddress)
		c.Redis.Prefixes = c.Redis.listOwnPrefixes()
	case queue.Database:
		described = r.isDatabaseDescribed(c.Database)
	case queue.SQS:
		described = c.SQS.Prefix != ""
		c.SQS.Queues = []string{cmp.Or(r.env.get("SQS_QUEUE").text(), "default")}
	case queue.Beanstalkd:
		described = r.env.first("BEANSTALKD_QUEUE_HOST").stated()
	}
	return c, described && len(optional.found) == 0
}

// withSeparateErrors returns a copy of r whose errors do not fail Load.
func (r *resolver) withSeparateErrors() *resolver {
	separate := *r
	separate.mistakes = &mistakes{}
	separate.env.mistakes = separate.mistakes
	return &separate
}

func (r *resolver) isDatabaseDescribed(table *Table) bool {
	if table.Server.Driver == "sqlite" {
		_, err := os.Stat(table.Server.Database)
		return err == nil
	}
	return r.env.first("DB_URL", "DATABASE_URL", "DB_HOST", "DB_SOCKET").stated()
}

// listOwnPrefixes returns the prefixes that the application may use, without discovering any.
func (r *Redis) listOwnPrefixes() []string {
	if r.PrefixesCertain {
		return r.Prefixes
	}
	return appendMissing(slices.Clone(r.Prefixes), r.Candidates...)
}

// appendMissing appends each item that list does not hold yet.
func appendMissing(list []string, items ...string) []string {
	present := map[string]bool{}
	for _, item := range list {
		present[item] = true
	}
	for _, item := range items {
		if !present[item] {
			present[item] = true
			list = append(list, item)
		}
	}
	return list
}

// unsupportedConnection matches the connection names that packages for other brokers install.
var unsupportedConnection = regexp.MustCompile(`(?i)rabbit|amqp|kafka|pubsub|cloudtasks|mongo|azure|stomp|^nats`)

func (r *resolver) laravelName(driver queue.Driver) string {
	name := r.defaultConnection().text()
	if isDriver(name) || storesNothing(name) || name == "failover" || unsupportedConnection.MatchString(name) && r.driver.text() == "" {
		name = ""
	}
	return cmp.Or(r.laravel.connection.text(), name, string(driver))
}
