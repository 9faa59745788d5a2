package channel

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"baihu/internal/authority"
	"baihu/internal/channel/markup"
	"baihu/internal/gate"
	"baihu/internal/inbox"
)

const (
	// maxQuestionParts is about as much as anyone will read on a phone.
	maxQuestionParts = 20
	// outcomeRoom is kept free in the message with the buttons.
	outcomeRoom = 36
)

// questionLines holds all of a question (A4). What the model chose is in blocks, where no sign is markup.
func questionLines(q inbox.Approval) []markup.Line {
	block := func(text, language string) markup.Line {
		return markup.Line{{Text: strings.TrimSuffix(text, "\n"), Marks: markup.Block, Language: language}}
	}
	lines := []markup.Line{{{Text: "🔐 Approval needed", Marks: markup.Bold}}, {{Text: q.Summary + "."}}}
	for _, item := range q.Items {
		lines = append(lines, nil, block(item.Tool+": "+item.Target, ""))
		if item.Diff != "" {
			lines = append(lines, block(item.Diff, "diff"))
		}
		lines = append(lines, markup.Line{{Text: fmt.Sprintf("Why I ask: %s (%s)", item.Reason, item.Rule)}})
	}
	if q.ForNow != "" {
		lines = append(lines, nil, markup.Line{{Text: "“This conversation” allows until it ends:"}}, block(q.ForNow, ""))
	}
	if q.Always != "" {
		whom := map[bool]string{true: "this schedule "}[q.Schedule != ""]
		lines = append(lines, nil, markup.Line{{Text: "“Always” allows " + whom + "from now on:"}}, block(q.Always, ""))
	}
	if q.Bash != "" {
		lines = append(lines, nil, markup.Line{{Text: "“Any command” allows from now on:"}}, block(q.Bash, ""))
	}
	return lines
}

// answer has the label of its button, and the text that then takes the buttons' place.
type answer struct {
	gate.Answer
	word, label, outcome string
}

func answers(q inbox.Approval) []answer {
	always := "Always"
	if q.Schedule != "" {
		always = "Always for this schedule"
	}
	return []answer{
		{gate.Once, "once", q.Once, "✅ " + strings.Replace(q.Once, "Allow", "Allowed", 1)},
		{gate.Conversation, "conversation", "This conversation", "✅ Allowed for this conversation"},
		{gate.Always, "always", always, "✅ Always allowed"},
		{gate.Bash, "bash", "Any command", "✅ Any command allowed"},
		{gate.No, "no", "No", "🚫 Refused"},
	}
}

// questionParts returns the messages of a question. The last has the buttons.
func (b *bot) questionParts(q inbox.Approval) []Outgoing {
	var buttons []Button
	for _, answer := range answers(q) {
		if q.Offers(answer.Answer) {
			buttons = append(buttons, Button{answer.label, q.ID + ":" + answer.word})
		}
	}
	texts := b.Dialect.Split(questionLines(q), b.Limit)
	switch {
	case len(texts) > maxQuestionParts:
		return []Outgoing{{
			Text:    b.oneLine("🔐 An action needs approval, but is too long to show here. It can be allowed only where all of it is shown, through the gateway."),
			Buttons: buttons[len(buttons)-1:],
		}}
	case len(texts) > 1 || markup.Length(texts[0]) > b.ButtonLimit-outcomeRoom:
		texts = append(texts, b.oneLine(fmt.Sprintf("Allow what the last %d message(s) show?", len(texts))))
	}
	parts := make([]Outgoing, len(texts))
	for i, text := range texts {
		parts[i].Text = text
	}
	parts[len(parts)-1].Buttons = buttons
	return parts
}

// question is an open one that this channel shows.
type question struct {
	// person is the one whose turn asks.
	person, chat, conversation string
	// shown is set once all of it has gone out, or its last part is on the way.
	shown atomic.Bool
	// unprompted is set if no message of the chat led to it. overtaken is set once the chat has gone on, and a typed "yes" may be about something else.
	unprompted, overtaken bool
	buttons               []Button
	close                 func(outcome string)
}

func (b *bot) openQuestion(chat string, q inbox.Approval, unprompted bool) {
	parts := b.questionParts(q)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.questions[q.ID] != nil {
		return
	}
	ctx, cancel := context.WithDeadline(b.ctx, q.Expires)
	outcome := "⌛ Expired"
	closed := make(chan struct{})
	open := &question{person: q.Person, chat: chat, conversation: q.Conversation, unprompted: unprompted, buttons: parts[len(parts)-1].Buttons, close: func(word string) {
		for _, answer := range answers(q) {
			if answer.word == word {
				outcome = answer.outcome
			}
		}
		close(closed)
		cancel()
	}}
	b.questions[q.ID] = open
	b.tasks.Go(func() {
		defer cancel()
		id, text, err := b.ask(ctx, chat, parts, &open.shown)
		if err != nil {
			if ctx.Err() == nil {
				b.Log.Warn("a question could not be shown", "error", err)
			}
			return
		}
		select {
		case <-closed:
		case <-b.ctx.Done():
			select {
			case <-closed:
			default:
				return // The channel is being restarted, and will ask again.
			}
		}
		if b.editor != nil {
			text += "\n\n" + outcome
			_ = b.tidy(func(ctx context.Context) error { return b.editor.Edit(ctx, chat, id, text) }) // A button that stays says that it has expired.
		}
	})
}

// ask returns the message with the buttons, which is sent only once all the rest has been.
func (b *bot) ask(open context.Context, chat string, parts []Outgoing, shown *atomic.Bool) (id, text string, err error) {
	defer b.takeFloor(chat)()
	for _, part := range parts {
		if err := open.Err(); err != nil {
			return "", "", err
		}
		// A quick tap may close the question before the service has told the ID.
		err := persist(open, math.MaxInt, func() error {
			shown.Store(len(part.Buttons) > 0)
			if id, err = b.Service.Send(b.ctx, chat, part); err != nil {
				shown.Store(false)
			}
			return err
		})
		if text = part.Text; err != nil {
			return "", "", err
		}
	}
	return id, text, nil
}

// overtake leaves some of a chat's questions to their buttons.
func (b *bot) overtake(chat string, which func(*question) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.questions {
		q.overtaken = q.overtaken || q.chat == chat && which(q)
	}
}

func (b *bot) closeQuestion(q inbox.Approval) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if open := b.questions[q.ID]; open != nil {
		delete(b.questions, q.ID)
		open.close(q.Outcome)
	}
}

// Tapped implements [Listener].
func (b *bot) Tapped(tap Tap) {
	notice := b.decide(tap)
	b.tasks.Go(func() {
		if err := tap.Answer(b.ctx, notice); err != nil && b.ctx.Err() == nil {
			b.Log.Warn("a tap could not be answered", "error", err)
		}
	})
}

func (b *bot) decide(tap Tap) (notice string) {
	if role := b.roleOf(b.allowed(), tap.Sender); role != listed {
		b.Log.Warn("an answer from someone who is not on the allowlist was refused", "sender", tap.Sender)
		if role == guest {
			return "Only the owner can answer that."
		}
		return ""
	}
	id, answer, _ := strings.Cut(tap.Data, ":")
	b.mu.Lock()
	open := b.questions[id]
	b.mu.Unlock()
	if person := b.people().Person(authority.Sender{Route: b.Name, ID: tap.Sender}); open != nil && !person.IsOwner && person.Name != open.person {
		return "Only the owner, or the one whose message it was, can answer that."
	}
	if open != nil && !slices.ContainsFunc(open.buttons, func(offered Button) bool { return offered.Data == tap.Data }) {
		return "That answer is not on offer."
	}
	if open == nil || b.Inbox.Decide(id, answer, authority.Sender{Route: b.Name, ID: tap.Sender}) != nil {
		return "That question has expired, or was answered already."
	}
	return ""
}

// typedAnswer takes a "yes" or "no" for the answer to the chat's one open question. Words that were forwarded,
// or that reply to some message, may be about anything else.
func (b *bot) typedAnswer(a arrival) (taken bool, _ error) {
	word := map[string]string{"yes": "once", "no": "no"}[strings.ToLower(strings.TrimRight(a.Text, ".!"))]
	if word == "" || a.Guest || a.Forwarded || a.Quoted != "" || len(a.Attachments) > 0 {
		return false, nil
	}
	// One that is delivered again was not typed in answer to what is open now.
	fresh, err := b.Store.Arrive(b.Name, "", a.Key+" typed", nil)
	if err != nil {
		return false, err
	} else if !fresh {
		return b.Store.HasArrived(a.Key + answered)
	}
	var open []string
	b.mu.Lock()
	for id, q := range b.questions {
		if q.chat == a.Chat && q.shown.Load() && !q.overtaken {
			open = append(open, id)
		}
	}
	b.mu.Unlock()
	if len(open) == 0 {
		return false, nil
	}
	return true, b.answerOnce(a.Message, func() (string, error) {
		if len(open) > 1 {
			return "More than one question is open here, so use the buttons.", nil
		}
		return b.decide(Tap{Sender: a.Sender, Data: open[0] + ":" + word}), nil
	})
}
