// Package service runs the daemon under the owner's own service manager: systemd or launchd.
package service

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"baihu/internal/atomicfile"
	"baihu/internal/hint"
)

// Daemon says how the daemon is started.
type Daemon struct {
	Program string
	// Home is baihu's own directory.
	Home string
	// Env holds NAME=VALUE pairs. The file that they go in is no place for a secret.
	Env []string
}

func (d Daemon) check() error {
	for _, text := range append([]string{d.Program, d.Home}, d.Env...) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return fmt.Errorf("%q cannot be written in a service file: it is not plain text", text)
		}
	}
	return nil
}

// Manager is a service manager, acting for the current user.
type Manager interface {
	// Path is where the service's file goes, and Definition what it holds.
	Path() string
	Definition(Daemon) (string, error)
	// Enable makes the service in the file start by itself from now on, and restarts it.
	Enable() (warning string, _ error)
	Disable() error
	Start() error
	Stop() error
	// State is the manager's own word for how the service is.
	State() (state string, running bool, _ error)
	// Logs is the command that shows the log.
	Logs(Daemon) string
}

// Native returns this system's manager.
func Native() (Manager, error) {
	home, err := os.UserHomeDir()
	switch {
	case err != nil:
		return nil, err
	case runtime.GOOS == "linux":
		return systemd{configDir: cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))}, nil
	case runtime.GOOS == "darwin":
		return launchd{ownerHome: home, domain: fmt.Sprint("gui/", os.Getuid()), run: run}, nil
	}
	return nil, hint.With(errors.New("baihu service knows only systemd and launchd"), "have the Task Scheduler run `baihu daemon` at login")
}

// Installed reports whether the service's file exists.
func Installed(m Manager) bool {
	_, err := os.Lstat(m.Path())
	return err == nil
}

// Install writes or replaces the service's file, and starts the service.
func Install(m Manager, d Daemon) (warning string, _ error) {
	definition, err := m.Definition(d)
	if err != nil {
		return "", err
	}
	// Nothing is written where there is no manager to read it.
	if _, _, err := m.State(); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(m.Path()), 0o755); err != nil {
		return "", err
	}
	dir, err := os.OpenRoot(filepath.Dir(m.Path()))
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if err := atomicfile.Write(dir, filepath.Base(m.Path()), []byte(definition), 0o644); err != nil {
		return "", err
	}
	return m.Enable()
}

// Uninstall stops the service and removes its file.
func Uninstall(m Manager) error {
	if err := m.Disable(); err != nil {
		return err
	}
	if err := os.Remove(m.Path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// run returns a program's output, and puts what it complained of in the error.
func run(program string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %s", program, strings.Join(args, " "), cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return strings.TrimSpace(string(output)), err
}
