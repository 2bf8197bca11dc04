package collector

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

func tenants(n int) []*queue.State {
	queues := make([]*queue.State, n)
	for i := range queues {
		queues[i] = busyQueue(fmt.Sprintf("tenant.%d.tasks", i))
	}
	return queues
}

func TestRollUpKeepsTotalsAndNamedQueues(t *testing.T) {
	queues := tenants(50)
	queues[48].Counts = queue.Counts{}
	queues[49].Oldest.Since, queues[49].Target, queues[49].Stalled = noon.Add(-time.Hour), 5*time.Second, true
	queues[0].ID = queue.ID{Name: RolledUpQueue}
	m := &fixedMonitor{snapshots: []*queue.Snapshot{redisWith(queues...)}, pools: []monitor.Report{
		{Name: "all", Pool: pool.Pool{Queues: []string{"tenant.*"}}, Queues: queues},
		{Name: "one", Pool: pool.Pool{Queues: []string{"tenant.48.tasks"}}, Queues: queues[48:49]},
	}}
	whole, capped := metricsOf(t, New(Options{Monitor: m})), metricsOf(t, New(Options{Monitor: m, MaxQueues: 10}))

	assert.Len(t, capped.Select("laravel_queue_workers"), 11)
	assert.Len(t, capped.Select("laravel_queue_workers", "queue", "tenant.48.tasks"), 1)
	assert.Equal(t, 40.0, valueOf(t, capped, "laravel_queue_exporter_rolled_up_queues"))
	for _, name := range []string{
		"jobs", "backlog_seconds", "job_backlog_seconds", "workers", "workers_needed",
		"jobs_enqueued_total", "jobs_finished_total", "jobs_released_total", "jobs_failed_total", "reservations_expired_total",
	} {
		assert.Equal(t, valueOf(t, whole, "laravel_queue_"+name), valueOf(t, capped, "laravel_queue_"+name), name)
	}
	assert.Equal(t, 3600.0, valueOf(t, capped, "laravel_queue_oldest_job_age_seconds", "queue", RolledUpQueue))
	assert.Equal(t, 5.0, valueOf(t, capped, "laravel_queue_target_wait_seconds", "queue", RolledUpQueue))
	assert.Equal(t, 1.0, valueOf(t, capped, "laravel_queue_condition", "queue", RolledUpQueue, "condition", "stalled"))
}

func TestQueuesKeepTheirSeriesUntilOneWithWorkNeedsThem(t *testing.T) {
	queues := tenants(3)
	c := New(Options{Monitor: &fixedMonitor{snapshots: []*queue.Snapshot{redisWith(queues...)}}, MaxQueues: 1})
	for _, step := range []struct {
		pending [3]int64
		shown   int
	}{{[3]int64{0, 0, 1}, 2}, {[3]int64{9, 0, 1}, 2}, {[3]int64{0, 0, 0}, 2}, {[3]int64{0, 1, 0}, 1}} {
		for i, q := range queues {
			q.Counts = queue.Counts{Pending: step.pending[i]}
		}
		assert.Len(t, metricsOf(t, c).Select("laravel_queue_workers", "queue", queues[step.shown].ID.Name), 1, step)
	}
}

func TestRolledUpCounterGrowsByWhatItsQueuesDid(t *testing.T) {
	const finished = "laravel_queue_jobs_finished_total"
	random := rand.New(rand.NewPCG(1, 2))
	queues := tenants(12)
	c := New(Options{Monitor: &fixedMonitor{snapshots: []*queue.Snapshot{redisWith(queues...)}}, MaxQueues: 4})
	last := valueOf(t, metricsOf(t, c), finished, "queue", RolledUpQueue)
	for range 30 {
		did := map[string]float64{}
		for _, q := range queues {
			q.Counts = queue.Counts{Pending: random.Int64N(2)}
			did[q.ID.Name] = float64(random.IntN(10))
			q.Throughput.Finished += did[q.ID.Name]
		}
		metrics := metricsOf(t, c)
		for name, jobs := range did {
			if len(metrics.Select(finished, "queue", name)) == 0 {
				last += jobs
			}
		}
		require.Equal(t, last, valueOf(t, metrics, finished, "queue", RolledUpQueue))
	}
}

func TestPausedQueueDoesNotMakeTheRollUpLate(t *testing.T) {
	queues := tenants(4)
	paused := queues[1]
	paused.Pause = queue.Paused
	paused.Oldest.Since = noon.Add(-time.Hour)
	paused.Target = time.Second
	paused.Wait = 900
	paused.Load.DownstreamLimited = true
	for _, other := range queues[2:] {
		other.Oldest.Since = noon.Add(-3 * time.Second)
		other.Wait = 4
		other.Load.DownstreamLimited = false
	}
	metrics := metricsOf(t, New(Options{Monitor: &fixedMonitor{snapshots: []*queue.Snapshot{redisWith(queues...)}}, MaxQueues: 1}))

	for name, expected := range map[string]float64{"oldest_job_age_seconds": 3, "wait_seconds": 4, "target_wait_seconds": 60, "jobs": float64(3 * paused.Size())} {
		assert.Equal(t, expected, valueOf(t, metrics, "laravel_queue_"+name, "queue", RolledUpQueue), name)
	}
	assert.Zero(t, valueOf(t, metrics, "laravel_queue_condition", "queue", RolledUpQueue, "condition", "downstream_limited"))
}
