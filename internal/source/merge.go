package source

import (
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// Merge returns one sample that covers the intervals of two consecutive regular ones, neither yet annotated.
func Merge(earlier, later *Sample) *Sample {
	merged := *later
	merged.Gone = slices.Concat(earlier.Gone, later.Gone)
	merged.Queues = slices.Clone(later.Queues)
	indexes := make(map[queue.ID]int, len(later.Queues))
	for i := range later.Queues {
		indexes[later.Queues[i].ID] = i
	}
	for i := range earlier.Queues {
		observation := &earlier.Queues[i]
		if index, found := indexes[observation.ID]; found {
			prependInterval(&merged.Queues[index], observation)
		} else {
			merged.Queues = append(merged.Queues, *observation)
		}
	}
	return &merged
}

// prependInterval adds to later what happened in the interval that earlier ended.
func prependInterval(later, earlier *queue.Observation) {
	if later.Err != nil || earlier.Err != nil {
		return
	}
	later.Flow = later.Flow.Plus(earlier.Flow)
	later.JustAppeared = earlier.JustAppeared
	later.Glances = slices.Concat(earlier.Glances, later.Glances)
	later.Timings = slices.Concat(earlier.Timings, later.Timings)
}
