package gateway

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/inbox"
)

// webhook runs a turn for an automation. The turn goes on if the caller leaves.
func (g *Gateway) webhook(x *exchange) error {
	var request struct {
		Message      string `json:"message"`
		Conversation string `json:"conversation"`
	}
	body, err := g.readJSON(x, &request)
	if err != nil {
		return err
	}
	if strings.TrimSpace(request.Message) == "" {
		return badRequest(`"message" is missing or empty`)
	}
	name := cmp.Or(request.Conversation, freshName("webhook"))
	if err := checkName(name); err != nil {
		return err
	}
	// An automation passes on what others wrote, so none of it is the owner's words (N6).
	id, repeat, err := g.submit(x, inbox.Request{Input: agent.Input{Conversation: name, Origin: x.origin(authority.Webhook), Attached: request.Message}}, body)
	if err != nil {
		return err
	}
	result, err := g.await(x, id)
	if err != nil {
		return err
	}
	if repeat {
		first, _, err := g.inbox.Turn(id)
		if name = first.Conversation; err != nil {
			return err
		}
	}
	return x.send(http.StatusOK, struct {
		Response     string   `json:"response"`
		Model        string   `json:"model"`
		Conversation string   `json:"conversation"`
		Notices      []string `json:"notices,omitempty"`
	}{result.Response + result.Postscript(), result.Model, name, result.Notices})
}

// await returns a turn's result if it is a whole answer.
func (g *Gateway) await(x *exchange, id int64) (*inbox.Result, error) {
	ctx, release := g.whileAllowed(x)
	defer release()
	result, err := g.inbox.Wait(ctx, id)
	if errors.Is(err, agent.ErrShutdown) {
		err = fmt.Errorf("%w; the message is stored as turn %d, and is answered after the next start", err, id)
	} else if err == nil && result.Failure != nil {
		failure := *result.Failure
		failure.Message += result.Postscript()
		err = &failure
	}
	return result, err
}

func freshName(kind string) string { return kind + "-" + strings.ToLower(rand.Text()[:12]) }

const maxNameBytes = 255

func checkName(name string) error {
	if len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return badRequest("a conversation's name is text of at most %d bytes, with no control characters", maxNameBytes)
	}
	return nil
}
