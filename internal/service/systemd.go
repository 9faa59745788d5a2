package service

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"baihu/internal/hint"
)

const unitName = "baihu.service"

// unit takes the service's own lines and the target that wants it.
const unit = `# Written by "baihu service". Put changes in a drop-in, with "systemctl edit".
[Unit]
Description=baihu, a self-hosted AI agent
StartLimitIntervalSec=0
%s
Type=exec
Restart=on-failure
RestartSec=5
# baihu ends its own commands after giving turns 20 seconds to finish.
KillMode=mixed
TimeoutStopSec=30
# A command that runs out of memory does not take the daemon with it.
OOMPolicy=continue

NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
KeyringMode=private
LimitCORE=0
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
SystemCallArchitectures=native
SystemCallFilter=~@clock @cpu-emulation @module @obsolete @raw-io @reboot @swap
SystemCallErrorNumber=EPERM
# These would break the sandbox: RestrictNamespaces, RestrictSUIDSGID, ProtectKernelTunables,
# ProtectKernelLogs, ProtectHostname, ProcSubset, and filtering @mount or @debug.
# MemoryDenyWriteExecute would break Node.

[Install]
WantedBy=%s
`

// A user's manager can set these up only in a user namespace of its own, which Ubuntu refuses it.
const systemHardening = `
ProtectSystem=full
PrivateDevices=yes
ProtectControlGroups=yes
# Root needs this one to make a user namespace. No other user gets it.
CapabilityBoundingSet=CAP_SETFCAP
`

// quote makes text one word of a unit, with no specifier in it.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}

func serviceSection(d Daemon) (string, error) {
	if strings.ContainsAny(d.Program, `"'\$`) {
		return "", hint.With(fmt.Errorf("systemd does not start a program whose path has a quote, a backslash or a dollar sign: %s", d.Program),
			"move baihu to another folder, such as /usr/local/bin")
	}
	section := "\n[Service]\nExecStart=" + quote(d.Program) + " daemon"
	for _, pair := range d.Env {
		section += "\nEnvironment=" + quote(pair)
	}
	return section, d.check()
}

// SystemUnit is a unit for the machine's own systemd, which runs the daemon as the user with this ID.
func SystemUnit(d Daemon, uid int) (string, error) {
	section, err := serviceSection(d)
	own := "Wants=network-online.target\nAfter=network-online.target\n" + section + "\nUser=" + strconv.Itoa(uid) + systemHardening
	return fmt.Sprintf(unit, own, "multi-user.target"), err
}

type systemd struct{ configDir string }

func (s systemd) Path() string { return filepath.Join(s.configDir, "systemd", "user", unitName) }

func (systemd) Definition(d Daemon) (string, error) {
	section, err := serviceSection(d)
	return fmt.Sprintf(unit, section, "default.target"), err
}

func systemctl(args ...string) (string, error) {
	return run("systemctl", append([]string{"--user"}, args...)...)
}

func (systemd) do(commands ...[]string) error {
	for _, args := range commands {
		if _, err := systemctl(args...); err != nil {
			return err
		}
	}
	return nil
}

func (s systemd) Enable() (string, error) {
	if err := s.do([]string{"daemon-reload"}, []string{"enable", unitName}, []string{"restart", unitName}); err != nil {
		return "", err
	}
	uid := strconv.Itoa(os.Getuid())
	if lingers, _ := run("loginctl", "show-user", uid, "--property=Linger", "--value"); lingers == "yes" {
		return "", nil
	}
	if _, err := run("loginctl", "--no-ask-password", "enable-linger", uid); err != nil {
		return "the service runs only while you are logged in, until you run: sudo loginctl enable-linger " + uid, nil
	}
	return "", nil
}

func (s systemd) Disable() error { return s.do([]string{"disable", "--now", unitName}) }
func (s systemd) Start() error   { return s.do([]string{"start", unitName}) }
func (s systemd) Stop() error    { return s.do([]string{"stop", unitName}) }

func (systemd) State() (string, bool, error) {
	state, err := systemctl("show", unitName, "--property=SubState", "--value")
	if err != nil {
		return "", false, hint.With(fmt.Errorf("this user has no systemd manager here: %w", err),
			"log in as this user, not through su or sudo; or make a system service: baihu service print --system | sudo tee /etc/systemd/system/%s\n"+
				"without systemd, have your supervisor run: baihu daemon", unitName)
	}
	return state, state == "running", nil
}

func (systemd) Logs(Daemon) string { return "journalctl --user-unit baihu" }
