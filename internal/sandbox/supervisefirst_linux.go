package sandbox

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A job with a [Job.FirstChange] starts with no checkpoint. Until it has one, the supervisor carries out
// every call of it that could change a file, and so sees the first that would change the workspace.

// firstChange is what such a job waits for.
type firstChange struct {
	await func() bool
	made  atomic.Bool
}

// changingOpen are the flags with which an open can change a file.
const changingOpen = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC

// changeRules pass on the calls that could change a file. readsPass lets the kernel alone see to the rest.
func changeRules(readsPass bool) []rule {
	// Their requests make subvolumes and snapshots in a folder that is only open for reading.
	const btrfsIoctls, bcachefsIoctls = 0x94 << 8, 0xbc << 8
	rules := append(each(failWith(unix.ENOSYS), unix.SYS_OPENAT2),
		when(unix.SYS_IOCTL, allowCall, is(1, unix.FICLONE)), when(unix.SYS_IOCTL, allowCall, is(1, unix.FICLONERANGE)))
	for _, kind := range []uint32{btrfsIoctls, bcachefsIoctls} {
		rules = append(rules, when(unix.SYS_IOCTL, failWith(unix.EOPNOTSUPP), test{argument: 1, mask: 0xff00, value: kind}))
	}
	if !readsPass {
		return rules // The job has the rules for files anyway.
	}
	return slices.Concat(rules, []rule{when(unix.SYS_OPENAT, allowCall, test{argument: 2, mask: changingOpen})}, legacyReadRules(),
		each(allowCall, unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR), each(askSupervisor, attributeCalls...), fileRules())
}

func (s *supervisor) expectFirstChange(expected bool) {
	var first *firstChange
	if expected {
		first = &firstChange{await: sync.OnceValue(s.awaitFirstCheckpoint)}
	}
	s.firstChange.Store(first)
}

// lacksCheckpoint reports whether the running job may not change the workspace yet.
func (s *supervisor) lacksCheckpoint() bool {
	first := s.firstChange.Load()
	return first != nil && !first.made.Load()
}

// watchesChanges reports whether the supervisor has to carry out each change of the running job.
func (s *supervisor) watchesChanges() bool { return s.lacksCheckpoint() || s.journal.Load() != nil }

// beforeChange returns once p may be changed. A file in the scratch area may be the workspace's by another name.
func (s *supervisor) beforeChange(p *place) error {
	first := s.firstChange.Load()
	if first == nil || !within(s.workspace, p.path) && !s.inRepository(p) && (p.file == absent || p.is(unix.S_IFDIR) || p.stat.Nlink < 2) {
		return nil
	}
	if !first.await() {
		return unix.EROFS
	}
	first.made.Store(true)
	return nil
}

func (s *supervisor) awaitFirstCheckpoint() (taken bool) {
	_, fds := ask(context.Background(), func(replyTo int) error { return s.baihu.tell(event{FirstChange: true}, replyTo) })
	if len(fds) > 0 {
		s.baihu.witness.Store(os.NewFile(uintptr(fds[0]), "witness"))
	}
	if len(fds) > 1 {
		s.keepJournal(os.NewFile(uintptr(fds[1]), "journal"), false)
	}
	return len(fds) > 0
}

// linkRules have the supervisor make every hard link, so that it can announce them.
func linkRules() []rule {
	if !canSuperviseFiles {
		return nil
	}
	return each(askSupervisor, linkCalls...)
}

// announceLink tells those who watch a file's folder that it has a new name. The kernel tells them neither
// of that nor of what is written through it, but it does tell of a mode that is set to what it was.
func (s *supervisor) announceLink(from *place) {
	if below(s.workspace, from.path) && from.is(unix.S_IFREG) {
		_ = unix.Chmod(fdPath(from.file), from.stat.Mode&^unix.S_IFMT) // Another user's file is looked at every time.
	}
}
