package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"baihu/internal/safetext"
	"baihu/internal/secret"
)

var (
	// ErrInterrupted says that Ctrl-C was pressed at a question, or Esc at an approval.
	ErrInterrupted = errors.New("interrupted")
	// ErrNoTerminal says that an approval was needed and nobody could be asked.
	ErrNoTerminal     = errors.New("there is no terminal to ask on")
	errMessageInstead = errors.New("a message was typed instead of an answer")
)

// An Input asks for text. It is safe for concurrent use: prompts take turns.
type Input struct {
	keys     keyboard
	terminal bool
	screen   *Output
	turn     chan struct{}
	restore  func()   // leaves raw mode
	draft    string   // begun during a turn
	listener Listener // of the turn that is running, if it takes messages
}

// NewInput returns an Input that reads from in and shows its prompts on out, usually stderr.
func NewInput(in *os.File, out io.Writer) *Input {
	return &Input{keys: keyboard{file: in}, terminal: isTerminal(in), screen: NewOutput(out), turn: make(chan struct{}, 1)}
}

// Interactive reports whether a person can see prompts and answer them. If not, lines are read
// without a prompt, and they are not the owner's typed words.
func (in *Input) Interactive() bool { return in.terminal && in.screen.terminal != nil }

func (in *Input) canEdit() bool { return in.terminal && in.screen.capable }

// ReadMessage reads a chat message, which may be empty or have several lines. The end of input is
// io.EOF. A message typed in the editor is added to history, which may be nil.
func (in *Input) ReadMessage(ctx context.Context, prompt string, history *History) (string, error) {
	e := &editor{prompt: safetext.Strip(prompt), chat: true, burstIsPaste: true}
	if !in.canEdit() {
		history = nil
	}
	return in.prompt(ctx, func(ctx context.Context) (string, error) {
		e.earlier = history.entries()
		e.replace(in.draft)
		in.draft = ""
		message, err := in.read(ctx, e)
		if err := history.add(message); err != nil {
			in.screen.Notice("the input history cannot be saved: %v", err)
		}
		return message, err
	})
}

// Ask shows question, such as "Provider: ", and returns the answer without surrounding space.
func (in *Input) Ask(ctx context.Context, question string) (string, error) {
	return in.ask(ctx, &editor{prompt: safetext.Strip(question)})
}

// AskHidden is [Input.Ask] for a credential: what is typed is not shown.
func (in *Input) AskHidden(ctx context.Context, question string) (secret.Value, error) {
	answer, err := in.ask(ctx, &editor{prompt: safetext.Strip(question), hidden: true})
	return secret.New(answer), err
}

func (in *Input) ask(ctx context.Context, e *editor) (string, error) {
	answer, err := in.prompt(ctx, func(ctx context.Context) (string, error) { return in.read(ctx, e) })
	return strings.TrimSpace(answer), err
}

// A Choice is an answer to an approval. The zero value is No.
type Choice int

// The answers. Each is typed as its word or first letter, and "yes" means Once.
const (
	No Choice = iota
	Once
	Always
	Bash
	Conversation
)

func (c Choice) String() string {
	return [...]string{No: "no", Once: "once", Always: "always", Bash: "bash", Conversation: "conversation"}[c]
}

// Choose asks for an approval. It shows question, then each action in full through [safetext.Escape],
// and takes one of offered or No, which is the default and comes with every error. What was typed
// before the prompt appeared is discarded, and a sentence goes to the [Listener]. Piped input never approves: that is [ErrNoTerminal].
func (in *Input) Choose(ctx context.Context, question string, actions []string, offered ...Choice) (Choice, error) {
	if !in.Interactive() {
		return No, ErrNoTerminal
	}
	var menu string
	for _, choice := range offered {
		if choice != No {
			menu += "[" + choice.String()[:1] + "]" + choice.String()[1:] + ", "
		}
	}
	choice := No
	_, err := in.prompt(ctx, func(ctx context.Context) (string, error) {
		for heading := in.describe(question, actions); ; heading = "" {
			if err := in.discardTypeAhead(ctx); err != nil {
				return "", err
			}
			in.screen.write(heading)
			answer, err := in.read(ctx, &editor{prompt: menu + "[N]o: ", choosing: true, burstIsPaste: true})
			if err != nil {
				return "", err
			}
			if typed, ok := parseChoice(answer); ok && (typed == No || slices.Contains(offered, typed)) {
				choice = typed
				return "", nil
			}
			if in.listener != nil && !strings.HasPrefix(answer, "/") && len(strings.Fields(answer)) > 1 { // One word is rather a slip.
				in.listener.Line(answer)
				return "", errMessageInstead
			}
		}
	})
	return choice, err
}

func (in *Input) describe(question string, actions []string) string {
	text, rows := in.screen.paint(bold+yellow, safetext.Escape(question))+"\n", 0
	width, height := in.screen.size()
	for _, action := range actions {
		// The bar keeps a line of an action from passing for another action, or for baihu's own words.
		for i, line := range strings.Split(action, "\n") {
			if line = safetext.Escape(line); i > 0 {
				line = "│ " + line
			}
			text, rows = text+"  "+in.screen.paint(bold, line)+"\n", rows+1+uniseg.StringWidth(line)/width
		}
	}
	// Padding could push the harmful part out of sight.
	if rows > max(height-4, 1) {
		text += in.screen.paint(yellow, "This is longer than the screen: scroll up to read all of it.") + "\n"
	}
	return text
}

func parseChoice(answer string) (Choice, bool) {
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "", "n", "no":
		return No, true
	case "o", "once", "y", "yes":
		return Once, true
	case "c", "conversation":
		return Conversation, true
	case "a", "always":
		return Always, true
	case "b", "bash":
		return Bash, true
	}
	return No, false
}

// discardTypeAhead needs raw mode, in which half a line can be read too.
func (in *Input) discardTypeAhead(ctx context.Context) error {
	if err := in.enterRaw(); err != nil {
		return err
	}
	defer in.restore()
	return in.keys.discard(ctx)
}

// prompt runs one dialogue. A signal that would end the process in raw mode ends the dialogue.
func (in *Input) prompt(ctx context.Context, dialogue func(context.Context) (string, error)) (string, error) {
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if in.terminal {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
		defer stop()
	}
	return dialogue(ctx)
}

func (in *Input) read(ctx context.Context, e *editor) (string, error) {
	if in.canEdit() || in.terminal && e.hidden {
		return in.edit(ctx, e)
	}
	if in.Interactive() {
		in.screen.write(e.prompt)
	}
	line, err := in.keys.until(ctx, "\n")
	if errors.Is(err, io.EOF) && len(in.keys.unread) > 0 {
		line, err = in.keys.take(len(in.keys.unread)), nil
	}
	if err != nil && in.Interactive() {
		in.screen.write("\n")
	}
	return strings.TrimRight(line, "\r\n"), err
}

func (in *Input) enterRaw() error {
	fd := int(in.keys.file.Fd())
	normal, err := term.MakeRaw(fd)
	if err != nil {
		in.restore = func() {}
		return fmt.Errorf("cannot set up the terminal: %w", err)
	}
	in.control("\x1b[?2004h") // bracketed paste
	in.restore = func() {
		in.control("\x1b[?2004l")
		_ = term.Restore(fd, normal)
	}
	return nil
}

func (in *Input) control(sequence string) {
	if in.screen.capable {
		in.screen.write(sequence)
	}
}
