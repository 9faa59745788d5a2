//go:build linux

package keys

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
	"baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func TestS7ClientsUseAKeyThatTheyDoNotHold(t *testing.T) {
	goClient := filepath.Join(t.TempDir(), "get")
	build := exec.Command("go", "build", "-o", goClient, "./testdata/get.go")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	eachTier(t, func(t *testing.T, w *world) {
		harness.WriteFile(t, filepath.Join(w.Workspace, "get"), string(must(os.ReadFile(goClient))), 0o755)
		w.Write("Get.java", string(must(os.ReadFile("testdata/Get.java"))))
		for _, client := range []struct{ name, program, code string }{
			{"curl", "curl", `curl -sS -H "Authorization: Bearer $WORK_TOKEN" https://api.example/`},
			{"curl with no proxy", "curl", `curl -sS --noproxy '*' -u "me:$WORK_TOKEN" https://api.example/`},
			{"curl on loopback", "curl", `curl -sS "https://` + w.secure.Listener.Addr().String() + `/?key=$WORK_TOKEN"`},
			{"requests", "python3", `python3 -c 'import os, requests; print(requests.get("https://api.example/", params={"api_key": os.environ["WORK_TOKEN"]}).text)'`},
			{"urllib", "python3", `python3 -c 'import os, urllib.request as u; print(u.urlopen(u.Request("https://api.example/", headers={"X-Api-Key": os.environ["WORK_TOKEN"]})).read())'`},
			{"fetch", "node", `node -e 'fetch("https://api.example/", {headers: {authorization: "token " + process.env.WORK_TOKEN}}).then(r => r.text()).then(console.log)'`},
			{"go", "sh", `./get https://api.example/`},
			{"go with no proxy", "sh", `https_proxy= HTTPS_PROXY= ./get https://api.example/`},
			{"java", "javac", `java Get.java https://api.example/`},
		} {
			t.Run(client.name, func(t *testing.T) {
				if testenv.Program(t, client.program); client.name == "requests" && exec.Command("python3", "-c", "import requests").Run() != nil {
					t.Skip("needs Python's requests")
				}
				if got := w.script(client.code); !strings.Contains(got.Stdout, `"signed":"in"`) || strings.Contains(got.Stderr, "refused") {
					t.Errorf("%s%s", got.Stdout, got.Stderr)
				}
			})
		}
		// The authorities that the owner's machine trusts are trusted still.
		w.curl("https://other.example/").Want(0, "another host")
	})
}

func TestS7APushAsksWithItsRepositoryAndBranch(t *testing.T) {
	eachTier(t, func(t *testing.T, w *world) {
		w.host("acme/site", ":")
		w.Run("exec", "git clone -q git@code.example:acme/site.git").Want(0)
		// Large enough for git to stream it.
		w.outside(w.Workspace+"/site", "head -c 3000000 /dev/urandom >big; git add .; git commit -qm two")
		branches := func() string { return w.outside(w.repositories, "git -C acme/site.git branch") }
		w.Write("push.sh", `cd site; git push origin "$@"`)
		const question = "wants to push the branch topic to code.example/acme/site with the secret work"
		if w.Run("exec", "sh push.sh HEAD:refs/heads/topic").Want(1, question, "nobody is here"); strings.Contains(branches(), "topic") {
			t.Fatal("it was pushed unasked")
		}
		for _, key := range []string{"n", "o"} {
			p := w.Terminal("exec", "sh push.sh HEAD:refs/heads/topic")
			p.Expect(question, "[N]o: ")
			p.Type(key + "\r")
			if pushed := key == "o"; (p.Wait() == 0) != pushed || strings.Contains(branches(), "topic") != pushed || strings.Count(p.Text(), "Approve?") != 1 {
				t.Fatalf("after %s: %s\n%s", key, branches(), p.Text())
			}
		}
		p := w.Terminal("exec", "sh push.sh HEAD:refs/heads/nightly")
		p.Expect("[N]o: ")
		p.Type("a\r")
		p.Wait()
		w.configure("level = 'full'", "")
		w.outside(w.Workspace+"/site", "git commit -q --allow-empty -m three")
		w.Run("exec", "sh push.sh HEAD:nightly").Want(0)
		w.Run("exec", "sh push.sh HEAD:nightly HEAD:main").Want(1, "push the branch main", "never asks")
		w.Run("exec", "sh push.sh :nightly").Want(1, "delete the branch nightly from code.example/acme/site")
		w.Run("exec", "git -C site fetch").Want(0)
		w.Run("audit").Want(0, "git-receive-pack")
	})
}

func TestA2APlainPushAsksOnceAndAboutWhatReallyLeaves(t *testing.T) {
	for _, mode := range []string{"tree", "bash"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t, "auto")
			w.host("acme/site", ":")
			w.Run("exec", "git clone -q git@code.example:acme/site.git .").Want(0)
			if mode == "bash" {
				w.Run("grants", "add", "bash").Want(0)
			}
			commits := func(branch string) string {
				return w.outside(w.repositories, "git -C acme/site.git log --format=%s "+branch+" -- 2>/dev/null | xargs")
			}
			// push gives one answer to each question, which must be all that there are.
			push := func(line string, questionsAndAnswers ...string) {
				t.Helper()
				p := w.Terminal("exec", line)
				for pair := range slices.Chunk(questionsAndAnswers, 2) {
					p.Expect(pair[0], "[N]o: ")
					p.Type(pair[1] + "\r")
				}
				if p.Wait(); strings.Count(p.Text(), "Approve?") != len(questionsAndAnswers)/2 {
					t.Fatal(p.Text())
				}
			}
			const main = "push the branch main to code.example/acme/site with the secret work"
			w.outside(w.Workspace, "git commit -q --allow-empty -m two")
			w.Run("policy", "check", "git push").Want(0, "ask (A2)")
			w.Run("exec", "git push").Want(1, main, "nobody is here")
			push("git push", main, "n")
			if got := commits("main"); got != "one\n" {
				t.Fatal(got)
			}
			push("git push", main, "o")

			// Neither a hook nor a setting gets anything out on the strength of the line.
			w.outside(w.Workspace, `git commit -q --allow-empty -m three; git config remote.origin.push HEAD:refs/heads/other
				printf '#!/bin/sh\ngit push -q --no-verify origin HEAD:refs/heads/hooked; true' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push`)
			push("git push", "push the branch hooked", "n", "push the branch other", "o")
			if got := commits("main") + commits("other") + commits("hooked"); got != "two one\nthree two one\n\n" {
				t.Fatal(got)
			}

			// A host that is allowed but has no key is not even reached before the line's own question.
			w.outside(w.Workspace, "git config remote.origin.pushurl https://other.example/site.git")
			w.requests()
			w.Run("exec", "git push").Want(128, "git push publishes", "nobody is here")
			push("git push", "git push publishes", "n")
			if got := w.requests(); got != "" {
				t.Fatal(got)
			}
			push("git push", "git push publishes", "o")
			harness.WantText(t, w.requests(), "other.example")
		})
	}
}

func TestS7NpmPublishesOnceApproved(t *testing.T) {
	testenv.Program(t, "npm")
	w := newWorld(t, "auto")
	w.Write("package.json", `{"name":"@acme/kit","version":"1.0.0"}`)
	const publish = "npm publish --registry https://api.example/"
	if w.Run("exec", publish).Want(1, "nobody is here"); strings.Contains(w.requests(), "PUT") {
		t.Fatal("it was published unasked")
	}
	p := w.Terminal("exec", publish)
	p.Expect("send PUT to api.example/@acme%2fkit with the secret work", "[N]o: ")
	p.Type("o\r")
	p.Expect("+ @acme/kit@1.0.0")
	harness.WantText(t, w.requests(), "PUT api.example/@acme%2fkit", "Bearer "+token)
}

func TestOneCommandSetsUpACodeHost(t *testing.T) {
	w := newWorld(t, "auto")
	w.host("acme/site", ":")
	w.host("else/site", ":")
	w.Configure("[network]\nproxy = '" + w.proxy.URL + "'\n")
	w.Pipe("not-the-token", "git", "add", "https://code.example/acme/site.git").Want(1, "nothing was stored", "401")
	if got := w.Run("secret", "list").Stdout; strings.Contains(got, "token") {
		t.Fatal(got)
	}
	w.Pipe(token+"\n", "git", "add", "git@code.example:acme/site.git", "--path", "/acme").Want(0, "push with your approval")
	w.Pipe(token, "git", "add", "https://other.example/a/b", "--name", "code-example").Want(1, "and so would this token")
	w.Run("exec", "git clone -q ssh://git@code.example/acme/site.git").Want(0)
	w.Run("exec", "git clone -q https://code.example/else/site.git else").Want(128, "web.secrets.code-example.paths")
	if stored := string(must(os.ReadFile(w.State + "/config.toml"))); strings.Contains(stored, token) || w.Read("site/README") != "hello\n" {
		t.Fatal(stored)
	}
}

func TestASkillIsIncompleteUntilItsVariableIsBound(t *testing.T) {
	testenv.Program(t, "curl")
	w := newWorld(t, "auto")
	harness.WriteFile(t, w.Home+"/todo/SKILL.md", "---\nname: todo\ndescription: Use for: tasks\nmetadata: {openclaw: {requires: {env: [TODO_KEY]}}}\n---\n", 0o644)
	harness.WriteFile(t, w.Home+"/todo/list.sh", `curl -sS -H "Authorization: Bearer $TODO_KEY" https://api.example/`, 0o644)
	model := w.withModel(
		modeltest.Calls(modeltest.Call("skill_read", `{"name":"todo"}`)), modeltest.Text("Not yet."),
		modeltest.Calls(modeltest.Call("shell", `{"command":"sh skill:todo/list.sh"}`)), modeltest.Text("Done."))
	const fix = "baihu secret bind todo_key --env TODO_KEY --host HOST"
	w.Run("skills", "install", "./todo").Want(0, fix)
	w.Run("skills", "list").Want(0, "incomplete", fix)
	w.Run("agent", "-m", "List them.").Want(0)
	harness.WantText(t, string(model.Requests()[1].Body), fix)

	w.Pipe(token, strings.Fields(strings.Replace(fix, "HOST", "api.example", 1))[1:]...).Want(0)
	w.Run("skills", "list").Want(0, " ok ", "Use for: tasks")
	w.Run("agent", "-m", "List them.").Want(0)
	sent := string(model.Requests()[3].Body)
	if harness.WantText(t, sent, "signed", "also in the variable TODO_KEY"); strings.Contains(sent, token) {
		t.Error("the model was sent the key")
	}
}

// Event loops such as Netty's set a socket up, and wait on it, before they connect it.
func TestASocketKeepsItsOptionsWhenItConnects(t *testing.T) {
	testenv.Program(t, "python3")
	self, _ := unix.PidfdOpen(os.Getpid(), 0)
	defer unix.Close(self)
	copied, err := unix.PidfdGetfd(self, self, 0)
	if err != nil {
		t.Skipf("needs pidfd_getfd: %v", err)
	}
	unix.Close(copied)
	eachTier(t, func(_ *testing.T, w *world) {
		w.Write("connect.py", `import select, socket
s, waiting = socket.socket(), select.epoll()
s.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
waiting.register(s, select.EPOLLOUT)
s.connect(("other.example", 443))
print("kept", s.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE), len(waiting.poll(5)))
`)
		w.Run("exec", "python3 connect.py").Want(0, "kept 1 1")
	})
}
