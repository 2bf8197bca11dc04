package horizon_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestLargeRecordsEvictNoKey(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		displayNameBytes, dataBytes int
		freeBytes                   int64
	}{
		"display names": {displayNameBytes: 200_000, freeBytes: 3_000_000},
		"payloads":      {displayNameBytes: 10, dataBytes: 900_000, freeBytes: 500_000},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			_, q := w.stock(1)
			q.Push(1, quick)
			w.start()
			q.Delete(q.Pop())
			q.DisplayName = func() string { return strings.Repeat("n", c.displayNameBytes) }
			w.work(time.Second)
			const jobCount = 30
			for range jobCount {
				q.Push(1, testenv.Job{Padding: c.dataBytes})
				q.Delete(q.Pop())
			}
			w.redis.LimitFreeMemory(c.freeBytes)

			w.run(2)
			assert.Zero(t, w.redis.GetInfoNumber("stats", "evicted_keys"))
			w.expect(jobCount+1, "jobs_finished_total")
		})
	}
}
