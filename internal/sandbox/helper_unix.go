//go:build unix

package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// RunHelperIfAsked does not return if this process was started as a helper or a probe.
func RunHelperIfAsked() {
	switch {
	case os.Args[0] == helperName:
		serveHelper()
		os.Exit(0)
	case len(os.Args) == 3 && os.Args[1] == probeArgument:
		runProbe()
		os.Exit(0)
	}
	canBeHelper.Store(true)
}

// canBeHelper keeps a binary that would not serve as a helper, such as a test's, from starting copies of itself without end.
var canBeHelper atomic.Bool

// confinement is a tier, set up in the helper.
type confinement struct {
	// proxy is the host:port at which commands find the proxy, or "".
	proxy string
	// supervised is as in [Status], and interruptible as in the supervisor.
	supervised, interruptible bool
	// prepare, if set, readies it for a pipeline.
	prepare func(pipeline launch, journal *os.File) error
	// start starts a confined process.
	start func(path string, args []string, attr *syscall.ProcAttr) (pid int, err error)
	// try makes the start-up attempts from within the confinement.
	try func(decoys) ([]Attempt, error)
	// reset, if set, forgets what the last command was given.
	reset func()
	// ports and dial, if set, list and reach the running pipeline's listeners.
	ports func() []uint16
	dial  func(endpoint) (fd int, found bool)
}

// launcher is the helper process. It runs one pipeline at a time, so every process below it and
// every connection it sees belongs to that pipeline.
type launcher struct {
	control wire
	limits  Limits
	confinement

	running atomic.Bool
	// telling orders connections against the end of the pipeline.
	telling sync.Mutex
	// mu orders starting against killing.
	mu sync.Mutex
	// exceeded says which limit the running pipeline has passed.
	exceeded string
	// witness is the running pipeline's, or nil.
	witness atomic.Pointer[os.File]
}

func serveHelper() {
	lifeline, err := newWire(os.NewFile(lifelineFD, "lifeline"))
	if err != nil {
		return
	}
	control, err := newWire(os.NewFile(controlFD, "control"))
	if err != nil {
		return
	}
	l := &launcher{control: control}
	go func() {
		l.serveQueries(lifeline)
		l.mu.Lock()
		killDescendants()
		l.testify()
		os.Exit(0)
	}()
	var request setup
	if _, err := control.receive(&request); err != nil {
		return
	}
	if err := l.setUp(request); err != nil {
		_ = control.send(ready{Error: err.Error()})
		return
	}
	for err = control.send(ready{Proxy: l.proxy, Supervised: l.supervised, Interruptible: l.interruptible}); err == nil; {
		var pipeline launch
		var fds []int
		if fds, err = control.receive(&pipeline); err == nil {
			err = l.run(pipeline, fds)
		}
	}
}

func (l *launcher) setUp(request setup) (err error) {
	l.limits = request.Limits
	// A core dump would be written, or piped to a handler, outside the sandbox.
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return err
	}
	if l.confinement, err = confine(request, l); err != nil || request.Tier == None {
		return err
	}
	attempts, err := l.try(request.Decoys)
	if err != nil {
		return fmt.Errorf("the proof did not run: %w", err)
	}
	return verdict(attempts)
}

// handOver passes a command's connection to baihu.
func (l *launcher) handOver(fd int, service string) {
	_ = l.tell(event{Service: service}, fd) // If baihu has gone, the lifeline says so.
}

func (l *launcher) tell(e event, fd int) error {
	l.telling.Lock()
	defer l.telling.Unlock()
	if !l.running.Load() {
		return errors.New("no command is running")
	}
	return l.control.send(e, fd)
}

func handOverAll(listener *net.TCPListener, service string, handOver func(fd int, service string)) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			time.Sleep(watchInterval)
			continue
		}
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { handOver(int(fd), service) })
		}
		conn.Close()
	}
}

func (l *launcher) run(pipeline launch, fds []int) error {
	var journal *os.File
	if at := len(fds) - 2; pipeline.Journaled {
		journal = os.NewFile(uintptr(fds[at]), "journal")
		fds = slices.Delete(fds, at, at+1)
	}
	if l.prepare != nil {
		if err := l.prepare(pipeline, journal); err != nil {
			closeFDs(fds...)
			return l.control.send(event{Error: "the sandbox cannot hide files from this command: " + err.Error()})
		}
	}
	l.mu.Lock()
	l.running.Store(true)
	l.exceeded = ""
	if last := len(fds) - 1; pipeline.Witnessed {
		l.witness.Store(os.NewFile(uintptr(fds[last]), "witness"))
		fds = fds[:last]
	}
	waiting, last := map[int]bool{}, 0
	for _, p := range pipeline.Processes {
		if last = l.startProcess(string(pipeline.Dir), p, fds); last != 0 {
			waiting[last] = true
		}
	}
	l.mu.Unlock()
	closeFDs(fds...)

	stopWatching := l.watch()
	end := event{Status: statusNotRunnable}
	for len(waiting) > 0 {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			break
		}
		if status.Stopped() { // For the supervisor, which traces it for a moment.
			continue
		}
		if delete(waiting, pid); pid == last {
			end.Status = shellStatus(status)
		}
	}
	stopWatching()

	l.mu.Lock()
	defer l.mu.Unlock()
	killDescendants()
	if l.reset != nil {
		l.reset()
	}
	l.telling.Lock()
	defer l.telling.Unlock()
	l.running.Store(false)
	end.Error = l.exceeded
	err := l.control.send(end)
	if err != nil {
		l.testify()
	}
	l.witness.Swap(nil).Close()
	return err
}

// testify dates the end of a pipeline that baihu will not hear of. Nothing of it may be alive.
func (l *launcher) testify() {
	_, _ = l.witness.Load().WriteString("ended\n") // Without it, all changes until baihu's next start count as the pipeline's.
}

// startProcess returns 0, having said why on the process's stderr, if it cannot be started.
func (l *launcher) startProcess(dir string, p launchProcess, fds []int) int {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0
	}
	defer null.Close()
	files := make([]uintptr, len(p.Files))
	for i, index := range p.Files {
		if files[i] = null.Fd(); index >= 0 {
			files[i] = uintptr(fds[index])
		}
	}
	args := strings.Split(string(p.Args), "\x00")
	pid, err := l.start(string(p.Path), args, &syscall.ProcAttr{
		Dir: dir, Env: strings.Split(string(p.Env), "\x00"), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		message := fmt.Sprintf("%.200s: cannot be started: %v", args[0], err)
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
			message += " (if it needs files outside the usual places, the owner can list them in sandbox.read_paths)"
		}
		_, _ = syscall.Write(int(files[2]), []byte(message+"\n"))
		return 0
	}
	started(pid, l.limits)
	return pid
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// watchInterval is how often a running pipeline is measured against its limits.
const watchInterval = 50 * time.Millisecond

// watch enforces the limits until the returned function is called. Short commands never pay for it.
func (l *launcher) watch() (stop func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(watchInterval, func() {
		var tree processTree
		for {
			if exceeded := tree.exceeds(l.limits); exceeded != "" {
				l.mu.Lock()
				defer l.mu.Unlock()
				select {
				case <-done:
				default:
					l.exceeded = exceeded
					killDescendants()
				}
				return
			}
			select {
			case <-done:
				return
			case <-time.After(watchInterval):
			}
		}
	})
	return func() { timer.Stop(); close(done) }
}

func tooManyProcesses(limits Limits) string {
	return fmt.Sprintf("the command was ended: it ran more than %d processes at once (sandbox.max_processes)", limits.Processes)
}

// reapExited collects the children that have ended, and reports whether any other remains.
func reapExited() (remain bool) {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if pid <= 0 && !errors.Is(err, syscall.EINTR) {
			return err == nil
		}
	}
}
