package tool

import (
	"fmt"
	"strings"
)

// EndLine gives text that has any a line end.
func EndLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// UnixLines turns CRLF into LF.
func UnixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// WithNotes adds what baihu itself has to say about a result.
func WithNotes(text string, notes []string) string {
	for _, note := range notes {
		text = EndLine(text) + "[baihu: " + note + "]"
	}
	return text
}

// WholeLines joins the first line, and as many more as fit.
func WholeLines(lines []string, maxBytes int) string {
	var text strings.Builder
	for i, line := range lines {
		if i > 0 && text.Len()+len(line) > maxBytes {
			return fmt.Sprintf("%s[%d more are left out]", &text, len(lines)-i)
		}
		text.WriteString(line)
	}
	return text.String()
}
