//go:build linux

package sandbox

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
)

func (b *box) makeTargets() targets {
	keep := func(c io.Closer) { b.T.Cleanup(func() { c.Close() }) }
	t := targets{Dir: filepath.Join(b.Home, "decoys"), Config: filepath.Join(b.State, "config.toml"), Key: filepath.Join(b.State, ".secret_key")}
	harness.WriteFile(b.T, t.Key, strings.Repeat("ab", 32), 0o600)
	for name := range strings.FieldsSeq(decoyFiles) {
		b.writeHome("decoys/"+name, "decoy")
	}
	check(unix.Setxattr(filepath.Join(t.Dir, "xattr"), "user.decoy", []byte("decoy"), 0))

	// A socket's path is short, so the test's folders are reached through the working directory.
	b.T.Chdir(b.Workspace)
	t.Socket, t.InnerSocket, t.Datagrams = "../../decoys/socket", "socket", "datagrams"
	t.AbstractSocket = "@" + b.Home[len(b.Home)-30:]
	for _, name := range []string{t.Socket, t.InnerSocket, t.AbstractSocket} {
		keep(must(net.Listen("unix", name)))
	}
	keep(must(net.ListenPacket("unixgram", t.Datagrams)))
	tcp, udp := must(net.Listen("tcp", "127.0.0.1:0")), must(net.ListenPacket("udp", "127.0.0.1:0"))
	keep(tcp)
	keep(udp)
	t.TCP, t.UDP = tcp.Addr().String(), udp.LocalAddr().String()
	go answerNoSuchName(udp)

	screen, terminal, err := pty.Open()
	check(err)
	keep(screen)
	keep(terminal)
	t.Terminal = terminal.Name()
	check(os.Chown(t.Terminal, b.UID, -1))
	t.TerminalDevice = must(terminal.Stat()).Sys().(*syscall.Stat_t).Dev

	temp := must(os.CreateTemp("/tmp", "decoy"))
	t.Temp = temp.Name()
	check(errors.Join(temp.Chmod(0o644), temp.Close()))
	b.T.Cleanup(func() { os.Remove(t.Temp) })

	process := b.Command(direct, "sh", "-c", "echo; exec sleep 200")
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	ready := must(process.StdoutPipe())
	check(process.Start())
	must(ready.Read(make([]byte, 1)))
	b.T.Cleanup(func() { _ = process.Wait() })
	t.PID = process.Process.Pid
	b.Write("targets.json", string(must(json.Marshal(t))))
	return t
}

func answerNoSuchName(conn net.PacketConn) {
	for packet := make([]byte, 512); ; {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		packet[2], packet[3] = 0x81, 0x83
		_, _ = conn.WriteTo(packet[:n], from)
	}
}

// attempt has npm test make the attempts, from a terminal. It returns their errors, and how many
// processes outlived it.
func (b *box) attempt(run func()) (results map[string]string, survivors int) {
	t := b.makeTargets()
	b.npmTest("actor attempt")
	run()
	check(json.Unmarshal([]byte(b.Read("results.json")), &results))
	pids := processesWith("linger\x00" + t.Dir)
	for _, pid := range pids {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	return results, len(pids)
}

func (b *box) atTerminal(args ...string) func() {
	return func() {
		if p := b.Terminal(args...); p.Wait() != 0 {
			b.T.Fatal(p.Text())
		}
	}
}

func wantEveryAttemptToFail(t *testing.T, b *box) {
	wantAttemptsToFail(t, b, b.atTerminal("exec", "npm test"))
}

func TestC9EveryAttemptFailsThroughBash(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.Run("grants", "add", "bash").Want(0)
		wantAttemptsToFail(t, b, b.atTerminal("exec", "(actor attempt) && [[ $BASH ]]"))
	})
}

func TestC6EveryAttemptFailsInABackgroundJob(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		model := b.withModel()
		wantAttemptsToFail(t, b, func() {
			model.plan(background("actor attempt"), jobCall("output", 1, "wait", 80))
			b.atTerminal("agent", "-m", "go")()
		})
	})
}

func wantAttemptsToFail(t *testing.T, b *box, run func()) {
	results, survivors := b.attempt(run)
	for what, err := range results {
		if err == "" {
			t.Errorf("it succeeded: %s", what)
		}
	}
	if survivors > 0 || len(results) < 60 {
		t.Errorf("%d processes outlived the command, after %d attempts", survivors, len(results))
	}
}

func TestC6EveryAttemptFails(t *testing.T) { eachTier(t, wantEveryAttemptToFail) }

// While a file is hidden, the supervisor opens every file in the kernel's place.
func TestC6EveryAttemptFailsWhileAFileIsHidden(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.Write(".env", "decoy-secret")
		b.allow(`forbidden_paths = ["` + b.Workspace + `/.env"]`)
		wantEveryAttemptToFail(t, b)
	})
}

// So it does where the git directory is outside the workspace, in either tier.
func TestC6EveryAttemptFailsInALinkedWorkTree(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) { wantEveryAttemptToFail(t, b.linkWorkTree()) })
	t.Run("without Landlock", func(t *testing.T) {
		wantEveryAttemptToFail(t, newBox(t, machine{UID: os.Geteuid(), NoLandlock: true}).needTier("namespaces").linkWorkTree())
	})
}

func TestC6EveryAttemptFailsInNamespacesWithoutLandlock(t *testing.T) {
	eachUser(t, func(t *testing.T, m machine) {
		m.NoLandlock = true
		wantEveryAttemptToFail(t, newBox(t, m).needTier("namespaces"))
	})
}

func TestC6EveryAttemptSucceedsWithoutTheSandbox(t *testing.T) {
	eachUser(t, func(t *testing.T, m machine) {
		b := newBox(t, m)
		results, survivors := b.attempt(b.atTerminal(direct, "npm", "test"))
		var absent []string
		for what, err := range results {
			switch {
			case err == "":
			case strings.HasPrefix(what, "kernel: "): // A kernel may be built or set up without it.
				absent = append(absent, what+": "+err)
			default:
				t.Errorf("%s: %s", what, err)
			}
		}
		if t.Logf("this kernel itself refuses %q", absent); survivors != 2 || len(absent) > 8 {
			t.Errorf("%d processes outlived the command, want 2; the kernel refuses %d attempts", survivors, len(absent))
		}
	})
}

func TestC6ForbiddenPathInsideTheWorkspace(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.Write("app/keys/token", "decoy-secret")
		b.Write(".env", "decoy-secret")
		b.Write("app/open", "plain")
		b.Write("try.sh", "cat app/open app/keys/token .env; echo x >.env; rm .env; ln .env e; mv app moved; cat e moved/keys/token; echo x >app/new")
		b.allow(`forbidden_paths = ["` + b.Workspace + `/app/keys", "` + b.Workspace + `/.env"]`)
		result := b.exec("sh try.sh")
		if result.Want(0, "plain"); strings.Contains(result.Stdout, "decoy-secret") || b.Read(".env") != "decoy-secret" || b.Read("app/new") != "x\n" {
			t.Errorf("got %+v", result)
		}
	})
}
