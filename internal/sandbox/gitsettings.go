package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"baihu/internal/atomicfile"
)

const (
	gitConfigFile = "config"
	gitIgnoreFile = "ignore"
)

// carriedGitSettings shape a commit and hold no credential.
const carriedGitSettings = `^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|excludesfile)|pull\.(rebase|ff)|push\.(default|autosetupremote))$`

// writeGitSettings gives commands the owner's name and address, and the owner's list of files never
// to commit. They rank lowest, so a repository's own settings still win.
func (s *Sandbox) writeGitSettings(ctx context.Context) error {
	home := s.options.Paths.OwnerHome
	excludes := filepath.Join(cmp.Or(s.options.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
	var config strings.Builder
	set := func(name, value string) {
		section, key, _ := strings.Cut(name, ".")
		fmt.Fprintf(&config, "[%s]\n\t%s = \"%s\"\n", section, key, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace(value))
	}
	set("user.name", "baihu")
	set("user.email", "baihu@localhost")
	// Detached upkeep would be killed half done when the command ends.
	set("gc.autodetach", "false")
	set("maintenance.autodetach", "false")
	set("core.excludesfile", filepath.Join(s.gitDir(), gitIgnoreFile))
	for entry := range strings.SplitSeq(s.ownersGitSettings(ctx), "\x00") {
		switch name, value, ok := strings.Cut(entry, "\n"); {
		case name == "core.excludesfile":
			excludes = value
		case ok:
			set(name, value)
		}
	}
	var ignored []byte
	if resolved, ok := s.outOfReach(excludes); ok {
		ignored, _ = os.ReadFile(resolved)
	}

	dir, err := os.OpenRoot(s.gitDir())
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, content := range map[string][]byte{gitConfigFile: []byte(config.String()), gitIgnoreFile: ignored} {
		if old, _ := dir.ReadFile(name); !bytes.Equal(old, content) {
			if err := atomicfile.Write(dir, name, content, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// ownersGitSettings asks git, since the answer can depend on conditional includes. Reading the global
// file runs nothing from the workspace.
func (s *Sandbox) ownersGitSettings(ctx context.Context) string {
	git := s.LookPath("git")
	if git == "" {
		return ""
	}
	cmd := exec.CommandContext(ctx, git, "config", "--global", "--includes", "--type=path", "-z", "--get-regexp", carriedGitSettings)
	cmd.Dir = s.options.Paths.Workspace
	cmd.Env = []string{"HOME=" + s.options.Paths.OwnerHome}
	for _, name := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "SystemRoot"} {
		if value := s.options.Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	output, _ := cmd.Output() // It fails when nothing is set.
	return string(output)
}
