package sandbox

import (
	"encoding/binary"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// New arguments go below the caller's stack: past what a function may use there, and within what Go keeps free.
const redZone, stackRoom = 128, 640

// stackData is what is written there. It grows downwards from end.
type stackData struct {
	end  uint64
	data []byte
}

func (d *stackData) push(data []byte) (address uint64) {
	d.data = append(append(data, make([]byte, 8-len(data)%8)...), d.data...) // Ended by a NUL, and aligned.
	return d.end - uint64(len(d.data))
}

// redirect serves the calls in /tmp that only the caller itself can carry out, such as chdir. It has
// the caller make the call again with the private name, and Landlock judges that as any other.
func (s *supervisor) redirect(n *notification, argument int) error {
	path := s.privateArgument(n, argument)
	if path == "" {
		return errProceed
	}
	var interpreter []string
	if n.call == unix.SYS_EXECVE {
		interpreter = s.privateInterpreter(n, path)
	}
	return n.repeatWith(func(stack *stackData, args *[2]uint64) {
		if args[argument] = stack.push([]byte(path)); interpreter == nil {
			return
		}
		var argv []byte
		script := args[0]
		for i, word := range interpreter {
			address := stack.push([]byte(word))
			if argv = binary.NativeEndian.AppendUint64(argv, address); i == 0 {
				args[0] = address
			}
		}
		argv = binary.NativeEndian.AppendUint64(argv, script)
		rest, _ := n.read(n.args[1]+8, stackRoom)
		for ; len(rest) >= 8 && binary.NativeEndian.Uint64(rest) != 0; rest = rest[8:] {
			argv = append(argv, rest[:8]...)
		}
		args[1] = stack.push(argv)
	})
}

// privateInterpreter returns the words of a script's first line if they name a program in /tmp, as
// those of a virtual environment there do. The kernel would look for it in the shared folder.
func (s *supervisor) privateInterpreter(n *notification, script string) []string {
	p, err := s.resolve(n, workingDir, script, true)
	if err != nil {
		return nil
	}
	defer p.close()
	if !p.is(unix.S_IFREG) || p.stat.Mode&0o111 == 0 || s.accessTo(p) == noAccess {
		return nil
	}
	fd, err := unix.Open(fdPath(p.file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	head := make([]byte, 256)
	size, _ := unix.Read(fd, head)
	line, _, _ := strings.Cut(string(head[:max(size, 0)]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.SplitN(strings.TrimSpace(line), " ", 2)
	if words[0] = s.privateName(words[0]); !isScript || words[0] == "" {
		return nil
	}
	return words
}

// repeatWith stops the caller, lets change replace the call's first two arguments, and has it start over.
func (n *notification) repeatWith(change func(*stackData, *[2]uint64)) error {
	const restart = unix.Errno(513) // The kernel's ERESTARTNOINTR.
	pid := int(n.pid)
	if n.waiting() != nil || unix.PtraceSeize(pid) != nil {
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
	stack, args := stackData{end: (registers[stackRegister] - redZone) &^ 7}, [2]uint64(n.args[:2])
	change(&stack, &args)
	local, remote := spans(stack.data, stack.end-uint64(len(stack.data)))
	written := 0
	if len(stack.data) <= stackRoom {
		written, _ = unix.ProcessVMWritev(pid, local, remote, 0)
	}
	if written < len(stack.data) {
		args = [2]uint64{} // The call fails. Left as it is, it would come back here for ever.
	}
	registers[argumentRegisters[0]], registers[argumentRegisters[1]] = args[0], args[1]
	transfer(unix.PTRACE_SETREGSET)
	return errLater
}
