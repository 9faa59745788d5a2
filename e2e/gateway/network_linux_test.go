package gateway_test

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
	"baihu/internal/modeltest"
	"baihu/internal/sandbox"
	"baihu/internal/testenv"
)

// lan is an address of the private network namespace.
const lan = "192.168.77.2"

// inPrivateNetwork runs the test again in a network namespace of its own, and is true only there.
func inPrivateNetwork(t *testing.T) bool {
	if !harness.InNamespace(t, unix.CLONE_NEWNET) {
		return false
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	alias, _ := unix.NewIfreq("lo:1")
	if err := errors.Join(err, sandbox.RaiseLoopback(), alias.SetInet4Addr(net.ParseIP(lan).To4()), unix.IoctlIfreq(fd, unix.SIOCSIFADDR, alias)); err != nil {
		t.Fatal(err)
	}
	return true
}

func TestCurlCommandsOfTheManual(t *testing.T) {
	testenv.Program(t, "curl")
	testenv.Program(t, "jq")
	if !inPrivateNetwork(t) {
		return
	}
	s := prepare(t, "")
	s.owner.Start("daemon").Expect("listening on http://127.0.0.1:8080")
	script := `baihu() { "$0" "$@"; }` + "\n"
	for _, rest := range strings.Split(manual(t), "```sh\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		script += block
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", script, harness.Binary)
	shell.Env = s.owner.Env
	output, _ := shell.CombinedOutput()
	harness.WantText(t, string(output), `{"response":"echo: Hello"`, `"content":"echo: What is in my workspace?"`,
		`"conversation":"notes"`, "event: ready", `{"messages":[`)
}

// standIn puts a tunnel program on the search path. It prints output, and leaves its arguments, its
// environment and its process ID in the folder that is returned.
func (s *service) standIn(name, output string) string {
	dir := s.t.TempDir()
	harness.WriteFile(s.t, filepath.Join(dir, "output"), output, 0o644)
	harness.WriteFile(s.t, filepath.Join(dir, name), fmt.Sprintf(
		"#!/bin/sh\ncd '%s'\necho \"$*\" >arguments\nenv >environment\necho $$ >>started\n[ -e broken ] && echo cannot connect && exit 1\ncat output >&2\nexec sleep 600\n", dir), 0o755)
	s.owner.Env = append(s.owner.Env, "PATH="+dir+":"+os.Getenv("PATH"))
	return dir
}

func read(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return string(content)
}

func processes(dir string) []string { return strings.Fields(read(dir, "started")) }

func wantGone(t *testing.T, pid string) {
	harness.Eventually(t, "the tunnel has ended", func() bool { return read("/proc", pid, "cmdline") == "" })
}

// at returns a client that reaches the daemon by another of its addresses.
func at(d *harness.Daemon, host string) *harness.Daemon {
	address, _ := url.Parse(d.URL)
	other := *d
	other.URL = "http://" + net.JoinHostPort(host, address.Port())
	return &other
}

const customTunnel = "[tunnel]\nprovider = \"custom\"\n[tunnel.custom]\nstart_command = \"relay --to '{host}:{port}'\"\n"

func TestG1PublicBindNeedsATunnelOrTheOptIn(t *testing.T) {
	if !inPrivateNetwork(t) {
		return
	}
	for _, host := range []string{"0.0.0.0", "::", "[::]", "", lan, "::ffff:" + lan} {
		harness.NewOwner(t).Run("gateway", "--port", "0", "--host", host).Want(1, "G1", "allow_public_bind")
		for _, toml := range []string{"[gateway]\nallow_public_bind = true\n", customTunnel} {
			s := prepare(t, toml)
			s.standIn("relay", "")
			d := s.owner.UnpairedDaemon("--host", host)
			at(d, lan).Do("GET", "/health", "").Want(200)
			at(d, lan).Do("GET", "/v1/models", "").Want(401)
			d.Signal(syscall.SIGTERM)
		}
	}
	harness.NewOwner(t).Configure("[gateway]\nhost = \"0.0.0.0\"\n").Run("daemon").Want(1, "G1")
	at(harness.NewOwner(t).UnpairedDaemon(), lan).Do("GET", "/health", "").Want(0, "refused")
}

func TestG1PublicBindEndsWithItsReason(t *testing.T) {
	if !inPrivateNetwork(t) {
		return
	}
	for _, host := range []string{"0.0.0.0", lan} {
		for _, toml := range []string{customTunnel, "[gateway]\nallow_public_bind = true\n"} {
			s := prepare(t, toml)
			dir := s.standIn("relay", "")
			s.Daemon = at(s.owner.UnpairedDaemon("--host", host), lan)
			s.Token = s.Pair(s.owner.NewCode())
			events := s.follow("")
			if toml == customTunnel {
				harness.Eventually(t, "the tunnel runs", func() bool { return len(processes(dir)) == 1 })
				kill(processes(dir)[0])
			} else {
				s.edit("allow_public_bind = true", "")
			}
			s.wantPart("gateway", true, "the public bind has ended")
			for events.lines.Scan() {
			}
			if os.IsTimeout(events.lines.Err()) {
				t.Error("an open stream outlived the bind")
			}
			s.Do("GET", "/health", "").Want(0)
			at(s.Daemon, "127.0.0.1").Do("GET", "/v1/models", "").Want(200)
		}
	}
}

func kill(pid string) {
	var number int
	if _, err := fmt.Sscan(pid, &number); err == nil {
		_ = syscall.Kill(number, syscall.SIGKILL)
	}
}

func TestTunnels(t *testing.T) {
	const token, registered = "tunnel-token-0123456789", "INF Registered tunnel connection connIndex=0 protocol=quic\n"
	for name, c := range map[string]struct{ toml, program, output, arguments, variable, host string }{
		"named cloudflare": {
			"[gateway]\nallowed_hosts = [\"me.example\"]\n[tunnel]\nprovider = \"cloudflare\"\n[tunnel.cloudflare]\ntoken = \"" + token + "\"\n",
			"cloudflared", registered, "tunnel --no-autoupdate run --url URL", "TUNNEL_TOKEN", "me.example",
		},
		"quick cloudflare": {
			"[tunnel]\nprovider = \"cloudflare\"\n", "cloudflared",
			"INF terms (https://www.cloudflare.com/website-terms/)\nINF Requesting new quick Tunnel on trycloudflare.com...\nINF |  https://a-b.trycloudflare.com  |\n" + registered,
			"tunnel --no-autoupdate --url URL", "", "a-b.trycloudflare.com",
		},
		"tailscale": {
			"[tunnel]\nprovider = \"tailscale\"\n", "tailscale", "Available within your tailnet:\n\nhttps://box.tail1.ts.net/\n|-- proxy http://127.0.0.1:1\n",
			"serve URL", "", "box.tail1.ts.net",
		},
		"funnel": {
			"[tunnel]\nprovider = \"tailscale\"\n[tunnel.tailscale]\nfunnel = true\n", "tailscale", "Available on the internet:\n\nhttps://box.tail1.ts.net/\n",
			"funnel URL", "", "box.tail1.ts.net",
		},
		"ngrok": {
			"[tunnel]\nprovider = \"ngrok\"\n[tunnel.ngrok]\nauth_token = \"" + token + "\"\ndomain = \"me.ngrok.app\"\n", "ngrok",
			"lvl=info msg=\"started tunnel\" obj=tunnels name=command_line addr=http://127.0.0.1:1 url=https://me.ngrok.app\n",
			"http URL --log=stdout --log-format=logfmt --inspect=false --url=me.ngrok.app", "NGROK_AUTHTOKEN", "me.ngrok.app",
		},
		"custom": {
			customTunnel + "url_pattern = \".relay.example\"\n", "relay", "see https://docs.example\nserving https://me.relay.example\n",
			"--to ADDRESS", "", "me.relay.example",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := prepare(t, c.toml)
			dir := s.standIn(c.program, c.output)
			s.owner.Env = append(s.owner.Env, "BAIHU_API_KEY="+modeltest.DefaultKey)
			s.start().wantPart("tunnel", true, map[bool]string{true: c.host}[c.host != "me.example"])
			want := strings.NewReplacer("URL", s.URL, "ADDRESS", strings.TrimPrefix(s.URL, "http://")).Replace(c.arguments)
			if got := strings.TrimSpace(read(dir, "arguments")); got != want {
				t.Errorf("the arguments are %q, want %q", got, want)
			}
			if environment := read(dir, "environment"); strings.Contains(environment, modeltest.DefaultKey) {
				t.Error("the tunnel got the model's key")
			} else if c.variable != "" {
				harness.WantText(t, environment, c.variable+"="+token)
			}
			s.Do("GET", "/v1/models", "", "Host", c.host, "Origin", "https://"+c.host).Want(200)
			s.Do("GET", "/v1/models", "", "Host", c.host, "Authorization", "", "Tailscale-User-Login", "owner").Want(401)
			s.Do("GET", "/v1/models", "", "Host", "docs.example", "X-Forwarded-Host", c.host).Want(403)
			if started := processes(dir); len(started) != 1 {
				t.Fatalf("pairing restarted the tunnel: %v", started)
			}
			s.Signal(syscall.SIGKILL)
			wantGone(t, processes(dir)[0])
		})
	}
}

func TestTunnelIsRestartedAndFollowsTheConfiguration(t *testing.T) {
	t.Parallel()
	s := prepare(t, "[tunnel]\nprovider = \"tailscale\"\n")
	dir := s.standIn("tailscale", "Available within your tailnet:\nhttps://box.tail1.ts.net/\n")
	harness.WriteFile(t, filepath.Join(dir, "broken"), "", 0o644)
	s.start().wantPart("tunnel", false, "cannot connect")
	s.Do("GET", "/health", "").Want(200)
	_ = os.Remove(filepath.Join(dir, "broken"))
	s.wantPart("tunnel", true, "box.tail1.ts.net")
	s.edit(`provider = "tailscale"`, `provider = "none"`)
	started := processes(dir)
	wantGone(t, started[len(started)-1])
	harness.Eventually(t, "its name is foreign", func() bool { return s.Do("GET", "/health", "", "Host", "box.tail1.ts.net").Status == 403 })
}

func TestTunnelSaysWhatItWaitsForAndWhyItEnded(t *testing.T) {
	t.Parallel()
	const link = "https://login.tailscale.com/f/serve?node=n1"
	s := prepare(t, "[tunnel]\nprovider = \"tailscale\"\n")
	s.standIn("tailscale", "\nServe is not enabled on your tailnet.\nTo enable, visit:\n\n         "+link+"\n\n")
	s.start().wantPart("tunnel", false, "open "+link)

	s = prepare(t, "[tunnel]\nprovider = \"ngrok\"\n")
	harness.WriteFile(t, filepath.Join(s.standIn("ngrok", ""), "ngrok"), "#!/bin/sh\nprintf 'ERROR:  %s\\n' 'authentication failed' '' ERR_NGROK_4018 ''\nexit 1\n", 0o755)
	s.start().wantPart("tunnel", false, "authentication failed; ERR_NGROK_4018")
}
