package main

import (
	"fmt"
	"time"
)

func measureLoad(r *report) {
	// Sites that leave the machine mostly idle run side by side.
	for _, group := range [][]shape{
		{
			{name: "10 queues", queues: 10, jobs: 1000, rate: 300},
			{name: "1,000 queues", queues: 1000, jobs: 100, rate: 300},
			{name: "1,000 queues, no tracking", queues: 1000, jobs: 100, rate: 300, noTracking: true},
		},
		{
			{name: "10,000 queues", queues: 10_000, jobs: 10, rate: 300},
			{name: "10,000 queues, no tracking", queues: 10_000, jobs: 10, rate: 300, noTracking: true},
			{name: "Payloads of 1 MB", queues: 2, jobs: 100, padding: int(megabyte), rate: 1},
		},
		{{name: "20,000 queues, no tracking", queues: 20_000, jobs: 10, rate: 300, noTracking: true}},
		{{name: "1,000 queues, per-key tracking", queues: 1000, jobs: 100, rate: 300, perKeyTracking: true}},
		{{name: "10 queues, flat out", queues: 10, jobs: 1000, rate: flatOut}},
		{{name: "1,000 queues, flat out", queues: 1000, jobs: 100, rate: flatOut}},
	} {
		r.scoped(func(r *report) {
			var sites []*site
			for _, s := range group {
				sites = append(sites, newSite(r, s).watch())
			}
			for i, used := range meter(20*time.Second, sites...) {
				r.heading(fmt.Sprintf("%s, %.0f jobs a second", sites[i].name, used.jobRate))
				share := used.percentOfACore(used.redisCPU)
				r.check("Our share of a Redis core", fmt.Sprintf("%.2f%%", share), "under 2%", share < 2)
				r.checkSlowest(used)
				r.note("Our commands a second", fmt.Sprintf("%.0f", used.commands/used.elapsed.Seconds()))
				r.note("Our own share of a core", fmt.Sprintf("%.2f%%", used.percentOfACore(used.exporterCPU)))
			}
		})
	}
}

func (r *report) checkSlowest(used usage) {
	measured := "under 0.5 ms"
	if used.slowest > 0 {
		measured = show(used.slowest) + " (" + used.slowestName + ")"
	}
	r.check("Our slowest command", measured, "at most 5 ms", used.slowest <= 5*time.Millisecond)
}

// measureDeepList includes the first samples, which probe the list. It needs 5 GB of memory.
func measureDeepList(r *report) {
	s := newSite(r, shape{name: "1M jobs of 4.5 kB", queues: 1, jobs: 1e6, padding: 4000, rate: 20})
	s.watched.Do("SLOWLOG", "RESET")
	s.watch()
	time.Sleep(10 * time.Second)
	slowest, slowestName := s.slowestCommand()
	used := meter(20*time.Second, s)[0]
	if slowest > used.slowest {
		used.slowest = slowest
		used.slowestName = slowestName
	}
	r.heading(s.name)
	share := used.percentOfACore(used.redisCPU)
	r.check("Our share of a Redis core", fmt.Sprintf("%.2f%%", share), "under 2%", share < 2)
	r.checkSlowest(used)
}

func compareBacklogs(r *report) {
	long := newSite(r, shape{name: "1M jobs", queues: 1, jobs: 1e6, rate: 20})
	short := newSite(r, shape{name: "1,000 jobs", queues: 1, jobs: 1000, rate: 20})
	used := meter(time.Minute, long.watch(), short.watch())
	cpu := func(u usage) time.Duration { return time.Duration(float64(u.exporterCPU+u.redisCPU) / u.samples) }
	allocated := func(u usage) size { return size(u.allocated / u.samples) }

	r.heading("A backlog of 1M jobs / one of 1,000, over a minute")
	compare(r, "CPU time of a sample, ours and Redis's", cpu(used[0]), cpu(used[1]), 2)
	compare(r, "Memory allocated in a sample", allocated(used[0]), allocated(used[1]), 2)
	compare(r, "Peak resident memory", peakMemory(r, long.exporter.Process), peakMemory(r, short.exporter.Process), 2)
	r.checkSlowest(used[0])
}
