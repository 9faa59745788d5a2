package sandbox

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// supervisor answers the system calls that the Landlock tier cannot judge by their numbers alone.
// A command can change its memory and descriptors after they were looked at, so whatever depends on
// them is carried out here, on the supervisor's own copy, and never passed back to the kernel.
type supervisor struct {
	listener int
	writable []string
	services map[uint16]string
	handOver func(fd int, service string)

	mu sync.Mutex
	// ports are those that the running command has listened on, each with a socket that reserves it.
	ports map[uint16]int
}

func newSupervisor(request setup, handOver func(fd int, service string)) *supervisor {
	return &supervisor{writable: request.View.Write, services: request.Services, handOver: handOver, ports: map[uint16]int{}}
}

// notification is the kernel's seccomp_notif.
type notification struct {
	id   uint64
	pid  uint32
	_    uint32
	call int32
	_    uint32
	_    uint64
	args [6]uint64
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// addFD is the kernel's seccomp_notif_addfd.
type addFD struct {
	id                           uint64
	flags, source, target, attrs uint32
}

var (
	// errProceed lets the kernel run the call as it stands.
	errProceed = errors.New("proceed")
	// errAnswered says that the caller has had its answer.
	errAnswered = errors.New("answered")
)

func (s *supervisor) ioctl(request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

func (s *supervisor) serve(listener int) {
	// What is done for a command is done with no more rights than it has.
	runtime.LockOSThread()
	if dropCapabilities() != nil {
		os.Exit(1)
	}
	s.listener = listener
	// Switching straight to the supervisor and back is several times faster, from Linux 6.6.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		n := &notification{}
		if s.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)) != nil {
			continue // The caller was interrupted or killed.
		}
		n.modernise()
		switch n.call {
		case unix.SYS_CONNECT:
			go func() { s.answer(n, s.connect(n)) }()
		case unix.SYS_BIND:
			s.answer(n, s.bind(n))
		case unix.SYS_OPENAT:
			s.answer(n, s.open(n))
		case unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT:
			s.answer(n, s.changeAttributes(n))
		case unix.SYS_SETPRIORITY:
			s.answer(n, ownProcess(int(int32(n.args[1]))))
		case unix.SYS_KILL:
			s.answer(n, ownProcessOrGroup(int(n.pid), int(int32(n.args[0]))))
		default:
			s.answer(n, ownProcess(int(int32(n.args[0]))))
		}
	}
}

func (s *supervisor) answer(n *notification, outcome error) {
	r := response{id: n.id}
	errno, isErrno := errors.AsType[unix.Errno](outcome)
	switch {
	case outcome == nil:
	case errors.Is(outcome, errAnswered):
		return
	case errors.Is(outcome, errProceed):
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case isErrno:
		r.errno = -int32(errno)
	default:
		r.errno = -int32(unix.EPERM)
	}
	_ = s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // The caller may have been killed.
}

// proc names a file of the calling thread.
func (n *notification) proc(name string) string {
	return "/proc/" + strconv.Itoa(int(n.pid)) + "/" + name
}

// read copies up to size bytes of the caller's memory.
func (s *supervisor) read(n *notification, address uint64, size int) ([]byte, error) {
	memory, err := unix.Open(n.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, unix.EPERM
	}
	defer unix.Close(memory)
	// Still waiting, so the number has not passed to another process.
	if err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	got, err := unix.Pread(memory, data, int64(address))
	if err != nil {
		return nil, unix.EFAULT
	}
	return data[:got], nil
}

func (s *supervisor) readPath(n *notification, address uint64) (string, error) {
	data, err := s.read(n, address, unix.PathMax)
	if err != nil {
		return "", err
	}
	path, _, terminated := bytes.Cut(data, []byte{0})
	if !terminated {
		return "", unix.ENAMETOOLONG
	}
	return string(path), nil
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
