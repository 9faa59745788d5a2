package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/testenv"
)

func serveOnce(t *testing.T, serve func(net.Conn) error) (net.Conn, chan error) {
	done := make(chan error, 1)
	client, err := net.Dial("tcp", serveTCP(t, func(conn net.Conn) { done <- serve(conn) }))
	if err != nil {
		t.Fatal(err)
	}
	_ = client.SetDeadline(time.Now().Add(10 * time.Second))
	t.Cleanup(func() { client.Close() })
	return client, done
}

func wait(t *testing.T, done chan error) error {
	t.Helper()
	select {
	case err := <-done:
		return err
	case <-time.After(10 * time.Second):
		t.Fatal("still serving")
		return nil
	}
}

func allButEvil(_ context.Context, hostport string) error {
	if strings.HasPrefix(hostport, "evil.test:") {
		return hint.With(errors.New("not allowed"), "ask the owner")
	}
	return nil
}

func startProxy(t *testing.T, w *world) (net.Conn, chan error) {
	d := w.dialer(t, config.Network{})
	return serveOnce(t, func(conn net.Conn) error { return d.ServeProxy(t.Context(), conn, allButEvil, nil) })
}

func exchange(t *testing.T, conn net.Conn, request string) (int, string) {
	t.Helper()
	_, _ = io.WriteString(conn, request)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func openTunnel(t *testing.T, conn net.Conn, hostport, early string) {
	t.Helper()
	const want = "HTTP/1.1 200 Connection established\r\n\r\n"
	_, _ = io.WriteString(conn, "CONNECT "+hostport+" HTTP/1.1\r\nHost: x\r\n\r\n"+early)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); string(got) != want {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestProxyPermitsEachRequestOfAConnection(t *testing.T) {
	w := &world{servers: map[string]string{"a.test:80": serveHTTP(t, mirror)}}
	conn, done := startProxy(t, w)
	_, seen := exchange(t, conn, "POST http://a.test/%2F?a;b HTTP/1.1\r\nHost: evil.test\r\nConnection: X-Hop, Upgrade\r\nX-Hop: 1\r\n"+
		"Upgrade: h2c\r\nProxy-Authorization: x\r\nX-Kept: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n")
	if want := "HTTP/1.1 host=a.test uri=/%2F?a;b map[X-Kept:[1]] body=abc"; seen != want {
		t.Errorf("got %s, want %s", seen, want)
	}
	if status, _ := exchange(t, conn, "GET http://a.test/loop HTTP/1.1\r\nHost: a.test\r\n\r\n"); status != http.StatusFound {
		t.Errorf("redirect: %d", status)
	}
	status, body := exchange(t, conn, "GET http://EVIL.test./ HTTP/1.1\r\nHost: a.test\r\n\r\n")
	if status != http.StatusForbidden || body != "baihu: not allowed\nhint: ask the owner\n" {
		t.Errorf("got %d %q", status, body)
	}
	if refused, _ := errors.AsType[*RefusedError](wait(t, done)); refused == nil || refused.HostPort != "evil.test:80" {
		t.Errorf("reported %v", refused)
	}
	if looked := w.lookups(); !slices.Equal(looked, []string{"a.test:80"}) {
		t.Errorf("looked up %v", looked)
	}
}

var badRequests = map[string]int{
	"CONNECT evil.test:443 HTTP/1.1":   http.StatusForbidden,
	"CONNECT 127.0.0.1:22 HTTP/1.1":    http.StatusForbidden,
	"CONNECT inner.test:443 HTTP/1.1":  http.StatusForbidden,
	"GET http://inner.test/ HTTP/1.1":  http.StatusForbidden,
	"GET http://a@evil.test/ HTTP/1.1": http.StatusForbidden,
	"CONNECT a.test HTTP/1.1":          http.StatusBadRequest,
	"CONNECT a$b.test:1 HTTP/1.1":      http.StatusBadRequest,
	"GET / HTTP/1.1":                   http.StatusBadRequest,
	"GET ftp://a.test/ HTTP/1.1":       http.StatusBadRequest,
	"TRACE http://a.test/ HTTP/1.1":    http.StatusMethodNotAllowed,
	"CONNECT nobody.test:443 HTTP/1.1": http.StatusBadGateway,
	"GET http://nobody.test/ HTTP/1.1": http.StatusBadGateway,
}

func TestProxyAnswersBadRequests(t *testing.T) {
	for line, want := range badRequests {
		conn, done := startProxy(t, &world{dns: map[string]string{"inner.test": "10.0.0.1"}})
		status, body := exchange(t, conn, line+"\r\nHost: a.test\r\n\r\n")
		if err := wait(t, done); status != want || (err != nil) != (want == http.StatusForbidden) {
			t.Errorf("%s: %d %q, reported %v", line, status, body, err)
		}
	}
	conn, _ := startProxy(t, &world{})
	huge := "GET http://a.test/ HTTP/1.1\r\nHost: a\r\nX: " + strings.Repeat("x", maxHeaderBytes+8192) + "\r\n\r\n"
	if status, _ := exchange(t, conn, huge); status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("huge header: %d", status)
	}
}

func TestTunnelLetsTheServerSpeakFirst(t *testing.T) {
	conn, done := startProxy(t, &world{servers: map[string]string{"a.test:25": serveTCP(t, greetThenEcho)}})
	openTunnel(t, conn, "a.test:25", "")
	wantEcho(t, conn)
	if err := wait(t, done); err != nil {
		t.Error(err)
	}
}

func clientHello(name string) string {
	near, far := net.Pipe()
	defer far.Close()
	go func() { _ = tls.Client(near, &tls.Config{ServerName: name}).Handshake() }()
	record := make([]byte, 16<<10)
	n, _ := far.Read(record)
	return string(record[:n])
}

func TestTunnelRefusesAnotherServerName(t *testing.T) {
	fragmented := func(hello string) (records string) {
		for piece := range slices.Chunk([]byte(hello[5:]), 7) {
			records += hello[:3] + string([]byte{0, byte(len(piece))}) + string(piece)
		}
		return records
	}
	good, evil := clientHello("A.test"), clientHello("evil.test")
	for name, c := range map[string]struct {
		sent   string
		passes bool
	}{
		"same name": {good, true}, "same name in fragments": {fragmented(good), true},
		"no name": {clientHello("192.0.2.1"), true}, "not TLS": {"\x16\x00\x00\x00\x00\x00", true},
		"other name": {evil, false}, "other name in fragments": {fragmented(evil), false},
		"after an alert": {"\x15\x03\x01\x00\x02\x01\x5a" + evil, false},
		"odd version":    {"\x16\x02" + evil[2:], false},
	} {
		received := make(chan []byte, 1)
		conn, done := startProxy(t, &world{servers: map[string]string{"a.test:443": serveTCP(t, func(conn net.Conn) {
			got, _ := io.ReadAll(conn)
			received <- got
		})}})
		openTunnel(t, conn, "a.test:443", c.sent)
		_ = closeWrite(conn)
		err, got := wait(t, done), <-received
		if c.passes && (err != nil || string(got) != c.sent) || !c.passes && (err == nil || len(got) > 0) {
			t.Errorf("%s: server got %d of %d bytes, reported %v", name, len(got), len(c.sent), err)
		}
	}
}

func TestProxyEndsWithItsContext(t *testing.T) {
	for _, request := range []string{"CONNECT a.test:80", "GET http://a.test/", "CONNECT waits.test:80"} {
		reached := make(chan struct{})
		d := (&world{servers: map[string]string{"a.test:80": serveTCP(t, func(conn net.Conn) {
			close(reached)
			_, _ = io.Copy(io.Discard, conn)
		})}}).dialer(t, config.Network{})
		ctx, cancel := context.WithCancel(t.Context())
		conn, done := serveOnce(t, func(conn net.Conn) error {
			return d.ServeProxy(ctx, conn, func(ctx context.Context, hostport string) error {
				if hostport == "waits.test:80" {
					close(reached)
					<-ctx.Done()
				}
				return ctx.Err()
			}, nil)
		})
		_, _ = io.WriteString(conn, request+" HTTP/1.1\r\nHost: a\r\n\r\n")
		<-reached
		cancel()
		_ = wait(t, done)
	}
}

func TestCurlThroughTheProxy(t *testing.T) {
	curl := testenv.Program(t, "curl")
	secure, _ := serveTLS(t, mirror, true)
	d := (&world{servers: map[string]string{"a.test:80": serveHTTP(t, mirror), "example.com:443": secure}}).dialer(t, config.Network{})
	proxy := serveTCP(t, func(conn net.Conn) { _ = d.ServeProxy(t.Context(), conn, allButEvil, nil) })
	upload := strings.Repeat("x", 2<<20)
	for _, url := range []string{"http://a.test/", "https://example.com/"} {
		cmd := exec.Command(curl, "-q", "-sSk", "--noproxy", "", "-x", "http://"+proxy, "-m", "20", "--expect100-timeout", "30", "-T", "-", url)
		cmd.Stdin = strings.NewReader(upload)
		if out, err := cmd.CombinedOutput(); !strings.HasSuffix(string(out), "body="+upload) {
			t.Errorf("%s: %.200s, %v", url, out, err)
		}
	}
}

// scriptedConn plays a client that sends fixed bytes and hangs up.
type scriptedConn struct {
	net.Conn
	script io.Reader
}

func (c scriptedConn) Read(p []byte) (int, error) { return c.script.Read(p) }
func (scriptedConn) Write(p []byte) (int, error)  { return len(p), nil }

func scripted(t *testing.T, script []byte) net.Conn {
	conn, _ := net.Pipe()
	t.Cleanup(func() { conn.Close() })
	return scriptedConn{conn, bytes.NewReader(script)}
}

func FuzzServeProxy(f *testing.F) {
	for line := range badRequests {
		f.Add([]byte(line + "\r\nHost: a.test\r\n\r\n"))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		w := &world{}
		var permitted sync.Map
		_ = w.dialer(t, config.Network{}).ServeProxy(t.Context(), scripted(t, script), func(ctx context.Context, hostport string) error {
			if to, err := parseEndpoint(hostport); err != nil || to.String() != hostport || strings.Trim(hostport, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]%") != "" {
				t.Errorf("asked about %q", hostport)
			}
			err := allButEvil(ctx, hostport)
			permitted.Store(hostport, err == nil)
			return err
		}, nil)
		for _, hostport := range w.lookups() {
			if ok, _ := permitted.Load(hostport); ok != true {
				t.Errorf("%q was dialled without permission", hostport)
			}
		}
	})
}

func FuzzScreenHello(f *testing.F) {
	f.Add([]byte(clientHello("a.test")))
	f.Add([]byte("SSH-2.0\r\n"))
	f.Fuzz(func(t *testing.T, script []byte) {
		if source, err := screenHello(scripted(t, script), endpoint{host: "a.test"}); err == nil {
			if got, _ := io.ReadAll(source); !bytes.Equal(got, script) {
				t.Errorf("passed on %q", got)
			}
		}
	})
}
