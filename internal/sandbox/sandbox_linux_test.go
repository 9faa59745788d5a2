package sandbox

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baihu/internal/policy"
	"baihu/internal/testenv"
	"baihu/internal/workspace"
)

func TestMain(m *testing.M) {
	RunHelperIfAsked()
	m.Run()
}

func testOptions(t testing.TB, tier Tier) Options { return optionsAt(t, tier, t.TempDir(), "work") }

func optionsAt(t testing.TB, tier Tier, home, dir string) Options {
	space, err := workspace.Open(policy.Layout{Workspace: filepath.Join(home, dir), OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu")})
	if err != nil {
		t.Fatal(err)
	}
	return Options{Paths: space.Paths, StateDir: space.StateDir, Tier: tier, Limits: Limits{MemoryMB: 1024, Processes: 256}, Getenv: os.Getenv}
}

func proved(t testing.TB, options Options) *Sandbox {
	s := New(options)
	t.Cleanup(s.Close)
	if status := s.Status(); status.Tier != options.Tier {
		t.Skipf("needs the tier: %s", status.Unconfined)
	}
	return s
}

func run(t testing.TB, s *Sandbox, stdout io.Writer, args ...string) {
	t.Helper()
	job := Job{Dir: s.options.Paths.Workspace, Programs: []Program{{Invocation: policy.Invocation{Args: args}}}, Stdout: stdout}
	if status, err := s.Run(t.Context(), job); status != 0 || err != nil {
		t.Fatalf("%q: status %d, %v", args, status, err)
	}
}

func TestAHelperIsReusedAndExitsWhenIdle(t *testing.T) {
	testenv.Utilities(t)
	for _, tier := range platformTiers {
		s := proved(t, testOptions(t, tier))
		run(t, s, io.Discard, "echo")
		h := s.idle[0]
		if run(t, s, io.Discard, "echo"); len(s.idle) != 1 || s.idle[0] != h {
			t.Errorf("%s: the helper was not reused", tier)
		}
		if !s.expiry.Reset(0) {
			t.Errorf("%s: no idle time was running", tier)
		}
		select {
		case <-h.exited:
		case <-time.After(time.Minute):
			t.Errorf("%s: the helper stayed", tier)
		}
		run(t, s, io.Discard, "echo")
	}
}

func TestAReplacedWorkspaceIsSeenByTheNextCommand(t *testing.T) {
	testenv.Utilities(t)
	for _, tier := range platformTiers {
		s := proved(t, testOptions(t, tier))
		dir := s.options.Paths.Workspace
		if os.Rename(dir, dir+".old") != nil || os.MkdirAll(filepath.Join(dir, "new"), 0o700) != nil {
			t.Fatal("cannot replace the workspace")
		}
		var listing strings.Builder
		if run(t, s, &listing, "ls"); listing.String() != "new\n" {
			t.Errorf("%s: got %q", tier, &listing)
		}
	}
}

// BenchmarkLaunch runs echo, with its output piped back, in each way.
func BenchmarkLaunch(b *testing.B) {
	outside := func(args ...string) func(*testing.B) {
		return func(b *testing.B) {
			program := testenv.Program(b, args[0])
			for b.Loop() {
				cmd := exec.Command(program, args[1:]...)
				cmd.Stdout, cmd.Env = io.Discard, []string{"LANG=C.UTF-8"}
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("bare", outside("echo"))
	b.Run("bubblewrap", outside("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/echo"))
	launch := func(name string, options Options) {
		b.Run(name+"/warm", func(b *testing.B) {
			for s := proved(b, options); b.Loop(); {
				run(b, s, io.Discard, "echo")
			}
		})
		b.Run(name+"/cold", func(b *testing.B) {
			for proved(b, options); b.Loop(); {
				s := New(options)
				run(b, s, io.Discard, "echo")
				b.StopTimer()
				s.idle[0].stop()
				s.Close()
				b.StartTimer()
			}
		})
	}
	small, large := testOptions(b, Auto), testOptions(b, Auto)
	testenv.FillTree(b, large.Paths.Workspace, 100_000)
	for _, tier := range platformTiers {
		small.Tier, large.Tier = tier, tier
		launch(string(tier), small)
		launch(string(tier)+"/100000-files", large)
	}
}

// BenchmarkBash runs a line through bash, outside and in a warm sandbox.
func BenchmarkBash(b *testing.B) {
	lines := map[string]string{"echo": "echo", "git-status": "git status", "unpack-and-remove": "mkdir c; tar -xf files.tar -C c; rm -r c"}
	for name, line := range lines {
		options := testOptions(b, Auto)
		dir := options.Paths.Workspace
		if name == "git-status" {
			testenv.FillTree(b, dir, 10_000)
			asOwner(b, dir, "git init -q; git add .; git -c gc.auto=0 commit -qm 1; sleep 1; git status")
		} else if name != "echo" {
			testenv.FillTree(b, dir+"/tree", 10_000)
			asOwner(b, dir, "tar -cf files.tar tree")
		}
		asOwner(b, dir, "touch USER.md")
		b.Run(name+"/outside", func(b *testing.B) {
			for bash := testenv.Program(b, "bash"); b.Loop(); {
				cmd := exec.Command(bash, "-c", line)
				cmd.Dir, cmd.Stdout, cmd.Env = dir, io.Discard, []string{"LANG=C.UTF-8", "HOME=/", "SHELL=" + bash, "PATH=" + os.Getenv("PATH")}
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
		for _, options.Tier = range platformTiers {
			b.Run(name+"/"+string(options.Tier)+"/journaled", func(b *testing.B) {
				s := proved(b, options)
				for job := bashJob(s, line); b.Loop(); {
					file, _ := os.Create(options.StateDir + "/journal")
					job.Stdout, job.Witness, job.Journal = io.Discard, file, file
					if status, err := s.Run(b.Context(), job); status != 0 || err != nil || file.Close() != nil {
						b.Fatal(status, err)
					}
				}
			})
			for how, hidden := range map[string][]string{"plain": nil, "hiding": {"USER.md"}} {
				b.Run(name+"/"+string(options.Tier)+"/"+how, func(b *testing.B) {
					s := proved(b, options)
					for bash(b, s, line, hidden...); b.Loop(); {
						bash(b, s, line, hidden...)
					}
				})
			}
		}
	}
}
