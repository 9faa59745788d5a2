package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// The audit trail cannot be erased, so its records never hold what a note or a query says.

func (t *Turn) private() bool { return t.caller.Audience() != store.Public }

// MayRecall reports whether the caller may see the owner's memory.
func (t *Turn) MayRecall() bool { return t.policy().Recall(!t.private()).Verdict == policy.Allow }

// MayRemember reports whether the caller may change it.
func (t *Turn) MayRemember() bool { return t.policy().Remember(!t.private()).Verdict == policy.Allow }

func (t *Turn) saveNotes(ctx context.Context, target string, author store.Author, notes []store.Note) (err error) {
	decision := t.policy().Remember(!t.private())
	for i := 0; i < len(notes) && decision.Verdict == policy.Allow; i++ {
		notes[i], err = t.Memory.Clean(store.Note{
			Key: t.Redactor.Redact(notes[i].Key), Text: t.Redactor.Redact(notes[i].Text),
			Author: author, From: cmp.Or(t.caller.From, "terminal"), Conversation: t.caller.Conversation,
		})
		if err != nil {
			return err
		}
	}
	if err := t.admit(ctx, Action{Tool: "memory_store", Target: target}, decision); err != nil {
		return err
	}
	return asFault(t.Memory.Save(notes))
}

func asFault(err error) error {
	if err != nil {
		return Fault{err}
	}
	return nil
}

// Remember saves a note, or with a key that is in use, a new version of that note.
func (t *Turn) Remember(ctx context.Context, key, text string) (store.Note, error) {
	notes := []store.Note{{Key: key, Text: text}}
	err := t.saveNotes(ctx, "a note", store.ByModel, notes)
	return notes[0], err
}

// SaveFacts saves what a summary found worth keeping.
func (t *Turn) SaveFacts(ctx context.Context, facts []string) error {
	notes := make([]store.Note, len(facts))
	for i, fact := range facts {
		notes[i].Text = fact
	}
	return t.saveNotes(ctx, "facts from a summary", store.ByCompaction, notes)
}

// Forget takes a note out of use. Only the owner can erase it.
func (t *Turn) Forget(ctx context.Context, name string) (note store.Note, err error) {
	action, decision := Action{Tool: "memory_forget", Target: "a note"}, t.policy().Remember(!t.private())
	if decision.Verdict == policy.Allow {
		if note, err = t.Memory.Find(name); err != nil {
			return note, err
		}
		action.Target = fmt.Sprint("note ", note.ID)
	}
	if err := t.admit(ctx, action, decision); err != nil {
		return note, err
	}
	return note, asFault(t.Store.ForgetNote(note.Version))
}

// Recall searches the notes, and the conversations that have the caller's audience (H3).
func (t *Turn) Recall(ctx context.Context, query string, limit int) ([]store.Note, []store.Passage, error) {
	if err := t.admit(ctx, Action{Tool: "memory_recall", Target: "a search"}, t.policy().Recall(!t.private())); err != nil {
		return nil, nil, err
	}
	notes, err := t.Memory.Search(ctx, memory.Query{Text: t.Redactor.Redact(query), Limit: limit, Warn: t.caller.Notify})
	if err != nil {
		return nil, nil, Fault{err}
	}
	current, err := t.Store.Conversation(t.caller.Conversation)
	if err != nil {
		return nil, nil, Fault{err}
	}
	passages, err := t.Memory.SearchConversations(ctx, query, new(t.caller.Audience()), func(p store.Passage) bool {
		return slices.ContainsFunc(current.Messages, func(m store.Message) bool { return m.ID == p.ID })
	}, limit)
	return notes, passages, err
}

// How much goes with a message unasked.
const recollectedNotes, recollectedRuns, maxRecollectedBytes = 5, 3, 4000

// Recollect returns what a model should have in mind with a message, in about budget bytes: the notes that
// fit it and that history does not show yet, and what schedules have sent to the chat meanwhile.
func (t *Turn) Recollect(ctx context.Context, message string, history []store.Message, budget int) (string, error) {
	var lines []string
	if t.MayRecall() {
		notes, err := t.Memory.Search(ctx, memory.Query{Text: message, Limit: recollectedNotes, Unasked: true, Warn: t.caller.Notify})
		if err != nil {
			return "", err
		}
		for _, note := range notes {
			line := memory.Line(note)
			// A note that is too long comes as a pointer: a part of it could not be found again to be erased.
			if len(line) > min(budget, maxRecollectedBytes)/2 {
				line = fmt.Sprintf("#%d is long and may be relevant: memory_recall gives it.\n", note.ID)
			}
			if !slices.ContainsFunc(history, func(m store.Message) bool { return strings.Contains(m.Recalled, line) }) {
				lines = append(lines, line)
			}
		}
	}
	if t.caller.ReplyTo.Channel != "" && !t.caller.Guest && !t.scheduled() {
		since := time.Now().Add(-24 * time.Hour)
		if len(history) > 0 {
			since = history[len(history)-1].Time
		}
		runs, err := t.Store.RunsSentTo(t.caller.ReplyTo, since, recollectedRuns)
		if err != nil {
			return "", err
		}
		for _, run := range runs {
			lines = append(lines, fmt.Sprintf("A %s sent this to the chat at %s: %.1500s\n", run.Kind, run.Started.In(t.Zone).Format("Mon 15:04"), run.Output))
		}
	}
	text := ""
	for _, line := range lines {
		if len(text)+len(line) <= min(budget, maxRecollectedBytes) {
			text += line
		}
	}
	if text == "" {
		return "", nil
	}
	return memory.Heading + t.Redactor.Redact(text) + "[The message follows.]", nil
}
