//go:build unix

package tunnel

import (
	"os/exec"
	"syscall"
	"time"
)

// tieToParent returns a function that kills whatever the command has left running.
func tieToParent(cmd *exec.Cmd) (killAll func()) {
	cmd.SysProcAttr = processAttributes()
	// A gentle signal first lets it take its route down.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
