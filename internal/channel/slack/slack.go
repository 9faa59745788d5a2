// Package slack is the adapter for Slack's Socket Mode. A chat is a channel's ID, then ":" and the
// timestamp of a thread if it is one.
package slack

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/egress"
)

// Service implements [channel.Service] and [channel.Editor].
type Service struct {
	client *api.Client
	base   string
	config config.Channel
}

func newService(cfg config.Channel, dialer *egress.Dialer) channel.Service {
	client := &api.Client{Name: "Slack", Dialer: dialer, Explain: explain}
	return &Service{client: client, base: api.Base(cfg.APIURL, "https://slack.com", "/api"), config: cfg}
}

// explain reads the failures that Slack reports with the status 200.
func explain(body []byte, failure *api.Failure) {
	var answer struct{ Error, Needed string }
	if json.Unmarshal(body, &answer) != nil || answer.Error == "" {
		return
	}
	switch failure.Message = answer.Error; answer.Error {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		failure.Kind = api.Unauthorized
	case "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout":
		failure.Kind = api.Passing
	case "missing_scope":
		failure.Kind, failure.Message = api.Rejected, "the scope "+answer.Needed+" is missing"
	default:
		failure.Kind = api.Rejected
	}
}

func (s *Service) request(method string, form url.Values) api.Request {
	return api.Request{URL: s.base + "/" + method, Authorization: "Bearer " + s.config.Secret(botToken).Reveal(), Chat: form.Get("channel"), Form: form}
}

func (s *Service) call(ctx context.Context, method string, form url.Values, result any) error {
	_, err := s.client.Call(ctx, s.request(method, form), result)
	return err
}

type identity struct {
	ID   string `json:"user_id"`
	Name string `json:"user"`
}

// Check implements [channel.Service].
func (s *Service) Check(ctx context.Context) (report channel.Report, _ error) {
	var me identity
	header, err := s.client.Call(ctx, s.request("auth.test", nil), &me)
	if err != nil {
		return report, err
	}
	report.Bot = "@" + me.Name
	granted := strings.FieldsFunc(header.Get("X-OAuth-Scopes"), func(r rune) bool { return r == ',' || r == ' ' })
	for _, scope := range [][2]string{
		{"chat:write", "to answer"}, {"im:history", "to hear direct messages"}, {"app_mentions:read", "to hear mentions"},
		{"files:read", "to take attachments"}, {"files:write", "to send files"}, {"reactions:write", "to show that it is working"},
	} {
		if !slices.Contains(granted, scope[0]) {
			report.Problems = append(report.Problems, "the scope "+scope[0]+" is missing, which the bot needs "+scope[1]+"; add it and install the app again")
		}
	}
	_, err = s.socketAddress(ctx)
	return report, err
}

// in returns the parameters that name a chat.
func in(chat string) url.Values {
	id, thread, isThread := strings.Cut(chat, ":")
	form := url.Values{"channel": {id}}
	if isThread {
		form.Set("thread_ts", thread)
	}
	return form
}

func about(chat, key, id string) url.Values {
	return url.Values{"channel": in(chat)["channel"], key: {id}}
}

type text struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Verbatim keeps names in it from becoming mentions.
	Verbatim bool `json:"verbatim,omitempty"`
}

type block struct {
	Type     string  `json:"type"`
	Text     *text   `json:"text,omitempty"`
	Action   string  `json:"action_id,omitempty"`
	Value    string  `json:"value,omitempty"`
	Elements []block `json:"elements,omitempty"`
}

func withText(form url.Values, markedUp string) url.Values {
	form.Set("text", markedUp)
	form.Set("parse", "none")
	form.Set("unfurl_links", "false")
	form.Set("unfurl_media", "false")
	return form
}

// Send implements [channel.Service].
func (s *Service) Send(ctx context.Context, chat string, m channel.Outgoing) (string, error) {
	form := withText(in(chat), m.Text)
	if len(m.Buttons) > 0 {
		actions := block{Type: "actions"}
		for _, b := range m.Buttons {
			actions.Elements = append(actions.Elements, block{Type: "button", Text: &text{Type: "plain_text", Text: b.Label}, Action: b.Data, Value: b.Data})
		}
		blocks, _ := json.Marshal([]block{{Type: "section", Text: &text{"mrkdwn", m.Text, true}}, actions})
		form.Set("blocks", string(blocks))
	}
	var sent struct{ TS string }
	err := s.call(ctx, "chat.postMessage", form, &sent)
	return sent.TS, err
}

// Edit implements [channel.Editor].
func (s *Service) Edit(ctx context.Context, chat, id, markedUp string) error {
	form := withText(about(chat, "ts", id), markedUp)
	form.Set("blocks", "[]")
	return s.call(ctx, "chat.update", form, nil)
}

// Delete implements [channel.Editor].
func (s *Service) Delete(ctx context.Context, chat, id string) error {
	return s.call(ctx, "chat.delete", about(chat, "ts", id), nil)
}

// Typing puts a reaction on the message, since a bot cannot type in Slack.
func (s *Service) Typing(ctx context.Context, chat, id string) {
	if id == "" {
		return
	}
	form := about(chat, "timestamp", id)
	form.Set("name", "eyes")
	react := func(method string) error {
		// Not cut short, or the reaction might stay.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		return s.call(ctx, method, form, nil)
	}
	if react("reactions.add") == nil {
		<-ctx.Done()
		_ = react("reactions.remove") // The reply does not depend on it.
	}
}

// SendFile implements [channel.Service].
func (s *Service) SendFile(ctx context.Context, chat string, file channel.File) error {
	var upload struct {
		URL string `json:"upload_url"`
		ID  string `json:"file_id"`
	}
	if err := s.call(ctx, "files.getUploadURLExternal", url.Values{"filename": {file.Name}, "length": {strconv.Itoa(len(file.Data))}}, &upload); err != nil {
		return err
	}
	if _, err := s.client.Call(ctx, api.Request{URL: upload.URL, Raw: file.Data}, nil); err != nil {
		return err
	}
	files, _ := json.Marshal([]struct {
		ID string `json:"id"`
	}{{upload.ID}})
	form := in(chat)
	form.Set("files", string(files))
	form.Set("channel_id", form.Get("channel"))
	form.Del("channel")
	return s.call(ctx, "files.completeUploadExternal", form, nil)
}

// Download implements [channel.Service].
func (s *Service) Download(ctx context.Context, attachment channel.Attachment, limit int64) ([]byte, error) {
	// A file that is kept elsewhere has that service's address, which must not get the token (S6).
	address, err := url.Parse(attachment.Ref)
	if err != nil || !strings.HasPrefix(s.base+"/", address.Scheme+"://"+address.Host+"/") && (address.Scheme != "https" || address.Host != "files.slack.com") {
		return nil, &api.Failure{Kind: api.Rejected, Message: "it is not stored in Slack"}
	}
	data, header, err := s.client.Download(ctx, attachment.Ref, "Bearer "+s.config.Secret(botToken).Reveal(), limit)
	if err == nil && isLoginPage(header, len(data), attachment.Size) {
		return nil, &api.Failure{Kind: api.Rejected, Message: "Slack showed its login page; the scope files:read may be missing"}
	}
	return data, err
}

func isLoginPage(header http.Header, size int, expected int64) bool {
	return strings.HasPrefix(header.Get("Content-Type"), "text/html") && int64(size) != expected
}
