//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	helperStartTimeout = 20 * time.Second
	// helperStopTimeout is how long a helper gets to kill what its command started.
	helperStopTimeout = 10 * time.Second
	// maxConnections is how many connections one command can have open through baihu.
	maxConnections = 512
)

// helper is baihu's end of a helper process.
type helper struct {
	control  wire
	lifeline wire
	process  *os.Process
	exited   chan struct{}
	// mounted is the writable directories as they were when the helper took hold of them.
	mounted map[string]fs.FileInfo

	env                       []string
	furnished                 bool
	supervised, interruptible bool
}

func startHelper(s *Sandbox, tier Tier) (*helper, error) {
	if !canBeHelper.Load() {
		return nil, errors.New("this program has not called RunHelperIfAsked")
	}
	// Working the view out takes about as long as the kernel needs to make the namespaces.
	view := sync.OnceValue(s.view)
	if tier != None {
		go view()
	}
	h, err := spawnHelper(tier)
	if err != nil {
		return nil, err
	}
	if err := h.setUp(s, tier, view); err != nil {
		h.stop()
		return nil, err
	}
	return h, nil
}

func spawnHelper(tier Tier) (*helper, error) {
	self, err := selfPath()
	if err != nil {
		return nil, err
	}
	control, theirControl, err := newWirePair()
	if err != nil {
		return nil, err
	}
	defer theirControl.Close()
	h := &helper{control: control, exited: make(chan struct{})}
	lifeline, theirLifeline, err := newWirePair()
	if err != nil {
		h.control.Close()
		return nil, err
	}
	defer theirLifeline.Close()
	h.lifeline = lifeline
	h.process, err = os.StartProcess(self, []string{helperName}, &os.ProcAttr{
		Dir: "/", Env: []string{}, Sys: helperAttributes(tier),
		Files: []*os.File{controlFD: theirControl, lifelineFD: theirLifeline},
	})
	if err != nil {
		h.dismiss()
		return nil, fmt.Errorf("the kernel refused to start the helper: %w", errors.Unwrap(err))
	}
	go func() {
		_, _ = h.process.Wait()
		close(h.exited)
	}()
	return h, nil
}

func (h *helper) setUp(s *Sandbox, tier Tier, view func() view) error {
	request := setup{Tier: tier, Limits: s.options.Limits, Home: s.homeDir(), Temp: s.tempDir(), Workspace: s.options.Paths.Workspace, SystemTrust: s.options.SystemTrust}
	if tier != None {
		decoys, remove, err := makeDecoys(s)
		if err != nil {
			return err
		}
		defer remove()
		request.View, request.Decoys, request.Services = view(), decoys, loopbackServices(s.options.LocalServices)
		s.lastView.Store(&request.View)
	}
	h.mounted = map[string]fs.FileInfo{}
	for _, dir := range request.View.Write {
		h.mounted[dir], _ = os.Stat(dir)
	}
	var answer ready
	err := errors.Join(h.control.SetDeadline(time.Now().Add(helperStartTimeout)), h.control.send(request))
	if err == nil {
		_, err = h.control.receive(&answer)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the helper did not answer: %w", err)
	case answer.Error != "":
		return errors.New(answer.Error)
	}
	h.env, h.supervised, h.interruptible = s.environment(tier, answer.Proxy), answer.Supervised, answer.Interruptible
	return h.control.SetDeadline(time.Time{})
}

// loopbackServices picks the services that clients would dial directly, by port.
func loopbackServices(hostports []string) map[uint16]string {
	services := map[uint16]string{}
	for _, hostport := range hostports {
		hostport = strings.ToLower(hostport)
		address, err := netip.ParseAddrPort(strings.Replace(hostport, "localhost:", "127.0.0.1:", 1))
		if err == nil && (address.Addr() == loopback || address.Addr() == netip.IPv6Loopback()) {
			services[address.Port()] = hostport
		}
	}
	return services
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// fresh reports whether an idle helper is alive and still holds the right directories.
func (h *helper) fresh() bool {
	select {
	case <-h.exited:
		return false
	default:
	}
	for dir, then := range h.mounted {
		if now, err := os.Stat(dir); err != nil || !os.SameFile(then, now) {
			return false
		}
	}
	return true
}

// dismiss tells the helper to kill what it started and exit.
func (h *helper) dismiss() {
	h.lifeline.Close()
	h.control.Close()
}

// stop is dismiss, but returns only when that is done.
func (h *helper) stop() {
	h.dismiss()
	select {
	case <-h.exited:
	case <-time.After(helperStopTimeout):
		_ = h.process.Kill()
	}
}

func (h *helper) run(ctx context.Context, job Job, processes []process, handedOver func(), neighbours func() []*helper) (int, error) {
	request, fds := encodeLaunch(job, processes)
	if request.Journaled = job.Journal != nil && job.Witness != nil; request.Journaled {
		fds = append(fds, int(job.Journal.Fd()))
	}
	if request.Witnessed = job.Witness != nil; request.Witnessed {
		fds = append(fds, int(job.Witness.Fd()))
	}
	interrupt := context.AfterFunc(ctx, h.stop)
	err := h.control.send(request, fds...)
	handedOver()
	var end event
	if err == nil {
		end, err = h.serve(ctx, job, neighbours)
	}
	switch {
	case !interrupt():
		return 0, context.Cause(ctx)
	case err != nil:
		return 0, errors.New("the command brought its sandbox down")
	case end.Error != "":
		return 0, errors.New(end.Error)
	}
	return end.Status, nil
}

func encodeLaunch(job Job, processes []process) (request launch, fds []int) {
	request.Dir, request.OnlyGit, request.AsksFirst = []byte(job.Dir), onlyGit(processes), job.FirstChange != nil
	request.SavesEdits = job.BeforeOverwrite != nil
	for _, path := range job.Hidden {
		request.Hidden = append(request.Hidden, []byte(path))
	}
	for _, p := range processes {
		encoded := launchProcess{
			Path: []byte(p.path), Args: []byte(strings.Join(p.args, "\x00")), Env: []byte(strings.Join(p.env, "\x00")),
			Files: [3]int{-1, -1, -1},
		}
		for i, file := range p.files {
			if file != nil {
				encoded.Files[i], fds = len(fds), append(fds, int(file.Fd()))
			}
		}
		request.Processes = append(request.Processes, encoded)
	}
	return request, fds
}

// onlyGit reports whether a pipeline plainly runs nothing but git and filters, and names no temporary
// file. It is a matter of speed alone: a wrong yes leaves the job with less, never more.
func onlyGit(processes []process) bool {
	for _, p := range processes {
		line := strings.Join(p.args, " ")
		if strings.Contains(line, "/tmp") || strings.Contains(line, "/dev/shm") || strings.ContainsAny(line, "$`") {
			return false
		}
		if p.args[0] == "bash" {
			line = p.args[len(p.args)-1]
		}
		for part := range strings.FieldsFuncSeq(strings.ReplaceAll(line, "2>&1", ""), func(r rune) bool { return strings.ContainsRune(";&|\n", r) }) {
			program, _, _ := strings.Cut(strings.TrimSpace(part), " ")
			if !slices.Contains([]string{"git", "cd", "head", "tail", "grep", "wc"}, program) {
				return false
			}
		}
	}
	return true
}

// firstChange returns copies of the job's witness and journal, or nothing if the job must change nothing.
func (h *helper) firstChange(ctx context.Context, job Job) (fds []int) {
	job.Witness, job.Journal = job.FirstChange(ctx)
	if job.Witness == nil || ctx.Err() != nil || h.checkJournal(&job) != nil {
		return nil
	}
	for _, file := range []*os.File{job.Witness, job.Journal} {
		if file == nil {
			break
		}
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			closeFDs(fds...)
			return nil
		}
		fds = append(fds, fd)
	}
	return fds
}

// serve hands the command's connections to the job until the command ends.
func (h *helper) serve(ctx context.Context, job Job, neighbours func() []*helper) (event, error) {
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	open := make(chan struct{}, maxConnections)
	for {
		var e event
		fds, err := h.control.receive(&e)
		if err != nil || len(fds) == 0 {
			return e, err
		}
		if e.Overwrite {
			serving.Go(func() { job.BeforeOverwrite(); respond(fds[0], reply{}) })
			continue
		}
		if e.FirstChange {
			serving.Go(func() { respond(fds[0], reply{}, h.firstChange(ctx, job)...) })
			continue
		}
		if e.Reach != nil {
			serving.Go(func() { introduce(ctx, neighbours(), *e.Reach, fds[0]) })
			continue
		}
		if e.Admit != "" {
			serving.Go(func() { respond(fds[0], reply{Admitted: job.Connect != nil && job.Connect.Admits(ctx, e.Admit)}) })
			continue
		}
		file := os.NewFile(uintptr(fds[0]), "connection")
		conn, err := net.FileConn(file)
		file.Close()
		if err != nil {
			continue
		}
		if job.Connect == nil || len(open) == cap(open) {
			conn.Close()
			continue
		}
		open <- struct{}{}
		serving.Go(func() {
			job.Connect.Serve(ctx, conn, e.Service)
			conn.Close()
			<-open
		})
	}
}
