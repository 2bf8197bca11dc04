package estimate

import (
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

const (
	// A stretch is judged once it holds enough time, worker time and attempts.
	stretchSeconds     = 15
	stretchBusySeconds = 30
	stretchAttempts    = 40
	// longestStretch is the seconds after which it is given up.
	longestStretch = 1800
)

// stretch adds up activities at about one level of workers, until there is enough to judge.
type stretch struct {
	seconds, busySeconds float64
	finished, released   float64
	// jobSeconds adds up the jobs that waited, or were released to wait.
	jobSeconds float64
	classes    []stretchClass
}

type stretchClass struct {
	classActivity
	wasRunning, running float64 // at the stretch's start and end
}

// runs counts jobs that have only begun as well, or a growing pool would look like a slowdown.
func (c stretchClass) runs() float64 { return c.ended + max(0, c.running-c.wasRunning) }

func (st *stretch) add(a activity, s *queue.State) {
	first := st.seconds == 0
	st.seconds += a.seconds
	st.busySeconds += a.busy * a.seconds
	st.finished += a.finished
	st.released += a.released
	st.jobSeconds += float64(s.Runnable()) * a.seconds
	if s.Churning {
		st.jobSeconds += float64(s.Delayed) * a.seconds
	}
	for i := range st.classes {
		st.classes[i].running = 0
	}
	for _, c := range a.classes {
		running := c.busySeconds / a.seconds
		i := slices.IndexFunc(st.classes, func(o stretchClass) bool { return o.name == c.name })
		if i < 0 {
			i, st.classes = len(st.classes), append(st.classes, stretchClass{name: c.name})
		}
		total := &st.classes[i]
		total.busySeconds, total.ended, total.running = total.busySeconds+c.busySeconds, total.ended+c.ended, running
		if first {
			total.wasRunning = running
		}
	}
}

func (st *stretch) busy() float64 { return st.busySeconds / st.seconds }

// leftBy reports whether the workers have leapt to another level.
func (st *stretch) leftBy(a activity) bool {
	return st.seconds > 0 && max(a.busy, st.busy()) > 2*min(a.busy, st.busy())+leastWallWorkers
}

// complete weighs each class's attempts by its share of the time, since a few long jobs blur many short ones.
func (st *stretch) complete() bool {
	var blur float64
	for _, c := range st.classes {
		share := c.busySeconds / st.busySeconds
		blur += share * share / max(c.ended, 1)
	}
	return st.seconds >= stretchSeconds && st.busySeconds >= stretchBusySeconds && st.finished+st.released > 0 && blur*stretchAttempts <= 1
}

// finishing is the share of attempts that were not releases. Among thousands of
// releases a few finishes can go uncounted, so it is never zero.
func (st *stretch) finishing() float64 { return max(1, st.finished) / max(1, st.finished+st.released) }

// wait is the seconds that the backlog would last at this stretch's throughput.
func (st *stretch) wait() float64 { return st.jobSeconds / max(1, st.finished) }
