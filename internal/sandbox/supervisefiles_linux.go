package sandbox

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// name is a pair of arguments that name a file.
type name struct {
	dir, pathAddress uint64
	follow           bool
}

// standsIn reports whether the supervisor has more to offer at a path than Landlock would allow.
func (s *supervisor) standsIn(path string) bool {
	_, replaced := emptySettings(path)
	return replaced && filepath.IsAbs(path) && s.view.accessTo(path) != mayWrite || below("/etc", path) && s.view.accessTo(path) == noAccess ||
		within("/proc", path) || makesTerminals(path) || below(terminalsDir, path) || s.privateName(path) != ""
}

// emptySettings stand in for the files that Cargo and Maven give up on if they see them and cannot
// read them. The real ones may hold credentials.
func emptySettings(path string) (text string, _ bool) {
	switch dir, name := filepath.Split(path); {
	case strings.HasSuffix(dir, "/.cargo/") && (name == "config" || name == "config.toml"):
		return "", true
	case name == "settings.xml", name == "toolchains.xml":
		return "<" + strings.TrimSuffix(name, ".xml") + "/>", true
	}
	return "", false
}

// withPlaces has act carry a call out on the files that it names. A call that the kernel's own rules
// suffice for goes on to the kernel.
func (s *supervisor) withPlaces(n *notification, act func(first, last *place) error, names ...name) error {
	changes := n.call != unix.SYS_OPENAT || n.args[2]&changingOpen != 0
	failed := s.unseen
	if n.call == unix.SYS_LINKAT { // Every link is announced.
		failed = func(err error) error { return err }
	}
	paths, needed := make([]string, len(names)), s.guarding.Load() || changes && s.watchesChanges() || n.call == unix.SYS_LINKAT
	for i, name := range names {
		var err error
		if paths[i], err = n.readPath(name.pathAddress); err != nil && needed {
			return failed(err)
		}
		needed = needed || s.standsIn(paths[i])
	}
	if !needed {
		return errProceed
	}
	places := make([]*place, len(names))
	for i, name := range names {
		if paths[i] == "" {
			return unix.ENOENT
		}
		path := paths[i]
		if isEntry := !name.follow && n.call != unix.SYS_OPENAT && (n.call != unix.SYS_LINKAT || i > 0); isEntry {
			path = cmp.Or(strings.TrimRight(path, "/"), path)
		} else if n.call == unix.SYS_OPENAT && n.args[2]&unix.O_CREAT != 0 && strings.HasSuffix(path, "/") {
			return unix.EISDIR
		}
		var err error
		if places[i], err = s.resolve(n, name.dir, path, name.follow || strings.HasSuffix(path, "/")); errors.Is(err, unix.ENAMETOOLONG) {
			return failed(err)
		} else if err != nil {
			return err
		}
		defer places[i].close()
		if path != paths[i] {
			places[i].slash = "/"
		}
		if changes {
			if err := s.beforeChange(places[i]); err != nil {
				return err
			}
		}
		// These have ways of their own there.
		if (n.call == unix.SYS_RENAMEAT2 || n.call == unix.SYS_LINKAT || n.call == unix.SYS_UNLINKAT) && s.inRepository(places[i]) {
			if err := s.note(places[i], false); err != nil {
				return err
			}
		}
	}
	return act(places[0], places[len(places)-1])
}

// useFiles serves the calls that open a file, or make, move or remove a name.
func (s *supervisor) useFiles(n *notification) error {
	a := n.args
	entry, secondEntry := name{a[0], a[1], false}, name{a[2], a[3], false}
	switch n.call {
	case unix.SYS_OPENAT:
		if a[2]&unix.O_PATH != 0 {
			// Such a descriptor gives nothing until it is opened again, and the supervisor cannot hand one over.
			if s.privateArgument(n, 1) == "" {
				return errProceed
			}
			a[2] &= unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
		}
		entry.follow = a[2]&unix.O_NOFOLLOW == 0 && a[2]&exclusively != exclusively
		return s.withPlaces(n, func(p, _ *place) error { return s.open(n, p, a[2], a[3]) }, entry)
	case unix.SYS_TRUNCATE:
		return s.withPlaces(n, func(p, _ *place) error { return s.truncate(p, int64(a[1])) }, name{workingDir, a[0], true})
	case unix.SYS_MKDIRAT:
		return s.withPlaces(n, func(p, _ *place) error {
			return s.create(p, unix.S_IFDIR, func() error { return unix.Mkdirat(p.dir, p.entry(), n.modeIn(p.dir, a[2])) })
		}, entry)
	case unix.SYS_MKNODAT:
		return s.withPlaces(n, func(p, _ *place) error {
			return s.create(p, unix.S_IFIFO, func() error { return unix.Mknodat(p.dir, p.entry(), n.modeIn(p.dir, a[2]), 0) })
		}, entry)
	case unix.SYS_SYMLINKAT:
		return s.withPlaces(n, func(p, _ *place) error {
			target, err := n.readPath(a[0])
			if err != nil {
				return err
			}
			// The kernel would follow it into the shared folder.
			target = cmp.Or(s.privateName(target), target)
			return s.create(p, unix.S_IFLNK, func() error { return unix.Symlinkat(target, p.dir, p.entry()) })
		}, name{a[1], a[2], false})
	case unix.SYS_UNLINKAT:
		return s.withPlaces(n, func(p, _ *place) error { return s.remove(p, int(int32(a[2]))) }, entry)
	case unix.SYS_LINKAT:
		entry.follow = a[4]&unix.AT_SYMLINK_FOLLOW != 0
		return s.withPlaces(n, s.link, entry, secondEntry)
	case unix.SYS_RENAMEAT2:
		return s.withPlaces(n, func(from, to *place) error { return s.rename(from, to, uint(uint32(a[4]))) }, entry, secondEntry)
	}
	return unix.ENOSYS
}

const (
	exclusively = unix.O_CREAT | unix.O_EXCL
	// workingDir is AT_FDCWD as an argument.
	workingDir = 1<<64 + unix.AT_FDCWD
)

func (s *supervisor) open(n *notification, p *place, flags, mode uint64) error {
	// The helper leads a session, and must not acquire a terminal.
	ours := int(int32(flags))&^unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_NOCTTY
	writes := flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0
	settings, replaced := emptySettings(p.path)
	switch allowed := s.accessTo(p); {
	case s.madeUp[p.path] != "" && !writes && flags&unix.O_CREAT == 0:
		return s.giveText(n, []byte(s.madeUp[p.path]), p.stat.Mtim, flags)
	case p.file == absent && flags&unix.O_CREAT == 0:
		return unix.ENOENT
	case p.file == absent:
		return s.create(p, unix.S_IFREG, func() error {
			fd, err := unix.Openat(p.dir, p.name, ours|unix.O_EXCL, n.modeIn(p.dir, mode))
			if errors.Is(err, unix.EEXIST) && flags&unix.O_EXCL == 0 {
				return s.useFiles(n) // Someone else has just made it.
			} else if err != nil {
				return err
			}
			if err := s.noteFile(p, fd, false); err != nil {
				unix.Close(fd)
				return err
			}
			return n.give(fd, flags)
		})
	case flags&exclusively == exclusively:
		return unix.EEXIST
	case p.is(unix.S_IFLNK):
		return unix.ELOOP
	case allowed == noAccess && !writes && replaced && !below(s.workspace, p.path):
		return s.giveText(n, []byte(settings), p.stat.Mtim, flags)
	case allowed == noAccess && !writes && below("/etc", p.path):
		return unix.ENOENT // Programs do without settings that are missing, and give up on those they cannot read.
	case makesTerminals(p.path):
		return s.openTerminal(n, p, ours, flags)
	case p.path == ownTerminal:
		return s.openOwnTerminal(n, ours, flags)
	case allowed == noAccess, writes && allowed != mayWrite && allowed != mayUse && !s.appendsToLog(p, flags):
		return s.refusal(p)
	case s.inRepository(p) && allowed == mayRead && !writes && p.is(unix.S_IFREG) && s.repository.isSettings(p.path):
		config, err := readPlace(p)
		if err != nil {
			return err
		}
		return s.giveText(n, []byte(withoutCredentials(string(config))), p.stat.Mtim, flags)
	case p.is(unix.S_IFIFO):
		return s.openPipe(n, p, ours, flags)
	case !writes && p.is(unix.S_IFREG) && s.workTreeOf(p.path) != "":
		return s.openIndex(n, p, flags)
	}
	if flags&unix.O_TMPFILE == unix.O_TMPFILE {
		mode = uint64(n.modeIn(p.file, mode))
	} else if writes {
		if err := s.note(p, false); err != nil {
			return err
		}
	}
	return n.giveReopened(p.file, ours, uint32(mode), flags)
}

func (n *notification) giveReopened(file, ours int, mode uint32, flags uint64) error {
	fd, err := unix.Open(fdPath(file), ours, mode)
	if err != nil {
		return err
	}
	return n.give(fd, flags)
}

// giveText answers an open with a nameless file. It is on disk, since no limit would count it in memory.
func (s *supervisor) giveText(n *notification, text []byte, modified unix.Timespec, flags uint64) error {
	fd, err := unix.Open(s.tempDir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) {
		name := filepath.Join(s.tempDir, rand.Text())
		fd, err = unix.Open(name, exclusively|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
		_ = unix.Unlink(name)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := overwrite(fd, text, modified); err != nil {
		return err
	}
	return n.giveReopened(fd, unix.O_RDONLY|unix.O_CLOEXEC, 0, flags)
}

func overwrite(fd int, text []byte, modified unix.Timespec) error {
	if err := os.WriteFile(fdPath(fd), text, 0); err != nil {
		return err
	}
	return unix.UtimesNano(fdPath(fd), []unix.Timespec{modified, modified})
}

func (s *supervisor) truncate(p *place, size int64) error {
	switch {
	case p.file == absent:
		return unix.ENOENT
	case s.accessTo(p) != mayWrite:
		return s.refusal(p)
	}
	if err := s.note(p, false); err != nil {
		return err
	}
	return unix.Truncate(fdPath(p.file), size)
}

func (s *supervisor) create(p *place, kind uint32, makeIt func() error) error {
	if p.file != absent {
		return unix.EEXIST
	}
	if err := s.mayChangeEntry(p); err != nil && (!s.inRepository(p) || !s.mayCreateInRepository(p, kind)) {
		return err
	}
	if err := s.note(p, kind == unix.S_IFLNK); err != nil {
		return err
	}
	return makeIt()
}

func (s *supervisor) remove(p *place, flags int) error {
	if p.file == absent {
		return unix.ENOENT
	}
	if s.inRepository(p) {
		return s.removeInRepository(p, flags)
	}
	if err := s.mayChangeEntry(p); err != nil {
		return err
	}
	if err := s.note(p, false); err != nil {
		return err
	}
	return unix.Unlinkat(p.dir, p.entry(), flags)
}

func (s *supervisor) link(from, to *place) error {
	switch {
	case from.file == absent:
		return unix.ENOENT
	case s.addsObject(from, to):
		return unix.Linkat(from.dir, from.name, to.dir, to.name, 0)
	case s.accessTo(from) != mayWrite, s.inRepository(from):
		return unix.EXDEV // Programs then copy the file, if they may read it.
	}
	return s.create(to, unix.S_IFLNK, func() error {
		if err := cmp.Or(s.note(from, false), s.noteFile(to, from.file, false)); err != nil {
			return err
		}
		defer s.announceLink(from)
		return unix.Linkat(unix.AT_FDCWD, fdPath(from.file), to.dir, to.entry(), unix.AT_SYMLINK_FOLLOW)
	})
}

func (s *supervisor) rename(from, to *place, flags uint) error {
	if from.file == absent {
		return unix.ENOENT
	}
	if s.inRepository(from) || s.inRepository(to) {
		return s.renameInRepository(from, to, flags)
	}
	if err := errors.Join(s.mayChangeEntry(from), s.mayChangeEntry(to)); err != nil {
		return err
	}
	if err := cmp.Or(s.note(from, true), s.note(to, true), s.noteFile(to, from.file, true)); err != nil {
		return err
	}
	if s.workTreeOf(to.path) != "" && from.is(unix.S_IFREG) {
		text, err := s.restoredIndex(from, to)
		if err != nil {
			return err
		}
		return replaceWith(text, from, to)
	}
	return unix.Renameat2(from.dir, from.entry(), to.dir, to.entry(), flags)
}

// replaceWith does what renaming from to would if from held text. The result is a file of the
// supervisor's, so a descriptor that the command has kept open cannot change it afterwards.
func replaceWith(text []byte, from, to *place) error {
	temporary := "baihu-" + rand.Text() + ".lock"
	fd, err := unix.Openat(to.dir, temporary, unix.O_WRONLY|exclusively|unix.O_CLOEXEC, from.stat.Mode&0o666|0o600)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err = errors.Join(overwrite(fd, text, from.stat.Mtim), unix.Fsync(fd)); err == nil {
		err = unix.Renameat(to.dir, temporary, to.dir, to.name)
	}
	if err != nil {
		return errors.Join(err, unix.Unlinkat(to.dir, temporary, 0))
	}
	return unix.Unlinkat(from.dir, from.name, 0)
}

// list leaves hidden names out of a directory, so that a program which walks the tree does not trip
// over them. The names are no secret, so a race gains nothing.
func (s *supervisor) list(n *notification) error {
	hidden := s.hidden.Load()
	dir, _ := os.Readlink(n.descriptor(n.args[0]))
	onTheWay := s.leadsToWorkspace(dir)
	if !onTheWay && !slices.ContainsFunc(hidden.paths, func(path string) bool { return filepath.Dir(path) == dir }) {
		return errProceed
	}
	p, err := s.resolve(n, n.args[0], "", false)
	if err != nil {
		return errProceed
	}
	defer p.close()
	if s.accessTo(p) == noAccess {
		return errProceed
	}
	position, err := n.descriptorField(n.args[0], "pos:")
	if err != nil {
		return err
	}
	fd, err := unix.Open(fdPath(p.file), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	entries, err := readEntries(fd, position, int(min(uint32(n.args[2]), 1<<16)), func(name string) bool {
		path := p.path + "/" + name
		return !hidden.coverPath(path) && (!onTheWay || within(path, s.workspace))
	})
	if err == nil {
		err = n.write(n.args[1], entries)
	}
	if err != nil {
		unix.Close(fd)
		return err
	}
	n.result = int64(len(entries))
	return n.replace(fd) // That is how the caller's position moves on.
}

// readEntries returns the kernel's records of the next entries that are to be shown.
func readEntries(fd int, position int64, size int, show func(name string) bool) (shown []byte, _ error) {
	const lengthAt, nameAt = 16, 19
	if _, err := unix.Seek(fd, position, unix.SEEK_SET); err != nil {
		return nil, err
	}
	for buffer := make([]byte, size); len(shown) == 0; {
		got, err := unix.Getdents(fd, buffer)
		if got <= 0 {
			return nil, err
		}
		for rest := buffer[:got]; len(rest) > 0; {
			record := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
			if rest = rest[len(record):]; show(unix.ByteSliceToString(record[nameAt:])) {
				shown = append(shown, record...)
			}
		}
	}
	return shown, nil
}

func readPlace(p *place) ([]byte, error) {
	const maxBytes = 256 << 20
	if p.stat.Size > maxBytes {
		return nil, unix.EFBIG
	}
	return os.ReadFile(fdPath(p.file))
}
