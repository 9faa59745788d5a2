package autorun

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"baihu/internal/gitrepo"
	"baihu/internal/policy"
	"baihu/internal/testenv"
	"baihu/internal/workspace"
)

// BenchmarkSweep measures all that C7 adds to a command: the baseline and the sweep.
func BenchmarkSweep(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		home := b.TempDir()
		space, err := workspace.Open(policy.Layout{Workspace: filepath.Join(home, "work"), OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu")})
		if err != nil {
			b.Fatal(err)
		}
		w := New(space, nil, func() (none gitrepo.WorkTree) { return none })
		git := func(args ...string) {
			cmd := exec.Command(testenv.Program(b, "git"), args...)
			cmd.Dir, cmd.Env = w.Paths.Workspace, []string{"HOME=" + home}
			if output, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, output)
			}
		}
		turn := func() {
			watch, err := w.Watch(b.Context(), "turn")
			if err == nil {
				_, err = watch.End(Source{}, nil)
			}
			if err != nil {
				b.Fatal(err)
			}
		}
		testenv.FillTree(b, w.Paths.Workspace, files)
		time.Sleep(workspace.CoarsestClock)
		git("init")
		git("add", ".")
		git("-c", "user.name=n", "-c", "user.email=n@example.com", "commit", "-qm", "files")
		for _, way := range []struct {
			name string
			run  func()
		}{
			{"git-status", func() { git("status") }},
			{"first-turn", func() { w.scanner.top = nil; os.Remove(w.scanner.saved); turn() }},
			{"new-process", func() { w.scanner.top = nil; turn() }},
			{"later-turn", turn},
		} {
			b.Run(fmt.Sprint(files, "/", way.name), func(b *testing.B) {
				for b.Loop() {
					way.run()
				}
			})
		}
	}
}
