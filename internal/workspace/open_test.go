//go:build unix

package workspace_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// decoyHome is a workspace, at work, with a forbidden folder in it and another folder beside it.
type decoyHome struct {
	*workspace.Workspace
	t    *testing.T
	work string
}

func newDecoyHome(t *testing.T) decoyHome {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	space, err := workspace.Open(policy.Layout{
		Workspace: home + "/work", OwnerHome: home, BaihuHome: home + "/.baihu", Forbidden: []string{"private"}, WorkspaceOnly: true,
	})
	h := decoyHome{space, t, home + "/work/"}
	h.must(err)
	for dir, content := range map[string]string{"../outside": "decoy", "private": "decoy", "dir": "plain"} {
		h.must(os.Mkdir(h.work+dir, 0o700), os.WriteFile(h.work+dir+"/file", []byte(content), 0o640))
	}
	return h
}

func (h decoyHome) must(errs ...error) {
	h.t.Helper()
	if err := errors.Join(errs...); err != nil {
		h.t.Fatal(err)
	}
}

func (h decoyHome) read(name string) string {
	content, _ := os.ReadFile(h.work + name)
	return string(content)
}

func (h decoyHome) replace(name, content string) error {
	old, err := h.Load(h.work + name)
	if err != nil {
		return err
	}
	return h.Replace(h.work+name, old, []byte(content))
}

// use reads, searches and writes dir/file as if the policy had just allowed it, and returns what it saw.
func (h decoyHome) use() string {
	var seen strings.Builder
	take := func(file io.ReadCloser, err error) {
		if err == nil {
			_, _ = io.Copy(&seen, file)
			file.Close()
		}
	}
	take(h.OpenFile(h.work + "dir/file"))
	_ = h.Walk(h.t.Context(), h.Paths, h.work+"dir", true, func(entry workspace.Entry) error { take(entry.Open()); return nil })
	_ = h.replace("dir/new", "plain")
	return seen.String()
}

func TestF4FileReadAndFileWriteLoseNoSymlinkRace(t *testing.T) {
	for _, swap := range [][2]string{{"dir", "../outside"}, {"dir", "private"}, {"dir/file", "../../outside/file"}, {"dir/file", "other"}} {
		h := newDecoyHome(t)
		name := h.work + swap[0]
		h.must(os.Symlink(swap[1], h.work+"link"), os.Symlink("../private/file", h.work+"dir/other"))
		exchange := func(away, in string) { _, _ = os.Rename(name, h.work+away), os.Rename(h.work+in, name) }
		exchange("real", "link")
		seen := h.use()
		exchange("link", "real")

		var done atomic.Bool
		var swapping sync.WaitGroup
		swapping.Go(func() {
			for !done.Load() {
				exchange("real", "link")
				exchange("link", "real")
			}
		})
		for range 300 {
			seen += h.use()
		}
		done.Store(true)
		swapping.Wait()
		if strings.Contains(seen, "decoy") || h.read("../outside/new")+h.read("private/new") != "" {
			t.Errorf("with %s swapped for a link to %s, a decoy was reached", swap[0], swap[1])
		}
	}
	if seen := newDecoyHome(t).use(); seen != "plainplain" {
		t.Errorf("with no swap, %q was read", seen)
	}
}

func TestF4FileReadTakesOnlyRegularFiles(t *testing.T) {
	h := newDecoyHome(t)
	h.must(syscall.Mkfifo(h.work+"fifo", 0o600))
	for name, want := range map[string]string{"fifo": "not a regular file", "fifo/x": "not a directory", "dir": "is a directory", "none": "no such file"} {
		if _, err := h.OpenFile(h.work + name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", name, err, want)
		}
	}
}

func TestF4FileWriteKeepsTheModeAndSparesHardLinks(t *testing.T) {
	h := newDecoyHome(t)
	h.must(os.Link(h.work+"../outside/file", h.work+"a..b"), os.Chmod(h.work+"a..b", 0o751), h.replace("a..b", "new"))
	info, _ := os.Stat(h.work + "a..b")
	if h.read("a..b") != "new" || h.read("../outside/file") != "decoy" || info.Mode() != 0o751 {
		t.Errorf("the file is %q with mode %v, and the decoy %q", h.read("a..b"), info.Mode(), h.read("../outside/file"))
	}
}

func TestFileWriteLosesNobodysEdit(t *testing.T) {
	h := newDecoyHome(t)
	old, err := h.Load(h.work + "dir/file")
	h.must(err, h.replace("dir/file", "the owner's"))
	if err := h.Replace(h.work+"dir/file", old, []byte("stale")); err == nil || h.read("dir/file") != "the owner's" {
		t.Errorf("a stale write gives %v and %q", err, h.read("dir/file"))
	}
	h.must(os.Chmod(h.work+"dir/file", 0o444))
	if err := h.replace("dir/file", "x"); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("writing a read-only file gives %v", err)
	}
}

// A walk's visit comes between the look at an entry and its opening, which is the moment that a race has to hit.
func TestF4FileReadAndWalkOpenOnlyWhatWasLookedAt(t *testing.T) {
	for name, target := range map[string]string{"dir": "private", "top": "private/file"} {
		h := newDecoyHome(t)
		h.must(h.replace("top", "plain"), h.Walk(t.Context(), h.Paths, h.Paths.Workspace, true, func(entry workspace.Entry) error {
			if entry.Path == name {
				h.must(os.RemoveAll(h.work+name), os.Symlink(target, h.work+name))
			}
			if file, err := entry.Open(); err == nil {
				defer file.Close()
				if content, _ := io.ReadAll(file); string(content) != "plain" {
					t.Errorf("with %s swapped, %s gives %q", name, entry.Path, content)
				}
			}
			return nil
		}))
	}
}
