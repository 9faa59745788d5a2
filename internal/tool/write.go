package tool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"baihu/internal/workspace"
)

func writeTool() Tool {
	return define[writeCall]("file_write", "Create a file, with its folders, or replace all of one. To change a part, use file_edit.",
		`"path":{"type":"string"},"content":{"type":"string"},"reencode":{"type":"boolean"}`, "path", "content").acting()
}

type writeCall struct {
	changing
	Path    string `json:"path"`
	Content string `json:"content"`
	// Reencode writes the content as it is, whatever form the file had. A result explains it when it matters.
	Reencode bool `json:"reencode"`
}

func (c *writeCall) Summary() string { return c.Path }

func (c *writeCall) Run(ctx context.Context, env Env) (Result, error) {
	if strings.HasSuffix(c.Path, "/") {
		return Result{}, errors.New("the path names a folder; write a file in it, and the folder is made too")
	}
	var content []byte
	var note string
	diff, err := env.Change(ctx, "file_write", c.Path, func(old workspace.Version) (_ []byte, err error) {
		content, note, err = c.fit(old.Content)
		return content, err
	})
	if err != nil {
		return Result{}, err
	}
	return Result{Text: fmt.Sprintf("wrote %d bytes to %s%s", len(content), c.Path, note), Diff: diff, Changed: diff != ""}, nil
}

// fit gives the content the encoding, byte-order mark and usual line end of the file that it replaces.
func (c *writeCall) fit(old []byte) (content []byte, note string, _ error) {
	const mark = "\uFEFF"
	before, encode := workspace.Decode(old)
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
	if crlf := strings.ReplaceAll(unixLines(text), "\n", "\r\n"); crlf != text && 2*strings.Count(before, "\r\n") > strings.Count(before, "\n") {
		text, kept = crlf, append(kept, "CRLF line ends")
	}
	if len(kept) > 0 {
		note = ", keeping its " + strings.Join(kept, " and ") + " (set reencode to write plain UTF-8 exactly as given)"
	}
	return encode(text), note, nil
}
