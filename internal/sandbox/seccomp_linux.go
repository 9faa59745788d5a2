package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rule says what happens to a system call whose arguments pass every test. The first rule that
// matches decides, and a call that matches none is allowed.
type rule struct {
	call   uintptr
	tests  []test
	action uint32
}

// test compares the low 32 bits of an argument, which is all that the kernel reads of those tested.
type test struct {
	argument    uint32
	mask, value uint32
	negated     bool
}

func is(argument, value uint32) test      { return test{argument: argument, mask: ^uint32(0), value: value} }
func isNonZero(argument uint32) test      { return hasAnyOf(argument, ^uint32(0)) }
func hasAnyOf(argument, bits uint32) test { return test{argument, bits, 0, true} }

const (
	allowCall     = unix.SECCOMP_RET_ALLOW
	askSupervisor = unix.SECCOMP_RET_USER_NOTIF
)

func failWith(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

func when(call uintptr, action uint32, tests ...test) rule { return rule{call, tests, action} }

func each(action uint32, calls ...uintptr) []rule {
	rules := make([]rule, len(calls))
	for i, call := range calls {
		rules[i] = rule{call: call, action: action}
	}
	return rules
}

// Offsets in the kernel's seccomp_data, on a little-endian machine.
const (
	offsetCall      = 0
	offsetArch      = 4
	offsetArguments = 16
)

// newestKnownCall is the last system call that the rules were written for. Later ones, and x32's,
// seem not to exist, which programs must cope with anyway.
const newestKnownCall = unix.SYS_MSEAL

// compile assembles rules into BPF. The seccomp library lacks riscv64 and notification listeners.
func compile(rules []rule) []unix.SockFilter {
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	answer := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	jump := func(comparison uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
	}
	program := []unix.SockFilter{
		load(offsetArch), jump(unix.BPF_JEQ, auditArch, 1, 0), answer(unix.SECCOMP_RET_KILL_PROCESS),
		load(offsetCall),
	}
	for _, call := range privateCalls {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 1), answer(allowCall))
	}
	program = append(program, jump(unix.BPF_JGT, newestKnownCall, 0, 1), answer(failWith(unix.ENOSYS)))
	for _, r := range rules {
		if len(r.tests) == 0 {
			program = append(program, jump(unix.BPF_JEQ, uint32(r.call), 0, 1), answer(r.action))
			continue
		}
		program = append(program, jump(unix.BPF_JEQ, uint32(r.call), 0, 3*len(r.tests)+2))
		for i, t := range r.tests {
			pass, fail := 0, 3*(len(r.tests)-i-1)+1
			if t.negated {
				pass, fail = fail, pass
			}
			program = append(program, load(offsetArguments+8*t.argument),
				unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask}, jump(unix.BPF_JEQ, t.value, pass, fail))
		}
		program = append(program, answer(r.action), load(offsetCall))
	}
	return append(program, answer(allowCall))
}

// applySeccomp filters the calling thread, and returns the listener if flags ask for one.
func applySeccomp(rules []rule, flags uintptr) (listener int, _ error) {
	if auditArch == 0 {
		return 0, fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	filter := compile(rules)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("applying the system call filter: %w", errno)
	}
	return int(fd), nil
}
