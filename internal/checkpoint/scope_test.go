//go:build unix

package checkpoint

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// writeAsTool writes a file as file_write does, which may refuse.
func (f *fixture) writeAsTool(r *Recording, name, content string) {
	resolved, _ := f.workspace.Paths.Check(f.root, name)
	if old, err := f.workspace.Load(resolved); resolved != "" && err == nil {
		f.act(r, f.workspace.ScopeOfWrite(resolved), func() { _ = f.workspace.Replace(resolved, old, []byte(content)) })
	}
}

func drawPath(t *rapid.T, label string) string {
	return filepath.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "b", ".git", "\xffé"}), 1, 3).Draw(t, label)...)
}

func TestR2WritesAndCommandsInAnyOrderAreUndone(t *testing.T) {
	modes := []fs.FileMode{0o700, 0o755}
	checkSeeded(t, func(r *rapid.T) {
		f := newFixture(t, roomy)
		f.t = r
		var trees []map[string]string
		command := func() {
			for range 3 {
				f.mutate(r, modes)
			}
		}
		for range rapid.IntRange(1, 4).Draw(r, "turns") {
			before, recording := f.tree(false), f.newTurn()
			for range rapid.IntRange(1, 6).Draw(r, "actions") {
				if rapid.IntRange(0, 3).Draw(r, "kind") > 0 {
					f.writeAsTool(recording, drawPath(r, "written"), rapid.SampledFrom([]string{"", "1", "22"}).Draw(r, "text"))
					continue
				}
				f.act(recording, workspace.Whole, command)
			}
			if rapid.Bool().Draw(r, "crash") {
				f.must(recording.Begin(background, workspace.Whole))
				command()
			}
			recording.Close()
			f.must(f.Settle(background))
			if !maps.Equal(before, f.tree(false)) {
				trees = append(trees, before)
			}
		}
		for _, want := range slices.Backward(trees) {
			after := f.tree(false)
			f.undoLast(false)
			f.wantTree(want)
			f.undoLast(true)
			f.wantTree(after)
			f.undoLast(false)
		}
	})
}

func TestR2OwnersEditBesideAWriteIsNotTheTurns(t *testing.T) {
	f := newFixture(t, roomy)
	f.write("src/a", "old", "src/b", "old")
	recording := f.newTurn()
	f.writeAsTool(recording, "src/a", "turn")
	f.write("src/b", "the owner's")
	recording.Close()
	f.undoLast(false)
	if got := f.tree(false); !strings.HasSuffix(got["/src/a"], "old") || !strings.HasSuffix(got["/src/b"], "the owner's") {
		t.Errorf("got %q", got)
	}
}

func TestR2MarkingAFolderAsRebuildableHidesNothingFromItsTurn(t *testing.T) {
	f := newFixture(t, roomy)
	f.write("target/kept", "mine", "target/deleted", "mine")
	want := f.tree(false)
	recording := f.newTurn()
	f.writeAsTool(recording, "target/CACHEDIR.TAG", "")
	f.act(recording, workspace.Whole, func() {
		f.must(os.Remove(f.path("target/CACHEDIR.TAG")))
		f.must(os.Remove(f.path("target/deleted")))
	})
	recording.Close()
	f.undoLast(false)
	f.wantTree(want)
}

func TestR2HalfWrittenFileOfACrashedWriteIsRemoved(t *testing.T) {
	f := newFixture(t, roomy)
	f.write("src/a", "old")
	want := f.tree(false)
	recording := f.newTurn()
	f.must(recording.Begin(background, workspace.ScopeOf("src/a")))
	f.write("src/.baihu-half.tmp", "ne")
	recording.Close()
	f.must(f.Settle(background))
	f.wantTree(want)
}

func TestAScopeOfAManifestIsTheWholeFiltered(t *testing.T) {
	f := newFixture(t, roomy)
	var whole manifest
	for i := range 6000 {
		path := fmt.Sprintf("%d/%s/%d", i%7, []string{"a", ".git", "a.b", "a/.git"}[i%4], i)
		whole = append(whole, entry{Node: workspace.Node{Path: path}})
	}
	for _, dir := range workspace.ScopeOf("0/a/.git", "1/.git", "2/a.b") {
		whole = append(whole, entry{Node: workspace.Node{Path: dir, Mode: fs.ModeDir}})
	}
	slices.SortFunc(whole, func(a, b entry) int { return workspace.ComparePaths(a.Path, b.Path) })
	f.must(f.with(background, 0, func(db store.Checkpoints) error {
		s := &snapshot{unsaved: unsaved{db: db}, manifest: whole}
		s.encode()
		if f.must(db.Save(s.stored())); len(s.id) < 5*32 {
			t.Fatalf("the manifest has only %d pieces", len(s.id)/32)
		}
		checkSeeded(t, func(r *rapid.T) {
			var paths []string
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(whole)-1), 0, 4).Draw(r, "entries") {
				paths = append(paths, whole[i*1009%len(whole)].Path+rapid.SampledFrom([]string{"", "", "x"}).Draw(r, "missing"))
			}
			scope := workspace.ScopeOf(paths...)
			want := slices.DeleteFunc(slices.Clone(whole), func(e entry) bool { return !scope.Has(e.Path) })
			if got, err := load(db, s.id, scope); err != nil || !slices.Equal(got, want) {
				r.Fatalf("%q gives %d entries, want %d: %v", scope, len(got), len(want), err)
			}
		})
		return nil
	}))
}
