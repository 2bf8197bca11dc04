package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/sim"
)

// windows are the HPA scale-down windows that rivals may choose from. Ours is always the set-up's.
var windows = []float64{0, 30, 60, 120, 300}

// setting is a rival with its two numbers chosen.
type setting struct {
	Rival     string
	K, Window float64
}

func (s setting) String() string { return fmt.Sprintf("%s, k=%.3g, %.0f s", s.Rival, s.K, s.Window) }

func (s setting) play(trial sim.Trial, run func(sim.Trial, sim.Policy) sim.Result) sim.Result {
	rivals := sim.Rivals()
	trial.Setup.Window = s.Window
	return run(trial, rivals[slices.IndexFunc(rivals, func(r sim.Rival) bool { return r.Name == s.Rival })].Policy(s.K))
}

// outcome is how a setting did on one trial.
type outcome struct {
	setting
	sim.Result
}

// sweep plays every setting of every rival, always in the same order.
func sweep(trial sim.Trial) []outcome {
	var outcomes []outcome
	for _, rival := range sim.Rivals() {
		for _, k := range rival.Ks() {
			for _, window := range windows {
				outcomes = append(outcomes, outcome{setting: setting{rival.Name, k, window}})
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range outcomes {
		group.Go(func() error {
			outcomes[i].Result = outcomes[i].play(trial, sim.Trial.Run)
			return nil
		})
	}
	_ = group.Wait()
	return outcomes
}

// cheapest is the outcome of least cost among those that qualify. With none, its cost is infinite.
func cheapest(outcomes []outcome, qualifies func(outcome) bool) outcome {
	best := outcome{Cost: math.Inf(1)}
	for _, o := range outcomes {
		if o.Cost < best.Cost && qualifies(o) {
			best = o
		}
	}
	return best
}

func (o outcome) found() bool { return o.Rival != "" }
