package effect

import (
	"context"
	"fmt"
	"slices"

	"baihu/internal/gate"
	"baihu/internal/llm"
	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// The audit trail cannot be erased, so its records never hold what a note or a query says.

// Note is one version of a note.
type Note = store.Note

// Passage is something that was said in a conversation.
type Passage = store.Passage

// memory has only what belongs to the person who is acting, and nothing where others read the answer.
func (t *Turn) memory() memory.Memory { return t.m.Memory.Of(t.Authority().Private()) }

// MayRecall reports whether the turn has a memory.
func (t *Turn) MayRecall() bool { return t.gate.Allows(policy.Recall{}) }

// MayRemember reports whether it may change it.
func (t *Turn) MayRemember() bool { return t.gate.Allows(policy.Remember{}) }

// Remember saves notes or, for a key that is in use, a new version of that note. Its handle is the notes as saved.
type Remember struct {
	changing
	// Notes need only their keys and texts.
	Notes []Note
	// FromSummary is set for the facts that compaction found worth keeping.
	FromSummary bool
}

func (e Remember) prepare(_ context.Context, t *Turn, _ string) (_ gate.Request, _ opener[[]Note], err error) {
	target, author, notes := "a note", store.ByModel, make([]Note, len(e.Notes))
	if e.FromSummary {
		target, author = "facts from a summary", store.ByCompaction
	}
	for i := 0; i < len(notes) && err == nil && t.MayRemember(); i++ {
		notes[i], err = t.memory().Clean(Note{
			Key: t.m.Redactor.Redact(e.Notes[i].Key), Text: t.m.Redactor.Redact(e.Notes[i].Text), Author: author,
			From: t.origin().From.String(), Conversation: t.caller.Conversation, Audience: t.Authority().Audience(),
		})
	}
	return request(target, policy.Remember{}), func(context.Context, gate.Permit) ([]Note, error) {
		return notes, gate.AsFault(t.memory().Save(notes))
	}, err
}

// Forget takes a note out of use, which is its handle. Only the owner can erase it.
type Forget struct {
	changing
	Name string
}

func (e Forget) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Note], error) {
	if !t.MayRemember() {
		return request("a note", policy.Remember{}), nil, nil
	}
	note, err := t.memory().Find(e.Name)
	return request(fmt.Sprint("note ", note.ID), policy.Remember{}), func(context.Context, gate.Permit) (Note, error) {
		return note, gate.AsFault(t.m.Store.ForgetNote(note.Version))
	}, err
}

// Recall searches the notes and the past conversations.
type Recall struct {
	observing
	Query string
	Limit int
}

// Recalled is the handle of [Recall].
type Recalled struct {
	Notes    []Note
	Passages []Passage
}

func (e Recall) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Recalled], error) {
	return request("a search", policy.Recall{}), func(ctx context.Context, _ gate.Permit) (found Recalled, err error) {
		if found.Notes, err = t.memory().Search(ctx, memory.Query{Text: t.m.Redactor.Redact(e.Query), Limit: e.Limit, Warn: t.caller.Notify}); err != nil {
			return found, gate.AsFault(err)
		}
		current, err := t.m.Store.Conversation(t.caller.Conversation)
		if err != nil {
			return found, gate.AsFault(err)
		}
		found.Passages, err = t.memory().SearchConversations(ctx, e.Query, func(p Passage) bool {
			// A helper's or a schedule's task is nothing that the user said (A7), and a helper is shown none of its parent's messages.
			return p.Unattended && p.Role == llm.User || t.Authority().Depth() == 0 && slices.ContainsFunc(current.Messages, func(m store.Message) bool { return m.ID == p.ID })
		}, e.Limit)
		if err != nil {
			return found, err
		}
		var sources []string
		for _, p := range found.Passages {
			if p.Role == llm.Assistant {
				sources = append(sources, p.Conversation)
			}
		}
		return found, gate.AsFault(t.m.Store.TakeOverReads(current, sources))
	}, nil
}

// ListNotes has for its handle the notes after the first Skip, the last changed first.
type ListNotes struct {
	observing
	Skip, Limit int
}

func (e ListNotes) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[[]Note], error) {
	return request("a list", policy.Recall{}), func(context.Context, gate.Permit) ([]Note, error) {
		notes, err := t.m.Store.NotesOf(t.Authority().Private(), e.Skip, e.Limit)
		return notes, gate.AsFault(err)
	}, nil
}

// FittingNotes returns those that go with a message unasked.
func (t *Turn) FittingNotes(ctx context.Context, message string, limit int) ([]Note, error) {
	if !t.MayRecall() {
		return nil, nil
	}
	return t.memory().Search(ctx, memory.Query{Text: message, Limit: limit, Unasked: true, Warn: t.caller.Notify})
}
