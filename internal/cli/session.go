package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/effect"
	"baihu/internal/hint"
	"baihu/internal/lease"
	"baihu/internal/secret"
	"baihu/internal/store"
	"baihu/internal/terminal"
)

// session is one run of baihu. It opens each part when a command first needs it.
type session struct {
	options config.Options
	// workspaceGiven tells --workspace from a workspace that a conversation has put in options.
	workspaceGiven bool
	// out is for answers, and progress for everything else.
	out, progress *terminal.Output
	input         *terminal.Input
	// activity is on progress while a call runs.
	activity *terminal.Activity

	// warned is what has been said of the configuration, which may be read several times.
	warned   []string
	config   *config.Config
	redactor *secret.Redactor
	store    *store.Store
	// storeErr keeps a locked database from being waited for twice.
	storeErr error
	app      *app.App
	leases   *lease.Pool
}

func newSession() *session {
	progress := terminal.NewOutput(os.Stderr)
	return &session{
		options: app.ConfigOptions(os.Getenv), leases: new(lease.Pool),
		out: terminal.NewOutput(os.Stdout), progress: progress, activity: progress.Activity(),
		input: terminal.NewInput(os.Stdin, os.Stderr),
	}
}

// forgetConfig drops what was built from the configuration, so that it is read again.
func (s *session) forgetConfig() {
	if s.app != nil {
		s.app.Close()
	}
	s.config, s.app = nil, nil
}

func (s *session) report(err error) {
	s.progress.Error(hint.With(errors.New(s.redactor.Redact(err.Error())), "%s", s.redactor.Redact(hint.Of(err))))
}

func (s *session) warn(warnings ...string) {
	for _, warning := range warnings {
		s.progress.Line("warning: %s", s.redactor.Redact(warning))
	}
}

func (s *session) notify(text string) { s.progress.Notice("%s", s.redactor.Redact(text)) }

func (s *session) loadConfig() (*config.Config, error) {
	if s.config == nil {
		cfg, warnings, err := config.Load(s.options)
		warnings = slices.DeleteFunc(warnings, func(warning string) bool { return slices.Contains(s.warned, warning) })
		s.warned = append(s.warned, warnings...)
		if s.warn(warnings...); err != nil {
			return nil, err
		}
		s.config, s.redactor = cfg, app.NewRedactor(cfg)
	}
	return s.config, nil
}

// editConfig does not load the file first, so that it can mend a broken one.
func (s *session) editConfig(changes ...config.Change) error {
	warnings, err := config.Edit(s.options, changes...)
	s.warn(warnings...)
	return err
}

func (s *session) openStore() (*store.Store, error) {
	if s.store != nil || s.storeErr != nil {
		return s.store, s.storeErr
	}
	home, err := config.HomeDir(os.Getenv)
	if err == nil {
		s.store, err = store.OpenUntilExit(home)
	}
	return s.store, err
}

// openApp also finishes what a crash left undone in the workspace.
func (s *session) openApp() (*app.App, error) {
	if s.app != nil && !s.app.Workspace.Replaced() {
		return s.app, nil
	} else if s.app != nil {
		s.app.Close()
	}
	cfg, err := s.loadConfig()
	if err != nil {
		return nil, err
	}
	db, err := s.openStore()
	if err != nil {
		return nil, err
	}
	if s.app, err = app.New(cfg, db, s.leases); err != nil {
		return nil, err
	}
	s.app.TakeOver()
	return s.app, s.app.Turn(app.AtTerminal(), nil, s.notify).Recover(context.Background())
}

// administer records a change that the owner is about to make.
func (s *session) administer(ctx context.Context, what, target string) error {
	db, err := s.openStore()
	if err != nil {
		return err
	}
	return app.Administer(ctx, db, db.Home(), app.AtTerminal(), what, target)
}

// confirm asks a question at the terminal. Anything but a yes is a no.
func (s *session) confirm(ctx context.Context, question string) (bool, error) {
	answer, err := s.input.Ask(ctx, question+" [y/N] ")
	return err == nil && strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y"), err
}

// end ends a turn whose notices have been shown as they came.
func end(turn *effect.Turn) error {
	_, err := turn.End()
	return err
}
