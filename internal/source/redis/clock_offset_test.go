package redis_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func newQueueWithClockOffset(r *rig, prefix, name string, offset time.Duration) *testenv.Queue {
	q := r.queueUnder(prefix, name)
	q.Now = func() time.Time { return r.clock.Now().Add(offset) }
	return q
}

func TestClockOffsetNeedsTwoJobsOfTheSamePrefix(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prefix   string
		jobCount int
		expected queue.Counts
	}{
		"one job under another prefix":   {"other_", 1, queue.Counts{Delayed: 300}},
		"many jobs under another prefix": {"other_", 20, queue.Counts{Delayed: 300}},
		"one job under the same prefix":  {testenv.Prefix, 1, queue.Counts{Delayed: 300}},
		"two jobs under the same prefix": {testenv.Prefix, 2, queue.Counts{Due: 300}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.opts.NoTracking = true
			r.queue("default").Later(300, 200*time.Second, job)
			future := newQueueWithClockOffset(r, c.prefix, "future", 240*time.Second)
			future.Push(c.jobCount, job)
			r.start().run(3)
			future.Pop() // The same job in the reserved set is no second job.
			r.run(3)
			assert.Equal(t, c.expected, r.state("default").Counts)
		})
	}
}

func TestClockOffsetExpiresWithoutNewJobs(t *testing.T) {
	r := newRig(t)
	future := newQueueWithClockOffset(r, testenv.Prefix, "future", 240*time.Second)
	future.Push(2, job)
	r.start()
	assert.Equal(t, 240*time.Second, r.snapshot().ClockLead)

	future.Clear()
	r.clock.Advance(10 * time.Minute)
	r.queue("default").Later(300, 200*time.Second, job)
	r.run(1)
	assert.Equal(t, queue.Counts{Delayed: 300}, r.state("default").Counts)
}

func TestOverdueJobsAreDatedWithTheClockOffset(t *testing.T) {
	r := newRig(t)
	r.opts.NoTracking = true
	const offset = 2 * time.Minute
	newQueueWithClockOffset(r, testenv.Prefix, "other", offset).Push(2, job)
	r.start()
	// Uneven due times, which only the probe can date.
	q := newQueueWithClockOffset(r, testenv.Prefix, "default", offset)
	q.Later(1, -50*time.Second, job)
	q.Later(9, -5*time.Second, job)
	r.scan()
	r.run(1)
	assert.InDelta(t, 51, r.age("default"), 0)

	q.Delete(q.Pop())
	r.run(1)
	assert.InDelta(t, 7, r.age("default"), 1)
}
