package tracking

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// replyTimeout is short, since polling can take over at any time.
const replyTimeout = 2 * time.Second

var errLost = errors.New("the connection that listens for writes was lost")

// session is one connection to each primary. When one breaks, all are closed.
type session struct {
	prefixes  []string
	log       *logbook
	primaries []redisconn.Node
	nodes     []net.Conn // in the order of primaries
	replies   chan reply
	messages  atomic.Int64 // announcements so far
	busy      atomic.Bool  // they are many, and we listen to them all

	broadcastErr error // nil in broadcast mode
	registry     keyRegistry

	commanding sync.Mutex
	closed     chan struct{}
	closing    sync.Once
	workers    sync.WaitGroup
}

type reply struct {
	at  time.Time
	err error
}

func open(ctx context.Context, conn *redisconn.Client, prefixes []string, log *logbook) (*session, error) {
	primaries, err := conn.Primaries(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{prefixes: prefixes, primaries: primaries, log: log, replies: make(chan reply), closed: make(chan struct{})}
	for _, primary := range primaries {
		node, err := conn.Dial(ctx, primary.Addr)
		if err != nil {
			s.close()
			return nil, err
		}
		s.nodes = append(s.nodes, node)
	}
	for _, node := range s.nodes {
		s.workers.Go(func() { s.read(node) })
	}
	// HELLO's reply is a map, which the reader passes over, so it needs no waiting for.
	err = s.send(s.nodes, encode([]string{"HELLO", "3"}))
	if err == nil {
		err = s.call(nil, "CLIENT", "TRACKING", "ON")
	}
	if err != nil {
		s.close()
		s.workers.Wait()
		return nil, err
	}
	return s, nil
}

func (s *session) isBroadcast() bool { return s.broadcastErr == nil }

func (s *session) startBroadcast() error {
	if err := s.call(nil, "CLIENT", "TRACKING", "OFF"); err != nil {
		return err
	}
	if err := s.turnOn(); err != nil {
		return err
	}
	s.workers.Go(s.pace)
	return nil
}

func (s *session) read(node net.Conn) {
	defer s.close()
	var message uint64
	previousKind := okToken
	mayWait := func() bool { return s.busy.Load() && !s.log.Timing() }
	for tokens := newTokenizer(&batcher{conn: node, mayWait: mayWait}); ; {
		kind, text, err := tokens.next()
		if err != nil {
			return
		}
		if previousKind == pushToken && string(text) == "subscribe" {
			kind = okToken // RESP3 confirms SUBSCRIBE with a push message.
		}
		previousKind = kind
		switch kind {
		case pushToken:
			s.messages.Add(1)
			message++
		case keyToken:
			s.registry.remove(string(text))
			s.log.Wrote(text, message)
		case flushToken:
			s.registry.clear()
			s.log.interrupt()
		case okToken, errorToken:
			r := reply{at: s.log.now()}
			if kind == errorToken {
				r.err = refusedError(text)
			}
			select {
			case s.replies <- r:
			case <-s.closed:
				return
			}
		}
	}
}

func (s *session) turnOn() error {
	args := []string{"CLIENT", "TRACKING", "ON", "BCAST"}
	for _, prefix := range s.prefixes {
		args = append(args, "PREFIX", prefix)
	}
	return s.call(s.log.start, args...)
}

func (s *session) turnOff() error { return s.call(s.log.stop, "CLIENT", "TRACKING", "OFF") }

// ping takes a refusal as a sign of life too.
func (s *session) ping() error {
	if err := s.call(nil, "PING"); !errors.As(err, new(refusedError)) {
		return err
	}
	return nil
}

// call runs a command on every node. On success it gives done, unless nil, the time of the last reply.
func (s *session) call(done func(at time.Time), args ...string) error {
	s.commanding.Lock()
	defer s.commanding.Unlock()
	replies, err := s.exchange(s.nodes, encode(args), 1)
	if err != nil {
		return err
	}
	for _, r := range replies {
		if r.err != nil {
			return r.err
		}
	}
	if done != nil {
		done(replies[len(replies)-1].at)
	}
	return nil
}

// exchange sends commandCount encoded commands to each of nodes. The caller holds s.commanding.
func (s *session) exchange(nodes []net.Conn, commands []byte, commandCount int) ([]reply, error) {
	if err := s.send(nodes, commands); err != nil {
		return nil, err
	}
	timeout := time.NewTimer(replyTimeout)
	defer timeout.Stop()
	replies := make([]reply, len(nodes)*commandCount)
	for i := range replies {
		select {
		case replies[i] = <-s.replies:
		case <-timeout.C:
			s.close()
			return nil, errLost
		case <-s.closed:
			return nil, errLost
		}
	}
	return replies, nil
}

func (s *session) send(nodes []net.Conn, commands []byte) error {
	for _, node := range nodes {
		_ = node.SetWriteDeadline(time.Now().Add(replyTimeout)) // A closed connection fails the write too.
		if _, err := node.Write(commands); err != nil {
			s.close()
			return errLost
		}
	}
	return nil
}

func (s *session) close() {
	s.closing.Do(func() {
		close(s.closed)
		for _, node := range s.nodes {
			_ = node.Close()
		}
		s.log.stop(s.log.now())
	})
}
