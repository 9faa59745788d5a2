package tool

import (
	"fmt"
	"strings"

	"baihu/internal/safetext"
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

// PartOf returns about maxBytes of text from offset on, and says how to get the rest.
func PartOf(text string, offset, maxBytes int) (string, error) {
	if offset < 0 || offset > len(text) {
		return "", fmt.Errorf("the offset must be from 0 to %d", len(text))
	}
	part, note := text[offset:], ""
	if len(part) > maxBytes {
		end := strings.LastIndexByte(part[:maxBytes], '\n') + 1
		if end < maxBytes/2 {
			end = strings.LastIndexByte(part[:maxBytes], ' ') + 1
		}
		if end < maxBytes/2 {
			end = len(safetext.Clip(part, maxBytes))
		}
		part, note = part[:end], fmt.Sprintf("\n[%d of %d bytes; continue with offset %[1]d]", offset+end, len(text))
	}
	return safetext.Strip(strings.ToValidUTF8(part, "")) + note, nil
}
