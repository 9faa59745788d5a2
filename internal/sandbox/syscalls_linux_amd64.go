package sandbox

import "golang.org/x/sys/unix"

const (
	auditArch     = unix.AUDIT_ARCH_X86_64
	largeFileFlag = 0x8000
)

var privateCalls []uint32

// legacyRules cover the calls from before there were ones that take a directory.
func legacyRules() []rule {
	return append(each(askSupervisor, unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN),
		each(failWith(unix.ENOSYS), unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT)...)
}

// modernise restates a legacy call as the one that replaced it.
func (n *notification) modernise() {
	cwd, a := unix.AT_FDCWD, n.args
	switch n.call {
	case unix.SYS_CHMOD:
		n.call, n.args = unix.SYS_FCHMODAT, [6]uint64{uint64(cwd), a[0], a[1]}
	case unix.SYS_CHOWN:
		n.call, n.args = unix.SYS_FCHOWNAT, [6]uint64{uint64(cwd), a[0], a[1], a[2]}
	case unix.SYS_LCHOWN:
		n.call, n.args = unix.SYS_FCHOWNAT, [6]uint64{uint64(cwd), a[0], a[1], a[2], unix.AT_SYMLINK_NOFOLLOW}
	}
}
