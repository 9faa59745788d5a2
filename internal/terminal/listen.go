package terminal

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
)

// A Listener hears what is typed while a turn is printing.
type Listener interface {
	// Escape is called when Esc is pressed.
	Escape()
	// Hold keeps the screen still while a line is typed.
	Hold() (resume func())
	Line(string)
}

var errEscaped = errors.New("escape was pressed")

// Listen opens a prompt as soon as a message is begun, until stop is called. Half a line is kept for the next
// prompt, and so are commands and other keys. Questions can be shown meanwhile.
func (in *Input) Listen(listener Listener) (stop func()) {
	if !in.canEdit() {
		return func() {}
	}
	restore, err := passKeys(in.keys.file)
	if err != nil {
		return func() {}
	}
	in.listener = listener
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for err := error(nil); err == nil && ctx.Err() == nil; {
			select {
			case in.turn <- struct{}{}:
				err = in.listenOnce(ctx, listener)
				<-in.turn
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); watching.Wait(); restore(); in.listener = nil }
}

func (in *Input) listenOnce(ctx context.Context, listener Listener) error {
	escaped, err := in.keys.takeEscape()
	if !escaped && err == nil && startsMessage(in.keys.unread) {
		resume := listener.Hold()
		e := &editor{prompt: "> ", chat: true, burstIsPaste: true, passing: true}
		e.replace(in.draft)
		var line string
		if line, err = in.edit(ctx, e); err != nil {
			in.draft = string(e.text)
		} else if in.draft = ""; strings.TrimSpace(line) != "" {
			listener.Line(line)
		}
		resume()
		escaped = errors.Is(err, errEscaped)
	}
	if escaped {
		listener.Escape()
		return nil
	}
	return err
}

func startsMessage(keys []byte) bool {
	return bytes.HasPrefix(keys, []byte(pasteStart)) || len(keys) > 0 && keys[0] > ' ' && keys[0] != '/' && keys[0] != '\x7f'
}

// AwaitLine returns once no line is being typed.
func (in *Input) AwaitLine(ctx context.Context) {
	_, _ = in.prompt(ctx, func(context.Context) (string, error) { return "", nil })
}

// SetDraft puts text before what the next prompt for a message starts with.
func (in *Input) SetDraft(text string) {
	in.draft = strings.Trim(text+"\n"+in.draft, "\n")
}

// takeEscape waits a moment for an Esc that starts no sequence.
func (k *keyboard) takeEscape() (bool, error) {
	// Short, since the end of every turn waits for it.
	got, err := k.fillWithin(keyInterval / 5)
	if !got || k.unread[len(k.unread)-1] != '\x1b' {
		return false, err
	}
	if more, err := k.fillWithin(keyInterval); more || err != nil {
		return false, err
	}
	k.unread = k.unread[:len(k.unread)-1]
	return true, nil
}
