// Package fileedit is the tool that replaces a part of a file.
package fileedit

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"baihu/internal/effect"
	"baihu/internal/safetext"
	"baihu/internal/secret"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("file_edit",
		"Replace exact text in a file. old_text must occur once, unless replace_all is set.").Acting()}
}

type call struct {
	Path       string `json:"path"`
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

func (c *call) Summary() string { return c.Path }

func (c *call) Plan(env tool.Env) effect.Plan {
	return tool.Writing(c.Path, func(old effect.Version) (effect.Edited, error) {
		if !old.Exists {
			return effect.Edited{}, fmt.Errorf("%s does not exist; use file_write to create it", c.Path)
		}
		text, encode := safetext.Decode(old.Content)
		edited, count, err := c.apply(text, env.Redactor)
		if err != nil {
			return effect.Edited{}, fmt.Errorf("%s: %w", c.Path, err)
		}
		return effect.Edited{Content: encode(edited), Summary: fmt.Sprintf("replaced %d occurrence(s) in %s", count, c.Path)}, nil
	})
}

// apply matches whatever the line ends are, and leaves every byte outside the matches as it was.
func (c *call) apply(content string, redactor *secret.Redactor) (edited string, count int, _ error) {
	plain, old, replacement := tool.UnixLines(content), tool.UnixLines(c.OldText), tool.UnixLines(c.NewText)
	// Matching what the model is shown keeps it from guessing a secret, or splitting one to reveal it.
	shown := redactor.Redact(plain)
	switch count = strings.Count(shown, old); {
	case old == "":
		return "", 0, errors.New("old_text is empty")
	case strings.ContainsRune(content, 0):
		return "", 0, errors.New("it is a binary file, not text; file_write can replace it")
	case !utf8.ValidString(content) && strings.ContainsFunc(old+replacement, func(r rune) bool { return r >= utf8.RuneSelf }):
		return "", 0, errors.New("it is not UTF-8, so old_text and new_text can only be ASCII; edit the text around the other characters")
	case count == 0:
		return "", 0, notFound(shown, old)
	case count > 1 && !c.ReplaceAll:
		return "", 0, fmt.Errorf("old_text occurs %d times; include more of the text around it, or set replace_all", count)
	case int64(len(content))+int64(count)*int64(2*len(replacement)-len(old)) > 2*effect.MaxFileBytes:
		return "", 0, errors.New("the result would be too large")
	case shown != plain && strings.Count(plain, old) != count:
		return "", 0, errors.New("old_text touches a secret; edit the text around it")
	}
	var out strings.Builder
	done, lineEnd, fitted := 0, -1, ""
	for range count {
		at := strings.Index(plain, old)
		start := done + rawLength(content[done:], at)
		if start > lineEnd { // Once for each line, which may be huge and full of matches.
			lineEnd, fitted = fitLineEnds(replacement, content, start)
		}
		out.WriteString(content[done:start])
		out.WriteString(fitted)
		done, plain = start+rawLength(content[start:], len(old)), plain[at+len(old):]
	}
	return out.String() + content[done:], count, nil
}

// rawLength returns how many bytes of content make up n bytes of its [tool.UnixLines].
func rawLength(content string, n int) int {
	i := 0
	for ; n > 0; n-- {
		if strings.HasPrefix(content[i:], "\r\n") {
			i++
		}
		i++
	}
	return i
}

// fitLineEnds gives text the line end of the line that start is in or, on the last line, of the one before.
func fitLineEnds(text, content string, start int) (lineEnd int, fitted string) {
	rest, _, _ := strings.Cut(content[start:], "\n")
	lineEnd = start + len(rest)
	last := strings.LastIndexByte(content[:min(lineEnd+1, len(content))], '\n')
	if strings.HasSuffix(content[:last+1], "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return lineEnd, text
}
