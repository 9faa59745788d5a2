package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// platformTiers is empty: on Windows every command needs approval (C8).
var platformTiers []Tier

const plainRead = os.O_RDONLY

// RunHelperIfAsked does nothing on Windows, where a job object does the helper's work.
func RunHelperIfAsked() {}

// Probe has nothing to try on Windows.
func Probe(_ context.Context, options Options) (Status, []Attempt, error) {
	return New(options).Status(), nil, nil
}

type helper struct {
	limits                    Limits
	env                       []string
	furnished                 bool
	supervised, interruptible bool
}

func startHelper(s *Sandbox, _ Tier) (*helper, error) {
	return &helper{limits: s.options.Limits, env: s.environment(None, "")}, nil
}

func (*helper) fresh() bool { return true }
func (*helper) dismiss()    {}
func (*helper) stop()       {}

func (*helper) ports(context.Context) []uint16            { return nil }
func (*helper) dialPort(context.Context, uint16) *os.File { return nil }

// run puts the pipeline in a job object, which kills all that is in it when baihu lets go or dies.
func (h *helper) run(ctx context.Context, job Job, processes []process, handedOver func(), _ func() []*helper) (int, error) {
	object, err := newJobObject(h.limits)
	if err != nil {
		return 0, err
	}
	defer windows.CloseHandle(object) //nolint:errcheck // The handle is valid.
	var commands []*exec.Cmd
	for _, p := range processes {
		cmd, err := startInJob(ctx, object, job.Dir, p)
		if err != nil {
			return statusNotRunnable, fmt.Errorf("%s cannot be started: %w", p.args[0], err)
		}
		commands = append(commands, cmd)
	}
	handedOver()
	for _, cmd := range commands {
		_ = cmd.Wait() // The status is read below.
	}
	return commands[len(commands)-1].ProcessState.ExitCode(), context.Cause(ctx)
}

func newJobObject(limits Limits) (windows.Handle, error) {
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	info := windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{JobMemoryLimit: min(uintptr(limits.MemoryMB), ^uintptr(0)>>20) << 20}
	info.BasicLimitInformation.ActiveProcessLimit = uint32(limits.Processes)
	info.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
		windows.JOB_OBJECT_LIMIT_JOB_MEMORY | windows.JOB_OBJECT_LIMIT_ACTIVE_PROCESS
	_, err = windows.SetInformationJobObject(object, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(object))
	}
	return object, nil
}

// startInJob starts the process suspended, so that it has no child before it is in the job.
func startInJob(ctx context.Context, object windows.Handle, dir string, p process) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, p.path, p.args[1:]...)
	cmd.Dir, cmd.Env = dir, p.env
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW}
	if extension := strings.ToLower(filepath.Ext(p.path)); extension == ".cmd" || extension == ".bat" {
		// cmd.exe reads a batch file's command line again, with no way to quote these.
		if strings.ContainsAny(strings.Join(p.args[1:], " "), "\"%!^&|<>\r\n") {
			return nil, errors.New(`a batch file cannot safely be given an argument with any of " % ! ^ & | < > or a line break`)
		}
		system, err := windows.GetSystemDirectory()
		if err != nil {
			return nil, err
		}
		// It also drops the first and last quote, which would split a path such as Program Files.
		cmd.Path, cmd.SysProcAttr.CmdLine = filepath.Join(system, "cmd.exe"), `cmd.exe /d /s /c "`+windows.ComposeCommandLine(cmd.Args)+`"`
	}
	if p.files[0] != nil {
		cmd.Stdin = p.files[0]
	}
	if p.files[1] != nil {
		cmd.Stdout = p.files[1]
	}
	if p.files[2] != nil {
		cmd.Stderr = p.files[2]
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var failed error
	err := cmd.Process.WithHandle(func(handle uintptr) {
		if failed = windows.AssignProcessToJobObject(object, windows.Handle(handle)); failed != nil {
			return
		}
		if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(handle); status != 0 {
			failed = windows.NTStatus(status)
		}
	})
	if err = errors.Join(err, failed); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill())
	}
	return cmd, nil
}
