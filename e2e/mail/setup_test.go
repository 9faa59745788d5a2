//go:build linux

package mail

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
)

func (o *owner) config() string {
	content, _ := os.ReadFile(o.State + "/config.toml")
	return string(content)
}

func TestAddingTestsBothServersAndStoresOnlyWhatWorks(t *testing.T) {
	o := newOwner(t, "")
	add := func(secret, imap, smtp string, more ...string) harness.Result {
		return o.Pipe(secret, append([]string{"mail", "add", o.address, "--imap", imap, "--smtp", smtp}, more...)...)
	}
	o.do(call("mail_search"), "there is no tool")
	add(password, servers.imaps, servers.smtps).Want(1, "is blocked", "allow_private")
	add("wrong-password", servers.imaps, servers.smtps, "--allow-private").Want(1, "IMAP server", "turned down the sign-in", "app password", "not stored")
	add(password, servers.imaps, servers.smtp, "--allow-private").Want(1, "SMTP server", "TLS")
	o.Run("mail", "add", "Me <me@example.org>").Want(2, "must be a mail address")
	add(password, servers.imaps, servers.smtps, "--person", "ann").Want(1, "nobody on an allowlist")
	wantNone(t, o.config(), "[mail")

	add(password, servers.imaps, servers.smtps, "--allow-private", "--from-name", "Zoë\r\nBcc: eve@evil.test").Want(0, "as example")
	o.Pipe("wrong-password", "mail", "add", o.address).Want(1, "turned down")
	o.Pipe(password, "mail", "add", o.address).Want(0, "as example.")
	wantNone(t, o.config(), password)
	o.Run("mail", "list").Want(0, o.address, "imaps://"+servers.imaps)
	o.do(call("mail_send", "to", o.address, "subject", "Grüße\r\nBcc: eve@evil.test", "body", "a\n.\nb"), "sent to "+o.address, "ran without asking: mail_send")
	harness.WantText(t, o.sent()[0], "Envelope-To: "+o.address+"\r\n", "\r\n\r\na\r\n.\r\nb")
	wantNone(t, o.sent()[0], "\nBcc")

	o.Pipe("changed-password", "secret", "set", "mail.example.password").Want(0)
	o.do(call("mail_search"), "turned down the sign-in", "baihu mail add "+o.address)
	o.Run("doctor").Want(1, "the account example can read and send", "turned down the sign-in")
	o.Run("mail", "remove", "example").Want(0)
	o.do(call("mail_search"), "there is no tool")
}

func TestTLSIsRequiredBeyondThisMachine(t *testing.T) {
	o := newOwner(t, "")
	var heard atomic.Value
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	defer listener.Close()
	go func() {
		conn, _ := listener.Accept()
		defer conn.Close()
		fmt.Fprint(conn, "* OK [CAPABILITY IMAP4rev1 AUTH=PLAIN SASL-IR] ready\r\n")
		line, _ := bufio.NewReader(conn).ReadString('\n')
		heard.Store(line)
		fmt.Fprint(conn, "T1 BAD no\r\n")
	}()
	proxy := proxyTo(t, map[string]string{"plain.example.org:143": listener.Addr().String(), "mail.example.org:143": servers.imap, "mail.example.org:587": servers.startTLS})
	o.Run("config", "set", "network.proxy", proxy).Want(0)
	o.Pipe(password, "mail", "add", o.address, "--imap", "plain.example.org:143", "--smtp", "mail.example.org:587").Want(1, "TLS is required")
	wantEqual(t, heard.Load(), "T1 STARTTLS\r\n")
	o.Pipe(password, "mail", "add", o.address, "--imap", "mail.example.org:143", "--smtp", "mail.example.org:587").Want(0)
	o.Pipe(password, "calendar", "add", "http://dav.example.org/", "--username", "me").Want(1, "TLS is required")
}

func TestServersAreFoundFromTheAddress(t *testing.T) {
	o := newOwner(t, "")
	site := tlsSite(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<clientConfig><emailProvider><incomingServer type="pop3"><hostname>pop.example.org</hostname><port>995</port><socketType>SSL</socketType></incomingServer>
<incomingServer type="imap"><hostname>mail.example.org</hostname><port>143</port><socketType>plain</socketType></incomingServer>
<incomingServer type="imap"><hostname>mail.%EMAILDOMAIN%</hostname><port>993</port><socketType>SSL</socketType><username>%EMAILADDRESS%</username></incomingServer>
<outgoingServer type="smtp"><hostname>mail.example.org</hostname><port>587</port><socketType>STARTTLS</socketType></outgoingServer></emailProvider></clientConfig>`)
	}))
	o.Run("config", "set", "network.proxy", proxyTo(t, map[string]string{"autoconfig.example.org:443": site, "mail.example.org:993": servers.imaps, "mail.example.org:587": servers.startTLS})).Want(0)
	o.Pipe(password, "mail", "add", o.address).Want(0, "imaps://mail.example.org:993", "smtp://mail.example.org:587")
	o.Run("mail", "add", "me@example.net").Want(1, "could not be found", "--imap")
	o.Run("mail", "add", "me@gmail.com").Want(1, "imaps://imap.gmail.com", "apppasswords", "no value was given")
	o.Run("mail", "add", "me@outlook.com").Want(1, "only OAuth", "--client-id")
}

func TestOAuthAccountRenewsItsTokenAndSaysWhenItCannot(t *testing.T) {
	var challenge atomic.Value
	var revoked atomic.Bool
	var renewals atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		digest := sha256.Sum256([]byte(r.FormValue("code_verifier")))
		switch {
		case r.URL.Path == "/auth":
			challenge.Store(r.FormValue("code_challenge"))
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
		case r.FormValue("code") == "c" && base64.RawURLEncoding.EncodeToString(digest[:]) == challenge.Load():
			fmt.Fprint(w, `{"access_token":"one that the servers turn down","refresh_token":"refresh-0123456789","expires_in":3600}`)
		case r.FormValue("refresh_token") == "refresh-0123456789" && !revoked.Load():
			renewals.Add(1)
			fmt.Fprintf(w, `{"access_token":%q,"expires_in":1}`, password)
		default:
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		}
	}))
	t.Cleanup(service.Close)
	o := newOwner(t, "", service.Listener.Addr().String())
	signIn := func(more ...string) {
		adding := o.Start(append([]string{"mail", "add", o.address}, more...)...)
		if response, err := http.Get(adding.Line("sign in:\n")); err == nil {
			response.Body.Close()
		}
		if adding.Wait() != 0 {
			t.Fatal(adding.Text())
		}
	}
	signIn("--imap", servers.imaps, "--smtp", servers.smtps, "--allow-private", "--client-id", "mine", "--auth-url", service.URL+"/auth", "--token-url", service.URL+"/token")
	before := renewals.Load()
	o.do(call("mail_send", "to", o.address, "subject", "Hello"), "sent to")
	if renewals.Load() == before || strings.Contains(o.config(), "password") {
		t.Error(before, o.config())
	}
	revoked.Store(true)
	o.do(call("mail_search"), "expired or was revoked", "baihu mail add "+o.address)
	revoked.Store(false)
	signIn()
	o.do(call("mail_search", "query", "in:sent"), "Hello")
}
