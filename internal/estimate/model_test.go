package estimate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/estimate"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/follow"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// model is a Laravel Redis queue and its workers in steps of a millisecond,
// read once a second as the Redis source would read it.
type model struct {
	workers    int
	blind      bool // no client tracking
	undated    bool // payloads have no timestamp
	retryAfter time.Duration
	rng        *rand.Rand

	now                     time.Time
	list, delayed, reserved []*job
	feeds                   []feed
	pushed, finished        float64
	released                float64

	state     queue.State
	estimator *estimate.Estimator
	follower  follow.Follower
	stopwatch follow.Stopwatch
	writes    follow.Writes
	tail      *job
	probes    int
	looks     float64
	resting   bool
}

type kind struct {
	class    string
	seconds  float64
	spread   float64
	delay    time.Duration
	releases int // attempts that end in a release
	backoff  time.Duration
}

type job struct {
	queue.Job
	kind
	score, ends, runnable time.Time
	orphan                bool
}

type feed struct {
	kind
	rate float64
}

func newModel(seed uint64) *model {
	return &model{
		now: time.UnixMilli(1_800_000_000_400), rng: rand.New(rand.NewPCG(seed, 1)), retryAfter: 900 * time.Second,
		estimator: estimate.New(), probes: follow.ProbeBurst, looks: 600,
	}
}

// restart gives the model an exporter that knows nothing.
func (m *model) restart() {
	m.estimator, m.follower, m.stopwatch = estimate.New(), follow.Follower{}, follow.Stopwatch{}
	m.tail, m.writes, m.probes = nil, follow.Writes{}, follow.ProbeBurst
}

func (m *model) push(n int, k kind) {
	for range n {
		m.pushed++
		j := &job{ID: strconv.Itoa(int(m.pushed)), Class: k.class, kind: k, runnable: m.now}
		j.seconds *= math.Exp(k.spread*m.rng.NormFloat64() - k.spread*k.spread/2)
		if !m.undated {
			j.Ready = m.now.Truncate(time.Second).Add(k.delay)
		}
		if k.delay > 0 {
			m.later(j, k.delay)
		} else {
			m.list = append(m.list, j)
			m.writes.List += 2
		}
	}
}

func (m *model) later(j *job, delay time.Duration) {
	j.score = m.now.Truncate(time.Second).Add(delay)
	j.runnable = j.score
	m.delayed = slices.Insert(m.delayed, passed(m.delayed, j.score), j)
	m.writes.Delayed++
}

func passed(set []*job, t time.Time) int {
	n, _ := slices.BinarySearchFunc(set, t.Add(1), func(j *job, t time.Time) int { return j.score.Compare(t) })
	return n
}

func (m *model) killWorkers() {
	m.workers = 0
	for _, j := range m.reserved {
		j.orphan = true
	}
}

func (m *model) run(seconds int) queue.State {
	for range seconds {
		for range 820 + m.rng.IntN(360) {
			m.step()
		}
		m.sample()
	}
	return m.state
}

func (m *model) step() {
	m.now = m.now.Add(time.Millisecond)
	for _, f := range m.feeds {
		if m.rng.Float64() < f.rate/1000 {
			m.push(1, f.kind)
		}
	}
	busy, before := 0, m.writes.Reserved
	m.reserved = slices.DeleteFunc(m.reserved, func(j *job) bool {
		switch {
		case j.orphan:
			return false
		case j.ends.After(m.now):
			busy++
			return false
		case j.Attempts <= j.releases:
			m.released++
			m.later(j, j.backoff)
		default:
			m.finished++
		}
		m.writes.Reserved++
		return true
	})
	for busy < m.workers && m.pop() {
		busy++
	}
	if m.looks = min(600, m.looks+0.03); m.writes.Reserved > before && !m.blind {
		m.look()
	}
}

func (m *model) look() {
	if m.resting = m.looks < 1 || m.resting && m.looks < 60; m.resting {
		m.stopwatch.Stop(m.now)
		return
	}
	m.looks--
	m.stopwatch.Look(m.now, m.running())
}

func (m *model) pop() bool {
	if due := passed(m.delayed, m.now); due > 0 {
		m.list, m.delayed = append(m.list, m.delayed[:due]...), slices.Clone(m.delayed[due:])
		m.writes.Delayed++
		m.writes.List += 2
	}
	if expired := passed(m.reserved, m.now); expired > 0 {
		m.list, m.reserved = append(m.list, m.reserved[:expired]...), slices.Clone(m.reserved[expired:])
		m.writes.Reserved++
	}
	if len(m.list) == 0 {
		return false
	}
	j := *m.list[0] // a pop re-encodes the payload
	j.Attempts++
	j.score, j.orphan = m.now.Truncate(time.Second).Add(m.retryAfter), false
	j.ends, j.runnable = m.now.Add(time.Duration(j.seconds*float64(time.Second))), j.score
	m.list, m.reserved = m.list[1:], append(m.reserved, &j)
	m.writes.List += 2
	m.writes.Reserved++
	return true
}

func (m *model) running() (running []queue.Reservation) {
	for _, j := range m.reserved[passed(m.reserved, m.now):] {
		running = append(running, queue.Reservation{Job: j.Job, Expires: j.score})
	}
	return running
}

func payloads(jobs []*job) []queue.Job {
	out := make([]queue.Job, len(jobs))
	for i, j := range jobs {
		out[i] = j.Job
	}
	return out
}

func (m *model) sample() queue.State {
	due, expired := passed(m.delayed, m.now), passed(m.reserved, m.now)
	r := follow.Reading{At: m.now, Running: m.running(), Anchor: follow.AnchorGone,
		Pending: int64(len(m.list)), Due: int64(due), Delayed: int64(len(m.delayed) - due),
		Reserved: int64(len(m.reserved) - expired), Expired: int64(expired)}
	for _, j := range slices.Concat(m.delayed[:min(1, due)], m.reserved[:min(1, expired)]) {
		r.Overdue = queue.Oldest{Since: r.Overdue}.Or(queue.Oldest{Since: j.score}).Since
	}
	if r.Delayed > 0 {
		next := m.delayed[due].score
		r.Upcoming = queue.Upcoming{{By: next, Jobs: int64(passed(m.delayed, next) - due)}}
		for _, ahead := range follow.Lookaheads {
			if by := m.now.Truncate(time.Second).Add(time.Duration(ahead) * time.Second); by.After(next) {
				r.Upcoming = append(r.Upcoming, queue.Step{By: by, Jobs: int64(passed(m.delayed, by) - due)})
			}
		}
	}
	ends := min(len(m.delayed), follow.DelayedSample)
	r.DelayedJobs = payloads(slices.Concat(m.delayed[:ends], m.delayed[max(ends, len(m.delayed)-ends):]))
	if i := slices.Index(m.list, m.tail); i >= 0 {
		r.Anchor = int64(i)
	}
	if len(m.list) > 0 {
		m.tail = m.list[len(m.list)-1]
		r.Head, r.Tail = m.list[0].Job, m.tail.Job
	}
	if !m.blind {
		r.Writes, r.Writes.Coverage = m.writes, 1
	}
	m.writes = follow.Writes{}

	m.follower.Record(r)
	m.probes = min(follow.ProbeBurst, m.probes+follow.ProbeRate)
	for _, span := range m.follower.Probes(m.probes) {
		m.probes -= int(span.Count)
		m.follower.Learn(span, payloads(m.list[span.From:span.From+span.Count]))
	}
	o := m.follower.Observation(queue.ID{Name: "default"})
	o.Timings = m.stopwatch.Timings()
	m.state = m.estimator.Observe(&o)
	return m.state
}

func (m *model) class(name string) queue.Class {
	for _, c := range m.state.Classes {
		if c.Name == name {
			return c
		}
	}
	return queue.Class{}
}

// trueAge is how long the longest-waiting runnable job has really been runnable.
func (m *model) trueAge() (age float64) {
	for _, j := range slices.Concat(m.list, m.delayed, m.reserved) {
		age = max(age, m.now.Sub(j.runnable).Seconds())
	}
	return age
}
