//go:build unix

package core

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	mt "baihu/internal/modeltest"
)

func TestCtrlCEndsTheWaitForAPipe(t *testing.T) {
	o, server := setUp(t, mt.Anthropic, "", mt.Text("Hello."))
	reading, writing, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reading.Close()
	defer writing.Close()
	o.Prepare = func(cmd *exec.Cmd) { cmd.Stdin = reading }
	p := o.Start("agent", "-m", "hello")
	p.Expect("waiting for the end of the piped input")
	if p.Signal(os.Interrupt); p.Wait() != 130 || len(server.Requests()) > 0 {
		t.Errorf("it ended with %d after %d requests:\n%s", p.Wait(), len(server.Requests()), p.Text())
	}
}

func TestAWarningIsGivenOnceThoughAConversationHasAnotherWorkspace(t *testing.T) {
	o, _ := setUp(t, mt.Anthropic, "[nonsense]\n", mt.Text("One."), mt.Text("Two."))
	o.Run("agent", "-m", "one", "--conversation", "c", "--workspace", t.TempDir()).Want(0)
	if warnings := o.Run("agent", "-m", "two", "--conversation", "c").Want(0, "Two.").Stderr; strings.Count(warnings, "warning:") != 1 {
		t.Error(warnings)
	}
}
