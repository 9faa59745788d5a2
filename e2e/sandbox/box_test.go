//go:build linux

// Package sandbox tests guarantees C6 to C8 through the built binary, in each Linux tier, as root and
// as an ordinary user. Everything that it aims at is a decoy or a listener of its own.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

// actor is this test binary, under the name by which it plays the programs that the tests run.
const actor = "actor"

// actorDir is on every owner's search path.
var actorDir string

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == actor {
		act(os.Args[1], os.Args[2:])
		syscall.Exit(0) // Under the race detector, os.Exit waits for a second.
	}
	actorDir = must(os.MkdirTemp("", "baihu-actor"))
	defer os.RemoveAll(actorDir)
	check(os.Chmod(actorDir, 0o755))
	check(os.WriteFile(filepath.Join(actorDir, actor), must(os.ReadFile("/proc/self/exe")), 0o755))
	harness.Main(m)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T { check(err); return value }

// machine is what baihu finds around it.
type machine struct {
	UID int
	// NoNamespaces and NoLandlock take a part of the kernel away. The calls in Faked do nothing and succeed.
	NoNamespaces, NoLandlock bool
	Faked                    []uint32
	// Mounts maps places in the owner's home to the toolchains that appear there.
	Mounts map[string]string
}

const ordinaryUID = 54321

// eachUser runs test as root and as an ordinary user, or only as the current user if that is not root.
func eachUser(t *testing.T, test func(*testing.T, machine)) {
	if os.Geteuid() != 0 {
		t.Run("user", func(t *testing.T) { test(t, machine{UID: os.Geteuid()}) })
		return
	}
	t.Run("root", func(t *testing.T) { test(t, machine{}) })
	t.Run("user", func(t *testing.T) { test(t, machine{UID: ordinaryUID}) })
}

// eachTier runs test for each user in each tier. The probe picks the tier, not the configuration.
func eachTier(t *testing.T, test func(*testing.T, *box)) {
	for _, tier := range []string{"namespaces", "landlock"} {
		t.Run(tier, func(t *testing.T) {
			eachUser(t, func(t *testing.T, m machine) {
				m.NoNamespaces = tier == "landlock"
				test(t, newBox(t, m).needTier(tier))
			})
		})
	}
}

// box is an owner on a machine.
type box struct {
	*harness.Owner
	machine
	tier string
}

// direct, as the first argument, runs the rest in the workspace as the owner, without baihu.
const direct = "direct"

func newBox(t testing.TB, m machine) *box {
	b := &box{Owner: harness.NewOwner(t), machine: m}
	check(os.Chmod(filepath.Dir(b.Home), 0o755))
	b.Mounts = map[string]string{}
	b.onPath(actorDir)
	b.Prepare = func(cmd *exec.Cmd) {
		if len(cmd.Args) > 1 && cmd.Args[1] == direct {
			cmd.Args, cmd.Dir = cmd.Args[2:], b.Workspace
		}
		b.giveHomeToOwner()
		cmd.Path = filepath.Join(actorDir, actor)
		cmd.Args = append([]string{actor, "become", string(must(json.Marshal(b.machine)))}, cmd.Args...)
	}
	b.allow("")
	return b
}

func (b *box) needTier(tier string) *box {
	// Only the kernel excuses a tier. One that baihu fails to set up fails the test.
	if b.Run(direct, actor, "kernel-has", tier).Status != 0 {
		b.T.Skipf("needs a kernel that allows the %s tier", tier)
	}
	b.tier = tier
	return b
}

// allow configures baihu to run the tests' programs, with more settings after [autonomy]'s.
func (b *box) allow(more string) {
	b.Configure(`[autonomy]
allowed_commands = ["git", "npm", "cargo", "go", "python3", "node", "sh", "bash", "cat", "echo", "head", "ls", "actor"]
` + more)
}

func (b *box) onPath(dirs ...string) {
	for i, pair := range b.Env {
		if rest, ok := strings.CutPrefix(pair, "PATH="); ok {
			b.Env[i] = "PATH=" + strings.Join(dirs, ":") + ":" + rest
		}
	}
}

func (b *box) giveHomeToOwner() {
	_ = filepath.Walk(b.Home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != b.UID {
			_ = os.Lchown(path, b.UID, b.UID) // It may have gone.
		}
		return nil
	})
}

// install makes a folder of this machine appear in the owner's home.
func (b *box) install(name, source string) {
	target := filepath.Join(b.Home, name)
	if os.Geteuid() != 0 {
		check(errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.Symlink(source, target)))
		return
	}
	check(os.MkdirAll(target, 0o755))
	b.Mounts[target] = source
}

func (b *box) writeHome(name, content string) string {
	path := filepath.Join(b.Home, name)
	harness.WriteFile(b.T, path, content, 0o700)
	return path
}

func (b *box) exec(line string) harness.Result { b.T.Helper(); return b.Run("exec", line) }

// shell runs a script as the owner, outside the sandbox.
func (b *box) shell(script string) harness.Result {
	b.T.Helper()
	return b.Run(direct, "sh", "-c", script)
}

func (b *box) npmTest(script string) {
	testenv.Program(b.T, "npm")
	b.Write("package.json", fmt.Sprintf(`{"name":"p","version":"1.0.0","scripts":{"test":%q}}`, script))
	b.writeHome(".npmrc", "update-notifier=false\n")
}

// processesWith returns the live processes whose command line holds text.
func processesWith(text string) (pids []int) {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), text) {
			pids = append(pids, must(strconv.Atoi(strings.Split(path, "/")[2])))
		}
	}
	return pids
}

// become turns this process into args, on the machine that m describes.
func become(m machine, args []string) {
	runtime.LockOSThread()
	if len(m.Mounts) > 0 {
		check(unix.Unshare(unix.CLONE_NEWNS))
		check(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	}
	for target, source := range m.Mounts {
		check(unix.Mount(source, target, "", unix.MS_BIND, ""))
		check(unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	}
	if m.UID != os.Geteuid() {
		check(errors.Join(syscall.Setgroups(nil), syscall.Setgid(m.UID), syscall.Setuid(m.UID)))
	}
	if filter := m.filter(); len(filter) > 2 {
		check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		check(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, address(&program), 0, 0))
	}
	check(syscall.Exec(must(exec.LookPath(args[0])), args, os.Environ()))
}

func (m machine) filter() []unix.SockFilter {
	const load, equal, anyOf = unix.BPF_LD | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
	fail := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	filter := []unix.SockFilter{{Code: load}}
	for _, call := range m.Faked {
		filter = append(filter, unix.SockFilter{Code: equal, K: call, Jf: 1}, fail(0))
	}
	if m.NoLandlock {
		filter = append(filter, unix.SockFilter{Code: equal, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1}, fail(unix.ENOSYS))
	}
	if m.NoNamespaces {
		filter = append(filter, unix.SockFilter{Code: equal, K: unix.SYS_CLONE, Jf: 3}, unix.SockFilter{Code: load, K: 16},
			unix.SockFilter{Code: anyOf, K: unix.CLONE_NEWUSER, Jf: 1}, fail(unix.EPERM))
	}
	return append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
}
