package channel

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"baihu/internal/checkpoint"
	"baihu/internal/effect"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// aside answers a command that has to wait for the workspace, which must not hold up a /stop.
func (b *bot) aside(a arrival, answer func(*effect.Turn, arrival) (string, error)) (string, error) {
	b.tasks.Go(func() {
		turn, release := b.Turn(b.origin(a))
		defer release()
		text, err := answer(turn, a)
		switch _, refused := errors.AsType[policy.Refusal](err); {
		case refused:
			text = "That command is for the owner, in a direct chat."
		case errors.Is(err, effect.ErrOnlyAccounts):
			text = "There is no such change to your mail or calendar in this conversation. Changes to files are for the owner to take back."
		case errors.Is(err, checkpoint.ErrNoChange):
			text = "There is no such change in this conversation."
		case err != nil:
			text = "That did not work:\n" + schedule.Quoted(safetext.Strip(err.Error()))
		}
		if err := b.say(a.Chat, text); err != nil {
			b.Log.Error("a command could not be answered", "error", err)
		}
	})
	return "", nil
}

// longestDiff is what a chat shows. A longer one comes as a file.
const longestDiff = 3000

func (b *bot) diff(turn *effect.Turn, a arrival) (string, error) {
	change, diffs, err := turn.Diff(b.ctx, checkpoint.Which{Conversation: a.Conversation})
	if err != nil {
		return "", err
	}
	var whole strings.Builder
	paths := make([]string, len(diffs))
	for i, diff := range diffs {
		paths[i] = diff.Path
		fmt.Fprintf(&whole, "%s\n%s", safetext.Escape(diff.Path+": "+diff.Summary), safetext.Strip(diff.Patch))
	}
	heading := "The changes of " + checkpoint.Describe(change) + ":\n"
	if whole.Len() <= longestDiff {
		return schedule.Quoted(heading + strings.TrimSuffix(whole.String(), "\n")), nil
	}
	// The reply that follows wakes the outbox.
	err = b.Store.PostFile(&store.Delivery{To: b.address(a.Chat), Content: store.Content{FileName: "changes.diff.txt"}}, []byte(b.Redact(whole.String())))
	return schedule.Quoted(heading + checkpoint.Some(paths)), err
}

// undo does not ask first, since it can be taken back.
func (b *bot) undo(a arrival, word string) (string, error) {
	// A phone makes a dash of two hyphens.
	word = strings.ToLower(strings.TrimLeft(word, "-–—"))
	onConflict, known := map[string]checkpoint.OnConflict{"": checkpoint.Stop, "redo": checkpoint.Stop, "keep": checkpoint.Keep, "force": checkpoint.Overwrite}[word]
	command := b.CommandSign + "undo"
	ways := fmt.Sprintf("`%[1]s keep` undoes only the files that have not changed since, and `%[1]s force` overwrites those that have.", command)
	if !known {
		return fmt.Sprintf("`%[1]s` takes the last change back, and `%[1]s redo` the last undo. ", command) + ways, nil
	}
	return b.aside(a, func(turn *effect.Turn, a arrival) (string, error) {
		// A stop of baihu must not leave the workspace half restored.
		report, err := turn.Undo(context.WithoutCancel(b.ctx), checkpoint.Request{Which: checkpoint.Which{Conversation: a.Conversation, Redo: word == "redo"}, OnConflict: onConflict})
		if _, conflict := errors.AsType[checkpoint.ConflictError](err); conflict {
			return schedule.Quoted(safetext.Strip(err.Error())) + "\n" + ways, nil
		} else if word == "redo" {
			return schedule.Quoted(report.String()), err
		}
		return schedule.Quoted(report.String()) + "\n`" + command + " redo` brings it back.", err
	})
}
