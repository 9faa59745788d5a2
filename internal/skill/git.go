package skill

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
)

func isRepository(source string) bool {
	_, err := os.Stat(source)
	return err != nil && (strings.Contains(source, "://") || strings.Contains(source, "@") && strings.Contains(source, ":"))
}

// clone fetches URL or URL#BRANCH with the owner's git, and returns it without any credential.
func clone(ctx context.Context, source, dir, proxy string) (string, error) {
	address, branch, _ := strings.Cut(source, "#")
	args := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.autocrlf=false", "clone", "--quiet", "--depth=1", "--no-recurse-submodules", "--template="}
	if branch != "" {
		args = append(args, "--branch="+branch)
	}
	git := exec.CommandContext(ctx, "git", append(args, "--", address, dir)...)
	git.Env = append(os.Environ(), "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "GIT_LFS_SKIP_SMUDGE=1")
	if proxy != "" {
		git.Env = append(git.Env, "http_proxy="+proxy, "https_proxy="+proxy)
	}
	if u, err := url.Parse(source); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		source = u.String()
	}
	if output, err := git.CombinedOutput(); err != nil {
		return "", fmt.Errorf("git could not fetch %s: %w: %s", source, err, strings.TrimSpace(string(output)))
	}
	return source, nil
}
