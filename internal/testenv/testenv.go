// Package testenv starts the real programs that tests and benchmarks run
// against. Everything listens on loopback, and ends with the test that started it.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a condition may take to come true on a busy machine.
const Patience = 60 * time.Second

// T is the part of testing.TB that this package needs. Main supplies one to a program.
type T interface {
	require.TestingT
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Main runs the body of a benchmark program, then its cleanups. It exits with status 1 if the body failed.
func Main(body func(t T)) {
	p := new(program)
	for step := func() { body(p) }; step != nil; step = p.nextCleanup() {
		var wg sync.WaitGroup
		wg.Go(step) // FailNow ends its goroutine.
		wg.Wait()
	}
	if p.Failed() {
		os.Exit(1)
	}
}

type program struct {
	mu       sync.Mutex
	failed   bool
	cleanups []func()
}

func (*program) Helper() {}

func (*program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Errorf(format string, args ...any) {
	p.Logf(format, args...)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed = true
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *program) FailNow() { p.Fatalf("stopped") }

func (p *program) Failed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) nextCleanup() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.cleanups) == 0 {
		return nil
	}
	last := p.cleanups[len(p.cleanups)-1]
	p.cleanups = p.cleanups[:len(p.cleanups)-1]
	return last
}

// Until waits for a condition, which returns nil once it holds, and fails with its last error after Patience.
func Until(t T, what string, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Root returns the top of the repository.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("run this from inside the repository")
	return ""
}

// Dir returns a temporary directory whose path is short enough for a Unix socket.
func Dir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "lqe")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// File writes a temporary file and returns its path.
func File(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(Dir(t), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Port returns a free loopback port that stays this test's, even while its
// server is down. It lies below the range that the kernel hands to clients, and
// a UDP socket of the same number keeps other test processes off it.
func Port(t T) int {
	t.Helper()
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		claim, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		listener, err := net.Listen("tcp", loopback(port))
		if err != nil {
			_ = claim.Close()
			continue
		}
		_ = listener.Close()
		t.Cleanup(func() { _ = claim.Close() })
		return port
	}
	t.Fatalf("found no free port")
	return 0
}

// Addr is Port as 127.0.0.1:port.
func Addr(t T) string {
	t.Helper()
	return loopback(Port(t))
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
