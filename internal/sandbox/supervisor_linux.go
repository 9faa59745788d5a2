package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// supervisor answers the system calls that the kernel cannot judge by itself. A command can change
// its memory and descriptors after they were looked at, so whatever depends on them is carried out
// here, on the supervisor's own copy, and never passed back to the kernel.
type supervisor struct {
	inNamespaces bool
	// view is what the kernel lets commands use.
	view       view
	workspace  string
	procDevice uint64
	services   map[uint16]string
	handOver   func(fd int, service string)
	// blocked has room for the calls that wait on threads of their own.
	blocked chan struct{}

	// guarding is set while the kernel would allow a job more than it may have. The supervisor then
	// carries out all that the job does with files.
	guarding atomic.Bool
	hidden   atomic.Pointer[hiddenFiles]

	mu sync.Mutex
	// ports are those that the running command has listened on, each with a socket that reserves it.
	ports map[uint16]int
}

const maxBlockedCalls = 256

func newSupervisor(request setup, handOver func(fd int, service string)) *supervisor {
	proc, _ := idAt("/proc")
	s := &supervisor{
		inNamespaces: request.Tier == Namespaces, view: request.View, workspace: request.Workspace, procDevice: proc.device,
		services: request.Services, handOver: handOver, blocked: make(chan struct{}, maxBlockedCalls), ports: map[uint16]int{},
	}
	s.hidden.Store(&hiddenFiles{})
	return s
}

// filter applies rules to the calling thread, and serves the calls that they pass on.
func (s *supervisor) filter(rules []rule) error {
	listener, err := applySeccomp(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // Before Linux 5.19.
		listener, err = applySeccomp(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return err
	}
	if listener == 0 {
		return fmt.Errorf("the system call filter has no listener")
	}
	go s.serve(listener)
	return nil
}

// renounce leaves the calling goroutine with no more rights than a command has.
func renounce() {
	runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
	if dropCapabilities() != nil {
		os.Exit(1)
	}
}

func (s *supervisor) serve(listener int) {
	renounce()
	// Switching straight to the supervisor and back is several times faster, from Linux 6.6.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		n := &notification{listener: listener}
		if _, err := n.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)); err != nil {
			continue // The caller was interrupted or killed.
		}
		n.modernise()
		n.answer(s.decide(n))
	}
}

func (s *supervisor) decide(n *notification) error {
	switch n.call {
	case unix.SYS_CONNECT:
		return s.later(n, func() error { return s.connect(n) })
	case unix.SYS_BIND:
		return s.bind(n)
	case unix.SYS_GETDENTS64:
		return s.list(n)
	case unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT:
		return s.changeAttributes(n)
	case unix.SYS_SETPRIORITY:
		return ownProcess(int(int32(n.args[1])))
	case unix.SYS_KILL:
		return ownProcessOrGroup(int(n.pid), int(int32(n.args[0])))
	}
	if call := uintptr(n.call); slices.Contains(signalCalls, call) || slices.Contains(tuningCalls, call) {
		return ownProcess(int(int32(n.args[0])))
	}
	return s.useFiles(n)
}

// later answers a call that may block, and then closes held.
func (s *supervisor) later(n *notification, act func() error, held ...int) error {
	select {
	case s.blocked <- struct{}{}:
	default:
		closeFDs(held...)
		return unix.EAGAIN
	}
	go func() {
		renounce()
		n.answer(act())
		closeFDs(held...)
		<-s.blocked
	}()
	return errLater
}

// ownProcess lets a call proceed if the process or thread that it names belongs to the command. The
// number is in a register, where the command cannot change it.
func ownProcess(pid int) error {
	for range maxAncestors {
		p, ok := readProcess(pid)
		switch {
		case !ok:
			return unix.ESRCH
		case p.parent == os.Getpid():
			return errProceed
		case p.parent <= 1:
			return unix.EPERM
		}
		pid = p.parent
	}
	return unix.EPERM
}

const maxAncestors = 1 << 16

func ownProcessOrGroup(caller, target int) error {
	if target > 0 {
		return ownProcess(target)
	}
	group := -target
	if target == 0 {
		group, _ = unix.Getpgid(caller)
	}
	if group <= 1 || group == os.Getpid() {
		return unix.EPERM
	}
	// A group lies within a session, and the command's sessions hold nothing else but the helper.
	processes, _ := new(processTree).descendants()
	if slices.ContainsFunc(processes, func(p processInfo) bool { return p.group == group }) {
		return errProceed
	}
	return unix.ESRCH
}
