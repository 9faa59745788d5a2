package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"baihu/internal/channel"
)

const pingInterval = 30 * time.Second

type envelope struct {
	ID           string `json:"envelope_id"`
	Type, Reason string
	Payload      json.RawMessage
}

type event struct {
	Type, Subtype, User, Text, Channel, TS string
	ChannelType                            string `json:"channel_type"`
	Thread                                 string `json:"thread_ts"`
	Bot                                    string `json:"bot_id"`
	Files                                  []struct {
		Name, Subtype string
		Size          int64
		URL           string `json:"url_private"`
	}
	// Attachments are shared messages and previews of links.
	Attachments []struct{ Text, Fallback string }
	// Changed is the message as it is now, in the event that says it has changed. A link's preview changes it too.
	Changed *event `json:"message"`
	Edited  struct{ TS string }
}

// message returns the one that the event is about.
func (e event) message() event {
	if e.Subtype != "message_changed" || e.Changed == nil || e.Changed.Edited.TS == "" {
		return e
	}
	changed := *e.Changed
	changed.Channel, changed.ChannelType = e.Channel, e.ChannelType
	return changed
}

func (s *Service) socketAddress(ctx context.Context) (string, error) {
	request := s.request("apps.connections.open", nil)
	request.Authorization = "Bearer " + s.config.Secret(appToken).Reveal()
	var opened struct{ URL string }
	if _, err := s.client.Call(ctx, request, &opened); err != nil {
		return "", fmt.Errorf("app_token, which needs the scope connections:write, does not work: %w", err)
	}
	return opened.URL, nil
}

// Listen implements [channel.Service].
func (s *Service) Listen(ctx context.Context, listener channel.Listener) error {
	var me identity
	if err := s.call(ctx, "auth.test", nil, &me); err != nil {
		return err
	}
	address, err := s.socketAddress(ctx)
	if err != nil {
		return err
	}
	socket, err := s.client.Dial(ctx, address)
	if err != nil {
		return err
	}
	defer socket.Close()
	for {
		raw, err := socket.Read()
		if err != nil {
			return err
		}
		var e envelope
		if err := json.Unmarshal(raw, &e); err != nil {
			return fmt.Errorf("a message of Slack's socket cannot be read: %w", err)
		}
		switch {
		case e.Type == "hello":
			socket.KeepPinging(pingInterval)
			listener.Ready("connected as @" + me.Name)
		case e.Type == "disconnect" && e.Reason == "link_disabled":
			return errors.New("the app's Socket Mode has been switched off in Slack")
		case e.Type == "disconnect":
			return channel.ErrReconnect
		case e.ID != "":
			if err := s.dispatch(e, me.ID, listener); err != nil {
				return err
			}
			if err := socket.Write(struct {
				ID string `json:"envelope_id"`
			}{e.ID}); err != nil {
				return err
			}
		}
	}
}

// dispatch passes over what it cannot read, which Slack would otherwise send again.
func (s *Service) dispatch(e envelope, me string, listener channel.Listener) error {
	switch e.Type {
	case "events_api":
		var payload struct{ Event event }
		if json.Unmarshal(e.Payload, &payload) != nil || !payload.Event.message().isFromPerson() {
			return nil
		}
		if m := payload.Event.message().translate(me); !m.Group || s.config.Text(onlyChannel) == "" || payload.Event.Channel == s.config.Text(onlyChannel) {
			return listener.Receive(m)
		}
	case "interactive":
		var payload struct {
			User, Channel struct{ ID string }
			Message       event
			Actions       []struct{ Value string }
		}
		if json.Unmarshal(e.Payload, &payload) != nil || len(payload.Actions) == 0 {
			return nil
		}
		listener.Tapped(channel.Tap{Sender: payload.User.ID, Data: payload.Actions[0].Value, Answer: func(ctx context.Context, notice string) error {
			if notice == "" {
				return nil
			}
			form := withText(in(chatOf(payload.Channel.ID, payload.Message.Thread)), notice)
			form.Set("user", payload.User.ID)
			return s.call(ctx, "chat.postEphemeral", form, nil)
		}})
	}
	return nil
}

func chatOf(id, thread string) string { return strings.TrimSuffix(id+":"+thread, ":") }

func (e event) isFromPerson() bool {
	return (e.Type == "message" || e.Type == "app_mention") && e.Bot == "" && e.User != "" &&
		(e.Subtype == "" || e.Subtype == "file_share" || e.Subtype == "thread_broadcast")
}

func (e event) translate(me string) channel.Message {
	// Not the event's ID: one message can come both as a message and as a mention.
	m := channel.Message{Key: e.Channel + " " + e.TS, ID: e.TS, Sender: e.User, Group: e.ChannelType != "im" && !strings.HasPrefix(e.Channel, "D")}
	if m.Chat = chatOf(e.Channel, e.Thread); m.Group {
		m.Chat = chatOf(e.Channel, cmp.Or(e.Thread, e.TS))
	}
	if e.Edited.TS != "" {
		m.Edited, m.Key = true, m.Key+" edit "+e.Edited.TS
	}
	m.Text, m.Addressed = plain(e.Text, me)
	for _, shared := range e.Attachments {
		quoted, _ := plain(cmp.Or(shared.Text, shared.Fallback), me)
		m.Quoted = strings.TrimSpace(m.Quoted + "\n\n" + quoted)
	}
	for _, f := range e.Files {
		// A shared message's files are not told apart from the sender's own.
		m.Attachments = append(m.Attachments, channel.Attachment{Ref: f.URL, Name: f.Name, Size: f.Size, Voice: f.Subtype == "slack_audio", Foreign: len(e.Attachments) > 0})
	}
	return m
}

// plain returns what was typed, without the bot's name. Slack puts links and mentions in angle brackets.
func plain(markedUp, me string) (_ string, mentioned bool) {
	var text strings.Builder
	for markedUp != "" {
		before, rest, _ := strings.Cut(markedUp, "<")
		var inside string
		inside, markedUp, _ = strings.Cut(rest, ">")
		text.WriteString(before)
		switch target, label, _ := strings.Cut(inside, "|"); {
		case target == "@"+me:
			mentioned = true
		case label == "", strings.HasSuffix(target, "://"+label):
			text.WriteString(target)
		case target == label, target == "mailto:"+label:
			text.WriteString(label)
		default:
			text.WriteString(label + " (" + target + ")")
		}
	}
	return strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(text.String()), mentioned
}
