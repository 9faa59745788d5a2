package sandbox

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	terminalsDir = "/dev/pts"
	// ownTerminal is the caller's controlling terminal. The helper has none to pass on.
	ownTerminal = "/dev/tty"
	// maxTerminals keeps a job from using up those of the whole machine.
	maxTerminals = 256
)

func makesTerminals(path string) bool { return path == "/dev/ptmx" || path == terminalsDir+"/ptmx" }

// openTerminal makes a pseudo-terminal, and notes that its other end is the job's.
func (s *supervisor) openTerminal(n *notification, p *place, ours int, flags uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terminals = slices.DeleteFunc(s.terminals, func(held int) bool { return unlinked(held) && unix.Close(held) == nil })
	if len(s.terminals) >= maxTerminals {
		return unix.ENOSPC
	}
	fd, err := unix.Open(fdPath(p.file), ours, 0)
	if err != nil {
		return err
	}
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		if held, err := unix.Open(terminalsDir+"/"+strconv.Itoa(int(number)), unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			s.terminals = append(s.terminals, held)
		}
	}
	return n.give(fd, flags)
}

// madeTerminal reports whether the job made p. A closed terminal's number passes to the next.
func (s *supervisor) madeTerminal(p *place) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.terminals, func(held int) bool {
		id := idAt(fdPath(held))
		return id == idOf(&p.stat) && !unlinked(held)
	})
}

// openOwnTerminal opens what /dev/tty means to the caller.
func (s *supervisor) openOwnTerminal(n *notification, ours int, flags uint64) error {
	caller, _ := readProcess(int(n.pid))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.terminals {
		var stat unix.Stat_t
		if unix.Fstat(held, &stat) == nil && stat.Nlink > 0 && stat.Rdev == uint64(caller.terminal) {
			return n.giveReopened(held, ours, 0, flags)
		}
	}
	return unix.ENXIO
}
