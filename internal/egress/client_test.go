package egress

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/secret"
)

func get(d *Dialer, url string) (int, string, error) { return send(d, http.MethodGet, url, nil) }

func send(d *Dialer, method, url string, body io.Reader) (int, string, error) {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return 0, "", err
	}
	request.Header = http.Header{"Authorization": {"KEY"}, "X-Anything": {"KEY"}, "lower-case": {"KEY"}, "Accept": {"text/plain"}}
	response, err := d.Client().Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	return response.StatusCode, string(got), err
}

// mirror redirects to ?to=, or else describes the request.
func mirror(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		return
	}
	if r.URL.Path == "/loop" {
		http.Redirect(w, r, "/loop", http.StatusFound)
		return
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s host=%s uri=%s %v body=%s", r.Proto, r.Host, r.RequestURI, r.Header, body)
}

// serveTLS has a certificate for example.com.
func serveTLS(t *testing.T, handler http.HandlerFunc, http2 bool) (string, *x509.CertPool) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = http2
	server.Config.ErrorLog = quietLog()
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return server.Listener.Addr().String(), roots
}

func TestN2CredentialsStayWithTheirOrigin(t *testing.T) {
	plain := serveHTTP(t, mirror)
	secure, roots := serveTLS(t, mirror, true)
	d := (&world{servers: map[string]string{
		"a.test:80": plain, "a.test:81": plain, "sub.a.test:80": plain, "example.com:80": plain, "example.com:443": secure,
	}}).dialer(t, config.Network{})
	d.roots = roots
	for url, sameOrigin := range map[string]bool{
		"http://a.test/?to=/x":                                   true,
		"http://a.test/?to=http://a.test:80/":                    true,
		"http://a.test/?to=http://a.test:81/":                    false,
		"http://a.test/?to=http://sub.a.test/":                   false,
		"http://a.test/?to=http://a.test:81/?to=/x":              false,
		"http://a.test/?to=http://sub.a.test/?to=http://a.test/": false,
		"https://example.com/?to=http://example.com/":            false,
	} {
		_, seen, err := get(d, url)
		if err != nil || strings.Contains(seen, "KEY") != sameOrigin || strings.Contains(seen, "Referer") || !strings.Contains(seen, "text/plain") {
			t.Errorf("GET %s: %s, %v", url, seen, err)
		}
		_, seen, err = send(d, http.MethodPost, url, strings.NewReader("prompt"))
		refused, _ := errors.AsType[*RedirectError](err)
		if strings.Contains(seen, "body=prompt") != sameOrigin || !sameOrigin && (refused == nil || !refused.Permanent()) {
			t.Errorf("POST %s: %s, %v", url, seen, err)
		}
	}
	if _, seen, err := get(d, "https://example.com/"); !strings.HasPrefix(seen, "HTTP/2") {
		t.Errorf("no HTTP/2: %s, %v", seen, err)
	}
}

func TestN1EveryRedirectIsChecked(t *testing.T) {
	w := &world{dns: map[string]string{"inner.test": "10.0.0.1"}, servers: map[string]string{"a.test:80": serveHTTP(t, mirror)}}
	d := w.dialer(t, config.Network{})
	for _, to := range []string{"http://169.254.169.254/", "http://inner.test/", "http://[::1]/", "file:///x", "/loop"} {
		_, _, err := get(d, "http://a.test/?to="+to)
		var permanent interface{ Permanent() bool }
		if !errors.As(err, &permanent) {
			t.Errorf("%s: %v", to, err)
		}
	}
}

func TestPoolKeepsManyConnections(t *testing.T) {
	const conversations = 100 // Two descriptors each, under the 256 that macOS allows.
	var arrived sync.WaitGroup
	w := &world{servers: map[string]string{"a.test:80": serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, "ok")
	})}}
	d := w.dialer(t, config.Network{})
	for range 2 {
		arrived.Add(conversations)
		var all sync.WaitGroup
		for range conversations {
			all.Go(func() {
				if _, _, err := get(d, "http://a.test/"); err != nil {
					t.Error(err)
					arrived.Done()
				}
			})
		}
		all.Wait()
	}
	if dials := len(w.lookups()); dials != conversations {
		t.Errorf("%d dials for %d conversations", dials, conversations)
	}
}

func TestEnvironmentProxyIsIgnored(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test:1")
	w := &world{servers: map[string]string{"a.test:80": serveHTTP(t, mirror)}}
	d := w.dialer(t, config.Network{})
	// net/http reads the variable once per process, so the request alone may prove nothing.
	if _, _, err := get(d, "http://a.test/"); err != nil || d.pool.dialled.Proxy != nil {
		t.Errorf("%v after dialling %v", err, w.lookups())
	}
}

func httpProxy(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==":
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect:
		mirror(w, r)
	case r.Host == "a.test:22":
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nhello ")
		got, _ := io.ReadAll(conn)
		_, _ = conn.Write(got)
	}
}

func socksProxy(conn net.Conn) {
	for _, step := range [][2]string{
		{"\x05\x02\x00\x02", "\x05\x02"},
		{"\x01\x02me\x07hunter2", "\x01\x00"},
		{"\x05\x01\x00\x03\x06a.test\x00\x16", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
	} {
		got := make([]byte, len(step[0]))
		if _, _ = io.ReadFull(conn, got); string(got) != step[0] {
			return
		}
		_, _ = io.WriteString(conn, step[1])
	}
	greetThenEcho(conn)
}

func TestUpstreamProxy(t *testing.T) {
	secure, roots := serveTLS(t, httpProxy, false)
	for scheme, server := range map[string]string{"http": serveHTTP(t, httpProxy), "https": secure, "socks5": serveTCP(t, socksProxy)} {
		t.Run(scheme, func(t *testing.T) {
			w := &world{
				dns:     map[string]string{"example.com": "10.0.0.1"},
				servers: map[string]string{"example.com:3128": server, "nas.lan:80": serveHTTP(t, mirror)},
			}
			through := func(password string) *Dialer {
				d := w.dialer(t, config.Network{AllowPrivate: []string{"nas.lan:80"}, Proxy: secret.New(scheme + "://me:" + password + "@example.com:3128")})
				d.roots = roots
				return d
			}
			d := through("hunter2")
			conn, err := d.DialContext(t.Context(), "tcp", "a.test:22")
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
			wantEcho(t, conn)
			if _, seen, err := get(d, "http://a.test/x"); scheme != "socks5" && !strings.Contains(seen, "uri=http://a.test/x") {
				t.Errorf("plain HTTP: %s, %v", seen, err)
			}
			for _, url := range []string{"http://127.0.0.1/", "https://localhost/", "http://0x7f.1/", "http://metadata.google.internal/"} {
				if _, _, err := get(d, url); kindOf(err) == public {
					t.Errorf("%s: %v", url, err)
				}
			}
			if _, err := through("hunter3").DialContext(t.Context(), "tcp", "a.test:22"); err == nil || strings.Contains(err.Error(), "hunter") {
				t.Errorf("wrong password: %v", err)
			}
			if looked := slices.Compact(w.lookups()); len(looked) != 1 {
				t.Errorf("resolved more than the proxy: %v", looked)
			}
			if _, seen, err := get(d, "http://nas.lan/x"); !strings.Contains(seen, "uri=/x") {
				t.Errorf("exempt address: %s, %v", seen, err)
			}
		})
	}
}

func TestS6BadProxyURLDoesNotShowItsPassword(t *testing.T) {
	for _, raw := range []string{"me:hunter2@p:1", "ftp://me:hunter2@p", "http://me:hunter2%@p", "http://me:hunter2/@p", "http://me:12/hunter2@p", "http://me:hunter2@"} {
		_, err := New(config.Network{Proxy: secret.New(raw)})
		if err == nil || strings.Contains(err.Error()+hint.Of(err), "hunter2") {
			t.Errorf("%s: %v", raw, err)
		}
	}
}
