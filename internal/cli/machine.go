package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"baihu/internal/atomicfile"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/terminal"
)

// prepareMachine does what only some machines need before a command runs.
func (s *session) prepareMachine(command *cobra.Command) {
	_, words, _ := strings.Cut(command.CommandPath(), " ")
	name, _, _ := strings.Cut(words, " ")
	switch {
	case slices.Contains([]string{"version", "help", "completion", cobra.ShellCompRequestCmd}, name):
	case runtime.GOOS == "windows":
		s.restrictState()
	case name == "" || name == "agent":
		s.tellOfNoPrograms(s.progress)
	case name == "gateway" || name == "daemon":
		s.tellOfNoPrograms(s.out) // Their stderr is a log of JSON lines.
	}
}

// restrictState gives the state an ACL that its files inherit, since Windows ignores their modes.
func (s *session) restrictState() {
	home, err := config.HomeDir(os.Getenv)
	state := filepath.Join(home, policy.StateFolder)
	if err != nil || os.MkdirAll(state, 0o700) != nil {
		return // The command will meet the same error.
	}
	for _, path := range []string{state, config.Path(home), secret.KeyPath(home)} {
		if err := atomicfile.Restrict(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.warn("other users may be able to read this: " + err.Error())
		}
	}
}

func (s *session) tellOfNoPrograms(to *terminal.Output) {
	if _, err := exec.LookPath("sh"); err == nil {
		return
	}
	// The daemon keeps none of this open, and reports a broken configuration itself.
	look := *s
	defer func() {
		if look.forgetConfig(); look.store != nil {
			look.store.Close()
		}
	}()
	if a, err := look.openApp(); err == nil && !a.HasPrograms() {
		to.Line("No programs are installed here, so the agent has no shell tool. Its file, web and memory tools work.")
	}
}

// explainUnwritable adds the fix to a failure to use baihu's own directory.
func explainUnwritable(err error) error {
	home, homeErr := config.HomeDir(os.Getenv)
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if homeErr != nil || !ok || hint.Of(err) != "" || runtime.GOOS == "windows" {
		return err
	}
	if paths := (policy.Paths{}); !paths.Contains(home, pathErr.Path) && !paths.Contains(pathErr.Path, home) {
		return err
	}
	switch owner := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()); {
	case errors.Is(err, syscall.EROFS):
		return hint.With(err, "baihu keeps its state in %s, which is read-only: mount a writable volume there (-v baihu:%[1]s), "+
			"or set BAIHU_HOME to a writable folder", home)
	case errors.Is(err, fs.ErrPermission):
		return hint.With(err, "baihu keeps its state in %s, which must belong to its user: sudo chown -R %s %[1]s\n"+
			"for a container, do that to the host's folder or use a named volume; in Kubernetes, set fsGroup: %[3]d", home, owner, os.Getgid())
	}
	return err
}
