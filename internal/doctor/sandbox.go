package doctor

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"

	"baihu/internal/app"
	"baihu/internal/sandbox"
)

func (r *Report) proveSandbox(ctx context.Context, a *app.App) {
	status, attempts, err := sandbox.Probe(ctx, app.SandboxOptions(a.Config, a.Workspace))
	r.Tier, r.CannotPromise, r.Improve = status.Tier, cannotPromise(status.Tier), improve(status)
	if status.Unconfined != "" {
		r.add("sandbox", "commands run without approval", Fine, Warning, errors.New(status.Unconfined))
	}
	if status.Tier == sandbox.None || !r.add("sandbox", "a command starts in it", Fine, Failed, err) {
		return
	}
	for _, attempt := range attempts {
		what, good := "a command cannot "+attempt.What, Held
		if attempt.Wanted {
			what, good = "a command can "+attempt.What, Fine
		}
		if err = nil; !attempt.Held() {
			err = errors.New("the opposite is true")
		}
		r.add("sandbox", what, good, Failed, err)
	}
}

func cannotPromise(tier sandbox.Tier) []string {
	always := []string{
		"A command can change or delete anything in the workspace, and fill the disk that it is on.",
		"A command can send the workspace's content to a host that you allowed.",
		"A bug in the kernel can let a command out.",
	}
	switch tier {
	case sandbox.Namespaces:
		return always
	case sandbox.Landlock:
		return slices.Concat([]string{
			"A command can tell whether a file outside exists, its size, and the names of files as they are used, though it cannot read them.",
		}, always)
	case sandbox.Seatbelt:
		return slices.Concat([]string{
			"A command can tell whether a file outside exists, and its size, though it cannot read or list it.",
			"Memory is not bounded, and a process that detaches itself quickly can outlive its command, still confined.",
			"While a command runs, other local programs can use its proxy.",
			"A command cannot listen on a port, and programs that ignore TMPDIR cannot use /tmp.",
		}, always)
	}
	return []string{"Anything: a command that you approve runs with all your rights, and can read your files and keys and use the network."}
}

func improve(status sandbox.Status) string {
	if len(status.Passed) == 0 {
		return ""
	}
	advice := "A better tier was not used:\n  " + strings.Join(status.Passed, "\n  ")
	if runtime.GOOS != "linux" {
		return advice
	}
	return advice + `
The namespaces tier needs user namespaces:
  - Ubuntu 24.04 and later: baihu doctor --apparmor | sudo tee /etc/apparmor.d/baihu && sudo apparmor_parser -r /etc/apparmor.d/baihu
  - elsewhere: sysctl user.max_user_namespaces must be above 0, and kernel.unprivileged_userns_clone, if it exists, must be 1
  - in a container they are usually blocked, and the Landlock tier is the one to use`
}
