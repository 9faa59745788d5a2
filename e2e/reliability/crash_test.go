//go:build linux

package reliability

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"baihu/e2e/harness"
	"baihu/internal/atomicfile"
)

func TestR3Crashes(t *testing.T) {
	t.Parallel()
	l := &load{site: newSite(t), counts: map[string]int{}, promised: map[string][]string{}}
	l.chats = l.connect("telegram", "slack", "discord", "whatsapp")
	first := l.Daemon()
	l.token = first.Token
	first.Do("POST", "/webhook", order("first", "write", "first")).Want(200)
	first.Signal(os.Kill)
	l.Run("cron", "add", "--every", "1s", "--command", "sh -c true", "--to", "none").Want(0)

	l.start()
	random := rand.New(rand.NewPCG(*seed, 100))
	for n := range size(25, 1000) {
		if l.live(random); n%100 == 99 {
			t.Logf("%d kills", n+1)
		}
	}
	l.stopping.Store(true)
	last := first.Restart()
	l.setAddress(strings.TrimPrefix(last.URL, "http://"))
	finished := make(chan struct{})
	go func() { l.users.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-time.After(harness.Patience):
		t.Fatalf("a message was never answered:\n%s", last.Text())
	}
	l.Run("cron", "remove", "1").Want(0)
	harness.Eventually(t, "all work is done", func() bool {
		for _, chat := range l.chats {
			if len(l.query("SELECT id FROM inbox WHERE result IS NULL AND asking != 0")) > 0 {
				chat.Approve()
			}
		}
		return len(query(t, l.database(), `SELECT id FROM inbox WHERE result IS NULL UNION ALL SELECT id FROM outbox WHERE state != 'sent'
			UNION ALL SELECT id FROM jobs WHERE id > 0`)) == 0
	})
	// These clear away what the last kills left.
	last.Do("POST", "/webhook", order("last", "write", "last")).Want(200, "done last.")
	l.Run("secret", "rotate").Want(0)
	l.setAddress("")
	last.Signal(os.Interrupt)

	l.wantSound()
	l.wantPromisesKept()
	l.wantRepliesShown()
	l.wantWholeFiles()
	l.count("actions", len(l.actions()))
	for _, name := range slices.Sorted(maps.Keys(l.counts)) {
		t.Logf("%6d %s", l.counts[name], name)
	}
}

const discordIsUp = `is healthy","part":"discord"`

// live starts a daemon and kills it: one in five while it starts, and the others at work.
func (l *load) live(random *rand.Rand) {
	p, lifetime := l.Start("daemon", "--port", "0"), 40*time.Millisecond
	if random.IntN(5) > 0 {
		l.setAddress(p.Line("listening on http://"))
		lifetime = 400 * time.Millisecond
	}
	kill := time.After(time.Duration(random.Int64N(int64(lifetime))))
	for connected := false; kill != nil; {
		select {
		case <-kill:
			kill = nil
		case <-time.After(5 * time.Millisecond):
			if !connected && strings.Contains(p.Raw(), discordIsUp) {
				connected = true
				l.lives.Add(1)
			}
		}
	}
	l.setAddress("")
	if p.Signal(os.Kill) != -1 || strings.Contains(p.Text(), `"level":"ERROR"`) {
		l.T.Errorf("the daemon met a fault:\n%s", p.Text())
	}
	l.count("kills of the daemon", 1)
}

func (l *load) query(statement string) []string { return query(l.T, l.database(), statement) }

var (
	ordered  = regexp.MustCompile(`do \w+ \w+`)
	answered = regexp.MustCompile(`done \w+\.|⚠️`)
)

func tallyOf(pattern *regexp.Regexp, texts ...string) map[string]int {
	return tally(pattern.FindAllString(strings.Join(texts, "\n"), -1))
}

func (l *load) wantPromisesKept() {
	asked, actions := tallyOf(ordered, l.query("SELECT body FROM messages WHERE body ->> 'role' = 'user'")...), l.actions()
	answers := tallyOf(answered, l.query("SELECT result ->> 'response' FROM inbox")...)
	reports := tallyOf(ordered, l.query("SELECT content ->> 'text' FROM outbox WHERE content ->> 'text' LIKE 'From the helper%'")...)
	for _, message := range l.promised["message"] {
		words := strings.Fields(message)
		times, acts := answers["done "+words[2]+"."], words[1] == "act" || words[1] == "ask"
		if reported := reports["do act "+words[2]+"helper"]; reported > 1 || words[1] == "help" && reported < times {
			l.T.Errorf("the helper of %q was reported %d times", message, reported)
		}
		if asked[message] != 1 || times > 1 || times == 1 && acts && actions[words[2]] != 1 {
			l.T.Errorf("%q is stored %d times, was answered %d times and acted %d times: %s", message, asked[message], times, actions[words[2]],
				l.query("SELECT result FROM inbox WHERE result LIKE '%done "+words[2]+".%'"))
		}
	}
	l.count("messages", len(l.promised["message"]))
	l.count("messages that steered a turn", len(l.query("SELECT id FROM inbox WHERE result ->> 'joined'")))
	l.count("helpers", len(l.query("SELECT id FROM conversations WHERE name GLOB 'helper-*'")))
	l.count("approvals", len(l.query("SELECT id FROM audit WHERE outcome = 'approved'")))
	for _, failure := range l.query("SELECT result ->> '$.failure.code' || ': ' || (result ->> '$.failure.message') FROM inbox WHERE result ->> 'failure' IS NOT NULL") {
		switch {
		case strings.HasPrefix(failure, "interrupted"):
			l.count("turns reported as interrupted", 1)
		case strings.Contains(failure, "given it up"):
			l.count("turns given up after four crashes", 1)
		default:
			l.T.Errorf("a turn failed: %s", failure)
		}
	}
	notes, reminders := l.Run("memory", "export").Want(0).Stdout, tallyOf(answered, l.query("SELECT content FROM outbox")...)
	for _, id := range l.promised["note"] {
		harness.WantText(l.T, notes, `"`+id+`"`)
	}
	for _, id := range l.promised["reminder"] {
		if times := reminders["done "+id+"."]; times != 1 {
			l.T.Errorf("the reminder %s fired %d times", id, times)
		}
	}
	unaccounted := -len(l.query("SELECT id FROM runs WHERE job > 1 AND outcome IN ('interrupted', 'failed')"))
	for _, id := range l.promised["run"] {
		unaccounted += 1 - actions[id]
	}
	if unaccounted > 0 {
		l.T.Errorf("%d schedules neither acted nor were reported as interrupted", unaccounted)
	}
}

func (l *load) wantRepliesShown() {
	for _, chat := range l.chats {
		shown, repeats := tallyOf(answered, chat.Shown()), 0
		replies := l.query(fmt.Sprintf("SELECT content FROM outbox WHERE channel = '%s'", chat.Name))
		for text, times := range tallyOf(answered, replies...) {
			if repeats += shown[text] - times; shown[text] < times {
				l.T.Errorf("%s shows %q %d times, want %d", chat.Name, text, shown[text], times)
			}
		}
		if chat.Name == "discord" && repeats > 0 {
			l.T.Errorf("%d replies were repeated on Discord, which can prevent that", repeats)
		}
		l.count("replies on "+chat.Name, len(replies))
		l.count("replies on "+chat.Name+" that were repeated", repeats)
	}
	if unsent := l.query("SELECT id FROM inbox WHERE reply = 0 AND result ->> 'joined' IS NULL AND " +
		"(key LIKE 'telegram%' OR key LIKE 'slack%' OR key LIKE 'discord%' OR key LIKE 'whatsapp%' OR key LIKE 'report of%')"); len(unsent) > 0 {
		l.T.Errorf("the turns %s have no reply", unsent)
	}
}

func (s site) wantWholeFiles() {
	err := filepath.WalkDir(s.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && atomicfile.IsTemporary(entry.Name()) {
			s.T.Errorf("%s was left behind", path)
		} else if err == nil && filepath.Dir(path) == filepath.Join(s.Workspace, "files") {
			content := s.Read(filepath.Join("files", entry.Name()))
			if id, _, _ := strings.Cut(content, "\n"); content != contentOf(id) {
				s.T.Errorf("%s is half written", path)
			}
		}
		return err
	})
	if err != nil {
		s.T.Error(err)
	}
}

func TestATurnThatDiedIsTidiedBeforeTheNext(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.Daemon()
	s.Write("act.sh", "echo half >.baihu-LEFT.tmp; sleep 600")
	dying := s.Start("exec", "sh act.sh")
	harness.Eventually(t, "a file is half written", func() bool { return s.Read(".baihu-LEFT.tmp") != "" })
	dying.Signal(os.Kill)
	d.Do("POST", "/webhook", order("a", "write", "next0")).Want(200)
	s.wantWholeFiles()
	s.Run("undo").Want(0)
	if s.Read("files/0") != "" {
		t.Error("the daemon's turn was not taken back")
	}
}

func TestR3ASecondCrashDoesNotHandAnInterruptedActionToTheModel(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Write("act.sh", "echo $1 >>"+ledger+"; sleep 600")
	d := s.Daemon()
	d.Do("POST", "/api/conversations/a/messages", `{"text":"do act once"}`).Want(202)
	harness.Eventually(t, "the action runs", func() bool { return s.Read(ledger) != "" })
	request := query(t, s.database(), "SELECT quote(request) FROM inbox")[0]
	for range 2 {
		d.Signal(os.Kill)
		// The second time, this is the state just before the turn's result was stored.
		query(t, s.database(), "UPDATE inbox SET result = NULL, request = "+request)
		d = d.Restart()
		harness.Eventually(t, "the turn is done", func() bool { return strings.Contains(d.Do("GET", "/api/turns/1", "").Body, `"state":"done"`) })
		d.Do("GET", "/api/turns/1", "").Want(200, `"code":"interrupted"`)
	}
	d.Do("POST", "/webhook", order("a", "say", "next")).Want(200, "done next.")
}
