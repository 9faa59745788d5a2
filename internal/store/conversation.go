package store

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"baihu/internal/authority"
	"baihu/internal/llm"
)

// Message is a stored message.
type Message struct {
	ID   int64
	Time time.Time
	llm.Message
	// Typed is how many bytes at the start of the text are the owner's own words (N6).
	Typed int
	// Typist is the [authority.Authority.Actor] who typed them.
	Typist string
	// Recalled is what baihu put before the model with this message. It is kept so that the start of
	// later requests stays the same, and is no part of what anybody said.
	Recalled string
	// Inbox is the inbox item that the message came from, or 0. It is not read back.
	Inbox int64
	// Completes, which may be nil, is stored with the message that ends a turn. It is not read back either.
	Completes *Completion
}

// Place says where a conversation is held: one of the constants, or the address of a direct chat. Messages
// are indexed under it.
type Place string

const (
	// Local is the terminal and the gateway's clients.
	Local Place = ""
	// Public is a guest or a group.
	Public Place = "public"
)

// PlaceOf returns that of a conversation which a turn starts.
func PlaceOf(a authority.Authority) Place {
	if !a.IsPrivate() {
		return Public
	}
	return Place(a.Origin().ReplyTo.String())
}

// Conversation is as much of a conversation as the model is shown.
type Conversation struct {
	Name string
	// Audience, Place and From are stored with the first message, and never change. From is not read back.
	Audience authority.Audience
	Place    Place
	From     authority.Sender
	// Unattended is set while only a schedule or a helper has written in it.
	Unattended bool
	// Payer names a conversation whose spending includes this one's. It is not stored.
	Payer string
	// Workspace is the folder that it works in, or "" if that is not known. It is stored with a message, once.
	Workspace string
	// Summary stands in for all that came before Messages.
	Summary string
	// Aside is what baihu has to tell the model with the next message, which clears it.
	Aside    string
	Messages []Message
	// ContextTokens is the size that the model reported with its last reply, or 0.
	ContextTokens int64

	id           int64
	hasWorkspace bool
}

func messageColumns(m *Message) columns {
	return columns{&m.ID, timeColumn{&m.Time}, jsonColumn{&m.Message}, &m.Typed, &m.Typist, &m.Recalled}
}

// Conversation loads a conversation. One that is not stored yet is empty.
func (s *Store) Conversation(name string) (*Conversation, error) {
	c := &Conversation{Name: name}
	return c, s.read(func(t *tx) error {
		var after int64
		found, err := t.row(columns{&c.id, &c.Summary, &after, &c.ContextTokens, &c.Workspace, &c.Aside, &c.Audience, &c.Place, &c.Unattended},
			"SELECT id, summary, summarised_to, context_tokens, workspace, aside, audience, place, unattended FROM conversations WHERE name = ?", name)
		c.Workspace, c.hasWorkspace = s.fromHome(c.Workspace), c.Workspace != ""
		if found {
			c.Messages, err = rows(t, messageColumns,
				"SELECT id, time, body, typed, typist, recalled FROM messages WHERE conversation = ? AND id > ? AND NOT withdrawn ORDER BY id", c.id, after)
		}
		return err
	})
}

// IsStored reports whether the conversation has begun.
func (c *Conversation) IsStored() bool { return c.id != 0 }

// AudienceOf returns that of a conversation, if it has begun.
func (s *Store) AudienceOf(conversation string) (audience authority.Audience, found bool, err error) {
	found, err = s.get(columns{&audience}, "SELECT audience FROM conversations WHERE name = ?", conversation)
	return audience, found, err
}

// withinHome lets a workspace in baihu's home move with it, as in a restored backup.
func (s *Store) withinHome(folder string) string {
	if relative, err := filepath.Rel(s.home, folder); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return folder
}

// fromHome is the reverse of [Store.withinHome].
func (s *Store) fromHome(folder string) string {
	if filepath.IsLocal(folder) {
		return filepath.Join(s.home, folder)
	}
	return folder
}

// WorkspaceOf returns the folder that a conversation works in, or "".
func (s *Store) WorkspaceOf(conversation string) (folder string, err error) {
	_, err = s.get(columns{&folder}, "SELECT workspace FROM conversations WHERE name = ?", conversation)
	return s.fromHome(folder), err
}

// LatestAtTerminal names the conversation that was begun at the terminal and last used, of those in a workspace that has two names.
func (s *Store) LatestAtTerminal(folder, realFolder string) (name string, err error) {
	_, err = s.get(columns{&name}, "SELECT name FROM conversations WHERE workspace IN (?, ?) AND sender IN (?, '') AND unattended = 0 ORDER BY updated DESC, id DESC LIMIT 1",
		s.withinHome(folder), s.withinHome(realFolder), authority.Terminal)
	return name, err
}

// Workspaces lists the folders that conversations work in.
func (s *Store) Workspaces() ([]string, error) {
	folders, err := list(s, func(folder *string) columns { return columns{folder} }, "SELECT DISTINCT workspace FROM conversations WHERE workspace != ''")
	for i := range folders {
		folders[i] = s.fromHome(folders[i])
	}
	return folders, err
}

// MoveConversation gives a stored conversation another workspace.
func (s *Store) MoveConversation(name, folder string) error {
	return s.exec("UPDATE conversations SET workspace = ?1 WHERE name = ?2 AND workspace != ?1", s.withinHome(folder), name)
}

// Withdraw keeps a message from the model from now on, unless something has followed it.
func (s *Store) Withdraw(message int64) error {
	return s.exec("UPDATE messages SET withdrawn = 1 WHERE id = ?1 AND id = "+
		"(SELECT max(id) FROM messages WHERE conversation = (SELECT conversation FROM messages WHERE id = ?1))", message)
}

// WithdrawFrom keeps a message of c, and all that followed it, from the model from now on.
func (s *Store) WithdrawFrom(c *Conversation, message int64) error {
	return s.exec("UPDATE messages SET withdrawn = 1 WHERE conversation = ? AND id >= ?", c.id, message)
}

// LastQuestion returns a conversation's last message that is not the model's or a tool's. unanswered is set if the
// model knows of nothing after it.
func (s *Store) LastQuestion(conversation string) (m Message, unanswered bool, err error) {
	_, err = s.get(append(messageColumns(&m), &unanswered), "SELECT id, time, body, typed, typist, recalled, "+
		"NOT EXISTS (SELECT 1 FROM messages WHERE conversation = m.conversation AND id > m.id AND NOT withdrawn) "+
		"FROM messages m WHERE conversation = "+namedConversation+` AND body LIKE '{"role":"user"%' ORDER BY id DESC LIMIT 1`, conversation)
	return m, unanswered, err
}

// FollowsWithdrawn reports whether the message of c before this one was withdrawn.
func (s *Store) FollowsWithdrawn(c *Conversation, message int64) (withdrawn bool, err error) {
	_, err = s.get(columns{&withdrawn}, "SELECT withdrawn FROM messages WHERE conversation = ? AND id < ? ORDER BY id DESC LIMIT 1", c.id, message)
	return withdrawn, err
}

// AsideOf returns what [Store.AddAside] has gathered since a conversation's last message.
func (s *Store) AsideOf(conversation string) (aside string, err error) {
	_, err = s.get(columns{&aside}, "SELECT aside FROM conversations WHERE name = ?", conversation)
	return aside, err
}

// AddAside has the model told something with a conversation's next message.
func (s *Store) AddAside(conversation, text string) error {
	return s.exec("UPDATE conversations SET aside = substr(aside || ?, -4000) WHERE name = ?", text, conversation)
}

// RequestOf returns the start of the message that a turn was answering at some time, or else of its first action.
func (s *Store) RequestOf(conversation, turn string, when time.Time) (string, error) {
	const asked = "SELECT ifnull(substr(body ->> 'text', 1, 400), '') FROM messages WHERE conversation = " + namedConversation + ` AND body LIKE '{"role":"user"%' `
	var tool, text string
	_, err := s.get(columns{&tool, &text}, "SELECT tool, substr(target, 1, 400) FROM audit WHERE turn = ? ORDER BY id LIMIT 1", turn)
	if query := asked + "AND time <= ? ORDER BY id DESC LIMIT 1"; err == nil {
		if tool == "attachment" { // It is saved before its message is.
			query = asked + "AND time >= ? ORDER BY id LIMIT 1"
		}
		_, err = s.get(columns{&text}, query, conversation, when.UnixMilli())
	}
	return title([]Message{{Message: llm.Message{Text: text}}}), err
}

// Append adds messages to c and to the database, and counts the usage of the model call that made them.
func (s *Store) Append(c *Conversation, usage llm.Usage, messages ...Message) error {
	return s.AppendSoon(c, usage, messages...)()
}

// AppendSoon is [Store.Append] in two steps, so that it can share the sync of whatever is written next.
// c has the messages at once. They are safe, and have their IDs, when finish has returned nil, and
// nothing more may be added to c before that.
func (s *Store) AppendSoon(c *Conversation, usage llm.Usage, messages ...Message) (finish func() error) {
	now, id, contextTokens, aside := time.Now(), c.id, c.ContextTokens, c.Aside
	bodies := make([]string, len(messages))
	for i := range messages {
		body, err := json.Marshal(messages[i].Message)
		if err != nil {
			return func() error { return err }
		}
		bodies[i], messages[i].Time = string(body), now
		if messages[i].Role == llm.Assistant {
			contextTokens = usage.Prompt() + usage.Output
		}
	}
	first := len(c.Messages)
	c.ContextTokens, c.Messages = contextTokens, append(c.Messages, messages...)
	w := s.enqueue(func(t *tx) (err error) {
		if id == 0 {
			if id, err = t.insert("INSERT INTO conversations (name, title, updated, audience, place, sender, workspace, unattended) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
				c.Name, title(messages), now.UnixMilli(), string(c.Audience), string(c.Place), c.From, s.withinHome(c.Workspace), c.Unattended); err != nil {
				return err
			}
		} else if !c.hasWorkspace {
			if err := t.exec("UPDATE conversations SET workspace = ? WHERE id = ?", s.withinHome(c.Workspace), id); err != nil {
				return err
			}
		}
		for i := range messages {
			messages[i].ID, err = t.insert("INSERT INTO messages (conversation, time, body, typed, typist, recalled) VALUES (?, ?, ?, ?, ?, ?)",
				id, now.UnixMilli(), bodies[i], messages[i].Typed, messages[i].Typist, messages[i].Recalled)
			if err == nil && messages[i].Inbox != 0 {
				err = t.exec("UPDATE inbox SET message = ? WHERE id = ?", messages[i].ID, messages[i].Inbox)
			}
			if err == nil && aside != "" && strings.HasPrefix(messages[i].Recalled+"\n", aside) {
				err = t.exec("UPDATE conversations SET aside = replace(aside, ?, '') WHERE id = ?", aside, id)
			}
			if err == nil && messages[i].Completes != nil {
				err = t.finish(messages[i].Completes)
			}
			if err != nil {
				return err
			}
		}
		if usage == (llm.Usage{}) {
			return nil
		}
		return t.spend(id, c.Payer, now, contextTokens, usage)
	})
	return func() error {
		if err := s.await(w); err != nil {
			return err
		}
		c.id, c.hasWorkspace = id, true
		copy(c.Messages[first:], messages)
		return nil
	}
}

// Summarise lets summary stand in for the first count messages of c. They stay in the database.
func (s *Store) Summarise(c *Conversation, count int, summary string) error {
	var last int64
	if count > 0 {
		last = c.Messages[count-1].ID
	}
	err := s.exec("UPDATE conversations SET summary = ?, summarised_to = max(summarised_to, ?), context_tokens = 0 WHERE id = ?", summary, last, c.id)
	if err == nil {
		c.Summary, c.Messages, c.ContextTokens = summary, c.Messages[count:], 0
	}
	return err
}

// ConversationInfo describes a conversation in a list.
type ConversationInfo struct {
	Name    string    `json:"name"`
	Title   string    `json:"title"`
	Updated time.Time `json:"updated"`
	Spending
}

// Conversations lists those that a person has written in, the most recently used first, leaving out the first skip.
func (s *Store) Conversations(skip, limit int) ([]ConversationInfo, error) {
	return list(s, func(c *ConversationInfo) columns {
		return append(columns{&c.Name, &c.Title, timeColumn{&c.Updated}}, c.columns()...)
	}, "SELECT name, title, updated, "+spendingColumns+" FROM conversations WHERE unattended = 0 ORDER BY updated DESC, id DESC LIMIT ? OFFSET ?", limit, skip)
}

const selectMessages = "SELECT id, time, body, typed, typist, recalled FROM messages WHERE conversation = (SELECT id FROM conversations WHERE name = ?) "

// MessagesBefore returns the last messages of a conversation with an ID below before, oldest first.
func (s *Store) MessagesBefore(conversation string, before int64, limit int) ([]Message, error) {
	messages, err := list(s, messageColumns, selectMessages+"AND id < ? ORDER BY id DESC LIMIT ?", conversation, before, limit)
	slices.Reverse(messages)
	return messages, err
}

// MessagesAfter returns the first messages of a conversation with an ID above after.
func (s *Store) MessagesAfter(conversation string, after int64, limit int) ([]Message, error) {
	return list(s, messageColumns, selectMessages+"AND id > ? ORDER BY id LIMIT ?", conversation, after, limit)
}

// DirectChat is a chat in which one listed sender has written alone.
type DirectChat struct {
	Address
	From authority.Sender
}

// directChat picks the conversations that show a chat to be one, and erasedChat is the kind of mark that an erased one leaves.
const directChat, erasedChat = "instr(place, ':') AND sender NOT GLOB 'schedule *'", "'direct'"

// DirectChats lists them, the last used first.
func (s *Store) DirectChats() ([]DirectChat, error) {
	return list(s, func(c *DirectChat) columns { return columns{addressColumn{&c.Address}, &c.From} },
		"SELECT place, sender FROM (SELECT place, sender, updated FROM conversations WHERE "+directChat+
			" UNION ALL SELECT name, value, 0 FROM channel_notes WHERE channel = '' AND kind = "+erasedChat+") GROUP BY place, sender ORDER BY max(updated) DESC")
}

// ChatsOf lists the places, other than [Local], that have conversations of some audiences.
func (s *Store) ChatsOf(audiences []authority.Audience) ([]Place, error) {
	return list(s, func(p *Place) columns { return columns{p} },
		"SELECT DISTINCT place FROM conversations WHERE instr(place, ':') AND audience"+inList, jsonList(audiences))
}

// Spend counts a model call that belongs to no conversation toward the day's spending.
func (s *Store) Spend(usage llm.Usage) error {
	return s.write(func(t *tx) error { return t.spend(0, "", time.Now(), 0, usage) })
}
