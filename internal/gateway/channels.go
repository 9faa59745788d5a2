package gateway

import (
	"crypto/subtle"
	"errors"
	"net/http"

	"baihu/internal/channel/whatsapp"
)

// maxDeliveryBytes is small, since anyone can send that much before a signature can be checked.
const maxDeliveryBytes = 1 << 20

func channelRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/whatsapp", Open: true, handle: (*Gateway).verifyWhatsApp},
		{Method: http.MethodPost, Path: "/whatsapp", Open: true, handle: (*Gateway).receiveWhatsApp},
	}
}

// verifyWhatsApp shows Meta that the address is the owner's.
func (*Gateway) verifyWhatsApp(x *exchange) error {
	query, token := x.r.URL.Query(), x.access.Config.Channels.WhatsApp.VerifyToken
	if !token.IsSet() || query.Get("hub.mode") != "subscribe" || subtle.ConstantTimeCompare([]byte(query.Get("hub.verify_token")), []byte(token.Reveal())) != 1 {
		return problem{http.StatusForbidden, "invalid_verify_token", "hub.mode must be subscribe, and hub.verify_token the configured one"}
	}
	x.begin(http.StatusOK, "text/plain; charset=utf-8")
	_, err := x.Write([]byte(query.Get("hub.challenge")))
	return err
}

func (g *Gateway) receiveWhatsApp(x *exchange) error {
	unsigned := problem{http.StatusForbidden, "invalid_signature", "X-Hub-Signature-256 is missing, or was not made with the configured app_secret"}
	appSecret, signature := x.access.Config.Channels.WhatsApp.AppSecret, x.r.Header.Get("X-Hub-Signature-256")
	if !appSecret.IsSet() || signature == "" {
		return unsigned
	}
	body, err := g.readBody(x, maxDeliveryBytes)
	if err != nil {
		return err
	}
	if !whatsapp.Signed(appSecret, body, signature) {
		return unsigned
	}
	switch err := g.daemon.DeliverWhatsApp(body); {
	case errors.Is(err, whatsapp.ErrNotListening):
		return problem{http.StatusServiceUnavailable, "channel_down", err.Error()}
	case errors.Is(err, whatsapp.ErrMalformed):
		return badRequest("%v", err)
	case err != nil:
		return err
	}
	return x.send(http.StatusOK, struct{}{})
}
