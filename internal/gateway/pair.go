package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"baihu/internal/pairing"
	"baihu/internal/safetext"
	"baihu/internal/secret"
	"baihu/internal/store"
)

func (g *Gateway) pair(x *exchange) error {
	var err error
	code := strings.TrimSpace(x.r.Header.Get("X-Pairing-Code"))
	if known := g.lockedUntil.Load(); known != nil && time.Until(known.Until) > 0 && time.Until(known.Until) <= pairing.Lockout {
		err = *known
	} else {
		err = pairing.UseCode(g.store, code, time.Now())
	}
	if locked, ok := errors.AsType[pairing.LockedError](err); ok {
		g.lockedUntil.Store(&locked)
		x.w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(locked.Until)/time.Second)+1))
		return problem{http.StatusTooManyRequests, "pairing_locked", locked.Error()}
	} else if errors.Is(err, pairing.ErrWrongCode) {
		g.log.Warn("a wrong pairing code was tried", "peer", x.r.RemoteAddr)
		return problem{http.StatusForbidden, "wrong_code", err.Error() + "; `baihu pair new` prints a new one"}
	} else if err != nil {
		return err
	}
	name := fmt.Sprintf("%.60s", safetext.Escape(cmp.Or(x.r.Header.Get("X-Client-Name"), x.r.UserAgent())))
	var token secret.Value
	// An empty file would take the token, and with it put the defaults in force.
	if err = g.daemon.ConfigFault(); err == nil {
		err = x.administer(g.store, "client", "pair "+name)
	}
	if err == nil {
		token, err = pairing.AddClient(g.store, x.access.Config, name)
	}
	if err != nil {
		// The code comes back with the time that it had left, unless a new one has replaced it.
		restoreErr := g.store.UpdatePairing(func(p *store.Pairing) { p.Code = cmp.Or(p.Code, code) })
		return cmp.Or(restoreErr, g.configProblem("no client was paired; the code is still good", err))
	}
	g.log.Info("a client was paired", "client", pairing.ClientID(token), "name", name)
	return x.send(http.StatusOK, struct {
		Paired bool   `json:"paired"`
		Token  string `json:"token"`
		Client string `json:"client"`
	}{true, token.Reveal(), pairing.ClientID(token)})
}
