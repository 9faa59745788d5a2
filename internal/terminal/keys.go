package terminal

import (
	"bytes"
	"context"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"baihu/internal/safetext"
)

const (
	pollInterval = 100 * time.Millisecond // how soon a prompt notices that its context has ended
	keyInterval  = 50 * time.Millisecond  // the most that the bytes of one key lie apart

	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// A keyboard reads only when input is there, so giving up leaves no blocked reader behind.
type keyboard struct {
	file   *os.File
	unread []byte
	buffer [4096]byte
}

func (k *keyboard) fillWithin(wait time.Duration) (bool, error) {
	n, err := readWithin(k.file, k.buffer[:], wait)
	k.unread = append(k.unread, k.buffer[:n]...)
	return n > 0, err
}

func (k *keyboard) fill(ctx context.Context) error {
	for ctx.Err() == nil {
		if got, err := k.fillWithin(pollInterval); got || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// waiting reports whether more input has arrived already.
func (k *keyboard) waiting() bool {
	if len(k.unread) == 0 {
		_, _ = k.fillWithin(0) // The next fill meets the same error.
	}
	return len(k.unread) > 0
}

// discard drops input until there is a pause in it.
func (k *keyboard) discard(ctx context.Context) error {
	for ctx.Err() == nil {
		got, err := k.fillWithin(keyInterval)
		k.unread = nil
		if !got || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (k *keyboard) take(n int) string {
	taken := string(k.unread[:n])
	k.unread = k.unread[n:]
	return taken
}

// until returns the input up to and including end.
func (k *keyboard) until(ctx context.Context, end string) (string, error) {
	for searched := 0; ; {
		if i := bytes.Index(k.unread[searched:], []byte(end)); i >= 0 {
			return k.take(searched + i + len(end)), nil
		}
		before := len(k.unread)
		searched = max(0, before-len(end))
		if err := k.fill(ctx); err != nil {
			return "", err
		}
		// The way out of a paste whose end got lost.
		if end == pasteEnd && string(k.unread[before:]) == ctrlC {
			k.unread = k.unread[before:]
			return "", nil
		}
	}
}

// key returns one character or escape sequence, as the terminal sent it.
func (k *keyboard) key(ctx context.Context) (string, error) {
	if len(k.unread) == 0 {
		if err := k.fill(ctx); err != nil {
			return "", err
		}
	}
	for {
		if n := keyLength(k.unread); n > 0 {
			return k.take(n), nil
		}
		// Only a bare Esc is a key that looks unfinished. Half a paste marker must not be taken for one.
		wait := time.Second
		if string(k.unread) == "\x1b" {
			wait = keyInterval
		}
		if got, err := k.fillWithin(wait); !got {
			return k.take(len(k.unread)), err
		}
	}
}

// keyLength returns the length of the first key in input, or 0 if it is incomplete.
func keyLength(input []byte) int {
	switch {
	case bytes.HasPrefix(input, []byte("\r\n")):
		return 2
	case bytes.HasPrefix(input, []byte("\x1b[")), bytes.HasPrefix(input, []byte("\x1bO")):
		for i := 2; i < len(input); i++ {
			if input[i] < ' ' || input[i] > '~' {
				return i
			}
			if input[i] >= '@' {
				return i + 1
			}
		}
		return 0
	case bytes.HasPrefix(input, []byte("\x1b\x1b")):
		return 1
	}
	alt := len(input) - len(bytes.TrimPrefix(input, []byte("\x1b")))
	if !utf8.FullRune(input[alt:]) {
		return 0
	}
	_, size := utf8.DecodeRune(input[alt:])
	return alt + size
}

// paste returns the text that follows pasteStart.
func (k *keyboard) paste(ctx context.Context) (string, error) {
	text, err := k.until(ctx, pasteEnd)
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSuffix(text, pasteEnd))
	return safetext.Strip(text), err
}
