package follow

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// list is a Redis list and its follower. Each job's Ready is when it really entered.
type list struct {
	Follower
	now     time.Time
	jobs    []queue.Job
	pushed  int
	tail    string
	undated bool // payloads have no timestamp
	writes  Writes
}

func newList() *list { return &list{now: time.UnixMilli(1_800_000_000_400)} }

func (l *list) push(n int, class string) {
	for range n {
		l.pushed++
		l.writes.List += 2
		l.jobs = append(l.jobs, queue.Job{ID: strconv.Itoa(l.pushed), Class: class, Ready: l.now})
	}
}

// run runs up to n jobs to their end.
func (l *list) run(n int) int {
	n = min(n, len(l.jobs))
	l.jobs = l.jobs[n:]
	l.writes.Reserved += 2 * n
	l.writes.List += 2 * n
	return n
}

func (l *list) payloads(from, count int64) []queue.Job {
	jobs := slices.Clone(l.jobs[from : from+count])
	for i := range jobs {
		if jobs[i].Ready = wholeSecond(jobs[i].Ready); l.undated {
			jobs[i].Ready = time.Time{}
		}
	}
	return jobs
}

// sample reads the list half a second later, and then lets another half pass.
func (l *list) sample(t *testing.T, budget int) queue.Observation {
	l.now = l.now.Add(500 * time.Millisecond)
	length := int64(len(l.jobs))
	r := Reading{At: l.now, Pending: length, Anchor: AnchorGone, Writes: l.writes}
	if i := slices.IndexFunc(l.jobs, func(j queue.Job) bool { return j.ID == l.tail }); i >= 0 {
		r.Anchor = int64(i)
	}
	if length > 0 {
		r.Head, r.Tail = l.payloads(0, 1)[0], l.payloads(length-1, 1)[0]
	}
	l.tail, l.writes = r.Tail.ID, Writes{Coverage: l.writes.Coverage}
	l.Record(r)
	for _, span := range l.Probes(budget) {
		budget -= int(span.Count)
		require.True(t, span.From >= 0 && span.Count > 0 && span.From+span.Count <= length && budget >= 0, "%+v of %d", span, length)
		l.Learn(span, l.payloads(span.From, span.Count))
	}
	l.now = l.now.Add(500 * time.Millisecond)
	return l.Observation(queue.ID{})
}

func (l *list) census() map[string]float64 {
	census := map[string]float64{}
	for _, job := range l.jobs {
		census[job.Class]++
	}
	return census
}

func mixOf(o queue.Observation) (byClass map[string]float64, total float64) {
	byClass = map[string]float64{}
	for _, share := range o.Mix {
		byClass[share.Class], total = share.Jobs, total+share.Jobs
	}
	return byClass, total
}

// churn pushes and runs random numbers of jobs, so that the list now grows and now drains.
func (l *list) churn(rng *rand.Rand) (ran int) {
	for range rng.IntN(3) {
		l.push(rng.IntN(60), strconv.Itoa(rng.IntN(5)))
	}
	return l.run(rng.IntN(60))
}

func TestEveryJobIsCountedWithTracking(t *testing.T) {
	for seed := range uint64(30) {
		rng, l := rand.New(rand.NewPCG(seed, 1)), newList()
		l.writes.Coverage = 1
		l.sample(t, 0)
		for range 100 {
			ran := l.churn(rng)
			flow := l.sample(t, 0).Flow
			flow.Started = nil
			require.Equal(t, queue.Flow{Basis: queue.Measured, Ended: float64(ran)}, flow, "seed %d", seed)
		}
	}
}

func TestWithoutTrackingACountIsExactOrSaysThatItIsABound(t *testing.T) {
	bases := map[queue.Basis]int{}
	for seed := range uint64(30) {
		rng, l := rand.New(rand.NewPCG(seed, 2)), newList()
		l.sample(t, 0)
		for range 100 {
			ran := float64(l.churn(rng))
			flow := l.sample(t, 0).Flow
			bases[flow.Basis]++
			require.LessOrEqual(t, flow.Ended, ran, "seed %d", seed)
			require.True(t, flow.Ended == ran || flow.Basis == queue.Assumed, "seed %d: %+v of %g", seed, flow, ran)
		}
	}
	assert.Positive(t, bases[queue.Measured])
	assert.Positive(t, bases[queue.Assumed])
}

func TestPartTimeListeningIsScaledUp(t *testing.T) {
	l := newList()
	l.sample(t, 0)
	l.writes = Writes{Coverage: 0.25, Reserved: 500}
	assert.Equal(t, queue.Flow{Basis: queue.Estimated, Ended: 1000}, l.sample(t, 0).Flow)
}

func TestPushesMakeUpForWritesThatRedisMerged(t *testing.T) {
	l := newList()
	l.writes.Coverage = 1
	l.sample(t, 0)
	var ended float64
	for range 10 {
		// Of 100 jobs, 20 are popped, and deleted, in the same turn as another.
		l.writes.List, l.writes.Reserved = 2*(100+80), 80+80
		ended += l.sample(t, 0).Flow.Ended
	}
	assert.InDelta(t, 1000, ended, skew)
}

func TestOverdueJobsThatLeftHaveRun(t *testing.T) {
	var f Follower
	at := time.Unix(1_800_000_000, 0)
	f.Record(Reading{At: at, Pending: 3, Due: 4, Expired: 1, Overdue: at})
	f.Record(Reading{At: at.Add(time.Second), Writes: Writes{Coverage: 1, Reserved: 11}})
	assert.InDelta(t, 8, f.Observation(queue.ID{}).Flow.Ended, 0)
}

func TestAClearedListWasNotRun(t *testing.T) {
	for _, coverage := range []float64{0, 1} {
		l := newList()
		l.writes.Coverage = coverage
		l.push(5000, "A")
		l.sample(t, 0)
		l.jobs = nil
		flow := l.sample(t, 0).Flow
		assert.Zero(t, flow.Ended)
		assert.InDelta(t, 5000, flow.Discarded, 0)
	}
}

func TestTheMixIsExactWhileProbesKeepUp(t *testing.T) {
	for seed := range uint64(30) {
		rng, l := rand.New(rand.NewPCG(seed, 3)), newList()
		for range 100 {
			l.churn(rng)
			mix, _ := mixOf(l.sample(t, ProbeRate))
			require.Equal(t, l.census(), mix, "seed %d", seed)
		}
	}
}

func TestTheMixCoversTheListOnAnyBudget(t *testing.T) {
	for seed := range uint64(30) {
		rng, l := rand.New(rand.NewPCG(seed, 4)), newList()
		l.push(rng.IntN(3000), "0")
		for range 100 {
			l.churn(rng)
			_, total := mixOf(l.sample(t, rng.IntN(20)))
			require.InDelta(t, len(l.jobs), total, 1e-6, "seed %d", seed)
		}
	}
}

func TestARunOfHeavyJobsIsFoundAtOnceWhereverItSits(t *testing.T) {
	for seed := range uint64(12) {
		rng, l := rand.New(rand.NewPCG(seed, 5)), newList()
		length := []int{5000, 20_000, 200_000}[seed%3]
		heavy := length / 19
		ahead := rng.IntN(length - heavy)
		l.push(ahead, "Tiny")
		l.push(heavy, "Heavy")
		l.push(length-heavy-ahead, "Tiny")
		mix, _ := mixOf(l.sample(t, ProbeBurst))
		assert.InEpsilon(t, heavy, mix["Heavy"], 0.1, "seed %d: %d jobs", seed, length)
	}
}

func TestRareHeavyJobsAreFoundWithinAMinute(t *testing.T) {
	rng, l := rand.New(rand.NewPCG(1, 6)), newList()
	for range 20_000 {
		l.push(1, map[bool]string{true: "Heavy", false: "Tiny"}[rng.IntN(1000) == 0])
	}
	o := l.sample(t, ProbeBurst)
	for range 59 {
		o = l.sample(t, ProbeRate)
	}
	mix, _ := mixOf(o)
	assert.Equal(t, l.census(), mix)
	assert.Empty(t, l.Probes(ProbeBurst), "nothing is read twice")
}

func TestProbesDoNotFallInStepWithARepeatingList(t *testing.T) {
	for _, period := range []int{2, 10, 16, 64} {
		l := newList()
		for range 1 << 17 / period {
			l.push(period-period/10-1, "Tiny")
			l.push(period/10+1, "Heavy")
		}
		mix, _ := mixOf(l.sample(t, ProbeBurst))
		assert.InEpsilon(t, l.census()["Heavy"], mix["Heavy"], 0.25, "period %d", period)
	}
}

func TestClassesPastTheCapAreKeptTogether(t *testing.T) {
	l := newList()
	for i := range 1000 {
		l.push(1, strconv.Itoa(i))
	}
	mix, total := mixOf(l.sample(t, ProbeBurst))
	assert.Len(t, mix, maxClasses+1)
	assert.InDelta(t, 1000-maxClasses, mix[queue.OtherClass], 0)
	assert.InDelta(t, 1000, total, 0)
}

func TestAgeIsWithinASampleOfTheTruth(t *testing.T) {
	for seed := range uint64(30) {
		rng, l := rand.New(rand.NewPCG(seed, 7)), newList()
		l.undated = seed%2 == 0
		l.sample(t, 0)
		for range 200 {
			l.push(rng.IntN(4), "A")
			l.churn(rng)
			var truth time.Time
			oldest := l.sample(t, 0).Oldest
			if len(l.jobs) > 0 {
				truth = l.jobs[0].Ready
			}
			require.WithinDuration(t, truth, oldest.Since, time.Second, "seed %d", seed)
			require.Equal(t, queue.Measured, oldest.Basis)
		}
	}
}

func TestABacklogOfHoursTakesBoundedMemory(t *testing.T) {
	l := newList()
	l.undated = true
	l.sample(t, 0)
	for range 3 * maxBatches {
		l.push(3, "A")
		l.sample(t, 0)
	}
	assert.LessOrEqual(t, len(l.entries.batches), maxBatches)
	assert.LessOrEqual(t, len(l.classes.segments), maxSegments)
	for len(l.jobs) > 1000 {
		l.run(1000)
		assert.WithinDuration(t, l.jobs[0].Ready, l.sample(t, 0).Oldest.Since, time.Second)
	}
}

func TestClassesThatHaveLeftMakeRoomForNewOnes(t *testing.T) {
	l := newList()
	l.push(10, "0")
	for i := range 3 * maxClasses {
		l.push(2, strconv.Itoa(i))
		l.run(2)
		mix, _ := mixOf(l.sample(t, ProbeRate))
		require.Equal(t, l.census(), mix)
	}
}
