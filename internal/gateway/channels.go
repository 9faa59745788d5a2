package gateway

import (
	"errors"
	"fmt"
	"net/http"

	"baihu/internal/channel"
)

// maxDeliveryBytes is small, since anyone can send that much before a signature can be checked.
const maxDeliveryBytes = 1 << 20

func channelRoutes(kinds []channel.Kind) (routes []Route) {
	for _, kind := range kinds {
		if kind.Webhook == nil {
			continue
		}
		if kind.Webhook.Challenge != nil {
			routes = append(routes, Route{http.MethodGet, kind.Webhook.Path, true, func(_ *Gateway, x *exchange) error { return answerChallenge(x, kind) }})
		}
		routes = append(routes, Route{http.MethodPost, kind.Webhook.Path, true, func(g *Gateway, x *exchange) error { return g.takeDelivery(x, kind) }})
	}
	return routes
}

func answerChallenge(x *exchange, kind channel.Kind) error {
	answer, err := kind.Webhook.Challenge(x.access.Config.Channel(kind.Name), x.r.URL.Query())
	if err != nil {
		return problem{http.StatusForbidden, "invalid_verify_token", err.Error()}
	}
	x.begin(http.StatusOK, "text/plain; charset=utf-8")
	_, err = x.Write([]byte(answer))
	return err
}

func (g *Gateway) takeDelivery(x *exchange, kind channel.Kind) error {
	hook := kind.Webhook
	unsigned := problem{http.StatusForbidden, "invalid_signature", fmt.Sprintf("%s is missing, or was not made with the configured %s", hook.SignatureHeader, hook.SigningKey)}
	key, signature := x.access.Config.Channel(kind.Name).Secret(hook.SigningKey), x.r.Header.Get(hook.SignatureHeader)
	if !key.IsSet() || signature == "" {
		return unsigned
	}
	body, err := g.readBody(x, maxDeliveryBytes)
	if err != nil {
		return err
	}
	if !hook.Signed(key, body, signature) {
		return unsigned
	}
	switch err := g.daemon.Deliver(kind.Name, body); {
	case errors.Is(err, channel.ErrNotListening):
		return problem{http.StatusServiceUnavailable, "channel_down", err.Error()}
	case errors.Is(err, channel.ErrMalformed):
		return badRequest("%v", err)
	case err != nil:
		return err
	}
	return x.send(http.StatusOK, struct{}{})
}
