package daemon

import (
	"context"
	"errors"
	"sync"

	"baihu/internal/agent"
	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/store"
)

// settings is what one version of the configuration gives. A turn keeps the one that it began with.
type settings struct {
	config *config.Config
	app    *app.App

	// inUse is held for reading by each turn, and for good once the settings are replaced.
	inUse sync.RWMutex

	mu sync.Mutex
	// model is nil until the first turn, so that a server that is down cannot hold up the start.
	model agent.Model
}

func (d *Daemon) newSettings(cfg *config.Config) (*settings, error) {
	a, err := app.New(cfg, d.store, &d.leases)
	if err != nil {
		return nil, err
	}
	a.WorkAhead()
	a.Posted = func(to store.Address) { d.outbox.Wake(to) }
	return &settings{config: cfg, app: a}, nil
}

// checkModel contacts nothing, so it passes a model that is yet to be looked for.
func (s *settings) checkModel() error {
	if s.config.Model.Provider == "" {
		return nil
	}
	return app.CheckModel(s.config.Model, s.app.Dialer)
}

// holdSettings returns the settings in force, with inUse held for reading.
func (d *Daemon) holdSettings() *settings {
	s := d.settings.Load()
	for !s.inUse.TryRLock() {
		s = d.settings.Load()
	}
	return s
}

// App implements [gateway.Daemon].
func (d *Daemon) App() (_ *app.App, release func()) {
	s := d.holdSettings()
	return s.app, s.inUse.RUnlock
}

func (d *Daemon) answer(ctx context.Context, in agent.Input) (agent.Answer, error) {
	<-d.started
	if err := d.catchUp(); err != nil {
		return agent.Answer{}, err
	}
	s := d.holdSettings()
	defer s.inUse.RUnlock()
	s.mu.Lock()
	if s.model == nil {
		model, err := app.NewModel(ctx, s.config, s.app.Dialer, func(warning string) { d.log.Warn(warning) })
		if err != nil {
			s.mu.Unlock()
			d.health.set("model", err, "")
			return agent.Answer{}, errors.Join(context.Cause(ctx), err)
		}
		model.RememberIn(d.store)
		s.model = model
	}
	s.mu.Unlock()
	return s.app.Answer(ctx, s.model, in)
}

func (d *Daemon) redact(text string) string {
	if s := d.settings.Load(); s != nil {
		return s.app.Redactor.Redact(text)
	}
	return text
}
