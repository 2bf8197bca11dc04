package redis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// In these tests a scan runs only when the test says so, as if the database had too many keys for a quick one.

func (r *rig) requireUnknown(expectedText string, settings ...string) {
	r.t.Helper()
	_, err := r.try(settings...)
	require.ErrorIs(r.t, err, monitor.ErrUnknown)
	require.ErrorContains(r.t, err, expectedText)
}

// writeCacheKeys writes keys that are no queue's, one command each.
func (r *rig) writeCacheKeys(keyCount int) {
	pipe := r.Client.Pipeline()
	for i := range keyCount {
		pipe.Set(r.t.Context(), fmt.Sprint("cache:", i), 1, 0)
	}
	_, err := pipe.Exec(r.t.Context())
	require.NoError(r.t, err)
}

func TestGlobIsUnknownUntilAScanCoversANotificationGap(t *testing.T) {
	r := newRig(t)
	r.queue("default").Later(1, time.Hour, job)
	r.start()
	require.False(t, r.ask("queues", "tenant.*").Active)
	require.False(t, r.ask("queues", "mail", "prefix", testenv.Prefix).Active)

	r.Do("client", "kill", "type", "pubsub")
	r.Do("client", "kill", "type", "normal", "skipme", "yes")
	r.queue("tenant.1").Push(500, job)
	r.queue("mail").Push(1, job)
	r.queueUnder("unheard_of_", "reports").Push(1, job)
	r.run(1)
	assert.True(t, r.ask("queues", "mail", "prefix", testenv.Prefix).Active, "a name is looked up at once")
	assert.False(t, r.ask("queues", "absent", "prefix", testenv.Prefix).Active)
	for range 3 {
		r.requireUnknown("has not covered the gap", "queues", "tenant.*")
		r.requireUnknown("has not covered the gap", "queues", "def*")
		r.requireUnknown("has not covered the gap", "queues", "reports")
		r.run(10)
	}

	r.scan()
	r.run(1)
	assert.True(t, r.ask("queues", "tenant.*").Active)
	assert.True(t, r.ask("queues", "reports").Active)
	r.run(30)
	assert.False(t, r.ask("queues", "other.*").Active)
}

func TestGlobIsUnknownWhileScansAreTooSlowToReplaceTracking(t *testing.T) {
	r := newRig(t)
	r.opts.NoTracking = true
	r.queue("default").Later(1, time.Hour, job)
	r.start()
	require.False(t, r.ask("queues", "tenant.*").Active)
	r.run(16)
	r.requireUnknown("name the pool's queues", "queues", "tenant.*")
	assert.False(t, r.ask("queues", "mail").Active)
	r.scan()
	r.run(1)
	assert.False(t, r.ask("queues", "tenant.*").Active)
}

func TestQueueUnderANewPrefixIsAnnounced(t *testing.T) {
	r := newRig(t)
	r.queue("default").Push(1, job)
	r.start().run(2)
	r.queueUnder("unheard_of_", "mail").Push(500, job)
	r.run(1)
	assert.EqualValues(t, 500, r.sizes()["unheard_of_|mail"])
}

func TestTrackingNarrowsToKnownPrefixesWhileTheCacheIsBusy(t *testing.T) {
	r := newRig(t)
	r.queue("default").Later(1, time.Hour, job)
	r.start()
	trackedPrefixCount := func() string { return r.Info("stats")["tracking_total_prefixes"] }
	require.Equal(t, "1", trackedPrefixCount())

	r.writeCacheKeys(6000)
	r.run(2)
	assert.NotEqual(t, "1", trackedPrefixCount())
	r.requireUnknown("has not covered the gap", "queues", "mail")

	r.run(40)
	assert.Equal(t, "1", trackedPrefixCount())
}

func TestSwappedDatabaseIsReadAgain(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"default", "mail"} {
		testenv.NewQueue(t, r.DB(3), testenv.Prefix, name).Push(500, job)
	}
	r.queue("default").Push(1, job)
	r.start()
	r.queue("default").Clear()
	r.run(2)

	r.Do("swapdb", 0, 3)
	r.run(6)
	assert.EqualValues(t, 500, r.sizes()[testenv.Prefix+"|default"])
	r.requireUnknown("has not covered the gap", "queues", "m*")
	r.scan()
	r.run(1)
	assert.EqualValues(t, 500, r.sizes()[testenv.Prefix+"|mail"])
}
