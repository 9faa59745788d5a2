package channel

import (
	"errors"
	"strconv"
	"strings"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/inbox"
	"baihu/internal/people"
	"baihu/internal/store"
)

// arrival is an admitted message. Its JSON form waits for its attachments.
type arrival struct {
	Message
	Guest        bool   `json:"guest,omitempty"`
	Conversation string `json:"conversation"`
	// Overheard is set if it does not address the bot. It counts only as a part of a message that does.
	Overheard bool `json:"overheard,omitempty"`
	// Cut is set if the rest of its text may follow, and Glue is what stood between the two.
	Cut  bool   `json:"cut,omitempty"`
	Glue string `json:"glue,omitempty"`
}

// line names the series of conversations that a message belongs to, of which /new starts the next.
// A guest has a line to themselves, even in a group (H3).
func (b *bot) line(a arrival) string {
	if a.Guest {
		return b.Name + ":" + a.Chat + ":guest:" + a.Sender
	}
	return b.Name + ":" + a.Chat
}

func (b *bot) generationKey(line string) store.MarkKey {
	return store.MarkKey{Channel: b.Name, Kind: "generation", Name: line}
}

// generation is how often /new has been used in a line.
func (b *bot) generation(line string) (int, error) {
	mark, err := b.Store.Mark(b.generationKey(line))
	generation, _ := strconv.Atoi(mark)
	return generation, err
}

// generationFor starts the next generation if the sender may not go on with the present one (H5), as
// when the configuration has come to give their ID to another person.
func (b *bot) generationFor(a arrival) (int, error) {
	line, sender := b.line(a), b.people().Authority(b.origin(a))
	present, err := b.generation(line)
	for generation := present; err == nil; generation++ {
		var audience authority.Audience
		var stored bool
		if audience, stored, err = b.Store.AudienceOf(conversationName(line, generation)); err != nil {
			break
		}
		if _, barred := sender.Join(audience); stored && barred != nil {
			continue
		}
		if generation != present {
			err = b.Store.SetMark(b.generationKey(line), strconv.Itoa(generation))
		}
		return generation, err
	}
	return 0, err
}

func (b *bot) people() people.Directory { return people.Directory{Config: b.Config(), Store: b.Store} }

func conversationName(line string, generation int) string {
	if generation == 0 {
		return line
	}
	return line + "~" + strconv.Itoa(generation+1)
}

// Receive implements [Listener]. It never waits for the network, so that nothing holds up a /stop.
func (b *bot) Receive(m Message) error {
	role := b.roleOf(b.allowed(), m.Sender)
	a := arrival{Message: m, Guest: role == guest, Overheard: m.Group && !m.Addressed}
	if !a.Guest {
		a.Cut, a.Glue = b.cutIn(m.Text)
	}
	if a.Overheard && (role != listed || a.Edited || a.Album == "" && !a.Cut && !b.isFetching(b.line(a))) {
		return nil
	}
	a.Key, a.Text, a.Quoted = b.Name+" "+m.Key, b.Redact(strings.TrimSpace(m.Text)), b.Redact(m.Quoted)
	isCode, err := b.redeem(a.Message)
	switch {
	case isCode || err != nil:
	case role == stranger:
		b.Log.Warn("a sender who is not on the allowlist was refused", "sender", m.Sender)
	default:
		err = b.take(a)
	}
	if err != nil || m.Position == "" || a.Overheard || role != listed && !isCode {
		return err
	}
	return b.Store.SetMark(b.positionKey(m.Chat), m.Position)
}

func (b *bot) positionKey(chat string) store.MarkKey {
	return store.MarkKey{Channel: b.Name, Kind: "position", Name: chat}
}

// Positions implements [Listener].
func (b *bot) Positions() (map[string]string, error) {
	positions := map[string]string{}
	chats, err := b.Store.MarkNames(b.Name, b.positionKey("").Kind)
	for i := 0; i < len(chats) && err == nil; i++ {
		positions[chats[i]], err = b.Store.Mark(b.positionKey(chats[i]))
	}
	return positions, err
}

// take deals with the message of somebody who is admitted.
func (b *bot) take(a arrival) error {
	m := a.Message
	generation, err := b.generationFor(a)
	if err != nil {
		return err
	}
	a.Conversation = conversationName(b.line(a), generation)
	if a.Overheard || a.Edited {
		return b.queue(a)
	}
	if err := b.Outbox.Release(b.address(m.Chat)); err != nil {
		return err
	}
	if taken, err := b.typedAnswer(a); taken || err != nil {
		return err
	}
	switch command := commandIn(m); {
	case m.Withheld != "":
		return b.sayOnce(m, m.Withheld)
	case command != nil:
		return b.answerOnce(m, func() (string, error) { return b.obey(command, a, generation) })
	case a.Guest && len(m.Attachments) > 0:
		return b.sayOnce(m, "Guests can send only text.")
	case m.Text == "" && m.Quoted == "" && m.Shared == "" && len(m.Attachments) == 0:
		return b.sayOnce(m, "I cannot read that kind of message. Send text, a picture, a document, a location or a voice note.")
	}
	// The tail of a long text has no turn of its own by which a second delivery would be known.
	if known, err := b.Store.HasArrived(m.Key); known || err != nil {
		return err
	}
	if !b.isFetching(b.line(a)) && len(m.Attachments) == 0 && !a.Cut {
		// While baihu stops, the message is kept for the next start.
		if err := b.submit(a, b.input(a)); !errors.Is(err, agent.ErrShutdown) {
			return err
		}
	}
	return b.queue(a)
}

// answered ends the key under which a message is known to have had a reply from baihu itself.
const answered = " answered"

// answerOnce deals with a message without the model, unless it is a redelivery.
func (b *bot) answerOnce(m Message, answer func() (string, error)) error {
	if fresh, err := b.Store.Arrive(b.Name, "", m.Key+answered, nil); !fresh || err != nil {
		return err
	}
	text, err := answer()
	if text == "" || err != nil {
		return err
	}
	return b.say(m.Chat, text)
}

func (b *bot) sayOnce(m Message, text string) error {
	return b.answerOnce(m, func() (string, error) { return text, nil })
}

func (b *bot) origin(a arrival) authority.Origin {
	return authority.Origin{From: authority.Sender{Route: b.Name, ID: a.Sender}, Guest: a.Guest, Shared: a.Group, ReplyTo: b.address(a.Chat)}
}

func (b *bot) input(a arrival) agent.Input {
	in := agent.Input{
		Conversation: a.Conversation,
		Origin:       b.origin(a),
		Model:        b.chosenModel(a),
	}
	addWords(&in, a.Text, a.Forwarded)
	in.Attached = paragraphs(in.Attached, a.Shared)
	if a.Quoted != "" {
		in.Attached = paragraphs(in.Attached, "[quoted message]\n"+a.Quoted)
	}
	return in
}

// addWords is where text becomes the owner's own words, or does not (N6).
func addWords(in *agent.Input, text string, forwarded bool) {
	switch {
	case text == "":
	case forwarded:
		in.Attached = paragraphs(in.Attached, "[forwarded message]\n"+text)
	case in.Guest:
		in.Attached = paragraphs(in.Attached, text)
	default:
		in.Typed = paragraphs(in.Typed, text)
	}
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

const (
	// rememberedChats bounds what is kept for the typing sign.
	rememberedChats = 1024
	// maxGuestTurns keeps a guest from filling the inbox that the owner needs.
	maxGuestTurns = 5
)

func (b *bot) submit(a arrival, in agent.Input) error {
	if a.Guest {
		if turns, err := b.unfinished(a.Conversation); err != nil {
			return err
		} else if turns >= maxGuestTurns {
			return b.sayOnce(a.Message, "That message was not taken. Wait for my answers, and send it again.")
		}
	}
	b.mu.Lock()
	if len(b.latest) >= rememberedChats {
		clear(b.latest)
	}
	b.latest[a.Chat] = a.ID
	b.mu.Unlock()
	b.overtake(a.Chat, func(q *question) bool { return q.conversation != a.Conversation })
	id, repeat, err := b.Inbox.Submit(inbox.Request{Input: in, CanAsk: !a.Guest, Steers: true}, inbox.Key{Name: a.Key})
	if err == nil && !repeat {
		b.acknowledge(a, id)
	}
	if errors.Is(err, inbox.ErrConversationFull) || errors.Is(err, inbox.ErrFull) {
		return b.sayOnce(a.Message, "That message was not taken: "+err.Error()+". Send it again later.")
	}
	return err
}
