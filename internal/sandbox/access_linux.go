package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The supervisor knows two more kinds of access than a view gives.
const (
	// mayUse is for devices and pipes, which are written to but not changed.
	mayUse = mayWrite + 1 + iota
	// mayRetouch allows a change of mode and times, but not of content.
	mayRetouch
)

// hiddenFiles are what the running job must not get at.
type hiddenFiles struct {
	paths []string
	// originals stay hidden wherever someone else moves them. Being open keeps their numbers from reuse.
	originals []*place
}

func holdHidden(paths []string) *hiddenFiles {
	h := &hiddenFiles{paths: paths}
	for _, path := range paths {
		if p := (&place{dir: absent, file: absent}); p.jump(path) == nil {
			h.originals = append(h.originals, p)
		}
	}
	return h
}

func (h *hiddenFiles) release() {
	for _, p := range h.originals {
		p.close()
	}
}

func (h *hiddenFiles) coverPath(path string) bool {
	path = strings.TrimSuffix(path, " (deleted)")
	return slices.ContainsFunc(h.paths, func(hidden string) bool { return within(hidden, path) })
}

// cover reports whether p is hidden, under this name or another.
func (h *hiddenFiles) cover(p *place) bool {
	if covered := h.coverPath(p.path); covered || p.file == absent {
		return covered
	}
	id := idOf(&p.stat)
	return slices.ContainsFunc(h.originals, func(original *place) bool { return idOf(&original.stat) == id }) ||
		p.stat.Nlink > 1 && slices.ContainsFunc(h.paths, func(hidden string) bool { return idAt(hidden) == id })
}

// lieIn reports whether moving dir would carry a hidden path off.
func (h *hiddenFiles) lieIn(dir string) bool {
	return slices.ContainsFunc(h.paths, func(hidden string) bool { return below(dir, hidden) })
}

// accessTo says what the running job may do with p. The supervisor is not bound by Landlock, so this
// stands in for it whenever the supervisor acts.
func (s *supervisor) accessTo(p *place) access {
	switch {
	case s.hidden.Load().cover(p):
		return noAccess
	case p.file != absent && p.stat.Dev == s.procDevice && processIn(p.path) != 0:
		// A process that is being started still shares the helper's memory.
		if !describesOwnProcess(p.path) || filepath.Base(p.path) == "mem" || !s.inNamespaces && strings.Contains(p.path+"/", "/net/") {
			return noAccess
		}
		return mayRead
	case !filepath.IsAbs(p.path) && p.is(unix.S_IFIFO), slices.Contains(harmlessDevices, p.path), below(terminalsDir, p.path) && s.madeTerminal(p):
		return mayUse
	case s.inRepository(p):
		return s.accessInRepository(p)
	case p.path == "/proc", s.leadsToWorkspace(p.path):
		return mayRead
	}
	return s.view.accessTo(p.path)
}

// mayChangeEntry fails unless the job may make, remove or replace the name p.
func (s *supervisor) mayChangeEntry(p *place) error {
	switch {
	case p.dir == absent || p.name == "." || p.name == "..":
		return unix.EBUSY
	case s.inRepository(p), s.accessTo(p) != mayWrite || s.view.accessTo(filepath.Dir(p.path)) != mayWrite || s.hidden.Load().lieIn(p.path) && p.file != absent:
		return s.refusal(p)
	}
	return nil
}

// refusal is the error that the kernel would give.
func (s *supervisor) refusal(p *place) error {
	if s.inNamespaces && !below(s.workspace, p.path) && !s.inRepository(p) {
		return unix.EROFS
	}
	return unix.EACCES
}
