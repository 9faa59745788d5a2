package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"baihu/internal/agent"
	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm/provider"
	"baihu/internal/store"
)

func (s *session) agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "agent", Short: "Send one message, or chat", Args: cobra.NoArgs,
		Long: "Send one message with -m or through a pipe, or chat. The answer goes to stdout, and progress to stderr.",
		Example: "  baihu agent -m 'fix the failing test' --workspace .\n" +
			"  git diff | baihu agent -m 'review this'\n" +
			"  baihu agent --conversation taxes",
	}
	message := command.Flags().StringP("message", "m", "", "the `text` to send")
	conversation := command.Flags().String("conversation", "", "the `name` of a conversation to start or resume")
	resume := command.Flags().BoolP("continue", "c", false, "resume the latest conversation in this folder")
	command.MarkFlagsMutuallyExclusive("continue", "conversation")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		chats := !command.Flags().Changed("message") && s.input.Interactive() && !*asJSON
		s.getReady()
		switch {
		case *resume:
			*conversation, err = s.latestConversation()
		case chats && *conversation == "" && !command.HasParent():
			err = s.offerRepository(command.Context())
		case *conversation == "":
			err = s.followChatIfTyped()
		}
		if err != nil {
			return err
		}
		name := cmp.Or(*conversation, newConversationName())
		if s.workspaceGiven = s.options.Workspace != ""; *conversation != "" {
			if s.options, err = s.optionsFor(name); err != nil {
				return err
			}
			if s.config != nil && s.options.Workspace != "" && s.options.Workspace != s.config.WorkspaceDir {
				s.forgetConfig()
			}
		}
		if chats {
			return s.chat(command.Context(), name)
		}
		return s.answerOnce(command.Context(), agent.Input{Conversation: name, Typed: *message}, *asJSON)
	}
	return command
}

// getReady opens the database, which takes longest, and meanwhile does what else a first turn needs. What fails is
// reported where it is used.
func (s *session) getReady() {
	configured := make(chan struct{})
	go func() {
		_, _ = s.loadConfig()
		close(configured)
		app.PrepareTools()
	}()
	_, s.storeErr = s.openStore()
	<-configured
}

// optionsFor returns the options under which a conversation goes on: in its own workspace, unless --workspace moves it.
func (s *session) optionsFor(conversation string) (config.Options, error) {
	options := s.options
	db, err := s.openStore()
	if err != nil || s.workspaceGiven {
		return options, err
	}
	own, err := db.WorkspaceOf(conversation)
	if err != nil || own == "" {
		return options, err
	}
	if _, missing := os.Stat(own); missing != nil {
		// Only the configured workspace is made when it is missing.
		if cfg, err := s.loadConfig(); err != nil || cfg.WorkspaceDir == own {
			return options, err
		}
		return options, hint.With(fmt.Errorf("the workspace of the conversation %q cannot be opened: %w", conversation, missing),
			"say where it is now with --workspace DIR")
	}
	options.Workspace = own
	return options, nil
}

func newConversationName() string {
	return time.Now().Format("0102-1504-") + strings.ToLower(rand.Text()[:6])
}

// openModel sets baihu up first if there is no model and somebody can be asked.
func (s *session) openModel(ctx context.Context) (*provider.Chain, error) {
	a, err := s.openApp()
	if err != nil {
		return nil, err
	}
	model, err := app.NewModel(ctx, a.Config, a.Dialer, func(warning string) { s.warn(warning) })
	if errors.Is(err, app.ErrNoModel) && s.input.Interactive() {
		if err := s.onboard(ctx, onboarding{}); err != nil {
			return nil, err
		}
		return s.openModel(ctx)
	}
	if err != nil {
		return nil, err
	}
	model.RememberIn(s.store)
	go func() { model.Prepare(); a.HasPrograms() }() // Both are ready by the time the message is stored.
	if _, missing := os.Stat(config.Path(a.Config.Home)); missing != nil {
		err = s.editConfig()
	}
	return model, err
}

// jsonAnswer is what --json prints.
type jsonAnswer struct {
	// Response is only a part of an answer if there is an Error.
	Response     string         `json:"response"`
	Error        string         `json:"error,omitempty"`
	Conversation string         `json:"conversation"`
	Provider     string         `json:"provider"`
	Model        string         `json:"model"`
	Steps        int            `json:"steps"`
	Usage        store.Spending `json:"usage"`
	Notices      []string       `json:"notices,omitempty"`
}

func (s *session) answerOnce(ctx context.Context, in agent.Input, asJSON bool) error {
	view := s.newTurnView(s.out.IsTerminal() && !asJSON)
	answer, err := s.sendOnce(ctx, in, view)
	defer s.tellOfJobsThatEnd()
	var printErr error
	if asJSON {
		result := jsonAnswer{
			Response: answer.Text, Conversation: in.Conversation, Provider: answer.Provider, Model: answer.Model,
			Steps: answer.Steps, Usage: answer.Spending, Notices: answer.Notices,
		}
		if err != nil {
			result.Error = s.redactor.Redact(err.Error())
		}
		printErr = printJSON(result)
	} else {
		printErr = view.finish()
	}
	if printErr != nil {
		printErr = fmt.Errorf("the answer could not be printed: %w", printErr)
	}
	return errors.Join(err, printErr)
}

func (s *session) sendOnce(ctx context.Context, in agent.Input, view *turnView) (agent.Answer, error) {
	model, err := s.openModel(ctx)
	if err != nil {
		return agent.Answer{}, err
	}
	if in.Attached, err = s.readPiped(); err != nil {
		return agent.Answer{}, err
	}
	if strings.TrimSpace(in.Typed) == "" && strings.TrimSpace(in.Attached) == "" {
		return agent.Answer{}, exitError{exitUsage, hint.With(errors.New("there is no message"), "give one with -m or through a pipe, or run baihu in a terminal")}
	}
	ctx, catch, release := stoppableSoon(ctx, anyStop...)
	defer release()
	go catch()
	in.Stored = func(store.Message) { catch() } // Until then a signal leaves nothing to finish.
	return s.send(ctx, model, in, view)
}

func (s *session) send(ctx context.Context, model agent.Model, in agent.Input, view *turnView) (agent.Answer, error) {
	if !utf8.ValidString(in.Typed) {
		return agent.Answer{}, notUTF8("the message")
	}
	if _, err := s.openApp(); err != nil {
		return agent.Answer{}, err
	}
	if in.Steering != nil { // Only a chat has that, and further turns.
		s.app.WorkAhead()
	}
	if s.workspaceGiven {
		if err := s.store.MoveConversation(in.Conversation, s.config.WorkspaceDir); err != nil {
			return agent.Answer{}, err
		}
	}
	ctx, approver, release := s.withApprover(ctx)
	defer release()
	in.Origin, in.Approver, in.Observe, in.Live = app.AtTerminal(), approver, view.show, s.activity
	return s.app.Answer(ctx, model, in)
}
