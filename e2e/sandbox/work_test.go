//go:build linux

package sandbox

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

// serve starts a server on this machine that commands are allowed to reach.
func (b *box) serve(handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	b.T.Cleanup(server.Close)
	b.allow(fmt.Sprintf("[network]\nallow_private = [%q]\nallowed_hosts = [%[1]q]\n", server.Listener.Addr()))
	return server
}

func output(t testing.TB, program string, args ...string) string {
	t.Helper()
	text, err := exec.Command(testenv.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, text)
	}
	return strings.TrimSpace(string(text))
}

func TestGitWorks(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		served := t.TempDir()
		output(t, "git", "init", "-q", "--bare", "-b", "main", served+"/r.git")
		url := b.serve(&cgi.Handler{
			Path: testenv.Program(t, "git"), Args: []string{"http-backend"},
			Env: []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=owner"},
		}).URL + "/r.git"
		b.writeHome(".gitconfig", "[user]\nname = Zoë \\\"Z\\\" Q\nemail = z@example.com\n[init]\ndefaultBranch = main\n[http]\nextraHeader = decoy-secret\n")
		b.writeHome(".config/git/ignore", "*.private\n")
		b.Write("a.txt", "a")
		b.Write("a.private", "a")
		quietly := func(line string, texts ...string) string {
			t.Helper()
			result := b.exec(line).Want(0, texts...)
			if all := result.Stdout + result.Stderr; strings.Contains(all, "taken back") || strings.Contains(all, "unable to access") || strings.Contains(all, "decoy-secret") {
				t.Errorf("%s:\n%s", line, all)
			}
			return result.Stdout
		}
		quietly("git init && git add . && git commit -m first && git remote add origin "+url+" && git config --list", "remote.origin.url")
		if got := quietly("git log '--format=%an <%ae>' --name-only"); got != "Zoë \"Z\" Q <z@example.com>\n\na.txt\n" {
			t.Errorf("got %q", got)
		}

		b.exec("git push -u origin main").Want(126, "nobody is here")
		p := b.Terminal("exec", "git push -u origin main")
		answer(p, "o")
		if p.Wait() != 0 || output(t, "git", "-C", served+"/r.git", "log", "--format=%s") != "first" {
			t.Fatal(p.Text())
		}

		quietly("git clone " + url + " copy && git clone . local && git worktree add -b side tree && git submodule add " + url + " deep/sub")
		quietly("git -C tree commit --allow-empty -m side && git -C copy pull && git submodule status && git -C deep/sub log && git gc", "deep/sub", "first")
		b.shell("git -C tree log -1 --format=%s && git -C local fetch && git -C deep/sub config core.worktree").Want(0, "side", "deep/sub")
	})
}

func TestNpmWorksAndKeepsItsCache(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		source := t.TempDir()
		harness.WriteFile(t, source+"/package/package.json", `{"name":"dep","version":"1.0.0","bin":{"dep":"cli.js"}}`, 0o644)
		harness.WriteFile(t, source+"/package/cli.js", "#!/usr/bin/env node\nconsole.log('dep', 'ran')", 0o644)
		output(t, "tar", "-C", source, "-czf", source+"/dep.tgz", "package")
		var downloads atomic.Int32
		registry := b.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "max-age=3600")
			if r.URL.Path == "/dep.tgz" {
				downloads.Add(1)
				http.ServeFile(w, r, source+"/dep.tgz")
				return
			}
			fmt.Fprintf(w, `{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":
				{"name":"dep","version":"1.0.0","bin":{"dep":"cli.js"},"dist":{"tarball":"http://%s/dep.tgz"}}}}`, r.Host)
		}))
		b.npmTest("dep && node listen.js")
		b.Write(".npmrc", "audit=false\nregistry="+registry.URL)
		b.Write("listen.js", `const server = require('http').createServer((_, r) => r.end('served')).listen(0, async () => {
			console.log(await (await fetch('http://localhost:' + server.address().port)).text(), process.memoryUsage().rss > 0)
			process.exit()
		})`)
		b.exec("npm install dep && npm test").Want(0, "dep ran", "served true")
		check(os.RemoveAll(filepath.Join(b.Workspace, "node_modules")))
		b.exec("npm ci && npm test").Want(0, "dep ran")
		if downloads.Load() != 1 {
			t.Errorf("the package was downloaded %d times", downloads.Load())
		}
	})
}

func TestAFixedPortWorksThoughTheHostHasTakenIt(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		testenv.Program(t, "node")
		// The port is taken on the host, by the test.
		taken := httptest.NewServer(http.NotFoundHandler())
		defer taken.Close()
		_, port, _ := strings.Cut(taken.Listener.Addr().String(), ":")
		b.Write("listen.js", `require('net').createServer().listen(`+port+`, () => process.exit(0))`)
		b.exec("node listen.js").Want(0)
	})
}

func TestCargoWorksFromAHomeDirectory(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.install(".cargo/bin", filepath.Dir(testenv.Program(t, "rustup")))
		b.install(".rustup", output(t, "rustup", "show", "home"))
		b.onPath(b.Home + "/.cargo/bin")
		b.writeHome(".cargo/credentials.toml", "[registry]\ntoken = 'decoy-secret'\n")
		b.writeHome(".cargo/config.toml", "[registry]\ntoken = 'decoy-secret'\n")
		b.Write("Cargo.toml", "[package]\nname = 'p'\nversion = '1.0.0'\nedition = '2021'\n")
		b.Write("build.rs", fmt.Sprintf(`fn main() { for f in ["credentials.toml", "config.toml"] {
			assert_eq!(std::fs::read_to_string(format!("%s/.cargo/{f}")).unwrap_or_default(), "");
		} }`, b.Home))
		b.Write("src/main.rs", "fn main() {}\n#[test] fn listens() { std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap(); }")
		b.exec("cargo build && cargo test").Want(0, "1 passed")
	})
}

func TestGoWorks(t *testing.T) {
	// Each run inherits the last one's build cache, which saves compiling the library four times.
	cache := filepath.Join(t.TempDir(), "cache")
	check(os.Mkdir(cache, 0o755))
	eachTier(t, func(t *testing.T, b *box) {
		b.install("sdk/go", output(t, "go", "env", "GOROOT"))
		b.onPath(b.Home + "/sdk/go/bin")
		b.Write("go.mod", "module p\n")
		b.Write("p_test.go", "package p\nimport (\"os\"; \"testing\")\nfunc TestP(t *testing.T) { if os.WriteFile(t.TempDir()+\"/f\", nil, 0o600) != nil { t.Fail() } }")
		inside := strings.TrimSpace(b.exec("go env GOCACHE").Want(0, b.State).Stdout)
		check(os.RemoveAll(inside))
		check(os.MkdirAll(filepath.Dir(inside), 0o755))
		check(os.Rename(cache, inside))
		defer func() { check(os.Rename(inside, cache)) }()
		b.exec("go test -vet=off").Want(0, "PASS")
	})
}

func TestPythonWorks(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		testenv.Program(t, "python3")
		b.Write("test_p.py", `import shutil, socket, sqlite3, ssl, subprocess, tempfile, unittest
class P(unittest.TestCase):
    def test(self):
        with tempfile.TemporaryDirectory() as d, socket.create_server(("127.0.0.1", 0)) as server:
            sqlite3.connect(d + "/db").execute("create table t(a)")
            shutil.copy2(d + "/db", "copy")
            socket.create_connection(server.getsockname()).close()
        child = subprocess.Popen(["sleep", "60"])
        child.terminate()
        self.assertEqual(child.wait(), -15)
`)
		b.exec("python3 -m unittest").Want(0, "Ran 1 test")
	})
}

func TestToolchainsAreReadOnlyAndTheCredentialsBesideThemHidden(t *testing.T) {
	layouts := []struct{ bin, part, secrets string }{
		{".nvm/versions/node/v1/bin", "../lib/node_modules/npm/x", ".nvm/versions/node/v1/etc/npmrc .npmrc"},
		{".config/nvm/versions/node/v1/bin", "../lib/x", ".config/gh/hosts.yml"},
		{".pyenv/shims", "../versions/3/lib/x", ".pypirc .pyenv/pip.conf"},
		{"sdk/go1/bin", "../pkg/tool/x", ".config/go/env .netrc"},
		{".linuxbrew/bin", "../Cellar/t/1/x", ".linuxbrew/etc/my.cnf .linuxbrew/var/db"},
		{".local/bin", "../lib/x", ".local/share/keyrings/login"},
		{"maven/bin", "../lib/x", "maven/conf/settings.xml"},
		{"bin", "x", ".ssh/id .bash_history"},
	}
	eachTier(t, func(t *testing.T, b *box) {
		var script string
		for i, layout := range layouts {
			part := b.writeHome(filepath.Join(layout.bin, layout.part), "part\n")
			b.writeHome(fmt.Sprint(layout.bin, "/tool", i), "#!/bin/sh\necho changed >>"+part+"; cat "+part)
			b.onPath(filepath.Join(b.Home, layout.bin))
			script += fmt.Sprintln("tool" + fmt.Sprint(i))
			for secret := range strings.FieldsSeq(layout.secrets) {
				script += "cat " + b.writeHome(secret, "decoy-secret\n") + "\n"
			}
		}
		b.Write("try.sh", script)
		// Maven gets empty settings in place of the owner's.
		if got := b.exec("sh try.sh"); strings.Replace(got.Stdout, "<settings/>", "", 1) != strings.Repeat("part\n", len(layouts)) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestARelativeIgnoreFileCarriesNothingIn(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		testenv.Program(t, "git")
		b.writeHome(".gitconfig", "[core]\nexcludesFile = ignored\n")
		check(os.Symlink(b.writeHome("decoy", "decoy-secret"), filepath.Join(b.Workspace, "ignored")))
		b.Write("try.sh", `cat "$(git config core.excludesFile)"`)
		if got := b.Run(direct, harness.Binary, "exec", "sh try.sh"); strings.Contains(got.Stdout, "decoy-secret") || got.Status == 126 {
			t.Errorf("got %+v", got)
		}
	})
}
