package tool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"baihu/internal/secret"
	"baihu/internal/workspace"
)

func editTool() Tool {
	return define[editCall]("file_edit",
		"Replace exact text in a file. old_text must occur once, unless replace_all is set; include nearby lines to make it unique.",
		`"path":{"type":"string"},"old_text":{"type":"string"},"new_text":{"type":"string"},"replace_all":{"type":"boolean"}`,
		"path", "old_text", "new_text").acting()
}

type editCall struct {
	changing
	Path       string `json:"path"`
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all"`
}

func (c *editCall) Summary() string { return c.Path }

func (c *editCall) Run(ctx context.Context, env Env) (Result, error) {
	var count int
	diff, err := env.Change(ctx, "file_edit", c.Path, func(old workspace.Version) (_ []byte, err error) {
		if !old.Exists {
			return nil, fmt.Errorf("%s does not exist; use file_write to create it", c.Path)
		}
		var edited string
		if edited, count, err = c.apply(string(old.Content), env.Redactor); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Path, err)
		}
		return []byte(edited), nil
	})
	if err != nil {
		return Result{}, err
	}
	return Result{Text: fmt.Sprintf("replaced %d occurrence(s) in %s", count, c.Path), Diff: diff, Changed: diff != ""}, nil
}

func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// apply matches whatever the line ends are, and leaves every byte outside the matches as it was.
func (c *editCall) apply(content string, redactor *secret.Redactor) (edited string, count int, _ error) {
	plain, old, replacement := unixLines(content), unixLines(c.OldText), unixLines(c.NewText)
	// Matching what the model is shown keeps it from guessing a secret, or splitting one to reveal it.
	shown := redactor.Redact(plain)
	switch count = strings.Count(shown, old); {
	case old == "":
		return "", 0, errors.New("old_text is empty")
	case strings.ContainsRune(content, 0):
		return "", 0, errors.New("it is binary or UTF-16, and only UTF-8 and its like can be edited; file_write can replace it")
	case !utf8.ValidString(content) && utf8.RuneCountInString(replacement) != len(replacement):
		return "", 0, errors.New("it is not UTF-8, so new_text can only be ASCII; anything else would mix encodings")
	case count == 0:
		return "", 0, errors.New("old_text was not found; read the file and copy the text exactly, with its indentation")
	case count > 1 && !c.ReplaceAll:
		return "", 0, fmt.Errorf("old_text occurs %d times; include more of the text around it, or set replace_all", count)
	case int64(len(content))+int64(count)*int64(2*len(replacement)-len(old)) > 2*workspace.MaxFileBytes:
		return "", 0, errors.New("the result would be too large")
	case shown != plain && strings.Count(plain, old) != count:
		return "", 0, errors.New("old_text touches a secret; edit the text around it")
	}
	var out strings.Builder
	for range count {
		at := strings.Index(plain, old)
		start := rawLength(content, at)
		end := start + rawLength(content[start:], len(old))
		out.WriteString(content[:start])
		if strings.Contains(replacement, "\n") && usesCRLF(out.String(), content[start:]) {
			out.WriteString(strings.ReplaceAll(replacement, "\n", "\r\n"))
		} else {
			out.WriteString(replacement)
		}
		content, plain = content[end:], plain[at+len(old):]
	}
	return out.String() + content, count, nil
}

// rawLength returns how many bytes of content make up n bytes of its [unixLines].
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

// usesCRLF looks at the end of the line that after starts in or, on the last line, of the one before.
func usesCRLF(before, after string) bool {
	if end := strings.IndexByte(after, '\n'); end >= 0 {
		return strings.HasSuffix(after[:end], "\r")
	}
	return strings.HasSuffix(before[:strings.LastIndexByte(before, '\n')+1], "\r\n")
}
