package service

import (
	"cmp"
	"fmt"
	"html"
	"path/filepath"
	"strings"
	"time"

	"baihu/internal/hint"
)

const label = "baihu"

// A process can enter Seatbelt only once, so the daemon itself is left unconfined for its commands' sake.
const plist = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key><string>` + label + `</string>
	<key>ProgramArguments</key><array><string>%s</string><string>daemon</string></array>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ThrottleInterval</key><integer>5</integer>
	<key>ExitTimeOut</key><integer>30</integer>
	<key>HardResourceLimits</key><dict><key>Core</key><integer>0</integer></dict>
	<key>StandardOutPath</key><string>%[3]s</string>
	<key>StandardErrorPath</key><string>%[3]s</string>
</dict>
</plist>
`

type launchd struct {
	ownerHome, domain string
	run               func(program string, args ...string) (string, error)
}

func (l launchd) Path() string {
	return filepath.Join(l.ownerHome, "Library", "LaunchAgents", label+".plist")
}

// The log can hold a pairing code, so it is kept where only the owner reads it.
func logPath(d Daemon) string { return filepath.Join(d.Home, "daemon.log") }

func (launchd) Definition(d Daemon) (string, error) {
	var env strings.Builder
	for _, pair := range d.Env {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&env, "\t\t<key>%s</key><string>%s</string>\n", html.EscapeString(name), html.EscapeString(value))
	}
	return fmt.Sprintf(plist, html.EscapeString(d.Program), env.String(), html.EscapeString(logPath(d))), d.check()
}

func (l launchd) control(args ...string) error {
	_, err := l.run("launchctl", args...)
	return err
}

func (l launchd) target() string { return l.domain + "/" + label }
func (l launchd) loaded() bool   { return l.control("print", l.target()) == nil }

func (l launchd) Enable() (string, error) {
	if err := cmp.Or(l.Stop(), l.control("enable", l.target())); err != nil {
		return "", err
	}
	return "", l.Start()
}

func (l launchd) Disable() error { return l.Stop() }

func (l launchd) Start() error {
	if l.loaded() {
		return l.control("kickstart", l.target())
	}
	return l.control("bootstrap", l.domain, l.Path())
}

func (l launchd) Stop() error {
	if !l.loaded() {
		return nil
	}
	// It can return, with an error too, while the daemon is still draining.
	err := l.control("bootout", l.target())
	for deadline := time.Now().Add(35 * time.Second); l.loaded(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return cmp.Or(err, fmt.Errorf("launchd has not stopped %s", l.target()))
		}
	}
	return nil
}

func (l launchd) State() (string, bool, error) {
	description, err := l.run("launchctl", "print", l.target())
	if err == nil {
		_, rest, _ := strings.Cut(description, "state = ")
		state, _, _ := strings.Cut(rest, "\n")
		return state, state == "running", nil
	}
	if err := l.control("print", l.domain); err != nil {
		return "", false, hint.With(fmt.Errorf("this user has no launchd session: %w", err), "log in at the Mac's screen first")
	}
	return "not loaded", false, nil
}

func (launchd) Logs(d Daemon) string { return "tail " + logPath(d) }
