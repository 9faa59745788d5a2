//go:build linux

package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/modeltest"
	"baihu/internal/testenv"
)

// internet is an upstream proxy that answers for every public host itself.
type internet struct {
	setting  string
	requests atomic.Int32
}

func newInternet(t *testing.T) *internet {
	greet := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "hello from ", r.Host) })
	secure, i := httptest.NewTLSServer(greet), &internet{}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.requests.Add(1); r.Method != http.MethodConnect {
			greet(w, r)
			return
		}
		client, _, err := http.NewResponseController(w).Hijack()
		check(err)
		defer client.Close()
		server := must(net.Dial("tcp", secure.Listener.Addr().String()))
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(secure.Close)
	t.Cleanup(proxy.Close)
	i.setting = fmt.Sprintf("[network]\nproxy = %q\n", proxy.URL)
	return i
}

func TestANewHostAsksWhileTheCommandWaits(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		web := newInternet(t)
		b.allow(web.setting)
		b.npmTest("actor get https://one.example/ http://one.example/")
		for _, step := range []struct{ key, want string }{{"n", "403 baihu: refused"}, {"o", "200 hello from one.example"}, {"a", "200 hello"}} {
			p, before := b.Terminal("exec", "npm test"), web.requests.Load()
			p.Expect("npm wants to reach one.example", "[o]nce, [a]lways, [N]o: ")
			if web.requests.Load() != before {
				t.Error("a request left before the answer")
			}
			p.Type(step.key + "\r")
			p.Expect(step.want)
			if p.Wait(); step.key == "n" && web.requests.Load() != 0 || strings.Count(p.Text(), "Approve?") != 1 {
				t.Errorf("%d requests left:\n%s", web.requests.Load(), p.Text())
			}
		}
		if got := b.exec("npm test").Want(0).Stdout; strings.Count(got, "200 hello from one.example") != 2 {
			t.Errorf("the grant did not last:\n%s", got)
		}
		b.exec("actor get http://one.example/").Want(0, "403", "nobody is here")
	})
}

func TestAQuestionOutlastsTheRequestThatRaisedIt(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.allow(newInternet(t).setting)
		b.Write("get.sh", "while GIVE_UP=300ms actor get http://one.example/ | grep -q failed; do echo >>gave-up; done; actor get http://one.example/")
		p := b.Terminal("exec", "sh get.sh")
		p.Expect("[N]o: ")
		harness.Eventually(t, "the client has retried", func() bool { return len(b.Read("gave-up")) >= 2 })
		if strings.Count(p.Text(), "Approve?") != 1 {
			t.Fatal(p.Text())
		}
		p.Type("o\r")
		p.Expect("200 hello")
	})
}

func TestARefusedHostReachesTheModelByName(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		web := newInternet(t)
		model := modeltest.Start(t, modeltest.Calls(modeltest.Call("shell", `{"command":"actor get https://one.example/"}`)), modeltest.Text("Done."))
		settings := strings.Replace(model.TOML(modeltest.OpenAI), "[network]\n", web.setting, 1)
		b.Configure(settings + "\n[autonomy]\nlevel = 'full'\nallowed_commands = ['actor']\n")
		// There is a terminal, and still the level full does not ask.
		if p := b.Terminal("agent", "-m", "Fetch it."); p.Wait() != 0 || web.requests.Load() != 0 {
			t.Fatal(p.Text())
		}
		harness.WantText(t, string(model.Requests()[1].Body), "the connection to one.example:443 was not made", "network.allowed_hosts")
	})
}

func TestN3APrivateAddressNeedsBothLists(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		testenv.Program(t, "python3")
		var requests atomic.Int32
		server := b.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		// Once directly, and once by way of the proxy.
		b.Write("get.py", fmt.Sprintf(`import http.client, os
for address, url in ((%q, "/"), (os.environ["http_proxy"][7:], %q)):
    try:
        c = http.client.HTTPConnection(address); c.request("GET", url); print(c.getresponse().status)
    except OSError:
        print("failed")
`, server.Listener.Addr(), server.URL))
		b.exec("python3 get.py").Want(0, "200\n200\n")
		for _, list := range []string{"allow_private", "allowed_hosts"} {
			b.allow(fmt.Sprintf("[network]\n%s = [%q]\n", list, server.Listener.Addr()))
			b.exec("python3 get.py").Want(0, "failed\n403\n", "allow_private")
		}
		if requests.Load() != 2 {
			t.Errorf("%d requests arrived", requests.Load())
		}
	})
}
