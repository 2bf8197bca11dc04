package collector

import (
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// perPool is a gauge over the pools whose demand is known.
func perPool(name string, labels []string, help string, collect func(p *monitor.Report, out *series)) family {
	return family{"laravel_queue_pool_" + name, gauge, labels, help, func(s *scrape, out *series) {
		for i := range s.pools {
			if s.pools[i].Err == nil {
				collect(&s.pools[i], out)
			}
		}
	}}
}

func poolFamilies() []family {
	return []family{
		{"laravel_queue_pool_up", gauge, []string{"pool"}, "1 while a pool's demand is known. At 0 its autoscaler gets errors.",
			func(s *scrape, out *series) {
				for i := range s.pools {
					out.add(bit(s.pools[i].Err == nil), s.pools[i].Name)
				}
			}},
		{"laravel_queue_pool_refused", gauge, []string{"pool"}, "1 while a pool is refused for its settings or its caller's namespace.",
			func(s *scrape, out *series) {
				for i := range s.pools {
					out.add(bit(monitor.IsRefusal(s.pools[i].Err)), s.pools[i].Name)
				}
			}},
		{"laravel_queue_pool_last_request_timestamp_seconds", gauge, []string{"pool"}, "When a caller last polled this replica. Absent for named pools.",
			func(s *scrape, out *series) {
				for i := range s.pools {
					if !s.pools[i].RequestedAt.IsZero() {
						out.add(float64(s.pools[i].RequestedAt.Unix()), s.pools[i].Name)
					}
				}
			}},
		perPool("workers", []string{"pool"}, "Workers seen on a pool's queues: a lower bound, since queues may share them.",
			func(p *monitor.Report, out *series) { out.add(float64(countWorkers(p.Queues)), p.Name) }),
		perPool("workers_needed", []string{"pool"}, "Workers that a named pool, or a recent caller, needs.",
			func(p *monitor.Report, out *series) { out.add(float64(p.Workers), p.Name) }),
		perPool("demand_workers", []string{"pool", "term"}, "The terms behind a pool's demand, in workers. They do not add up to it.",
			func(p *monitor.Report, out *series) {
				for _, term := range p.Terms {
					out.add(term.Workers, p.Name, term.Name)
				}
			}),
	}
}

// countWorkers counts no worker twice: running jobs add up across queues, and State.Workers does not.
func countWorkers(queues []*queue.State) int64 {
	var runningCount, maxWorkerCount int64
	for _, q := range queues {
		runningCount += q.Reserved
		maxWorkerCount = max(maxWorkerCount, int64(q.Workers))
	}
	return max(runningCount, maxWorkerCount)
}
