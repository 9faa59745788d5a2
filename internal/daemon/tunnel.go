package daemon

import (
	"context"
	"fmt"

	"baihu/internal/tunnel"
)

func (d *Daemon) tunnelPart(s *settings) part {
	cfg := s.config.Tunnel
	return part{
		name:     "tunnel",
		identity: fmt.Sprint(cfg, cfg.Cloudflare.Token.Reveal(), cfg.Ngrok.AuthToken.Reveal()),
		run: func(ctx context.Context, healthy func(string)) error {
			err := d.server.ServeLoopback()
			if err == nil {
				err = tunnel.Run(ctx, tunnel.Options{
					Config: cfg, Port: d.server.Port, Dir: s.config.Home,
					LookPath: s.app.Sandbox.LookPath, Client: s.app.Dialer.Client(), Redactor: s.app.Redactor,
					Stuck: func(why error) { d.health.set("tunnel", why, "") },
					Up: func(host string) {
						if d.gateway.SetTunnelHost(host); host == "" {
							healthy("up")
						} else {
							healthy("up at https://" + host)
						}
					},
				})
			}
			d.gateway.SetTunnelHost("")
			if ctx.Err() == nil && !d.access.Load().Config.Gateway.AllowPublicBind {
				d.endPublicBind("the tunnel that justified it failed")
			}
			return err
		},
	}
}

func (d *Daemon) endPublicBind(why string) {
	if ended, err := d.server.EndPublicBind(); ended {
		detail := fmt.Sprintf("listening on http://127.0.0.1:%d; the public bind has ended, since %s (G1)", d.server.Port, why)
		d.log.Warn(detail)
		d.health.set("gateway", err, detail)
	}
}
