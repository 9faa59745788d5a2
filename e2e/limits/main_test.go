//go:build linux

// Package limits tries stated limits just under and far over.
package limits

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// farOver is eight times the memory that a run may use.
const farOver = 8 << 30

// The ways in which a shell starts the binary.
const (
	directly     = `exec "$@"`
	endlessInput = `tr '\0' x </dev/zero | "$@"`
)

// underCap gives a run 1 GiB of memory and 30 s of processor time, which unlike time on the clock
// does not depend on how busy the machine is.
func underCap(start string) func(*exec.Cmd) {
	return func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", "ulimit -d 1048576 && ulimit -t 30 && " + start, "sh"}, cmd.Args...)
	}
}

func capped(t *testing.T) *harness.Owner {
	o := harness.NewOwner(t)
	o.Prepare = underCap(directly)
	return o
}

// grow pads a file with a hole, which takes no room on disk.
func grow(t *testing.T, size int64, path ...string) {
	t.Helper()
	if err := os.Truncate(filepath.Join(path...), size); err != nil {
		t.Fatal(err)
	}
}

// use has the model call a tool, with the names and values of its arguments in turn, and returns
// the request that carries the result.
func use(t *testing.T, o *harness.Owner, tool string, pairs ...string) mt.Request {
	t.Helper()
	fields := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i]] = pairs[i+1]
	}
	arguments, _ := json.Marshal(fields)
	server := mt.Start(t, mt.Calls(mt.Call(tool, string(arguments))), mt.Text("Done."))
	o.Configure("context_window = 10000000\n"+server.TOML(mt.OpenAI)).Run("agent", "-m", "go").Want(0, "Done.")
	return server.Requests()[1]
}
