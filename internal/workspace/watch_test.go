//go:build unix

package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"baihu/internal/policy"
)

// process is a baihu that has just started, with nothing in memory.
type process struct {
	*Workspace
	t *testing.T
}

func newProcess(t *testing.T, home string) process {
	w, err := Open(policy.Layout{Workspace: filepath.Join(home, "work"), OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu")})
	p := process{w, t}
	p.must(err)
	return p
}

func (p process) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p process) put(name, content string) {
	p.must(errors.Join(os.MkdirAll(filepath.Dir(p.absolute(name)), 0o755), os.WriteFile(p.absolute(name), []byte(content), 0o644)))
}

func (p process) watch() *Watch {
	watch, err := p.Watch()
	p.must(err)
	return watch
}

func (p process) putAsTool(watch *Watch, name, content string) {
	watch.Expect(p.ScopeOfWrite(p.absolute(name)))
	p.put(name, content)
}

func (p process) wantSwept(watch *Watch, want ...string) {
	p.t.Helper()
	planted, err := watch.Sweep(true)
	p.must(errors.Join(err, watch.Close(true)))
	if !slices.EqualFunc(planted, want, func(p Planted, path string) bool { return p.Path == path }) {
		p.t.Errorf("swept %+v, want %q", planted, want)
	}
}

func TestC7WritesAloneAreSwept(t *testing.T) {
	p := newProcess(t, t.TempDir())
	p.put("a/b/old", "")
	p.put("c/.git/HEAD", "")
	for _, writes := range [][]string{
		{"a/b/.envrc"},
		{"new/deep/.envrc"},
		{"a/b/hooks/pre-commit", "a/b/objects/x", "a/b/refs/x"},
		{"c/.git/modules/n/.git"},
	} {
		watch := p.watch()
		for _, name := range writes {
			p.putAsTool(watch, name, "/elsewhere")
		}
		p.wantSwept(watch, writes[0])
	}
}

func TestC7WritingTurnSweepsForOneThatDied(t *testing.T) {
	home := t.TempDir()
	writer, killed := newProcess(t, home), newProcess(t, home)
	watch := writer.watch()
	writer.putAsTool(watch, "notes", "")
	other := killed.watch()
	killed.put("far/away/.envrc", "planted")
	killed.must(other.inUse.Close())
	writer.wantSwept(watch, "far/away/.envrc")
}

func TestC7SavedListingsHideNothing(t *testing.T) {
	home := t.TempDir()
	p := newProcess(t, home)
	for i := range 50 {
		p.put(fmt.Sprintf("tree/%d/file", i), "")
	}
	p.put("tree/0/.envrc", "the owner's")
	time.Sleep(coarsestClock + clockTick)
	p.wantSwept(p.watch())
	saved, err := os.ReadFile(p.scanner.saved)
	p.must(err)

	// rereads returns how many settled folders a new process reads.
	rereads := func(file []byte) int64 {
		p.must(os.WriteFile(p.scanner.saved, file, 0o600))
		s := &scanner{root: p.scanner.root, saved: p.scanner.saved}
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
	if runs, err := later.watch().WouldRun(later.absolute("settings"), []byte("[core]\nfsmonitor = x\n")); !runs || err != nil {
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
