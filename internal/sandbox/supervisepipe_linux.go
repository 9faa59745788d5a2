package sandbox

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// errRestart has the kernel run the caller's handler, and then repeat the call or fail it with EINTR.
const errRestart = unix.Errno(512) // ERESTARTSYS

// openPipe waits for the other end, while the supervisor goes on. Like the caller's own call, it gives up
// at a signal. Otherwise it would pass for the other end of whoever comes next.
func (s *supervisor) openPipe(n *notification, p *place, ours int, flags uint64) error {
	held, err := unix.FcntlInt(uintptr(p.file), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return s.later(n, func() error {
		var ended sync.Once
		gaveUp, thread := false, unix.Gettid()
		defer time.AfterFunc(time.Millisecond, func() { // Most need not wait at all.
			n.awaitSignal()
			ended.Do(func() {
				// Go has an interrupted call made again, which then finds something that cannot be opened.
				gaveUp = unix.Dup3(n.listener, held, unix.O_CLOEXEC) == nil
				_ = unix.Tgkill(unix.Getpid(), thread, unix.SIGURG)
			})
		}).Stop()
		fd, err := unix.Open(fdPath(held), ours, 0)
		if ended.Do(func() {}); err == nil {
			return n.give(fd, flags)
		} else if gaveUp {
			return errRestart
		}
		return err
	}, held)
}

// awaitSignal returns once the caller has one to handle, has gone, or has had its answer.
func (n *notification) awaitSignal() {
	const lookEvery = 20 // milliseconds
	// Where this fails, the caller's end too is seen only at the next look.
	process, err := unix.PidfdOpen(int(n.pid), 0)
	if err == nil {
		defer unix.Close(process)
	}
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, lookEvery)
		if errors.Is(n.waiting(), unix.ENOENT) || n.hasSignal() {
			return
		}
	}
}

// hasSignal leaves out those that another of the caller's threads may be about to handle.
func (n *notification) hasSignal() bool {
	status := readProc(int(n.pid), "status")
	field := func(name string) uint64 {
		value, _ := strconv.ParseUint(strings.TrimSpace(procField(status, name)), 16, 64)
		return value
	}
	pending := field("SigPnd:")
	if field("Threads:") == 1 {
		pending |= field("ShdPnd:")
	}
	return pending&^field("SigBlk:") != 0
}
