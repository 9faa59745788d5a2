//go:build unix

package changes

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baihu/internal/autorun"
	"baihu/internal/checkpoint"
	"baihu/internal/gitrepo"
	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// world is a workspace with an owner, who remembers every content that they have written.
type world struct {
	Keeper
	t    *rapid.T
	root string
	turn *Turn
	// owed are the owner's contents that nobody has knowingly given up. Each is unique.
	owed map[string]bool
	// theirs maps the paths that the owner was the last to touch to their content.
	theirs map[string]string
	serial int
}

// largest is the size above which a file has no copy. Packing makes one smaller than that.
const largest = 64

var padding = strings.Repeat(".", largest)

func newWorld(t *testing.T, r *rapid.T) *world {
	home := t.TempDir()
	space, err := workspace.Open(policy.Layout{Workspace: filepath.Join(home, "work"), OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu")})
	w := &world{t: r, owed: map[string]bool{}, theirs: map[string]string{}}
	w.must(err)
	db, err := store.Open(space.Paths.BaihuHome)
	w.must(err)
	r.Cleanup(db.Close)
	r.Cleanup(space.Watcher.Close)
	space.Watcher.Allow(func() bool { return rapid.Bool().Draw(r, "watched") })
	space.Watcher.Start()
	w.root, w.Guard = space.Paths.Workspace, autorun.New(space, nil, func() (none gitrepo.WorkTree) { return none })
	w.Checkpoints = checkpoint.New(space, db, checkpoint.Limits{FileBytes: largest, TotalBytes: 1 << 30})
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

func (w *world) name() string {
	return rapid.SampledFrom([]string{"a", "b", "d/a", "d/.envrc", "AGENTS.md", "node_modules/m"}).Draw(w.t, "name")
}

// read returns what a file stands for, packed or not.
func (w *world) read(name string) string {
	content, _ := os.ReadFile(w.path(name))
	return strings.TrimSuffix(string(content), padding)
}

func (w *world) put(name, content string) {
	w.must(errors.Join(os.MkdirAll(filepath.Dir(w.path(name)), 0o755), os.WriteFile(w.path(name), []byte(content), 0o644)))
}

func (w *world) fresh(by string) string { w.serial++; return fmt.Sprint(by, w.serial) }

// lacksCopy reports whether a command that destroys the file does so for good, which the owner is told.
func (w *world) lacksCopy(name string) bool {
	info, err := os.Stat(w.path(name))
	return err == nil && (info.Size() > largest || strings.HasPrefix(name, "node_modules"))
}

func (w *world) ownerEdits(*rapid.T) {
	name, content := w.name(), w.fresh("owner")
	delete(w.owed, w.read(name))
	w.owed[content], w.theirs[name] = true, content
	w.put(name, content+rapid.SampledFrom([]string{"", "", padding}).Draw(w.t, "size"))
}

func (w *world) current() *Turn {
	if w.turn == nil {
		w.turn = w.Begin(autorun.Source{Turn: rand.Text()}, func([]autorun.Held) error { return nil }, func(string) {})
	}
	return w.turn
}

func (w *world) endTurn(*rapid.T) {
	w.current().End()
	w.turn = nil
}

func (w *world) command(*rapid.T) {
	action, err := w.current().Command(context.Background())
	w.must(err)
	name, to := w.name(), w.fresh("new")
	switch kind := rapid.SampledFrom([]string{"write", "remove", "move", "pack", "move folder"}).Draw(w.t, "command"); kind {
	case "write", "remove":
		if w.lacksCopy(name) {
			delete(w.owed, w.read(name))
		}
		if _ = os.Remove(w.path(name)); kind == "write" {
			w.put(name, w.fresh("command"))
		}
	case "move":
		_ = os.Rename(w.path(name), w.path(to))
	case "pack":
		if content := w.read(name); content != "" && !strings.HasPrefix(name, "node_modules") {
			w.put(to, content)
			w.must(os.Remove(w.path(name)))
		}
	case "move folder":
		if name = filepath.Dir(name); name != "." {
			_ = os.Rename(w.path(name), w.path(to))
		}
	}
	for path, content := range w.theirs {
		if w.read(path) != content {
			delete(w.theirs, path)
		}
	}
	_, err = action.End()
	w.must(err)
}

func (w *world) stop(*rapid.T) {
	stopped, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := w.current().Command(stopped); !errors.Is(err, context.Canceled) {
		w.t.Fatalf("a stopped turn got %v", err)
	}
	w.endTurn(nil)
}

func (w *world) undoWith(which checkpoint.Which, onConflict checkpoint.OnConflict) {
	_, err := w.Checkpoints.Undo(context.Background(), checkpoint.Request{
		Which: which, OnConflict: onConflict, As: store.Change{Turn: rand.Text()}, Record: func(store.Change) error { return nil },
	})
	if _, conflict := errors.AsType[checkpoint.ConflictError](err); !conflict && !errors.Is(err, checkpoint.ErrNoChange) {
		w.must(err)
	}
}

func (w *world) undo(*rapid.T) {
	w.endTurn(nil)
	onConflict := rapid.SampledFrom([]checkpoint.OnConflict{checkpoint.Stop, checkpoint.Keep, checkpoint.Overwrite}).Draw(w.t, "on conflict")
	w.undoWith(checkpoint.Which{Redo: rapid.IntRange(0, 3).Draw(w.t, "redo") == 0}, onConflict)
	if onConflict == checkpoint.Overwrite {
		clear(w.theirs)
	}
}

// present returns the contents that are in the workspace.
func (w *world) present() map[string]bool {
	all := map[string]bool{}
	_ = fs.WalkDir(os.DirFS(w.root), ".", func(name string, _ fs.DirEntry, _ error) error {
		all[w.read(name)] = true
		return nil
	})
	return all
}

// recoverAll does what an owner could, and strikes off what turns up.
func (w *world) recoverAll() {
	w.endTurn(nil)
	look := func() {
		for content := range w.present() {
			delete(w.owed, content)
		}
	}
	look()
	changes, err := w.Checkpoints.Changes(context.Background())
	w.must(err)
	for range 2 {
		for _, change := range changes {
			for i := 0; i < 4 && len(w.owed) > 0; i++ {
				w.undoWith(checkpoint.Which{Turn: change.Turn}, checkpoint.Overwrite)
				look()
			}
		}
		// No undo overwrites a file that has no copy, so the owner has to move theirs out of the way.
		for path := range w.theirs {
			if w.lacksCopy(path) {
				w.must(os.Remove(w.path(path)))
			}
		}
	}
}

func TestR2NothingOfTheOwnersIsEverUnrecoverable(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	rapid.Check(t, func(r *rapid.T) {
		w := newWorld(t, r)
		steps := []func(*rapid.T){w.ownerEdits, w.ownerEdits, w.command, w.command, w.command, w.endTurn, w.stop, w.undo, w.undo}
		for range rapid.IntRange(8, 24).Draw(r, "steps") {
			rapid.SampledFrom(steps).Draw(r, "step")(r)
			for path, content := range w.theirs {
				if w.read(path) != content {
					r.Fatalf("%s holds %q, and the owner last wrote %q", path, w.read(path), content)
				}
			}
		}
		if w.recoverAll(); len(w.owed) > 0 {
			r.Fatalf("%v cannot be had back", w.owed)
		}
	})
}

func TestR2AWriteAfterAFailedSweepIsUndone(t *testing.T) {
	tried := false
	rapid.Check(t, func(r *rapid.T) {
		if tried { // A world needs a rapid.T, but this has only one course.
			return
		}
		w := newWorld(t, r)
		w.current().record = func([]autorun.Held) error { return errors.New("no room") }
		command, err := w.turn.Command(t.Context())
		w.must(err)
		_, err = command.Journal()
		w.must(errors.Join(err, w.Guard.AddToJournal(w.turn.source.Turn, ".envrc")))
		w.put(".envrc", "planted")
		if _, err = command.End(); err == nil {
			r.Fatal("the sweep did not fail")
		}
		write, err := w.turn.Write(t.Context(), w.path("a"))
		w.must(err)
		w.put("a", "the turn's")
		_, err = write.End()
		w.must(err)
		w.endTurn(nil)
		if w.undoWith(checkpoint.Which{}, checkpoint.Stop); w.read("a") != "" {
			r.Fatal("the write has stayed")
		}
		tried = true
	})
}

func TestR2ACommandIsUndoneAfterAPowerCutHasEmptiedItsJournal(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := newWorld(t, r)
		command, err := w.current().Command(t.Context())
		w.must(err)
		journal, err := command.Journal()
		w.must(err)
		w.put("a", "the command's")
		w.must(journal.Close())
		command.watch.Close()
		w.endTurn(nil)
		w.must(w.current().Recover(t.Context()))
		if w.undoWith(checkpoint.Which{}, checkpoint.Stop); w.read("a") != "" {
			r.Fatal("the command's file has stayed")
		}
	})
}

func TestR2AnotherTurnsWriteDuringACommandIsNotTheCommands(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := newWorld(t, r)
		slow := w.current()
		command, err := slow.Command(t.Context())
		w.must(err)
		w.turn = nil
		name := rapid.SampledFrom([]string{"a", "d/a"}).Draw(r, "name")
		write, err := w.current().Write(t.Context(), w.path(name))
		w.must(err)
		w.put(name, "the other turn's")
		_, err = write.End()
		w.must(err)
		w.put("built", "the command's")
		_, err = command.End()
		w.must(err)
		slow.End()
		w.endTurn(nil)
		w.undoWith(checkpoint.Which{Turn: slow.source.Turn}, checkpoint.Stop)
		if got := []string{w.read(name), w.read("built")}; !slices.Equal(got, []string{"the other turn's", ""}) {
			r.Fatalf("got %q", got)
		}
	})
}
