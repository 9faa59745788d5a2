package tunnel

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"baihu/internal/config"
)

// program is how to run one provider's tunnel and read its output.
type program struct {
	// A token goes in env, never in args, which every user of the machine can see.
	args, env []string
	// connected is in the line that says the tunnel is up. If it is "", it is up once started.
	connected string
	// address is in the line that gives the public URL, unless host is known beforehand.
	address, host string
	// asksConsent is set if a link on a line of its own, before the tunnel is up, is one that the owner has to open.
	asksConsent bool
}

func programFor(cfg config.Tunnel, port int) (program, error) {
	local := "http://127.0.0.1:" + strconv.Itoa(port)
	switch cfg.Provider {
	case "cloudflare":
		p := program{args: []string{"cloudflared", "tunnel", "--no-autoupdate"}, connected: "Registered tunnel connection"}
		if token := cfg.Cloudflare.Token; token.IsSet() {
			p.args, p.env = append(p.args, "run"), []string{"TUNNEL_TOKEN=" + token.Reveal()}
		} else {
			p.address = ".trycloudflare.com"
		}
		p.args = append(p.args, "--url", local)
		return p, nil
	case "tailscale":
		p := program{args: []string{"tailscale", "serve", local}, connected: "Available ", asksConsent: true, address: ".ts.net", host: strings.ToLower(cfg.Tailscale.Hostname)}
		if cfg.Tailscale.Funnel {
			p.args[1] = "funnel"
		}
		return p, nil
	case "ngrok":
		// Its inspector would show every request's token to any local program.
		p := program{
			args:      []string{"ngrok", "http", local, "--log=stdout", "--log-format=logfmt", "--inspect=false"},
			connected: "started tunnel", address: " url=https://",
		}
		if cfg.Ngrok.Domain != "" {
			p.args = append(p.args, "--url="+cfg.Ngrok.Domain)
		}
		if token := cfg.Ngrok.AuthToken; token.IsSet() {
			p.env = []string{"NGROK_AUTHTOKEN=" + token.Reveal()}
		}
		return p, nil
	}
	line := strings.NewReplacer("{host}", "127.0.0.1", "{port}", strconv.Itoa(port)).Replace(cfg.Custom.StartCommand)
	args, err := shell.Fields(line, nil)
	if err == nil && len(args) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return program{}, fmt.Errorf("tunnel.custom.start_command must be one program with its arguments: %w", err)
	}
	return program{args: args, address: cmp.Or(cfg.Custom.URLPattern, "https://")}, nil
}
