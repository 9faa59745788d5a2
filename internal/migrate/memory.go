package migrate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"baihu/internal/authority"
	"baihu/internal/memory"
	"baihu/internal/safetext"
	"baihu/internal/store"
)

func (m *migration) importMemory() {
	_ = fs.WalkDir(m.source.FS(), "memory", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			m.add("memory", name, Failed, "", err)
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && strings.EqualFold(path.Ext(name), ".md"):
			if count, err := m.importNotes(name); count == 0 {
				m.add("memory", name, Present, "", err)
			} else {
				m.add("memory", name, Added, fmt.Sprintf("%d note(s)", count), err)
			}
		}
		return nil
	})
}

// importNotes keys each note by its text. So a second run adds only what is new in the source, and brings
// back nothing that has been forgotten or reworded here.
func (m *migration) importNotes(name string) (added int, _ error) {
	content, err := readWithin(m.source, name)
	if err != nil {
		return 0, err
	}
	notes, seen := memory.Memory{Store: m.Store}, map[string]bool{}
	var fresh []store.Note
	for _, text := range splitNotes(strings.TrimSuffix(strings.TrimPrefix(name, "memory/"), path.Ext(name)), asText(content)) {
		key := fmt.Sprintf("openclaw-%.6x", sha256.Sum256([]byte(text)))
		known := seen[key]
		if seen[key] = true; !known && m.Store != nil {
			if _, known, err = m.Store.NoteByKey(key, []authority.Audience{authority.Owner}); err != nil {
				return 0, err
			}
		}
		if known {
			continue
		}
		// OpenClaw's model wrote them, so they do not count as the owner's.
		note, err := notes.Clean(store.Note{Key: key, Text: m.Redact(text), Author: store.ByModel, From: "openclaw"})
		if err != nil {
			return 0, err
		}
		fresh = append(fresh, note)
	}
	if m.DryRun {
		return len(fresh), nil
	}
	return len(fresh), notes.Save(fresh)
}

const (
	// longestNote leaves room for its title below memory's limit.
	longestNote  = 8 << 10
	longestTitle = 200
)

// splitNotes makes a note of each paragraph, and of each item of a list with what is indented below it.
// Daily logs grow by those, so the earlier ones stay as they were. Each starts with its file and heading.
func splitNotes(file, markdown string) (notes []string) {
	var block strings.Builder
	heading, fenced := "", false
	flush := func() {
		title, _ := cutText(strings.TrimSuffix(file+": "+heading, ": "), longestTitle)
		for rest := strings.TrimSpace(block.String()); rest != ""; {
			var part string
			part, rest = cutText(rest, longestNote)
			notes = append(notes, "["+title+"] "+part)
		}
		block.Reset()
	}
	for line := range strings.Lines(markdown) {
		trimmed := strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(trimmed, "```"):
			fenced = !fenced
		case fenced:
		case strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#"), " "):
			flush()
			if heading = strings.TrimLeft(trimmed, "# "); heading == file {
				heading = ""
			}
			continue
		case trimmed == "" || trimmed == "---":
			flush()
			continue
		case strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "* "):
			flush()
		}
		block.WriteString(line)
	}
	flush()
	return notes
}

// cutText cuts at a line's end or a space if there is one, and else between two characters.
func cutText(text string, limit int) (head, rest string) {
	if len(text) <= limit {
		return text, ""
	}
	for _, gap := range []string{"\n", " "} {
		if at := strings.LastIndex(text[:limit], gap); at > limit/2 {
			return text[:at], text[at+1:]
		}
	}
	head = safetext.Clip(text, limit)
	return head, text[len(head):]
}
