package sandbox

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"baihu/internal/policy"
)

// Own runs baihu's own binary with none of the owner's files and no network, for work on what strangers send.
type Own struct {
	*Sandbox
	self string
}

// NewOwn keeps its scratch area in a folder of baihu's state.
func NewOwn(options Options, folder string) (*Own, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	return &Own{New(options.apart(folder, &Folders{Read: []string{self}})), self}, err
}

// apart leaves out all that the owner has opened to commands, and gives only the folders.
func (o Options) apart(folder string, only *Folders) Options {
	getenv := func(name string) string {
		if name == "PATH" { // Or the owner's toolchains would come with it.
			return "/usr/bin:/bin"
		}
		return o.Getenv(name)
	}
	return Options{
		Paths: o.Paths, StateDir: filepath.Join(o.Paths.BaihuHome, policy.StateFolder, folder), Only: only, Tier: o.Tier, Limits: o.Limits, Getenv: getenv,
	}
}

// Filter runs the binary once, as [Sandbox.Run] does.
func (o *Own) Filter(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (status int, _ error) {
	invocation := policy.Invocation{Args: append([]string{"baihu"}, args...), Stdout: policy.Stdout, Stderr: policy.Stderr}
	return o.Run(ctx, Job{Dir: o.homeDir(), Programs: []Program{{Invocation: invocation, Input: stdin, path: o.self}}, Stdout: stdout, Stderr: stderr})
}
