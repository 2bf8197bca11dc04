package testenv

import (
	"bytes"
	"context"
	"net"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// Process is a running program. It is killed, with its children, when the test ends.
type Process struct {
	t      T
	cmd    *exec.Cmd
	output lockedBuffer
	done   chan struct{}
	err    error
	quiet  bool // its output has been handed over
}

// Command is exec.Command for a Tool.
func Command(t T, tool string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(Tool(t, tool), args...)
}

// Start runs cmd in the background. The end of its output is logged if the test fails.
func Start(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = true
	dieWithParent(cmd.SysProcAttr)
	cmd.WaitDelay = 2 * time.Second

	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The child dies with the thread that started it.
		defer runtime.UnlockOSThread()
		defer close(p.done)
		p.err = cmd.Start()
		started <- p.err
		if p.err == nil {
			p.err = cmd.Wait()
		}
	}()
	require.NoError(t, <-started)
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() && !p.quiet && output != "" {
			t.Logf("last output of %s:\n%s", p.name(), output[max(0, len(output)-2000):])
		}
	})
	return p
}

// Run runs cmd to its end, which must be a success, and returns its output.
func Run(t T, cmd *exec.Cmd) string {
	t.Helper()
	p := Start(t, cmd)
	<-p.done
	p.quiet = true
	require.NoError(t, p.err, "%s: %s", p.name(), p.Output())
	return p.Output()
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns what the process has written so far, to either stream.
func (p *Process) Output() string { return p.output.String() }

// Exited says whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal signals the process, but not its children.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Freeze stops the process where it is. Its sockets stay open.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Throttle slows the process as a CPU quota does: it runs for runTime, is frozen
// for freezeTime, and so on. The returned function ends that and leaves it running.
func (p *Process) Throttle(runTime, freezeTime time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	sleep := func(duration time.Duration) {
		select {
		case <-ctx.Done():
		case <-time.After(duration):
		}
	}
	var loop sync.WaitGroup
	loop.Go(func() {
		for ctx.Err() == nil {
			p.Freeze()
			sleep(freezeTime)
			p.Thaw()
			sleep(runTime)
		}
	})
	stop = func() {
		cancel()
		loop.Wait()
	}
	p.t.Cleanup(stop)
	return stop
}

// Kill ends the process and its children at once.
func (p *Process) Kill() {
	if !p.Exited() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
		<-p.done
	}
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() error {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns how the process ended. It fails the test if that takes longer than Patience.
func (p *Process) Wait() error {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not exit within %s", p.name(), Patience)
	}
	return p.err
}

// Until is the package's Until, failing at once if the process exits.
func (p *Process) Until(what string, condition func() error) {
	p.t.Helper()
	Until(p.t, what, func() error {
		if p.Exited() {
			p.t.Fatalf("%s exited (%v) while we waited for %s", p.name(), p.err, what)
		}
		return condition()
	})
}

// UntilListening waits for the process to accept TCP connections at addr.
func (p *Process) UntilListening(addr string) {
	p.t.Helper()
	p.Until(p.name()+" to listen", func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
