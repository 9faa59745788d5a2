package terminal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"baihu/internal/atomicfile"
	"baihu/internal/safetext"
)

const (
	maxHistoryBytes = 512 << 10 // past this, the older half of the file is dropped
	maxEntryBytes   = 16 << 10  // a longer message is recalled only until the process ends
)

// A History is the earlier messages that Up recalls. Its file has one quoted message a line, and
// several processes can add to it.
type History struct {
	path   string
	redact func(string) string
	lines  []string
}

// NewHistory loads the history at path, whose directory must exist. A file that is missing or
// cannot be read gives an empty one. Each message goes through redact before it is saved.
func NewHistory(path string, redact func(string) string) *History {
	h := &History{path: path, redact: redact}
	saved, _ := os.ReadFile(path)
	for line := range strings.Lines(string(saved)) {
		if message, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			h.lines = append(h.lines, safetext.Strip(message))
		}
	}
	return h
}

// ClearHistory empties the one at path, if there is one.
func ClearHistory(path string) error {
	if err := os.Truncate(path, 0); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (h *History) entries() []string {
	if h == nil {
		return nil
	}
	return slices.Clone(h.lines)
}

// add reports the first failure to save, and keeps the history in memory from then on.
func (h *History) add(message string) error {
	if h == nil || strings.TrimSpace(message) == "" || len(h.lines) > 0 && h.lines[len(h.lines)-1] == message {
		return nil
	}
	h.lines = append(h.lines, message)
	if h.path == "" || len(message) > maxEntryBytes {
		return nil
	}
	err := h.save(strconv.Quote(h.redact(message)) + "\n")
	if err != nil {
		h.path = ""
	}
	return err
}

func (h *History) save(line string) error {
	const ownerOnly fs.FileMode = 0o600
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, ownerOnly)
	if err != nil {
		return err
	}
	if err = os.Chmod(h.path, ownerOnly); err == nil {
		_, err = file.WriteString(line)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	saved, err := os.ReadFile(h.path)
	if err != nil || len(saved) <= maxHistoryBytes {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(h.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	_, newer, _ := strings.Cut(string(saved[len(saved)-maxHistoryBytes/2:]), "\n")
	return atomicfile.Write(dir, filepath.Base(h.path), []byte(newer), ownerOnly)
}
