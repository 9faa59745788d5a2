package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"baihu/internal/policy"
)

// Browser is a sandbox for one run of a browser. It holds none of the owner's files, and its scratch area ends with it.
type Browser struct {
	*Sandbox
	program string
	env     []string
	inUse   *flock.Flock
}

// NewBrowser refuses where no kernel sandbox works.
func NewBrowser(options Options, program string) (*Browser, error) {
	b, err := newBrowser(options, program)
	if err != nil {
		return nil, err
	} else if status := b.Status(); status.Tier == None {
		b.Discard()
		return nil, policy.Refuse("N8", "the browser runs only in a kernel sandbox, and none works here (%s); web_fetch reads pages without one", strings.Join(status.Passed, "; "))
	}
	b.env = []string{"TMPDIR=/tmp"} // The same folder, by a name that leaves room for a socket's.
	return b, nil
}

// NewWindow is not confined, so that it can reach the owner's screen. No model may drive it.
func NewWindow(options Options, program string) (*Browser, error) {
	options.Tier = None
	b, err := newBrowser(options, program)
	if err != nil {
		return nil, err
	}
	b.env = []string{"TMPDIR=" + os.TempDir(), "XAUTHORITY=" + filepath.Join(options.Paths.OwnerHome, ".Xauthority")}
	for _, name := range []string{"DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "XDG_SESSION_TYPE"} {
		if value := options.Getenv(name); value != "" {
			b.env = append(b.env, name+"="+value)
		}
	}
	return b, nil
}

func newBrowser(options Options, program string) (*Browser, error) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	only := &Folders{Read: []string{filepath.Dir(program)}}
	b := &Browser{Sandbox: New(options.apart(filepath.Join("browser", rand.Text()[:10]), only)), program: program}
	if paths := options.Paths; b.mustStayHidden(only.Read[0]) || paths.Contains(paths.Workspace, program) || paths.Contains(only.Read[0], paths.Workspace) {
		return nil, errors.New("browser.program must be in a folder of its own, outside the workspace")
	}
	if fontCache := "/var/cache/fontconfig"; exists(fontCache) { // Or each start would read every font.
		only.Read = append(only.Read, fontCache)
	}
	dir := b.options.StateDir
	b.inUse = flock.New(dir + ".lock")
	if err = os.MkdirAll(filepath.Dir(dir), 0o700); err == nil {
		err = b.inUse.Lock()
	}
	if err != nil {
		return nil, err
	}
	RemoveLostProfiles(options.Paths.BaihuHome)
	return b, b.prepareScratch()
}

// RemoveLostProfiles removes those of browsers whose baihu was killed.
func RemoveLostProfiles(home string) {
	folder := filepath.Join(home, policy.StateFolder, "browser")
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if dir := filepath.Join(folder, entry.Name()); entry.IsDir() {
			lock := flock.New(dir + ".lock")
			if isFree, _ := lock.TryLock(); isFree {
				removeProfile(dir, lock)
			}
		}
	}
}

func removeProfile(dir string, lock *flock.Flock) {
	_ = errors.Join(os.RemoveAll(dir), os.Remove(lock.Path()), lock.Close()) // What is left is tried again at the next start.
}

// Home is the folder that it can write in.
func (b *Browser) Home() string { return b.homeDir() }

// Discard removes all that the browser has stored.
func (b *Browser) Discard() {
	b.Close()
	removeProfile(b.options.StateDir, b.inUse)
}

// Drive runs it until it exits or ctx ends. It gets commands and gives answers on the files 3 and 4, which no other program has.
func (b *Browser) Drive(ctx context.Context, args []string, commands io.Reader, answers, log io.Writer, connect Outlet) (status int, _ error) {
	const script = `exec "$0" ${http_proxy:+"--proxy-server=$http_proxy"} "$@" 3<&0 4>&1 </dev/null >&2`
	invocation := policy.Invocation{Args: append([]string{"sh", "-c", script, b.program}, args...), Env: b.env, Stdout: policy.Stdout, Stderr: policy.Stderr}
	return b.Run(ctx, Job{Dir: b.homeDir(), Programs: []Program{{Invocation: invocation, Input: commands, path: "/bin/sh"}}, Stdout: answers, Stderr: log, Connect: connect})
}
