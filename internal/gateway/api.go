package gateway

import (
	"encoding/base64"
	"errors"
	"math"
	"net/http"
	"strings"
	"time"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/console"
	"baihu/internal/inbox"
	"baihu/internal/llm"
	"baihu/internal/store"
)

const usualPage, largestPage = 50, 500

const maxFiles = 100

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
	// These are for a client that asks for messages parsed.
	Blocks   []console.Node `json:"blocks,omitempty"`
	Attached string         `json:"attached,omitempty"`
}

func (x *exchange) message(m store.Message) apiMessage {
	message := apiMessage{ID: m.ID, Time: m.Time, Role: m.Role, Text: m.Text, Images: len(m.Images), Calls: m.Calls, CallID: m.CallID, Failed: m.Failed}
	if parsed := x.r.URL.Query().Get("parsed") == "true"; parsed && m.Role == llm.Assistant {
		message.Blocks = console.Parse(m.Text).Blocks
	} else if parsed && m.Role == llm.User {
		typed := min(m.Typed, len(m.Text))
		message.Text, message.Attached = m.Text[:typed], strings.TrimSpace(m.Text[typed:])
	}
	return message
}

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
	messages := make([]apiMessage, len(stored))
	for i, m := range stored {
		messages[i] = x.message(m)
	}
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
	id, _, err := g.submit(x, inbox.Request{Input: in, CanAsk: true, Steers: request.Steer}, body)
	if err != nil {
		return err
	}
	return g.sendTurn(x, http.StatusAccepted, id)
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
	if err := g.inbox.Decide(x.r.PathValue("id"), request.Answer, x.origin(authority.API).From); err != nil {
		return err
	}
	return x.send(http.StatusOK, request)
}
