package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// watched starts the watcher, whatever the workspace's size, and takes the first checkpoint.
func (f *fixture) watched(t *testing.T) *fixture {
	t.Cleanup(f.workspace.Watcher.Close)
	f.workspace.Watcher.Allow(func() bool { return true })
	f.workspace.Watcher.Start()
	time.Sleep(workspace.ClockTick)
	if f.turn(func() {}); f.tracker.Load() == nil {
		t.Skip("needs a temporary folder on a local file system")
	}
	return f
}

// wantAsScanned takes a checkpoint and compares it with a scan that trusts nothing stored. It reports
// whether the checkpoint went by reports.
func (f *fixture) wantAsScanned() (followed bool) {
	f.t.Helper()
	f.must(f.with(background, 0, func(db store.Checkpoints) error {
		s, err := f.take(background, blank(db, workspace.Whole))
		f.must(err)
		f.must(db.Save(s.stored()))
		got, err := load(db, s.id, workspace.Whole)
		f.must(err)
		again := &snapshot{manifest: got}
		if again.encode(); !bytes.Equal(again.id, s.id) {
			f.t.Fatalf("the manifest is not cut as a whole one is")
		}
		found, err := f.workspace.Survey(workspace.Whole)
		f.must(err)
		want := unread(found.Nodes)
		f.must(f.read(background, new(blank(db, workspace.Whole)), want.reuse(nil, f.largestKept(found.Nodes)), db.AddBlobs))
		pairs(got, want, func(d difference) {
			// A file that has only just changed has no stamp yet.
			if !same(d.before, d.after) || d.before.Stamp != d.after.Stamp && !d.before.isUnstamped() {
				f.t.Fatalf("the checkpoint has %+v, and a scan %+v", d.before, d.after)
			}
		})
		followed = s.isPart
		return nil
	}))
	return followed
}

// cutName returns a name that ends a piece when it is in dir.
func cutName(dir string) string {
	for i := 0; ; i++ {
		if name := filepath.Join(dir, "n"+strconv.Itoa(i)); endsPiece(appendText(nil, name)) {
			return name
		}
	}
}

func TestR2FollowingReportsGivesWhatAScanDoes(t *testing.T) {
	names := []string{"a", "a/b", "a/b/c", "a.b", "b", "b/a", "private/x", "node_modules", "node_modules/a", "a/target", "a/target/CACHEDIR.TAG", "a/target/x", "../outside", "../outside/a"}
	for _, dir := range []string{".", "a", "a/b", "b"} {
		names = append(names, cutName(dir))
	}
	var taken, followed int
	checkSeeded(t, func(r *rapid.T) {
		f := newFixture(t, Limits{FileBytes: 8, TotalBytes: rapid.SampledFrom([]int64{24, 1 << 30}).Draw(r, "room")})
		f.t = r
		defer f.watched(t).workspace.Watcher.Close()
		for range rapid.IntRange(1, 10).Draw(r, "checkpoints") {
			for range rapid.IntRange(1, 6).Draw(r, "changes") {
				path, other := f.path(rapid.SampledFrom(names).Draw(r, "path")), f.path(rapid.SampledFrom(names).Draw(r, "other"))
				switch rapid.IntRange(0, 11).Draw(r, "change") {
				case 0, 1, 2, 3:
					_ = os.MkdirAll(filepath.Dir(path), 0o755)
					_ = os.WriteFile(path, bytes.Repeat([]byte{rapid.Byte().Draw(r, "byte")}, rapid.IntRange(0, 9).Draw(r, "size")), 0o644)
				case 4:
					_ = os.MkdirAll(path, 0o750)
				case 5:
					_ = os.RemoveAll(path)
				case 6, 7:
					_ = os.Rename(path, other)
				case 8:
					_ = unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE)
				case 9:
					_ = os.Symlink("a", path)
				case 10:
					if info, err := os.Lstat(path); err == nil && os.Link(path, other) == nil && info.Mode().IsRegular() {
						_ = os.Chmod(path, info.Mode()) // As the sandbox announces it.
					}
				case 11:
					_ = os.Chmod(path, rapid.SampledFrom([]fs.FileMode{0, 0o300, 0o400, 0o755}).Draw(r, "mode"))
				}
			}
			// Files get their stamps, so that they are not looked at again for their youth.
			if rapid.IntRange(0, 3).Draw(r, "settle") == 0 {
				time.Sleep(workspace.ClockTick)
			}
			if taken++; f.wantAsScanned() {
				followed++
			}
		}
	})
	if followed < taken/2 {
		t.Errorf("only %d of %d checkpoints went by reports", followed, taken)
	}
}

func TestR2WhatIsNotReportedIsStillSeen(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *fixture){
		"a mapping that stays": func(t *testing.T, f *fixture) {
			file, err := os.OpenFile(f.path("d/f"), os.O_RDWR, 0)
			f.must(err)
			memory, err := unix.Mmap(int(file.Fd()), 0, 3, unix.PROT_WRITE, unix.MAP_SHARED)
			f.must(errors.Join(err, file.Close()))
			t.Cleanup(func() { _ = unix.Munmap(memory) })
			copy(memory, "new")
		},
		"a mapping that has gone": func(_ *testing.T, f *fixture) {
			file, err := os.OpenFile(f.path("d/f"), os.O_RDWR, 0)
			f.must(err)
			memory, err := unix.Mmap(int(file.Fd()), 0, 3, unix.PROT_WRITE, unix.MAP_SHARED)
			copy(memory, "new")
			f.must(errors.Join(err, file.Close(), unix.Munmap(memory)))
		},
		"an old link from outside": func(_ *testing.T, f *fixture) { f.write("../alias", "new") },
		"a new link": func(_ *testing.T, f *fixture) {
			f.must(os.Link(f.path("d/f"), f.path("g")))
			f.write("g", "new")
		},
		"a new link from outside, in time": func(_ *testing.T, f *fixture) {
			f.must(os.Link(f.path("d/f"), f.path("../g")))
			f.write("../g", "new")
			f.tracker.Load().scanned = time.Now().Add(-trustFor)
		},
		"too many reports": func(_ *testing.T, f *fixture) {
			limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
			most, err := strconv.Atoi(strings.TrimSpace(string(limit)))
			f.must(err)
			for i := range most {
				f.must(os.Chmod(f.path([]string{"d/f", "linked"}[i%2]), 0o644))
			}
			f.write("late/f", "new")
			f.wantAsScanned()
			f.write("late/g", "new")
		},
		"a folder too deep to watch": func(_ *testing.T, f *fixture) {
			f.write(strings.Repeat("x/", 300)+"f", "new", "z/f", "new")
			f.wantAsScanned()
			f.write("z/g", "new")
		},
		"another process that prunes": func(_ *testing.T, f *fixture) {
			w, err := workspace.Open(f.workspace.Paths.Layout)
			f.must(err)
			f.write("d/f", "new")
			other := New(w, f.main, f.limits)
			f.must(other.Prepare(background))
			f.must(other.with(background, 0, func(db store.Checkpoints) error {
				latest, err := db.Latest()
				return errors.Join(err, db.Prune(nil, func(hash []byte) bool { return bytes.Contains(latest, hash) }))
			}))
		},
		"a mount": func(t *testing.T, f *fixture) {
			if os.Geteuid() != 0 || unix.Mount("none", f.path("d"), "tmpfs", 0, "") != nil {
				return // Only root can try it.
			}
			t.Cleanup(func() { _ = unix.Unmount(f.path("d"), unix.MNT_DETACH) })
			f.write("d/mounted", "new")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, roomy)
			f.write("d/f", "old", "linked", "old")
			f.must(os.Link(f.path("linked"), f.path("../alias")))
			change(t, f.watched(t))
			f.wantAsScanned()
		})
	}
}

func TestR2AWatchedTurnIsUndoneAndTellsWhatItLeftOut(t *testing.T) {
	f := newFixture(t, Limits{FileBytes: 5, TotalBytes: 1 << 30})
	f.write("a", "old", "node_modules/p/i.js", "", "idle/node_modules/i.js", "", "big", "too large", "idle/big", "too large")
	want := f.watched(t).tree(false)
	if uncovered := f.turn(func() { f.write("a", "new", "d/b", "new") }); uncovered != nil {
		t.Errorf("reported %q", uncovered)
	}
	f.undoLast(false)
	f.wantTree(want)
	time.Sleep(workspace.ClockTick)
	uncovered := f.turn(func() { f.write("node_modules/p/i.js", "changed", "big", "TOO LARGE"); time.Sleep(workspace.ClockTick) })
	if want := []string{"big", "node_modules"}; !slices.Equal(uncovered, want) {
		t.Errorf("reported %q, want %q", uncovered, want)
	}
}

// stopsAt is a context that ends once some of the workspace has been stored.
type stopsAt struct {
	context.Context
	stop  context.CancelFunc
	isDue func() bool
}

func (s stopsAt) Done() <-chan struct{} {
	if s.isDue() {
		s.stop()
	}
	return s.Context.Done()
}

func TestR2ALongCopyThatIsStoppedIsKeptAndFinishedLater(t *testing.T) {
	f := newFixture(t, roomy)
	files := portionBytes/openingBytes + 100
	for i := range files {
		f.write(fmt.Sprintf("%d/%d", i/100, i), "x")
	}
	time.Sleep(workspace.ClockTick)
	ctx, stop := context.WithCancel(background)
	defer stop()
	if err := f.Prepare(stopsAt{ctx, stop, func() bool { return f.copied.Load() >= portionBytes }}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	f.copied.Store(0)
	f.turn(func() { f.must(os.RemoveAll(f.path("0"))) })
	if read := f.copied.Load() / openingBytes; read == 0 || read > 200 {
		t.Errorf("%d of %d files were read after the stop", read, files)
	}
	if report := f.undoLast(false); report.Restored != 101 {
		t.Errorf("got %+v", report)
	}
	f.wantAsScanned()
}
