package sandbox

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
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
	view                         view
	repository                   *repository
	workspace, stateDir, tempDir string
	// realTempEntries are the names in /tmp that are not replaced by private ones.
	realTempEntries []string
	// madeUp is what commands read in place of some of the host's files, by their real paths.
	madeUp     map[string]string
	names      *names
	procDevice uint64
	services   map[uint16]string
	key        portKey
	baihu      *launcher
	// blocked has room for the calls that wait on threads of their own.
	blocked chan struct{}
	// resolving has room for the connections to the name server.
	resolving chan struct{}

	// guarding is set while the kernel would allow a job more than it may have. The supervisor then
	// carries out all that the job does with files.
	guarding atomic.Bool
	hidden   atomic.Pointer[hiddenFiles]
	journal  atomic.Pointer[journalWriter]
	// firstChange is nil for a job that had its checkpoint from the start.
	firstChange atomic.Pointer[firstChange]
	// serving is never set where baihu is supervised itself.
	serving atomic.Bool
	// interruptible is set where a signal can have a call made again that the supervisor has carried out.
	interruptible atomic.Bool

	mu sync.Mutex
	// sockets and terminals are what the running job was given.
	sockets   []ownSocket
	terminals []int
}

const maxBlockedCalls = 256

func newSupervisor(request setup, known *names, baihu *launcher) *supervisor {
	proc := idAt("/proc")
	s := &supervisor{
		inNamespaces: request.Tier == Namespaces, view: request.View, repository: request.View.Repository, procDevice: proc.device,
		workspace: request.Workspace, stateDir: filepath.Dir(request.Home), tempDir: request.Temp,
		realTempEntries: request.View.tempEntries(), madeUp: map[string]string{accountsFile: accounts(request.Home)},
		names: known, resolving: make(chan struct{}, maxBlockedCalls),
		services: request.Services, baihu: baihu, blocked: make(chan struct{}, maxBlockedCalls),
	}
	if !s.inNamespaces {
		s.key = newPortKey()
		s.linkRealTempEntries()
		for path, content := range nameFiles(request.Tier) {
			resolved, _ := filepath.EvalSymlinks(path)
			s.madeUp[cmp.Or(resolved, path)] = content
		}
	}
	s.hidden.Store(&hiddenFiles{})
	return s
}

func (s *supervisor) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.sockets {
		closeFDs(socket.held...)
	}
	closeFDs(s.terminals...)
	s.sockets, s.terminals = nil, nil
	s.names.reset()
}

// filter applies rules to the calling thread, and serves the calls that they pass on.
func (s *supervisor) filter(rules []rule) error {
	listener, err := applySeccomp(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // Before Linux 5.19.
		s.interruptible.Store(true)
		listener, err = applySeccomp(rules, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err == nil {
		s.serving.Store(true)
		go s.serve(listener)
	}
	return err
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
		if _, err := n.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)); errors.Is(err, unix.ENOENT) {
			continue // The caller was interrupted or killed.
		} else if err != nil {
			return
		}
		n.modernise()
		n.answer(s.decide(n))
	}
}

func (s *supervisor) decide(n *notification) error {
	switch n.call {
	case unix.SYS_CONNECT:
		return s.connect(n)
	case unix.SYS_RT_SIGACTION:
		return restartAfterHandler(n)
	case unix.SYS_SOCKET:
		return s.newSocket(n)
	case unix.SYS_GETSOCKNAME:
		return s.tellName(n)
	case unix.SYS_CHDIR, unix.SYS_EXECVE, unix.SYS_STATFS:
		return s.redirect(n, 0)
	case unix.SYS_INOTIFY_ADD_WATCH:
		return s.redirect(n, 1)
	case sysFstatat, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT:
		return s.inspect(n)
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
	} else if slices.Contains(attributeCalls, call) {
		return s.changeExtended(n)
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

// restartAfterHandler amends a handler for SIGCHLD. A signal can interrupt a call that waits for the
// supervisor, and dash, which never expects that of stat, would take a file for missing.
func restartAfterHandler(n *notification) error {
	const flagsAt, restart = 8, 0x10000000 // SA_RESTART
	if n.args[1] == 0 {
		return errProceed
	}
	action, err := n.read(n.args[1], flagsAt+8)
	if err != nil || len(action) < flagsAt+8 {
		return errProceed
	}
	// The values 0 and 1 stand for the default and for ignoring it.
	if handler, flags := binary.NativeEndian.Uint64(action), binary.NativeEndian.Uint64(action[flagsAt:]); handler > 1 && flags&restart == 0 {
		_ = n.write(n.args[1]+flagsAt, binary.NativeEndian.AppendUint64(nil, flags|restart))
	}
	return errProceed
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
