package config

import (
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

var allDrivers = []queue.Driver{queue.Redis, queue.Database, queue.SQS, queue.Beanstalkd}

func isDriver(name string) bool { return slices.Contains(allDrivers, queue.Driver(name)) }

func (r *resolver) defaultConnection() value { return r.env.first("QUEUE_CONNECTION", "QUEUE_DRIVER") }

// drivers returns the stores whose queues are to be watched.
func (r *resolver) drivers() []queue.Driver {
	if name := r.driver.text(); name != "" {
		if !isDriver(name) {
			r.add(r.driver.at, "got %.40q, want redis, database, sqs or beanstalkd", name)
			return nil
		}
		return []queue.Driver{queue.Driver(name)}
	}
	if name := r.laravel.connection.text(); isDriver(name) {
		return []queue.Driver{queue.Driver(name)}
	}
	addressed := r.addressed()
	if named := r.defaultConnection().text(); slices.Equal(addressed, []queue.Driver{queue.Database}) && isDriver(named) {
		// The database may be given only for its failed jobs, and leaving out the application's queues would report a false zero.
		return slices.Compact([]queue.Driver{queue.Driver(named), queue.Database})
	}
	if addressed != nil {
		return addressed
	}
	if named := first(r.laravel.connection, r.defaultConnection()); named.stated() {
		return r.driverOf(named)
	}

	hasDatabase := r.env.first("DB_CONNECTION", "DB_URL", "DB_HOST").stated()
	switch {
	case r.states("redis."):
		return []queue.Driver{queue.Redis}
	case r.env.root == "" && r.env.hasRedisVariable(): // A container may be given only some variables. The database is then optional.
		return []queue.Driver{queue.Redis}
	case !hasDatabase && (r.env.root == "" || r.env.hasRedisVariable()):
		return []queue.Driver{queue.Redis}
	case r.env.first("REDIS_URL", "REDIS_HOST").stated():
		// Watching the wrong one would report a false zero.
		r.add(place{name: "QUEUE_CONNECTION", file: r.env.path}, "not set, and both Redis and a database are; set it, or state the driver (--driver)")
		return nil
	}
	return []queue.Driver{queue.Database} // the default since Laravel 11
}

// addressed lists the stores that our own settings give an address for.
func (r *resolver) addressed() []queue.Driver {
	var drivers []queue.Driver
	if r.redis.url.stated() || r.redis.addresses.stated() {
		drivers = append(drivers, queue.Redis)
	}
	if r.database.url.stated() {
		drivers = append(drivers, queue.Database)
	}
	if first(r.sqs.prefix, r.sqs.queues, r.sqs.region, r.sqs.endpoint).stated() {
		drivers = append(drivers, queue.SQS)
	}
	if r.beanstalkd.address.text() != "" {
		drivers = append(drivers, queue.Beanstalkd)
	}
	return drivers
}

func storesNothing(connection string) bool {
	return slices.Contains([]string{"sync", "deferred", "background", "null"}, connection)
}

func (r *resolver) driverOf(connection value) []queue.Driver {
	switch name := connection.text(); {
	case isDriver(name):
		return []queue.Driver{queue.Driver(name)}
	case storesNothing(name):
		r.add(connection.at, "%q stores no jobs, so there is no queue to watch; if jobs are sent to another connection, state its driver (--driver)", name)
	case name == "failover":
		r.add(connection.at, "%q spreads jobs over other connections; state the driver of one (--driver), or list each in the config file", name)
	default:
		r.add(connection.at, "only config/queue.php knows the driver of connection %.40q; state it (--driver) as redis, database, sqs or beanstalkd", name)
	}
	return nil
}

// onlyDriver is drivers for an entry of the config file, which is one connection.
func (r *resolver) onlyDriver(name string) queue.Driver {
	if isDriver(name) && r.driver.text() == "" && !r.laravel.connection.stated() {
		return queue.Driver(name)
	}
	if !r.driver.stated() && !r.states("laravel.") && !r.states("redis.") && r.addressed() == nil {
		r.add(r.at, "names no store; give it laravel.path, or an address such as redis.url")
		return ""
	}
	drivers := r.drivers()
	if len(drivers) == 1 {
		return drivers[0]
	}
	if len(drivers) > 1 {
		r.add(r.at, "could mean %s or %s; say with driver which holds the queues", drivers[0], drivers[1])
	}
	return ""
}
