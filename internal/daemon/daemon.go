// Package daemon runs baihu as a service: it wires the gateway and the other front ends to one inbox,
// supervises them, and follows changes of the configuration.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/app"
	"baihu/internal/backoff"
	"baihu/internal/channel"
	"baihu/internal/config"
	"baihu/internal/gateway"
	"baihu/internal/hint"
	"baihu/internal/inbox"
	"baihu/internal/lease"
	"baihu/internal/outbox"
	"baihu/internal/pairing"
	"baihu/internal/store"
)

// Options say how to run.
type Options struct {
	Config config.Options
	// Host and Port, where set, replace the configured ones.
	Host *string
	Port *int
	// GatewayOnly leaves out the channels and schedules.
	GatewayOnly bool
	// Out gets the address and the pairing code, and Log everything else.
	Out, Log io.Writer
	// PlainLog writes the log for a person instead of as JSON.
	PlainLog bool
	// Hurry ends when the owner will not wait for turns to finish.
	Hurry context.Context
}

// The shutdown fits in the 30 seconds that service managers usually allow.
const (
	drainTimeout = 20 * time.Second
	flushTimeout = 3 * time.Second
)

// Daemon is a running service.
type Daemon struct {
	options Options
	log     *slog.Logger
	store   *store.Store
	inbox   *inbox.Inbox
	outbox  *outbox.Outbox
	server  *gateway.Server
	gateway *gateway.Gateway
	health  *health
	parts   *supervisor
	meter   meter
	idle    idleTimer
	relay   channel.Relay
	leases  lease.Pool
	// started holds back the turns of an earlier run until the fields above are set.
	started chan struct{}

	// reloading guards file, fileFault and stuck, and orders changes of settings and access.
	reloading sync.Mutex
	file      fileVersion
	fileFault error
	// stuck is why settings lags behind access, or nil if they are of one configuration.
	stuck    error
	settings atomic.Pointer[settings]
	access   atomic.Pointer[gateway.Access]
}

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, options Options) error {
	d := &Daemon{options: options, started: make(chan struct{})}
	d.log = newLogger(options, d.redact)
	home, err := config.HomeDir(options.Config.Getenv)
	if err != nil {
		return err
	}
	loaded := sync.OnceValues(d.loadConfig)
	go loaded() //nolint:errcheck // It is asked for again once the database is open.
	if d.store, err = store.Open(home); err == nil {
		defer d.store.Close()
	}
	cfg, configErr := loaded()
	if err := cmp.Or(configErr, err); err != nil {
		return err
	}
	release, err := claim(d.store)
	if err != nil {
		return err
	}
	defer release()
	d.health = newHealth(d.store, d.log, d.redact)
	defer d.health.close()
	if err := d.start(cfg); err != nil {
		return err
	}
	d.followConfig(ctx, cfg.Home)
	d.stop()
	return nil
}

const claimName = "daemon"

// claim tries a few times, since `baihu status` holds the claim for a moment to see whether it is free.
func claim(db *store.Store) (release func(), err error) {
	for range 10 {
		if release, err = db.Claim(claimName); !errors.Is(err, store.ErrClaimed) {
			return release, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, hint.With(errors.New("a gateway or daemon is already running for this state directory"),
		"baihu status shows it; stop it first, or give this one its own BAIHU_HOME")
}

// Parts returns the health of the running daemon's parts, or nil if none runs.
func Parts(db *store.Store) ([]store.Part, error) {
	if running, err := db.Claimed(claimName); !running {
		return nil, err
	}
	return db.Parts()
}

func (d *Daemon) start(cfg *config.Config) (err error) {
	host, port := cfg.Gateway.Host, cfg.Gateway.Port
	if d.options.Host != nil {
		host = *d.options.Host
	}
	if d.options.Port != nil {
		port = *d.options.Port
	}
	if d.server, err = gateway.Listen(cfg, host, port); err != nil {
		return err
	}
	first, err := d.newSettings(cfg)
	if err != nil {
		return err
	}
	d.settings.Store(first)
	first.app.TakeOver()
	d.setAccess(cfg)
	if err := first.app.Turn(app.AtTerminal(), nil, nil).Recover(context.Background()); err != nil {
		return err
	}
	var code string
	if len(cfg.Gateway.PairedTokens) == 0 {
		if code, err = pairing.NewCode(d.store, time.Now()); err != nil {
			return err
		}
	}
	d.outbox = outbox.New(d.store, d.log)
	d.inbox, err = inbox.Open(inbox.Options{
		Store: d.store, Log: d.log, Answer: d.answer, Redact: d.redact, Finished: d.finished,
		ScheduleAsks: func() { _ = first.app.Schedules.Nudge() }, // Otherwise others wait until a run ends.
	})
	if err != nil {
		return err
	}
	d.gateway = gateway.New(d, app.Channels(), d.store, d.inbox, d.log)
	d.health.set("gateway", nil, "listening on "+d.server.URL)
	d.health.set(configPart, nil, "loaded")
	d.health.set("model", first.checkModel(), "not asked yet")

	d.reloading.Lock() // No request may reload before the first parts are set.
	d.server.Serve(d.gateway)
	d.parts = newSupervisor(d.health)
	d.parts.set(d.partsOf(first))
	d.reloading.Unlock()
	close(d.started)
	announcement := "listening on " + d.server.URL + "\n"
	if code != "" {
		announcement += "pairing code: " + code + "\n"
	}
	fmt.Fprint(d.options.Out, announcement)
	d.tidy()
	return nil
}

// partsOf lists what runs beside the gateway.
func (d *Daemon) partsOf(s *settings) []part {
	var parts []part
	if s.config.Tunnel.Provider != "none" {
		parts = append(parts, d.tunnelPart(s))
	}
	if !d.options.GatewayOnly {
		parts = slices.Concat(parts, d.channelParts(s), d.scheduleParts(s), d.mailParts(s))
	}
	return parts
}

func (d *Daemon) finished(turn inbox.Turn, reply *store.Delivery) {
	<-d.started
	if reply != nil {
		d.outbox.Wake(reply.To)
	}
	d.meter.count(turn.Result)
	switch failure := turn.Result.Failure; {
	case failure == nil:
		d.health.set("model", nil, "answering")
	case failure.Code == inbox.ModelFailed, failure.Code == inbox.OverBudget:
		d.health.set("model", failure, "")
	}
	d.releaseMemoryWhenIdle()
}

// stop keeps the channels up until the last replies have gone out.
func (d *Daemon) stop() {
	running, waiting := d.inbox.Load()
	d.log.Info("stopping", "running", running, "waiting", waiting)
	draining, cancel := context.WithTimeout(d.options.Hurry, drainTimeout)
	defer cancel()
	d.inbox.Drain(draining)
	// Even in a hurry, those who wait are told what became of their messages.
	flushing, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	d.server.Shutdown(flushing)
	for !d.outbox.Idle() && flushing.Err() == nil && d.options.Hurry.Err() == nil {
		backoff.Sleep(flushing, 10*time.Millisecond)
	}
	d.parts.stop()
	d.idle.stop()
	d.leases.Close()
	d.settings.Load().app.Close()
}
