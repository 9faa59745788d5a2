// Package telegram is the adapter for Telegram's Bot API. A chat is its ID, then ":" and a topic's if it has one.
package telegram

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/secret"
)

// Service implements [channel.Service] and [channel.Editor].
type Service struct {
	client *api.Client
	base   string
	token  secret.Value
	// contested is set while another program may be polling with the same token.
	contested bool
}

func newService(cfg config.Channel, dialer *egress.Dialer) channel.Service {
	client := &api.Client{Name: "Telegram", Dialer: dialer, Explain: explain}
	return &Service{client: client, base: api.Base(cfg.APIURL, "https://api.telegram.org", ""), token: cfg.Secret(botToken)}
}

func explain(body []byte, failure *api.Failure) {
	if failure.Message == "" {
		return
	}
	var answer struct {
		Code        int `json:"error_code"`
		Description string
		Parameters  struct {
			RetryAfter time.Duration `json:"retry_after"`
		}
	}
	if json.Unmarshal(body, &answer) != nil || answer.Description == "" {
		return
	}
	failure.Message, failure.Wait = answer.Description, max(failure.Wait, answer.Parameters.RetryAfter*time.Second)
	if answer.Code == http.StatusNotFound { // The token is part of the path.
		failure.Kind = api.Unauthorized
	}
}

func (s *Service) call(ctx context.Context, method string, request api.Request, result any) error {
	request.URL = s.base + "/bot" + url.PathEscape(s.token.Reveal()) + "/" + method
	_, err := s.client.Call(ctx, request, &struct{ Result any }{result})
	return err
}

func (s *Service) me(ctx context.Context) (me user, _ error) {
	err := s.call(ctx, "getMe", api.Request{}, &me)
	return me, err
}

// Check implements [channel.Service].
func (s *Service) Check(ctx context.Context) (channel.Report, error) {
	me, err := s.me(ctx)
	if err != nil {
		return channel.Report{}, err
	}
	report := channel.Report{Bot: "@" + me.Username, Link: "https://t.me/" + me.Username + "?start="}
	var webhook struct{ URL string }
	if s.call(ctx, "getWebhookInfo", api.Request{}, &webhook) == nil && webhook.URL != "" {
		report.Problems = append(report.Problems, "the bot has a webhook, so its messages go to another program; remove it there, or make a new bot")
	}
	if me.ReadsGroups != nil && !*me.ReadsGroups {
		report.Notes = append(report.Notes, "privacy mode is on, so in groups the bot hears only commands and replies to it; for mentions too, send /setprivacy to @BotFather")
	}
	return report, nil
}

// target is the parameters that name a chat, or a message in it.
type target struct {
	Chat    json.Number `json:"chat_id"`
	Topic   json.Number `json:"message_thread_id,omitempty"`
	Message json.Number `json:"message_id,omitempty"`
	Action  string      `json:"action,omitempty"`
}

func targetOf(chat string) target {
	id, topic, _ := strings.Cut(chat, ":")
	return target{Chat: json.Number(id), Topic: json.Number(topic)}
}

func messageIn(chat, id string) target {
	return target{Chat: targetOf(chat).Chat, Message: json.Number(id)}
}

type textMessage struct {
	target
	Text      string `json:"text"`
	ParseMode string `json:"parse_mode"`
	Preview   struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
	Keyboard struct {
		Rows [][]button `json:"inline_keyboard"`
	} `json:"reply_markup,omitzero"`
}

type button struct {
	Label string `json:"text"`
	Data  string `json:"callback_data"`
}

func textRequest(to target, text string, buttons []channel.Button) api.Request {
	m := textMessage{target: to, Text: text, ParseMode: "HTML"}
	m.Preview.Disabled = true
	for i, b := range buttons {
		if i%2 == 0 { // A phone cuts the labels of a longer row short.
			m.Keyboard.Rows = append(m.Keyboard.Rows, nil)
		}
		m.Keyboard.Rows[i/2] = append(m.Keyboard.Rows[i/2], button(b))
	}
	return api.Request{Chat: to.Chat.String(), JSON: m}
}

// Send implements [channel.Service].
func (s *Service) Send(ctx context.Context, chat string, m channel.Outgoing) (string, error) {
	var sent struct {
		ID json.Number `json:"message_id"`
	}
	err := s.call(ctx, "sendMessage", textRequest(targetOf(chat), m.Text, m.Buttons), &sent)
	return sent.ID.String(), err
}

// Edit implements [channel.Editor].
func (s *Service) Edit(ctx context.Context, chat, id, text string) error {
	return s.call(ctx, "editMessageText", textRequest(messageIn(chat, id), text, nil), nil)
}

// Delete implements [channel.Editor].
func (s *Service) Delete(ctx context.Context, chat, id string) error {
	return s.call(ctx, "deleteMessage", api.Request{Chat: chat, JSON: messageIn(chat, id)}, nil)
}

// Typing implements [channel.Service].
func (s *Service) Typing(ctx context.Context, chat, _ string) {
	to := targetOf(chat)
	to.Action = "typing"
	channel.Repeat(ctx, 4*time.Second, func() error { return s.call(ctx, "sendChatAction", api.Request{Chat: chat, JSON: to}, nil) })
}

// SendFile implements [channel.Service].
func (s *Service) SendFile(ctx context.Context, chat string, file channel.File) error {
	to := targetOf(chat)
	form := url.Values{"chat_id": {to.Chat.String()}}
	if to.Topic != "" {
		form.Set("message_thread_id", to.Topic.String())
	}
	return s.call(ctx, "sendDocument", api.Request{Chat: chat, Form: form, File: &api.Upload{Field: "document", Name: file.Name, Data: file.Data}}, nil)
}

// Download implements [channel.Service].
func (s *Service) Download(ctx context.Context, attachment channel.Attachment, limit int64) ([]byte, error) {
	var file struct {
		Path string `json:"file_path"`
	}
	if err := s.call(ctx, "getFile", api.Request{Form: url.Values{"file_id": {attachment.Ref}}}, &file); err != nil {
		return nil, err
	}
	data, _, err := s.client.Download(ctx, s.base+"/file/bot"+url.PathEscape(s.token.Reveal())+"/"+file.Path, "", limit)
	return data, err
}
