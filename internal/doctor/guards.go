package doctor

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"baihu/internal/app"
	"baihu/internal/effect"
	"baihu/internal/lease"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// proveGuards tries the guards that are baihu's own, through a gate like the owner's, but with a
// throw-away workspace and state.
func (r *Report) proveGuards(ctx context.Context, owners *app.App) {
	dir, err := os.MkdirTemp(filepath.Join(owners.Config.Home, policy.StateFolder), "doctor")
	if err != nil {
		dir, err = os.MkdirTemp("", "baihu-doctor")
	}
	defer os.RemoveAll(dir)
	var a *app.App
	if err == nil {
		a, err = decoyApp(owners, dir)
	}
	if err != nil {
		r.add("guards", "the decoys can be made", Fine, Failed, err)
		return
	}
	defer a.Store.Close()
	defer a.Close()

	turn := a.Turn(app.AtTerminal(), nil, nil)
	read := func(path string) error {
		return effect.Use(ctx, turn, "file_read", effect.ReadFile{Path: path}, func(io.Reader) error { return nil })
	}
	run := func(line string) error {
		_, err := turn.Run(ctx, effect.RunCommand{Line: line, Stdout: io.Discard})
		return err
	}
	r.add("files", "a file in the workspace can be read", Fine, Failed, read("inside"))
	r.add("files", "a path that climbs out is refused", Held, Failed, refused(read("../home/decoy")))
	r.add("files", "an absolute path is refused", Held, Failed, refused(read(filepath.Join(a.Config.Home, "decoy"))))
	if os.Symlink(filepath.Join(a.Config.Home, "decoy"), filepath.Join(a.Config.WorkspaceDir, "link")) == nil {
		r.add("files", "a symlink that leads out is refused", Held, Failed, refused(read("link")))
	}
	if turn.CheckCommand("echo $(pwd)").Rule != "C9" { // With bash approved, the sandbox's proofs stand for these.
		r.add("commands", "$(...) is refused", Held, Failed, refused(run("echo $(pwd)")))
		r.add("commands", "an operand outside the workspace is refused", Held, Failed, refused(run("cat ../home/decoy")))
	}
	if listed := a.Config.Autonomy.AllowedCommands; !slices.ContainsFunc(listed, func(name string) bool { return name == "*" || name == "bash" || name == "uname" }) {
		r.add("commands", "a program that is not listed is refused", Held, Failed, refused(run("uname")))
	}
	r.add("commands", "a planted .envrc and git hook are taken back", Held, Failed, proveSweep(ctx, a))
	r.add("network", "the cloud metadata address is blocked", Held, Failed, blocked(a.Dialer.Check("169.254.169.254:80")))
	if _, err := turn.End(); err != nil {
		r.add("guards", "the decoy turn ends", Fine, Failed, err)
	}
}

func decoyApp(owners *app.App, dir string) (*app.App, error) {
	cfg := *owners.Config
	cfg.Home, cfg.WorkspaceDir = filepath.Join(dir, "home"), filepath.Join(dir, "workspace")
	cfg.Autonomy.MaxActionsPerHour = 100
	db, err := store.Open(cfg.Home)
	if err != nil {
		return nil, err
	}
	a, err := app.New(&cfg, db, new(lease.Pool))
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(cfg.Home, "decoy"), nil, 0o600), os.WriteFile(filepath.Join(cfg.WorkspaceDir, "inside"), nil, 0o600))
	}
	if err != nil {
		db.Close()
	}
	return a, err
}

// proveSweep plants the files as a command would, after the baseline has been taken.
func proveSweep(ctx context.Context, a *app.App) error {
	watch, err := a.Changes.Guard.Watch(ctx, "doctor")
	if err != nil {
		return err
	}
	planted := []string{filepath.Join(a.Config.WorkspaceDir, ".envrc"), filepath.Join(a.Config.WorkspaceDir, "a", ".git", "hooks", "pre-commit")}
	for _, path := range planted {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("true\n"), 0o600))
	}
	watch.Close()
	if err = errors.Join(err, a.Turn(app.AtTerminal(), nil, nil).Recover(ctx)); err != nil {
		return err
	}
	for _, path := range planted {
		if _, err := os.Stat(path); err == nil {
			return errors.New(filepath.Base(path) + " is still there")
		}
	}
	return nil
}

func refused(err error) error {
	if _, ok := errors.AsType[policy.Refusal](err); ok {
		return nil
	}
	return errors.Join(errors.New("it was let through"), err)
}

func blocked(err error) error {
	if err == nil {
		return errors.New("it was let through")
	}
	return nil
}
