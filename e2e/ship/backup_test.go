//go:build unix

package ship

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"baihu/e2e/harness"
)

func TestBackupKeepsTheWorkspaceAsItIs(t *testing.T) {
	o, _ := setUp(t)
	long := "deep/" + strings.Repeat("字", 80)
	o.Write(long, strings.Repeat("x", 3<<20))
	harness.WriteFile(t, filepath.Join(o.Workspace, "run.sh"), "#!/bin/sh\n", 0o750)
	harness.WriteFile(t, filepath.Join(o.Home, "outside", "decoy"), "not yours", 0o600)
	must(t, os.Symlink(filepath.Join(o.Home, "outside"), filepath.Join(o.Workspace, "link")))
	must(t, os.Mkdir(filepath.Join(o.Workspace, "empty"), 0o755))
	must(t, syscall.Mkfifo(filepath.Join(o.Workspace, "pipe"), 0o600))

	next := harness.NewOwner(t)
	next.Pipe(o.Run("backup", "-").Want(0).Stdout, "restore", "-").Want(0, "Restored")
	script, err := os.Stat(filepath.Join(next.Workspace, "run.sh"))
	must(t, err)
	_, err = os.ReadDir(filepath.Join(next.Workspace, "empty"))
	must(t, err)
	if target, _ := os.Readlink(filepath.Join(next.Workspace, "link")); target != filepath.Join(o.Home, "outside") || script.Mode() != 0o750 || next.Read(long) != o.Read(long) {
		t.Errorf("the link leads to %q, the mode is %v, or the long file differs", target, script.Mode())
	}
	harness.NewOwner(t).Pipe(o.Run("backup", "--no-workspace", "-").Want(0).Stdout, "restore", "-").Want(0, "has no workspace")
	o.Run("backup", "--workspace", t.TempDir(), "elsewhere.tar.gz").Want(0, "is left out")
}

func TestBackupGoesNowhereUnsafe(t *testing.T) {
	o, _ := setUp(t)
	harness.NewOwner(t).Run("backup").Want(1, "nothing to back up")
	must(t, os.Symlink(o.Workspace, filepath.Join(o.Home, "shortcut")))
	for _, file := range []string{o.Workspace, "shortcut/a.tar.gz"} {
		o.Run("backup", file).Want(1, "the agent could read the key")
	}
	o.Run("backup", filepath.Join(o.State, "a.tar.gz")).Want(1, "lost with the original")
	file := strings.TrimSpace(o.Run("backup").Want(0, "holds the key").Stdout)
	o.Run("backup", file).Want(1, "exists already")
	if info, err := os.Stat(filepath.Join(o.Home, file)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	o.Terminal("backup", "-").Expect("would be written to the terminal")
}

func TestRestoreOverwritesNothing(t *testing.T) {
	o, _ := setUp(t)
	o.Run("backup", "b.tar.gz").Want(0)
	before := read(t, o.State, "config.toml")
	o.Run("restore", "b.tar.gz").Want(1, "is not empty")
	o.Daemon().Do("GET", "/health", "").Want(http.StatusOK)
	if o.Run("restore", "b.tar.gz").Want(1, "a daemon is running"); !strings.HasPrefix(read(t, o.State, "config.toml"), before) {
		t.Error("the configuration was replaced")
	}
	next := harness.NewOwner(t)
	next.Pipe("not an archive", "restore", "-").Want(1, "nothing was restored", "not an archive that baihu backup made")
	harness.WriteFile(t, filepath.Join(next.State, ".baihu-restore.tmp", "state", "baihu.db"), "a killed restore left this", 0o600)
	next.Run("restore", filepath.Join(o.Home, "b.tar.gz")).Want(0)
}

func TestARestoredHomeIsTheSame(t *testing.T) {
	o, server := setUp(t)
	writeAll(t, o.Home, map[string]string{"weather/SKILL.md": skillText("weather", "Forecasts.")})
	for _, command := range [][]string{
		{"memory", "add", "The ferry leaves at nine"}, {"cron", "add", "--cron", "0 7 29 2 *", "--task", "Brief me"},
		{"secret", "set", "tunnel.ngrok.auth_token", "decoy-token"}, {"skills", "install", "weather"},
	} {
		o.Run(command...).Want(0)
	}
	d := o.Daemon()
	d.Do("POST", "/webhook", `{"message":"first words","conversation":"c"}`).Want(http.StatusOK, "Written.")
	asked := len(server.Requests())
	go d.Do("POST", "/webhook", `{"message":"hang","conversation":"stuck"}`)
	harness.Eventually(t, "a turn is under way", func() bool { return len(server.Requests()) > asked })
	o.Run("backup", "b.tar.gz").Want(0)

	next := harness.NewOwner(t)
	next.Run("restore", filepath.Join(o.Home, "b.tar.gz")).Want(0, "The audit chain is valid", "1 unanswered message(s)")
	for command, sign := range map[string]string{
		"conversations --json": "stuck", "memory export": "ferry", "memory search ferry": "nine", "memory conversations first": "words",
		"cron list --json": "Brief me", "secret list": "ngrok", "skills list": "ok", "pair list": "ID", "audit --json": "note.txt", "audit verify": "",
	} {
		want, got := o.Run(strings.Fields(command)...).Want(0, sign).Stdout, next.Run(strings.Fields(command)...).Want(0).Stdout
		if got != want {
			t.Errorf("%s gives\n%s\nwant\n%s", command, got, want)
		}
	}
	if next.Read("note.txt") != "noted" {
		t.Error("the workspace is missing")
	}
	d.Signal(os.Kill)

	// The token and the model's key decrypt, the history is there, and what hung is not run again.
	asked = len(server.Requests())
	restored := next.UnpairedDaemon()
	restored.Token = d.Token
	restored.Do("GET", "/api/conversations/stuck/messages?parsed=true", "").Want(http.StatusOK, `"failure":"given up when a backup was restored`)
	for _, conversation := range []string{"stuck", "c"} {
		restored.Do("POST", "/webhook", `{"message":"again","conversation":"`+conversation+`"}`).Want(http.StatusOK, "Written.")
	}
	requests := server.Requests()[asked:]
	if harness.WantText(t, string(requests[len(requests)-1].Body), "first words"); len(requests) != 4 {
		t.Errorf("the model was asked %d times for two messages", len(requests))
	}
	next.Run("audit", "verify").Want(0)
}
