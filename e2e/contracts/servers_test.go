//go:build servers && linux

// Package contracts runs the binary against real model servers, which must be on PATH.
package contracts

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"baihu/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// In a model's vocabulary, ▁ is a space.
func talker() []byte { return parrot("Hello", "▁from", "▁白虎") }
func caller() []byte {
	return parrot("<tool_call>", "\n{\"name\":▁\"file_write\",▁", `"arguments":▁{"path":▁"note",`, `▁"content":▁"白虎"}}`, "\n</tool_call>")
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// program returns a command that knows only of home and, if it is Ollama, of address.
func program(home, address string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "OLLAMA_HOST=" + address, "OLLAMA_NO_CLOUD=1"}
	return cmd
}

// serve runs a server until the test ends, and waits for it to answer at url.
func serve(t *testing.T, cmd *exec.Cmd, url string) {
	var log strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Ollama's runners are in its group.
		if _ = cmd.Wait(); t.Failed() {
			t.Log(log.String())
		}
	})
	harness.Eventually(t, "the server answers", func() bool {
		response, err := http.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// exercise takes the settings that reach the talker and the caller, each with a context of 16,384 tokens.
func exercise(t *testing.T, talks, calls string) {
	t.Run("text", func(t *testing.T) {
		harness.NewOwner(t).Configure(talks).Run("agent", "-m", "hi").Want(0, "Hello from 白虎")
	})
	t.Run("output limit", func(t *testing.T) {
		harness.NewOwner(t).Configure("max_output_tokens = 2\n"+talks).Run("agent", "-m", "hi").Want(1, "Hello from", "cut off")
	})
	t.Run("full context", func(t *testing.T) {
		// These models take a token for each byte, so baihu expects this to fit.
		harness.NewOwner(t).Configure(talks).Run("agent", "-m", strings.Repeat("x", 17_000)).Want(1, "too long for the model")
	})
	t.Run("tool calls", func(t *testing.T) {
		// The second step shows that the server takes a call and its result back.
		o := harness.NewOwner(t).Configure(calls + "[agent]\nmax_steps = 2\n")
		if result := o.Run("agent", "-m", "hi").Want(1, "2 steps"); o.Read("note") != "白虎" {
			t.Errorf("the note holds %q after:\n%s%s", o.Read("note"), result.Stdout, result.Stderr)
		}
	})
}

const ollamaTemplate = `TEMPLATE """{{ if .Tools }}{{ .Tools }}{{ end }}{{ range .Messages }}{{ .Role }}: {{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}
</tool_call>{{ end }}
{{ end }}assistant:"""`

func TestOllama(t *testing.T) {
	home, address := t.TempDir(), freeAddress(t)
	serve(t, program(home, address, "ollama", "serve"), "http://"+address)
	settings := func(model string) string {
		return fmt.Sprintf("default_provider = \"ollama\"\napi_url = \"http://%s\"\ncontext_window = 16384\n", address) + model
	}
	run := func(model string) harness.Result {
		return harness.NewOwner(t).Configure(settings(model)).Run("agent", "-m", "hi")
	}
	create := func(name string, model []byte, template string) {
		harness.WriteFile(t, filepath.Join(home, name+".gguf"), string(model), 0o600)
		harness.WriteFile(t, filepath.Join(home, "Modelfile"), "FROM ./"+name+".gguf\nPARAMETER num_thread 1\n"+template, 0o600)
		if output, err := program(home, address, "ollama", "create", name).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	run("").Want(1, "has no chat model")
	create("talker", talker(), ollamaTemplate)
	create("plain", caller(), `TEMPLATE "{{ .Prompt }}"`)
	run("").Want(0, "Hello from") // It prefers the model that can call tools to the newest.
	run("default_model = \"plain\"\n").Want(0, "cannot call tools")
	run("default_model = \"absent\"\n").Want(1, "ollama pull absent")
	create("caller", caller(), ollamaTemplate)
	exercise(t, settings("default_model = \"talker\"\n"), settings("default_model = \"caller\"\n"))
}

func TestLlamaCpp(t *testing.T) {
	const key = "llama-test-key"
	start := func(model []byte) (settings string) {
		home, address := t.TempDir(), freeAddress(t)
		host, port, _ := net.SplitHostPort(address)
		harness.WriteFile(t, filepath.Join(home, "model.gguf"), string(model), 0o600)
		serve(t, program(home, address, "llama-server", "--offline", "--model", "model.gguf", "--host", host, "--port", port,
			"--ctx-size", "16384", "--parallel", "1", "--threads", "1", "--api-key", key), "http://"+address+"/health")
		return fmt.Sprintf("default_provider = \"custom:http://%s\"\napi_key = %q\nnetwork.allow_private = [%[1]q]\n", address, key)
	}
	talks := start(talker())
	harness.NewOwner(t).Configure(strings.Replace(talks, key, "another-key", 1)).Run("agent", "-m", "hi").Want(1, "key")
	calls := start(caller())
	exercise(t, talks, calls)
	t.Run("responses", func(t *testing.T) {
		const protocol = "api_protocol = \"responses\"\n"
		exercise(t, protocol+talks, protocol+calls)
	})
}
