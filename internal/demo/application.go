package demo

import (
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/sim"
)

// round is the seconds after which the traffic's shape repeats.
const round = 300

// crew is one pool of the simulated application.
type crew struct {
	sim.Workload
	queues []string
	pods   int // up from the start
}

// crews is a shop. Its pods start and its autoscaler reads faster than real ones, so that there is more to see.
func crews() []crew {
	setup := func(target float64, workersPerPod int) sim.Setup {
		return sim.Setup{Target: target, Startup: 5, WorkersPerPod: workersPerPod, MaxPods: 40, Window: 15, Poll: 5}
	}
	return []crew{
		{queues: []string{"high", "default"}, pods: 4, Name: "web", Duration: round, Setup: setup(30, 2), Streams: []sim.Stream{
			{Class: "ChargeCard", Runtime: 1.5, Rate: sim.Swell(1, 3, 0, round)},
			{Class: "SendWebhook", Queue: 1, Runtime: 0.3, Rate: sim.Swell(6, 20, 0, round), Bursts: []sim.Burst{{Over: 2, Jobs: 80}}},
			{Class: "ResizeImage", Queue: 1, Runtime: 4, Rate: sim.Swell(0.5, 3, 0, round), Bursts: []sim.Burst{{Over: 2, Jobs: 20}}},
		}},
		{queues: []string{"mail"}, pods: 2, Name: "mail", Duration: round, Setup: setup(60, 2), Streams: []sim.Stream{
			{Class: "SendReceipt", Runtime: 0.8, Rate: sim.Steady(2)},
			{Class: "SendReminder", Runtime: 0.8, Rate: sim.Steady(1), Delay: 45},
			{Class: "SendNewsletter", Runtime: 0.5, Bursts: []sim.Burst{{At: 60, Over: 5, Jobs: 1200}}},
		}},
		{queues: []string{"imports"}, pods: 1, Name: "imports", Duration: round, Setup: setup(60, 4), Streams: []sim.Stream{
			{Class: "ImportProducts", Runtime: 2, Bursts: []sim.Burst{{Over: 3, Jobs: 500}}},
			{Class: "BuildReport", Runtime: 25, Bursts: []sim.Burst{{At: 110, Over: 5, Jobs: 20}}},
		}},
	}
}

func (c crew) pool() pool.Pool {
	p := c.Setup.Pool()
	p.Name, p.Queues, p.Prefix, p.Pinned = c.Name, c.queues, Prefix, true
	return p
}

// Pools returns the application's pools, by name.
func Pools() map[string]pool.Pool {
	pools := map[string]pool.Pool{}
	for _, c := range crews() {
		pools[c.Name] = c.pool()
	}
	return pools
}

// Target is the target wait of one of the application's queues.
func Target(queueName string) time.Duration {
	for _, c := range crews() {
		if slices.Contains(c.queues, queueName) {
			return c.pool().TargetWait
		}
	}
	return pool.DefaultTargetWait
}
