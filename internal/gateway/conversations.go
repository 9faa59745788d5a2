package gateway

import (
	"cmp"
	"errors"
	"net/http"

	"baihu/internal/app"
	"baihu/internal/store"
)

func (g *Gateway) listConversations(x *exchange) error {
	if names := x.r.URL.Query()["name"]; names != nil {
		conversations, err := g.store.ConversationsNamed(names)
		return sendList(x, "conversations", conversations, err)
	}
	skip, limit, err := x.page()
	if err != nil {
		return err
	}
	conversations, err := g.store.Conversations(skip, limit)
	return sendList(x, "conversations", conversations, err)
}

func (g *Gateway) renameConversation(x *exchange) error {
	var request struct {
		Title string `json:"title"`
	}
	if _, err := g.readJSON(x, &request); err != nil {
		return err
	}
	found, err := g.store.Retitle(x.r.PathValue("name"), g.inbox.Redact(request.Title))
	if err == nil && !found {
		err = missing("conversation")
	}
	return x.done(err)
}

func (g *Gateway) deleteConversation(x *exchange) error {
	name := x.r.PathValue("name")
	if _, found, err := g.store.AudienceOf(name); !found {
		return cmp.Or(err, missing("conversation"))
	}
	if err := x.administer(g.store, "conversation", "delete "+name); err != nil {
		return err
	}
	_, err := app.EraseConversation(g.store, x.access.Config.Home, name)
	if errors.Is(err, store.ErrClaimed) {
		return problem{http.StatusConflict, "conversation_busy", "a turn is running in the conversation, or a helper of it is; stop that first"}
	}
	return x.removed(err)
}
