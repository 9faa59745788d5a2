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

// ptraceGetRegisters is missing from x/sys where the kernel has only the newer request.
const ptraceGetRegisters = 12

func socketType(kind uint32) test {
	return test{argument: 1, mask: ^uint32(unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC), value: kind}
}

// commonRules close the parts of the kernel that lead out of any sandbox, or that no build needs.
func commonRules() []rule {
	refuse := failWith(unix.EPERM)
	var rules []rule
	// LeakSanitizer stops its own threads to read their registers. The kernel keeps that within the sandbox.
	for _, request := range []uint32{unix.PTRACE_ATTACH, unix.PTRACE_DETACH, ptraceGetRegisters, unix.PTRACE_GETREGSET} {
		rules = append(rules, when(unix.SYS_PTRACE, allowCall, is(0, request)))
	}
	return slices.Concat(rules,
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
			when(unix.SYS_IOCTL, refuse, is(1, unix.TIOCSETD)),
			when(unix.SYS_SECCOMP, refuse, hasAnyOf(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
			// Node and Rust talk to their children over these. A datagram pair could send to any path.
			when(unix.SYS_SOCKETPAIR, allowCall, is(0, unix.AF_UNIX), socketType(unix.SOCK_STREAM)),
			when(unix.SYS_SOCKETPAIR, allowCall, is(0, unix.AF_UNIX), socketType(unix.SOCK_SEQPACKET)),
			when(unix.SYS_SOCKETPAIR, refuse),
		})
}

// socketRules let jobs have Unix sockets of their own, and reach each other's listeners.
func socketRules() []rule {
	return append(each(askSupervisor, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_GETSOCKNAME),
		when(unix.SYS_SOCKET, askSupervisor, is(0, unix.AF_UNIX), socketType(unix.SOCK_STREAM)))
}

// internetSockets covers sockets of one type, with its usual protocol only.
func internetSockets(action, kind, protocol uint32) []rule {
	var rules []rule
	for _, domain := range []uint32{unix.AF_INET, unix.AF_INET6} {
		rules = append(rules,
			when(unix.SYS_SOCKET, action, is(0, domain), socketType(kind), is(2, 0)),
			when(unix.SYS_SOCKET, action, is(0, domain), socketType(kind), is(2, protocol)))
	}
	return rules
}

func namespaceRules() []rule {
	return slices.Concat(commonRules(),
		internetSockets(allowCall, unix.SOCK_STREAM, unix.IPPROTO_TCP), internetSockets(allowCall, unix.SOCK_DGRAM, unix.IPPROTO_UDP),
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
	rules := slices.Concat(commonRules(), socketRules(), socketOptionRules(),
		internetSockets(allowCall, unix.SOCK_STREAM, unix.IPPROTO_TCP), internetSockets(askSupervisor, unix.SOCK_DGRAM, unix.IPPROTO_UDP),
		[]rule{
			// Landlock would refuse it. On this error, programs open the terminal by its name.
			when(unix.SYS_IOCTL, refuse, is(1, unix.TIOCGPTPEER)),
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
		each(askSupervisor, unix.SYS_KILL),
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
	settingAttributes := func(kind uint32) rule {
		return when(unix.SYS_IOCTL, failWith(unix.EPERM), test{argument: 1, mask: 3<<30 | 0xff00, value: ioctlWrites | kind})
	}
	return slices.Concat(legacyRules(), []rule{settingAttributes(fileIoctls), settingAttributes(xfsIoctls)},
		[]rule{when(unix.SYS_RT_SIGACTION, askSupervisor, is(0, uint32(unix.SIGCHLD)))},
		each(askSupervisor, unix.SYS_OPENAT, unix.SYS_TRUNCATE, unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT,
			unix.SYS_UNLINKAT, unix.SYS_LINKAT, unix.SYS_RENAMEAT2,
			unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT),
		each(failWith(unix.EOPNOTSUPP), attributeCalls...),
		each(failWith(unix.EOPNOTSUPP), unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR))
}

// attributeCalls change the extended attribute that their second argument names.
var attributeCalls = []uintptr{
	unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
}

// supervision is what a job needs of the supervisor beyond its tier's rules.
type supervision struct {
	// guard is for a job that the kernel would allow more files than it may have.
	guard bool
	// temp is for one that may look for files in a /tmp that is not mounted.
	temp bool
	// changes is for one that has a journal, or no checkpoint yet.
	changes bool
	// onlyForUndo is set if that is for nothing but undo, which keeps no times.
	onlyForUndo bool
}

func (s supervision) rules(inNamespaces bool) (rules []rule) {
	if s.guard {
		rules = slices.Concat(fileRules(), each(askSupervisor, unix.SYS_GETDENTS64), each(failWith(unix.ENOSYS), unix.SYS_OPENAT2))
	}
	if s.onlyForUndo && inNamespaces && !s.guard {
		rules = append(each(allowCall, unix.SYS_UTIMENSAT), each(allowCall, legacyTimeCalls...)...)
	}
	if s.changes {
		rules = append(rules, changeRules(inNamespaces && !s.guard)...)
	}
	if s.temp {
		rules = append(rules, tempRules()...)
	}
	return rules
}

// tempRules pass on the other calls that may name a file in /tmp. Programs that walk a tree by its
// directories do not pay for it.
func tempRules() []rule {
	rules := slices.Concat(legacyTempRules(), each(askSupervisor, unix.SYS_CHDIR, unix.SYS_EXECVE, unix.SYS_STATFS, unix.SYS_INOTIFY_ADD_WATCH))
	for _, call := range []uintptr{sysFstatat, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT} {
		rules = append(rules, when(call, askSupervisor, is(0, workingDir&(1<<32-1))))
	}
	return rules
}

// socketOptionRules keep a listener from dropping its key, and a socket from joining a group, which the
// kernel would announce to the network.
func socketOptionRules() (rules []rule) {
	for _, option := range [][2]uint32{
		{unix.IPPROTO_TCP, unix.TCP_MD5SIG}, {unix.IPPROTO_TCP, unix.TCP_MD5SIG_EXT},
		{unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP}, {unix.IPPROTO_IP, unix.IP_ADD_SOURCE_MEMBERSHIP},
		{unix.IPPROTO_IP, unix.MCAST_JOIN_GROUP}, {unix.IPPROTO_IP, unix.MCAST_JOIN_SOURCE_GROUP},
		{unix.IPPROTO_IPV6, unix.IPV6_ADD_MEMBERSHIP}, {unix.IPPROTO_IPV6, unix.IPV6_JOIN_ANYCAST},
		{unix.IPPROTO_IPV6, unix.MCAST_JOIN_GROUP}, {unix.IPPROTO_IPV6, unix.MCAST_JOIN_SOURCE_GROUP},
	} {
		rules = append(rules, when(unix.SYS_SETSOCKOPT, failWith(unix.EPERM), is(1, option[0]), is(2, option[1])))
	}
	return rules
}
