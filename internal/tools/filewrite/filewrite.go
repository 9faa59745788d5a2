// Package filewrite is the tool that creates or replaces a file.
package filewrite

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"baihu/internal/effect"
	"baihu/internal/safetext"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("file_write", "Create a file, with its folders, or replace all of one. To add to its end, set append.").Acting()}
}

type call struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Append  bool   `json:"append,omitempty"`
	// Reencode writes the content as it is, whatever form the file had. A result explains it when it matters.
	Reencode bool `json:"reencode,omitempty"`
}

func (c *call) Summary() string { return c.Path }

func (c *call) Plan(tool.Env) effect.Plan {
	if strings.HasSuffix(c.Path, "/") {
		return effect.Failure(errors.New("the path names a folder; write a file in it, and the folder is made too"))
	}
	return tool.Writing(c.Path, func(old effect.Version) (effect.Edited, error) {
		if c.Append {
			return c.extend(old.Content)
		}
		content, note, err := c.fit(old.Content)
		return effect.Edited{Content: content, Summary: fmt.Sprintf("wrote %d bytes to %s%s", len(content), c.Path, note)}, err
	})
}

// extend leaves every byte of the file as it is.
func (c *call) extend(old []byte) (effect.Edited, error) {
	before, _ := safetext.Decode(old)
	if strings.ContainsRune(before, 0) || c.Reencode {
		return effect.Edited{}, errors.New("append needs a text file, and keeps its encoding")
	}
	added, _, err := c.fit(old)
	mark, _, _ := new(call).fit(old)
	added = bytes.TrimPrefix(added, mark)
	summary := fmt.Sprintf("added %d bytes to %s", len(added), c.Path)
	if len(old) > len(mark) && !strings.HasSuffix(before, "\n") && !strings.HasPrefix(c.Content, "\n") {
		summary += ", on its last line, which had no line end"
	}
	return effect.Edited{Content: slices.Concat(old, added), Summary: summary}, err
}

// fit gives the content the encoding, byte-order mark and usual line end of the file that it replaces.
func (c *call) fit(old []byte) (content []byte, note string, _ error) {
	const mark = "\uFEFF"
	before, encode := safetext.Decode(old)
	text := c.Content
	var kept []string
	switch {
	case c.Reencode:
		return []byte(text), "", nil
	case strings.ContainsRune(before, 0):
		return []byte(text), ", as UTF-8; before, it was binary or in an encoding that baihu cannot read", nil
	case !utf8.ValidString(before) && len(text) != utf8.RuneCountInString(text):
		return nil, "", fmt.Errorf("%s is not UTF-8, so only ASCII can be written in its encoding; "+
			"use file_edit around the other characters, or set reencode to make it UTF-8", c.Path)
	case before != string(old):
		text, kept = strings.TrimPrefix(text, mark), append(kept, "UTF-16 encoding")
	case strings.HasPrefix(before, mark) && !strings.HasPrefix(text, mark):
		text, kept = mark+text, append(kept, "byte-order mark")
	}
	if crlf := strings.ReplaceAll(tool.UnixLines(text), "\n", "\r\n"); crlf != text && 2*strings.Count(before, "\r\n") > strings.Count(before, "\n") {
		text, kept = crlf, append(kept, "CRLF line ends")
	}
	if len(kept) > 0 {
		note = ", keeping its " + strings.Join(kept, " and ") + " (set reencode to write plain UTF-8 exactly as given)"
	}
	return encode(text), note, nil
}
