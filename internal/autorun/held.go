package autorun

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"baihu/internal/atomicfile"
	"baihu/internal/gitrepo"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// Source is the turn whose command made a change.
type Source struct {
	Turn         string `json:"turn"`
	Conversation string `json:"conversation"`
	From         string `json:"from"`
	// Told is set once somebody has heard of the change, and Asked once somebody has been asked about it.
	Told  bool `json:"told"`
	Asked bool `json:"asked"`
}

// Held is a version of a file that takes no effect until the owner restores it.
type Held struct {
	ID int `json:"id"`
	// Path is relative to the workspace, with slashes.
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	Time time.Time   `json:"time"`
	Source
	// Instruction is set for one of baihu's own instruction files. It stays in place, and is not obeyed.
	Instruction bool `json:"instruction,omitempty"`
	// Version names the copy. Left is the version that took its place, or for an instruction file the accepted one.
	Version version `json:"version"`
	Left    version `json:"left"`
	// Staged is set if git's index has the held version. Exposed says that git shows the holding as a change.
	Staged  bool `json:"staged,omitempty"`
	Exposed bool `json:"-"`
	// ThroughLink is set for an instruction file that is the owner's symlink to the file that was changed.
	ThroughLink bool `json:"through_link,omitempty"`
	// Withdrawn is set once an instruction file has been seen without any of the change.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// IsLink reports whether what is held is a symlink, whose content is its target.
func (h Held) IsLink() bool { return h.Mode&fs.ModeSymlink != 0 }

func (g *Guard) copyPath(v version) string { return filepath.Join(g.StateDir, "held", string(v)) }

func (g *Guard) keepCopy(v version, content io.Reader) error {
	dir := filepath.Dir(g.copyPath(v))
	if _, err := os.Lstat(g.copyPath(v)); v == "" || err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return atomicfile.Stream(root, string(v), 0o600, func(to io.Writer) error {
		_, err := io.Copy(to, content)
		return err
	})
}

// keepItem also copies a file that is too large to load, or that was made unreadable.
func (g *Guard) keepItem(v version, p suspect) error {
	if !p.it.Opaque || !p.it.Mode.IsRegular() {
		return g.keepCopy(v, bytes.NewReader(p.it.Content))
	}
	if p.it.Mode&0o400 == 0 {
		_ = g.SetMode(filepath.ToSlash(p.path), 0o600) // Opening says if it failed.
	}
	file, err := g.OpenFile(g.Absolute(p.path))
	if err != nil {
		return err
	}
	defer file.Close()
	return g.keepCopy(v, file)
}

func (g *Guard) keepCopies(planted []suspect) (copied []suspect, err error) {
	for _, p := range planted {
		if copyErr := g.keepItem(versionOf(p.path, p.it), p); copyErr == nil {
			copied = append(copied, p)
		} else if err == nil {
			err = fmt.Errorf("no copy of %s could be kept: %w", p.path, copyErr)
		}
	}
	return copied, err
}

func (s *sweep) hold(planted []suspect) (held []Held) {
	for _, p := range planted {
		h := Held{Path: filepath.ToSlash(p.path), Mode: p.it.Mode, Time: time.Now(), Source: s.by, Version: versionOf(p.path, p.it)}
		if !p.safe.Opaque {
			h.Left = versionOf(p.path, p.safe)
		}
		held = append(held, s.book.add(h))
	}
	return held
}

// Held lists what is held, oldest first.
func (g *Guard) Held() ([]Held, error) {
	b, err := g.readBook()
	return slices.DeleteFunc(b.Held, func(h Held) bool { return h.Instruction && !g.inEffect(h, g.readInstruction(h.Path)) }), err
}

func (g *Guard) readCopy(v version) ([]byte, error) {
	if v == "" {
		return nil, nil
	}
	if info, err := os.Stat(g.copyPath(v)); err == nil && info.Size() > workspace.MaxFileBytes {
		return nil, errors.New("it is too large to be shown")
	}
	return os.ReadFile(g.copyPath(v))
}

// Diff returns what restoring would change. It shows the bytes, as a shell would read them.
func (g *Guard) Diff(h Held, redact func(string) string) (string, error) {
	content, err := g.readCopy(h.Version)
	inForce := g.readItem(filepath.FromSlash(h.Path)).Content
	if h.Instruction && err == nil {
		inForce, err = g.readCopy(h.Left)
	}
	return udiff.Unified(h.Path, h.Path, redact(string(inForce)), redact(string(content))), err
}

func (g *Guard) isAsLeft(h Held) bool {
	return versionOf(h.Path, g.readItem(filepath.FromSlash(h.Path))) == h.Left
}

// Mark notes that somebody has been told of what is held, and asked about some of it.
func (g *Guard) Mark(told, asked []Held) error {
	if len(asked) == 0 && !slices.ContainsFunc(told, func(h Held) bool { return !h.Told }) {
		return nil
	}
	return g.editBook(func(b *book, _ *baseline) (*baseline, error) {
		for i, h := range b.Held {
			isIt := func(other Held) bool { return other.ID == h.ID }
			b.Held[i].Told, b.Held[i].Asked = h.Told || slices.ContainsFunc(told, isIt), h.Asked || slices.ContainsFunc(asked, isIt)
		}
		return nil, nil
	})
}

func (g *Guard) editBook(edit func(*book, *baseline) (*baseline, error)) error {
	return g.withBaseline(context.Background(), func(stored *baseline) (*baseline, error) {
		b, err := g.readBook()
		if err != nil {
			return nil, err
		}
		changed, err := edit(&b, stored)
		return changed, errors.Join(err, g.writeBook(&b))
	})
}

// Conflict returns an error if restoring would overwrite a change that was made after the holding.
func (g *Guard) Conflict(h Held) error {
	now := versionOf(h.Path, g.readItem(filepath.FromSlash(h.Path)))
	if h.Instruction || now == "" || now == h.Left || now == h.Version {
		return nil
	}
	return hint.With(fmt.Errorf("%s has changed since its version %d was held", h.Path, h.ID), "add --force to overwrite it; baihu undo then takes that back")
}

// Restore lets what is held take effect, for the owner.
func (p *Places) Restore(h Held) error {
	g := p.g
	return g.release(h, func(b *book, stored *baseline) (*baseline, error) {
		if h.Instruction {
			// The change may rest on earlier ones, which the owner was shown with it.
			b.Held = slices.DeleteFunc(b.Held, func(other Held) bool { return other.Path == h.Path && other.ID < h.ID && !other.Withdrawn })
			return nil, nil
		}
		return p.approve(stored, g.Absolute(h.Path), func() error { return g.putBack(h) })
	})
}

func (g *Guard) putBack(h Held) error {
	file, err := os.Open(g.copyPath(h.Version))
	if err != nil {
		return err
	}
	defer file.Close()
	if h.IsLink() {
		target, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		return g.putItem(filepath.FromSlash(h.Path), item{Mode: h.Mode, Content: target, Exists: true})
	}
	return g.RestoreNode(workspace.Node{Path: h.Path, Mode: h.Mode.Perm()}, func(to io.Writer) error {
		_, err := io.Copy(to, file)
		return err
	})
}

// Discard forgets what is held. An instruction file gets its accepted version back.
func (p *Places) Discard(h Held) error {
	g := p.g
	return g.release(h, func(b *book, stored *baseline) (*baseline, error) {
		if !h.Instruction {
			return nil, nil
		}
		accepted, err := g.accepted(b, h.Path, g.readInstruction(h.Path))
		if err != nil {
			return nil, err
		}
		for i := range b.Held {
			b.Held[i].Withdrawn = b.Held[i].Withdrawn || b.Held[i].Path == h.Path
		}
		path := g.Place(h)
		return p.approve(stored, g.Absolute(path), func() error {
			return g.putItem(filepath.FromSlash(path), item{Mode: 0o644, Content: accepted, Exists: len(accepted) > 0})
		})
	})
}

// Place returns the path that restoring or discarding may write to.
func (g *Guard) Place(h Held) string {
	if target := g.instructionPath(h.Path); h.ThroughLink && g.Paths.Contains(g.Paths.Workspace, target) && g.Paths.Reach(h.Path, target).Verdict == policy.Allow {
		return g.Paths.Display(target)
	}
	return h.Path
}

// release takes an entry out of the book once act has succeeded, unless act has withdrawn it.
func (g *Guard) release(h Held, act func(*book, *baseline) (*baseline, error)) error {
	var unused bool
	err := g.editBook(func(b *book, stored *baseline) (*baseline, error) {
		changed, err := act(b, stored)
		if err != nil {
			return nil, err
		}
		b.Held = slices.DeleteFunc(b.Held, func(other Held) bool { return other.ID == h.ID && other.Withdrawn == h.Withdrawn })
		unused = !slices.ContainsFunc(b.Held, func(other Held) bool { return other.Version == h.Version || other.Left == h.Version })
		g.editIndexes([]Held{h}, func(index *gitrepo.Index, name string, _ Held) { index.Notice(name) })
		return changed, nil
	})
	if err == nil && unused {
		_ = os.Remove(g.copyPath(h.Version)) // There may have been no room for it.
	}
	return err
}
