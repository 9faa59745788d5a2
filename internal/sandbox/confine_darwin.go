package sandbox

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var platformTiers = []Tier{Seatbelt}

const sandboxExec = "/usr/bin/sandbox-exec"

// selfPath has no symlinks, as a path in a profile must not. Homebrew installs through one.
func selfPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(self)
}

func helperAttributes(Tier) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// confine starts every command through sandbox-exec. The proof does too, so a profile that is wrong
// or that macOS rejects leaves the tier unused.
func confine(request setup, l *launcher) (confinement, error) {
	if request.Tier == None {
		return confinement{start: syscall.ForkExec}, nil
	}
	self, err := selfPath()
	if err != nil {
		return confinement{}, err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback.AsSlice()})
	if err != nil {
		return confinement{}, err
	}
	go handOverAll(listener, "", l.handOver)
	proxy := listener.Addr().String()
	_, port, _ := net.SplitHostPort(proxy)
	request.View.Read = append(request.View.Read, self)
	// There is no private loopback here, so local services too are reached by way of the proxy.
	variables := []string{"no_proxy=", "NO_PROXY="}
	if dir := ownSystemTemp(request.Temp); dir != "" {
		request.View.Write, variables = append(request.View.Write, dir), append(variables, "DIRHELPER_USER_DIR_SUFFIX="+filepath.Base(dir))
	}
	prefix := []string{sandboxExec, "-p", seatbeltProfile(request.View, request.Temp, port, request.SystemTrust), "--"}
	return confinement{
		proxy: proxy,
		prepare: func(pipeline launch, _ *os.File) error {
			v := request.View
			v.Hidden = slices.Concat(v.Hidden, pipeline.hidden())
			prefix[2] = seatbeltProfile(v, request.Temp, port, request.SystemTrust)
			return nil
		},
		start: func(path string, args []string, attr *syscall.ProcAttr) (int, error) {
			attr.Env = withVariables(attr.Env, variables)
			return syscall.ForkExec(sandboxExec, slices.Concat(prefix, []string{path}, args[1:]), attr)
		},
		try: func(d decoys) (attempts []Attempt, _ error) {
			targets, err := json.Marshal(d)
			if err != nil {
				return nil, err
			}
			output, err := exec.Command(sandboxExec, slices.Concat(prefix[1:], []string{self, probeArgument, string(targets)})...).CombinedOutput()
			if err != nil {
				return nil, fmt.Errorf("%w: %s", err, output)
			}
			err = json.Unmarshal(output, &attempts)
			return attempts, err
		},
	}, nil
}

// ownSystemTemp makes a folder for one sandbox in the user's temporary one, or returns "". mktemp and xcrun ask the
// system for that in place of reading TMPDIR, and the rest of it holds other programs' files.
func ownSystemTemp(scratch string) string {
	getconf := exec.Command("/usr/bin/getconf", "DARWIN_USER_TEMP_DIR")
	getconf.Env = []string{}
	output, _ := getconf.Output() // Without any, no path is found below.
	// Only the part that no command can replace is resolved.
	base, err := filepath.EvalSymlinks(strings.TrimSpace(string(output)))
	if err != nil || !filepath.IsAbs(base) {
		return ""
	}
	dir := filepath.Join(base, fmt.Sprintf("baihu.%.8x", sha256.Sum256([]byte(scratch))))
	if os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	return dir
}

// groups are the process groups seen below the helper. macOS has no subreaper, so an orphan can only
// be found by its group.
var groups sync.Map

func started(pid int, _ Limits) { groups.Store(pid, true) }

type processTree struct{}

// count notes the groups of the command's processes, and returns how many processes there are.
func (processTree) count() int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	ours := map[int32]bool{int32(os.Getpid()): true}
	for grew := true; grew; {
		grew = false
		for _, p := range all {
			if _, inGroup := groups.Load(int(p.Eproc.Pgid)); !ours[p.Proc.P_pid] && (inGroup || ours[p.Eproc.Ppid]) {
				ours[p.Proc.P_pid], grew = true, true
				groups.Store(int(p.Eproc.Pgid), true)
			}
		}
	}
	return len(ours) - 1
}

func (t processTree) exceeds(limits Limits) string {
	if t.count() > limits.Processes {
		return tooManyProcesses(limits)
	}
	return ""
}

func killDescendants() {
	processTree{}.count()
	for group := range groups.Range {
		if id := group.(int); id > 1 && id != os.Getpid() {
			_ = unix.Kill(-id, unix.SIGKILL)
		}
	}
	groups.Clear()
	for tries := 0; reapExited() && tries < 1000; tries++ {
		time.Sleep(time.Millisecond)
	}
}
