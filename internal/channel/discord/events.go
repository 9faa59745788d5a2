package discord

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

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
	Roles       []string  `json:"mention_roles"`
	Sent        time.Time `json:"timestamp"`
	Edited      string    `json:"edited_timestamp"`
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

// receive passes a message on, if it is one to answer.
func (c *connection) receive(ctx context.Context, m message, isEdit bool) error {
	// Discord updates a message by itself too, as when a link gets its preview.
	if only := c.config.Text(onlyGuild); !m.isFromPerson() || m.Guild != "" && only != "" && m.Guild != only || isEdit && m.Edited == "" {
		return nil
	}
	role, err := c.ownRole(ctx, m)
	if err != nil {
		return err
	}
	out := m.translate(c.session.Me.ID, role)
	if isEdit {
		out.Edited, out.Key, out.Position = true, m.ID+" edit "+m.Edited, ""
	}
	return c.listener.Receive(out)
}

// ownRole returns the role that a server made for the bot, if a message mentions that. It has the bot's
// name, so people pick it by mistake.
func (c *connection) ownRole(ctx context.Context, m message) (string, error) {
	if _, known := c.roles[m.Guild]; !known && len(m.Roles) > 0 {
		var roles []struct {
			ID   string
			Tags struct {
				Bot string `json:"bot_id"`
			}
		}
		if err := c.fetch(ctx, "/guilds/"+url.PathEscape(m.Guild)+"/roles", &roles); err != nil && api.FailureOf(err).Kind != api.Rejected {
			return "", err
		}
		c.roles[m.Guild] = ""
		for _, role := range roles {
			if role.Tags.Bot == c.session.Me.ID {
				c.roles[m.Guild] = role.ID
			}
		}
	}
	if role := c.roles[m.Guild]; slices.Contains(m.Roles, role) {
		return role, nil
	}
	return "", nil
}

// translate takes the bot's role if the message mentions it, and else "".
func (m *message) translate(me, role string) channel.Message {
	out := channel.Message{
		Key: m.ID, Chat: m.Channel, Sender: m.Author.ID, Group: m.Guild != "", Attachments: m.attachments(false), Position: m.ID + " " + m.Guild,
		Addressed: role != "" || slices.ContainsFunc(m.Mentions, func(u user) bool { return u.ID == me }),
		Text:      strings.NewReplacer("<@"+me+">", "", "<@!"+me+">", "", "<@&"+role+">", "").Replace(m.Content),
	}
	if role != "" && m.Content == "" {
		out.Withheld = "You have mentioned my role, and Discord does not show me the text of such a message. " +
			"Pick the entry with my picture instead, or switch on the Message Content intent in the developer portal."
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
