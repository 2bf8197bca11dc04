package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const (
	namespace = `App\Jobs\`
	// enoughJobs of a class must give its runtime.
	enoughJobs = 30
	// startLag is how long after its pop a job may log its start, in seconds.
	startLag = 0.1
)

// compareFinished compares the counter's growth between two readings.
func (tr *trial) compareFinished(from, to reading) {
	var truth float64
	for _, a := range tr.app.Attempts() {
		if a.Outcome != "released" && a.End > from.sampled && a.End <= to.sampled {
			truth++
		}
	}
	const counter = "laravel_queue_jobs_finished_total"
	tr.relative("Jobs finished, over a minute", to.value(counter)-from.value(counter), truth, tr.finished)
}

// compareRuntimes compares each class's runtime in the first sample after its thirtieth job, and in the last.
func (tr *trial) compareRuntimes(readings []reading, batches []testenv.Batch) {
	attempts := tr.app.Attempts()
	for _, b := range batches {
		compare := func(when string, r reading) {
			truth, _ := meanRuntime(attempts, b.Class, r.sampled)
			ours := r.value("laravel_queue_job_runtime_seconds", "class", namespace+b.Class)
			tr.relative(fmt.Sprintf("Runtime of a %s class, after %s", b.Runtime, when), ours, truth, tr.runtime)
		}
		if i := slices.IndexFunc(readings, func(r reading) bool {
			_, runs := meanRuntime(attempts, b.Class, r.sampled)
			return runs >= enoughJobs
		}); i >= 0 {
			compare(strconv.Itoa(enoughJobs)+" jobs", readings[i])
		}
		compare("a minute", last(readings))
	}
}

func meanRuntime(attempts []testenv.Attempt, class string, until float64) (seconds float64, runs int) {
	for _, a := range attempts {
		if a.Class == namespace+class && a.End <= until {
			seconds, runs = seconds+a.End-a.Start, runs+1
		}
	}
	return seconds / float64(runs), runs
}

// compareBacklog takes the waiting jobs' work to be their number times their class's logged mean.
func (tr *trial) compareBacklog(what string, r reading, waiting []testenv.Batch) {
	attempts := tr.app.Attempts()
	var truth float64
	for _, b := range waiting {
		seconds, _ := meanRuntime(attempts, b.Class, r.sampled)
		truth += float64(b.Count) * seconds
	}
	tr.relative("Backlog: "+what, r.value("laravel_queue_backlog_seconds"), truth, tr.backlog)
}

// wait is the time for which a job was runnable before one attempt.
type wait struct{ from, to float64 }

// waits works out when each attempt became runnable. Laravel rounds the end of a delay down to a second.
func waits(attempts []testenv.Attempt, batches []testenv.Batch) []wait {
	var all []wait
	released := map[string]float64{}
	for _, a := range attempts {
		b := batches[slices.IndexFunc(batches, func(b testenv.Batch) bool { return namespace+b.Class == a.Class })]
		from, delay := a.Dispatched, b.Delay
		if a.Attempt > 1 {
			from, delay = released[a.UUID], b.ReleaseDelay
		}
		all = append(all, wait{max(from, math.Floor(from)+delay.Seconds()), a.Start})
		released[a.UUID] = a.End
	}
	return all
}

// compareAge reports the worst reading. The truth is the age, at the scrape,
// of the job that had waited longest when the sample was taken.
func (tr *trial) compareAge(what string, readings []reading, all []wait) {
	var worstOurs, worstTruth float64
	var queueSeen bool
	for _, r := range readings {
		ageAt := func(sampled float64) (age float64) {
			for _, w := range all {
				if w.from <= sampled && sampled < w.to {
					age = max(age, r.scraped-w.from)
				}
			}
			return age
		}
		ours, truth := r.value("laravel_queue_oldest_job_age_seconds"), ageAt(r.sampled)
		for _, other := range []float64{ageAt(r.sampled - r.lag), ageAt(r.sampled + startLag)} {
			if math.Abs(ours-other) < math.Abs(ours-truth) {
				truth = other
			}
		}
		// A queue that has never held a job may be unknown.
		queueSeen = queueSeen || !math.IsNaN(r.value("laravel_queue_jobs"))
		if !queueSeen && truth == 0 {
			continue
		}
		if math.IsNaN(ours) || math.Abs(ours-truth) >= math.Abs(worstOurs-worstTruth) {
			worstOurs, worstTruth = ours, truth
		}
	}
	tr.seconds(fmt.Sprintf("Oldest age, %s: worst of %d scrapes", what, len(readings)), worstOurs, worstTruth, tr.age)
}
