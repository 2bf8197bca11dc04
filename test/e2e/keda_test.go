package e2e

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

func read(t *testing.T, trigger *kedaenv.Trigger) kedaenv.Reading {
	t.Helper()
	reading, err := trigger.Read()
	require.NoError(t, err)
	return reading
}

func TestKEDASleepsAtZeroAndIsWokenByAPush(t *testing.T) {
	t.Parallel()
	_, app, exporter := startStack(t)
	trigger := kedaenv.Dial(t, exporter.KEDAAddr).Trigger("worker", "queues", "high,default", "workersPerReplica", "4")
	confirmLocation(app, exporter)
	assert.Equal(t, kedaenv.Reading{Target: 4}, read(t, trigger), "an empty queue is a true 0")
	stream := trigger.Watch()
	untilSampled(exporter)
	assert.Empty(t, stream.Events)

	app.Dispatch(testenv.Batch{Count: 1})
	stream.Wake()
	assert.Equal(t, kedaenv.Reading{Value: 1, Target: 4, Active: true}, read(t, trigger))

	testenv.Run(t, app.Artisan("queue:work", "--stop-when-empty", "--sleep=0"))
	trigger.UntilAsleep()
	untilSampled(exporter)
	assert.Empty(t, stream.Events, "false is never streamed")

	app.Dispatch(testenv.Batch{Count: 1, Queue: "high"})
	stream.Wake()

	require.NoError(t, exporter.Stop())
	assert.Equal(t, io.EOF, stream.Next().Err, "a clean end resets KEDA's backoff")
}

func TestKEDAIsWokenByADelayedJobFallingDue(t *testing.T) {
	t.Parallel()
	redis, app, exporter := startStack(t)
	keda := kedaenv.Dial(t, exporter.KEDAAddr)
	trigger := keda.Trigger("worker", "startupTime", "0s")
	stream := trigger.Watch()

	app.Dispatch(testenv.Batch{Count: 1, Delay: 30 * time.Minute})
	exporter.UntilMetric(1, "laravel_queue_jobs", "state", "delayed")
	assert.False(t, read(t, trigger).Active)
	assert.True(t, read(t, keda.Trigger("slow-starter", "startupTime", "1h")).Active)

	app.Dispatch(testenv.Batch{Count: 1, Delay: 4 * time.Second})
	queue := redis.Queue("default")
	due := time.Unix(int64(redis.Client.ZRangeWithScores(t.Context(), queue.Key+":delayed", 0, 0).Val()[0].Score), 0)
	assert.WithinRange(t, stream.Wake(), due.Add(-time.Second), time.Now())
	assert.Equal(t, kedaenv.Reading{Value: 1, Target: 1, Active: true}, read(t, trigger))
	assert.EqualValues(t, 0, redis.Do("LLEN", queue.Key), "a scaler that reads the list would sleep on")
}

func TestKEDAIsHeldByAnOutage(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*testenv.Redis) }{
		"down": {func(r *testenv.Redis) { r.Do("SAVE"); r.Kill() }, (*testenv.Redis).Restart},
		"hung": {func(r *testenv.Redis) { r.Freeze() }, func(r *testenv.Redis) { r.Thaw() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis, app, exporter := startStack(t)
			trigger := kedaenv.Dial(t, exporter.KEDAAddr).Trigger("worker", "metric", "jobs", "target", "10")
			stream := trigger.Watch()
			app.Dispatch(testenv.Batch{Count: 45})
			stream.Wake()
			busy := trigger.Until("45 jobs", func(r kedaenv.Reading) bool { return r.Value == 45 })
			assert.Equal(t, 5, busy.Replicas())

			// Every reading is the truth or an error that leaves KEDA its fallback.
			poll := func() error {
				reading, err := trigger.Read()
				if err == nil {
					require.Equal(t, busy, reading)
				} else {
					require.Equal(t, codes.Unavailable, status.Code(err), err)
					require.Equal(t, busy.Target, reading.Target, "the spec is still answered")
				}
				return err
			}
			outage.begin(redis)
			exporter.Until("an error", func() error {
				if poll() == nil {
					return errors.New("got a reading")
				}
				return nil
			})
			outage.end(redis)
			exporter.Until("a reading", poll)
			stream.Wake()
		})
	}
}

func TestKEDAIsToldOfAMistypedKey(t *testing.T) {
	t.Parallel()
	_, _, exporter := startStack(t)
	_, err := kedaenv.Dial(t, exporter.KEDAAddr).Trigger("worker", "queue", "mail").Read()
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	assert.ErrorContains(t, err, `unknown setting "queue" (did you mean "queues"?)`)
	require.NoError(t, exporter.Stop())
	assert.Contains(t, exporter.Output(), "Refused a KEDA trigger")
}
