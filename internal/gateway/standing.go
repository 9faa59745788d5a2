package gateway

import (
	"errors"
	"fmt"

	"baihu/internal/pairing"
	"baihu/internal/store"
)

func (g *Gateway) listGrants(x *exchange) error {
	type described struct {
		store.Grant
		Allows string `json:"allows"`
	}
	stored, err := g.store.Grants()
	var grants []described
	for _, grant := range stored {
		grants = append(grants, described{grant, grant.String()})
	}
	return sendList(x, "grants", grants, err)
}

func (g *Gateway) revokeGrant(x *exchange) error {
	if err := x.administer(g.store, "grant", fmt.Sprint("revoke ", x.id("id"))); err != nil {
		return err
	}
	found, err := g.store.RevokeGrant(x.id("id"))
	if err == nil && !found {
		err = missing("grant")
	}
	return x.removed(err)
}

func (g *Gateway) listClients(x *exchange) error {
	type described struct {
		store.Client
		// Current marks the client that asks.
		Current bool `json:"current"`
	}
	stored, err := pairing.Clients(g.store, x.access.Config)
	var clients []described
	for _, client := range stored {
		clients = append(clients, described{client, client.ID == x.client})
	}
	return sendList(x, "clients", clients, err)
}

func (g *Gateway) revokeClient(x *exchange) error {
	id := x.r.PathValue("id")
	if err := x.administer(g.store, "client", fmt.Sprintf("revoke %.12s", id)); err != nil {
		return err
	}
	err := g.daemon.ConfigFault()
	if err == nil {
		err = pairing.Revoke(x.access.Config, id)
	}
	if errors.Is(err, pairing.ErrNoClient) {
		return missing("client")
	} else if err != nil {
		return g.configProblem("the token was not revoked", err)
	}
	g.log.Info("a client was revoked", "client", id, "by", x.client)
	g.daemon.Access() // Its streams end now, and not when the file's watch next looks.
	return x.removed(nil)
}
