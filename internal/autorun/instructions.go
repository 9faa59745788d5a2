package autorun

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"baihu/internal/authority"
	"baihu/internal/gitrepo"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/workspace"
)

// An instruction file is never taken out. A command's change to one is noted, and left out when it is read.

// maxInstructionBytes is more than any budget takes, so a secret that it cuts in two is never shown.
const maxInstructionBytes = 128 << 10

func (g *Guard) instructionPath(name string) string {
	return workspace.HostFiles{}.Resolve(g.Absolute(name))
}

func (g *Guard) openInstruction(name string) ([]byte, error) {
	// Most workspaces have none, and this costs a tenth of the check.
	info, err := os.Lstat(g.Absolute(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	paths := g.Paths
	if !info.Mode().IsRegular() && !slices.Contains(policy.InstructionFiles, policy.InstructionFile{Name: name, Private: true}) {
		paths = paths.For(authority.Authority{}) // Everybody gets this one, so it may not lead to a private one.
	}
	paths.WorkspaceOnly = true
	resolved, decision := paths.Check(paths.Workspace, name)
	if decision.Verdict != policy.Allow {
		return nil, policy.Refusal{Decision: decision}
	}
	if info.Mode().IsRegular() {
		resolved = g.Absolute(name) // A symlink that has come since is not followed.
	}
	file, err := g.OpenFile(resolved)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxInstructionBytes))
}

// readInstruction takes one that cannot be read for empty, as the model would get it.
func (g *Guard) readInstruction(name string) []byte {
	content, _ := g.openInstruction(name)
	return content
}

func (g *Guard) readInstructions() map[string][]byte {
	all := map[string][]byte{}
	for _, file := range policy.InstructionFiles {
		all[file.Name] = g.readInstruction(file.Name)
	}
	return all
}

func instructionVersion(name string, content []byte) version {
	return versionOf(name, item{Content: content, Exists: true})
}

// Instructions reads the instruction files of a workspace as the owner has accepted them.
type Instructions struct {
	g *Guard
	// running is the baseline of the commands that are running, or nil.
	running *baseline
	book    book
	err     error
}

// Instructions is for one look at them.
func (g *Guard) Instructions() *Instructions {
	in := &Instructions{g: g}
	var bookErr error
	in.running, in.err = g.storedBaseline()
	in.book, bookErr = g.readBook()
	in.err = errors.Join(in.err, bookErr)
	return in
}

// Text returns the accepted text of one, or "". The notice, unless it is "", says what is left out of it.
func (in *Instructions) Text(name string, redact func(string) string) (text, notice string) {
	content, unaccepted, err := in.read(name)
	if err != nil {
		return "", name + " is left out: " + err.Error()
	}
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // What is invalid is replaced.
	if len(content) == maxInstructionBytes {
		decoded = safetext.Clip(decoded, len(decoded)-1)
	}
	switch {
	case unaccepted:
		notice = "a command's change to " + name + " is left out until you accept it: baihu held show, then baihu held restore " + name
	case !utf8.Valid(decoded):
		notice = name + " is not UTF-8, so the model cannot read its accented or non-Latin characters; save it as UTF-8"
	}
	text = strings.ToValidUTF8(redact(string(decoded)), "\uFFFD")
	return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")), notice
}

func (in *Instructions) read(name string) (content []byte, unaccepted bool, _ error) {
	now, err := in.g.openInstruction(name)
	if in.err != nil && len(now) > 0 {
		return nil, false, in.err
	}
	if in.running != nil && in.running.Instructions != nil {
		now, err = in.running.Instructions[name], nil
	}
	accepted, acceptErr := in.g.accepted(&in.book, name, now)
	return accepted, !bytes.Equal(accepted, now), errors.Join(err, acceptErr)
}

// accepted returns content without the changes that commands made. If the owner has edited the file
// since, their edit counts, and the lines that the commands added still do not.
func (g *Guard) accepted(b *book, name string, content []byte) ([]byte, error) {
	for _, h := range slices.Backward(b.Held) {
		if h.Instruction && h.Path == name && h.is(content) {
			return g.readCopy(h.Left)
		}
	}
	for _, h := range b.Held {
		if h.Instruction && h.Path == name && !h.Withdrawn {
			var err error
			if content, err = g.withoutAddedLines(h, content); err != nil {
				return nil, err
			}
		}
	}
	return content, nil
}

func (g *Guard) withoutAddedLines(h Held, content []byte) (kept []byte, _ error) {
	changed, changedErr := g.readCopy(h.Version)
	before, beforeErr := g.readCopy(h.Left)
	added := map[string]bool{}
	for line := range bytes.Lines(changed) {
		added[string(bytes.TrimSpace(line))] = true
	}
	for line := range bytes.Lines(append(before, "\n\n"...)) {
		delete(added, string(bytes.TrimSpace(line)))
	}
	for line := range bytes.Lines(content) {
		if !added[string(bytes.TrimSpace(line))] {
			kept = append(kept, line...)
		}
	}
	return kept, errors.Join(changedErr, beforeErr)
}

// is reports whether an instruction file is just as the command left it. An empty one may be the owner's doing.
func (h Held) is(content []byte) bool {
	return h.Version == instructionVersion(h.Path, content) && (len(content) > 0 || !h.Withdrawn)
}

// inEffect reports whether a file still holds any of a command's change.
func (g *Guard) inEffect(h Held, content []byte) bool {
	if h.is(content) {
		return true
	}
	without, err := g.withoutAddedLines(h, content)
	return !h.Withdrawn && (err != nil || len(without) != len(content))
}

// changedInstructions notes the instruction files that a command has changed to something new.
func (s *sweep) changedInstructions() (held []Held, err error) {
	for _, file := range policy.InstructionFiles {
		name := file.Name
		before, known := s.b.Instructions[name]
		now := s.readInstruction(name)
		for i, h := range s.book.Held {
			if h.Instruction && h.Path == name {
				s.book.Held[i].Withdrawn = !s.inEffect(h, now)
			}
		}
		if !known || bytes.Equal(now, before) {
			continue
		}
		s.b.Instructions[name] = now
		h, changeErr := s.changedInstruction(name, before, now)
		if err = errors.Join(err, changeErr); h != nil {
			held = append(held, s.book.add(*h))
		}
	}
	return held, err
}

// changedInstruction returns nil if the change needs no approval.
func (s *sweep) changedInstruction(name string, before, now []byte) (*Held, error) {
	stored, err := s.readBook() // As it was when before was read.
	if err != nil {
		return nil, err
	}
	accepted, err := s.accepted(&stored, name, before)
	if err != nil {
		return nil, err
	}
	h := &Held{Path: name, Time: time.Now(), Source: s.by, Instruction: true, Version: instructionVersion(name, now), Left: instructionVersion(name, accepted)}
	h.ThroughLink = s.readItem(name).isLink() && !s.ChangedSince(name, s.b.Taken)
	isNew := h.Version != h.Left && !slices.Contains(s.book.Displaced, h.Version) && !s.isOwnersInstruction(name, accepted, now)
	if len(accepted) > 0 {
		s.book.displace(h.Left)
	}
	if !isNew {
		return nil, nil
	}
	return h, errors.Join(s.keepCopy(h.Version, bytes.NewReader(now)), s.keepCopy(h.Left, bytes.NewReader(accepted)))
}

// isOwnersInstruction reports whether the owner wrote it meanwhile, or has it on a branch.
func (s *sweep) isOwnersInstruction(name string, accepted, now []byte) bool {
	path := filepath.FromSlash(s.Paths.Display(s.instructionPath(name)))
	if jobs := s.journals(); filepath.IsLocal(path) && s.isOwnersWork(jobs, path, path == name) && !jobs.Cover(name) {
		return true
	}
	if !filepath.IsLocal(path) || s.book.holds(instructionVersion(name, now)) {
		return false
	}
	if it := s.readItem(path); it.Exists {
		return len(slices.Concat(s.owners([]suspect{{path: path, it: it}}))) > 0
	}
	// It is gone. That is a switch of branches if the owner's git had it and has it staged no more.
	staged := true
	gitDir, tracked := s.trackedAs(path)
	s.withRepository(gitDir, func(r gitrepo.Repository) { index := r.Index(); staged = index == nil || index.Has(tracked) })
	return !staged && len(s.inOwnersCommits([]suspect{{path: path, it: item{Content: accepted, Exists: true}}})) > 0
}
