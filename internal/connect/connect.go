// Package connect builds each configured connection's source and annotators.
// Nothing connects to a store until it is first read.
package connect

import (
	"cmp"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/beanstalkd"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/sqs"
)

// Connections builds every configured connection, in the same order.
func Connections(cfg *config.Config, logger *slog.Logger) ([]monitor.Connection, error) {
	return NewCache(logger).Build(cfg)
}

// Cache keeps the connections of the last configuration, so that a reload leaves the unchanged ones running.
type Cache struct {
	logger      *slog.Logger
	settings    []storeSettings
	connections []monitor.Connection
}

// NewCache returns an empty cache.
func NewCache(logger *slog.Logger) *Cache { return &Cache{logger: logger} }

// Build returns every configured connection, in the same order. It builds those that differ from the last call's.
func (c *Cache) Build(cfg *config.Config) ([]monitor.Connection, error) {
	var connections []monitor.Connection
	var allSettings []storeSettings
	for _, connection := range cfg.Connections {
		settings := newStoreSettings(connection, cfg)
		allSettings = append(allSettings, settings)
		index := slices.IndexFunc(c.settings, func(previous storeSettings) bool { return reflect.DeepEqual(previous, settings) })
		if index >= 0 {
			connections = append(connections, c.connections[index])
			continue
		}
		b := &builder{storeSettings: settings, logger: c.logger.With("connection", settings.Name)}
		built, err := b.build()
		if err != nil {
			return nil, fmt.Errorf("connection %q: %w", settings.Name, err)
		}
		connections = append(connections, built)
	}
	c.settings = allSettings
	c.connections = connections
	return connections, nil
}

// storeSettings is all that a connection is built from.
type storeSettings struct {
	config.Connection
	// otherConnections are the Laravel connection names of the other stores. Only a store without a cached configuration needs them.
	otherConnections []string
}

func newStoreSettings(connection config.Connection, cfg *config.Config) storeSettings {
	settings := storeSettings{Connection: connection}
	for _, other := range cfg.Connections {
		for _, laravel := range other.Laravel {
			if other.Name != connection.Name && !settings.isCached() {
				settings.otherConnections = append(settings.otherConnections, laravel.Name)
			}
		}
	}
	return settings
}

func (s *storeSettings) isCached() bool {
	return slices.ContainsFunc(s.Laravel, func(c queue.LaravelConnection) bool { return c.Certain })
}

type builder struct {
	storeSettings
	logger   *slog.Logger
	resolver *attribution.Resolver
	queues   *redisServer // nil for other drivers
}

func (b *builder) build() (monitor.Connection, error) {
	c := b.getSettings()
	var err error
	if c.Source, err = b.source(); err != nil {
		return c, err
	}
	b.resolver = b.newResolver()
	// Horizon's runs first, since the resolver learns from its supervisors.
	for _, build := range []func() (source.Annotator, error){b.horizon, b.buildMaintenanceAnnotator, b.buildPauseAnnotator, b.buildFailureAnnotator} {
		annotator, err := build()
		if err != nil {
			return c, err
		}
		if annotator != nil {
			c.Annotators = append(c.Annotators, annotator)
		}
	}
	if !b.Optional {
		for _, reason := range b.Unread {
			b.logger.Warn("A side store is left out", "reason", reason)
		}
	}
	return c, nil
}

// getSettings returns the monitor's connection without its source and annotators.
func (b *builder) getSettings() monitor.Connection {
	c := monitor.Connection{
		Name: b.Name, Driver: b.Driver, Interval: b.Interval, Namespaces: b.Namespaces, Target: b.Targets.For,
		Laravel: slices.Clone(b.Laravel), Aliases: b.Aliases, Default: b.Default, Optional: b.Optional,
		LocationInferred: !b.LocationCertain, Conflicts: b.Conflicts,
	}
	switch b.Driver {
	case queue.SQS:
		c.Interval = cmp.Or(c.Interval, sqs.DefaultInterval)
		for i := range c.Laravel {
			c.Laravel[i].DefaultQueue = b.sqsNames().QueueName(c.Laravel[i].DefaultQueue)
		}
	case queue.Redis:
		c.PrefixesInferred = !b.Redis.PrefixesCertain
		c.ApplicationPrefixes = b.getApplicationPrefixes()
	}
	return c
}

func (b *builder) source() (source.Source, error) {
	switch b.Driver {
	case queue.Database:
		return database.New(database.Options{Server: b.Database.Server, Table: b.Database.Name, RetryAfter: b.getRetryAfterSettings()})
	case queue.SQS:
		s := b.SQS
		return sqs.New(sqs.Options{
			Names: b.sqsNames(), Queues: s.Queues, Region: s.Region, Endpoint: s.Endpoint, Runtime: s.Runtime,
			AccessKeyID: string(s.AccessKeyID), SecretAccessKey: string(s.SecretAccessKey), SessionToken: string(s.SessionToken),
		})
	case queue.Beanstalkd:
		return beanstalkd.New(beanstalkd.Options{Address: b.Beanstalkd.Address, Runtime: b.Beanstalkd.Runtime})
	default:
		return b.redisSource()
	}
}

func (b *builder) getRetryAfterSettings() queue.RetryAfterSettings {
	return queue.RetryAfterSettings{Override: b.RetryAfter, Connections: b.Laravel}
}

func (b *builder) sqsNames() sqs.Names { return sqs.Names{Prefix: b.SQS.Prefix, Suffix: b.SQS.Suffix} }
