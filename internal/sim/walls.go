package sim

// Walls returns workloads whose downstream limits them, each in its own way.
func Walls() []Workload {
	standard := DefaultSetup()
	base := Stream{Class: "Query", Runtime: 1, Rate: Steady(3)}
	flood := base
	flood.Bursts = []Burst{{10 * minute, 30, 30_000}}
	thrashing := Downstream{Wall: 20, Speed: func(_ float64, running int) float64 {
		crowding := max(1, float64(running)/20)
		return 1 / crowding / (0.95 + 0.05*crowding)
	}}
	return []Workload{
		{Name: "a flood meets a wall", Duration: hour, Setup: standard, Downstream: Carries(20), Streams: []Stream{flood}},
		{Name: "throughput falls past the wall", Duration: hour, Setup: standard, Downstream: thrashing, Streams: []Stream{flood}},
		{Name: "two classes share a wall", Duration: hour, Setup: standard, Downstream: Carries(40), Streams: []Stream{
			{Class: "Query", Runtime: 0.5, Rate: Swell(4, 40, 0, 40*minute)},
			{Class: "Report", Runtime: 5, Rate: Swell(0.5, 8, 0, 40*minute)},
		}},
		{Name: "a rate limit releases jobs", Duration: hour, Setup: standard, Wall: 12, RateLimit: 10, Streams: []Stream{
			{Class: "Call", Runtime: 1, Rate: Steady(3), Bursts: []Burst{{10 * minute, 30, 8000}}},
		}},
	}
}

// Lookalikes returns workloads with no wall, in which throughput falls or fails to follow demand.
func Lookalikes() []Workload {
	standard := DefaultSetup()
	slow, capped := standard, standard
	slow.StartupOverrun = 4 * minute
	capped.MaxPods = 5
	rising := []Stream{{Class: "Order", Runtime: 2, Rate: Swell(2, 16, 0, 40*minute)}}
	slowing := func(speed Rate) Downstream {
		return Downstream{Speed: func(t float64, _ int) float64 { return speed(t) }}
	}
	return []Workload{
		{Name: "the mix turns heavier", Duration: hour, Setup: standard, Streams: []Stream{
			{Class: "Light", Runtime: 0.5, Rate: Swell(10, 2, 0, hour)},
			{Class: "Heavy", Runtime: 10, Rate: Swell(0.2, 8, 0, hour)},
		}},
		{Name: "a heavy class appears", Duration: hour, Setup: standard, Streams: []Stream{
			{Class: "Light", Runtime: 0.5, Rate: Steady(10)},
			{Class: "Heavy", Runtime: 15, Rate: Between(5, 15*minute, 40*minute)},
		}},
		{Name: "pods start slowly", Duration: hour, Setup: slow, Streams: rising},
		{Name: "stuck at maxReplicaCount", Duration: hour, Setup: capped, Streams: rising},
		{Name: "runtimes vary widely", Duration: hour, Setup: standard, Streams: []Stream{
			{Class: "Crawl", Runtime: 5, Spread: 1.5, Rate: Swell(1, 8, 0, hour), Bursts: every(10*minute, 15*minute, 3, Burst{Over: 10, Jobs: 600})},
		}},
		{Name: "long jobs swell", Duration: 2 * hour, Setup: standard, Streams: []Stream{
			{Class: "Render", Runtime: 40, Spread: 0.8, Rate: Swell(0.2, 1.5, 0, 2*hour)},
		}},
		{Name: "one class slows at once", Duration: hour, Setup: standard, Streams: []Stream{{Class: "Call", Runtime: 1, Rate: Steady(10)}},
			Downstream: slowing(func(t float64) float64 { return 1 - Between(0.75, 15*minute, 45*minute)(t) })},
		{Name: "one class slows by degrees", Duration: hour, Setup: standard, Streams: []Stream{{Class: "Call", Runtime: 1, Rate: Steady(10)}},
			Downstream: slowing(Swell(1, 0.25, 10*minute, 50*minute))},
	}
}

// Coincidence has no wall, but its jobs turn slower just as a flood makes the pool grow, which looks exactly like one.
func Coincidence() Workload {
	return Workload{
		Name: "jobs slow just as the pool grows", Duration: hour, Setup: DefaultSetup(),
		Streams: []Stream{{Class: "Call", Runtime: 1, Rate: Steady(3), Bursts: []Burst{{10 * minute, 10, 40_000}}}},
		Speed:   func(t float64, _ int) float64 { return 1 - Between(0.65, 10*minute+45, hour)(t) },
	}
}
