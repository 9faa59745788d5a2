package autorun

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// Places are where the owner's tools looked for things to run, at one moment. A file tool's write is
// judged by them beforehand, and so needs no sweep.
type Places struct {
	g     *Guard
	found places
}

// Places looks at every folder. The result holds until a command has run.
func (g *Guard) Places() *Places { return &Places{g, g.scanner.all(time.Now())} }

func (g *Guard) relative(resolved string) string {
	return filepath.FromSlash(g.Paths.Display(resolved))
}

// WouldRun reports whether the owner's tools would run content, or baihu obey it, in the file at resolved.
func (p *Places) WouldRun(resolved string, content []byte) (bool, error) {
	if slices.ContainsFunc(policy.InstructionFiles, func(file policy.InstructionFile) bool { return p.g.instructionPath(file.Name) == resolved }) {
		return true, nil
	}
	b, err := p.g.storedBaseline()
	if err != nil {
		return false, err
	} else if b == nil {
		b = p.g.takeBaseline(p.found, time.Now())
	}
	path := p.g.relative(resolved)
	kind, watched := p.kindOf(b, path)
	it := item{Mode: b.Items[path].Mode, Content: content, Exists: true}
	return watched && !p.g.harmless(path, kind, it, b.Items[path]).equal(it), nil
}

func (p *Places) kindOf(b *baseline, path string) (_ itemKind, watched bool) {
	if kind, watched := p.g.watched(b, p.found)[path]; watched && kind != waypoint {
		return kind, true
	}
	dir, name := filepath.Dir(path), filepath.Base(path)
	inHooks := slices.Contains(p.g.withDistantHooks(b, p.found).HookDirs, dir) ||
		filepath.Base(dir) == "hooks" && p.found[filepath.Dir(dir)].isGitDir
	return executable, inHooks && policy.IsHook(dir, name)
}

// NeedsWatch reports whether a write could do what a command does: make a repository, or add to its history.
func (g *Guard) NeedsWatch(resolved string) bool {
	if !g.Paths.Contains(g.Paths.Workspace, resolved) {
		return false
	}
	for path := g.relative(resolved); path != "."; path = filepath.Dir(path) {
		isNewMark := workspace.MarksRepository(filepath.Base(path)) && !(workspace.HostFiles{}).Exists(g.Absolute(path))
		if isNewMark || g.isGitDirNow(filepath.Dir(path)) {
			return true
		}
	}
	return false
}

// isGitDirNow goes by no [Places], since a job or another turn may have made the repository since.
func (g *Guard) isGitDirNow(dir string) bool {
	return looksLikeGitDir(filepath.Base(dir), func(name string) bool { return workspace.HostFiles{}.Exists(g.Absolute(filepath.Join(dir, name))) })
}

// WriteUnasked makes a change that nobody was asked about. No command starts or ends meanwhile, so one that makes a
// repository around the file has it in its sweep, and not as the owner's.
func (g *Guard) WriteUnasked(resolved string, change func() error) error {
	return g.withBaseline(context.Background(), func(b *baseline) (*baseline, error) {
		if b == nil && g.NeedsWatch(resolved) {
			return nil, errors.New("its folder has just become part of a repository; write it again")
		}
		err := change()
		return b.afterModelsChange(), err
	})
}

// Approve makes a change that the owner has agreed to, so that no command's sweep takes it back.
func (p *Places) Approve(resolved string, change func() error) error {
	return p.g.withBaseline(context.Background(), func(b *baseline) (*baseline, error) { return p.approve(b, resolved, change) })
}

// approve returns the baseline to store, if there is one.
func (p *Places) approve(b *baseline, resolved string, change func() error) (*baseline, error) {
	path := p.g.relative(resolved)
	if err := change(); err != nil || b == nil || filepath.IsAbs(path) {
		return nil, err
	}
	isInstruction := false
	for name := range b.Instructions {
		if p.g.instructionPath(name) == resolved {
			b.Instructions[name], isInstruction = p.g.readInstruction(name), true
		}
	}
	if kind, watched := p.kindOf(b, path); watched || !isInstruction {
		before := p.g.watched(b, p.found)
		p.g.approve(b, path, kind, p.g.readItem(path))
		// Approving a folder of hooks approves the hooks that are in it now.
		p.g.adopt(b, p.found, before)
	}
	return b.afterModelsChange(), nil
}
