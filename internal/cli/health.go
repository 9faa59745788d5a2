package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/daemon"
	"baihu/internal/egress"
	"baihu/internal/store"
)

func (s *session) healthCommand() *cobra.Command {
	return &cobra.Command{
		Use: "health", Short: "Exit with 0 if the daemon answers, as a container's health check", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			address, err := s.reachDaemon(command.Context())
			if err == nil {
				s.out.Line("ok: listening on %s", address)
			}
			return err
		},
	}
}

const healthTimeout = 4 * time.Second

// reachDaemon asks this home's daemon for /health, at the address that it has really bound. It reads no
// configuration, which a daemon can outlive being broken.
func (s *session) reachDaemon(ctx context.Context) (string, error) {
	parts, err := fromStore(s, daemon.Parts)()
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(parts, func(p store.Part) bool { return p.Name == "gateway" })
	if i < 0 {
		return "", errors.New("no daemon is running")
	}
	listening, _, _ := strings.Cut(strings.TrimPrefix(parts[i].Detail, "listening on http://"), ";")
	bound, err := netip.ParseAddrPort(listening)
	if err != nil {
		return "", fmt.Errorf("the gateway is not listening: %s", parts[i].Detail)
	}
	target := bound.String()
	if bound.Addr().IsUnspecified() {
		target = net.JoinHostPort("127.0.0.1", fmt.Sprint(bound.Port()))
	}
	dialer, err := egress.New(config.Network{AllowPrivate: []string{target}})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+target+"/health", nil)
	if err != nil {
		return "", err
	}
	response, err := dialer.Client().Do(request)
	if err != nil {
		return "", fmt.Errorf("the daemon does not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the daemon answers %s", response.Status)
	}
	return "http://" + listening, nil
}
