package sandbox

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sharedTempDirs are where programs that ignore TMPDIR write. Commands get their own instead.
var sharedTempDirs = []string{"/tmp", "/dev/shm"}

// privateName returns what an absolute path stands for where nothing can be mounted over those
// folders, or "" if it stands for itself. The workspace itself may lie in one of them.
func (s *supervisor) privateName(path string) string {
	for _, dir := range sharedTempDirs {
		if s.inNamespaces || !within(dir, path) {
			continue
		}
		top, _, _ := strings.Cut(strings.TrimLeft(path[len(dir):], "/"), "/")
		if top != ".." && !slices.Contains(s.realTempEntries, dir+"/"+top) {
			return s.tempDir + path[len(dir):]
		}
	}
	return ""
}

// tempEntries lists the entries of the shared folders that lead to a part of the view.
func (v view) tempEntries() (entries []string) {
	for _, path := range slices.Concat(v.Read, v.Write, slices.Collect(maps.Keys(v.Links))) {
		for _, dir := range sharedTempDirs {
			if top, _, _ := strings.Cut(strings.TrimPrefix(path, dir+"/"), "/"); below(dir, path) {
				entries = append(entries, dir+"/"+top)
			}
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

// privateArgument returns the private name for the call's path argument, or "".
func (s *supervisor) privateArgument(n *notification, argument int) string {
	path, _ := n.readPath(n.args[argument])
	return s.privateName(path)
}

// inspect serves the calls that look at a file in /tmp. Landlock allows them for any file.
func (s *supervisor) inspect(n *notification) error {
	path, a := s.privateArgument(n, 1), n.args
	if path == "" {
		return errProceed
	}
	flags := map[int32]uint64{sysFstatat: a[3], unix.SYS_STATX: a[2], unix.SYS_FACCESSAT2: a[3], unix.SYS_READLINKAT: unix.AT_SYMLINK_NOFOLLOW}
	p, err := s.resolve(n, workingDir, path, flags[n.call]&unix.AT_SYMLINK_NOFOLLOW == 0)
	if err != nil {
		return err
	}
	defer p.close()
	switch {
	case p.file == absent:
		return unix.ENOENT
	case n.call == sysFstatat:
		return n.write(a[2], bytesOf(&p.stat))
	case n.call == unix.SYS_STATX:
		var stat unix.Statx_t
		return errors.Join(unix.Statx(p.file, "", unix.AT_EMPTY_PATH, int(uint32(a[3])), &stat), n.write(a[4], bytesOf(&stat)))
	case n.call != unix.SYS_READLINKAT:
		return unix.Faccessat2(p.file, "", uint32(a[2]), unix.AT_EMPTY_PATH)
	case !p.is(unix.S_IFLNK):
		return unix.EINVAL
	}
	target, err := p.readLink()
	n.result = int64(min(uint32(len(target)), uint32(a[3])))
	return errors.Join(err, n.write(a[2], []byte(target[:n.result])))
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// redirect serves the calls in /tmp that only the caller itself can carry out, such as chdir. It has
// the caller make the call again with the private name, and Landlock judges that as any other.
func (s *supervisor) redirect(n *notification, argument int) error {
	const (
		// The name goes below the stack, past what a function may use there, and within what Go keeps free.
		redZone, maxLength = 128, 512
		// restart is the kernel's ERESTARTNOINTR.
		restart = unix.Errno(513)
	)
	path, pid := s.privateArgument(n, argument), int(n.pid)
	if path == "" || len(path) >= maxLength || n.waiting() != nil || unix.PtraceSeize(pid) != nil {
		return errProceed
	}
	defer unix.PtraceDetach(pid) //nolint:errcheck // It may have been killed.
	_ = unix.PtraceInterrupt(pid)
	n.answer(restart)
	var registers [40]uint64
	state := unix.Iovec{Base: &bytesOf(&registers)[0]}
	state.SetLen(len(bytesOf(&registers)))
	transfer := func(request uintptr) bool {
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(pid), unix.NT_PRSTATUS, uintptr(unsafe.Pointer(&state)), 0, 0)
		return errno == 0
	}
	// The launcher waits for every child, so this cannot.
	for !transfer(unix.PTRACE_GETREGSET) {
		if p, alive := readProcess(pid); !alive || p.dead {
			return errLater
		}
		time.Sleep(20 * time.Microsecond)
	}
	address := registers[stackRegister] - redZone - uint64(len(path)) - 1
	local, remote := spans(append([]byte(path), 0), address)
	if _, err := unix.ProcessVMWritev(pid, local, remote, 0); err == nil {
		registers[argumentRegisters[argument]] = address
		transfer(unix.PTRACE_SETREGSET)
	}
	return errLater
}
