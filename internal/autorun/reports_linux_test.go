package autorun

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestC7FollowingReportsFindsWhatAScanDoes(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	names := []string{
		"a", "a/b", "a/b/.envrc", ".envrc", "a/.git", "a/.git/hooks", "a/objects", "a/refs", "b", "b/tasks.json", ".vscode", "node_modules/p/.envrc", "node_modules", "../outside",
	}
	rapid.Check(t, func(r *rapid.T) {
		g := newProcess(t, t.TempDir())
		defer g.Watcher.Close()
		g.Watcher.Allow(func() bool { return true })
		g.Watcher.Start()
		if g.Places(); g.scanner.mark == 0 {
			t.Skip("needs a temporary folder on a local file system")
		}
		for range rapid.IntRange(1, 10).Draw(r, "scans") {
			for range rapid.IntRange(1, 6).Draw(r, "changes") {
				path := g.Absolute(rapid.SampledFrom(names).Draw(r, "path"))
				switch _ = os.MkdirAll(filepath.Dir(path), 0o755); rapid.IntRange(0, 4).Draw(r, "change") {
				case 0:
					_ = os.WriteFile(path, nil, 0o644)
				case 1:
					_ = os.Mkdir(path, 0o755)
				case 2:
					_ = os.RemoveAll(path)
				default:
					_ = os.Rename(path, g.Absolute(rapid.SampledFrom(names).Draw(r, "to")))
				}
			}
			unwatched := newProcess(t, g.Paths.OwnerHome)
			if got, want := g.scanner.all(time.Now()), unwatched.scanner.all(time.Now()); !reflect.DeepEqual(got, want) {
				r.Fatalf("found %v, and a scan %v", got, want)
			}
		}
	})
}
