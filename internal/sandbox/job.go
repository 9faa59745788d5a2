package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"baihu/internal/journal"
	"baihu/internal/keyring"
	"baihu/internal/policy"
)

// Job is one pipeline.
type Job struct {
	Dir      string
	Programs []Program
	// Stderr may be nil, to send both streams to Stdout in the order they were written.
	Stdout, Stderr io.Writer
	// Connect is the job's way to the network. If it is nil, there is none.
	Connect Outlet
	// Hidden are the real paths of files in the workspace that the job can neither read, list nor change,
	// by any name. They need not exist. With no sandbox, nothing is hidden.
	Hidden []string
	// lasting is set for a job during which a hidden file may well come to exist.
	lasting bool
	// Witness, if set, is written to when the job has been ended because baihu let go of it or died.
	Witness *os.File
	// FirstChange, if set, is called before the job first changes the workspace, which waits. It returns the
	// two files, with no witness to forbid all changes. It needs [Status.Supervised].
	FirstChange func(context.Context) (witness, journal *os.File)
	// Journal, if set, is told of each change to the workspace before it is made. BeforeOverwrite, if set, is then
	// called before the job changes a file that somebody else has changed since it was last called.
	Journal         *os.File
	BeforeOverwrite func()
}

// Outlet serves a job's connections. Its methods must return when ctx ends.
type Outlet interface {
	// Admits reports whether the job may connect straight to a host of another machine. The job waits.
	Admits(ctx context.Context, hostport string) bool
	// Serve serves a connection to such a host, to one of [Options.LocalServices], or to the proxy if hostport is "".
	Serve(ctx context.Context, conn net.Conn, hostport string)
	// Kit returns what the job needs in order to use the owner's secrets.
	Kit() (keyring.Kit, error)
}

// Program is one part of a pipeline.
type Program struct {
	policy.Invocation
	// Input, if set, replaces the pipe from the program before.
	Input io.Reader
	// path is set for baihu's own probe or a server, which is not on the search path.
	path string
}

// The statuses that shells give a program that could not be started.
const (
	statusNotRunnable = 126
	statusNotFound    = 127
)

// process is a program with its files in place. A nil file is the null device.
type process struct {
	path      string
	args, env []string
	files     [3]*os.File
}

// Run runs a pipeline and returns the status of its last program. Nothing that it started is alive
// when it returns. The error says why it was ended early: ctx's cause, or a limit.
func (s *Sandbox) Run(ctx context.Context, job Job) (status int, err error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	h, err := s.acquire(ctx)
	if err != nil {
		return 0, err
	}
	status, err = s.runWith(ctx, h, job)
	// A forbidden file that is replaced or created later would lose its cover in a warm helper.
	if err != nil || s.Status().Tier != Landlock && len(s.hiddenInWorkspace()) > 0 {
		h.stop()
	} else {
		s.release(h)
	}
	return status, err
}

// toHide lists what the helper must hide from a job, beyond what its view leaves out.
func (s *Sandbox) toHide(job Job) []string {
	hidden := job.Hidden
	if s.Status().Tier == Landlock {
		hidden = slices.Concat(hidden, s.hiddenInWorkspace()) // Landlock can only allow.
	}
	if only := s.options.Only; only != nil {
		granted := view{Read: only.Read, Write: only.Write}
		hidden = slices.DeleteFunc(slices.Clone(hidden), func(path string) bool { return granted.accessTo(path) == noAccess })
	}
	if job.lasting || slices.ContainsFunc(hidden, exists) {
		return hidden
	}
	return nil
}

// checkJournal takes it away where the job's changes cannot be seen, and has it say so. A risk of failing
// calls is worth taking only for a job that lasts.
func (h *helper) checkJournal(job *Job) (err error) {
	if job.Journal != nil && (!h.supervised || h.interruptible && !job.lasting) {
		_, err = job.Journal.Write(journal.Everything().Bytes())
		job.Journal = nil
	}
	return err
}

func (s *Sandbox) runWith(ctx context.Context, h *helper, job Job) (int, error) {
	if err := h.checkJournal(&job); err != nil {
		return 0, err
	}
	env := h.env
	if slices.ContainsFunc(job.Programs, func(p Program) bool { return !p.Observes() }) {
		if !h.furnished {
			if err := s.writeGitSettings(ctx); err != nil {
				return 0, err
			}
			s.offerJavaPackages()
			h.furnished = true
		}
		s.lendPackages(job.Dir)
		// With no sandbox, connections do not pass through baihu.
		if job.Connect != nil && s.Status().Tier != None {
			variables, remove, err := s.equip(job.Connect)
			if err != nil {
				return 0, err
			}
			defer remove()
			env = withVariables(env, variables)
		}
	}
	running := &runningJob{helper: h, hidden: job.Hidden}
	defer s.enlist(running)()
	job.Hidden = s.toHide(job)
	var pipes plumbing
	defer pipes.finish(ctx)
	processes, fixedStatus, err := s.connectPrograms(&pipes, env, job)
	if err != nil {
		return 0, err
	}
	var status int
	if len(processes) > 0 {
		status, err = h.run(ctx, job, processes, pipes.handedOver, func() []*helper { return s.neighbours(running) })
	}
	if fixedStatus != nil {
		status = *fixedStatus
	}
	return status, err
}

// connectPrograms lays the pipes. fixedStatus is set if the last program starts no process.
func (s *Sandbox) connectPrograms(pipes *plumbing, env []string, job Job) (_ []process, fixedStatus *int, _ error) {
	stdout := pipes.drain(job.Stdout)
	stderr := stdout
	if job.Stderr != nil {
		stderr = pipes.drain(job.Stderr)
	}
	var processes []process
	var stdin *os.File
	for i, program := range job.Programs {
		if program.Input != nil {
			stdin = pipes.feed(program.Input)
		}
		streams := [...]*os.File{policy.Stdout: stdout, policy.Stderr: stderr, policy.Discard: nil}
		var next *os.File
		if i < len(job.Programs)-1 {
			next, streams[policy.Stdout] = pipes.between()
		}
		if pipes.err != nil {
			return nil, nil, pipes.err
		}
		args, err := s.arguments(program.Args)
		if err != nil {
			return nil, nil, err
		}
		p := process{
			path: program.path, args: args, env: withVariables(env, append(slices.Clip(program.Env), "PWD="+job.Dir)),
			files: [3]*os.File{stdin, streams[program.Stdout], streams[program.Stderr]},
		}
		if active := s.ActiveEnvironment(); active != "" && args[0] == "bash" {
			p.env = withVariables(p.env, []string{"PATH=" + active + string(os.PathListSeparator) + s.SearchPath()})
		}
		stdin, fixedStatus = next, nil
		if status, builtin := program.Builtin(); builtin {
			fixedStatus = &status
			continue
		}
		if p.path == "" {
			p.path = s.LookPath(program.Args[0])
		}
		if p.path == "" {
			fmt.Fprintf(p.files[2], "%.200s: command not found\n", program.Args[0])
			fixedStatus = new(statusNotFound)
			continue
		}
		processes = append(processes, p)
	}
	return processes, fixedStatus, nil
}

func (s *Sandbox) arguments(args []string) (_ []string, err error) {
	args = slices.Clone(args)
	for i := 1; i < len(args) && err == nil && s.options.Argument != nil; i++ {
		args[i], err = s.options.Argument(args[i])
	}
	return args, err
}

// plumbing owns a pipeline's pipes. Commands get only pipes, never a file that baihu opened.
type plumbing struct {
	theirs, ours []*os.File
	draining     sync.WaitGroup
	err          error
}

func (p *plumbing) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		p.err = err
	}
	return r, w
}

func (p *plumbing) between() (r, w *os.File) {
	r, w = p.pipe()
	p.theirs = append(p.theirs, r, w)
	return r, w
}

func (p *plumbing) feed(from io.Reader) *os.File {
	r, w := p.pipe()
	p.theirs, p.ours = append(p.theirs, r), append(p.ours, w)
	go func() {
		_, _ = io.Copy(w, from) // The program need not read it all.
		w.Close()
	}()
	return r
}

func (p *plumbing) drain(to io.Writer) *os.File {
	r, w := p.pipe()
	p.theirs, p.ours = append(p.theirs, w), append(p.ours, r)
	p.draining.Go(func() {
		_, _ = io.Copy(to, r) // If the writer fails, the program gets a broken pipe.
		r.Close()
	})
	return w
}

// handedOver closes baihu's copies of the programs' ends, so that end-of-file can travel.
func (p *plumbing) handedOver() {
	closeFiles(p.theirs)
	p.theirs = nil
}

func (p *plumbing) finish(ctx context.Context) {
	p.handedOver()
	// An unconfined program may have left a child that holds the pipe open.
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(drainGrace, func() { closeFiles(p.ours) }) })
	p.draining.Wait()
	stop()
	closeFiles(p.ours)
}

// drainGrace is how long the output of a command that was ended early is still read.
const drainGrace = 300 * time.Millisecond

func closeFiles(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
