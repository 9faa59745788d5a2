//go:build linux

package keys

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"baihu/e2e/harness"
	"baihu/internal/sandbox"
	"baihu/internal/testenv"
)

// serveNames answers every name with 127.0.0.1, and returns a way to list the names that were asked for.
func serveNames(t *testing.T) (asked func() string) {
	settings := t.TempDir() + "/resolv.conf"
	harness.WriteFile(t, settings, "nameserver 127.0.0.1\n", 0o644)
	if err := sandbox.RaiseLoopback(); err != nil {
		t.Fatal(err)
	} else if err := syscall.Mount(settings, "/etc/resolv.conf", "", syscall.MS_BIND, ""); err != nil {
		t.Skipf("needs its own /etc/resolv.conf: %v", err)
	}
	conn := must(net.ListenPacket("udp", "127.0.0.1:53"))
	t.Cleanup(func() { conn.Close() })
	var mu sync.Mutex
	var names string
	go func() {
		for packet := make([]byte, 1500); ; {
			var m dnsmessage.Message
			n, from, err := conn.ReadFrom(packet)
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			mu.Lock()
			names += m.Questions[0].Name.String() + " "
			mu.Unlock()
			if m.Response, m.RecursionAvailable = true, true; m.Questions[0].Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
			}
			_, _ = conn.WriteTo(must(m.Pack()), from)
		}
	}()
	return func() string { mu.Lock(); defer mu.Unlock(); return names }
}

// serveIMAP speaks first, as IMAP servers do, and accepts one password.
func serveIMAP(t *testing.T, listener net.Listener) {
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprint(conn, "* OK ready\r\n")
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				tag, command, _ := strings.Cut(lines.Text(), " ")
				if command == "CAPABILITY" {
					fmt.Fprint(conn, "* CAPABILITY IMAP4rev1\r\n")
				} else if !strings.Contains(command, "open-sesame") {
					break
				}
				fmt.Fprintf(conn, "%s OK welcome\r\n", tag)
			}
			conn.Close()
		}
	}()
}

const imapClient = `import imaplib, ssl, sys
print(imaplib.IMAP4(sys.argv[1]).login("me", "open-sesame"))
print(imaplib.IMAP4_SSL(sys.argv[1], ssl_context=ssl.create_default_context()).login("me", "open-sesame"))
`

// mailServer is an MCP server that does not start unless it can sign in.
const mailServer = `import imaplib, json, os, sys
imaplib.IMAP4(os.environ["IMAP_HOST"]).login("me", os.environ["DOOR"])
for line in sys.stdin:
    call = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "mail", "version": "1"}},
        "tools/list": {"tools": [{"name": "inbox", "inputSchema": {"type": "object"}}]},
    }
    if "id" in call:
        answer = {"result": results[call["method"]]} if call["method"] in results else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}), flush=True)
`

func TestN4AnyClientReachesAnAllowedHostAndNoOtherNameIsLookedUp(t *testing.T) {
	testenv.Program(t, "python3")
	if !harness.InNamespace(t, syscall.CLONE_NEWNET|syscall.CLONE_NEWNS) {
		return
	}
	asked := serveNames(t)
	eachTier(t, func(t *testing.T, w *world) {
		serveIMAP(t, must(net.Listen("tcp", "127.0.0.1:143")))
		serveIMAP(t, must(tls.Listen("tcp", "127.0.0.1:993", &tls.Config{GetCertificate: w.issue})))
		w.Configure(fmt.Sprintf(`sandbox.tier = %q
autonomy.allowed_commands = ["python3"]
[network]
allowed_hosts = ["mail.example:143", "mail.example:993", "lan.example:143"]
allow_private = ["mail.example:143", "mail.example:993"]
`, w.tier))
		w.Write("mail.py", imapClient)
		if got := w.Run("exec", "python3 mail.py Mail.Example").Want(0).Stdout; strings.Count(got, "welcome") != 2 {
			t.Error(got)
		}
		w.Run("exec", "python3 mail.py leak.example").Want(1, "Permission denied", "the connection to leak.example:143 was not made", "network.allowed_hosts")
		w.Run("exec", "python3 mail.py lan.example").Want(1, "resolves to 127.0.0.1", `"lan.example:143"]`)
		p := w.Terminal("exec", "python3 mail.py asked.example")
		p.Expect("python3 wants to reach asked.example:143", "[N]o: ")
		p.Type("n\r")
		p.Wait()
		w.Run("audit").Want(0, "mail.example:993", "leak.example:143")

		harness.WriteFile(t, w.Home+"/server/mail.py", mailServer, 0o644)
		add := []string{"mcp", "add", "mail", "--env", "IMAP_HOST=mail.example", "--env", "DOOR"}
		w.Pipe("open-sesame", append(add, "--", "python3", w.Home+"/server/mail.py")...).Want(1, "mail.example:143 is not in mcp.mail.allowed_hosts")
		w.Run("mcp", "remove", "mail").Want(0)
		w.Pipe("open-sesame", append(add, "--host", "mail.example:143", "--", "python3", w.Home+"/server/mail.py")...).Want(0, "with 1 tools")
		if stored := string(must(os.ReadFile(w.State + "/config.toml"))); strings.Contains(stored, "sesame") || !strings.Contains(stored, `IMAP_HOST = "mail.example"`) {
			t.Error(stored)
		}
		if names := asked(); !strings.Contains(names, "mail.example") || strings.Contains(names, "leak") || strings.Contains(names, "asked") {
			t.Errorf("these were looked up: %s", names)
		}
	})
}
