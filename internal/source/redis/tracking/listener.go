// Package tracking receives Redis's invalidation messages for written keys.
//
// It uses broadcast mode where the server bounds the buffer of a client that stops
// reading. Each message costs Redis a little, so under heavy traffic broadcast mode is
// on for only part of the time. Elsewhere it tracks registered keys only.
package tracking

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// How long to poll before trying to listen again.
const (
	restAfterFailure = 2 * time.Second
	restAfterRefusal = 5 * time.Minute
)

// Handler is told of events, from several goroutines. It must not block.
type Handler interface {
	// Wrote gets a key that was written, in any database. The bytes are valid only during the call.
	// Keys that one command wrote to one server have the same message number.
	Wrote(key []byte, message uint64)
	// Gap says that writes from now on may go unannounced.
	Gap()
	// Timing reports whether it matters to the millisecond when a write is heard of.
	Timing() bool
}

// Status is what has been heard up to a Sync.
type Status struct {
	// Err is why there is no listening at all.
	Err error
	// Broadcast says that writes to keys which we have not read are announced, whenever Stretch is not 0.
	Broadcast bool
	// PerKey says that only the first write to a key after Listener.Register is announced. Stretch is then 0.
	PerKey bool
	// BroadcastErr is why the mode is PerKey.
	BroadcastErr error
	// Stretch numbers the unbroken time of listening in broadcast mode that we are in, and is 0
	// between two. If two statuses share one, every write between them was announced.
	Stretch uint64
	// Resumed says that this Sync has replaced a connection that was lost or could not be made, or has changed the mode.
	Resumed bool
	// Listened is the time spent listening from our start until At.
	Listened time.Duration
	At       time.Time
}

// Coverage is the part of the time since an earlier status, from 0 to 1, that was spent listening.
func (s Status) Coverage(earlier Status) float64 {
	elapsed := s.At.Sub(earlier.At)
	switch {
	case s.Stretch != 0 && (s.Stretch == earlier.Stretch || earlier.At.IsZero()):
		return 1
	case elapsed <= 0:
		return 0
	}
	return min(1, float64(s.Listened-earlier.Listened)/float64(elapsed))
}

// Listener is used by one goroutine at a time.
type Listener struct {
	conn    *redisconn.Client
	log     *logbook
	session *session
	err     error
	retryAt time.Time

	freeBytes     int64 // as of the last Sync
	modeCheckedAt time.Time
	configRefused bool

	perKeySessionCount int64 // since sessionWindowStart
	sessionWindowStart time.Time
}

// New returns a listener that connects at its first Sync. It does not own conn.
func New(conn *redisconn.Client, now func() time.Time, handler Handler) *Listener {
	return &Listener{conn: conn, log: &logbook{Handler: handler, now: now}}
}

// Sync starts listening to the keys under prefixes, or to all keys if there are
// none. No prefix may begin another. It returns once the handler has every
// announcement made so far, so a connection that has silently died is never
// taken for a quiet one. freeBytes is the server's free memory, which selects the mode.
func (l *Listener) Sync(ctx context.Context, prefixes []string, freeBytes int64) Status {
	l.freeBytes = freeBytes
	replaced := l.session != nil && (l.needsModeChange(ctx, freeBytes) || l.session.ping() != nil)
	if replaced || l.session != nil && l.session.isBroadcast() && !slices.Equal(prefixes, l.session.prefixes) {
		l.Reset()
	}
	wasDeaf := replaced || l.err != nil
	if now := l.log.now(); l.session == nil && !now.Before(l.retryAt) {
		l.session, l.err = l.openSession(ctx, prefixes)
		if l.retryAt = now.Add(restAfterFailure); errors.As(l.err, new(refusedError)) {
			l.retryAt = now.Add(restAfterRefusal)
		}
	}
	status := l.log.status()
	status.Err, status.Resumed = l.err, wasDeaf && l.err == nil
	if l.session != nil {
		status.Broadcast = l.session.isBroadcast()
		status.PerKey = !status.Broadcast
		status.BroadcastErr = l.session.broadcastErr
	}
	return status
}

// openSession starts in per-key mode, which is always safe, and changes to broadcast mode if that is too.
func (l *Listener) openSession(ctx context.Context, prefixes []string) (*session, error) {
	s, err := open(ctx, l.conn, prefixes, l.log)
	if err != nil {
		return nil, err
	}
	s.broadcastErr = l.checkBroadcast(ctx, s, l.freeBytes)
	if !s.isBroadcast() {
		l.countPerKeySession(l.log.now())
		return s, nil
	}
	if err := s.startBroadcast(); err != nil {
		s.close()
		s.workers.Wait()
		return nil, err
	}
	return s, nil
}

// Interrupt starts a new stretch, for a caller that has lost some announcements.
func (l *Listener) Interrupt() {
	l.log.interrupt()
	if l.session != nil {
		l.session.registry.clear()
	}
}

// Reset ends the listening. The next Sync starts it again.
func (l *Listener) Reset() {
	if l.session != nil {
		l.session.close()
		l.session.workers.Wait()
		l.log.stop(l.log.now()) // The last reply may have started a stretch after the connection ended.
	}
	l.session, l.retryAt = nil, time.Time{}
}

// logbook records when we listened.
type logbook struct {
	Handler
	now func() time.Time

	mu        sync.Mutex
	stretches uint64
	since     time.Time // zero while not listening
	listened  time.Duration
}

func (b *logbook) start(at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stretches++
	b.since = at
}

func (b *logbook) stop(at time.Time) {
	b.mu.Lock()
	if !b.since.IsZero() {
		b.listened += max(0, at.Sub(b.since))
	}
	b.since = time.Time{}
	b.mu.Unlock()
	b.Gap()
}

// interrupt notes a change to keys that we cannot name.
func (b *logbook) interrupt() {
	b.mu.Lock()
	b.stretches++
	b.mu.Unlock()
	b.Gap()
}

func (b *logbook) status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if b.since.IsZero() {
		return Status{Listened: b.listened, At: now}
	}
	return Status{Stretch: b.stretches, Listened: b.listened + now.Sub(b.since), At: now}
}
