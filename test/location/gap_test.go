package location_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// A steady scan of this many keys takes minutes.
const cacheKeyCount = 500_000

func TestNewQueueBesideALargeCacheIsFoundOrUnknown(t *testing.T) {
	t.Parallel()
	for name, pushJobs := range map[string]func(*testing.T, *testenv.Redis){
		"during a burst of writes": func(t *testing.T, server *testenv.Redis) {
			for i := range 50_000 {
				require.NoError(t, server.Client.LPush(t.Context(), server.Queue("burst").Key+":notify", 1).Err())
				if i == 40_000 {
					server.Queue("tenant.1").Push(500, job)
				}
			}
		},
		"after CLIENT KILL": func(_ *testing.T, server *testenv.Redis) {
			server.Do("client", "kill", "type", "pubsub")
			server.Do("client", "kill", "type", "normal", "skipme", "yes")
			server.Queue("tenant.1").Push(500, job)
		},
		"under a new prefix": func(t *testing.T, server *testenv.Redis) {
			testenv.NewQueue(t, server.Client, "unheard_of_", "tenant.1").Push(500, job)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := testenv.StartRedis(t, "--enable-debug-command", "local")
			server.Do("debug", "populate", cacheKeyCount)
			server.Queue("default").Push(1, job)
			f := startExporter(t, "--redis.url="+server.URL())
			f.waitForJobs(0, "queues", "tenant.*")
			f.waitForSamples(1)

			pushJobs(t, server)
			f.waitForSamples(2)
			for _, queues := range []string{"tenant.*", "tenant.1"} {
				reading, err := f.newTrigger("queues", queues).Read()
				if err == nil {
					require.InDelta(t, 500, reading.Value, 0, queues)
				}
			}
		})
	}
}

func TestSwappedInJobsAreCountedWithinFifteenSamples(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	for _, name := range []string{"default", "tenant.1"} {
		server.Queue(name).Push(1, job)
		testenv.NewQueue(t, server.DB(5), testenv.Prefix, name).Push(500, job)
	}
	f := startExporter(t, "--redis.url="+server.URL())
	f.UntilMetric(2, "laravel_queue_jobs")
	server.Queue("default").Clear()
	server.Queue("tenant.1").Clear()
	f.waitForJobs(0, "queues", "tenant.*")
	getSampleCount := func(metrics testenv.Metrics) float64 {
		sampleCount, _ := metrics.Value("laravel_queue_exporter_samples_total")
		return sampleCount
	}
	before := getSampleCount(f.UntilMetric(0, "laravel_queue_jobs"))

	server.Do("swapdb", 0, 5)
	f.Until("the swapped jobs", func() error {
		metrics := f.Scrape()
		require.LessOrEqual(t, getSampleCount(metrics), before+15)
		if jobCount, _ := metrics.Value("laravel_queue_jobs"); jobCount != 1000 {
			return fmt.Errorf("got %g", jobCount)
		}
		return nil
	})
	f.waitForJobsWithoutZero(500, "queues", "tenant.*")
}
