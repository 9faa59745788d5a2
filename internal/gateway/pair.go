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
)

func (g *Gateway) pair(x *exchange) error {
	var err error
	if known := g.lockedUntil.Load(); known != nil && time.Until(known.Until) > 0 && time.Until(known.Until) <= pairing.Lockout {
		err = *known
	} else {
		err = pairing.UseCode(g.store, strings.TrimSpace(x.r.Header.Get("X-Pairing-Code")), time.Now())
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
	token, err := pairing.AddClient(g.store, x.access.Config.Home, name)
	if err != nil {
		return err
	}
	g.log.Info("a client was paired", "client", pairing.ClientID(token), "name", name)
	return x.send(http.StatusOK, struct {
		Paired bool   `json:"paired"`
		Token  string `json:"token"`
		Client string `json:"client"`
	}{true, token.Reveal(), pairing.ClientID(token)})
}
