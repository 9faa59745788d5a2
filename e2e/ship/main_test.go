//go:build unix

// Package ship tests what an owner installs and operates. The tests that need containers, GoReleaser or
// Kubernetes are in the folder release.
package ship

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

// scribe writes each message to note.txt, and never answers "hang".
func scribe(r mt.Request) mt.Reply {
	switch last := r.Last(); {
	case last.Role == llm.Tool:
		return mt.Text("Written.")
	case strings.HasSuffix(strings.TrimSpace(last.Text), "hang"):
		return mt.Reply{Hang: true}
	}
	return mt.Calls(mt.Call("file_write", `{"path":"note.txt","content":"noted"}`))
}

func setUp(t *testing.T) (*harness.Owner, *mt.Server) {
	server := mt.StartScript(t, scribe, mt.Options{Key: mt.DefaultKey})
	return harness.NewOwner(t).Configure(server.TOML(mt.OpenAI)), server
}

func TestD1WithNoProgramsThereIsNoShellTool(t *testing.T) {
	o, server := setUp(t)
	offersShell := func() bool {
		requests := server.Requests()
		return slices.ContainsFunc(requests[len(requests)-1].Tools, func(tool llm.ToolSpec) bool { return tool.Name == "shell" })
	}
	if said := o.Run("agent", "-m", "hi").Want(0).Stderr; !offersShell() || strings.Contains(said, "No programs") {
		t.Fatalf("there is no shell on a machine with programs: %s", said)
	}
	o.Env = append(o.Env, "PATH="+t.TempDir())
	must(t, os.Remove(filepath.Join(o.Workspace, "note.txt")))
	if o.Run("agent", "-m", "hi").Want(0, "No programs are installed"); offersShell() || o.Read("note.txt") != "noted" {
		t.Error("the shell is offered, or the file tools do not work")
	}
	o.Prepare = func(cmd *exec.Cmd) { // Its stderr is a log of JSON lines, which the notice must stay out of.
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `exec "$@" 2>/dev/null`, "sh"}, cmd.Args...)
	}
	harness.WantText(t, o.UnpairedDaemon().Text(), "No programs are installed")
}

func TestD1AnUnwritableHomeSaysHowToMendIt(t *testing.T) {
	o := harness.NewOwner(t)
	volume, err := os.MkdirTemp("", "baihu-volume")
	must(t, err)
	defer os.Remove(volume)
	must(t, os.Chmod(volume, 0o555))
	o.Env = append(o.Env, "BAIHU_HOME="+volume)
	o.Prepare = func(cmd *exec.Cmd) {
		if cmd.Dir = volume; os.Getuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
	}
	for _, command := range []string{"daemon --port 0", "pair new", "config set default_model x", "status"} {
		o.Run(strings.Fields(command)...).Want(1, "permission denied", "sudo chown -R", volume)
	}
}

func TestHealthAsksTheRunningDaemon(t *testing.T) {
	o, _ := setUp(t)
	o.Run("health").Want(1, "no daemon is running")
	d := o.UnpairedDaemon()
	harness.Eventually(t, "it is healthy", func() bool { return o.Run("health").Status == 0 })
	o.Configure("not toml").Run("health").Want(0, d.URL)
	must(t, d.Cmd.Process.Signal(syscall.SIGSTOP))
	o.Run("health").Want(1, "does not answer")
	d.Signal(os.Kill)
	o.Run("health").Want(1, "no daemon is running")
}

func TestServiceRefusesWhatWorksOnlyInThisShell(t *testing.T) {
	o := harness.NewOwner(t)
	plain := slices.Clip(append(o.Env, "PATH="+t.TempDir())) // No real service manager is within reach.
	for variable, advice := range map[string]string{
		"OPENAI_API_KEY=" + mt.DefaultKey: "baihu onboard --provider openai",
		"BAIHU_WORKSPACE=" + t.TempDir():  "baihu config set workspace_dir",
		"BAIHU_MODEL=other":               "baihu config set default_model",
	} {
		o.Env = append(plain, variable) //nolint:gocritic // Each is a copy.
		o.Run("service", "install").Want(1, "a service does not get", advice)
	}
	o.Env = append(plain, "GROQ_API_KEY=gsk-decoy-0123456789") //nolint:gocritic // As above.
	o.Configure("default_provider = 'openai'\napi_key = '" + mt.DefaultKey + "'\n")
	if unit := o.Run("service", "print").Want(0, harness.Binary, o.State).Stdout; strings.Contains(unit, "sk-") {
		t.Errorf("a key is in:\n%s", unit)
	}
	o.Run("service", "install").Want(1, "this user has no")
	o.Run("service", "status").Want(1, "not installed")
}

func TestD3SecurityPolicy(t *testing.T) {
	harness.WantText(t, strings.Join(strings.Fields(read(t, "../../SECURITY.md")), " "),
		"privately", "never in a public issue", "GitHub security advisory", "The flaw", "The steps", "The impact", "within 48 hours", "within two weeks")
}

// The release tests run the image. This holds what they cannot, having no real base.
func TestD1ImageIsBasedOnDistroless(t *testing.T) {
	dockerfile := read(t, "../../Dockerfile")
	harness.WantText(t, dockerfile, "ARG BASE=gcr.io/distroless/cc-debian12:nonroot\n")
	final := dockerfile[strings.LastIndex(dockerfile, "\nFROM "):]
	harness.WantText(t, final, "FROM $BASE ", "\nUSER 65534:65534\n", `CMD ["/usr/local/bin/baihu", "health"]`, "\nVOLUME /workspace\n")
	if strings.Contains(final, "\nRUN ") || strings.Contains(dockerfile, "\nADD ") || strings.Count(final, "\nCOPY ") != 2 {
		t.Error("the image is given more than the binary and its folder")
	}
}

func TestD1DeploymentsAreReadOnlyAndUnprivileged(t *testing.T) {
	harness.WantText(t, read(t, "../../deploy/compose.yaml"), "  read_only: true\n", `  user: "65534:65534"`, "  cap_drop: [ALL]\n")
	harness.WantText(t, read(t, "../../deploy/kubernetes/statefulset.yaml"),
		"  readOnlyRootFilesystem: true\n", "  runAsUser: 65534\n", "  capabilities: { drop: [ALL] }\n")
}
