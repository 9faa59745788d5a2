package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"baihu/internal/agent"
	"baihu/internal/checkpoint"
	"baihu/internal/config"
	"baihu/internal/llm/provider"
	"baihu/internal/policy"
	"baihu/internal/terminal"
)

const chatHelp = `/new [NAME]               start another conversation, or resume one by name
/model [[PROVIDER] MODEL] show the model, or change it for this run
/cost                     what this conversation and today have cost
/diff                     what this conversation's last turn that changed files did
/undo [--redo]            take that turn back; also --keep or --force
/exit                     leave, as Ctrl-D does
Type during a turn to steer it. Esc or Ctrl-C stops it. Alt-Enter, or \ then Enter, starts a new line.`

// chat is a conversation at the terminal.
type chat struct {
	*session
	model        *provider.Chain
	conversation string
	used         bool
}

func (s *session) chat(ctx context.Context, conversation string) error {
	if err := s.offerUsualActions(ctx); err != nil {
		return err
	}
	model, err := s.openModel(ctx)
	if err != nil {
		return err
	}
	ctx, release := stoppable(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	c := &chat{session: s, model: model}
	s.notify(fmt.Sprintf("baihu %s · %s · %s · /help", version(), c.modelName(), s.config.Autonomy.Level))
	s.notify("workspace " + s.app.Workspace.Paths.Workspace + " (--workspace DIR for another)")
	if err := c.open(conversation); err != nil {
		return err
	}
	defer c.sayHowToResume()
	if err := s.app.Tidy(ctx, time.Now()); err != nil {
		s.warn("old state could not be cleared away: " + err.Error())
	}
	defer s.tellOfJobsThatEnd()
	_ = os.MkdirAll(filepath.Dir(historyPath(s.config.Home)), 0o700) // Without it there is just no history.
	history := terminal.NewHistory(historyPath(s.config.Home), s.redactor.Redact)
	for {
		line, err := s.input.ReadMessage(ctx, "> ", history)
		if err == nil {
			if err = c.handle(ctx, line); err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
				s.report(err)
				continue
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func historyPath(home string) string { return filepath.Join(home, policy.StateFolder, "history") }

// handle returns io.EOF to leave.
func (c *chat) handle(ctx context.Context, line string) error {
	words := strings.Fields(line)
	if len(words) == 0 {
		return nil
	}
	// A path such as /api/users starts a message, not a command.
	name, isCommand := strings.CutPrefix(words[0], "/")
	if !isCommand || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz") != "" {
		c.say(ctx, line)
		return nil
	}
	switch name {
	case "help":
		c.out.Line("%s", chatHelp)
	case "new":
		c.sayHowToResume()
		if len(words) == 1 {
			return c.open(newConversationName())
		}
		return c.resume(ctx, strings.Join(words[1:], " "))
	case "model":
		return c.changeModel(ctx, words[1:])
	case "diff":
		return c.showDiff(ctx, checkpoint.Which{Conversation: c.conversation}, false)
	case "undo":
		return c.undoInChat(ctx, c.conversation, words[1:])
	case "cost":
		return c.showCost()
	case "exit", "quit":
		return io.EOF
	default:
		if len(words) > 1 {
			c.say(ctx, line)
			return nil
		}
		return fmt.Errorf("there is no command /%s; /help lists them", name)
	}
	return nil
}

// say goes on with what was typed too late for the turn. After a stop, that goes back into the prompt.
func (c *chat) say(ctx context.Context, text string) {
	for text != "" {
		left, err := c.runTurn(ctx, text)
		if text = strings.Join(left, "\n"); errors.Is(err, errStopped) {
			c.notify("\nStopped.")
			c.input.SetDraft(text)
			text = ""
		} else if err != nil {
			c.report(err)
		}
		c.progress.Line("")
	}
}

func (c *chat) runTurn(ctx context.Context, text string) (left []string, _ error) {
	ctx, release := stoppable(ctx, os.Interrupt)
	defer release()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	keys := turnKeys{newTypedMeanwhile(), c.newTurnView(true), stop}
	stopListening := c.input.Listen(keys)
	_, err := c.send(ctx, c.model, agent.Input{Conversation: c.conversation, Typed: text, Steering: keys.typed}, keys.view)
	stopListening()
	c.used = true
	return keys.typed.left(), errors.Join(err, keys.view.finish())
}

// resume opens a conversation in its own workspace.
func (c *chat) resume(ctx context.Context, name string) error {
	options, err := c.optionsFor(name)
	if err != nil {
		return err
	}
	if options.Workspace != c.options.Workspace && options.Workspace != c.config.WorkspaceDir {
		if err := c.reopen(ctx, options); err != nil {
			return err
		}
		c.notify("workspace " + c.app.Workspace.Paths.Workspace)
	}
	return c.open(name)
}

func (c *chat) open(name string) error {
	stored, err := c.store.Conversation(name)
	if err != nil {
		return err
	}
	if count := len(stored.Messages); count > 0 {
		c.notify(fmt.Sprintf("resuming %q, which ended: %.300s", name, stored.Messages[count-1].Text))
	} else if c.conversation != "" {
		c.notify("new conversation")
	}
	c.conversation, c.used = name, false
	return nil
}

func (c *chat) sayHowToResume() {
	if c.used {
		command := []string{"baihu", "--conversation", c.conversation}
		if c.workspaceGiven {
			command = append(command, "--workspace", c.config.WorkspaceDir)
		}
		c.notify("resume with: " + policy.Quote(command))
	}
}

func (c *chat) modelName() string { return c.model.Primary().Provider + " " + c.model.Primary().Name }

func (c *chat) changeModel(ctx context.Context, args []string) error {
	if len(args) > 2 {
		return errors.New("use /model, /model MODEL or /model PROVIDER MODEL")
	}
	if len(args) > 0 {
		options := c.options
		if options.Model = args[len(args)-1]; len(args) == 2 {
			options.Provider = args[0]
		}
		if err := c.reopen(ctx, options); err != nil {
			return err
		}
	}
	c.out.Line("%s", c.modelName())
	return nil
}

// reopen keeps the app and the model until those of the new options have proved usable.
func (c *chat) reopen(ctx context.Context, options config.Options) error {
	before, kept, cfg := c.options, c.app, c.config
	c.options, c.app, c.config = options, nil, nil
	model, err := c.openModel(ctx)
	if err != nil {
		c.forgetConfig()
		c.options, c.app, c.config = before, kept, cfg
		kept.TakeOver()
		return err
	}
	kept.Close()
	c.model = model
	return nil
}

func (c *chat) showCost() error {
	here, err := c.store.SpentIn(c.conversation)
	if err != nil {
		return err
	}
	today, err := c.store.SpentOn(time.Now())
	if err != nil {
		return err
	}
	c.out.Line("this conversation: %s\ntoday: %s; the cap is $%.2f", here, today, float64(c.config.Autonomy.MaxCostPerDayCents)/100)
	return nil
}
