package channel

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/inbox"
	"baihu/internal/safetext"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// Command is something that baihu answers without the model.
type Command struct {
	Name, Help string
	listedOnly bool
	// mostWords is how many may follow the name. A message with more is for the model.
	mostWords int
}

// Commands lists them all.
func Commands() []Command {
	return []Command{
		{"stop", "Stop what I am doing, and drop what is waiting", false, 0},
		{"new", "Start a new conversation", false, 0},
		{"status", "Show the model, the level and what is under way", true, 0},
		{"cost", "Show what this conversation and today have cost", true, 0},
		{"diff", "Show this conversation's last change to files, mail or a calendar", true, 0},
		{"undo", "Take that change back", true, 1},
		{"model", "Show this chat's model, or name another", true, 2},
		{"jobs", "List what runs in the background", true, 2},
		{"help", "List the commands", false, 0},
	}
}

// IsCommand reports whether text is a command and nothing more.
func IsCommand(text string) bool { return commandIn(Message{Text: text}) != nil }

// commandIn returns the name and the words of the command that is all of a message, or nil. Slack keeps the
// slash for itself, so "!" does as well.
func commandIn(m Message) []string {
	if m.Forwarded || len(m.Attachments) > 0 || len(m.Text) < 2 || m.Text[0] != '/' && m.Text[0] != '!' {
		return nil
	}
	words := strings.Fields(m.Text)
	if words[0] = strings.ToLower(words[0][1:]); words[0] == "start" { // Telegram sends it when a chat is first opened.
		words[0] = "help"
	}
	if slices.ContainsFunc(Commands(), func(c Command) bool { return c.Name == words[0] && len(words)-1 <= c.mostWords }) {
		return words
	}
	return nil
}

func (b *bot) obey(command []string, a arrival, generation int) (answer string, _ error) {
	name, words := command[0], command[1:]
	allowed := slices.DeleteFunc(Commands(), func(c Command) bool { return c.listedOnly && a.Guest })
	if !slices.ContainsFunc(allowed, func(c Command) bool { return c.Name == name }) {
		return "That command is for the owner.", nil
	}
	switch line := b.line(a); name {
	case "stop":
		return b.stop(a, generation)
	case "new":
		if a.Guest { // Or each /new would give a guest one more turn to run at once.
			b.Inbox.Stop(a.Conversation, 0)
		}
		return "This is a new conversation.", b.Store.SetMark(b.generationKey(line), strconv.Itoa(generation+1))
	case "status":
		return b.status(a, generation)
	case "cost":
		return b.cost(a.Conversation)
	case "diff":
		return b.aside(a, b.diff)
	case "undo":
		return b.undo(a, strings.Join(words, ""))
	case "model":
		return b.chooseModel(a, strings.Join(words, " "))
	case "jobs":
		return b.jobs(a, words)
	}
	answer = "Write to me as you would to a person. These are my commands:\n"
	for _, c := range allowed {
		answer += "\n- " + b.CommandSign + c.Name + ": " + c.Help
	}
	return answer, nil
}

func (b *bot) stop(a arrival, generation int) (string, error) {
	line := b.line(a)
	dropped, err := b.dropArrivals(line)
	turns := 0
	// A turn from before a /new may still be running.
	for earlier := range generation + 1 {
		turns += b.Inbox.Stop(conversationName(line, earlier), 0)
	}
	away, awayErr := b.stopAway(a)
	switch err = errors.Join(err, awayErr); {
	case turns > 0:
		return "", err // The turn says so itself.
	case dropped, away:
		return "Stopped.", err
	}
	return "Nothing is running.", err
}

// unfinished counts a conversation's turns that are running or waiting.
func (b *bot) unfinished(conversation string) (int, error) {
	turns, err := b.Inbox.LatestTurns(conversation)
	return len(slices.DeleteFunc(turns, func(t inbox.Turn) bool { return t.State == inbox.Done })), err
}

func (b *bot) status(a arrival, generation int) (string, error) {
	running, waiting := 0, 0
	for earlier := range generation + 1 {
		turns, err := b.unfinished(conversationName(b.line(a), earlier))
		if err != nil {
			return "", err
		} else if turns > 0 {
			running, waiting = running+1, waiting+turns-1
		}
	}
	_, away, err := b.workingAway(a)
	if err != nil {
		return "", err
	}
	doing := "nothing"
	switch {
	case running > 1:
		doing = fmt.Sprintf("%d messages, with %d waiting", running, waiting)
	case running == 1:
		doing = fmt.Sprintf("one message, with %d waiting", waiting)
	case len(away) > 0:
		doing = "no message"
	}
	if len(away) > 0 {
		doing += ", and in the background:\n" + schedule.Quoted(safetext.Strip(strings.Join(describeAway(away), "\n")))
	}
	cfg := b.Config()
	text := fmt.Sprintf("Model: `%s`\nLevel: %s\nConversation: `%s`\nWorking on: %s",
		b.modelName(a), cfg.Autonomy.Level, a.Conversation, doing)
	if !b.FileInForce() {
		text += "\nThe last edit of `config.toml` has a fault, which `baihu status` names."
	}
	undelivered, err := b.Store.Undelivered(b.Name)
	if undelivered = slices.DeleteFunc(undelivered, func(d store.Delivery) bool { return d.To.Chat != a.Chat }); len(undelivered) > 0 {
		text += fmt.Sprintf("\nUndelivered here: %d (%s)", len(undelivered), undelivered[len(undelivered)-1].Error)
	}
	return text, err
}

func (b *bot) cost(conversation string) (string, error) {
	here, err := b.Store.SpentIn(conversation)
	if err != nil {
		return "", err
	}
	today, err := b.Store.SpentOn(time.Now())
	return fmt.Sprintf("This conversation: %s\nToday: %s\nDaily cap: $%.2f", here, today, float64(b.Config().Autonomy.MaxCostPerDayCents)/100), err
}
