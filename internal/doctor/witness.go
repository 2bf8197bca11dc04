package doctor

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// rememberFor is how long a payload that has left its queue still counts as evidence.
const rememberFor = 5 * time.Minute

// witness passes a source's samples on, and notes what snapshots leave out of them.
type witness struct {
	source.Source

	mu    sync.Mutex
	since time.Time // the first good sample
	notes map[queue.ID]note
}

// note is what one queue's jobs have shown.
type note struct {
	unreadableAt time.Time
	// ahead is how far in our future a runnable job said that it was made, at aheadAt.
	ahead   time.Duration
	aheadAt time.Time
}

func newWitness(s source.Source) *witness {
	return &witness{Source: s, notes: map[queue.ID]note{}}
}

// Run implements source.Runner.
func (w *witness) Run(ctx context.Context, wake func()) {
	if runner, ok := w.Source.(source.Runner); ok {
		runner.Run(ctx, wake)
	}
}

// Sample implements source.Source.
func (w *witness) Sample(ctx context.Context, req source.Request) (*source.Sample, error) {
	sample, err := w.Source.Sample(ctx, req)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since = cmp.Or(w.since, req.Now)
	for i := range sample.Queues {
		if o := &sample.Queues[i]; o.Size() > 0 {
			if n := w.notes[o.ID].after(o); n != (note{}) {
				w.notes[o.ID] = n
			}
		}
	}
	for _, id := range sample.Gone {
		delete(w.notes, id)
	}
	return sample, nil
}

func (n note) after(o *queue.Observation) note {
	n.see(o.Head, o.At)
	for _, r := range o.Running {
		n.see(r.Job, o.At)
	}
	return n
}

func (n *note) see(job queue.Job, now time.Time) {
	if job.Unreadable {
		n.unreadableAt = now
	}
	ahead := job.Ready.Sub(now)
	if ahead > skewAllowed && (ahead > n.ahead || now.Sub(n.aheadAt) > rememberFor) {
		n.ahead, n.aheadAt = ahead, now
	}
}

func (w *witness) testimony() (since time.Time, notes map[queue.ID]note) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.since, maps.Clone(w.notes)
}
