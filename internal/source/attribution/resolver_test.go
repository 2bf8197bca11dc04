package attribution_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
)

var (
	start         = time.Unix(1_800_000_000, 0)
	fromVariables = attribution.Options{
		Driver: queue.Redis, Connections: []queue.LaravelConnection{{Name: "redis"}}, Aliases: []string{"failover"}, OtherConnections: []string{"redis-eu"},
	}
	fromCache = attribution.Options{Driver: queue.Redis, Connections: []queue.LaravelConnection{
		{Name: "fast", Certain: true},
		{Name: "copy", Certain: true, Queues: []string{"shared"}},
		{Name: "slow", Certain: true, DefaultQueue: "video", Queues: []string{"shared"}},
	}}
)

func TestResolvePause(t *testing.T) {
	for _, c := range []struct {
		opts     attribution.Options
		queue    string
		pausedOn []string
		expected queue.Pause
	}{
		{fromVariables, "default", []string{"redis"}, queue.Paused},
		{fromVariables, "default", []string{"failover"}, queue.Paused},
		{fromVariables, "default", []string{"redis-long"}, queue.PauseUnknown},
		{fromVariables, "reports", []string{"redis-long"}, queue.Paused},
		{fromVariables, "reports", []string{"archive"}, queue.PauseUnknown},
		{fromVariables, "reports", []string{"redis-eu", "sqs-fifo", "db_long", "rabbitmq"}, queue.NotPaused},
		{fromCache, "default", []string{"fast"}, queue.Paused},
		{fromCache, "default", []string{"copy"}, queue.PauseUnknown},
		{fromCache, "video", []string{"slow"}, queue.Paused},
		{fromCache, "video", []string{"fast"}, queue.PauseUnknown},
		{fromCache, "shared", []string{"slow"}, queue.PauseUnknown},
		{fromCache, "shared", []string{"slow", "copy"}, queue.Paused},
		{fromCache, "reports", []string{"slow"}, queue.Paused},
		{fromCache, "reports", []string{"redis-long"}, queue.NotPaused},
	} {
		assert.Equal(t, c.expected, attribution.New(c.opts).ResolvePause(queue.ID{Name: c.queue}, c.pausedOn), "%s on %s", c.queue, c.pausedOn)
	}
}

func TestSupervisorConnectionIsRememberedAtZeroWorkers(t *testing.T) {
	r := attribution.New(fromVariables)
	id := queue.ID{Name: "default"}
	supervisor := queue.Supervisor{Connection: "archive", Force: true, Crews: []queue.Crew{{Queues: []string{id.Name}}}}
	r.Observe(start, &source.Sample{Horizon: []queue.Horizon{{Tied: true, Supervisors: []queue.Supervisor{supervisor}}}})
	r.Observe(start.Add(time.Hour), new(source.Sample))

	assert.Equal(t, queue.Paused, r.ResolvePause(id, []string{"archive"}))
	assert.Equal(t, queue.NotPaused, r.ResolvePause(id, []string{"redis", "failover"}))
	assert.True(t, r.ClaimFailure(id, "archive"))
	assert.True(t, r.IgnoresMaintenance(id))
}

func TestClaimFailure(t *testing.T) {
	for _, c := range []struct {
		queue, connection  string
		isActive, expected bool
	}{
		{"default", "redis", false, true},
		{"default", "failover", false, true},
		{"default", "redis-long", false, false},
		{"default", "redis-long", true, true},
		{"default", "archive", true, false},
		{"reports", "redis-long", false, true},
		{"reports", "archive", false, false},
		{"reports", "archive", true, true},
		{"reports", "redis-eu", true, false},
		{"reports", "database", true, false},
	} {
		r := attribution.New(fromVariables)
		o := queue.Observation{ID: queue.ID{Name: c.queue}}
		if c.isActive {
			o.Flow.Ended = 1
		}
		r.Observe(start, &source.Sample{Queues: []queue.Observation{o}})
		assert.Equal(t, c.expected, r.ClaimFailure(o.ID, c.connection), "%+v", c)
		if c.queue == "reports" && c.isActive {
			assert.Equal(t, c.expected, r.ResolvePause(o.ID, []string{c.connection}) == queue.Paused, "%+v", c)
		}
	}
}

func TestOwnershipDoesNotDependOnTheQueuesInASample(t *testing.T) {
	const own, other, custom = "shop-database-", "blog-database-", "custom:"
	for _, c := range []struct {
		storePrefixes     []string
		prefix            string
		isAssumed         bool
		isOwned, isLikely bool
	}{
		{[]string{own, other}, own, false, true, true},
		{[]string{own, other}, other, false, false, false},
		{[]string{own, other}, own, true, false, false},
		{[]string{other}, other, false, false, false},
		{[]string{other}, other, true, false, true},
		{[]string{custom}, custom, false, false, true},
	} {
		r := attribution.New(attribution.Options{Prefixes: []string{own}, PrefixesAssumed: c.isAssumed})
		id := queue.ID{Prefix: c.prefix, Name: "default"}
		r.Observe(start, &source.Sample{Prefixes: c.storePrefixes, Queues: []queue.Observation{{ID: id}}})
		assert.Equal(t, c.isOwned, r.OwnsQueue(id), "%+v", c)
		assert.Equal(t, c.isLikely, r.MayOwnQueue(id), "%+v", c)
	}
}
