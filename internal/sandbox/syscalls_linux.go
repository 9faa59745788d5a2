package sandbox

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const newNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// sysMemfdSecret has this number everywhere, but x/sys lacks it for 32-bit ARM.
const sysMemfdSecret = 447

func socketType(kind uint32) test {
	return test{argument: 1, mask: ^uint32(unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC), value: kind}
}

// commonRules close the parts of the kernel that lead out of any sandbox, or that no build needs.
func commonRules() []rule {
	refuse := failWith(unix.EPERM)
	return slices.Concat(
		each(refuse,
			unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PROCESS_MADVISE, unix.SYS_PROCESS_MRELEASE,
			unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
			unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT, unix.SYS_SYSLOG, unix.SYS_QUOTACTL,
			unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
			unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
			unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT),
		// Programs fall back when these are missing. io_uring and clone3 hide their arguments from the
		// filter, and a memfd or System V's segments and queues would hold memory that belongs to no process.
		each(failWith(unix.ENOSYS), unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
			unix.SYS_CLONE3, unix.SYS_MEMFD_CREATE, sysMemfdSecret, unix.SYS_SHMGET, unix.SYS_MSGGET),
		[]rule{
			when(unix.SYS_CLONE, refuse, hasAnyOf(0, newNamespaces)),
			when(unix.SYS_IOCTL, refuse, is(1, unix.TIOCSTI)),
			when(unix.SYS_IOCTL, refuse, is(1, unix.TIOCLINUX)),
			when(unix.SYS_SECCOMP, refuse, hasAnyOf(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
			// Node and Rust talk to their children over these. A datagram pair could send to any path.
			when(unix.SYS_SOCKETPAIR, allowCall, is(0, unix.AF_UNIX), socketType(unix.SOCK_STREAM)),
			when(unix.SYS_SOCKETPAIR, allowCall, is(0, unix.AF_UNIX), socketType(unix.SOCK_SEQPACKET)),
			when(unix.SYS_SOCKETPAIR, refuse),
		})
}

// internetSockets allows sockets of one type, with its usual protocol only.
func internetSockets(kind, protocol uint32) []rule {
	var rules []rule
	for _, domain := range []uint32{unix.AF_INET, unix.AF_INET6} {
		rules = append(rules,
			when(unix.SYS_SOCKET, allowCall, is(0, domain), socketType(kind), is(2, 0)),
			when(unix.SYS_SOCKET, allowCall, is(0, domain), socketType(kind), is(2, protocol)))
	}
	return rules
}

func namespaceRules() []rule {
	return slices.Concat(commonRules(),
		internetSockets(unix.SOCK_STREAM, unix.IPPROTO_TCP), internetSockets(unix.SOCK_DGRAM, unix.IPPROTO_UDP),
		[]rule{
			// For listing the private network's interfaces.
			when(unix.SYS_SOCKET, allowCall, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
			when(unix.SYS_SOCKET, failWith(unix.EPERM)),
			// Any of the helper's threads would lead to its limits, and it must stay able to count.
			when(unix.SYS_PRLIMIT64, failWith(unix.EPERM), isNonZero(0)),
		})
}

// Requests that x/sys has no name for.
const (
	ioctlSetOwner        = 0x8901
	ioctlSetProcessGroup = 0x8902
	// fileIoctls is the type of the requests that set a file's flags, project and encryption.
	fileIoctls, xfsIoctls = 'f' << 8, 'X' << 8
	ioctlWrites           = 1 << 30
)

// supervisedRules make up for the namespaces that the Landlock tier lacks. What depends on more than
// the arguments' numbers goes to the supervisor.
func supervisedRules() []rule {
	refuse := failWith(unix.EPERM)
	setsFileAttributes := func(kind uint32) test {
		return test{argument: 1, mask: 3<<30 | 0xff00, value: ioctlWrites | kind}
	}
	rules := slices.Concat(commonRules(), internetSockets(unix.SOCK_STREAM, unix.IPPROTO_TCP),
		[]rule{
			when(unix.SYS_SOCKET, refuse),
			// The supervisor hands out sockets that listen already. On any other, listen would bind.
			when(unix.SYS_LISTEN, failWith(0)),
			when(unix.SYS_SENDTO, refuse, hasAnyOf(3, unix.MSG_FASTOPEN)),
			when(unix.SYS_SENDMSG, refuse, hasAnyOf(2, unix.MSG_FASTOPEN)),
			when(unix.SYS_SENDMMSG, refuse, hasAnyOf(3, unix.MSG_FASTOPEN)),

			// These would have the kernel signal another process.
			when(unix.SYS_FCNTL, refuse, is(1, unix.F_SETOWN)),
			when(unix.SYS_FCNTL, refuse, is(1, unix.F_SETOWN_EX)),
			when(unix.SYS_IOCTL, refuse, is(1, ioctlSetOwner)),
			when(unix.SYS_IOCTL, refuse, is(1, ioctlSetProcessGroup)),
			when(unix.SYS_IOCTL, refuse, setsFileAttributes(fileIoctls)),
			when(unix.SYS_IOCTL, refuse, setsFileAttributes(xfsIoctls)),
			// In the helper's group, a signal to the caller's own group would reach the helper.
			when(unix.SYS_SETPGID, refuse, is(1, uint32(unix.Getpid()))),
			// Go preempts its threads with this signal, which is ignored by default.
			when(unix.SYS_TGKILL, allowCall, is(2, uint32(unix.SIGURG))),
			when(unix.SYS_SETPRIORITY, refuse, isNonZero(0)), // Anything but PRIO_PROCESS.
			when(unix.SYS_SETPRIORITY, askSupervisor, isNonZero(1)),
			when(unix.SYS_IOPRIO_SET, allowCall, is(0, 1), is(1, 0)),
			when(unix.SYS_IOPRIO_SET, refuse),
		},
		fileRules(),
		each(askSupervisor, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_KILL),
		each(askSupervisor, signalCalls...),
		each(failWith(unix.ENOSYS), unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_SEND_SIGNAL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
			unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
			unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL))
	for _, call := range tuningCalls {
		rules = append(rules, when(call, askSupervisor, isNonZero(0)))
	}
	return rules
}

// These name a process in their first argument.
var (
	signalCalls = []uintptr{unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}
	tuningCalls = []uintptr{
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR,
	}
)

// canSuperviseFiles is not so on 32-bit machines, which have many more calls that take a name.
const canSuperviseFiles = strconv.IntSize == 64

// fileRules pass the supervisor every call that could read or change a file by its name.
func fileRules() []rule {
	return slices.Concat(legacyRules(),
		// Such a descriptor gives nothing until it is opened again.
		[]rule{when(unix.SYS_OPENAT, allowCall, hasAnyOf(2, unix.O_PATH))},
		each(askSupervisor, unix.SYS_OPENAT, unix.SYS_TRUNCATE, unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT,
			unix.SYS_UNLINKAT, unix.SYS_LINKAT, unix.SYS_RENAMEAT2,
			unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT),
		each(failWith(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_GETXATTR, unix.SYS_LGETXATTR))
}

// guardRules are added for a job that the kernel would allow more files than it may have.
func guardRules() []rule {
	return slices.Concat(fileRules(), each(askSupervisor, unix.SYS_GETDENTS64),
		each(failWith(unix.ENOSYS), unix.SYS_OPENAT2))
}
