package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	"baihu/internal/backoff"
	"baihu/internal/channel"
	"baihu/internal/channel/api"
	"baihu/internal/hint"
)

const (
	pollSeconds = 50
	// shortestPoll keeps a server that does not hold a poll open from being asked without pause.
	shortestPoll = 200 * time.Millisecond
)

type user struct {
	ID          json.Number
	IsBot       bool `json:"is_bot"`
	Username    string
	ReadsGroups *bool `json:"can_read_all_group_messages"`
}

type update struct {
	ID      int64 `json:"update_id"`
	Message *message
	Edit    *message `json:"edited_message"`
	Tap     *struct {
		ID, Data string
		From     user
	} `json:"callback_query"`
}

type message struct {
	ID       json.Number `json:"message_id"`
	EditDate int64       `json:"edit_date"`
	From     user
	Chat     struct {
		ID   json.Number
		Type string
	}
	Topic   json.Number `json:"message_thread_id"`
	InTopic bool        `json:"is_topic_message"`
	// OpensTopic marks the message that every other in a topic counts as a reply to.
	OpensTopic *struct{} `json:"forum_topic_created"`

	Text, Caption   string
	Entities        []entity
	CaptionEntities []entity  `json:"caption_entities"`
	ForwardOrigin   *struct{} `json:"forward_origin"`
	ForwardDate     int64     `json:"forward_date"`
	ViaBot          *struct{} `json:"via_bot"`
	ReplyTo         *message  `json:"reply_to_message"`
	Quote           struct{ Text string }

	Album                         string `json:"media_group_id"`
	Photo                         []file
	Document, Audio, Video, Voice *file
	VideoNote                     *file `json:"video_note"`

	Location *struct {
		Latitude, Longitude float64
		LiveSeconds         int `json:"live_period"`
	}
	Venue   struct{ Title, Address string }
	Contact *struct {
		Number string `json:"phone_number"`
		First  string `json:"first_name"`
		Last   string `json:"last_name"`
	}

	// Telegram writes these in a user's name.
	Pinned      *struct{} `json:"pinned_message"`
	Timer       *struct{} `json:"message_auto_delete_timer_changed"`
	Background  *struct{} `json:"chat_background_set"`
	EditsTopic  *struct{} `json:"forum_topic_edited"`
	WriteAccess *struct{} `json:"write_access_allowed"`
}

// isFromPerson also leaves out anonymous administrators and channels, which write as bots.
func (m *message) isFromPerson() bool {
	return !m.From.IsBot && m.From.ID != "" && cmp.Or(m.OpensTopic, m.Pinned, m.Timer, m.Background, m.EditsTopic, m.WriteAccess) == nil
}

type entity struct {
	Type, URL      string
	Offset, Length int
}

type file struct {
	ID   string `json:"file_id"`
	Name string `json:"file_name"`
	Size int64  `json:"file_size"`
}

// Listen keeps no offset of its own. Telegram remembers what each bot has confirmed, so no number
// from another bot, or from before Telegram renumbered after a quiet week, can hide an update.
func (s *Service) Listen(ctx context.Context, listener channel.Listener) error {
	me, err := s.me(ctx)
	if err != nil {
		return err
	}
	poll := struct {
		Offset  int64    `json:"offset,omitempty"`
		Timeout int      `json:"timeout"`
		Kinds   []string `json:"allowed_updates"`
	}{Kinds: []string{"message", "edited_message", "callback_query"}}
	if s.contested {
		poll.Timeout = pollSeconds // A short poll would win against the other poller, and prove nothing.
	}
	for first := true; ; first = false {
		var updates []json.RawMessage
		started := time.Now()
		err := s.call(ctx, "getUpdates", api.Request{JSON: poll, Patience: pollSeconds * time.Second}, &updates)
		if s.contested = err != nil && strings.Contains(err.Error(), "Conflict"); s.contested {
			return hint.With(err, "another program is using this bot's token; stop it, or make a new bot for baihu")
		} else if err != nil {
			return err
		}
		if first {
			listener.Ready("connected as @" + me.Username)
			go s.publishCommands(ctx)
		}
		poll.Offset, poll.Timeout = 0, pollSeconds
		for _, raw := range updates {
			var u update
			// One update in an unknown shape must not hold up all that follow. It is a kind that cannot be read.
			if json.Unmarshal(raw, &u) != nil && u.Message != nil {
				u.Message = &message{From: u.Message.From, Chat: u.Message.Chat}
			}
			if err := s.dispatch(u, me, listener); err != nil {
				return err
			}
			poll.Offset = u.ID + 1
		}
		if len(updates) == 0 && !first {
			backoff.Sleep(ctx, shortestPoll-time.Since(started))
		}
	}
}

func (s *Service) publishCommands(ctx context.Context) {
	type command struct {
		Name string `json:"command"`
		Help string `json:"description"`
	}
	var menu struct {
		Commands []command `json:"commands"`
	}
	for _, c := range channel.Commands() {
		menu.Commands = append(menu.Commands, command{c.Name, c.Help})
	}
	_ = s.call(ctx, "setMyCommands", api.Request{JSON: menu}, nil) // They work without a menu.
}

func (s *Service) dispatch(u update, me user, listener channel.Listener) error {
	if tap := u.Tap; tap != nil {
		listener.Tapped(channel.Tap{Sender: tap.From.ID.String(), Data: tap.Data, Answer: func(ctx context.Context, notice string) error {
			return s.call(ctx, "answerCallbackQuery", api.Request{JSON: struct {
				ID    string `json:"callback_query_id"`
				Text  string `json:"text,omitempty"`
				Alert bool   `json:"show_alert"`
			}{tap.ID, notice, notice != ""}}, nil)
		}})
	}
	sent := cmp.Or(u.Message, u.Edit)
	if sent == nil || !sent.isFromPerson() {
		return nil
	}
	m := sent.translate(me)
	bot, _, _ := strings.Cut(s.token.Reveal(), ":")
	m.Key = fmt.Sprintf("%.20s %d", bot, u.ID)
	if u.Edit != nil {
		// A reaction comes as an edit too, and so does each step of a live location.
		if sent.EditDate == 0 || m.Text == "" {
			return nil
		}
		m.Edited, m.Key = true, fmt.Sprintf("%.20s %s %s edit %d", bot, sent.Chat.ID, sent.ID, sent.EditDate)
	}
	return listener.Receive(m)
}

func (m *message) translate(me user) channel.Message {
	out := channel.Message{
		Chat: m.Chat.ID.String(), Sender: m.From.ID.String(), Group: m.Chat.Type != "private", Album: m.Album, Quoted: m.Quote.Text,
		Forwarded: m.ForwardOrigin != nil || m.ForwardDate != 0 || m.ViaBot != nil, Attachments: m.attachments(false),
	}
	if m.InTopic {
		out.Chat += ":" + m.Topic.String()
	}
	out.Text, out.Addressed = m.words(me)
	out.Shared = m.shared()
	if quoted := m.ReplyTo; quoted != nil && quoted.OpensTopic == nil {
		out.Quoted = cmp.Or(out.Quoted, quoted.Text, quoted.Caption, quoted.shared())
		if quoted.From.ID == me.ID {
			out.Addressed = true
		} else {
			out.Attachments = append(out.Attachments, quoted.attachments(true)...)
		}
	}
	return out
}

func (m *message) shared() string {
	switch at := m.Location; {
	case at != nil && at.LiveSeconds > 0:
		return channel.Place(at.Latitude, at.Longitude, "where a live location began")
	case at != nil:
		return channel.Place(at.Latitude, at.Longitude, m.Venue.Title, m.Venue.Address)
	case m.Contact != nil:
		return channel.Contact(m.Contact.First+" "+m.Contact.Last, m.Contact.Number)
	}
	return ""
}

// words returns the text without the bot's name, and with hidden links written out.
func (m *message) words(me user) (_ string, addressed bool) {
	units, name := utf16.Encode([]rune(m.Text+m.Caption)), "@"+me.Username
	var text strings.Builder
	copied := 0
	for _, e := range append(m.Entities, m.CaptionEntities...) {
		end := e.Offset + e.Length
		if e.Offset < copied || end < e.Offset || end > len(units) {
			continue
		}
		piece := string(utf16.Decode(units[e.Offset:end]))
		command, bot, named := strings.Cut(piece, "@")
		switch {
		case e.Type == "mention" && strings.EqualFold(piece, name):
			piece, addressed = "", true
		case e.Type == "bot_command" && e.Offset == 0 && (strings.EqualFold(bot, me.Username) || !named && channel.IsCommand(string(utf16.Decode(units)))):
			piece, addressed = command, true
		case e.Type == "text_link":
			piece += " (" + e.URL + ")"
		default:
			continue
		}
		text.WriteString(string(utf16.Decode(units[copied:e.Offset])) + piece)
		copied = end
	}
	return text.String() + string(utf16.Decode(units[copied:])), addressed
}

func (m *message) attachments(foreign bool) (found []channel.Attachment) {
	add := func(f *file, name string) {
		if f != nil {
			found = append(found, channel.Attachment{Ref: f.ID, Name: cmp.Or(f.Name, name), Size: f.Size, Voice: f == m.Voice, Foreign: foreign})
		}
	}
	if len(m.Photo) > 0 {
		add(&m.Photo[len(m.Photo)-1], "photo.jpg") // The last is the largest.
	}
	add(m.Document, "document")
	add(m.Audio, "audio.mp3")
	add(cmp.Or(m.Video, m.VideoNote), "video.mp4")
	add(m.Voice, "voice.ogg")
	return found
}
