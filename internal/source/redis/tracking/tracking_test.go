package tracking

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

type recorder struct {
	mu   sync.Mutex
	keys []string
}

func (r *recorder) Wrote(key []byte, _ uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys = append(r.keys, string(key))
}

func (*recorder) Gap() {}

func (*recorder) Timing() bool { return false }

func (r *recorder) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys := slices.DeleteFunc(r.keys, func(key string) bool { return !strings.Contains(key, ":") || key == Channel })
	r.keys = nil
	return keys
}

func listen(t *testing.T, server *testenv.Redis) (*Listener, *recorder) {
	heard := new(recorder)
	listener := New(testenv.Connect(t, server.Options()), time.Now, heard)
	t.Cleanup(listener.Reset)
	return listener, heard
}

func TestSyncDeliversEveryEarlierWrite(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testenv.T, ...string) *testenv.Redis{"redis": testenv.StartRedis, "valkey": testenv.StartValkey} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t, "--requirepass", "pw")
			listener, heard := listen(t, server)
			prefixes := []string{"a:", "b \r\n:"}
			first := listener.Sync(t.Context(), prefixes, math.MaxInt64)
			require.NoError(t, first.Err)
			for _, key := range []string{"a:1", "c:1", "b \r\n:+OK\r\n", "a:" + strings.Repeat("x", 10*MaxKeyLength), "a:1"} {
				server.Do("set", key, 1)
			}
			second := listener.Sync(t.Context(), prefixes, math.MaxInt64)
			assert.Equal(t, []string{"a:1", "b \r\n:+OK\r\n", "a:1"}, heard.take())
			assert.Equal(t, first.Stretch, second.Stretch)
			assert.InDelta(t, 1, second.Coverage(first), 0)

			server.Do("flushall")
			assert.Greater(t, listener.Sync(t.Context(), prefixes, math.MaxInt64).Stretch, second.Stretch)
		})
	}
}

func TestFrequentWritesAreAllHeardInBatches(t *testing.T) {
	t.Parallel()
	server, overTLS := testenv.StartRedisTLS(t)
	heard := new(recorder)
	listener := New(testenv.Connect(t, overTLS), time.Now, heard)
	t.Cleanup(listener.Reset)
	first, written := listener.Sync(t.Context(), nil, math.MaxInt64), 0
	write := func() {
		for range 50 {
			server.Do("set", "a:1", 1)
			written++
		}
	}
	testenv.Until(t, "batching", func() error {
		if write(); !listener.session.busy.Load() {
			return errors.New("not yet")
		}
		return nil
	})
	write()
	write()
	assert.Equal(t, first.Stretch, listener.Sync(t.Context(), nil, math.MaxInt64).Stretch)
	assert.Len(t, heard.take(), written)
}

func TestASilentConnectionIsNotTakenForAQuietOne(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	listener, _ := listen(t, server)
	require.NotZero(t, listener.Sync(t.Context(), nil, math.MaxInt64).Stretch)
	server.Freeze()
	status := listener.Sync(t.Context(), nil, math.MaxInt64)
	assert.Zero(t, status.Stretch)
	assert.Error(t, status.Err)
}

func TestAConnectionThatEndsWithItsFirstReplyIsNotListening(t *testing.T) {
	t.Parallel()
	for range 50 {
		server, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		go func() {
			client, err := server.Accept()
			_ = server.Close()
			if err != nil {
				return
			}
			for lines := bufio.NewScanner(client); lines.Scan(); {
				if slices.Contains([]string{"TRACKING", "SUBSCRIBE"}, lines.Text()) {
					_, _ = io.WriteString(client, "+OK\r\n")
				} else if lines.Text() == "BCAST" {
					_ = client.Close()
				}
			}
		}()
		listener := New(testenv.Connect(t, redisconn.Options{Addrs: []string{server.Addr().String()}}), time.Now, new(recorder))
		listener.configRefused = true // The server accepts one connection.
		listener.Sync(t.Context(), nil, math.MaxInt64)
		listener.Reset()
		require.Zero(t, listener.log.status().Stretch)
	}
}

func TestARefusalIsNotRetriedEverySample(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--user", "default", "on", "nopass", "~*", "+@all", "-client|tracking")
	listener, _ := listen(t, server)
	for range 5 {
		assert.ErrorContains(t, listener.Sync(t.Context(), nil, math.MaxInt64).Err, "NOPERM")
	}
	assert.Equal(t, 1, server.Calls()["client|tracking"])
}

func TestHeavyTrafficIsHeardPartOfTheTime(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	listener, _ := listen(t, server)
	first := listener.Sync(t.Context(), nil, math.MaxInt64)
	testenv.Until(t, "a rest from listening", func() error {
		listener.session.messages.Add(2 * burst)
		if listener.Sync(t.Context(), nil, math.MaxInt64).Stretch != 0 {
			return errors.New("still listening")
		}
		return nil
	})
	testenv.Until(t, "listening to resume", func() error {
		if status := listener.Sync(t.Context(), nil, math.MaxInt64); status.Stretch <= first.Stretch || status.Coverage(first) == 1 {
			return errors.New("still resting")
		}
		return nil
	})
}

func TestTheThrottleBoundsAnnouncementsAtAnyRate(t *testing.T) {
	const cycles = 2400
	for _, rate := range []float64{0, 10, 900, 1100, 5000, 30_000} {
		throttle, heard, full := newThrottle(), 0.0, true
		for range cycles {
			messages := rate * throttle.window().Seconds()
			throttle.heard(messages)
			heard, full = heard+messages, full && throttle.share == 1
		}
		assert.LessOrEqual(t, heard/(cycles*cycle.Seconds()), float64(fullRate), rate)
		assert.Equal(t, rate <= fullRate, full, rate)
		for range 40 {
			throttle.heard(0)
		}
		assert.InDelta(t, 1, throttle.share, 0, "once the traffic has gone")
	}
}

func FuzzTokenizer(f *testing.F) {
	f.Add([]byte(">2\r\n$10\r\ninvalidate\r\n*1\r\n$3\r\nkey\r\n+PONG\r\n_\r\n-ERR no\r\n"))
	f.Add([]byte("\n$-1\r\n$99999999999\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		tokens := newTokenizer(bytes.NewReader(input))
		for n := 0; ; n++ {
			if _, text, err := tokens.next(); err != nil {
				break
			} else if n > len(input) || !bytes.Contains(input, text) {
				t.Fatalf("token %d is %q", n, text)
			}
		}

		kind, text, err := newTokenizer(bytes.NewReader(encode([]string{string(input)}))).next()
		if len(input) > MaxKeyLength {
			require.ErrorIs(t, err, io.EOF)
			return
		}
		require.NoError(t, err)
		assert.Equal(t, keyToken, kind)
		assert.Equal(t, string(input), string(text))
	})
}
