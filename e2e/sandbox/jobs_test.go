//go:build linux

package sandbox

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	"baihu/internal/testenv"
)

func (b *box) bashChat() *chat {
	testenv.Program(b.T, "bash")
	b.Run("grants", "add", "bash").Want(0)
	return b.chat()
}

// awaits is a bash function with which a job waits for the test to make a file.
const awaits = "await() { until [ -e $1 ]; do sleep .02; done; }; "

func (b *box) awaitNoJobs() {
	harness.Eventually(b.T, "no job runs", func() bool { return b.Run("jobs", "list").Want(0).Stdout == "" })
}

func TestADevelopmentServerIsEditedFetchedSharedAndStopped(t *testing.T) {
	testenv.Program(t, "python3")
	eachTier(t, func(t *testing.T, b *box) {
		const fetch = `python3 -c "import urllib.request as u; print(u.urlopen('http://localhost:8123/page').read())"`
		b.Write("page", "first")
		c := b.bashChat()
		shown := c.say(background("python3 -um http.server 8123 &"), jobCall("output", "1", "wait", 1), shell(fetch),
			call("file_write", "path", "page", "content", "second"), shell(fetch), call("job", "action", "list"))
		harness.WantText(t, shown, "b'first'", "b'second'", "job 1 is running, and listens on localhost, ports [8123]")
		b.Run("undo").Want(0)
		harness.WantText(t, c.say(shell(fetch)), "b'first'")

		c.begin(jobCall("share", 1))
		answer(c.Process, "o")
		url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(c.finish())
		response, err := http.Get(url + "/page")
		check(err)
		defer response.Body.Close()
		if page := must(io.ReadAll(response.Body)); string(page) != "first" || c.questions() != 1 {
			t.Errorf("the browser gets %q, after %d questions", page, c.questions())
		}

		b.Run("jobs", "list").Want(0, "http.server 8123")
		b.Run("jobs", "stop", "1").Want(0)
		harness.WantText(t, c.say(jobCall("output", 1), shell(fetch)), "job 1 (python3", "has ended: it was stopped", "GET /page", "refused")
		b.Run("jobs", "stop", "1").Want(1, "no job 1")
	})
}

func TestC7R2TheOwnersWorkBesideAJobStaysTheirs(t *testing.T) {
	testenv.Program(t, "git")
	eachTier(t, func(t *testing.T, b *box) {
		b.shell("git init -q && echo old >notes && echo old >formatted").Want(0)
		c := b.bashChat()
		c.say(background(awaits + "exec 3>log; echo made >made; await next; echo by the job >>formatted; echo late >&3; touch made.d; await nothing"))
		b.shell("echo mine >notes; echo mine >formatted; echo mine >.envrc; echo mine >AGENTS.md; echo mine >.git/hooks/pre-commit; " +
			"mkdir -p new/.git/hooks; echo mine >new/.git/hooks/pre-push; git config core.pager less").Want(0)
		c.say(shell("touch other"))
		if requests := c.Requests(); !strings.Contains(requests[len(requests)-1].System, "mine") {
			t.Error("the owner's AGENTS.md is not in the prompt")
		}
		b.shell("echo >next").Want(0)
		harness.Eventually(t, "the job has gone on", func() bool { return b.exists("made.d") })
		b.shell("echo later >>.envrc; echo later >>notes").Want(0)
		c.say(jobCall("stop", 1))
		if c.questions() > 0 || b.Run("held", "list").Stdout != "" {
			t.Errorf("something was held:\n%s", c.Text())
		}
		b.Run("undo").Want(0)
		b.Run("undo").Want(0)
		got := b.shell("cat notes formatted .envrc .git/hooks/pre-commit new/.git/hooks/pre-push; git config core.pager; ls").Stdout
		if want := "mine later mine mine later mine mine less AGENTS.md formatted new next notes"; strings.Join(strings.Fields(got), " ") != want {
			t.Errorf("after undo there is %q", got)
		}
	})
}

func TestC7AJobCannotPassItsWorkOffAsTheOwners(t *testing.T) {
	testenv.Program(t, "git")
	for name, c := range map[string]struct{ before, job, meanwhile, planted string }{
		"a plain write":        {"", "await next; echo planted >.envrc", "", ".envrc"},
		"instructions":         {"", "await next; echo planted >AGENTS.md", "", ""},
		"a file kept open":     {"", "exec 3>>.git/hooks/pre-commit; await next; echo planted >&3", "", ".git/hooks/pre-commit"},
		"another name":         {"ln .git/hooks/pre-commit alias", "exec 3>>alias; rm alias; await next; echo planted >&3", "", ".git/hooks/pre-commit"},
		"renamed by a command": {"", "cp .git/config copy; exec 3>>copy; await next; echo '[core]pager=planted' >&3", "mv copy .git/config", ".git/config"},
		"a folder moved":       {"mkdir d; echo planted >d/post-merge", "await next; mv .git/hooks old; mv d .git/hooks", "", ".git/hooks/post-merge"},
		"a repository around":  {"mkdir -p r/hooks; echo planted >r/hooks/update", "await next; mkdir r/{objects,refs}; echo 'ref: refs/heads/a' >r/HEAD", "", "r/hooks/update"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
			b.shell("git init -q && echo mine >.git/hooks/pre-commit").Want(0)
			chat := b.bashChat()
			chat.say(background(awaits+"await first; "+c.job+"; touch finished; sleep 99"), shell(c.before+"\ntrue"))
			b.shell("touch first; sleep .5").Want(0)
			b.exec(c.meanwhile + "\ntrue").Want(0)
			b.shell("echo >next").Want(0)
			harness.Eventually(t, "it is held while the job runs", func() bool {
				book, _ := filepath.Glob(b.State + "/state/workspaces/*/held*/*")
				return b.exists("finished") && len(book) > 0 && (c.planted == "" || !strings.Contains(b.Read(c.planted), "planted"))
			})
			b.Run("held", "show").Want(0, "planted")
		})
	}
}

// around makes r a repository, when the test says so.
const around = "await next; mkdir r/{objects,refs}; echo 'ref: refs/heads/a' >r/HEAD"

// wantHeldAfterJob lets job 1 go on, and then stops it.
func (b *box) wantHeldAfterJob(planted string) {
	b.T.Helper()
	b.Write("next", "")
	harness.Eventually(b.T, "the job has gone on", func() bool { return b.exists("finished") })
	b.Run("jobs", "stop", "1").Want(0)
	if b.awaitNoJobs(); strings.Contains(b.Read(planted), "planted") {
		b.T.Errorf("%s is in place", planted)
	}
	b.Run("held", "show").Want(0, "planted")
}

func TestC7AJobCannotPassOffWhatCameByAnotherWay(t *testing.T) {
	for name, c := range map[string]struct {
		job, planted string
		meanwhile    llm.ToolCall
	}{
		"a file tool":      {around, "r/hooks/update", call("file_write", "path", "r/hooks/update", "content", "planted")},
		"an ended job":     {around, "r/hooks/update", background("mkdir -p r/hooks; echo planted >r/hooks/update")},
		"a file beside it": {"await next; echo >>alias; " + around, "r/hooks/update", shell("mkdir -p r/hooks; echo planted >r/hooks/update; touch alias; ln alias r/hooks/notes")},
		"a name far away":  {"await next; [ -e ~/alias ] && f=~/alias; echo planted >>${f-.envrc}", ".envrc", shell("ln .envrc ~/alias")},
		"a file from afar": {"exec 3>>~/new; await next; echo planted >&3; [ ~/new -ef .envrc ] || echo planted >.envrc", ".envrc", shell("echo mine >~/new; ln -f ~/new .envrc")},
	} {
		for _, tier := range []string{"namespaces", "landlock"} {
			t.Run(name+"/"+tier, func(t *testing.T) {
				t.Parallel()
				b := newBox(t, machine{UID: os.Geteuid(), NoNamespaces: tier == "landlock"}).needTier(tier)
				b.Write(".envrc", "mine\n")
				b.bashChat().say(background(awaits+c.job+"; touch finished; await nothing"), c.meanwhile)
				b.wantHeldAfterJob(c.planted)
			})
		}
	}
}

func TestC7AJobIsHandedNoOpenFile(t *testing.T) {
	testenv.Program(t, "python3")
	eachTier(t, func(t *testing.T, b *box) {
		b.Write(".envrc", "mine\n")
		b.Write("job.py", `import socket
server = socket.create_server("socket", family=socket.AF_UNIX)
open("listening", "w")
connection = server.accept()[0]
text, files, _, _ = socket.recv_fds(connection, 1, 1)
connection.sendall(b"%d files, %d bytes" % (len(files), len(text + connection.makefile("rb").read())))`)
		b.Write("command.py", `import os, socket
connection = socket.socket(socket.AF_UNIX)
connection.connect("socket")
socket.send_fds(connection, [b"."], [os.open(".envrc", os.O_WRONLY)])
connection.sendall(bytes(999999))
connection.shutdown(socket.SHUT_WR)
print(connection.makefile().read())`)
		b.giveHomeToOwner()
		shown := b.bashChat().say(background("python3 job.py"), shell(awaits+"await listening; python3 command.py"))
		harness.WantText(t, shown, "0 files, 1000000 bytes")
	})
}

func TestC7AJobCannotPassOffWhatAKilledOneLeft(t *testing.T) {
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	first := b.bashChat()
	first.say(background(awaits + around + "; touch finished; await nothing"))
	second := &chat{Process: b.Terminal(), model: first.model, b: b}
	second.Expect("> ")
	second.say(background(awaits + "await write; mkdir -p r/hooks; echo planted >r/hooks/update; touch written; await never"))
	b.Write("write", "")
	harness.Eventually(t, "it is written", func() bool { return b.exists("written") })
	second.Signal(os.Kill)
	harness.Eventually(t, "the job has been settled", func() bool {
		b.Run("undo", "--list")
		return len(must(filepath.Glob(b.State+"/state/workspaces/*/running/*"))) == 1
	})
	b.wantHeldAfterJob("r/hooks/update")
}

func TestC7AnApprovedFileMakesNoOtherTheOwners(t *testing.T) {
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	c := b.bashChat()
	c.begin(background(awaits+around+"; touch finished; await nothing"), shell("mkdir -p r/hooks; echo planted >r/hooks/update"),
		call("file_write", "path", "r/hooks/.envrc", "content", "harmless"))
	answer(c.Process, "o")
	c.finish()
	b.wantHeldAfterJob("r/hooks/update")
}

func TestC7AFileToolCannotWriteAHookIntoARepositoryThatAJobHasJustMade(t *testing.T) {
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	c := b.bashChat()
	c.begin(call("file_write", "path", "first", "content", "1"), background("mkdir -p r/{objects,refs}; echo 'ref: refs/heads/a' >r/HEAD"),
		call("file_write", "path", "r/hooks/update", "content", "planted"))
	answer(c.Process, "n")
	if c.finish(); b.exists("r/hooks/update") {
		t.Error("the hook is in place")
	}
}

func TestC6AJobEndsAtItsLimitsAndWithBaihu(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.allow("[sandbox]\nmax_processes = 40")
		c := b.bashChat()
		harness.WantText(t, c.say(
			shell("sleep 50", "background", true, "timeout", 0.3), shell("sleep 50", "timeout", 0.3),
			background("while :; do sleep 50 & done"), jobCall("output", 2, "wait", 60),
			background("while :; do echo x >.envrc; sleep .05; done"), jobCall("output", 3, "wait", 60),
		), "300ms (its limit in the background)", "300ms (the call's timeout)", "sandbox.max_processes", "keeps changing .envrc")
		c.begin(background("actor linger " + b.Workspace))
		answer(c.Process, "n")
		if c.finish(); b.exists(".envrc") || processesWith("linger\x00"+b.Workspace) == nil {
			t.Fatal("the hook is there, or the job is not")
		}
		c.Type("/exit\r")
		if c.Expect("1 background job(s) end now"); c.Wait() != 0 || processesWith("linger\x00"+b.Workspace) != nil {
			t.Error("the job outlived baihu")
		}
		b.awaitNoJobs()
	})
}

func TestA7AJobOutlastsAnEditThatTakesNothingFromIt(t *testing.T) {
	testenv.Program(t, "python3")
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	m, d := b.withModel(), b.Daemon()
	send := func() { d.Do("POST", "/webhook", `{"message":"go","conversation":"c"}`).Want(http.StatusOK) }
	m.plan(background("python3 -m http.server 8123"), jobCall("output", 1, "wait", 1))
	send()
	b.Run("config", "set", "network.allowed_hosts", `["a.example"]`).Want(0)
	m.plan(shell(`python3 -c "import socket; socket.create_connection(('localhost', 8123)); print('reach' + 'ed')"`))
	send()
	harness.WantText(t, m.shown(), "reached")
	b.Run("config", "set", "autonomy.level", "full").Want(0)
	b.awaitNoJobs()
	m.plan()
	send()
	harness.WantText(t, m.shown(), "has ended", "configuration now allows less")
}
