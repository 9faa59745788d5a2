package outlet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"baihu/internal/egress"
	"baihu/internal/keyring"
)

// inspector takes each request for a host that has a secret through the gate.
type inspector struct {
	Way
	// command ends when the command does.
	command context.Context
}

func (i inspector) Inspects(hostport string) bool { return i.Keys.Binds(hostport) }

func (i inspector) Certificate(host string) (*tls.Certificate, error) {
	return i.Keys.Certificate(host)
}

func (i inspector) Send(r *http.Request, hostport string, next http.RoundTripper) (*http.Response, error) {
	i.inspected.Store(hostport, true)
	request, err := i.Keys.Read(r, hostport)
	if err != nil {
		return nil, err
	}
	exchange := request.Exchange
	exchange.Program, exchange.Private = i.program, i.Dialer.Exempts(hostport)
	// Each change is recorded and asked about by itself. An installation reads thousands of times.
	like := ""
	if len(exchange.Changes) == 0 {
		like = fmt.Sprint("read ", hostport, exchange.Secrets)
	}
	if err := i.clear(i.command, network(request.Shown, exchange), like); err != nil {
		return nil, &egress.RefusedError{Err: err}
	}
	response, err := request.Send(next)
	if errors.Is(err, keyring.ErrUnreadable) {
		return nil, &egress.RefusedError{Err: err}
	}
	return response, err
}
