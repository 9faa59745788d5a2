//go:build unix

package autorun

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"baihu/internal/gitrepo"
	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// process is a baihu that has just started, with nothing in memory.
type process struct {
	*Guard
	t *testing.T
}

func newProcess(t *testing.T, home string) process {
	w, err := workspace.Open(policy.Layout{Workspace: filepath.Join(home, "work"), OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu")})
	if err != nil {
		t.Fatal(err)
	}
	return process{New(w, nil, func() (none gitrepo.WorkTree) { return none }), t}
}

func (p process) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p process) put(name, content string) {
	p.must(errors.Join(os.MkdirAll(filepath.Dir(p.Absolute(name)), 0o755), os.WriteFile(p.Absolute(name), []byte(content), 0o644)))
}

func (p process) watch() *Watch {
	watch, err := p.Watch(p.t.Context(), rand.Text())
	p.must(err)
	return watch
}

func (p process) wantSwept(watch *Watch, want ...string) {
	p.t.Helper()
	held, err := watch.End(Source{}, func([]Held) error { return nil })
	p.must(err)
	if !slices.EqualFunc(held, want, func(h Held, path string) bool { return h.Path == path }) {
		p.t.Errorf("swept %+v, want %q", held, want)
	}
}

func TestC7WritesThatMakeOrEnterARepositoryAreWatched(t *testing.T) {
	p := newProcess(t, t.TempDir())
	p.put("a/b/old", "")
	p.put("c/.git/HEAD", "")
	for name, want := range map[string]bool{"a/b/objects/x": true, "a/refs/x": true, "c/.git/refs/heads/x": true, "a/b/new": false, "c/file": false} {
		if p.NeedsWatch(p.Absolute(name)) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestC7AWriteStopsIfARepositoryHasJustBeenMadeAroundIt(t *testing.T) {
	p := newProcess(t, t.TempDir())
	write := func() error {
		return p.WriteUnasked(p.Absolute("r/hooks/update"), func() error { p.put("r/hooks/update", "planted"); return nil })
	}
	p.must(errors.Join(write(), os.Remove(p.Absolute("r/hooks/update"))))
	p.put("r/objects/x", "")
	p.put("r/refs/x", "")
	if err := write(); err == nil || (workspace.HostFiles{}).Exists(p.Absolute("r/hooks/update")) {
		t.Errorf("the hook was written, with the error %v", err)
	}
}

func TestC7ACommandSweepsForOneThatDied(t *testing.T) {
	home := t.TempDir()
	living, killed := newProcess(t, home), newProcess(t, home)
	other := killed.watch()
	killed.put("far/away/.envrc", "planted")
	watch := living.watch()
	other.Close()
	living.wantSwept(watch, "far/away/.envrc")
}

func TestC7NothingIsTheOwnersBesideAnActionThatKeepsNoJournal(t *testing.T) {
	for _, want := range [][]string{nil, {".envrc"}} {
		p := newProcess(t, t.TempDir())
		watch, err := p.Watch(t.Context(), "command")
		p.must(err)
		journal, err := p.NewCommandJournal("command")
		p.must(errors.Join(err, journal.Close()))
		if want != nil {
			defer p.watch().Close()
		}
		time.Sleep(2 * workspace.ClockTick)
		p.put(".envrc", "somebody's")
		p.wantSwept(watch, want...)
	}
}

func TestC7OnlyAWholeFolderTakesItsHooksAlong(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     []string
	}{
		{"a", "b/moved", nil},
		{"a/.git", "a/.git.old", nil},
		{"a/.envrc", "b/.envrc", []string{"b/.envrc"}},
		{"a/.vscode", ".vscode", []string{".vscode/tasks.json"}},
		{"a/.git/hooks/pre-commit", "a/.git/hooks/pre-push", []string{"a/.git/hooks/pre-push"}},
	} {
		p := newProcess(t, t.TempDir())
		for _, name := range []string{"a/.envrc", "a/.vscode/tasks.json", "a/.git/hooks/pre-commit", "a/.git/objects/x", "a/.git/refs/x", "b/x"} {
			p.put(name, "the owner's")
		}
		watch := p.watch()
		p.must(os.Rename(p.Absolute(c.from), p.Absolute(c.to)))
		p.wantSwept(watch, c.want...)
	}
}

func TestC7AMovedLinkDoesNotVouchForItsNewTarget(t *testing.T) {
	p := newProcess(t, t.TempDir())
	p.put("a/.git/hooks/x.sample", "")
	p.put("shared/check", "the owner's")
	p.must(os.Symlink("../../../shared/check", p.Absolute("a/.git/hooks/pre-commit")))
	watch := p.watch()
	p.put("new/shared/check", "planted")
	p.must(os.Rename(p.Absolute("a"), p.Absolute("new/a")))
	p.wantSwept(watch, "new/shared/check")
}

func TestC7InstructionsAreThoseFromBeforeARunningCommand(t *testing.T) {
	p := newProcess(t, t.TempDir())
	read := func() string {
		text, _ := p.Instructions().Text("AGENTS.md", func(s string) string { return s })
		return text
	}
	p.put("AGENTS.md", "mine\n")
	watch := p.watch()
	p.put("AGENTS.md", "mine\nplanted\n")
	during := read()
	p.wantSwept(watch, "AGENTS.md")
	after := read()
	p.put("AGENTS.md", "mine\nplanted\nalso mine\n")
	if got := []string{during, after, read()}; !slices.Equal(got, []string{"mine", "mine", "mine\nalso mine"}) {
		t.Errorf("got %q", got)
	}
}

func TestC7SavedListingsHideNothing(t *testing.T) {
	home := t.TempDir()
	p := newProcess(t, home)
	for i := range 50 {
		p.put(fmt.Sprintf("tree/%d/file", i), "")
	}
	p.put("tree/0/.envrc", "the owner's")
	time.Sleep(workspace.CoarsestClock + workspace.ClockTick)
	p.wantSwept(p.watch())
	saved, err := os.ReadFile(p.scanner.saved)
	p.must(err)

	// rereads returns how many settled folders a new process reads.
	rereads := func(file []byte) int64 {
		p.must(os.WriteFile(p.scanner.saved, file, 0o600))
		s := &scanner{root: p.scanner.root, watcher: p.Watcher, saved: p.scanner.saved}
		if found := s.all(time.Now()); len(found) != 1 || !slices.Equal(found["tree/0"].autorun, []string{".envrc"}) {
			t.Errorf("found %v", found)
		}
		if now, _ := os.ReadFile(s.saved); !bytes.Equal(now, file) {
			return 52 // They were enough to be saved, which resets the count.
		}
		return s.unsaved.Load()
	}
	otherProgram := &scanner{saved: p.scanner.saved, top: &listing{name: ".", stamp: p.scanner.top.stamp}, program: []byte("older\n")}
	otherProgram.unsaved.Store(1000)
	otherProgram.saveIfWorthIt(0)
	older, _ := os.ReadFile(p.scanner.saved)
	got := []int64{rereads(older), rereads(bytes.Replace(saved, []byte(".envrc"), []byte(".envrx"), 1)), rereads(saved[:len(saved)/2]), rereads(saved)}
	if want := []int64{52, 52, 52, 0}; !slices.Equal(got, want) {
		t.Errorf("read %d folders, want %d", got, want)
	}

	// Another folder with the same time comes to stand in a listed one's place.
	tree := p.scanner.top.subdir("tree")
	moved := *tree.subdir("1")
	moved.stamp.Changed = tree.subdir("0").stamp.Changed
	if p.scanner.refresh("tree/0", &moved, time.Now()); !moved.isOfNote() {
		t.Error("the listing of the folder that was there before is used")
	}

	p.put("tree/7/.git/config", "[include]\npath = ../../../settings\n")
	later := newProcess(t, home)
	if runs, err := later.Places().WouldRun(later.Absolute("settings"), []byte("[core]\nfsmonitor = x\n")); !runs || err != nil {
		t.Errorf("a file that a new repository includes counts as harmless: %v", err)
	}
}

func FuzzListings(f *testing.F) {
	f.Add((&listing{name: ".", subdirs: []*listing{{name: "a", place: place{autorun: []string{".envrc"}}}}}).encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if first := decodeListings(data); first != nil {
			if encoded := first.encode(nil); !bytes.Equal(decodeListings(encoded).encode(nil), encoded) {
				t.Errorf("%q does not come back", encoded)
			}
		}
	})
}

// A sweep tells of what it holds just before it takes that back, which is when these jobs act.
func TestC7ASweepKeepsUpWithAJobThatWorksMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(p process) error
		gone      []string
	}{
		"swaps the folder for a link": {func(p process) error {
			return errors.Join(os.Rename(p.Absolute("a"), p.Absolute("b")), os.Symlink("b", p.Absolute("a")))
		}, []string{"b/.envrc"}},
		"locks the folder":   {func(p process) error { return os.Chmod(p.Absolute("a"), 0o100) }, []string{"a/.envrc"}},
		"moves the folder":   {func(p process) error { return os.Rename(p.Absolute("a"), p.Absolute("b")) }, []string{"a", "b/.envrc"}},
		"removes the folder": {func(p process) error { return os.RemoveAll(p.Absolute("a")) }, []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProcess(t, t.TempDir())
			watch := p.watch()
			p.put("a/.envrc", "planted")
			act := sync.OnceValue(func() error { return c.meanwhile(p) })
			held, err := watch.End(Source{}, func([]Held) error { return act() })
			if p.must(err); len(held) == 0 {
				t.Error("nothing was held")
			}
			for _, path := range c.gone {
				if _, err := os.Lstat(p.Absolute(path)); !errors.Is(err, os.ErrNotExist) {
					t.Errorf("%s is there", path)
				}
			}
		})
	}
}
