package whatsapp

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/secret"
)

// signed reports whether signature, the X-Hub-Signature-256 of a delivery, is right for its body (H4).
func signed(key secret.Value, body []byte, signature string) bool {
	mac := hmac.New(sha256.New, []byte(key.Reveal()))
	mac.Write(body)
	return key.IsSet() && hmac.Equal([]byte(signature), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
}

// answerChallenge shows Meta that the address is the owner's.
func answerChallenge(settings config.Channel, query url.Values) (string, error) {
	token := settings.Secret(verifyToken)
	if !token.IsSet() || query.Get("hub.mode") != "subscribe" || !hmac.Equal([]byte(query.Get("hub.verify_token")), []byte(token.Reveal())) {
		return "", errors.New("hub.mode must be subscribe, and hub.verify_token the configured one")
	}
	return query.Get("hub.challenge"), nil
}

type delivery struct {
	Entry []struct {
		Changes []struct{ Value change }
	}
}

type change struct {
	Metadata struct {
		Phone string `json:"phone_number_id"`
	}
	Messages []message
	Statuses []struct {
		ID, Status string
		Ref        string `json:"biz_opaque_callback_data"`
		Errors     []problem
	}
}

type message struct {
	ID, From, Type                string
	UserID                        string `json:"from_user_id"`
	Text                          struct{ Body string }
	Image, Document, Audio, Video *media
	Location                      *struct {
		Latitude, Longitude float64
		Name, Address       string
	}
	Contacts []struct {
		Name struct {
			Whole string `json:"formatted_name"`
		}
		Phones []struct{ Phone string }
	}
	Edit    struct{ Message *message }
	Context struct {
		Forwarded bool
		Often     bool `json:"frequently_forwarded"`
	}
	Interactive struct {
		Reply *reply `json:"button_reply"`
		Row   *reply `json:"list_reply"`
	}
}

type media struct {
	ID, Caption, Filename string
	Voice                 bool
}

// Listen takes the webhook's deliveries. Until then Meta keeps them, and tries again.
func (s *Service) Listen(ctx context.Context, listener channel.Listener) error {
	number, err := s.ownNumber(ctx)
	if err != nil {
		return err
	}
	stop := listener.TakeDeliveries(func(body []byte) error { return s.deliver(listener, body) })
	defer stop()
	listener.Ready("taking deliveries for " + number + " at " + webhookPath)
	<-ctx.Done()
	return context.Cause(ctx)
}

func (s *Service) deliver(listener channel.Listener, body []byte) error {
	var d delivery
	if json.Unmarshal(body, &d) != nil {
		return channel.ErrMalformed
	}
	for _, entry := range d.Entry {
		for _, c := range entry.Changes {
			// One app's webhook serves all its numbers.
			if c.Value.Metadata.Phone != s.config.Text(phoneNumberID) {
				continue
			}
			if err := s.dispatch(listener, c.Value); err != nil {
				return fmt.Errorf("a WhatsApp delivery could not be stored: %w", err)
			}
		}
	}
	return nil
}

func (s *Service) dispatch(listener channel.Listener, c change) (err error) {
	for _, status := range c.Statuses {
		if status.Status == "failed" && len(status.Errors) > 0 {
			failure := &api.Failure{Kind: api.Rejected}
			// A rate limit or an outage may be reported only now. The message is kept, as after 24 hours.
			if status.Errors[0].amend(failure); failure.Kind == api.Passing {
				failure.Kind = api.Closed
			}
			err = errors.Join(err, listener.Bounced(status.ID, status.Ref, failure))
		}
	}
	for _, m := range c.Messages {
		// The number of someone with a username comes and goes, while the user ID stays.
		if m.From == "" || isUserID(m.UserID) && slices.Contains(s.config.Allowed, m.UserID) {
			m.From = m.UserID
		}
		switch tapped := cmp.Or(m.Interactive.Reply, m.Interactive.Row); {
		case err != nil, m.From == "", m.Type == "reaction", m.Type == "system", m.Type == "revoke", m.Type == "request_welcome":
		case tapped != nil:
			listener.Tapped(channel.Tap{Sender: m.From, Data: tapped.Data, Answer: func(ctx context.Context, notice string) (err error) {
				if notice != "" {
					_, err = s.Send(ctx, m.From, channel.Outgoing{Text: notice})
				}
				return err
			}})
		default:
			err = listener.Receive(m.translate())
		}
	}
	return err
}

func (m message) translate() channel.Message {
	out := channel.Message{Key: m.ID, ID: m.ID, Chat: m.From, Sender: m.From, Text: m.Text.Body, Forwarded: m.Context.Forwarded || m.Context.Often}
	if edited := m.Edit.Message; edited != nil {
		out.Text, out.Edited = edited.translate().Text, true
	}
	if at := m.Location; at != nil {
		out.Shared = channel.Place(at.Latitude, at.Longitude, at.Name, at.Address)
	}
	for _, card := range m.Contacts {
		var numbers []string
		for _, phone := range card.Phones {
			numbers = append(numbers, phone.Phone)
		}
		out.Shared = strings.TrimSpace(out.Shared + "\n" + channel.Contact(card.Name.Whole, numbers...))
	}
	if file := cmp.Or(m.Image, m.Document, m.Audio, m.Video); file != nil {
		name := cmp.Or(file.Filename, map[string]string{"image": "photo.jpg", "audio": "audio.ogg", "video": "video.mp4"}[m.Type], "document")
		out.Text, out.Attachments = file.Caption, []channel.Attachment{{Ref: file.ID, Name: name, Voice: file.Voice}}
	}
	return out
}
