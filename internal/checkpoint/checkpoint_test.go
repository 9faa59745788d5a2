//go:build unix

package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/testenv"
	"baihu/internal/workspace"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

type fixture struct {
	*Checkpoints
	t    failer
	root string
}

func newFixture(t testing.TB, limits Limits) *fixture {
	f := &fixture{t: t}
	home := t.TempDir()
	w, err := workspace.Open(policy.Layout{
		Workspace: filepath.Join(home, "work"), OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu"), Forbidden: []string{"private"},
	})
	f.must(err)
	db, err := store.Open(w.Paths.BaihuHome)
	f.must(err)
	f.Checkpoints, f.root = New(w, db, limits), w.Paths.Workspace
	t.Cleanup(func() { db.Close(); f.tree(true) })
	return f
}

var (
	roomy      = Limits{FileBytes: 4 << 20, TotalBytes: 1 << 30}
	background = context.Background()
)

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.root, name) }

func (f *fixture) write(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		f.must(errors.Join(os.MkdirAll(filepath.Dir(f.path(pair[0])), 0o755), os.WriteFile(f.path(pair[0]), []byte(pair[1]), 0o644)))
	}
}

// act makes a change as one action of a turn.
func (f *fixture) act(r *Recording, scope workspace.Scope, change func()) Outcome {
	f.t.Helper()
	f.must(r.Begin(background, scope))
	change()
	outcome, err := r.End()
	f.must(err)
	return outcome
}

func (f *fixture) newTurn() *Recording { return f.Record(store.Change{Turn: rand.Text()}) }

func (f *fixture) turn(change func()) (uncovered []string) {
	f.t.Helper()
	recording := f.newTurn()
	defer recording.Close()
	return f.act(recording, workspace.Whole, change).Uncovered
}

func (f *fixture) undoWith(which Which, onConflict OnConflict) (Report, error) {
	return f.Undo(background, Request{Which: which, OnConflict: onConflict, As: store.Change{Turn: rand.Text()}, Record: func(store.Change) error { return nil }})
}

func (f *fixture) undoLast(redo bool) Report {
	f.t.Helper()
	report, err := f.undoWith(Which{Redo: redo}, Stop)
	f.must(err)
	return report
}

// tree describes the workspace without the code under test. With unlock it opens every directory.
func (f *fixture) tree(unlock bool) map[string]string {
	all := map[string]string{}
	_ = filepath.WalkDir(f.root, func(path string, entry fs.DirEntry, _ error) error {
		if unlock && entry.IsDir() {
			_ = os.Chmod(path, 0o755)
		}
		info, _ := os.Lstat(path)
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		if info != nil {
			all[path[len(f.root):]] = info.Mode().String() + " " + content
		}
		return nil
	})
	return all
}

func (f *fixture) wantTree(want map[string]string) {
	f.t.Helper()
	if got := f.tree(false); !maps.Equal(got, want) {
		f.t.Fatalf("the tree is\n%.2000q, want\n%.2000q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// mutate makes one random change. Many fail, as when a folder is written to, and that is as good.
func (f *fixture) mutate(t *rapid.T, modes []fs.FileMode) {
	name := func(label string) string { return f.path(drawPath(t, label)) }
	path := name("path")
	switch rapid.IntRange(0, 8).Draw(t, "change") {
	case 0, 1, 2:
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		before, _ := os.Stat(path)
		_ = os.WriteFile(path, []byte(rapid.SampledFrom([]string{"", "x", "y", "zz"}).Draw(t, "content")), 0o644)
		if before != nil {
			_ = os.Chtimes(path, time.Time{}, before.ModTime())
		}
	case 3:
		_ = os.MkdirAll(path, 0o750)
	case 4:
		_ = os.RemoveAll(path)
	case 5:
		_ = os.Rename(path, name("to"))
	case 6:
		_ = os.Symlink(rapid.SampledFrom([]string{"a", "b/a", "missing"}).Draw(t, "target"), path)
	case 7:
		_ = os.Link(name("from"), path)
	case 8:
		_ = os.Chmod(path, rapid.SampledFrom(modes).Draw(t, "mode"))
	}
}

func checkSeeded(t *testing.T, property func(*rapid.T)) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	rapid.Check(t, property)
}

func TestR2UndoRestoresTheTreeExactly(t *testing.T) {
	readable := []fs.FileMode{0o700, 0o755, 0o555, 0o750 | fs.ModeSticky}
	checkSeeded(t, func(r *rapid.T) {
		f := newFixture(t, roomy)
		f.t = r
		var trees []map[string]string
		for range rapid.IntRange(0, 12).Draw(r, "start") {
			f.mutate(r, readable)
		}
		turns := rapid.IntRange(1, 3).Draw(r, "turns")
		for turn := range turns {
			before, modes := f.tree(false), readable
			if turn == turns-1 {
				modes = append([]fs.FileMode{0, 0o300}, readable...)
			}
			f.turn(func() {
				for range rapid.IntRange(1, 10).Draw(r, "changes") {
					f.mutate(r, modes)
				}
			})
			if !maps.Equal(before, f.tree(false)) {
				trees = append(trees, before)
			}
		}
		for i, want := range slices.Backward(trees) {
			after := f.tree(false)
			f.undoLast(false)
			f.wantTree(want)
			if i < len(trees)-1 || os.Geteuid() == 0 {
				f.undoLast(true)
				f.wantTree(after)
				f.undoLast(false)
			}
		}
		if _, err := f.undoWith(Which{}, Stop); !errors.Is(err, ErrNoChange) {
			r.Fatalf("one undo too many gives %v", err)
		}
	})
}

func TestR2SettledFileChangedWithItsTimeKeptIsSeen(t *testing.T) {
	f := newFixture(t, roomy)
	f.write("a/x", "1", "b/x", "2", "big", strings.Repeat("0123456789", 300_000))
	time.Sleep(50 * time.Millisecond)
	want := f.tree(false)
	f.turn(func() {
		info, _ := os.Stat(f.path("big"))
		f.write("big", strings.Repeat("9876543210", 300_000))
		f.must(errors.Join(os.Chtimes(f.path("big"), time.Time{}, info.ModTime()),
			os.Rename(f.path("a"), f.path("c")), os.Rename(f.path("b"), f.path("a")), os.Rename(f.path("c"), f.path("b"))))
		time.Sleep(50 * time.Millisecond)
	})
	f.undoLast(false)
	f.wantTree(want)
}

func TestR2LaterEditsAreNeverOverwrittenSilently(t *testing.T) {
	f := newFixture(t, roomy)
	f.write("a", "old", "b", "old")
	f.turn(func() { f.write("a", "turn", "b", "turn", "new/c", "turn") })
	f.write("a", "owner", "new/d", "owner")
	edited := f.tree(false)
	if _, err := f.undoWith(Which{}, Stop); err == nil || !strings.HasSuffix(err.Error(), "since that turn: a") {
		t.Fatalf("got %v", err)
	}
	f.wantTree(edited)
	for onConflict, a := range map[OnConflict]string{Keep: "owner", Overwrite: "old"} {
		_, err := f.undoWith(Which{}, onConflict)
		f.must(err)
		got := f.tree(false)
		if !strings.HasSuffix(got["/a"], a) || !strings.HasSuffix(got["/b"], "old") || got["/new/c"] != "" || got["/new/d"] == "" {
			t.Errorf("%s gives %q", onConflict, got)
		}
		f.undoLast(true)
		f.wantTree(edited)
	}
}

func TestR2LaterCommitsKeepTheirObjects(t *testing.T) {
	f := newFixture(t, roomy)
	f.write(".git/refs/main", "1")
	f.turn(func() { f.write(".git/refs/main", "2", ".git/objects/2", "commit") })
	f.write(".git/refs/mine", "2")
	if _, err := f.undoWith(Which{}, Stop); err == nil || !strings.HasSuffix(err.Error(), ": .git") {
		t.Fatalf("got %v", err)
	}
	_, err := f.undoWith(Which{}, Overwrite)
	if got := f.tree(false); err != nil || got["/.git/objects/2"] == "" || !strings.HasSuffix(got["/.git/refs/main"], "1") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestR2WhatIsLeftOutIsReportedWhenTouched(t *testing.T) {
	f := newFixture(t, Limits{FileBytes: 100, TotalBytes: 1 << 30})
	big := strings.Repeat("x", 101)
	f.write("node_modules/p/i.js", "", "idle/node_modules/i.js", "", "big", big, "idle/big", big, "grows", "small",
		"target/notes", "mine", ".git/refs/node_modules/x", "ref", "private/key", "hush-hush")
	time.Sleep(50 * time.Millisecond)
	uncovered := f.turn(func() {
		f.write("node_modules/p/i.js", "changed", "grows", big, "target/notes", "", ".git/refs/node_modules/x", "")
		f.must(os.Remove(f.path("big")))
	})
	if want := []string{"big", "grows", "node_modules"}; !slices.Equal(uncovered, want) {
		t.Errorf("reported %q, want %q", uncovered, want)
	}
	report, err := f.undoWith(Which{}, Keep)
	if err != nil || report.Restored != 2 || !slices.Equal(report.Kept, []string{"grows"}) || !slices.Equal(report.Lost, []string{"big"}) {
		t.Errorf("got %+v, %v", report, err)
	}
	if stored, _ := os.ReadFile(store.CheckpointsPath(f.workspace.StateDir)); strings.Contains(string(stored), "hush-hush") || !strings.Contains(string(stored), "mine") {
		t.Error("the checkpoints hold a forbidden file, or lack an ordinary one")
	}
}

func TestR2StorageIsSharedAndCapped(t *testing.T) {
	const megabyte = 1 << 20
	f := newFixture(t, Limits{FileBytes: 64 * megabyte, TotalBytes: 8 * megabyte})
	random := func(size int) string { data := make([]byte, size); rand.Read(data); return string(data) }
	size := func() int64 { info, _ := os.Stat(store.CheckpointsPath(f.workspace.StateDir)); return info.Size() }
	shared := random(megabyte)
	f.write("a", shared, "copy", shared, "too-much", random(5*megabyte))
	for i := range 5 {
		f.turn(func() { f.write("note", fmt.Sprint(i)) })
	}
	if size() > megabyte*5/4 {
		t.Errorf("one megabyte takes %d bytes", size())
	}
	var trees []map[string]string
	dropped := 0
	for range 30 {
		trees = append(trees, f.tree(false))
		recording := f.newTurn()
		dropped += f.act(recording, workspace.Whole, func() { f.write("churn", random(megabyte)) }).Dropped
		recording.Close()
	}
	changes, err := f.Changes(background)
	if err != nil || size() > 10*megabyte || len(changes) < 3 || len(changes)+dropped != 35 {
		t.Fatalf("%d changes take %d bytes: %v", len(changes), size(), err)
	}
	for i := range changes {
		f.undoLast(false)
		f.wantTree(trees[len(trees)-1-i])
	}
}

func TestR2CrashedTurnCanBeUndoneAndALiveOneCannot(t *testing.T) {
	f := newFixture(t, roomy)
	f.write("a", "old")
	want := f.tree(false)
	recording := f.newTurn()
	f.must(recording.Begin(background, workspace.Whole))
	f.write("a", "new")
	if _, err := f.undoWith(Which{}, Overwrite); !errors.Is(err, ErrBusy) {
		t.Errorf("during the turn, got %v", err)
	}
	recording.Close()
	f.undoLast(false)
	f.wantTree(want)
}

func FuzzManifest(f *testing.F) {
	manifest{{Node: workspace.Node{Path: "a/b", Size: 3}, hashes: strings.Repeat("h", 32)}}.encode(func(piece []byte) { f.Add(slices.Clone(piece)) })
	f.Fuzz(func(t *testing.T, piece []byte) {
		var first, again manifest
		err := eachEntry(piece, func(e entry) { first = append(first, e) })
		if err != nil || slices.ContainsFunc(first, func(e entry) bool { return e.Path == "" }) {
			return
		}
		first.encode(func(piece []byte) { _ = eachEntry(piece, func(e entry) { again = append(again, e) }) })
		if !slices.Equal(first, again) {
			t.Errorf("%v came back as %v", first, again)
		}
	})
}

// BenchmarkCheckpoint takes the checkpoint that starts a turn, of a workspace that has not changed.
func BenchmarkCheckpoint(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		f := newFixture(b, roomy)
		git := func(args ...string) {
			cmd := exec.Command(testenv.Program(b, "git"), args...)
			cmd.Dir, cmd.Env = f.root, []string{"HOME=" + filepath.Dir(f.root)}
			f.must(cmd.Run())
		}
		testenv.FillTree(b, f.root, files)
		time.Sleep(2 * time.Second)
		git("init")
		git("add", ".")
		git("-c", "user.name=n", "-c", "user.email=n@example.com", "commit", "-qm", "files")
		b.Run(fmt.Sprint(files, "/git-status"), func(b *testing.B) {
			for b.Loop() {
				git("status")
			}
		})
		f.turn(func() {})
		b.Run(fmt.Sprint(files, "/checkpoint"), func(b *testing.B) {
			for b.Loop() {
				recording := f.newTurn()
				f.act(recording, workspace.Whole, b.StopTimer)
				recording.Close()
				b.StartTimer()
			}
		})
	}
}
