package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"baihu/internal/memory"
	"baihu/internal/store"
)

// How much goes with a message unasked.
const recollectedNotes, recollectedRuns, maxRecollectedBytes = 5, 3, 4000

// recollect returns what a model should have in mind with a message: the notes that fit it and that history
// does not show yet, and what schedules have sent to the chat meanwhile. The caller calls
// noteShown once that is stored.
func (t *turn) recollect(ctx context.Context, message string) (_ string, noteShown func() error, _ error) {
	history, budget := t.conversation.Messages, min(t.model.ContextWindow()*cautiousBytesPerToken/16, maxRecollectedBytes)
	notes, err := t.effects.FittingNotes(ctx, message, recollectedNotes)
	if err != nil {
		return "", nil, err
	}
	var lines []string
	for _, note := range notes {
		line := memory.Line(note)
		// A note that is too long comes as a pointer: a part of it could not be found again to be erased.
		if len(line) > budget/2 {
			line = fmt.Sprintf("#%d is long and may be relevant: memory_recall gives it.\n", note.ID)
		}
		if !slices.ContainsFunc(history, func(m store.Message) bool { return strings.Contains(m.Recalled, line) }) {
			lines = append(lines, line)
		}
	}
	since := time.Now().Add(-24 * time.Hour)
	if len(history) > 0 && history[len(history)-1].Time.Before(since) {
		since = history[len(history)-1].Time
	}
	runs, err := t.effects.SentToChat(since, recollectedRuns)
	for _, run := range runs {
		lines = append(lines, fmt.Sprintf("Schedule %d, a %s, sent this to the chat at %s: %.1500s\n", run.Job, run.Kind, run.Started.In(t.machine.Zone).Format("Mon 15:04"), run.Output))
	}
	noteShown = func() error { return t.effects.NoteShown(runs) }
	text := ""
	for _, line := range lines {
		if len(text)+len(line) <= budget {
			text += line
		}
	}
	if text == "" {
		return "", noteShown, err
	}
	return memory.Heading + t.machine.Redactor.Redact(text) + "[The message follows.]", noteShown, err
}
