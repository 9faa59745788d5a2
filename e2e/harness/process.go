package harness

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"baihu/internal/safetext"
)

// Process is the binary, running in the background or on a terminal.
type Process struct {
	t      testing.TB
	Cmd    *exec.Cmd
	input  io.Writer
	exited chan struct{}

	mu     sync.Mutex
	output strings.Builder
	// seen is how much of the text Expect has passed.
	seen int
}

// Start starts the binary with no terminal.
func (o *Owner) Start(args ...string) *Process {
	o.T.Helper()
	p := &Process{t: o.T, Cmd: o.Command(args...)}
	p.Cmd.Stdout, p.Cmd.Stderr = p, p
	if err := p.Cmd.Start(); err != nil {
		o.T.Fatal(err)
	}
	return p.reap(func() {})
}

// Terminal starts the binary on a real pseudo-terminal.
func (o *Owner) Terminal(args ...string) *Process {
	o.T.Helper()
	p := &Process{t: o.T, Cmd: o.Command(args...)}
	screen, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		o.T.Skipf("needs a pseudo-terminal: %v", err)
	}
	p.input = screen
	return p.reap(func() {
		_, _ = io.Copy(p, screen) // It ends with an error when the process does.
		screen.Close()
	})
}

func (p *Process) reap(drain func()) *Process {
	p.exited = make(chan struct{})
	go func() {
		drain()
		_ = p.Cmd.Wait()
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		// A binary built with -race cannot say so by its status when it is killed.
		if <-p.exited; strings.Contains(p.Raw(), "WARNING: DATA RACE") {
			p.t.Error(p.Raw())
		}
	})
	return p
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Raw returns all that has been printed.
func (p *Process) Raw() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Text is Raw without escape sequences.
func (p *Process) Text() string { return safetext.Strip(p.Raw()) }

// Expect waits for each text in turn, after those that were expected before.
func (p *Process) Expect(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		for deadline, ended := time.Now().Add(Patience), false; ; time.Sleep(2 * time.Millisecond) {
			all := p.Text()
			if at := strings.Index(all[min(p.seen, len(all)):], text); at >= 0 {
				p.seen += at + len(text)
				break
			}
			if ended {
				p.t.Fatalf("%q did not appear after byte %d of:\n%s", text, p.seen, all)
			}
			ended = p.Exited() || time.Now().After(deadline)
		}
	}
}

// Type sends keys to the terminal. Enter is "\r". Wait for a prompt first: what is typed ahead of an
// approval is discarded.
func (p *Process) Type(keys string) {
	p.t.Helper()
	if _, err := io.WriteString(p.input, keys); err != nil {
		p.t.Fatal(err)
	}
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("baihu did not end:\n%s", p.Text())
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Signal sends a signal and returns the exit status.
func (p *Process) Signal(signal os.Signal) int {
	p.t.Helper()
	_ = p.Cmd.Process.Signal(signal) // It may have ended.
	return p.Wait()
}
