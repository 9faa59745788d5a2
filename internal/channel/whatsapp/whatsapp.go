// Package whatsapp is the adapter for the WhatsApp Cloud API. A chat is the user's number, in digits, or
// the user ID of someone who hides it behind a username.
package whatsapp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/egress"
)

// Service implements [channel.Service].
type Service struct {
	client *api.Client
	base   string
	config config.Channel
}

func newService(cfg config.Channel, dialer *egress.Dialer) channel.Service {
	client := &api.Client{Name: "WhatsApp", Dialer: dialer, Explain: explain}
	return &Service{client: client, base: api.Base(cfg.APIURL, "https://graph.facebook.com", "/v24.0"), config: cfg}
}

// problem is an error of the Graph API, in an answer or in the report on a message.
type problem struct {
	Code           int
	Message, Title string
	Data           struct{ Details string } `json:"error_data"`
}

const notATestRecipient = 131030

func (p problem) amend(failure *api.Failure) {
	failure.Message = strings.TrimSuffix(fmt.Sprintf("%s (%d): %s", cmp.Or(p.Message, p.Title), p.Code, p.Data.Details), ": ")
	failure.Code = p.Code
	switch p.Code {
	case notATestRecipient:
		failure.Message += "; a test number writes only to the recipients that are listed under API Setup"
	case 0, 190:
		failure.Kind = api.Unauthorized
	case 1, 2, 4, 80007, 130429, 131000, 131016, 131056, 131057, 133004: // Outages and rate limits, which come with the status 400.
		failure.Kind, failure.Wait = api.Passing, max(failure.Wait, time.Second)
	case 131047:
		failure.Kind, failure.Message = api.Closed, "more than 24 hours have passed since the user last wrote, so the message is kept until they do"
	}
}

func explain(body []byte, failure *api.Failure) {
	var answer struct{ Error *problem }
	if failure.Message != "" && json.Unmarshal(body, &answer) == nil && answer.Error != nil {
		answer.Error.amend(failure)
	}
}

func (s *Service) authorization() string { return "Bearer " + s.config.Secret(accessToken).Reveal() }

func (s *Service) call(ctx context.Context, method, object, edge string, request api.Request, result any) error {
	request.Method, request.URL, request.Authorization = method, s.base+"/"+url.PathEscape(object)+edge, s.authorization()
	_, err := s.client.Call(ctx, request, result)
	return err
}

type outgoing struct {
	Product   string `json:"messaging_product"`
	To        string `json:"to,omitempty"`
	Recipient string `json:"recipient,omitempty"`
	Type      string `json:"type"`
	// Ref comes back in the reports on the message.
	Ref  string `json:"biz_opaque_callback_data,omitempty"`
	Text struct {
		Body    string `json:"body"`
		Preview bool   `json:"preview_url"`
	} `json:"text,omitzero"`
	Document struct {
		ID   string `json:"id"`
		Name string `json:"filename"`
	} `json:"document,omitzero"`
	Image struct {
		ID string `json:"id"`
	} `json:"image,omitzero"`
	Interactive struct {
		Type string `json:"type"`
		Body struct {
			Text string `json:"text"`
		} `json:"body"`
		Action struct {
			Buttons []button `json:"buttons,omitempty"`
			// Opener is the label of the button that opens a list.
			Opener   string    `json:"button,omitempty"`
			Sections []section `json:"sections,omitempty"`
		} `json:"action"`
	} `json:"interactive,omitzero"`
}

type button struct {
	Type  string `json:"type"`
	Reply reply  `json:"reply"`
}

type section struct {
	Rows []reply `json:"rows"`
}

// maxButtons is how many a message can have. More answers, or longer ones, go in a list.
const maxButtons, maxButtonLabel = 3, 20

type reply struct {
	Label string `json:"title"`
	Data  string `json:"id"`
}

func (s *Service) post(ctx context.Context, chat string, m outgoing) error {
	m.Product, m.To = "whatsapp", chat
	if isUserID(chat) {
		m.To, m.Recipient = "", chat
	}
	send := func() error {
		return s.call(ctx, http.MethodPost, s.config.Text(phoneNumberID), "/messages", api.Request{Chat: chat, JSON: m}, nil)
	}
	err := send()
	if dialled := asDialled(chat); dialled != chat && api.FailureOf(err).Code == notATestRecipient {
		m.To = dialled
		return send()
	}
	return err
}

// asDialled drops the digit that WhatsApp puts after the country code of Argentine and Mexican mobiles.
// A test number's list of recipients has them without it.
func asDialled(id string) string {
	if len(id) == 13 && (strings.HasPrefix(id, "549") || strings.HasPrefix(id, "521")) {
		return id[:2] + id[3:]
	}
	return id
}

// Send returns no ID, since a message cannot be changed.
func (s *Service) Send(ctx context.Context, chat string, m channel.Outgoing) (string, error) {
	out := outgoing{Type: "text", Ref: m.Ref}
	if len(m.Buttons) == 0 {
		out.Text.Body = m.Text
		return "", s.post(ctx, chat, out)
	}
	out.Type, out.Interactive.Type, out.Interactive.Body.Text = "interactive", "button", m.Text
	action, rows := &out.Interactive.Action, []reply{}
	for _, b := range m.Buttons {
		action.Buttons, rows = append(action.Buttons, button{"reply", reply(b)}), append(rows, reply(b))
	}
	if len(rows) > maxButtons || slices.ContainsFunc(rows, func(r reply) bool { return len(r.Label) > maxButtonLabel }) {
		out.Interactive.Type, action.Buttons, action.Opener, action.Sections = "list", nil, "Answer", []section{{rows}}
	}
	return "", s.post(ctx, chat, out)
}

// Typing also marks the message as read, without which there is no sign.
func (s *Service) Typing(ctx context.Context, chat, id string) {
	if id == "" {
		return
	}
	type indicator struct {
		Type string `json:"type"`
	}
	request := api.Request{Chat: chat, JSON: struct {
		Product   string    `json:"messaging_product"`
		Status    string    `json:"status"`
		ID        string    `json:"message_id"`
		Indicator indicator `json:"typing_indicator"`
	}{"whatsapp", "read", id, indicator{"text"}}}
	channel.Repeat(ctx, 20*time.Second, func() error {
		return s.call(ctx, http.MethodPost, s.config.Text(phoneNumberID), "/messages", request, nil)
	})
}

// mediaType returns one of the few types that WhatsApp takes. Anything else goes as text, under its own name.
func mediaType(file channel.File) string {
	const largestImage, office = 5_000_000, "application/vnd.openxmlformats-officedocument."
	sniffed := http.DetectContentType(file.Data)
	if sniffed == "application/pdf" || (sniffed == "image/png" || sniffed == "image/jpeg") && len(file.Data) <= largestImage {
		return sniffed
	}
	return cmp.Or(map[string]string{
		"doc": "application/msword", "xls": "application/vnd.ms-excel", "ppt": "application/vnd.ms-powerpoint",
		"docx": office + "wordprocessingml.document", "xlsx": office + "spreadsheetml.sheet", "pptx": office + "presentationml.presentation",
	}[strings.ToLower(file.Name[strings.LastIndexByte(file.Name, '.')+1:])], "text/plain")
}

// SendFile implements [channel.Service].
func (s *Service) SendFile(ctx context.Context, chat string, file channel.File) error {
	upload := &api.Upload{Field: "file", Name: file.Name, MediaType: mediaType(file), Data: file.Data}
	var media struct{ ID string }
	form := url.Values{"messaging_product": {"whatsapp"}, "type": {upload.MediaType}}
	if err := s.call(ctx, http.MethodPost, s.config.Text(phoneNumberID), "/media", api.Request{Form: form, File: upload}, &media); err != nil {
		return err
	}
	out := outgoing{Type: "document", Ref: file.Ref}
	if strings.HasPrefix(upload.MediaType, "image/") {
		out.Type, out.Image.ID = "image", media.ID
	} else {
		out.Document.ID, out.Document.Name = media.ID, file.Name
	}
	return s.post(ctx, chat, out)
}

// Download implements [channel.Service].
func (s *Service) Download(ctx context.Context, attachment channel.Attachment, limit int64) ([]byte, error) {
	var media struct {
		URL  string
		Size json.Number `json:"file_size"`
	}
	if err := s.call(ctx, http.MethodGet, attachment.Ref, "", api.Request{}, &media); err != nil {
		return nil, err
	}
	if size, _ := media.Size.Int64(); size > limit {
		return nil, api.ErrTooLarge
	}
	data, _, err := s.client.Download(ctx, media.URL, s.authorization(), limit)
	return data, err
}
