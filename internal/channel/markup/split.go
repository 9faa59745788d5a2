package markup

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"baihu/internal/safetext"
)

// Length is in UTF-16 units, which Telegram counts in, and which no service's count exceeds.
func Length(text string) int {
	n := 0
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// maxEntities is how many marks Telegram honours in one message.
const maxEntities = 100

// Split marks lines up as messages of at most limit, which must leave room for a link: 1,000 or more.
// It cuts between lines where it can, then between words, and loses only the blanks at a cut.
func (d Dialect) Split(lines []Line, limit int) []string {
	s := splitter{dialect: d, limit: limit}
	for _, line := range lines {
		s.line(line.joined())
	}
	s.flush()
	return s.parts
}

type splitter struct {
	dialect Dialect
	limit   int
	parts   []string
	// part is the message being filled.
	part             strings.Builder
	length, entities int
}

func (s *splitter) flush() {
	if text := strings.Trim(s.part.String(), "\n"); strings.TrimSpace(text) != "" {
		s.parts = append(s.parts, text)
	}
	s.part.Reset()
	s.length, s.entities = 0, 0
}

// put adds marked-up text if it fits.
func (s *splitter) put(text string) bool {
	text = s.dialect.gap(s.part.String(), text) + text
	length, entities := s.length+Length(text), s.entities
	if s.dialect == Telegram {
		entities += strings.Count(text, "</")
	}
	if length > s.limit || entities > maxEntities {
		return false
	}
	s.part.WriteString(text)
	s.length, s.entities = length, entities
	return true
}

func (s *splitter) line(line Line) {
	if s.length > 0 && !s.put("\n") {
		s.flush()
	}
	whole := splitter{dialect: s.dialect, limit: s.limit}
	fits := true
	for _, span := range line {
		fits = fits && len(span.Text) <= utf8.UTFMax*s.limit && whole.put(s.dialect.render(span))
	}
	if !fits {
		for _, span := range line {
			s.span(span)
		}
	} else if !s.put(whole.part.String()) {
		s.flush()
		s.put(whole.part.String())
	}
}

func (s *splitter) span(span Span) {
	for rest := span.Text; ; s.flush() {
		room := s.limit - s.length
		if span.Text = rest; len(rest) <= utf8.UTFMax*room && s.put(s.dialect.render(span)) {
			return
		}
		if room < s.limit/4 || s.entities > 0 && span.Marks != Block && len(rest) < room {
			continue
		}
		for end := min(len(rest), utf8.UTFMax*room); ; {
			span.Text = rest[:cutBefore(rest, end)]
			marked := s.dialect.render(span)
			if s.put(marked) {
				if rest = rest[len(span.Text):]; rest == "" {
					return
				}
				rest = strings.TrimPrefix(rest, "\n")
				break
			}
			if end = min(len(span.Text)-1, len(span.Text)*room/(Length(marked)+1)); end >= utf8.UTFMax {
				continue
			}
			if s.length == 0 {
				// The link alone leaves no room.
				rest, span.Link = spelledOut(rest, span), ""
			}
			break
		}
	}
}

// cutBefore returns the best place to cut text at or shortly before end.
func cutBefore(text string, end int) int {
	if end == len(text) {
		return end
	}
	if at := strings.LastIndexByte(text[:end], '\n'); at > end/2 {
		return at
	}
	if at := strings.LastIndexByte(text[:end], ' '); at > end/2 {
		return at + 1
	}
	at := 0
	for rest, state := text[:min(len(text), end+2*utf8.UTFMax)], -1; ; {
		var cluster string
		if cluster, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state); cluster == "" || at+len(cluster) > end {
			break
		}
		at += len(cluster)
	}
	if at > 0 {
		return at
	}
	return len(safetext.Clip(text, end))
}
