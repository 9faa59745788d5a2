//go:build linux

package reliability

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
	"baihu/internal/inbox"
	mt "baihu/internal/modeltest"
)

// onSmallDisk returns an owner whose state is on a tmpfs. The test must be in a mount namespace of its own.
func onSmallDisk(t *testing.T) *harness.Owner {
	owner := harness.NewOwner(t)
	if err := unix.Mount("tmpfs", owner.State, "tmpfs", 0, "size=16m,mode=700"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(owner.State, unix.MNT_DETACH) })
	return owner
}

func fillDisk(o *harness.Owner) {
	if err := os.WriteFile(filepath.Join(o.State, "ballast"), make([]byte, 17<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		o.T.Errorf("the disk did not fill up: %v", err)
	}
}

func freeDisk(o *harness.Owner) { _ = os.Remove(filepath.Join(o.State, "ballast")) }

// changes are commands that each have to write.
var changes = [][]string{
	{"config", "set", "agent.max_steps", "7"}, {"secret", "rotate"}, {"memory", "add", "a note"}, {"undo"},
	{"cron", "add", "--at", "1h", "--reminder", "later"}, {"exec", "sh act.sh by-hand"}, {"agent", "-m", "do act asked"},
}

// wantChangesRefused wants an error with one of the causes from each change, and no effect.
func (s site) wantChangesRefused(causes ...string) {
	s.T.Helper()
	for _, args := range changes {
		r, named := s.Run(args...), false
		for _, cause := range causes {
			named = named || strings.Contains(r.Stderr, cause)
		}
		if r.Status == 0 || !named {
			s.T.Errorf("baihu %q gave status %d and: %s%s", args, r.Status, r.Stdout, r.Stderr)
		}
	}
	if s.Read(ledger) != "" || s.Read("files/0") != contentOf("kept0") {
		s.T.Error("a refused change had an effect")
	}
}

func (s site) wantChangesWork() {
	s.T.Helper()
	for _, args := range changes {
		s.Run(args...).Want(0)
	}
	if s.Read(ledger) != "by-hand\nasked\n" || s.Read("files/0") != "" {
		s.T.Errorf("the ledger has %q, or undo did nothing", s.Read(ledger))
	}
	s.wantSound()
	s.wantWholeFiles()
}

func TestFullDisk(t *testing.T) {
	if !harness.InNamespace(t, unix.CLONE_NEWNS) {
		return
	}
	s := settle(onSmallDisk(t), obey)
	chats := s.connect("telegram", "slack", "discord")
	s.Run("agent", "-m", "do write kept0").Want(0)
	fillDisk(s.Owner)
	s.wantChangesRefused("disk is full", "no space left")
	freeDisk(s.Owner)

	d := s.Daemon()
	harness.Eventually(t, "Discord has a session", func() bool { return strings.Contains(d.Text(), discordIsUp) })
	fillDisk(s.Owner)
	s.wantChangesRefused("disk is full", "no space left")
	d.Do("POST", "/webhook", order("a", "act", "refused")).Want(507, "disk is full")
	d.Expect("disk is full")
	for _, chat := range chats {
		chat.Say(1, "do say meanwhile")
	}
	for _, chat := range chats {
		harness.Eventually(t, chat.Name+" names the cause", func() bool {
			return strings.Contains(linesWith(d.Text(), `"`+chat.Name+`"`), "disk is full")
		})
	}
	time.Sleep(3 * time.Second) // Long enough for the first retries to fail too.
	freeDisk(s.Owner)
	for _, chat := range chats {
		awaitShown(t, chat, "done meanwhile.")
	}
	s.wantChangesWork()
	d.Do("POST", "/webhook", order("a", "say", "after")).Want(200, "done after.")
}

func linesWith(text, part string) (found string) {
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			found += line
		}
	}
	return found
}

func TestDiskFillsDuringATurn(t *testing.T) {
	if !harness.InNamespace(t, unix.CLONE_NEWNS) {
		return
	}
	owner := onSmallDisk(t)
	s := settle(owner, func(r mt.Request) mt.Reply {
		if strings.Contains(r.Last().Text, "doomed") {
			fillDisk(owner)
		}
		return obey(r)
	})
	chat := s.connect("telegram")[0]
	d := s.Daemon()
	d.Do("POST", "/webhook", order("a", "write", "kept0")).Want(200)

	chat.Say(1, "do act doomed")
	d.Expect("a result could not be stored")
	freeDisk(owner)
	awaitShown(t, chat, "disk is full")
	harness.Eventually(t, "the reply is marked as sent", func() bool { return len(query(t, s.database(), "SELECT id FROM outbox WHERE state != 'sent'")) == 0 })

	var turn inbox.Turn
	d.Do("POST", "/api/conversations/a/messages", `{"text":"do act doomed"}`).Want(202).Decode(&turn)
	d.Expect(fmt.Sprintf(`a result could not be stored","turn":%d`, turn.ID))
	freeDisk(owner)
	// Otherwise the next start would run what its sender has been told has failed.
	harness.Eventually(t, "the failure is stored", func() bool {
		return strings.Contains(d.Do("GET", fmt.Sprint("/api/turns/", turn.ID), "").Body, "disk is full")
	})
	s.wantChangesWork()
}

func TestReadOnlyDisk(t *testing.T) {
	if !harness.InNamespace(t, unix.CLONE_NEWNS) {
		return
	}
	s := settle(onSmallDisk(t), obey)
	s.Run("agent", "-m", "do write kept0").Want(0)
	remount := func(flags uintptr) {
		if err := unix.Mount("", s.State, "", unix.MS_REMOUNT|flags, ""); err != nil {
			t.Fatal(err)
		}
	}
	remount(unix.MS_RDONLY)
	s.wantChangesRefused("writable", "read-only")
	s.Run("daemon", "--port", "0").Want(1, "writable")
	remount(0)
	s.wantChangesWork()
}
