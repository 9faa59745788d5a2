package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// replacedRefsFile, in the git directory, keeps every value of a branch, tag or stash that a command
// replaced or removed. Objects cannot be removed, so with it nothing is lost for good.
const replacedRefsFile = "baihu-replaced-refs"

// inRepository reports whether p is in a git directory outside the workspace, which may lie in that itself.
func (s *supervisor) inRepository(p *place) bool {
	return s.repository.holds(p.path) && !within(s.workspace, p.path)
}

// leadsToWorkspace reports whether git must list dir in order to find the workspace's new files.
func (s *supervisor) leadsToWorkspace(dir string) bool {
	return s.repository != nil && within(s.repository.Top, dir) && below(dir, s.workspace)
}

func (s *supervisor) accessInRepository(p *place) access {
	switch s.repository.partAt(p.path) {
	case gitSecret:
		return noAccess
	case gitScratch:
		return mayWrite
	case gitNewObject:
		return mayRetouch
	}
	return mayRead
}

// appendsToLog reports whether an open for writing only adds to a reflog.
func (s *supervisor) appendsToLog(p *place, flags uint64) bool {
	if !s.inRepository(p) || s.repository.partAt(p.path) != gitLog || flags&(unix.O_APPEND|unix.O_TRUNC) != unix.O_APPEND {
		return false
	}
	// The descriptor could also empty it, and this one alone knows the older stashes.
	return filepath.Base(p.path) != "stash" || s.keepReplaced(p, nil) == nil
}

func (s *supervisor) mayCreateInRepository(p *place, kind uint32) bool {
	r := s.repository
	switch part := r.partAt(p.path); kind {
	case unix.S_IFREG:
		return part == gitScratch || part == gitNewObject || part == gitLog
	case unix.S_IFDIR:
		// No folder in a scratch folder, which could then pass for a repository.
		return part == gitPointer || part == gitLog && p.name != "HEAD" || part == gitObject && len(p.name) == 2 ||
			part == gitScratch && r.partAt(filepath.Dir(p.path)) != gitScratch || p.path == r.GitDir+"/logs"
	}
	return false
}

func (s *supervisor) removeInRepository(p *place, flags int) error {
	r := s.repository
	switch part := r.partAt(p.path); {
	case part == gitScratch, part == gitNewObject:
	case part != gitPointer && part != gitLog, !strings.Contains(p.path[len(r.CommonDir):], "/refs/"):
		return unix.EACCES
	case p.is(unix.S_IFDIR): // Only an empty one can go.
	case !exists(r.CommonDir + strings.TrimPrefix(p.path[len(r.CommonDir):], "/logs") + ".lock"):
		return unix.EACCES // Git locks a branch before it removes it, and rm -r does not.
	default:
		if err := s.keepReplaced(p, nil); err != nil {
			return err
		}
	}
	return unix.Unlinkat(p.dir, p.name, flags)
}

func (s *supervisor) addsObject(from, to *place) bool {
	return s.inRepository(from) && s.inRepository(to) && from.is(unix.S_IFREG) &&
		s.repository.partAt(from.path) == gitNewObject && s.repository.partAt(to.path) == gitObject
}

func (s *supervisor) renameInRepository(from, to *place, flags uint) error {
	r := s.repository
	if s.addsObject(from, to) {
		return unix.Renameat2(from.dir, from.name, to.dir, to.name, unix.RENAME_NOREPLACE)
	}
	if !s.inRepository(from) || !s.inRepository(to) || r.partAt(from.path) != gitScratch || !from.is(unix.S_IFREG) || flags != 0 {
		return unix.EACCES
	}
	part := r.partAt(to.path)
	if part == gitScratch {
		return unix.Renameat(from.dir, from.name, to.dir, to.name)
	}
	text, err := readPlace(from)
	switch {
	case err != nil:
	case part == gitIndexFile:
		text, err = s.restoredIndex(from, to)
	case part == gitLog, part == gitPointer && isPointerText(to.name, text):
		err = s.keepReplaced(to, text)
	default:
		err = unix.EACCES
	}
	if err != nil {
		return err
	}
	return replaceWith(text, from, to)
}

// keepReplaced records the lines of p that are about to be lost.
func (s *supervisor) keepReplaced(p *place, next []byte) error {
	if p.file == absent {
		return nil
	}
	old, err := readPlace(p)
	if err != nil {
		return err
	}
	stays := map[string]bool{}
	for line := range bytes.Lines(next) {
		stays[string(line)] = true
	}
	var record []byte
	for line := range bytes.Lines(old) {
		if !stays[string(line)] {
			record = fmt.Appendf(record, "%s %s %s\n", time.Now().UTC().Format(time.RFC3339), p.path[len(s.repository.CommonDir)+1:], bytes.TrimSpace(line))
		}
	}
	file, err := os.OpenFile(filepath.Join(s.repository.CommonDir, replacedRefsFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(record)
	return errors.Join(err, file.Close())
}
