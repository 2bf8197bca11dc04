package main

import (
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

// store is a place to keep the queue, with the errors that are allowed there.
type store struct {
	start func(t testenv.T) site
	targets
}

// site is a running store. The application's variables also configure the exporter.
type site struct {
	app   *testenv.App
	flags []string // for the exporter
	// startWorkers returns a function that stops them, each after its job.
	startWorkers func(n int) (stop func())
}

type targets struct {
	finished, runtime, backlog float64 // relative
	age                        float64 // seconds
	// earlierJobs says that the age must also hold for jobs that became runnable before the exporter started.
	earlierJobs bool
	// needsBacklog says that with no backlog the store may leave a figure out.
	needsBacklog bool
}

var (
	withHorizon    = targets{finished: 0.01, runtime: 0.05, backlog: 0.10, age: 1, earlierJobs: true}
	withoutHorizon = targets{finished: 0.05, runtime: 0.20, backlog: 0.25, age: 2}
	inADatabase    = targets{finished: 0.05, runtime: 0.20, backlog: 0.25, age: 2, needsBacklog: true}
)

var stores = map[string]store{
	"redis":    {newRedisSite, withoutHorizon},
	"horizon":  {horizonSite, withHorizon},
	"database": {newDatabaseSite, inADatabase},
}

func newRedisSite(t testenv.T) site {
	server := testenv.StartRedis(t)
	return plainSite(server.App(), "--redis.url="+server.URL())
}

func newDatabaseSite(t testenv.T) site {
	database := sqlenv.StartMariaDB(t).NewDatabase(t)
	return plainSite(database.App(), "--database.url="+database.URL())
}

// plainSite takes the flag that states the store's address, without which an unused store is unknown.
func plainSite(app *testenv.App, addressFlag string) site {
	return site{app: app, flags: []string{addressFlag}, startWorkers: func(n int) func() {
		workers := app.StartWorkers(n)
		return func() {
			for _, worker := range workers {
				_ = worker.Stop()
			}
		}
	}}
}

// horizonSite has the application make Horizon's writes for each job, and beats as its master would.
func horizonSite(t testenv.T) site {
	server := testenv.StartRedis(t)
	s := plainSite(server.App("HORIZON_PREFIX="+testenv.HorizonPrefix), "--redis.url="+server.URL())
	startWorkers := s.startWorkers
	s.startWorkers = func(n int) func() {
		horizon := server.Horizon()
		master := testenv.Master{Name: "host-abcd", Supervisors: []testenv.Supervisor{{Processes: map[string]int{"default": n}}}}
		stopBeating, stopWorkers := horizon.KeepBeating(t, master), startWorkers(n)
		return func() {
			stopBeating()
			horizon.Terminate(master)
			stopWorkers()
		}
	}
	return s
}
