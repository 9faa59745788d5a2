package daemon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"baihu/internal/agent"
	"baihu/internal/app"
	"baihu/internal/backoff"
	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/gateway"
	"baihu/internal/pairing"
	"baihu/internal/wake"
)

// settings is what one version of the configuration gives. A turn keeps the one that it began with.
type settings struct {
	config *config.Config
	gate   *gate.Gate

	// inUse is held for reading by each turn, and for good once the settings are replaced.
	inUse sync.RWMutex

	mu sync.Mutex
	// agent is nil until the first turn, so that a model server that is down cannot hold up the start.
	agent *agent.Agent
}

func (d *Daemon) newSettings(cfg *config.Config) (*settings, error) {
	g, err := app.NewGate(cfg, d.store)
	return &settings{config: cfg, gate: g}, err
}

// checkModel contacts nothing, so it passes a model that is yet to be looked for.
func (s *settings) checkModel() error {
	if s.config.Model.Provider == "" {
		return nil
	}
	return app.CheckModel(s.config.Model, s.gate.Dialer)
}

func (s *settings) close() {
	s.gate.Close()
	s.gate.Dialer.Client().CloseIdleConnections()
}

// holdSettings returns the settings in force, with inUse held for reading.
func (d *Daemon) holdSettings() *settings {
	s := d.settings.Load()
	for !s.inUse.TryRLock() {
		s = d.settings.Load()
	}
	return s
}

// Gate implements [gateway.Daemon].
func (d *Daemon) Gate() (_ *gate.Gate, release func()) {
	s := d.holdSettings()
	return s.gate, s.inUse.RUnlock
}

func (d *Daemon) answer(ctx context.Context, in agent.Input) (agent.Answer, error) {
	<-d.started
	d.Access() // A level that was lowered a moment ago applies to this turn.
	s := d.holdSettings()
	defer s.inUse.RUnlock()
	s.mu.Lock()
	if s.agent == nil {
		model, err := app.NewModel(ctx, s.config, s.gate.Dialer, func(warning string) { d.log.Warn(warning) })
		if err != nil {
			s.mu.Unlock()
			d.health.set("model", err, "")
			return agent.Answer{}, errors.Join(context.Cause(ctx), err)
		}
		s.agent = agent.New(s.gate, model)
	}
	s.mu.Unlock()
	return s.agent.Answer(ctx, in)
}

func (d *Daemon) redact(text string) string {
	if s := d.settings.Load(); s != nil {
		return s.gate.Redactor.Redact(text)
	}
	return text
}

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
		d.health.set("config", d.reload(), "loaded")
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

var errKeptOld = errors.New("the configuration from before stays in force")

func (d *Daemon) reload() error {
	old, hadContent := d.settings.Load(), d.file.FileInfo != nil
	cfg, err := d.loadConfig()
	if err == nil && hadContent && (d.file.FileInfo == nil || d.file.Size() == 0) {
		// An editor is in the middle of saving it. The defaults may allow more than the owner does.
		err = errors.New("config.toml is missing or empty")
	}
	if d.fileFault = err; err != nil {
		return errors.Join(err, errKeptOld)
	}
	d.setAccess(cfg)
	defer func() {
		// A tunnel counts only if the settings that run it were taken.
		if !gateway.MayBindPublicly(cfg) || !cfg.Gateway.AllowPublicBind && d.settings.Load().config.Tunnel.Provider == "none" {
			d.endPublicBind("the configuration no longer allows it")
		}
	}()
	next, err := d.newSettings(cfg)
	if err != nil {
		return errors.Join(err, errKeptOld)
	}
	if err := next.checkModel(); old.checkModel() != nil {
		d.health.set("model", err, "not asked yet")
	} else if err != nil {
		next.close()
		return errors.Join(err, errKeptOld)
	}
	d.settings.Store(next)
	go func() { old.inUse.Lock(); old.close() }()
	d.parts.set(d.partsOf(next))
	if cfg.Gateway.Host != old.config.Gateway.Host || cfg.Gateway.Port != old.config.Gateway.Port {
		d.log.Warn("gateway.host and gateway.port take effect at the next start")
	}
	d.log.Info("the configuration was reloaded")
	return nil
}

func (d *Daemon) setAccess(cfg *config.Config) {
	if old := d.access.Swap(&gateway.Access{Config: cfg, Tokens: pairing.NewTokens(cfg), Replaced: make(chan struct{})}); old != nil {
		close(old.Replaced)
	}
}
