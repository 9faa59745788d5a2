// Package harness drives the built binary as an owner would, with an empty home directory.
//
// A test package that uses it needs: func TestMain(m *testing.M) { harness.Main(m) }
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"baihu/internal/cli"
	"baihu/internal/testenv"
)

// Binary is the program under test, built as for a release, or the one that BAIHU_TEST_BINARY names.
var Binary = os.Getenv("BAIHU_TEST_BINARY")

// Linked puts the program in the test's own binary, since go test reuses a result while that is unchanged.
var Linked func() int

// Main builds the binary and runs the tests.
func Main(m *testing.M) {
	Linked = cli.Main
	if Binary == "" {
		dir, err := os.MkdirTemp("", "baihu-binary")
		if err == nil {
			defer os.RemoveAll(dir)
			Binary, err = Build(dir)
		}
		if err != nil {
			panic(err)
		}
	}
	m.Run()
}

// Build builds the binary in dir, where any user can run it.
func Build(dir string) (string, error) {
	path := filepath.Join(dir, "baihu")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, "baihu/cmd/baihu")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building baihu: %w\n%s", err, output)
	}
	return path, os.Chmod(dir, 0o755)
}

// Patience is how long a test waits for something that should happen at once, on a busy machine.
const Patience = 90 * time.Second

// Owner is a user with a home directory of their own.
type Owner struct {
	T testing.TB
	// Home is the user's home, State is ~/.baihu, and Workspace is the default one. It exists.
	Home, State, Workspace string
	// Env is all of the binary's environment.
	Env []string
	// Prepare, if set, may alter each command before it starts.
	Prepare func(*exec.Cmd)
}

// NewOwner makes an owner with no configuration, whose Ollama does not run. It needs the basic
// utilities, since baihu offers no shell tool without them.
func NewOwner(t testing.TB) *Owner {
	t.Helper()
	testenv.Utilities(t)
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	o := &Owner{T: t, Home: home, State: filepath.Join(home, ".baihu"), Workspace: filepath.Join(home, ".baihu", "workspace")}
	if err := os.MkdirAll(o.Workspace, 0o700); err != nil {
		t.Fatal(err)
	}
	o.Env = []string{
		"HOME=" + home, "USERPROFILE=" + home, "PATH=" + os.Getenv("PATH"), "SystemRoot=" + os.Getenv("SystemRoot"),
		"TERM=xterm", "OLLAMA_HOST=" + noOllama(t),
	}
	return o
}

// Configure replaces config.toml.
func (o *Owner) Configure(toml string) *Owner {
	o.T.Helper()
	WriteFile(o.T, filepath.Join(o.State, "config.toml"), toml, 0o600)
	return o
}

// Write puts a file in the workspace.
func (o *Owner) Write(name, content string) {
	o.T.Helper()
	WriteFile(o.T, filepath.Join(o.Workspace, name), content, 0o644)
}

// Read returns a file of the workspace, or "" if there is none.
func (o *Owner) Read(name string) string {
	content, _ := os.ReadFile(filepath.Join(o.Workspace, name))
	return string(content)
}

// WriteFile writes a file, with its folders.
func WriteFile(t testing.TB, path, content string, mode os.FileMode) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)); err != nil {
		t.Fatal(err)
	}
}

// Command returns the binary with arguments, to be killed when the test ends.
func (o *Owner) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(o.T.Context(), Binary, args...)
	cmd.Dir, cmd.Env = o.Home, o.Env
	if o.Prepare != nil {
		o.Prepare(cmd)
	}
	return cmd
}

// Result is what a run of the binary gave.
type Result struct {
	t              testing.TB
	Stdout, Stderr string
	Status         int
}

// Run runs the binary with no terminal and no input.
func (o *Owner) Run(args ...string) Result {
	o.T.Helper()
	return o.Pipe("", args...)
}

// Pipe runs the binary with input from a pipe.
func (o *Owner) Pipe(input string, args ...string) Result {
	o.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := o.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		o.T.Fatal(err)
	}
	overdue := time.AfterFunc(3*Patience, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // The status is in the result.
	if !overdue.Stop() {
		o.T.Fatalf("baihu %q did not end:\n%s%s", args, &stdout, &stderr)
	}
	return Result{o.T, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Want fails the test unless the run ended with status and printed each text, on either stream.
func (r Result) Want(status int, texts ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("the status is %d, want %d\nstdout: %.4000s\nstderr: %.4000s", r.Status, status, r.Stdout, r.Stderr)
	}
	WantText(r.t, r.Stdout+r.Stderr, texts...)
	return r
}

// WantText fails the test unless got contains each text.
func WantText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("%q is missing from:\n%.8000s", text, got)
		}
	}
}

// Eventually waits until done returns true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for !done() {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
