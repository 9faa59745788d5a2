//go:build linux

package reliability

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"baihu/e2e/channels"
	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// atFixedPath returns an owner whose home is the same on every machine, since grants, schedules and
// checkpoints belong to a workspace's path. The test must be in a mount namespace of its own.
func atFixedPath(t *testing.T) *harness.Owner {
	const home = "/mnt"
	unix.Umask(0o22)
	if err := unix.Mount("tmpfs", home, "tmpfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	o := harness.NewOwner(t)
	o.Home, o.State, o.Workspace, o.Env = home, home+"/.baihu", home+"/.baihu/workspace", append(o.Env, "HOME="+home)
	return o
}

// copyFiles leaves out empty files, which are locks, and folders, which git would not keep.
func copyFiles(t *testing.T, from, to string) {
	err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(from, name))
		if len(content) > 0 {
			harness.WriteFile(t, filepath.Join(to, name), string(content), 0o644)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// writeFixture uses every kind of state, and leaves one message unanswered.
func writeFixture(t *testing.T, dir string) {
	held := make(chan struct{})
	s := settle(atFixedPath(t), func(r mt.Request) mt.Reply {
		if strings.Contains(r.Last().Text, "unanswered") {
			close(held)
			return mt.Reply{Hang: true}
		}
		return obey(r)
	})
	_ = os.RemoveAll(filepath.Join(s.Workspace, filepath.Dir(ledger)))
	chat := s.connect("telegram")[0]
	s.Run("agent", "--conversation", "first", "-m", "do write old0").Want(0)
	asking := s.Terminal("exec", "touch granted")
	asking.Expect("[N]o: ")
	asking.Type("a\r")
	if asking.Wait() != 0 {
		t.Fatal(asking.Text())
	}
	_ = os.Remove(filepath.Join(s.Workspace, "granted"))
	s.Run("agent", "--conversation", "first", "-m", "do write new0").Want(0)
	s.Run("memory", "add", "The boiler was serviced in March", "--key", "boiler").Want(0)
	s.Run("memory", "add", "The boiler was serviced in April", "--key", "boiler").Want(0)
	s.Run("cron", "add", "--cron", "0 19 * * sun", "--tz", "Asia/Shanghai", "--reminder", "Put the bins out", "--to", chat.To).Want(0)
	harness.WriteFile(t, s.Home+"/tea/SKILL.md", "---\nname: tea\ndescription: How to make tea\n---\nBoil water.\n", 0o644)
	s.Run("skills", "install", s.Home+"/tea").Want(0)

	d := s.Daemon()
	d.Do("POST", "/webhook", order("hook", "say", "answered"), "Idempotency-Key", "k").Want(200)
	chat.Say(1, "do say hello")
	harness.Eventually(t, "the reply is sent", func() bool { return len(query(t, s.database(), "SELECT id FROM outbox WHERE state = 'sent'")) == 1 })
	s.Run("cron", "add", "--every", "1s", "--command", "sh -c 'echo ticked'", "--to", "none").Want(0)
	harness.Eventually(t, "a schedule has run", func() bool { return strings.Contains(s.Run("cron", "runs").Stdout, "ticked") })
	d.Do("POST", "/api/conversations/open/messages", `{"text":"do say unanswered"}`).Want(202)
	<-held
	d.Signal(os.Kill)
	s.Run("audit", "verify").Want(0) // The last to close the database folds its log in.

	_ = os.RemoveAll(dir)
	copyFiles(t, s.State, filepath.Join(dir, "home"))
	harness.WriteFile(t, filepath.Join(dir, "token"), d.Token, 0o644)
}

// TestWriteFixture tries the writer on a folder of its own, or fills the one that BAIHU_TEST_FIXTURE names in testdata.
func TestWriteFixture(t *testing.T) {
	if !harness.InNamespace(t, unix.CLONE_NEWNS) {
		return
	}
	dir := t.TempDir()
	if name := os.Getenv("BAIHU_TEST_FIXTURE"); name != "" {
		dir = filepath.Join("testdata", name)
	}
	writeFixture(t, dir)
	openFixture(t, dir)
}

func TestStateOfEveryVersionOpens(t *testing.T) {
	if !harness.InNamespace(t, unix.CLONE_NEWNS) {
		return
	}
	dirs, _ := filepath.Glob("testdata/state-*")
	if len(dirs) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { openFixture(t, dir) })
	}
}

func openFixture(t *testing.T, dir string) {
	// The model and the stand-in take only the credentials that the fixture holds encrypted.
	s := site{atFixedPath(t), mt.StartScript(t, obey, mt.Options{Key: mt.DefaultKey})}
	chat := channels.NewChat(t, "telegram")
	copyFiles(t, filepath.Join(dir, "home"), s.State)
	if toml, _ := os.ReadFile(filepath.Join(s.State, "config.toml")); strings.Count(string(toml), "enc2:") != 3 {
		t.Fatalf("the credentials are not encrypted:\n%s", toml)
	}
	s.Run("config", "set", "api_url", s.model.URL).Want(0)
	s.Run("config", "set", "channels_config.telegram.api_url", "http://"+chat.Address).Want(0)
	s.Run("config", "set", "network.allow_private", s.model.Address()+","+chat.Address).Want(0)

	s.Run("audit", "verify").Want(0)
	s.Run("audit").Want(0, "file_write", "touch granted")
	s.Run("conversations").Want(0, "first", "hook")
	s.Run("memory", "search", "boiler").Want(0, "April")
	s.Run("memory", "history", "boiler").Want(0, "March")
	s.Run("memory", "conversations", "old0").Want(0, "do write old0")
	s.Run("cron", "list").Want(0, "Put the bins out", "0 19 * * sun")
	s.Run("cron", "runs").Want(0, "ticked")
	s.Run("skills", "list").Want(0, "How to make tea")
	s.Run("diff").Want(0, "+new0")
	if s.Run("undo").Want(0); s.Read("files/0") != contentOf("old0") {
		t.Error("undo did not bring the old content back")
	}
	s.Run("exec", "touch granted").Want(0)
	s.Run("agent", "--conversation", "first", "-m", "do say again").Want(0, "done again.")
	harness.WantText(t, string(s.model.Requests()[0].Body), "do write old0", "done new0.")

	d := s.UnpairedDaemon()
	token, _ := os.ReadFile(filepath.Join(dir, "token"))
	d.Token = string(token)
	d.Do("POST", "/webhook", order("hook", "say", "other"), "Idempotency-Key", "k").Want(422)
	harness.Eventually(t, "the open message is answered", func() bool {
		return strings.Contains(d.Do("GET", "/api/conversations/open/messages", "").Want(200).Body, "done unanswered.")
	})
	chat.Say(1, "do say hello")
	chat.Say(2, "do say later")
	if awaitShown(t, chat, "done later."); strings.Contains(chat.Shown(), "hello") {
		t.Error("an old message was answered again")
	}
	s.Run("memory", "forget", "boiler").Want(0, "Erased")
	for _, name := range []string{"baihu.db", "baihu.db-wal"} {
		if content, err := os.ReadFile(filepath.Join(s.State, "state", name)); err != nil || strings.Contains(string(content), "boiler") {
			t.Errorf("%s holds an erased note (%v)", name, err)
		}
	}
	d.Signal(os.Interrupt)
	s.wantSound()
}
