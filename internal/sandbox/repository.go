package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"baihu/internal/gitrepo"
)

// repository is one whose git directory lies outside the workspace.
type repository struct {
	// Top is the work tree's top: the workspace, or a folder above it.
	Top string
	// GitDir has the work tree's HEAD and index. It is CommonDir, or lies in it.
	GitDir, CommonDir string
}

// OutsideRepository is the one outside the workspace in which commands can make commits, if there is one.
func (s *Sandbox) OutsideRepository() gitrepo.WorkTree {
	if r := s.outsideRepository(); r != nil {
		return gitrepo.WorkTree(*r)
	}
	return gitrepo.WorkTree{}
}

func (s *Sandbox) outsideRepository() *repository {
	if s.repositoryUnguardable.Load() {
		return nil
	}
	return s.repository()
}

// findRepository trusts nothing that a command could have written.
func (s *Sandbox) findRepository() *repository {
	paths := s.options.Paths
	if runtime.GOOS != "linux" || s.options.Only != nil {
		return nil
	}
	// Removing the workspace's own repository must not open the one above.
	hadItsOwn := filepath.Join(s.options.StateDir, "had-repository")
	top := paths.Workspace
	if exists(top+"/.git") && !exists(hadItsOwn) {
		_ = errors.Join(os.MkdirAll(s.options.StateDir, 0o700), os.WriteFile(hadItsOwn, nil, 0o600))
	}
	for !exists(top + "/.git") {
		if top = filepath.Dir(top); top == "/" || exists(hadItsOwn) {
			return nil
		}
	}
	// Its history would give away what must stay hidden, as that of a home directory's dotfiles does.
	if slices.ContainsFunc(paths.Private(), func(private string) bool { return within(top, private) && !within(paths.Workspace, private) }) {
		return nil
	}
	r := &repository{Top: top, GitDir: top + "/.git"}
	pointer, isPointer := strings.CutPrefix(readSmall(r.GitDir), "gitdir: ")
	if isPointer {
		r.GitDir = pointedTo(top, pointer)
	}
	r.CommonDir = pointedTo(r.GitDir, readSmall(r.GitDir+"/commondir"))
	resolved, outside := s.outOfReach(r.GitDir)
	if !outside || resolved != r.GitDir || !within(r.CommonDir, r.GitDir) || s.mustStayHidden(r.CommonDir) ||
		!exists(r.CommonDir+"/objects") || top == paths.Workspace && !r.pointsBack() {
		return nil
	}
	return r
}

// pointsBack reports whether the git directory names the top as its linked work tree, or its submodule's.
func (r *repository) pointsBack() bool {
	if named := regexp.MustCompile(`(?m)^\s*worktree = (.+)$`).FindStringSubmatch(readSmall(r.GitDir + "/config")); named != nil {
		return pointedTo(r.GitDir, named[1]) == r.Top
	}
	back, isLinked := strings.CutSuffix(readSmall(r.GitDir+"/gitdir"), "/.git")
	return isLinked && pointedTo(r.GitDir, back) == r.Top
}

// pointedTo returns the real path that a file in dir names, or "".
func pointedTo(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}
