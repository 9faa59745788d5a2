package daemon

import (
	"context"
	"errors"
	"sync"

	"baihu/internal/agent"
	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/gate"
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
	if err := d.catchUp(); err != nil {
		return agent.Answer{}, err
	}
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
		model.RememberIn(s.gate.Store)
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
