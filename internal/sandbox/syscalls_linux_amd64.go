package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

const (
	auditArch  = unix.AUDIT_ARCH_X86_64
	sysFstatat = unix.SYS_NEWFSTATAT
)

// Where these are among the registers that ptrace gives.
var argumentRegisters, stackRegister = [2]int{14, 13}, 19

var privateCalls []uint32

var linkCalls = []uintptr{unix.SYS_LINKAT, unix.SYS_LINK}

var legacyTimeCalls = []uintptr{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}

// legacyRules cover the calls from before there were ones that take a directory.
func legacyRules() []rule {
	return slices.Concat(
		each(askSupervisor, unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_OPEN, unix.SYS_CREAT, unix.SYS_MKDIR, unix.SYS_MKNOD,
			unix.SYS_SYMLINK, unix.SYS_UNLINK, unix.SYS_RMDIR, unix.SYS_LINK, unix.SYS_RENAME, unix.SYS_RENAMEAT),
		each(failWith(unix.ENOSYS), legacyTimeCalls...))
}

func legacyReadRules() []rule {
	return []rule{when(unix.SYS_OPEN, allowCall, test{argument: 1, mask: changingOpen})}
}

func legacyTempRules() []rule {
	return each(askSupervisor, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK)
}

// modernise restates a legacy call as the one that replaced it.
func (n *notification) modernise() {
	const cwd = workingDir
	restate := func(call int32, args ...uint64) {
		n.call, n.args = call, [6]uint64{}
		copy(n.args[:], args)
	}
	switch a := n.args; n.call {
	case unix.SYS_STAT:
		restate(sysFstatat, cwd, a[0], a[1])
	case unix.SYS_LSTAT:
		restate(sysFstatat, cwd, a[0], a[1], unix.AT_SYMLINK_NOFOLLOW)
	case unix.SYS_ACCESS:
		restate(unix.SYS_FACCESSAT, cwd, a[0], a[1])
	case unix.SYS_READLINK:
		restate(unix.SYS_READLINKAT, cwd, a[0], a[1], a[2])
	case unix.SYS_CHMOD:
		restate(unix.SYS_FCHMODAT, cwd, a[0], a[1])
	case unix.SYS_CHOWN:
		restate(unix.SYS_FCHOWNAT, cwd, a[0], a[1], a[2])
	case unix.SYS_LCHOWN:
		restate(unix.SYS_FCHOWNAT, cwd, a[0], a[1], a[2], unix.AT_SYMLINK_NOFOLLOW)
	case unix.SYS_OPEN:
		restate(unix.SYS_OPENAT, cwd, a[0], a[1], a[2])
	case unix.SYS_CREAT:
		restate(unix.SYS_OPENAT, cwd, a[0], unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, a[1])
	case unix.SYS_MKDIR:
		restate(unix.SYS_MKDIRAT, cwd, a[0], a[1])
	case unix.SYS_MKNOD:
		restate(unix.SYS_MKNODAT, cwd, a[0], a[1])
	case unix.SYS_SYMLINK:
		restate(unix.SYS_SYMLINKAT, a[0], cwd, a[1])
	case unix.SYS_UNLINK:
		restate(unix.SYS_UNLINKAT, cwd, a[0])
	case unix.SYS_RMDIR:
		restate(unix.SYS_UNLINKAT, cwd, a[0], unix.AT_REMOVEDIR)
	case unix.SYS_LINK:
		restate(unix.SYS_LINKAT, cwd, a[0], cwd, a[1])
	case unix.SYS_RENAME:
		restate(unix.SYS_RENAMEAT2, cwd, a[0], cwd, a[1])
	case unix.SYS_RENAMEAT:
		restate(unix.SYS_RENAMEAT2, a[:4]...)
	}
}
