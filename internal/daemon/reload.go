package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"baihu/internal/authority"
	"baihu/internal/backoff"
	"baihu/internal/config"
	"baihu/internal/gateway"
	"baihu/internal/pairing"
	"baihu/internal/wake"
)

// fileVersion is the configuration file as it was last read. It is nil if there was none.
type fileVersion struct{ fs.FileInfo }

func (d *Daemon) statConfig() fileVersion {
	home, _ := config.HomeDir(d.options.Config.Getenv) // Loading reports this.
	info, _ := os.Stat(config.Path(home))
	return fileVersion{info}
}

func (v fileVersion) equal(other fileVersion) bool {
	if v.FileInfo == nil || other.FileInfo == nil {
		return v == other
	}
	return os.SameFile(v.FileInfo, other.FileInfo) && v.Size() == other.Size() && v.ModTime().Equal(other.ModTime()) && v.Mode() == other.Mode()
}

func (d *Daemon) loadConfig() (*config.Config, error) {
	d.file = d.statConfig()
	cfg, warnings, err := config.Load(d.options.Config)
	for _, warning := range warnings {
		d.log.Warn(warning)
	}
	return cfg, err
}

// Access looks at the file on every request, so that a revoked token fails the very next one (G4).
func (d *Daemon) Access() *gateway.Access {
	now := d.statConfig()
	d.reloading.Lock()
	defer d.reloading.Unlock()
	if d.parts != nil && !now.equal(d.file) && !d.statConfig().equal(d.file) {
		d.health.set(configPart, d.reload(), "loaded")
	}
	return d.access.Load()
}

// ConfigFault implements [gateway.Daemon].
func (d *Daemon) ConfigFault() error {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	return d.fileFault
}

// settleTime lets an editor finish saving.
const settleTime = 50 * time.Millisecond

func (d *Daemon) followConfig(ctx context.Context, home string) {
	dirs := []string{home}
	if target, err := filepath.EvalSymlinks(config.Path(home)); err == nil {
		dirs = append(dirs, filepath.Dir(target))
	}
	for changed := wake.Watch(ctx, dirs...); ctx.Err() == nil; backoff.Sleep(ctx, settleTime) {
		d.Access()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// catchUp precedes every turn and command, so that a level that was lowered a moment ago applies to it.
func (d *Daemon) catchUp() error {
	d.Access()
	d.reloading.Lock()
	defer d.reloading.Unlock()
	wanted, running := d.access.Load().Config.Autonomy.Level, d.settings.Load().config.Autonomy.Level
	if d.stuck != nil && wanted != running {
		return fmt.Errorf("nothing runs until the level %s can be put in force: %w; mend that, and save config.toml again", wanted, d.stuck)
	}
	if s := d.settings.Load(); s.app.Workspace.Replaced() {
		return d.adopt(s.config)
	}
	return nil
}

func (d *Daemon) reload() error {
	old, hadContent := d.access.Load().Config, d.file.FileInfo != nil
	cfg, err := d.loadConfig()
	if err == nil && hadContent && (d.file.FileInfo == nil || d.file.Size() == 0) {
		// An editor is in the middle of saving it. The defaults may allow more than the owner does.
		err = errors.New("config.toml is missing or empty")
	}
	if d.fileFault = err; err != nil {
		return d.fallBack(old.AtMost(config.WrittenLevel(d.options.Config)), err)
	}
	defer func() {
		// A tunnel counts only if the settings that run it were taken.
		if !gateway.MayBindPublicly(cfg) || !cfg.Gateway.AllowPublicBind && d.settings.Load().config.Tunnel.Provider == "none" {
			d.endPublicBind("the configuration no longer allows it")
		}
	}()
	if err := d.adopt(cfg); err != nil {
		return d.fallBack(old.AdmittingAs(cfg).AtMost(cfg.Autonomy.Level), err)
	}
	if cfg.Gateway.Host != old.Gateway.Host || cfg.Gateway.Port != old.Gateway.Port {
		d.log.Warn("gateway.host and gateway.port take effect at the next start")
	}
	d.log.Info("the configuration was reloaded")
	return nil
}

// adopt puts cfg in force, unless that would trade a model that can work for one that cannot.
func (d *Daemon) adopt(cfg *config.Config) error {
	next, err := d.newSettings(cfg)
	if err != nil {
		return err
	}
	old, fault := d.settings.Load(), next.checkModel()
	if old.checkModel() != nil {
		d.health.set("model", fault, "not asked yet")
	} else if fault != nil {
		next.app.Close()
		return fault
	}
	d.settings.Store(next)
	next.app.TakeOver()
	d.setAccess(cfg)
	// A turn keeps the authority that it began with, and a helper or a scheduled run can last for a day.
	isLowered := old.config.AtMost(cfg.Autonomy.Level) != old.config
	d.inbox.StopFrom(func(origin authority.Origin, isUnattended bool) bool {
		return isLowered && isUnattended || next.app.People.Authority(origin).IsDemotedFrom(old.app.People.Authority(origin))
	})
	d.stuck = nil
	go func() { old.inUse.Lock(); old.app.Close() }()
	d.parts.set(d.partsOf(next))
	return nil
}

// fallBack puts in force what can be taken from a faulty edit: a mistake in one line must not keep the
// level high. It returns what to tell the owner.
func (d *Daemon) fallBack(cfg *config.Config, fault error) error {
	if cfg != d.access.Load().Config {
		if d.stuck = d.adopt(cfg); d.stuck != nil {
			d.setAccess(cfg)
		}
	}
	kept := fmt.Errorf("the configuration from before stays in force, at the level %s", cfg.Autonomy.Level)
	return errors.Join(fault, kept, d.stuck, d.publishKept(cfg))
}

func (d *Daemon) setAccess(cfg *config.Config) {
	if old := d.access.Swap(&gateway.Access{Config: cfg, Tokens: pairing.NewTokens(cfg), Replaced: make(chan struct{})}); old != nil {
		close(old.Replaced)
	}
}
