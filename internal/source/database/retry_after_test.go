package database_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func (f *fixture) observeAfter(elapsed time.Duration) []queue.Observation {
	f.t.Helper()
	f.clock.Advance(elapsed)
	sample, err := f.try()
	require.NoError(f.t, err)
	return sample.Queues
}

func (f *fixture) reserveRow(id int) {
	f.Do("UPDATE jobs SET reserved_at = ?, attempts = attempts + 1 WHERE id = ?", f.Now().Unix(), id)
}

func TestEachQueueHasItsConnectionsRetryAfter(t *testing.T) {
	f := newFixture(t)
	f.open(database.Options{Server: f.Reader, RetryAfter: queue.RetryAfterSettings{Connections: []queue.LaravelConnection{
		{Name: "database", DefaultQueue: "a", RetryAfter: time.Minute, Certain: true},
		{Name: "long", DefaultQueue: "b", RetryAfter: time.Hour, Certain: true},
	}}})
	for _, name := range []string{"a", "b", "unnamed"} {
		f.Queue(name).Push(1, testenv.Job{})
		f.Queue(name).Pop()
	}
	queues := f.observeAfter(10 * time.Minute)
	assert.Equal(t, queue.Counts{Expired: 1}, queues[0].Counts)
	assert.Zero(t, queues[0].PossiblyRunning)
	assert.Equal(t, queue.Counts{Reserved: 1}, queues[1].Counts)
	assert.Equal(t, queue.Counts{Reserved: 1}, queues[2].Counts, "the longest applies")
}

func TestRetryAfterIsLearnedFromWhatWorkersTake(t *testing.T) {
	f := newFixture(t)
	f.Queue("default").Push(2, testenv.Job{})
	f.reserveRow(1)
	o := f.observeAfter(200 * time.Second)[0]
	assert.Equal(t, queue.Counts{Pending: 1, Expired: 1}, o.Counts)
	assert.EqualValues(t, 1, o.PossiblyRunning)

	f.reserveRow(2)
	assert.Equal(t, queue.Counts{Reserved: 2}, f.observeAfter(time.Minute)[0].Counts, "a worker skipped row 1")

	f.Do("DELETE FROM jobs WHERE id = 2")
	f.observeAfter(30 * time.Second)
	f.reserveRow(1)
	assert.Equal(t, queue.Counts{Reserved: 1}, f.observeAfter(250 * time.Second)[0].Counts)
	o = f.observeAfter(time.Minute)[0]
	assert.Equal(t, queue.Counts{Expired: 1}, o.Counts, "it is older than when it was last taken again")
	assert.Zero(t, o.PossiblyRunning)
}
