//go:build linux

// Package keys tests guarantee S7 through the built binary, with real clients. Every host is a server of the
// test's own, behind an upstream proxy of its own or in a network namespace of its own.
package keys

import (
	"compress/gzip"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/authority"
	"baihu/internal/config"
	"baihu/internal/keyring"
	"baihu/internal/modeltest"
	"baihu/internal/secret"
	"baihu/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

const token = "tok-4f9Qz/Lm+27XbWc81kRv"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is an owner, and an internet in which code.example and api.example demand the token.
type world struct {
	*harness.Owner
	tier, repositories, rootsFile string
	// issue makes the certificates that the owner's machine trusts.
	issue         func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	secure, proxy *httptest.Server

	mu   sync.Mutex
	seen []string
}

// newIssuer borrows a keyring of its own as a certificate authority.
func newIssuer() (*keyring.Ring, []byte) {
	ring := keyring.New(map[string]*config.WebSecret{"x": {Token: secret.New("x"), Hosts: []string{"x"}, Commands: true}})
	return ring, must(ring.Kit(authority.Authority{})).Authority
}

func newWorld(t testing.TB, tier string) *world {
	w := &world{Owner: harness.NewOwner(t), tier: tier, repositories: t.TempDir()}
	trusted, root := newIssuer()
	stranger, _ := newIssuer()
	w.issue = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		switch hello.ServerName {
		case "forged.example":
			return stranger.Certificate(hello.ServerName)
		case "":
			return trusted.Certificate("127.0.0.1")
		}
		return trusted.Certificate(hello.ServerName)
	}
	w.rootsFile = filepath.Join(t.TempDir(), "roots.pem")
	harness.WriteFile(t, w.rootsFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})), 0o644)
	w.Env = append(w.Env, "SSL_CERT_FILE="+w.rootsFile)
	w.secure = httptest.NewUnstartedServer(http.HandlerFunc(w.serve))
	w.secure.Config.ErrorLog, w.secure.Listener = log.New(io.Discard, "", 0), tls.NewListener(w.secure.Listener, &tls.Config{GetCertificate: w.issue})
	w.secure.Start()
	w.proxy = httptest.NewServer(http.HandlerFunc(w.relay))
	t.Cleanup(w.secure.Close)
	t.Cleanup(w.proxy.Close)
	w.configure("", "")
	if got := w.Run("exec", "cat /dev/null"); strings.Contains(got.Stderr, "no kernel sandbox") {
		t.Skipf("needs the %s tier: %s", tier, got.Stderr)
	}
	return w
}

func eachTier(t *testing.T, test func(*testing.T, *world)) {
	for _, tier := range []string{"namespaces", "landlock"} {
		t.Run(tier, func(t *testing.T) { test(t, newWorld(t, tier)) })
	}
}

// configure takes more settings for [autonomy] and for the secret.
func (w *world) configure(autonomy, key string) {
	w.Configure(fmt.Sprintf(`[sandbox]
tier = %q
[autonomy]
allowed_commands = ["git", "npm", "curl", "python3", "node", "go", "java", "sh", "cat", "grep"]
%s
[network]
proxy = %q
allowed_hosts = ["code.example", "api.example", "other.example", "forged.example", %[4]q]
allow_private = [%[4]q]
[web.secrets.work]
token = %q
hosts = ["code.example", "api.example", "forged.example", %[4]q]
commands = true
env = "WORK_TOKEN"
%[6]s
`, w.tier, autonomy, w.proxy.URL, w.secure.Listener.Addr(), token, key))
}

// withModel replaces the configuration by one with a scripted model, and no secret or host.
func (w *world) withModel(replies ...modeltest.Reply) *modeltest.Server {
	model := modeltest.Start(w.T, replies...)
	w.Configure(strings.Replace(model.TOML(modeltest.OpenAI), "[network]\n", "[network]\nproxy = '"+w.proxy.URL+"'\n", 1) + "\n[autonomy]\nallowed_commands = ['sh', 'bash']\n")
	return model
}

func (w *world) relay(rw http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		w.serve(rw, r)
		return
	}
	client, _, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	server := must(net.Dial("tcp", w.secure.Listener.Addr().String()))
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, client); server.Close() }()
	_, _ = io.Copy(client, server)
}

// requests returns all that the hosts were sent since it was last called, but for the bodies.
func (w *world) requests() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := strings.Join(w.seen, "\n")
	w.seen = nil
	return all
}

func (w *world) serve(rw http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	said := fmt.Sprint(r.Method, " ", r.Host, r.URL.RequestURI(), " ", r.Header, user, password, r.URL.Query())
	w.mu.Lock()
	w.seen = append(w.seen, said)
	w.mu.Unlock()
	switch {
	case r.Host == "other.example":
		fmt.Fprint(rw, "another host")
	case !strings.Contains(said, token):
		rw.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		rw.WriteHeader(http.StatusUnauthorized)
	case strings.Contains(r.URL.Path, "/info/refs"), strings.HasSuffix(r.URL.Path, "-pack"):
		w.serveGit(rw, r)
	case r.URL.Path == "/away":
		http.Redirect(rw, r, "https://other.example/?"+r.URL.RawQuery, http.StatusFound)
	case r.URL.Path == "/acme/moved":
		http.Redirect(rw, r, r.URL.Query().Get("to"), http.StatusFound)
	case r.URL.Path == "/echo":
		rw.Header().Set("X-Echo", said)
		rw.WriteHeader(http.StatusEarlyHints)
		rw.Header().Set("Trailer", "X-Late")
		rw.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(rw)
		fmt.Fprint(packed, "echo: ", said)
		packed.Close()
		rw.Header().Set("X-Late", said)
	default:
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(rw, `{"signed":"in","body":%.100q}`, body)
	}
}

func (w *world) serveGit(rw http.ResponseWriter, r *http.Request) {
	repository, rest, _ := strings.Cut(r.URL.Path, ".git/")
	service, kind, args := rest, "result", []string{"--stateless-rpc"}
	if rest == "info/refs" {
		service, kind, args = r.URL.Query().Get("service"), "advertisement", append(args, "--advertise-refs")
	}
	rw.Header().Set("Content-Type", "application/x-"+service+"-"+kind)
	if kind == "advertisement" {
		fmt.Fprintf(rw, "%04x# service=%s\n0000", len(service)+15, service)
	}
	git := exec.CommandContext(r.Context(), "git", append(append([]string{strings.TrimPrefix(service, "git-")}, args...), filepath.Join(w.repositories, repository+".git"))...)
	git.Env, git.Stdin, git.Stdout = append(slices.Clip(w.Env), "GIT_PROTOCOL="+r.Header.Get("Git-Protocol")), r.Body, rw
	if r.Header.Get("Content-Encoding") == "gzip" {
		git.Stdin = must(gzip.NewReader(r.Body))
	}
	_ = http.NewResponseController(rw).EnableFullDuplex()
	_ = git.Run() // The client reports what went wrong.
}

// outside runs a script as the owner, without baihu.
func (w *world) outside(dir, script string) string {
	w.T.Helper()
	testenv.Program(w.T, "git")
	sh := exec.Command("sh", "-ec", script)
	sh.Dir, sh.Env = dir, append(slices.Clip(w.Env), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	output, err := sh.CombinedOutput()
	if err != nil {
		w.T.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// host makes a repository on code.example, with what fill puts in it.
func (w *world) host(name, fill string) {
	w.outside(w.repositories, fmt.Sprintf("git init -qb main seed; cd seed; echo hello >README; %s; git add .; git commit -qm one; git clone -q --bare . ../%s.git; rm -rf ../seed", fill, name))
}

// script runs shell code in the sandbox, with nobody to approve.
func (w *world) script(code string) harness.Result {
	w.T.Helper()
	w.Write("run.sh", code)
	return w.Run("exec", "sh run.sh")
}

func (w *world) curl(args string) harness.Result {
	w.T.Helper()
	testenv.Program(w.T, "curl")
	return w.script("curl -sS " + args + " || true")
}
