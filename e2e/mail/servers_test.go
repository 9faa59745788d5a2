//go:build linux

package mail

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

const password = "app-password-0123456789"

// servers are Dovecot, aiosmtpd and Radicale, which all tests share. Each takes any user name with the one password.
var servers struct {
	once sync.Once
	// dir has the certificate, and the folders mail, sent and calendars.
	dir string
	// These are hosts and ports. bareIMAP has no MOVE, IDLE or special folders.
	imap, imaps, bareIMAP, smtp, startTLS, smtps, caldav string
	uid, gid                                             int
	running                                              []*exec.Cmd
}

func TestMain(m *testing.M) {
	defer func() {
		for _, server := range servers.running {
			_ = server.Process.Signal(syscall.SIGTERM)
			_ = server.Wait()
		}
		os.RemoveAll(servers.dir)
	}()
	harness.Main(m)
}

const dovecotSettings = `base_dir = %[1]s/run
state_dir = %[1]s/run
log_path = %[1]s/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl_cert = <%[2]s/cert.pem
ssl_key = <%[2]s/key.pem
auth_mechanisms = plain login xoauth2
auth_failure_delay = 0
default_internal_user = %[3]s
default_internal_group = %[4]s
default_login_user = %[3]s
first_valid_uid = 1
mail_location = maildir:%[2]s/mail/%%u
mail_fsync = never
passdb {
  driver = static
  args = password=%[5]s
}
userdb {
  driver = static
  args = uid=%[3]s gid=%[4]s home=%[2]s/mail/%%u
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = %[6]s
  }
  inet_listener imaps {
    port = %[7]s
  }
}
`

const specialFolders = `namespace inbox {
  inbox = yes
  separator = /
  mailbox Entwürfe {
    special_use = \Drafts
    auto = create
  }
  mailbox Gesendet {
    special_use = \Sent
    auto = create
  }
}
namespace team {
  type = public
  separator = /
  prefix = Team/
  location = maildir:%s/mail/team
}
`

func startServers(t testing.TB) {
	testenv.Program(t, "radicale")
	const dovecot, python = "/usr/sbin/dovecot", "/usr/bin/python3"
	if _, err := os.Stat(dovecot); err != nil || exec.Command(python, "-c", "import importlib.util as u; assert u.find_spec('aiosmtpd')").Run() != nil {
		t.Skip("needs Debian's dovecot-imapd and python3-aiosmtpd")
	}
	s := &servers
	s.once.Do(func() {
		s.dir, _ = os.MkdirTemp("", "baihu-mail")
		account, _ := user.Current()
		if account.Uid == "0" { // Dovecot keeps no mail as root.
			account, _ = user.Lookup("nobody")
		}
		group, _ := user.LookupGroupId(account.Gid)
		s.uid, _ = strconv.Atoi(account.Uid)
		s.gid, _ = strconv.Atoi(account.Gid)
		for _, folder := range []string{"", "mail", "sent"} {
			makeFolder(t, filepath.Join(s.dir, folder))
		}
		writeCertificate(t, s.dir)
		port := func(address *string) string {
			port := harness.FreePort(t)
			*address = "127.0.0.1:" + port
			return port
		}
		start := func(program string, args ...string) {
			server := exec.Command(program, args...)
			server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
			if err := server.Start(); err != nil {
				t.Fatal(err)
			}
			s.running = append(s.running, server)
		}
		for name, rest := range map[string][3]string{
			"full": {port(&s.imap), port(&s.imaps), fmt.Sprintf(specialFolders, s.dir)},
			"bare": {port(&s.bareIMAP), "0", "imap_capability = IMAP4rev1 UIDPLUS NAMESPACE\nnamespace inbox {\ninbox = yes\nprefix = INBOX.\n}\n"},
		} {
			own := filepath.Join(s.dir, name)
			harness.WriteFile(t, own+"/dovecot.conf", fmt.Sprintf(dovecotSettings, own, s.dir, account.Username, group.Name, password, rest[0], rest[1])+rest[2], 0o644)
			start(dovecot, "-F", "-c", own+"/dovecot.conf")
		}
		start(python, "testdata/smtp.py", s.dir+"/sent", password, port(&s.smtp), port(&s.startTLS), port(&s.smtps))
		harness.WriteFile(t, s.dir+"/users", "", 0o644)
		start("radicale", "--config", "", "--server-hosts", "127.0.0.1:"+port(&s.caldav), "--storage-filesystem-folder", s.dir+"/calendars",
			"--auth-type", "htpasswd", "--auth-htpasswd-filename", s.dir+"/users", "--auth-htpasswd-encryption", "plain", "--auth-delay", "0")
	})
	for _, address := range []string{s.imap, s.bareIMAP, s.smtp, s.caldav} {
		harness.Eventually(t, address+" listens", func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
}

// makeFolder makes one that Dovecot owns.
func makeFolder(t testing.TB, path string) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		t.Fatal(err)
	}
	_, _ = os.Chmod(path, 0o755), os.Chown(path, servers.uid, servers.gid)
}

func writeCertificate(t testing.TB, dir string) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"example.org", "*.example.org"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	harness.WriteFile(t, dir+"/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})), 0o644)
	harness.WriteFile(t, dir+"/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), 0o644)
}

// proxyTo starts a proxy that knows only these hosts, and returns its URL.
func proxyTo(t testing.TB, routes map[string]string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if routes[r.Host] == "" || r.Method != http.MethodConnect {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		relay(client, routes[r.Host], client)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// relay joins a client to a server, whose answers go to answers.
func relay(client net.Conn, address string, answers io.Writer) {
	defer client.Close()
	if server, err := net.Dial("tcp", address); err == nil {
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(answers, server)
	}
}

// tlsSite serves with the servers' certificate, and returns its host and port.
func tlsSite(t testing.TB, handler http.Handler) string {
	certificate, _ := tls.LoadX509KeyPair(servers.dir+"/cert.pem", servers.dir+"/key.pem")
	site := httptest.NewUnstartedServer(handler)
	site.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	site.StartTLS()
	t.Cleanup(site.Close)
	return site.Listener.Addr().String()
}

// tap stands between baihu and Dovecot. It counts what Dovecot sends, and drops a connection when that would pass a limit.
type tap struct {
	address      string
	bytes, limit atomic.Int64
}

func newTap(t testing.TB) *tap {
	startServers(t)
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	t.Cleanup(func() { listener.Close() })
	p := &tap{address: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, servers.imap, io.MultiWriter(p, client))
		}
	}()
	return p
}

func (p *tap) Write(data []byte) (int, error) {
	if total, limit := p.bytes.Add(int64(len(data))), p.limit.Load(); limit > 0 && total > limit {
		p.limit.Store(0)
		return 0, io.ErrClosedPipe
	}
	return len(data), nil
}
