package doctor

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"baihu/internal/app"
	"baihu/internal/gate"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// proveGuards tries the guards that are baihu's own, through a gate like the owner's, but with a
// throw-away workspace and state.
func (r *Report) proveGuards(ctx context.Context, owners *gate.Gate) {
	dir, err := os.MkdirTemp(filepath.Join(owners.Config.Home, policy.StateFolder), "doctor")
	if err != nil {
		dir, err = os.MkdirTemp("", "baihu-doctor")
	}
	defer os.RemoveAll(dir)
	var g *gate.Gate
	if err == nil {
		g, err = decoyGate(owners, dir)
	}
	if err != nil {
		r.add("guards", "the decoys can be made", Fine, Failed, err)
		return
	}
	defer g.Store.Close()
	defer g.Sandbox.Close()

	turn := g.Begin(gate.Caller{})
	read := func(path string) error {
		file, err := turn.Open(ctx, path)
		if err == nil {
			file.Close()
		}
		return err
	}
	run := func(line string) error { _, err := turn.Run(ctx, line, io.Discard, nil); return err }
	r.add("files", "a file in the workspace can be read", Fine, Failed, read("inside"))
	r.add("files", "a path that climbs out is refused", Held, Failed, refused(read("../home/decoy")))
	r.add("files", "an absolute path is refused", Held, Failed, refused(read(filepath.Join(g.Config.Home, "decoy"))))
	if os.Symlink(filepath.Join(g.Config.Home, "decoy"), filepath.Join(g.Config.WorkspaceDir, "link")) == nil {
		r.add("files", "a symlink that leads out is refused", Held, Failed, refused(read("link")))
	}
	r.add("commands", "$(...) is refused", Held, Failed, refused(run("echo $(pwd)")))
	r.add("commands", "an operand outside the workspace is refused", Held, Failed, refused(run("cat ../home/decoy")))
	if !slices.Contains(g.Config.Autonomy.AllowedCommands, "*") {
		r.add("commands", "a program that is not listed is refused", Held, Failed, refused(run("baihu-decoy")))
	}
	r.add("commands", "a planted .envrc and git hook are taken back", Held, Failed, proveSweep(ctx, g))
	r.add("network", "the cloud metadata address is blocked", Held, Failed, blocked(g.Dialer.Check("169.254.169.254:80")))
	if err := turn.End(); err != nil {
		r.add("guards", "the decoy turn ends", Fine, Failed, err)
	}
}

func decoyGate(owners *gate.Gate, dir string) (*gate.Gate, error) {
	cfg := *owners.Config
	cfg.Home, cfg.WorkspaceDir = filepath.Join(dir, "home"), filepath.Join(dir, "workspace")
	cfg.Autonomy.MaxActionsPerHour = 100
	db, err := store.Open(cfg.Home)
	if err != nil {
		return nil, err
	}
	g, err := app.NewGate(&cfg, db)
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(cfg.Home, "decoy"), nil, 0o600), os.WriteFile(filepath.Join(cfg.WorkspaceDir, "inside"), nil, 0o600))
	}
	if err != nil {
		db.Close()
	}
	return g, err
}

// proveSweep plants the files as a command would, after the baseline has been taken.
func proveSweep(ctx context.Context, g *gate.Gate) error {
	watch, err := g.Changes.Guard.Watch(ctx, "doctor")
	if err != nil {
		return err
	}
	planted := []string{filepath.Join(g.Config.WorkspaceDir, ".envrc"), filepath.Join(g.Config.WorkspaceDir, "a", ".git", "hooks", "pre-commit")}
	for _, path := range planted {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("true\n"), 0o600))
	}
	watch.Close()
	if err = errors.Join(err, g.Begin(gate.Caller{}).Recover(ctx)); err != nil {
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
