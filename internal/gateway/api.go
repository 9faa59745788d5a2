package gateway

import (
	"cmp"
	"encoding/base64"
	"errors"
	"math"
	"net/http"
	"strings"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/inbox"
)

const usualPage, largestPage = 50, 500

const maxFiles = 100

func (g *Gateway) listMessages(x *exchange) error {
	before, beforeErr := x.number("before", math.MaxInt64, math.MaxInt64)
	after, afterErr := x.number("after", -1, math.MaxInt64)
	limit, limitErr := x.number("limit", usualPage, largestPage)
	if err := errors.Join(beforeErr, afterErr, limitErr); err != nil {
		return err
	}
	read, from := g.store.MessagesBefore, before
	if after >= 0 && before != math.MaxInt64 {
		return badRequest("give before or after, not both")
	} else if after >= 0 {
		read, from = g.store.MessagesAfter, after
	}
	stored, err := read(x.r.PathValue("name"), from, int(limit))
	if err != nil {
		return err
	}
	messages, err := x.describe(g.store, x.r.PathValue("name"), stored)
	return sendList(x, "messages", messages, err)
}

func (g *Gateway) sendMessage(x *exchange) error {
	var request struct {
		Text     string                        `json:"text"`
		Attached string                        `json:"attached"`
		Images   []string                      `json:"images"`
		Files    []struct{ Name, Data string } `json:"files"`
		Steer    bool                          `json:"steer"`
	}
	body, err := g.readJSON(x, &request)
	if err != nil {
		return err
	}
	in := agent.Input{Conversation: x.r.PathValue("name"), Origin: x.origin(authority.API), Typed: request.Text, Attached: request.Attached}
	if err := checkName(in.Conversation); err != nil {
		return err
	}
	for _, url := range request.Images {
		image, err := decodeImage(url)
		if err != nil {
			return badRequest("%v", err)
		}
		in.Images = append(in.Images, image)
	}
	if len(request.Files) > maxFiles {
		return badRequest("a message can have at most %d files", maxFiles)
	}
	for _, file := range request.Files {
		data, err := base64.StdEncoding.DecodeString(file.Data)
		if err != nil || file.Name == "" {
			return badRequest(`each file needs a "name", and its "data" in base64`)
		}
		in.Files = append(in.Files, agent.File{Name: file.Name, Data: data})
	}
	if strings.TrimSpace(in.Typed+in.Attached) == "" && len(in.Images)+len(in.Files) == 0 {
		return badRequest(`"text" is missing or empty`)
	}
	return g.accept(x, in, request.Steer, body)
}

func (g *Gateway) accept(x *exchange, in agent.Input, steers bool, body []byte) error {
	id, _, err := g.submit(x, inbox.Request{Input: in, CanAsk: true, Steers: steers}, body)
	if err != nil {
		return err
	}
	return g.sendTurn(x, http.StatusAccepted, id)
}

// retry sends the last message again if nothing came of it. Otherwise that could repeat its actions, so the
// model is asked to go on.
func (g *Gateway) retry(x *exchange) error {
	in := agent.Input{Conversation: x.r.PathValue("name"), Origin: x.origin(authority.API), Typed: "Continue."}
	last, unanswered, lastErr := g.store.LastQuestion(in.Conversation)
	audience, _, audienceErr := g.store.AudienceOf(in.Conversation)
	switch err := errors.Join(lastErr, audienceErr); {
	case err != nil || last.ID == 0:
		return cmp.Or(err, missing("message"))
	case unanswered && audience == authority.Owner:
		in.Typed, in.Attached = typedAndAttached(last)
		in.Images = last.Images
	case unanswered: // Somebody else may have typed it (N6).
		in.Typed, in.Attached, in.Images = "", last.Text, last.Images
	}
	return g.accept(x, in, true, nil)
}

// settle says what became of a message whose response was lost. One that has not arrived never will.
func (g *Gateway) settle(x *exchange) error {
	var request struct {
		Key string `json:"key"`
	}
	if _, err := g.readJSON(x, &request); err != nil {
		return err
	} else if request.Key == "" || len(request.Key) > maxNameBytes {
		return badRequest(`"key" is the Idempotency-Key of a message`)
	}
	id, err := g.store.CloseKey(x.messageKeys(x.r.PathValue("name")) + request.Key)
	if err != nil {
		return err
	}
	return g.sendTurn(x, http.StatusOK, id)
}

func (g *Gateway) getTurn(x *exchange) error {
	return g.sendTurn(x, http.StatusOK, x.id("id"))
}

func (g *Gateway) sendTurn(x *exchange, status int, id int64) error {
	turn, found, err := g.inbox.Turn(id)
	if err != nil {
		return err
	}
	if !found {
		return missing("turn")
	}
	return x.send(status, turn)
}

func (g *Gateway) stop(x *exchange) error {
	only, err := x.number("turn", 0, math.MaxInt64)
	if err != nil {
		return err
	}
	return x.send(http.StatusOK, map[string]int{"stopped": g.inbox.Stop(x.r.PathValue("name"), only)})
}

func (g *Gateway) listApprovals(x *exchange) error {
	return x.send(http.StatusOK, map[string][]inbox.Approval{"approvals": g.inbox.Approvals()})
}

func (g *Gateway) answerApproval(x *exchange) error {
	var request struct {
		Answer string `json:"answer"`
	}
	if _, err := g.readJSON(x, &request); err != nil {
		return err
	}
	if err := g.inbox.Decide(x.r.PathValue("id"), request.Answer, x.origin(authority.API).From); err != nil {
		return err
	}
	return x.send(http.StatusOK, request)
}
