package database_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/pause"
)

func (f *fixture) annotate(a source.Annotator, queues ...queue.Observation) (*source.Sample, error) {
	sample := &source.Sample{Prefixes: []string{"app-"}, Queues: queues}
	return sample, a.Annotate(f.t.Context(), f.clock.Advance(time.Minute/2), sample)
}

func newResolver(driver queue.Driver) *attribution.Resolver {
	return attribution.New(attribution.Options{Driver: driver, Connections: []queue.LaravelConnection{{Name: string(driver)}}})
}

func (f *fixture) newPauseAnnotator(cachePrefixes ...string) source.Annotator {
	store, err := database.NewCacheStore(f.Reader, "")
	require.NoError(f.t, err)
	return pause.New(pause.Options{Store: store, Resolver: newResolver(queue.Redis), CachePrefixes: cachePrefixes})
}

func named(name string) queue.Observation {
	return queue.Observation{ID: queue.ID{Prefix: "app-", Name: name}}
}

func TestFailuresAreCountedOnce(t *testing.T) {
	f := newFixture(t)
	annotator, err := database.NewFailed(database.FailedOptions{Server: f.Reader, Resolver: newResolver("redis")})
	require.NoError(t, err)
	defer annotator.Close()
	fail := func(n int) { f.Fail(n, "redis", "default") }
	for _, step := range []struct {
		name string
		do   func()
		want float64
	}{
		{"before our start", func() { fail(100) }, 0},
		{"new", func() { fail(3) }, 3},
		{"none", func() {}, 0},
		{"of others", func() { f.Fail(2, "sqs", "default"); f.Fail(2, "redis", "mail") }, 0},
		{"with a hash tag", func() { f.Fail(2, "redis", "{default}") }, 2},
		{"more than a page", func() { fail(600) }, 600},
		{"the newest retried", func() { f.Do("DELETE FROM failed_jobs WHERE id > 650") }, 0},
		{"the oldest pruned", func() { f.Do("DELETE FROM failed_jobs WHERE id < 50"); fail(1) }, 1},
		{"truncated", func() { f.Do("DELETE FROM failed_jobs; DELETE FROM sqlite_sequence"); fail(40) }, 40},
		{"flushed", func() { f.Do("DELETE FROM failed_jobs") }, 0},
		{"after a flush", func() { fail(2) }, 2},
	} {
		step.do()
		sample, err := f.annotate(annotator, named("default"))
		require.NoError(t, err)
		assert.True(t, sample.Queues[0].FailedKnown)
		assert.InDelta(t, step.want, sample.Queues[0].Failed, 0, step.name)
	}
}

func TestFailuresWaitForAQueueThatWasNeverSeen(t *testing.T) {
	f := newFixture(t)
	annotator, err := database.NewFailed(database.FailedOptions{Server: f.Reader, Resolver: newResolver("redis")})
	require.NoError(t, err)
	defer annotator.Close()
	_, err = f.annotate(annotator)
	require.NoError(t, err)

	f.Fail(2, "redis", "quick")
	sample, err := f.annotate(annotator)
	require.NoError(t, err)
	assert.Equal(t, []source.Want{{Name: "quick", Prefix: "app-", Pinned: true, Known: true}}, sample.Hints)
	sample, err = f.annotate(annotator, named("quick"))
	require.NoError(t, err)
	assert.InDelta(t, 2, sample.Queues[0].Failed, 0)

	f.Do("DROP TABLE failed_jobs")
	sample, err = f.annotate(annotator, named("quick"))
	require.ErrorIs(t, err, database.ErrNoTable)
	assert.False(t, sample.Queues[0].FailedKnown)
}

func TestPauses(t *testing.T) {
	f := newFixture(t)
	annotator := f.newPauseAnnotator("", "app-cache-")
	defer annotator.Close()
	read := func() (states []queue.Pause, err error) {
		byHorizon := named("horizon")
		byHorizon.Pause = queue.Paused
		sample, err := f.annotate(annotator, named("mail"), named("timed"), named("default"), byHorizon)
		for _, o := range sample.Queues {
			states = append(states, o.Pause)
		}
		return states, err
	}
	expect := func(want ...queue.Pause) {
		t.Helper()
		states, err := read()
		require.NoError(t, err)
		assert.Equal(t, want, states)
	}

	f.Cache("app-cache-"+pause.QueueKey("redis", "mail"), time.Hour)
	f.Cache("app-cache-"+pause.QueueKey("redis", "timed"), 45*time.Second)
	f.Cache("app-cache-"+pause.QueueKey("sqs", "default"), time.Hour)
	f.Cache("other-cache-"+pause.AllKey, time.Hour)
	expect(queue.Paused, queue.Paused, queue.NotPaused, queue.Paused)
	expect(queue.Paused, queue.NotPaused, queue.NotPaused, queue.Paused)
	f.Cache(pause.AllKey, time.Hour)
	expect(queue.Paused, queue.Paused, queue.Paused, queue.Paused)

	f.Do("DROP TABLE cache")
	states, err := read()
	require.ErrorIs(t, err, database.ErrNoTable)
	assert.Equal(t, []queue.Pause{queue.PauseUnknown, queue.PauseUnknown, queue.PauseUnknown, queue.Paused}, states)
}

func TestPausesOfManyQueuesShowAtOnce(t *testing.T) {
	f := newFixture(t)
	annotator := f.newPauseAnnotator("", "app-cache-")
	defer annotator.Close()
	read := func() map[queue.Pause]int {
		queues := make([]queue.Observation, 1200)
		for i := range queues {
			queues[i] = named(strconv.Itoa(i))
		}
		sample, err := f.annotate(annotator, queues...)
		require.NoError(t, err)
		states := map[queue.Pause]int{}
		for _, o := range sample.Queues {
			states[o.Pause]++
		}
		return states
	}
	for i := range 100 {
		f.Cache(pause.QueueKey("redis", strconv.Itoa(12*i)), time.Hour)
	}
	assert.Equal(t, map[queue.Pause]int{queue.Paused: 100, queue.NotPaused: 1100}, read())
	f.Do("DELETE FROM cache")
	assert.Equal(t, map[queue.Pause]int{queue.NotPaused: 1200}, read())
}
