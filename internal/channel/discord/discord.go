// Package discord is the adapter for Discord. A chat is the ID of a channel, of which threads are a kind.
package discord

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/egress"
)

// Service implements [channel.Service] and [channel.Editor].
type Service struct {
	client  *api.Client
	base    string
	config  config.Channel
	session session
	// behind are the chats whose missed messages are yet to be fetched.
	behind []position
}

func newService(cfg config.Channel, dialer *egress.Dialer) channel.Service {
	client := &api.Client{Name: "Discord", UserAgent: "DiscordBot (baihu, 1)", Dialer: dialer, Explain: explain}
	return &Service{client: client, base: api.Base(cfg.APIURL, "https://discord.com", "/api/v10"), config: cfg}
}

func explain(body []byte, failure *api.Failure) {
	var answer struct {
		Message    string
		RetryAfter float64 `json:"retry_after"`
	}
	if failure.Message != "" && json.Unmarshal(body, &answer) == nil && answer.Message != "" {
		failure.Message, failure.Wait = answer.Message, max(failure.Wait, time.Duration(answer.RetryAfter*float64(time.Second)))
	}
}

func (s *Service) call(ctx context.Context, method, path string, request api.Request, result any) error {
	request.Method, request.URL, request.Authorization = method, s.base+path, "Bot "+s.config.Secret(botToken).Reveal()
	_, err := s.client.Call(ctx, request, result)
	return err
}

type application struct {
	ID    string
	Flags int64
}

func (s *Service) application(ctx context.Context) (app application, _ error) {
	err := s.call(ctx, http.MethodGet, "/applications/@me", api.Request{}, &app)
	return app, err
}

// readsContent reports whether the Message Content intent is on, for a verified bot or a small one.
func (a application) readsContent() bool { return a.Flags&(1<<18|1<<19) != 0 }

// Check implements [channel.Service].
func (s *Service) Check(ctx context.Context) (report channel.Report, _ error) {
	var me user
	if err := s.call(ctx, http.MethodGet, "/users/@me", api.Request{}, &me); err != nil {
		return report, err
	}
	report.Bot = "@" + me.Username
	app, err := s.application(ctx)
	if err != nil {
		return report, err
	}
	if !app.readsContent() {
		report.Notes = append(report.Notes, "the Message Content intent is off, so in servers the bot cannot read the message that you reply to, nor one that mentions only its role; "+
			"switch it on under Bot in the developer portal")
	}
	var guilds []struct{ ID string }
	if err := s.call(ctx, http.MethodGet, "/users/@me/guilds", api.Request{}, &guilds); err != nil {
		return report, err
	}
	joined := false
	for _, guild := range guilds {
		joined = joined || s.config.Text(onlyGuild) == "" || guild.ID == s.config.Text(onlyGuild)
	}
	if !joined {
		// View channels, send messages, attach files, read history, and send in threads.
		const permissions = "274878008320"
		report.Problems = append(report.Problems, "the bot is in no server that it may answer in, and only its fellow members can write to it; add it at "+
			"https://discord.com/oauth2/authorize?scope=bot&permissions="+permissions+"&client_id="+app.ID)
	}
	return report, nil
}

// Flags of a message.
const (
	suppressEmbeds = 1 << 2
	ephemeral      = 1 << 6
	voiceMessage   = 1 << 13
)

type outgoing struct {
	Content  string `json:"content,omitempty"`
	Flags    int    `json:"flags"`
	Mentions struct {
		Parse [0]string `json:"parse"`
	} `json:"allowed_mentions"`
	Rows []component `json:"components"`
	// With a nonce, Discord drops the repeat of a message whose answer was lost.
	Nonce        string `json:"nonce,omitempty"`
	EnforceNonce bool   `json:"enforce_nonce,omitempty"`
}

type component struct {
	Type     int         `json:"type"`
	Style    int         `json:"style,omitempty"`
	Label    string      `json:"label,omitempty"`
	Data     string      `json:"custom_id,omitempty"`
	Children []component `json:"components,omitempty"`
}

func outgoingOf(m channel.Outgoing) outgoing {
	const actionRow, button, secondary = 1, 2, 2
	out := outgoing{Content: m.Text, Flags: suppressEmbeds, Rows: []component{}, Nonce: m.Ref, EnforceNonce: m.Ref != ""}
	row := component{Type: actionRow}
	for _, b := range m.Buttons {
		row.Children = append(row.Children, component{Type: button, Style: secondary, Label: b.Label, Data: b.Data})
		out.Rows = []component{row}
	}
	return out
}

func messagesIn(chat string) string { return "/channels/" + url.PathEscape(chat) + "/messages" }

// Send implements [channel.Service].
func (s *Service) Send(ctx context.Context, chat string, m channel.Outgoing) (string, error) {
	var sent struct{ ID string }
	err := s.call(ctx, http.MethodPost, messagesIn(chat), api.Request{JSON: outgoingOf(m)}, &sent)
	return sent.ID, err
}

// Edit implements [channel.Editor].
func (s *Service) Edit(ctx context.Context, chat, id, text string) error {
	return s.call(ctx, http.MethodPatch, messagesIn(chat)+"/"+id, api.Request{JSON: outgoingOf(channel.Outgoing{Text: text})}, nil)
}

// Delete implements [channel.Editor].
func (s *Service) Delete(ctx context.Context, chat, id string) error {
	return s.call(ctx, http.MethodDelete, messagesIn(chat)+"/"+id, api.Request{}, nil)
}

// Typing implements [channel.Service].
func (s *Service) Typing(ctx context.Context, chat, _ string) {
	channel.Repeat(ctx, 8*time.Second, func() error {
		return s.call(ctx, http.MethodPost, "/channels/"+url.PathEscape(chat)+"/typing", api.Request{}, nil)
	})
}

// SendFile implements [channel.Service].
func (s *Service) SendFile(ctx context.Context, chat string, file channel.File) error {
	payload, _ := json.Marshal(outgoingOf(channel.Outgoing{Ref: file.Ref}))
	return s.call(ctx, http.MethodPost, messagesIn(chat), api.Request{
		Form: url.Values{"payload_json": {string(payload)}}, File: &api.Upload{Field: "files[0]", Name: file.Name, Data: file.Data},
	}, nil)
}

// Download implements [channel.Service]. The address is signed, and needs no token.
func (s *Service) Download(ctx context.Context, attachment channel.Attachment, limit int64) ([]byte, error) {
	data, _, err := s.client.Download(ctx, attachment.Ref, "", limit)
	return data, err
}
