package redis

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// maxMarks bounds the lists that can be written between two samples and still be told apart.
const maxMarks = 2 * source.MaxQueues

// writes counts the announcements for each part of a queue, and then two kinds of write to its delayed set.
type writes [delayedAlone + 1]int

const (
	delayedWithReserved = partCount + iota // as a release writes
	delayedAlone                           // as a delayed dispatch does
)

// together is the parts of a queue that one message has announced so far.
type together struct {
	message uint64
	parts   [partCount]bool
}

func (w *writes) count(t together, n int) {
	switch t.parts {
	case [partCount]bool{delayedPart: true, reservedPart: true}:
		w[delayedWithReserved] += n
	case [partCount]bool{delayedPart: true}:
		w[delayedAlone] += n
	}
}

// mark is what has been announced of one list since the last sample.
type mark struct {
	writes
	latest together
}

func (m *mark) add(p part, message uint64) {
	if m.latest.message != message {
		m.latest = together{message: message}
	}
	m.count(m.latest, -1)
	m.latest.parts[p] = true
	m.count(m.latest, 1)
	m.writes[p]++
}

func (w writes) plus(o writes) writes {
	for p := range w {
		w[p] += o[p]
	}
	return w
}

// inbox collects what tracking announces between samples. It is safe for concurrent use.
type inbox struct {
	timer             *timer
	unrelatedKeyCount atomic.Int64 // announced keys that are no queue's

	mu      sync.Mutex
	written map[string]*mark // by list
	// hushed holds the lists whose writes can wait for the next regular sample. Any other write asks for an extra one.
	hushed     map[string]bool
	rung       []string // the lists that have asked
	overflowed bool
	wake       func()
}

func newInbox(t *timer) *inbox {
	return &inbox{timer: t, written: map[string]*mark{}, hushed: map[string]bool{}, wake: func() {}}
}

// Wrote implements tracking.Handler.
func (b *inbox) Wrote(key []byte, message uint64) {
	if !bytes.Contains(key, []byte(marker)) {
		b.unrelatedKeyCount.Add(1)
		return
	}
	list, p := splitKey(key)
	if p == reservedPart {
		b.timer.wrote(list)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	w := b.written[string(list)]
	if w == nil {
		if len(b.written) >= maxMarks {
			b.overflowed = true
			return
		}
		w = new(mark)
		b.written[string(list)] = w
	}
	if w.add(p, message); !b.hushed[string(list)] {
		b.ring(string(list))
	}
}

// Gap implements tracking.Handler.
func (b *inbox) Gap() { b.timer.stopAll() }

// Timing implements tracking.Handler.
func (b *inbox) Timing() bool { return b.timer.running() }

func (b *inbox) ring(list string) {
	b.hushed[list] = true
	b.rung = append(b.rung, list)
	b.wake()
}

func (b *inbox) onRing(wake func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wake = wake
}

// take returns the writes since the last call, and whether some were lost.
func (b *inbox) take() (written map[string]*mark, overflowed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	written, overflowed = b.written, b.overflowed
	b.written, b.overflowed, b.rung = map[string]*mark{}, false, nil
	return written, overflowed
}

// takeRung returns the lists that asked for an extra sample, with their writes so far.
func (b *inbox) takeRung() map[string]writes {
	b.mu.Lock()
	defer b.mu.Unlock()
	rung := make(map[string]writes, len(b.rung))
	for _, list := range b.rung {
		rung[list] = b.writesTo(list)
	}
	b.rung = nil
	return rung
}

func (b *inbox) writesTo(list string) writes {
	if w := b.written[list]; w != nil {
		return w.writes
	}
	return writes{}
}

// hush lets writes to a list wait.
func (b *inbox) hush(list string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hushed[list] = true
}

// arm has any write to a list ask for an extra sample, at once if it has had others than those seen.
func (b *inbox) arm(list string, seen writes) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.hushed, list); b.writesTo(list) != seen {
		b.ring(list)
	}
}
