//go:build unix

package service

import (
	"encoding/xml"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"baihu/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func awkwardDaemon(t *testing.T) Daemon {
	program := filepath.Join(t.TempDir(), "100% <my> & bin", "baihu")
	must(t, os.Mkdir(filepath.Dir(program), 0o755))
	must(t, os.WriteFile(program, nil, 0o755))
	return Daemon{Program: program, Home: "/srv/a&b", Env: []string{`BAIHU_HOME=/srv/"a" %h \n $x </string>`}}
}

func TestSystemdAcceptsBothUnits(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	analyze, d := testenv.Program(t, "systemd-analyze"), awkwardDaemon(t)
	user, err := systemd{}.Definition(d)
	must(t, err)
	system, err := SystemUnit(d, 1000)
	must(t, err)
	for scope, unit := range map[string]string{"--user": user, "--system": system} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, unitName), []byte(unit), 0o644))
		verify := exec.Command(analyze, scope, "--man=no", "verify", filepath.Join(dir, unitName))
		verify.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+dir)
		// An unknown key is only a warning.
		if output, err := verify.CombinedOutput(); err != nil || strings.Contains(string(output), unitName) {
			t.Errorf("%s: %v\n%s\n%s", scope, err, output, unit)
		}
		if want := `Environment="BAIHU_HOME=/srv/\"a\" %%h \\n $x </string>"`; !strings.Contains(unit, want) {
			t.Errorf("%s is not in:\n%s", want, unit)
		}
	}
}

func TestALineBreakCannotAddASetting(t *testing.T) {
	for _, m := range []Manager{systemd{}, launchd{}} {
		if _, err := m.Definition(Daemon{Program: "/bin/baihu", Env: []string{"PATH=/a\nExecStartPre=/decoy"}}); err == nil {
			t.Errorf("%T takes it", m)
		}
	}
}

func TestPlistKeepsTextAsText(t *testing.T) {
	d := awkwardDaemon(t)
	text, err := launchd{}.Definition(d)
	must(t, err)
	var parsed struct {
		Arguments []string `xml:"dict>array>string"`
		Env       []string `xml:"dict>dict>string"`
		Strings   []string `xml:"dict>string"`
	}
	must(t, xml.Unmarshal([]byte(text), &parsed))
	if !slices.Equal(parsed.Arguments, []string{d.Program, "daemon"}) || len(parsed.Env) != 1 || "BAIHU_HOME="+parsed.Env[0] != d.Env[0] ||
		!slices.Contains(parsed.Strings, "/srv/a&b/daemon.log") {
		t.Errorf("%q from:\n%s", parsed, text)
	}
}

func TestLaunchdIsReloadedAndUnloaded(t *testing.T) {
	var loaded bool
	var changes []string
	m := launchd{ownerHome: t.TempDir(), domain: "gui/501", run: func(_ string, args ...string) (string, error) {
		switch {
		case args[0] == "print" && args[1] == "gui/501":
		case args[0] == "print" && loaded:
			return "gui/501/baihu = {\n\tstate = running\n}", nil
		case args[0] == "print", args[0] == "bootstrap" && loaded:
			return "", errors.New("refused")
		default:
			changes = append(changes, args[0])
			loaded = args[0] == "bootstrap" || loaded && args[0] != "bootout"
		}
		return "", nil
	}}
	for range 2 {
		_, err := Install(m, awkwardDaemon(t))
		must(t, err)
	}
	if _, running, err := m.State(); !running || err != nil || !Installed(m) {
		t.Errorf("it does not run: %v", err)
	}
	must(t, Uninstall(m))
	if got := strings.Join(changes, " "); got != "enable bootstrap bootout enable bootstrap bootout" || Installed(m) {
		t.Errorf("launchctl was told: %s", got)
	}
}
