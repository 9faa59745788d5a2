package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"baihu/internal/egress"
	"baihu/internal/inbox"
	"baihu/internal/push"
	"baihu/internal/store"
)

const (
	// pushDelay spares the owner's other devices a question that is answered at once.
	pushDelay        = 3 * time.Second
	pushTimeout      = 30 * time.Second
	maxEndpointBytes = 4096
)

func subscriptionOf(client string) store.MarkKey {
	return store.MarkKey{Channel: "console", Kind: "push", Name: client}
}

func (g *Gateway) resumePushing() {
	all := subscriptionOf("")
	if clients, err := g.store.MarkNames(all.Channel, all.Kind); len(clients) > 0 || err != nil {
		g.startPushing()
	}
}

func (*Gateway) getPushKey(x *exchange) error {
	return x.send(http.StatusOK, map[string]string{"key": push.KeyOf(bearer(x.r)).Public()})
}

func (g *Gateway) subscribe(x *exchange) error {
	var subscription push.Subscription
	if _, err := g.readJSON(x, &subscription); err != nil {
		return err
	}
	a, release := g.daemon.App()
	defer release()
	service, err := url.Parse(subscription.Endpoint)
	if err != nil || len(subscription.Endpoint) > maxEndpointBytes || service.Host == "" ||
		service.Scheme != "https" && (service.Scheme != "http" || !a.Dialer.Exempts(egress.HostPort(service))) {
		return badRequest(`"endpoint" must be the https URL that the browser's push service gave`)
	}
	if err := a.Dialer.Check(egress.HostPort(service)); err != nil {
		return badRequest("%v", err)
	}
	subscription.Contact = "https://" + x.r.Host
	encoded, _ := json.Marshal(subscription)
	g.startPushing()
	return x.done(g.store.SetMark(subscriptionOf(x.client), string(encoded)))
}

func (g *Gateway) unsubscribe(x *exchange) error {
	return x.removed(g.store.SetMark(subscriptionOf(x.client), ""))
}

// startPushing follows the questions until the inbox ends. It is called once some client has subscribed.
func (g *Gateway) startPushing() {
	g.pushing.Do(func() {
		events := g.inbox.SubscribeWidely("")
		go func() {
			defer events.Close()
			for ended := error(nil); ended == nil; {
				var batch []inbox.Event
				batch, ended = events.Next(context.Background())
				for _, event := range batch {
					// A chat tells of its own questions.
					if asked := event.Approval; asked != nil && asked.Outcome == "" && event.ReplyTo.Channel == "" {
						time.AfterFunc(pushDelay, func() { g.pushIfOpen(asked) })
					}
				}
			}
		}()
	})
}

func (g *Gateway) pushIfOpen(asked *inbox.Approval) {
	if !slices.ContainsFunc(g.inbox.Approvals(), func(open inbox.Approval) bool { return open.ID == asked.ID }) {
		return
	}
	access := g.daemon.Access()
	for _, token := range access.Config.Gateway.PairedTokens {
		client := access.Tokens.Client(token.Reveal())
		go func() {
			if err := g.pushTo(client, push.KeyOf(token.Reveal()), asked.Expires); err != nil {
				g.log.Warn("a browser could not be told of a question", "client", client, "error", err)
			}
		}()
	}
}

func (g *Gateway) pushTo(client string, key push.Key, expires time.Time) error {
	var subscription push.Subscription
	if stored, err := g.store.Mark(subscriptionOf(client)); stored == "" || json.Unmarshal([]byte(stored), &subscription) != nil {
		return err
	}
	a, release := g.daemon.App()
	defer release()
	ctx, cancel := context.WithTimeout(context.Background(), pushTimeout)
	defer cancel()
	err := key.Send(ctx, a.Dialer.Client(), subscription, expires)
	if errors.Is(err, push.ErrGone) {
		return g.store.SetMark(subscriptionOf(client), "")
	}
	return err
}
