package daemon

import (
	"context"
	"strings"

	"baihu/internal/app"
	"baihu/internal/authority"
	"baihu/internal/channel"
	"baihu/internal/config"
	"baihu/internal/effect"
)

func (d *Daemon) channelParts(s *settings) []part {
	var parts []part
	for _, kind := range app.Channels() {
		c, network := s.config.Channel(kind.Name), s.config.Network
		if !c.IsSet() {
			continue
		}
		// Not the allowlist, which is read for each message.
		identity := []string{c.APIURL, network.Proxy.Reveal(), strings.Join(network.AllowPrivate, " ")}
		for _, key := range kind.Keys {
			identity = append(identity, c.Secret(key.Name).Reveal())
		}
		parts = append(parts, part{name: kind.Name, identity: strings.Join(identity, "\n"), run: func(ctx context.Context, _ func(string)) error {
			return d.runChannel(ctx, kind, s)
		}})
	}
	return parts
}

func (d *Daemon) runChannel(ctx context.Context, kind channel.Kind, s *settings) error {
	service, err := kind.Open(s.config.Channel(kind.Name), s.app.Dialer)
	if err != nil {
		return err
	}
	return channel.Run(ctx, channel.Options{
		Kind: kind, Service: service, Store: d.store, Inbox: d.inbox, Outbox: d.outbox, Relay: &d.relay, Dialer: s.app.Dialer, Log: d.log, Redact: d.redact,
		Config: func() *config.Config { return d.Access().Config },
		Models: func() ([]config.Model, error) {
			a, release := d.App()
			defer release()
			return a.Models(), a.Budget.MaySpend()
		},
		Turn: func(origin authority.Origin) (*effect.Turn, func()) {
			a, release := d.App()
			return a.Turn(origin, nil, nil), release
		},
		FileInForce: func() bool { return d.health.healthy(configPart) },
		Health:      func(problem error, detail string) { d.health.set(kind.Name, problem, detail) },
	})
}

// Deliver implements [gateway.Daemon].
func (d *Daemon) Deliver(name string, body []byte) error { return d.relay.Deliver(name, body) }
