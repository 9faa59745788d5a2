//go:build unix

package terminal

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// A person sits at the far end of a real pseudo-terminal.
type person struct {
	t         *testing.T
	keys, tty *os.File
	input     *Input

	mu   sync.Mutex
	seen string
}

func sitDown(t *testing.T, termName string) *person {
	t.Setenv("TERM", termName)
	t.Setenv("NO_COLOR", "")
	keys, tty, err := pty.Open()
	if err != nil {
		t.Skipf("needs a pseudo-terminal: %v", err)
	}
	t.Cleanup(func() { tty.Close(); keys.Close() })
	_ = pty.Setsize(keys, &pty.Winsize{Rows: 10, Cols: 40})
	p := &person{t: t, keys: keys, tty: tty, input: NewInput(tty, tty)}
	go func() { _, _ = io.Copy(p, keys) }()
	return p
}

func (p *person) Write(shown []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen += string(shown)
	return len(shown), nil
}

// sees waits for text, and returns what was shown since the last call.
func (p *person) sees(text string) string {
	p.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		p.mu.Lock()
		before, after, found := strings.Cut(p.seen, text)
		if found {
			p.seen = after
		}
		p.mu.Unlock()
		if found {
			return before
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("no %q in %q", text, before)
		}
	}
}

func (p *person) types(keys string) { _, _ = p.keys.WriteString(keys) }

// answers opens a prompt and, once cue shows, runs act. It checks that the terminal is restored.
func answers[T any](p *person, prompt func(context.Context) (T, error), cue string, act func(cancel func())) (T, error) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 20*time.Second)
	defer cancel()
	before, _ := term.GetState(int(p.tty.Fd()))
	var answer T
	var err error
	var open sync.WaitGroup
	open.Go(func() { answer, err = prompt(ctx) })
	p.sees(cue)
	act(cancel)
	open.Wait()
	if after, _ := term.GetState(int(p.tty.Fd())); !reflect.DeepEqual(before, after) {
		p.t.Error("the terminal was not restored")
	}
	return answer, err
}

// typing sends each piece once the editor has drawn the one before.
func (p *person) typing(pieces ...string) func(func()) {
	return func(func()) {
		for i, piece := range pieces {
			if i > 0 {
				p.sees("\x1b[J")
			}
			p.types(piece)
		}
	}
}

func (p *person) message(history *History) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return p.input.ReadMessage(ctx, "> ", history) }
}

func (p *person) approval(offered ...Choice) func(context.Context) (Choice, error) {
	return func(ctx context.Context) (Choice, error) {
		return p.input.Choose(ctx, "Run?", []string{"ls\r\x1b[2Krm"}, offered...)
	}
}

func TestEditing(t *testing.T) {
	for want, pieces := range map[string][]string{
		"Y白X虎":          {"白虎\x1b[DX\x01Y\r"},
		"a":             {"ae\u0301👨\u200d👩\u200d👧\x7f\x7f\r"},
		"one three":     {"one two\x17three\r"},
		"b":             {"gone\x03ab\x1b[H\x04\r"},
		"1\n2\n3":       {`1\`, "\r", "2\x1b\r3\r"},
		"abX\ncd":       {"ab\x1b\rcd\x1b[AX\r"},
		"p\nq\n\tr\n!":  {pasteStart + "p\rq\r\n\t\x1b[31mr\r" + pasteEnd, "!\r"},
		"raw\npaste\n!": {"raw\rpaste\r", "!\r"},
		"keys":          {"\x1b[15~\x1bxke\x00ys\n"},
	} {
		p := sitDown(t, "xterm")
		if got, err := answers(p, p.message(nil), "> ", p.typing(pieces...)); got != want || err != nil {
			t.Errorf("%q gave %q, %v", pieces, got, err)
		}
	}
}

func TestLargePaste(t *testing.T) {
	p := sitDown(t, "xterm")
	text := strings.Repeat("a line of a log\n", 1<<14)
	if got, err := answers(p, p.message(nil), "> ", p.typing(pasteStart+text+pasteEnd+"\r")); got != text {
		t.Errorf("got %d of %d bytes, %v", len(got), len(text), err)
	}
}

func TestHistoryIsRecalledInTheNextRun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	for _, c := range [][2]string{{"one\r", "one"}, {"two\r", "two"}, {"\x1b[A\x1b[A\r", "one"}, {"draft\x1b[A\x1b[B\r", "draft"}} {
		p := sitDown(t, "xterm")
		if got, _ := answers(p, p.message(NewHistory(path, hideKey)), "> ", p.typing(c[0])); got != c[1] {
			t.Errorf("%q gave %q", c[0], got)
		}
	}
}

func TestWaysOutOfAPrompt(t *testing.T) {
	p := sitDown(t, "xterm")
	if _, err := answers(p, p.message(nil), "> ", p.typing("\x04")); !errors.Is(err, io.EOF) {
		t.Errorf("Ctrl-D: %v", err)
	}
	if got, err := answers(p, p.approval(Once), "[N]o: ", p.typing("y\x03")); got != No || !errors.Is(err, ErrInterrupted) {
		t.Errorf("Ctrl-C: %v, %v", got, err)
	}
	if got, err := answers(p, p.approval(Once), "Run?", func(cancel func()) { cancel() }); got != No || !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v, %v", got, err)
	}
	if got, _ := answers(p, p.message(nil), "> ", p.typing("not stolen\r")); got != "not stolen" {
		t.Errorf("after cancelling: %q", got)
	}
	p = sitDown(t, "xterm")
	_, err := answers(p, p.message(nil), "> ", func(func()) { _ = syscall.Kill(os.Getpid(), syscall.SIGTERM) })
	if err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("SIGTERM: %v", err)
	}
}

func TestChoose(t *testing.T) {
	for _, termName := range []string{"xterm", "dumb"} {
		for keys, want := range map[string]Choice{"\r": No, "n\r": No, "o\r": Once, "Yes\r": Once, "a\r": Always} {
			p := sitDown(t, termName)
			if got, err := answers(p, p.approval(Once, Always), "[o]nce, [a]lways, [N]o: ", p.typing(keys)); got != want || err != nil {
				t.Errorf("%s: %q gave %v, %v", termName, keys, got, err)
			}
		}
	}
}

func TestA4OnlyAnOfferedAnswerToTheShownActionCounts(t *testing.T) {
	p := sitDown(t, "dumb")
	got, _ := answers(p, p.approval(Once), `ls‹\r›‹\x1b›[2Krm`, func(func()) {
		for _, keys := range []string{"a\r", "\r"} {
			p.sees("[o]nce, [N]o: ")
			p.types(keys)
		}
	})
	if got != No {
		t.Errorf("got %v", got)
	}
}

func TestA4TypeAheadNeverApproves(t *testing.T) {
	for _, termName := range []string{"xterm", "dumb"} {
		for _, early := range []string{"y\r", "y"} {
			p := sitDown(t, termName)
			p.types(early)
			p.sees("y")
			if got, err := answers(p, p.approval(Once), "[N]o: ", p.typing("\r")); got != No || err != nil {
				t.Errorf("%s, %q: %v, %v", termName, early, got, err)
			}
		}
	}
}

func TestA4PasteNeverApproves(t *testing.T) {
	for _, paste := range []string{pasteStart + "y\r" + pasteEnd, "y\rmore\r"} {
		p := sitDown(t, "xterm")
		if got, err := answers(p, p.approval(Once), "[N]o: ", p.typing(paste, ctrlC)); got != No || !errors.Is(err, ErrInterrupted) {
			t.Errorf("%q: %v, %v", paste, got, err)
		}
	}
}

func TestS6HiddenAnswerIsNotShown(t *testing.T) {
	for _, termName := range []string{"xterm", "dumb"} {
		p := sitDown(t, termName)
		key, err := answers(p, func(ctx context.Context) (string, error) {
			key, err := p.input.AskHidden(ctx, "Key: ")
			return key.Reveal(), err
		}, "Key: ", p.typing("sk-x\x7f"+pasteStart+"123\r"+pasteEnd+"\r"))
		NewOutput(p.tty).Line("done")
		if shown := p.sees("done"); key != "sk-123" || strings.Contains(shown, "sk") {
			t.Errorf("%s: got %q, %v; showed %q", termName, key, err, shown)
		}
	}
}

func TestPipedInput(t *testing.T) {
	r, w, _ := os.Pipe()
	defer r.Close()
	p := sitDown(t, "xterm")
	in := NewInput(r, p.tty)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := in.Ask(ctx, "?"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("silent pipe: %v", err)
	}
	_, _ = w.WriteString("y\r\nlast")
	w.Close()
	if got, err := in.Choose(t.Context(), "Run?", []string{"ls"}, Once); got != No || !errors.Is(err, ErrNoTerminal) {
		t.Errorf("a pipe approved: %v, %v", got, err)
	}
	for _, want := range []string{"y", "last", ""} {
		if got, err := in.ReadMessage(t.Context(), "> ", nil); got != want || (want == "") != errors.Is(err, io.EOF) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestStylesNeedAWillingTerminal(t *testing.T) {
	for _, c := range []struct {
		termName, noColor string
		styled            bool
	}{{"xterm", "", true}, {"xterm", "1", false}, {"dumb", "", false}} {
		p := sitDown(t, c.termName)
		t.Setenv("NO_COLOR", c.noColor)
		NewOutput(p.tty).Status("shell", strings.Repeat("白", 50))
		if shown := p.sees("…"); strings.Contains(shown, "\x1b") != c.styled || strings.Count(shown, "白") != 15 {
			t.Errorf("%+v: %q", c, shown)
		}
	}
}

func TestLayoutWrapsWideCharacters(t *testing.T) {
	got := layOut("> 白虎白\nab\tc", len("> 白虎"), 7)
	want := layout{rows: []string{"> 白虎 " + wrap, "白\r\n", "ab    c" + wrap, ""}, row: 1}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}
