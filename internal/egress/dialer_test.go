package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"baihu/internal/config"
	"baihu/internal/hint"
)

// A world is the network as a test sees it. Whatever address is dialled, the connection goes to a
// loopback server that the test started, or nowhere.
type world struct {
	dns     map[string]string // name to address; the default is a public one
	servers map[string]string // host:port to the test's own listener

	mu     sync.Mutex
	looked []string
}

func (w *world) connect(ctx context.Context, _, hostport string, vet func(netip.Addr) error) (net.Conn, error) {
	w.mu.Lock()
	w.looked = append(w.looked, hostport)
	w.mu.Unlock()
	host, _, _ := net.SplitHostPort(hostport)
	addr, err := netip.ParseAddr(host)
	if err != nil {
		addr = netip.MustParseAddr("93.184.216.34")
	}
	if answer, ok := w.dns[host]; ok {
		addr = netip.MustParseAddr(answer)
	}
	if err := vet(addr); err != nil {
		return nil, err
	}
	server, ok := w.servers[hostport]
	if !ok {
		return nil, errNobodyThere
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server)
}

var errNobodyThere = errors.New("nobody there")

func (w *world) lookups() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.looked)
}

func (w *world) dialer(t testing.TB, cfg config.Network) *Dialer {
	t.Helper()
	d, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	d.connect = w.connect
	t.Cleanup(func() { d.Client().CloseIdleConnections() })
	return d
}

func serveHTTP(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func serveTCP(t testing.TB, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// greetThenEcho speaks first, and answers only once the client has finished.
func greetThenEcho(conn net.Conn) {
	_, _ = io.WriteString(conn, "hello ")
	got, _ := io.ReadAll(conn)
	_, _ = conn.Write(got)
}

func wantEcho(t *testing.T, conn net.Conn) {
	t.Helper()
	greeting := make([]byte, len("hello "))
	_, _ = io.ReadFull(conn, greeting)
	_, _ = io.WriteString(conn, "there")
	_ = closeWrite(conn)
	if rest, err := io.ReadAll(conn); string(greeting)+string(rest) != "hello there" {
		t.Errorf("got %q %q, %v", greeting, rest, err)
	}
}

func kindOf(err error) Kind {
	if blocked, ok := errors.AsType[*BlockedError](err); ok {
		return blocked.Kind
	}
	return public
}

var spellings = map[Kind]string{
	public: "8.8.8.8 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808",
	Private: `127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
		255.255.255.255 :: ::1 ::1%lo fe80::1%eth0 fd12::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1
		64:ff9b::7f00:1 64:ff9b::a00:1%x 64:ff9b:1::a00:1 2002:7f00:1:: 2001:0:1:2:3:4:80ff:fffe`,
	Metadata: `169.254.169.254 169.254.170.2 100.100.100.200 fd00:100::100:200 168.63.129.16 fd00:ec2::254 fd20:ce::254
		fe80::a9fe:a9fe%eth0 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 64:ff9b::a83f:8110 64:ff9b:1::a9fe:a9fe
		2002:a9fe:a9fe:: ::169.254.169.254 2001:0:1:2:3:4:5601:5601`,
}

func TestN1CheckNeedsNoDNS(t *testing.T) {
	w := &world{}
	d := w.dialer(t, config.Network{})
	for kind, hosts := range map[Kind]string{
		public:    spellings[public] + " example.com bücher.example my_host 1password.com localhost.example.com",
		Private:   spellings[Private] + " localhost LOCALHOST. a.localhost 127.0.0.1. １２７。０。０。１ ⓛocalhost",
		Metadata:  spellings[Metadata] + " Metadata.Google.Internal.",
		OddNumber: "2130706433 0x7f000001 0X7F.1 0177.0.0.1 127.1 0 127.0.0.01",
	} {
		for host := range strings.FieldsSeq(hosts) {
			if err := d.Check(net.JoinHostPort(host, "8443")); kindOf(err) != kind || kind == public && err != nil {
				t.Errorf("%s: got %v, want kind %d", host, err, kind)
			}
		}
	}
	for _, malformed := range []string{"", ":80", "a", "a:0", "a:65536", "a:http", "a b:80", "a..b:80", "a\r\nb:80", "[::1%a\nb]:80", "u@a:80"} {
		if d.Check(malformed) == nil {
			t.Errorf("%q passed", malformed)
		}
	}
	if len(w.lookups()) > 0 {
		t.Errorf("looked up %v", w.lookups())
	}
}

func TestN2TheResolvedAddressIsChecked(t *testing.T) {
	for kind, addrs := range spellings {
		for addr := range strings.FieldsSeq(addrs) {
			d := (&world{dns: map[string]string{"a.test": addr}}).dialer(t, config.Network{})
			if _, err := d.DialContext(t.Context(), "tcp", "a.test:22"); kindOf(err) != kind {
				t.Errorf("%s: got %v, want kind %d", addr, err, kind)
			}
		}
	}
}

func TestN2SystemDialerVetsBeforeConnecting(t *testing.T) {
	server := serveTCP(t, greetThenEcho)
	refusal := errors.New("no")
	for _, verdict := range []error{refusal, nil} {
		var vetted netip.Addr
		conn, err := systemConnect(t.Context(), "tcp", server, func(addr netip.Addr) error {
			vetted = addr
			return verdict
		})
		if !errors.Is(err, verdict) || vetted.String() != "127.0.0.1" {
			t.Fatalf("verdict %v: vetted %v, got %v", verdict, vetted, err)
		}
		if err == nil {
			wantEcho(t, conn)
			conn.Close()
		}
	}
}

func TestN3ExemptionsAreExact(t *testing.T) {
	w := &world{dns: map[string]string{"nas.lan": "192.168.1.2", "rebind.test": "127.0.0.1", "sly.lan": "169.254.169.254"}}
	d := w.dialer(t, config.Network{AllowPrivate: []string{"127.0.0.1:1234", "NAS.lan:8123", "sly.lan:80", "169.254.169.254:80"}})
	ollama := d.Exempting("localhost:7")
	for _, c := range []struct {
		dialer   *Dialer
		hostport string
		want     Kind
	}{
		{d, "127.0.0.1:1234", public}, {d, "nas.lan.:8123", public},
		{d, "127.0.0.1:1235", Private}, {d, "127.0.0.2:1234", Private}, {d, "nas.lan:22", Private},
		{d, "rebind.test:1234", Private}, {d, "sly.lan:80", Metadata}, {d, "169.254.169.254:80", Metadata},
		{ollama, "localhost:7", public}, {ollama, "127.0.0.1:1234", public},
		{ollama, "localhost:8", Private}, {d, "localhost:7", Private},
		{d.Exempting("[fd00:ec2::254]:80"), "[fd00:ec2::254]:80", Metadata},
	} {
		_, err := c.dialer.DialContext(t.Context(), "tcp", c.hostport)
		if kindOf(err) != c.want || c.want == public && !errors.Is(err, errNobodyThere) {
			t.Errorf("%s: got %v, want kind %d", c.hostport, err, c.want)
		}
	}
	if _, err := d.DialContext(t.Context(), "unix", "127.0.0.1:1234"); errors.Is(err, errNobodyThere) {
		t.Error("a network other than TCP was dialled")
	}
	if _, err := New(config.Network{AllowPrivate: []string{"10.0.0.0/8"}}); err == nil {
		t.Error("a range was accepted")
	}
}

func TestRefusalsSayWhatWouldLiftThem(t *testing.T) {
	w := &world{dns: map[string]string{"host.docker.internal": "172.17.0.1", "api.test": "198.19.0.7"}}
	d := w.dialer(t, config.Network{AllowPrivate: []string{"[::1]:1"}})
	for _, c := range []struct {
		url, message, advice string
		liftable             bool
	}{
		{"http://host.docker.internal:1234/v1", "172.17.0.1", `allow_private = ["[::1]:1", "host.docker.internal:1234"]`, true},
		{"https://api.test/", "VPN's fake-IP DNS", `"api.test:443"]`, true},
		{"http://169.254.169.254/", "metadata", "no setting", false},
	} {
		_, _, err := get(d, c.url)
		blocked, ok := errors.AsType[*BlockedError](err)
		if !ok || !blocked.Permanent() || blocked.Liftable() != c.liftable ||
			!strings.Contains(err.Error(), c.message) || !strings.Contains(hint.Of(err), c.advice) {
			t.Errorf("%s: %v\nhint: %s", c.url, err, hint.Of(err))
		}
	}
}

func TestForward(t *testing.T) {
	d := (&world{servers: map[string]string{"a.test:22": serveTCP(t, greetThenEcho)}}).dialer(t, config.Network{})
	client, done := serveOnce(t, func(conn net.Conn) error { return d.Forward(t.Context(), conn, "a.test:22", nil) })
	wantEcho(t, client)
	if err := wait(t, done); err != nil {
		t.Error(err)
	}
	_, done = serveOnce(t, func(conn net.Conn) error { return d.Forward(t.Context(), conn, "10.0.0.1:22", nil) })
	if err := wait(t, done); kindOf(err) != Private {
		t.Errorf("got %v", err)
	}
}
