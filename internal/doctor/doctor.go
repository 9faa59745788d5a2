// Package doctor proves the guards on this machine and checks the set-up. It aims only at decoys that
// it makes itself.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/lease"
	"baihu/internal/sandbox"
	"baihu/internal/secret"
	"baihu/internal/store"
)

// Result is the outcome of a check.
type Result string

// The results. Only a failure makes the report not OK.
const (
	Held    Result = "held"
	Fine    Result = "ok"
	Warning Result = "warning"
	Failed  Result = "FAILED"
)

// Check is one line of the report.
type Check struct {
	Area   string `json:"area"`
	What   string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// Report is what the doctor found.
type Report struct {
	OK     bool         `json:"ok"`
	Tier   sandbox.Tier `json:"tier"`
	Checks []Check      `json:"checks"`
	// CannotPromise lists the limits of the tier, and Improve says how to get a better one.
	CannotPromise []string `json:"cannot_promise"`
	Improve       string   `json:"improve,omitempty"`

	redactor *secret.Redactor
}

// add records a check that gives good if err is nil, and bad otherwise. It reports whether err is nil.
func (r *Report) add(area, what string, good, bad Result, err error) bool {
	check := Check{Area: area, What: what, Result: good}
	if err != nil {
		check.Result, check.Detail = bad, r.redactor.Redact(strings.TrimSpace(err.Error()+"\n"+hint.Of(err)))
	}
	r.Checks, r.OK = append(r.Checks, check), r.OK && check.Result != Failed
	return err == nil
}

// Examine makes every check. With offline it contacts no service.
func Examine(ctx context.Context, options config.Options, offline bool) Report {
	r := Report{OK: true}
	cfg, warnings, err := config.Load(options)
	if !r.add("config", "the configuration loads", Fine, Failed, err) {
		return r
	}
	r.redactor = app.NewRedactor(cfg)
	if len(warnings) > 0 {
		r.add("config", "it has no warnings", Fine, Warning, errors.New(strings.Join(warnings, "\n")))
	}
	db, err := store.Open(cfg.Home)
	if !r.add("state", "the database opens", Fine, Failed, err) {
		return r
	}
	defer db.Close()
	r.add("state", "only the owner can read it, the key and the configuration", Fine, Failed,
		private(config.Path(cfg.Home), secret.KeyPath(cfg.Home), store.Path(cfg.Home)))
	var leases lease.Pool
	defer leases.Close()
	a, err := app.New(cfg, db, &leases)
	if !r.add("config", "the workspace and network settings are usable", Fine, Failed, err) {
		return r
	}
	defer a.Close()
	r.checkPrograms(a)
	r.proveSandbox(ctx, a)
	r.proveGuards(ctx, a)
	if !offline {
		r.checkModel(ctx, a)
		r.checkServices(ctx, a)
	}
	return r
}

func private(paths ...string) error {
	var errs []error
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			errs = append(errs, fmt.Errorf("%s has mode %04o; run chmod 600 on it", path, info.Mode().Perm()))
		}
	}
	return errors.Join(errs...)
}

func (r *Report) checkPrograms(a *app.App) {
	var missing []string
	for _, name := range a.Config.Autonomy.AllowedCommands {
		if name != "*" && a.Sandbox.LookPath(name) == "" {
			missing = append(missing, name)
		}
	}
	var err error
	if len(missing) > 0 {
		err = errors.New("not on the search path: " + strings.Join(missing, ", "))
	}
	r.add("commands", "the allowed programs are installed", Fine, Warning, err)
}

func (r *Report) checkModel(ctx context.Context, a *app.App) {
	err := app.TryModel(ctx, a.Config, a.Dialer, nil)
	if errors.Is(err, app.ErrNoModel) {
		r.add("model", "a model is configured", Fine, Warning, err)
	} else {
		r.add("model", "the model answers", Fine, Failed, err)
	}
}
