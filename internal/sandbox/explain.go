package sandbox

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// symptoms are what programs print when they meet a wall of the sandbox, each with its explanation.
var symptoms = []struct{ signs, explanation string }{
	{
		"docker.sock|podman.sock|connection to your authentication agent|.s.PGSQL.|mysqld.sock|Failed to connect to bus",
		"the sandbox reaches no Unix socket but its own; for a service with a TCP port, the owner can add that to network.allow_private and network.allowed_hosts",
	},
	{
		"ENOTFOUND|EAI_AGAIN|UnknownHostException|Unknown host|failure in name resolution|Could not resolve hostname|Network is unreachable",
		"the sandbox carries only TCP, and this program looked a name up in a way that it does not serve; pass it the proxy that https_proxy names",
	},
	{
		"ECONNREFUSED 127.0.0.1|ECONNREFUSED ::1|connect to localhost port|connect to 127.0.0.1 port",
		"the sandbox has its own loopback; for a service on the owner's, they can add its host:port to network.allow_private and network.allowed_hosts",
	},
	{
		"could not read Username|Permission denied (publickey)|Host key verification failed",
		"commands have no key for that host; for a code host, the owner can give them the use of one with: baihu git add REPOSITORY",
	},
	{
		"OSStatus -26276",
		"this program has macOS check certificates, which the sandbox keeps it from; a Go program built with 1.27 or later does without, or the owner can set sandbox.system_trust",
	},
	{
		"gpg failed to sign",
		"commands get none of the owner's signing keys, so the owner must run this in their own shell",
	},
	{
		`"no new privileges"|sudo: |are you root?`,
		"the sandbox gives no root rights; install into the workspace, or ask the owner to install it",
	},
	{
		"ptrace: Operation not permitted|Could not trace the inferior|PTRACE_TRACEME|unshare failed|create new namespace",
		"the sandbox allows no debugger and no sandbox inside it, so the owner must run this in their own shell",
	},
}

// Explain says why the sandbox seems to have made a command fail, and what can be done, or returns "".
// It needs only the last few kilobytes of the output. It never looks at the files that the output
// names, so a command learns nothing by printing one.
func (s *Sandbox) Explain(output string, status int) string {
	v := s.lastView.Load()
	if status == 0 || v == nil {
		return ""
	}
	for _, symptom := range symptoms {
		if slices.ContainsFunc(strings.Split(symptom.signs, "|"), func(sign string) bool { return strings.Contains(output, sign) }) {
			return symptom.explanation
		}
	}
	refusal := regexp.MustCompile(`(?i)permission denied|read-only file system|no such file|not permitted|EACCES|EROFS`)
	absolute := regexp.MustCompile("(?:^|[\\s'\"`‘(=])(/[^\\s'\"`’:,)]+)")
	for line := range strings.Lines(output) {
		found := absolute.FindAllStringSubmatch(line, -1)
		if found == nil || !refusal.MatchString(line) {
			continue
		}
		// A program's own name comes first.
		if explanation := s.explainPath(v, filepath.Clean(found[len(found)-1][1]), strings.ToLower(line)); explanation != "" {
			return explanation
		}
	}
	return ""
}

func (s *Sandbox) explainPath(v *view, path, line string) string {
	for link, target := range v.Links {
		if within(link, path) {
			path = target + path[len(link):]
			break
		}
	}
	missing := strings.Contains(line, "no such file")
	switch allowed := v.accessTo(path); {
	case allowed == mayWrite, allowed == mayRead && missing:
		return ""
	case v.Repository != nil && within(v.Repository.CommonDir, path):
		return "this repository's git directory is outside the workspace, so commands can commit there but not change its settings, " +
			"hooks or work trees, nor remove objects; the owner can make the repository's top the workspace"
	case allowed == mayRead:
		return path + " is read-only in the sandbox; write to the workspace, $HOME or /tmp, for example by installing into a virtual environment"
	case s.mustStayHidden(path):
		return path + " is always hidden from commands"
	case slices.ContainsFunc([]string{"/tmp", "/dev", "/proc"}, func(dir string) bool { return within(dir, path) }) && !within(s.options.Paths.OwnerHome, path):
		return ""
	}
	return path + " is outside the sandbox; if it exists and need only be read, the owner can add it to sandbox.read_paths"
}
