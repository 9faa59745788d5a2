package discord

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
)

type user struct {
	ID, Username string
	Bot          bool
}

type message struct {
	ID, Content string
	Type, Flags int
	Channel     string `json:"channel_id"`
	Guild       string `json:"guild_id"`
	Webhook     string `json:"webhook_id"`
	Author      user
	Mentions    []user
	Attachments []struct {
		Filename, URL string
		Size          int64
	}
	RepliesTo *message                    `json:"referenced_message"`
	Forwards  []struct{ Message message } `json:"message_snapshots"`
}

// isFromPerson leaves out what Discord writes in a user's name, such as "pinned a message".
func (m *message) isFromPerson() bool {
	const ordinary, reply = 0, 19
	return !m.Author.Bot && m.Webhook == "" && (m.Type == ordinary || m.Type == reply)
}

func (m *message) translate(me string) channel.Message {
	out := channel.Message{
		Key: m.ID, Chat: m.Channel, Sender: m.Author.ID, Group: m.Guild != "", Attachments: m.attachments(false),
		Addressed: slices.ContainsFunc(m.Mentions, func(u user) bool { return u.ID == me }),
		Text:      strings.ReplaceAll(strings.ReplaceAll(m.Content, "<@"+me+">", ""), "<@!"+me+">", ""),
	}
	if quoted := m.RepliesTo; quoted != nil {
		if out.Quoted = quoted.Content; quoted.Author.ID == me {
			out.Addressed = true
		} else {
			out.Attachments = append(out.Attachments, quoted.attachments(true)...)
		}
	}
	for _, forward := range m.Forwards {
		out.Quoted = strings.TrimSpace(out.Quoted + "\n\n" + forward.Message.Content)
		out.Attachments = append(out.Attachments, forward.Message.attachments(true)...)
	}
	return out
}

func (m *message) attachments(foreign bool) (found []channel.Attachment) {
	for _, a := range m.Attachments {
		found = append(found, channel.Attachment{Ref: a.URL, Name: a.Filename, Size: a.Size, Voice: m.Flags&voiceMessage != 0, Foreign: foreign})
	}
	return found
}

type interaction struct {
	ID, Token string
	// User is set in a direct message, and Member in a server.
	User   user
	Member struct{ User user }
	Data   struct {
		CustomID string `json:"custom_id"`
	}
}

func (s *Service) tap(i interaction) channel.Tap {
	return channel.Tap{Sender: cmp.Or(i.Member.User.ID, i.User.ID), Data: i.Data.CustomID, Answer: func(ctx context.Context, notice string) error {
		const newMessage, nothingYet = 4, 6
		response := struct {
			Type int       `json:"type"`
			Data *outgoing `json:"data,omitempty"`
		}{Type: nothingYet}
		if notice != "" {
			response.Type, response.Data = newMessage, new(outgoingOf(channel.Outgoing{Text: notice}))
			response.Data.Flags |= ephemeral
		}
		return s.call(ctx, http.MethodPost, "/interactions/"+url.PathEscape(i.ID)+"/"+url.PathEscape(i.Token)+"/callback", api.Request{JSON: response}, nil)
	}}
}
