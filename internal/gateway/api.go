package gateway

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"baihu/internal/agent"
	"baihu/internal/inbox"
	"baihu/internal/llm"
	"baihu/internal/store"
)

const usualPage, largestPage = 50, 500

// apiMessage is a stored message without what only the model's service understands.
type apiMessage struct {
	ID     int64          `json:"id"`
	Time   time.Time      `json:"time"`
	Role   llm.Role       `json:"role"`
	Text   string         `json:"text"`
	Images int            `json:"images,omitempty"`
	Calls  []llm.ToolCall `json:"calls,omitempty"`
	CallID string         `json:"call_id,omitempty"`
	Failed bool           `json:"failed,omitempty"`
}

func apiMessageOf(m store.Message) apiMessage {
	return apiMessage{m.ID, m.Time, m.Role, m.Text, len(m.Images), m.Calls, m.CallID, m.Failed}
}

func (g *Gateway) listConversations(x *exchange) error {
	skip, skipErr := x.number("skip", 0, math.MaxInt32)
	limit, limitErr := x.number("limit", usualPage, largestPage)
	if err := errors.Join(skipErr, limitErr); err != nil {
		return err
	}
	conversations, err := g.store.ConversationsFrom(int(skip), int(limit))
	if err != nil {
		return err
	}
	return x.send(http.StatusOK, map[string][]store.ConversationInfo{"conversations": conversations})
}

func (g *Gateway) listMessages(x *exchange) error {
	before, beforeErr := x.number("before", math.MaxInt64, math.MaxInt64)
	limit, limitErr := x.number("limit", usualPage, largestPage)
	if err := errors.Join(beforeErr, limitErr); err != nil {
		return err
	}
	stored, err := g.store.MessagesBefore(x.r.PathValue("name"), before, int(limit))
	if err != nil {
		return err
	}
	messages := make([]apiMessage, len(stored))
	for i, m := range stored {
		messages[i] = apiMessageOf(m)
	}
	return x.send(http.StatusOK, map[string][]apiMessage{"messages": messages})
}

func (g *Gateway) sendMessage(x *exchange) error {
	var request struct {
		Text     string   `json:"text"`
		Attached string   `json:"attached"`
		Images   []string `json:"images"`
	}
	body, err := g.readJSON(x, &request)
	if err != nil {
		return err
	}
	in := agent.Input{Conversation: x.r.PathValue("name"), Origin: x.origin("api"), Typed: request.Text, Attached: request.Attached}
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
	if strings.TrimSpace(in.Typed+in.Attached) == "" && len(in.Images) == 0 {
		return badRequest(`"text" is missing or empty`)
	}
	id, _, err := g.submit(x, inbox.Request{Input: in, CanAsk: true}, body)
	if err != nil {
		return err
	}
	return g.sendTurn(x, http.StatusAccepted, id)
}

func (g *Gateway) getTurn(x *exchange) error {
	id, _ := strconv.ParseInt(x.r.PathValue("id"), 10, 64)
	return g.sendTurn(x, http.StatusOK, id)
}

func (g *Gateway) sendTurn(x *exchange, status int, id int64) error {
	turn, found, err := g.inbox.Turn(id)
	if err != nil {
		return err
	}
	if !found {
		return problem{http.StatusNotFound, "not_found", "there is no such turn"}
	}
	return x.send(status, turn)
}

func (g *Gateway) stop(x *exchange) error {
	return x.send(http.StatusOK, map[string]int{"stopped": g.inbox.Stop(x.r.PathValue("name"), 0)})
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
	if err := g.inbox.Decide(x.r.PathValue("id"), request.Answer); err != nil {
		return err
	}
	return x.send(http.StatusOK, request)
}
