package app

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"baihu/internal/autorun"
	"baihu/internal/changes"
	"baihu/internal/checkpoint"
	"baihu/internal/config"
	"baihu/internal/gitrepo"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// WorkAhead is for a process that will have further turns. Call it before the first.
func (a *App) WorkAhead() {
	if a.Changes.Ahead == nil {
		a.Changes.Ahead = changes.NewAhead()
	}
}

func newKeeper(cfg *config.Config, db *store.Store, space *workspace.Workspace, outside func() gitrepo.WorkTree) changes.Keeper {
	limits := checkpoint.Limits{FileBytes: int64(cfg.Undo.MaxFileMB) << 20, TotalBytes: int64(cfg.Undo.MaxTotalMB) << 20}
	return changes.Keeper{Guard: autorun.New(space, readingGit(cfg, space, outside), outside), Checkpoints: checkpoint.New(space, db, limits)}
}

// readingGit runs git where it can only read the workspace: a repository's settings could make it do anything.
func readingGit(cfg *config.Config, space *workspace.Workspace, outside func() gitrepo.WorkTree) gitrepo.Git {
	return func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
		options := SandboxOptions(cfg, space)
		options.StateDir, options.Argument = filepath.Join(space.StateDir, "reader"), nil
		options.Only = &sandbox.Folders{Read: []string{space.Paths.Workspace}}
		if common := outside().CommonDir; common != "" {
			options.Only.Read = append(options.Only.Read, common)
		}
		box := sandbox.New(options)
		defer box.Close()
		git := sandbox.Program{Invocation: policy.Invocation{Args: append([]string{"git"}, args...), Stdout: policy.Stdout, Stderr: policy.Discard}, Input: stdin}
		status, err := box.Run(ctx, sandbox.Job{Dir: space.Paths.Workspace, Programs: []sandbox.Program{git}, Stdout: stdout})
		if err == nil && status != 0 {
			return fmt.Errorf("git ended with status %d", status)
		}
		return err
	}
}
