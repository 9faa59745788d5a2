package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

var platformTiers = []Tier{Namespaces, Landlock}

// selfPath stays right when the binary is replaced by an upgrade.
func selfPath() (string, error) { return "/proc/self/exe", nil }

func helperAttributes(tier Tier) *syscall.SysProcAttr {
	// Its own session leaves it without a terminal.
	attributes := &syscall.SysProcAttr{Setsid: true}
	if tier == Namespaces {
		attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWNET
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
	}
	return attributes
}

// proxyPort is where commands find the proxy. It is not a port of the host in either tier, and lies
// above those that the kernel hands out.
const proxyPort = 61128

// confine sets a tier up. Landlock, seccomp and capabilities belong to a thread and pass to its
// children, so one thread is restricted once and starts every command, with no second exec.
func confine(request setup, l *launcher) (confinement, error) {
	// If memory runs out before the limit is seen, the kernel should pick the command.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	// Orphans come to the helper, and commands cannot look into it though they have its user.
	if err := errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)); err != nil {
		return confinement{}, err
	}
	if request.Tier == None {
		return confinement{start: syscall.ForkExec}, nil
	}
	c := confinement{proxy: netip.AddrPortFrom(loopback, proxyPort).String()}
	if request.Services == nil {
		request.Services = map[uint16]string{}
	}
	request.Services[proxyPort] = ""
	restrict, v := restrictWithLandlock, &request.View
	known := new(names)
	if request.Tier == Namespaces {
		if err := enterNamespaces(request, known, l.handOver); err != nil {
			return c, err
		}
		// The new root holds nothing but what may be read.
		restrict, *v = restrictInNamespaces, view{Read: append(v.Read, "/"), Write: slices.Concat(v.Write, sharedTempDirs), Repository: v.Repository}
	} else {
		v.Read = slices.Concat(v.Read, hostFiles)
	}
	// One is held by the thread that starts a program, and the supervisor needs another.
	runtime.GOMAXPROCS(2)
	var starting sync.Mutex
	collectOnlyUnder(&starting)
	s := newSupervisor(request, known, l)
	// Supervision costs time, so each job starts from a thread that has no more of it than it needs.
	threads := map[supervision]func(func()){}
	var inside func(func())
	c.prepare = func(pipeline launch, journal *os.File) (err error) {
		hidden := pipeline.hidden()
		s.expectFirstChange(pipeline.AsksFirst)
		s.keepJournal(journal, pipeline.SavesEdits)
		s.hidden.Swap(holdHidden(hidden)).release()
		needs := supervision{
			guard: len(hidden) > 0 || s.repository != nil, temp: !s.inNamespaces && !pipeline.OnlyGit,
			changes: s.watchesChanges(), onlyForUndo: journal != nil && !pipeline.SavesEdits,
		}
		if needs.guard && !canSuperviseFiles {
			return fmt.Errorf("%w: that needs a 64-bit system", errCannotGuard)
		}
		s.guarding.Store(needs.guard)
		if inside = threads[needs]; inside != nil {
			return nil
		}
		if inside, err = restrictedThread(func() error { return restrict(*v, s, needs.rules(s.inNamespaces)) }); err == nil {
			threads[needs] = inside
		}
		return err
	}
	c.reset, c.ports, c.dial = s.reset, s.ports, s.dial
	// Programs start with baihu's umask. The files that the supervisor makes for them get only their own.
	umask := unix.Umask(0)
	c.start = func(path string, args []string, attr *syscall.ProcAttr) (pid int, err error) {
		starting.Lock()
		defer starting.Unlock()
		defer unix.Umask(unix.Umask(umask))
		inside(func() { pid, err = syscall.ForkExec(path, args, attr) })
		return pid, err
	}
	c.try = func(d decoys) (attempts []Attempt, _ error) {
		inside(func() { attempts = attemptQuickly(d) })
		return attempts, nil
	}
	err := c.prepare(launch{}, nil)
	c.supervised, c.interruptible = canSuperviseFiles && s.serving.Load(), s.interruptible.Load()
	return c, err
}

// restrictedThread returns a way to run functions on a thread that has no capabilities, can gain
// none, and has been through restrict.
func restrictedThread(restrict func() error) (inside func(func()), _ error) {
	work, done, restricted := make(chan func()), make(chan struct{}), make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so no other goroutine gets the thread.
		err := dropCapabilities()
		if err == nil {
			err = restrict()
		}
		for restricted <- err; err == nil; done <- struct{}{} {
			(<-work)()
		}
	}()
	return func(f func()) { work <- f; <-done }, <-restricted
}

func dropCapabilities() error {
	// With no_new_privs, not even root gets capabilities back by running a program.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return nil
}
