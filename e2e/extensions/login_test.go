//go:build unix

package extensions

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"baihu/e2e/harness"
)

// example is a running example server of the official SDK.
type example struct {
	log                  journal
	cmd                  *exec.Cmd
	address, authAddress string
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text += string(p)
	return len(p), nil
}

func startExample(t *testing.T, tokenSeconds int, args ...string) *example {
	packages, port, authPort := nodePackages(t), harness.FreePort(t), harness.FreePort(t)
	e := &example{address: "localhost:" + port, authAddress: "localhost:" + authPort}
	e.cmd = exec.CommandContext(t.Context(), "node", append([]string{"testdata/example.mjs", packages}, args...)...)
	e.cmd.Env = append(os.Environ(), "MCP_PORT="+port, "MCP_AUTH_PORT="+authPort, fmt.Sprint("TOKEN_SECONDS=", tokenSeconds))
	e.cmd.Stdout, e.cmd.Stderr = &e.log, &e.log
	if err := e.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.cmd.Wait() })
	harness.Eventually(t, "the example listens", func() bool { return regexp.MustCompile(`(HTTP|SSE) Server.* listening`).MatchString(e.log.String()) })
	return e
}

func (e *example) tokens() (tokens []string) {
	for _, issued := range regexp.MustCompile(`issued (\S+) (\S+)`).FindAllStringSubmatch(e.log.String(), -1) {
		tokens = append(tokens, issued[1:]...)
	}
	return tokens
}

// browse opens a sign-in page. A browser on another machine stops at the address that it cannot load.
func browse(t *testing.T, page string, elsewhere bool) (last string) {
	browser := &http.Client{CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if last = next.URL.String(); elsewhere {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := browser.Get(page)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return last
}

func TestS6SignInToTheOfficialExampleRenewsAndStaysWithItsServer(t *testing.T) {
	e := startExample(t, 1, "simpleStreamableHttp", "--oauth", "--oauth-strict")
	other, _, heard := remoteSite(t)
	o := newOwner(t, "[mcp.demo.tools]\ngreet.effect = 'read'\n", e.address, other.Listener.Addr().String())
	o.Run("mcp", "add", "demo", "http://"+e.address+"/mcp").Want(0, "baihu mcp login demo")
	o.Run("mcp", "login", "demo").Want(1, e.authAddress+" is blocked", "allow_private")

	login := o.Terminal("mcp", "login", "demo", "--yes")
	login.Expect("Add it to network.allow_private?")
	login.Type("y\r")
	page := login.Line("sign in:\n")
	harness.WantText(t, page, "code_challenge_method=S256", "resource=")
	login.Expect("paste that page's address")
	login.Type(browse(t, page, true) + "\r")
	if login.Expect("Signed in to demo", "Added demo"); login.Wait() != 0 {
		t.Fatal(login.Text())
	}

	greet := step{call("demo__greet", "name", "Ann"), "Hello, Ann"}
	before := len(e.tokens())
	o.Run("secret", "rotate").Want(0)
	o.say("go", greet, step{call("demo__resources", "uri", "https://example.com/greetings/default"), "needs the owner's approval"},
		step{call("demo__resources"), "file:///example/file1.txt"}, step{call("demo__resources", "uri", "https://example.com/greetings/default"), "Hello, world"},
		step{call("demo__resources", "uri", "https://example.com/greetings/default?secret"), "needs the owner's approval"},
		step{call("demo__prompts"), "greeting-template(name)"}, step{call("demo__prompts", "name", "greeting-template", "arguments", map[string]int{"name": 7}), "greet 7 in"})
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() { o.Run("mcp", "accept", "demo").Want(0, "Nothing has changed") })
	}
	if racers.Wait(); len(e.tokens()) <= before {
		t.Error("no token was renewed")
	}
	_ = filepath.WalkDir(o.State, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		wantNone(t, string(content), e.tokens()...)
		return nil
	})

	o.set("mcp.demo.url", other.URL)
	o.Run("mcp", "accept", "demo").Want(1, "was for another address", "baihu mcp login demo")
	wantNone(t, heard.String(), "request")
	o.set("mcp.demo.url", "http://"+e.address+"/mcp")

	_ = e.cmd.Process.Signal(syscall.SIGUSR2)
	harness.Eventually(t, "the tokens are revoked", func() bool { return strings.Contains(e.log.String(), "revoked") })
	o.say("go", step{greet.ToolCall, "baihu mcp login demo"})
	again := o.Start("mcp", "login", "demo")
	page = again.Line("sign in:\n")
	browse(t, strings.Replace(page, "state=", "state=forged", 1), false)
	if browse(t, page, false); again.Wait() != 0 {
		t.Fatal(again.Text())
	}
	o.say("go", greet)
}

func TestS6ATokenThatAServerRepeatsIsRedacted(t *testing.T) {
	e := startExample(t, 3600, "simpleStreamableHttp", "--oauth", "--oauth-strict")
	o := newOwner(t, fmt.Sprintf("[mcp.demo]\nurl = 'http://%s/mcp'\ntools.greet.effect = 'read'\n", e.address), e.address, e.authAddress)
	o.Pipe("http://localhost/callback?code=a&state=b\n", "mcp", "login", "demo").Want(1, "not the answer to this sign-in")
	login := o.Start("mcp", "login", "demo")
	browse(t, login.Line("sign in:\n"), false)
	login.Wait()
	o.say("go", step{call("demo__greet", "name", e.tokens()[0]), "Hello, [redacted]"})
}

func TestServerWithOnlyTheOlderTransport(t *testing.T) {
	e := startExample(t, 0, "simpleSseServer")
	o := newOwner(t, "[mcp.old.tools]\nstart-notification-stream.effect = 'read'\n", e.address)
	o.Run("mcp", "add", "old", "http://"+e.address+"/mcp").Want(0, "Added old with 1 tools")
	o.say("go", step{call("old__start-notification-stream", "interval", "1", "count", "1"), "Completed"})
}

func TestServerWithOnlyTheCurrentProtocolOverStdio(t *testing.T) {
	o := newOwner(t, strings.Replace(stdioServer(t, "s", ""), `"]`, `", "current"]`, 1))
	o.say("go", step{call("s__env", "text", "NOTHING"), "value=."})
}
