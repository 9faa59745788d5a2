//go:build linux

// Command bench measures baihu, and the peers that it is given, against one instant model on loopback.
// Everything runs in a network namespace that has no other interface, with throw-away homes.
//
//	go run ./bench [-peer PATH] [-zeroclaw PATH] [-before PATH] [-runs N] [-only TABLE] [-sizes UNIT]
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
	"baihu/internal/sandbox"
)

// isolatedName is the argv[0] of the copy that runs inside the namespace.
const isolatedName = "bench-isolated"

var (
	binary   = flag.String("baihu", "", "the `binary` to measure; by default it is built")
	peer     = flag.String("peer", "", "a PicoClaw `binary` to compare with")
	zeroClaw = flag.String("zeroclaw", "", "a ZeroClaw `binary` to compare with")
	before   = flag.String("before", "", "an earlier baihu `binary` to compare with")
	runs     = flag.Int("runs", 31, "how often each thing is measured")
	only     = flag.String("only", "", "run just this `table`: compare, search, cost, load, checkpoints or wide")
	sizes    = flag.String("sizes", "", "in the wide table, just the part with this `unit`, such as notes")
)

func main() {
	flag.Parse()
	run := isolate
	if os.Args[0] == isolatedName {
		run = measure
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// must ends the benchmark on a failure: no figure is better than a wrong one.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func isolate() error {
	dir, err := os.MkdirTemp("", "baihu-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *binary == "" {
		if *binary, err = harness.Build(dir); err != nil {
			return err
		}
	}
	inside := &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{isolatedName, "-baihu", *binary}, os.Args[1:]...),
		Env: append(os.Environ(), "TMPDIR="+dir), Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL},
	}
	if os.Geteuid() != 0 {
		inside.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		inside.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		inside.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return inside.Run()
}

// install copies a program, as a package would. How a file came into the page cache moves a process's
// resident memory by up to 3 MiB, and a linker's output is cached in another way than a copy.
func install(program string) string {
	installed := filepath.Join(must(os.MkdirTemp("", "bin")), filepath.Base(program))
	from, to := must(os.Open(program)), must(os.OpenFile(installed, os.O_WRONLY|os.O_CREATE, 0o755))
	must(io.Copy(to, from))
	check(errors.Join(to.Sync(), to.Close(), from.Close()))
	return installed
}

func measure() error {
	if err := sandbox.RaiseLoopback(); err != nil {
		return err
	}
	for _, program := range []*string{binary, peer, zeroClaw, before} {
		if *program != "" {
			*program = install(*program)
		}
	}
	tables := map[string]func(*model){"compare": compare, "search": search, "cost": cost, "load": load, "checkpoints": checkpoints, "wide": wide}
	if *only != "" && tables[*only] == nil {
		return errors.New("there is no table " + *only)
	}
	cpu := string(must(os.ReadFile("/proc/cpuinfo")))
	_, name, _ := strings.Cut(cpu, "model name\t: ")
	name, _, _ = strings.Cut(name, "\n")
	fmt.Printf("%d × %s\n", strings.Count(cpu, "processor\t"), name)
	m := newModel()
	defer m.Close()
	for _, table := range []string{"compare", "search", "cost", "load", "checkpoints", "wide"} {
		if *only == "" || *only == table {
			tables[table](m)
		}
	}
	return nil
}
