package store

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"
)

const maxTitleRunes = 80

// AttachedFile starts the line that tells the model of a document, whose path follows it.
const AttachedFile = "[attached file, saved as "

// title names a conversation after its first message, or else after what came with that.
func title(messages []Message) string {
	if len(messages) == 0 {
		return ""
	}
	text := strings.TrimSpace(messages[0].Text)
	text, _, _ = strings.Cut(text[:min(len(text), 5*maxTitleRunes)], "\n"+AttachedFile)
	if rest, isFile := strings.CutPrefix(text, AttachedFile); isFile {
		saved, _, _ := strings.Cut(rest, " ")
		text = path.Base(saved)
	} else if text == "" && len(messages[0].Images) > 0 {
		text = "A picture"
	}
	start := []rune(text)
	return strings.Join(strings.Fields(string(start[:min(len(start), maxTitleRunes)])), " ")
}

// ErrBadTitle says that a conversation cannot be called that.
var ErrBadTitle = errors.New("that cannot be a title")

// Retitle changes what a conversation is called in lists. Its name stays.
func (s *Store) Retitle(name, title string) (found bool, _ error) {
	title = strings.Join(strings.Fields(title), " ")
	if title == "" || !utf8.ValidString(title) || utf8.RuneCountInString(title) > maxTitleRunes {
		return false, fmt.Errorf("%w: it is text of 1 to %d characters", ErrBadTitle, maxTitleRunes)
	}
	err := s.write(func(t *tx) (err error) {
		found, err = t.change("UPDATE conversations SET title = ? WHERE name = ?", title, name)
		return err
	})
	return found, err
}
