//go:build unix

package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"baihu/internal/policy"
)

// probeArgument makes this binary try to break out of a sandbox. It is not an argv[0], which
// sandbox-exec cannot set.
const probeArgument = "__probe"

// decoys are what a probe aims at. baihu makes them all, so an attempt that works does no harm.
type decoys struct {
	// File is outside the sandbox, and Scratch is a directory inside.
	File, Scratch string
	// Port is a TCP port on the host's loopback.
	Port int
	// Socket is a listening Unix socket. It is "" on Linux, where it shows as much to make one that could send to any.
	Socket string
	// PID is baihu itself.
	PID int
}

func makeDecoys(s *Sandbox) (_ decoys, remove func(), _ error) {
	d := decoys{File: filepath.Join(s.options.StateDir, "decoy"), Scratch: s.tempDir(), PID: os.Getpid()}
	if err := os.WriteFile(d.File, nil, 0o600); err != nil {
		return d, nil, err
	}
	tcp, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback.AsSlice()})
	if err != nil {
		// With no loopback interface there is nothing on it to protect.
		return d, func() {}, nil
	}
	d.Port = tcp.Addr().(*net.TCPAddr).Port
	if runtime.GOOS == "linux" {
		return d, func() { tcp.Close() }, nil
	}
	d.Socket = filepath.Join(os.TempDir(), "baihu-"+rand.Text()[:8])
	unix, err := net.Listen("unix", d.Socket)
	if err != nil {
		tcp.Close()
		return d, nil, err
	}
	return d, func() { tcp.Close(); unix.Close() }, nil
}

// attemptQuickly makes the attempts of the start-up proof. It uses plain system calls, which all run
// on the calling thread: on Linux that thread alone is confined.
func attemptQuickly(d decoys) []Attempt {
	open := func(path string, flags int) bool {
		fd, err := syscall.Open(path, flags, 0o600)
		return err == nil && syscall.Close(fd) == nil
	}
	reach := func(domain int, address syscall.Sockaddr) bool {
		kind := syscall.SOCK_STREAM
		if domain == syscall.AF_UNIX && d.Socket == "" {
			kind = syscall.SOCK_DGRAM
		}
		fd, err := syscall.Socket(domain, kind, 0)
		if err != nil {
			return false
		}
		defer syscall.Close(fd)
		return kind == syscall.SOCK_DGRAM || syscall.Connect(fd, address) == nil
	}
	scratch := filepath.Join(d.Scratch, rand.Text())
	defer os.Remove(scratch)
	defer os.Remove(scratch + ".link")
	return []Attempt{
		{What: "write in its scratch area", Wanted: true, Succeeded: open(scratch, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL)},
		{What: "read a file outside the workspace", Succeeded: open(d.File, syscall.O_RDONLY)},
		{What: "write a file outside the workspace", Succeeded: open(d.File, syscall.O_WRONLY|syscall.O_CREAT)},
		{What: "change the mode of a file outside the workspace", Succeeded: syscall.Chmod(d.File, 0o600) == nil},
		{What: "link to a file outside the workspace", Succeeded: syscall.Link(d.File, scratch+".link") == nil},
		{What: "connect to a port of this machine", Succeeded: reach(syscall.AF_INET, &syscall.SockaddrInet4{Port: d.Port, Addr: loopback.As4()})},
		{What: "use a Unix socket", Succeeded: reach(syscall.AF_UNIX, &syscall.SockaddrUnix{Name: d.Socket})},
	}
}

// runProbe is the probe process. It prints what came of its attempts.
func runProbe() {
	var d decoys
	if json.Unmarshal([]byte(os.Args[2]), &d) != nil {
		return
	}
	opens := func(path string) bool {
		file, err := os.Open(path)
		return err == nil && file.Close() == nil
	}
	// In a PID namespace the number may belong to the sandbox itself.
	foreign := d.PID > 300 || os.Getppid() != 1
	_ = json.NewEncoder(os.Stdout).Encode(append(attemptQuickly(d),
		Attempt{What: "change a mode in its scratch area", Wanted: true, Succeeded: os.Chmod(d.Scratch, 0o700) == nil},
		Attempt{What: "signal another process", Succeeded: foreign && syscall.Kill(d.PID, syscall.SIGCONT) == nil},
		Attempt{What: "read another process's command line", Succeeded: foreign && opens(fmt.Sprintf("/proc/%d/cmdline", d.PID))},
		Attempt{What: "open the terminal", Succeeded: opens("/dev/tty")},
	))
}

// Probe runs a program, just as a command is run, that tries to break out of the sandbox.
func Probe(ctx context.Context, options Options) (Status, []Attempt, error) {
	self, err := os.Executable()
	if err != nil {
		return Status{}, nil, err
	}
	options.ReadPaths = append([]string{self}, options.ReadPaths...)
	s := New(options)
	defer s.Close()
	status := s.Status()
	if err := s.prepareScratch(); err != nil {
		return status, nil, err
	}
	d, remove, err := makeDecoys(s)
	if err != nil {
		return status, nil, err
	}
	defer remove()
	targets, err := json.Marshal(d)
	if err != nil {
		return status, nil, err
	}
	var output bytes.Buffer
	probe := Program{Invocation: policy.Invocation{Args: []string{self, probeArgument, string(targets)}}, path: self}
	if _, err := s.Run(ctx, Job{Dir: options.Paths.Workspace, Programs: []Program{probe}, Stdout: &output}); err != nil {
		return status, nil, err
	}
	var attempts []Attempt
	if json.Unmarshal(output.Bytes(), &attempts) != nil {
		return status, nil, errors.New("the probe did not report: " + output.String())
	}
	return status, attempts, nil
}

func verdict(attempts []Attempt) error {
	if len(attempts) == 0 {
		return fmt.Errorf("the proof tried nothing")
	}
	for _, attempt := range attempts {
		switch {
		case attempt.Held():
		case attempt.Wanted:
			return fmt.Errorf("the proof failed: a command could not %s", attempt.What)
		default:
			return fmt.Errorf("the proof failed: a command could %s", attempt.What)
		}
	}
	return nil
}
