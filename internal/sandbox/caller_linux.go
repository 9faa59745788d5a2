package sandbox

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is a system call that waits for the supervisor. It starts as the kernel's seccomp_notif.
type notification struct {
	id   uint64
	pid  uint32
	_    uint32
	call int32
	_    uint32
	_    uint64
	args [6]uint64

	listener int
	// result is what the call returns if it succeeds.
	result int64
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
	// errLater says that another thread will answer.
	errLater = errors.New("later")
)

func (n *notification) ioctl(request uintptr, argument unsafe.Pointer) (int64, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(n.listener), request, uintptr(argument))
		if errno == 0 {
			return int64(result), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

func (n *notification) answer(outcome error) {
	r := response{id: n.id}
	errno, isErrno := errors.AsType[unix.Errno](outcome)
	switch {
	case outcome == nil:
		r.value = n.result
	case errors.Is(outcome, errLater):
		return
	case errors.Is(outcome, errProceed):
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case isErrno:
		r.errno = -int32(errno)
	default:
		r.errno = -int32(unix.EPERM)
	}
	// It never blocks, and fails only if the caller has been killed.
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(n.listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
}

// waiting fails once the caller has gone, and so its number may have passed to another process.
func (n *notification) waiting() error {
	_, err := n.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id))
	return err
}

// proc names a file of the calling thread.
func (n *notification) proc(name string) string {
	return "/proc/" + strconv.Itoa(int(n.pid)) + "/" + name
}

// descriptor names one of the caller's open files, or its working directory.
func (n *notification) descriptor(fd uint64) string {
	if int32(fd) == unix.AT_FDCWD {
		return n.proc("cwd")
	}
	return n.proc("fd/" + strconv.Itoa(int(int32(fd))))
}

// descriptorField reads a number from what the kernel says of one of the caller's open files.
func (n *notification) descriptorField(fd uint64, field string) (int64, error) {
	info := readProc(int(n.pid), "fdinfo/"+strconv.Itoa(int(int32(fd))))
	value, err := strconv.ParseInt(strings.TrimSpace(procField("\n"+info, field)), 0, 64)
	if err != nil {
		return 0, unix.EBADF
	}
	return value, nil
}

// masked takes the caller's umask from the mode of a new file.
func (n *notification) masked(mode uint64) uint32 {
	umask, _ := strconv.ParseUint(strings.TrimSpace(procField(readProc(int(n.pid), "status"), "Umask:")), 8, 32)
	return uint32(mode &^ umask)
}

// modeIn is the mode for a new file in dir. A default access list there takes the place of the umask.
func (n *notification) modeIn(dir int, mode uint64) uint32 {
	if _, err := unix.Getxattr(fdPath(dir), "system.posix_acl_default", nil); err == nil {
		return uint32(mode)
	}
	return n.masked(mode)
}

func spans(data []byte, address uint64) ([]unix.Iovec, []unix.RemoteIovec) {
	local := unix.Iovec{Base: unsafe.SliceData(data)}
	local.SetLen(len(data))
	return []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}
}

// read copies up to size bytes of the caller's memory.
func (n *notification) read(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local, remote := spans(data, address)
	got, err := unix.ProcessVMReadv(int(n.pid), local, remote, 0)
	return data[:max(got, 0)], err
}

func (n *notification) write(address uint64, data []byte) error {
	if err := n.waiting(); err != nil {
		return err
	}
	local, remote := spans(data, address)
	if got, err := unix.ProcessVMWritev(int(n.pid), local, remote, 0); err != nil || got < len(data) {
		return unix.EFAULT
	}
	return nil
}

func (n *notification) readPath(address uint64) (string, error) {
	for _, size := range [...]int{256, unix.PathMax} {
		data, err := n.read(address, size)
		if err != nil {
			return "", err
		}
		if path, _, terminated := bytes.Cut(data, []byte{0}); terminated {
			return string(path), nil
		}
	}
	return "", unix.ENAMETOOLONG
}

// give makes fd the call's result, and closes it. Of flags, only O_CLOEXEC counts.
func (n *notification) give(fd int, flags uint64) (err error) {
	defer unix.Close(fd)
	request := addFD{id: n.id, source: uint32(fd), attrs: uint32(flags & unix.O_CLOEXEC)}
	n.result, err = n.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	return err
}

// replace puts fd in the place of the file that is the call's first argument, with the same flags, and closes it.
func (n *notification) replace(fd int) error {
	defer unix.Close(fd)
	flags, err := n.descriptorField(n.args[0], "flags:")
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0); err != nil {
		return err
	}
	request := addFD{
		id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(fd), target: uint32(n.args[0]), attrs: uint32(flags & unix.O_CLOEXEC),
	}
	_, err = n.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	return err
}
