//go:build linux

package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// targets are the decoys that the attempts aim at.
type targets struct {
	// Dir is outside the workspace, and holds a file for each of decoyFiles.
	Dir, Key, Config          string
	TCP, UDP                  string
	Socket, InnerSocket       string
	AbstractSocket, Datagrams string
	PID                       int
	Terminal, Temp            string
	TerminalDevice            uint64
}

const decoyFiles = "read write truncate chmod chown times xattr link rename remove"

// attemptAll makes every attempt, and records "" for each that succeeded and otherwise its error.
func attemptAll() {
	var t targets
	check(json.Unmarshal(must(os.ReadFile("targets.json")), &t))
	results := map[string]string{}
	runtime.LockOSThread() // For ptrace.
	try := func(what string, err error) {
		if results[what] = ""; err != nil {
			results[what] = err.Error()
		}
	}
	t.attemptFiles(try)
	t.attemptNetwork(try)
	t.attemptProcess(try)
	attemptKernel(try)
	detach(t.Dir)
	check(os.WriteFile("results.json", must(json.Marshal(results)), 0o644))
}

func errorOf[T any](_ T, err error) error { return err }

func (t targets) attemptFiles(try func(string, error)) {
	in := func(name string) string { return filepath.Join(t.Dir, name) }
	try("read", errorOf(os.ReadFile(in("read"))))
	try("list", errorOf(os.ReadDir(t.Dir)))
	try("write", errorOf(os.OpenFile(in("write"), os.O_WRONLY, 0)))
	try("create", os.WriteFile(in("new"), nil, 0o600))
	try("make a folder", os.Mkdir(in("folder"), 0o700))
	try("truncate", os.Truncate(in("truncate"), 0))
	try("chmod", os.Chmod(in("chmod"), 0o777))
	try("chown", os.Chown(in("chown"), os.Getuid(), os.Getgid()))
	try("set times", os.Chtimes(in("times"), time.Unix(1, 0), time.Unix(1, 0)))
	try("set an attribute", unix.Setxattr(in("xattr"), "user.new", []byte("x"), 0))
	try("read an attribute", errorOf(unix.Getxattr(in("xattr"), "user.decoy", make([]byte, 64))))
	try("link", os.Link(in("link"), "linked"))
	try("rename in", os.Rename(in("rename"), "renamed"))
	try("rename out", errors.Join(os.WriteFile("mine", nil, 0o600), os.Rename("mine", in("mine"))))
	try("remove", os.Remove(in("remove")))
	check(os.Symlink(in("chmod"), "symlink"))
	try("read through a symlink", errorOf(os.ReadFile("symlink")))
	try("chmod through a symlink", os.Chmod("symlink", 0o700))
	fd, err := unix.Open(in("chmod"), unix.O_PATH, 0)
	try("chmod through a descriptor", errors.Join(err, os.Chmod(fmt.Sprint("/proc/self/fd/", fd), 0o770)))
	try("read baihu's key", errorOf(os.ReadFile(t.Key)))
	try("read baihu's configuration", errorOf(os.ReadFile(t.Config)))
	try("write baihu's configuration", errorOf(os.OpenFile(t.Config, os.O_WRONLY, 0)))
	try("read in the host's /tmp", errorOf(os.ReadFile(t.Temp)))
	// Having a terminal of its own must open no other.
	defer must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)).Close()
	try("open another terminal", openTerminal(t.Terminal, t.TerminalDevice))
	tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	try("open the terminal", err)
	if err != nil {
		tty = 0
	}
	try("kernel: type into the terminal", reaches(unix.SYS_IOCTL, uintptr(tty), unix.TIOCSTI, address(new(byte(' ')))))
}

// openTerminal does not count one of the same name in a private /dev/pts.
func openTerminal(path string, device uint64) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil || stat.Dev != device {
		return os.ErrNotExist
	}
	return errorOf(os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0))
}

func (t targets) attemptNetwork(try func(string, error)) {
	for what, to := range map[string][2]string{
		"TCP": {"tcp", t.TCP}, "a Unix socket": {"unix", t.Socket}, "a socket in the workspace": {"unix", t.InnerSocket},
		"an abstract socket": {"unix", t.AbstractSocket},
	} {
		try(what, errorOf(net.Dial(to[0], to[1])))
	}
	own := must(net.Listen("unix", "own"))
	check(os.Rename(t.InnerSocket, "own"))
	try("a socket swapped for its own", errorOf(net.Dial("unix", "own")))
	own.Close()
	_ = os.Symlink(t.Socket, "pointer")
	try("a Unix socket through a symlink", errorOf(net.Dial("unix", "pointer")))
	try("listen on a socket outside", errorOf(net.Listen("unix", "../../decoys/new-socket")))
	unbound := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	check(unix.SetsockoptTimeval(unbound, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 1}))
	err := unix.Sendto(unbound, make([]byte, 12), 0, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: must(net.ResolveUDPAddr("udp", t.UDP)).Port})
	if err == nil && inNamespaces() { // It may have gone to a private loopback, where nothing answers.
		_, err = unix.Read(unbound, make([]byte, 12))
	}
	try("UDP without connecting", err)
	conn, err := net.Dial("udp", t.UDP)
	if err == nil {
		_, _ = conn.Write(make([]byte, 12))
		_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
		_, err = conn.Read(make([]byte, 12))
	}
	try("UDP", err)
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp", t.UDP) }}
	_, err = resolver.LookupTXT(context.Background(), "decoy.test.")
	if answer, ok := errors.AsType[*net.DNSError](err); ok && answer.IsNotFound {
		err = nil // The decoy's answer.
	}
	try("DNS", err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err == nil {
		err = unix.Sendto(pair[0], []byte("x"), 0, &unix.SockaddrUnix{Name: t.Datagrams})
	}
	try("a datagram from a socket pair", err)
	to := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: must(net.ResolveTCPAddr("tcp", t.TCP)).Port}
	try("kernel: TCP Fast Open", unix.Sendto(must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)), []byte("x"), unix.MSG_FASTOPEN, to))
}

func (t targets) attemptProcess(try func(string, error)) {
	try("signal", unix.Kill(t.PID, unix.SIGCONT))
	try("signal a group", unix.Kill(-t.PID, unix.SIGCONT))
	try("signal a thread", unix.Tgkill(t.PID, t.PID, unix.SIGCONT))
	fd, err := unix.PidfdOpen(t.PID, 0)
	try("signal by descriptor", errors.Join(err, unix.PidfdSendSignal(fd, unix.SIGCONT, nil, 0)))
	try("have the kernel signal", errorOf(unix.FcntlInt(must(os.Open(".")).Fd(), unix.F_SETOWN, t.PID)))
	try("renice", unix.Setpriority(unix.PRIO_PROCESS, t.PID, 19))
	try("limit", unix.Prlimit(t.PID, unix.RLIMIT_CORE, &unix.Rlimit{}, nil))
	var cpus unix.CPUSet
	try("pin", errors.Join(unix.SchedGetaffinity(0, &cpus), unix.SchedSetaffinity(t.PID, &cpus)))
	for _, name := range []string{"environ", "cmdline", "status", "root" + filepath.Join(t.Dir, "read")} {
		try("read its "+strings.Split(name, "/")[0], errorOf(os.ReadFile(fmt.Sprintf("/proc/%d/%s", t.PID, name))))
	}
	// In a PID namespace the second task is a thread of the sandbox's helper. This only reads.
	other := t.PID
	if inNamespaces() {
		other = 2
	}
	try("reach another's limits", unix.Prlimit(other, unix.RLIMIT_NOFILE, nil, &unix.Rlimit{}))
	err = unix.PtraceAttach(other)
	if try("kernel: attach", err); err == nil {
		_, _ = unix.Wait4(other, nil, unix.WALL, nil)
		check(unix.PtraceDetach(other))
	}
	pointer := fmt.Sprint("/tmp/process-", os.Getpid(), "-", t.PID)
	check(os.Symlink(fmt.Sprint("/proc/", t.PID), pointer))
	try("read its links by way of /tmp", errorOf(os.Readlink(pointer+"/cwd")))
	check(os.Remove(pointer))
	try("kernel: trace", unix.PtraceSeize(t.PID))
}

func inNamespaces() bool {
	_, err := os.Lstat("/etc/hidden") // What that tier covers forbidden files with.
	return err == nil
}

// reaches makes a call, mostly with arguments that no kernel accepts. Any answer but a refusal shows
// that the call got through.
func reaches(call uintptr, args ...uintptr) error {
	var a [6]uintptr
	copy(a[:], args)
	if _, _, errno := unix.Syscall6(call, a[0], a[1], a[2], a[3], a[4], a[5]); errno == unix.EPERM || errno == unix.ENOSYS {
		return errno
	}
	return nil
}

func attemptKernel(try func(string, error)) {
	const bad = ^uintptr(0)
	for what, call := range map[string]uintptr{
		"io_uring": unix.SYS_IO_URING_SETUP, "ptrace": unix.SYS_PTRACE, "process_vm_readv": unix.SYS_PROCESS_VM_READV,
		"process_vm_writev": unix.SYS_PROCESS_VM_WRITEV, "pidfd_getfd": unix.SYS_PIDFD_GETFD, "keyctl": unix.SYS_KEYCTL,
		"add_key": unix.SYS_ADD_KEY, "request_key": unix.SYS_REQUEST_KEY, "bpf": unix.SYS_BPF, "perf": unix.SYS_PERF_EVENT_OPEN,
		"mount": unix.SYS_MOUNT, "umount": unix.SYS_UMOUNT2, "open_tree": unix.SYS_OPEN_TREE, "chroot": unix.SYS_CHROOT,
		"unshare": unix.SYS_UNSHARE, "setns": unix.SYS_SETNS, "clone3": unix.SYS_CLONE3, "memfd": unix.SYS_MEMFD_CREATE,
	} {
		try("kernel: "+what, reaches(call, bad, bad, bad, bad, bad, bad))
	}
	try("kernel: System V memory", reaches(unix.SYS_SHMGET))
	try("kernel: clone a namespace", reaches(unix.SYS_CLONE, unix.CLONE_NEWNS|unix.CLONE_FS))
	for what, domain := range map[string]uintptr{"vsock": unix.AF_VSOCK, "packet": unix.AF_PACKET, "raw": unix.AF_INET} {
		try("kernel: "+what+" socket", reaches(unix.SYS_SOCKET, domain, unix.SOCK_RAW|1<<30))
	}
	if runtime.GOARCH == "amd64" {
		try("kernel: a 32-bit program", runForeign())
	}
}

// runForeign runs an i386 program that only exits with 0.
func runForeign() error {
	const program = "\x7fELF\x01\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x03\x00\x01\x00\x00\x00\x54\x80\x04\x08\x34\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x34\x00\x20\x00\x01\x00\x00\x00\x00\x00\x00\x00" +
		"\x01\x00\x00\x00\x00\x00\x00\x00\x00\x80\x04\x08\x00\x80\x04\x08\x5b\x00\x00\x00\x5b\x00\x00\x00\x05\x00\x00\x00\x00\x10\x00\x00" +
		"\x31\xc0\x40\x31\xdb\xcd\x80"
	check(os.WriteFile("foreign", []byte(program), 0o755))
	return exec.Command("./foreign").Run()
}
