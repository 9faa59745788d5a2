package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// inheritedVariables are all that a command gets from baihu's environment. None holds a secret.
var inheritedVariables = []string{
	"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
	"VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV",
	"RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOROOT", "JAVA_HOME", "DEVELOPER_DIR",
	"SystemRoot", "PATHEXT", "ComSpec",
}

// certificateVariables name the authorities that a company's network needs programs to trust.
var certificateVariables = []string{
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "CARGO_HTTP_CAINFO",
}

// maxTempDirLength leaves room for a Unix socket's name, since its whole path may have only 107 bytes.
const maxTempDirLength = 72

// environment builds a command's environment from scratch (C4). proxy is a host:port, or "".
func (s *Sandbox) environment(tier Tier, proxy string) []string {
	env := []string{
		"PATH=" + s.SearchPath(), "HOME=" + s.homeDir(), "TMPDIR=" + s.tempDir(), "LANG=C.UTF-8",
		// Nobody is there to page, edit or type a password.
		"TERM=dumb", "SHELL=" + cmp.Or(s.LookPath("bash"), "/bin/sh"), "PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0",
		// Or `git status` would rewrite the index, and count as the last change to undo.
		"GIT_OPTIONAL_LOCKS=0",
		"GIT_CONFIG_SYSTEM=" + filepath.Join(s.gitDir(), gitConfigFile),
		// These would ask the owner about a host that the task has no need of.
		"npm_config_update_notifier=false", "GOTELEMETRY=off",
	}
	if filepath.Separator == '\\' {
		env = append(env, "USERPROFILE="+s.homeDir(), "APPDATA="+s.homeDir(), "LOCALAPPDATA="+s.homeDir(), "TEMP="+s.tempDir(), "TMP="+s.tempDir(),
			// Without it, a batch file's programs are looked for in the workspace first.
			"NoDefaultCurrentDirectoryInExePath=1")
	}
	if (tier == Namespaces || tier == Landlock) && len(s.tempDir()) > maxTempDirLength {
		env = withVariables(env, []string{"TMPDIR=/tmp"}) // The same folder.
	}
	if tier == Seatbelt && !s.options.SystemTrust {
		// With these a program checks certificates itself, and does not ask the system. Go's do so from 1.27.
		env = append(env, "SSL_CERT_FILE=/etc/ssl/cert.pem", "GODEBUG=x509sslcertoverrideplatform=1")
	}
	if proxy != "" {
		for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
			env = append(env, name+"=http://"+proxy)
		}
		env = append(env, "no_proxy=localhost,127.0.0.1,::1", "NO_PROXY=localhost,127.0.0.1,::1", "NODE_USE_ENV_PROXY=1")
	}
	if _, err := os.Stat(s.rustupHome()); err == nil {
		env = append(env, "RUSTUP_HOME="+s.rustupHome())
	}
	if _, modules, _ := s.javaCaches(); s.options.Only == nil && exists(modules) {
		env = append(env, "GRADLE_RO_DEP_CACHE="+filepath.Dir(modules))
	}
	if maven, _, _ := s.javaCaches(); s.options.Only == nil && exists(maven) {
		env = append(env, "MAVEN_OPTS=-Daether.offline.protocols=file") // So that `mvn -o` reads the owner's repository too.
	}
	if tier == Namespaces && s.outsideRepository() != nil {
		env = append(env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1") // The workspace is a mount of its own.
	}
	var inherited []string
	for _, name := range slices.Concat(inheritedVariables, certificateVariables) {
		if value := s.options.Getenv(name); value != "" {
			inherited = append(inherited, name+"="+value)
		}
	}
	return withVariables(env, inherited)
}

func (s *Sandbox) rustupHome() string {
	return cmp.Or(s.options.Getenv("RUSTUP_HOME"), filepath.Join(s.options.Paths.OwnerHome, ".rustup"))
}

// withVariables returns env with the given NAME=value pairs in force.
func withVariables(env, pairs []string) []string {
	env = slices.Clone(env)
	for _, pair := range pairs {
		name := pair[:strings.IndexByte(pair, '=')+1]
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name) }), pair)
	}
	return env
}
