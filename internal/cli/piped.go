package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"baihu/internal/hint"
)

// maxPipedBytes is more than any model takes.
const maxPipedBytes = 16 << 20

// readPiped returns standard input as text, unless it is a terminal.
func (s *session) readPiped() (string, error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return "", nil
	}
	waiting := time.AfterFunc(3*time.Second, func() { s.notify("waiting for the end of the piped input (use </dev/null if there is none)") })
	defer waiting.Stop()
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(os.Stdin, decoder), maxPipedBytes+1))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return "", notUTF8(fmt.Sprintf("line %d of the piped input", bytes.Count(text, []byte("\n"))+1))
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the piped input: %w", err)
	}
	if len(text) > maxPipedBytes {
		return "", hint.With(fmt.Errorf("the piped input is larger than %d MiB", maxPipedBytes>>20), "put it in a file in the workspace, where it can be read in pages")
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return "", hint.With(errors.New("the piped input holds NUL bytes, so it is binary, or UTF-16 without a byte-order mark"),
			"convert it first, as with: iconv -f UTF-16LE -t UTF-8")
	}
	return string(text), nil
}

func notUTF8(what string) error {
	return hint.With(fmt.Errorf("%s is not UTF-8", what), "convert it from its encoding first, as with: iconv -f LATIN1 -t UTF-8")
}
