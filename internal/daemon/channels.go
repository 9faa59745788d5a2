package daemon

import (
	"context"
	"strings"
	"sync/atomic"

	"baihu/internal/channel"
	"baihu/internal/channel/services"
	"baihu/internal/channel/whatsapp"
	"baihu/internal/config"
)

// channels is what the daemon keeps for its channels.
type channels struct {
	// whatsApp is nil while that channel does not run.
	whatsApp atomic.Pointer[whatsapp.Service]
}

func (d *Daemon) channelParts(s *settings) []part {
	var parts []part
	for _, kind := range services.All() {
		c, network := kind.Settings(s.config), s.config.Network
		if !c.IsSet() {
			continue
		}
		// Not the allowlist, which is read for each message.
		identity := append([]string{
			c.Token.Reveal(), c.AppToken.Reveal(), c.AppSecret.Reveal(), c.PhoneNumberID, c.Only, c.APIURL, network.Proxy.Reveal(),
		}, network.AllowPrivate...)
		parts = append(parts, part{name: kind.Name, identity: strings.Join(identity, "\n"), run: func(ctx context.Context, _ func(string)) error {
			return d.runChannel(ctx, kind, s)
		}})
	}
	return parts
}

func (d *Daemon) runChannel(ctx context.Context, kind services.Kind, s *settings) error {
	service, err := kind.Open(*kind.Settings(s.config), s.gate.Dialer)
	if err != nil {
		return err
	}
	if webhook, ok := service.(*whatsapp.Service); ok {
		d.channels.whatsApp.Store(webhook)
		defer d.channels.whatsApp.Store(nil)
	}
	current := func() *config.Config { return d.Access().Config }
	return channel.Run(ctx, channel.Options{
		Name: kind.Name, Service: service, Store: d.store, Inbox: d.inbox, Outbox: d.outbox, Dialer: s.gate.Dialer, Log: d.log, Redact: d.redact,
		Config: current, Allowed: func() []string { return kind.Settings(current()).Allowed },
		Health: func(problem error, detail string) { d.health.set(kind.Name, problem, detail) },
	})
}

// DeliverWhatsApp implements [gateway.Daemon].
func (d *Daemon) DeliverWhatsApp(body []byte) error {
	if service := d.channels.whatsApp.Load(); service != nil {
		return service.Deliver(body)
	}
	return whatsapp.ErrNotListening
}
