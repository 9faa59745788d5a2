package terminal

import (
	"strings"
	"unicode/utf8"
)

// A canvas collects styled text.
type canvas struct {
	text    strings.Builder
	current style
}

func (c *canvas) add(s style, text string) {
	if s != c.current {
		c.text.WriteString(s.sequence())
		c.current = s
	}
	c.text.WriteString(text)
}

// take empties the canvas. The result leaves no style on, whatever is printed next.
func (c *canvas) take() string {
	c.add(plain, "")
	defer c.text.Reset()
	return c.text.String()
}

// inlines formats a complete piece of a line.
func (c *canvas) inlines(s style, text string) {
	for previous := byte(0); text != ""; {
		used := c.inline(s, previous, nextView(text, true))
		previous, text = text[used-1], text[used:]
	}
}

// inline formats the plain text or the one span that v starts with. It returns the bytes used,
// or 0 if it must wait for more.
func (c *canvas) inline(s style, previous byte, v view) int {
	var used int
	settled := true
	literal := v.text[:1]
	switch v.text[0] {
	case '\\':
		if settled = len(v.text) > 1; settled && oneOf(v.text[1], "*_`|") {
			c.add(s, v.text[1:2])
			return 2
		}
	case '`':
		literal = leadingRun(v.text)
		used, settled = c.code(s, v)
	case '*', '_', '~':
		literal = leadingRun(v.text)
		used, settled = c.emphasis(s, previous, v)
	case '[':
		used, settled = c.link(s, v)
	default:
		literal = v.text
		if end := strings.IndexAny(literal, "\\`*_~["); end >= 0 {
			literal = literal[:end]
		}
	}
	if used > 0 || !settled && v.open {
		return used
	}
	c.add(s, literal)
	return len(literal)
}

// closingRun finds the first later run of the marker that v starts with for which closes is true.
func closingRun(v view, closes func(start, end int) bool) (end int, found bool) {
	end = len(leadingRun(v.text))
	for {
		gap := strings.IndexByte(v.text[end:], v.text[0])
		if gap < 0 {
			return 0, false
		}
		start := end + gap
		end = start + len(leadingRun(v.text[start:]))
		if (end < len(v.text) || v.whole) && closes(start, end) {
			return end, true
		}
	}
}

func (c *canvas) code(s style, v view) (used int, settled bool) {
	n := len(leadingRun(v.text))
	end, found := closingRun(v, func(start, end int) bool { return end-start == n })
	if found {
		c.add(s+cyan, v.text[n:end-n])
	}
	return end, found
}

// emphasis is stricter than CommonMark, so that 2*3*4, *.go, src/*/x and __init__ stay as they are.
func (c *canvas) emphasis(s style, previous byte, v view) (used int, settled bool) {
	marker, n := v.text[0], len(leadingRun(v.text))
	if n == len(v.text) {
		return 0, false
	}
	if isWordByte(previous) || oneOf(previous, "./") || marker == '_' && previous >= utf8.RuneSelf ||
		n > 3 || marker == '~' && n != 2 || oneOf(v.text[n], " \t,)") ||
		n == 1 && oneOf(v.text[n], "./") {
		return 0, true
	}
	end, found := closingRun(v, func(start, end int) bool {
		inCode := strings.Count(v.text[:start], "`")%2 == 1
		return (end-start == n || end-start == 3) && !oneOf(v.text[start-1], ` \/`) &&
			(end == len(v.text) || !isWordByte(v.text[end]) || marker == '*' && n > 1) && !inCode
	})
	if !found {
		return 0, false
	}
	inner := v.text[n : end-n]
	switch {
	case marker == '_' && n > 1 && !strings.Contains(inner, " "):
		return 0, true
	case marker == '~':
		s += struck
	default:
		s += [...]style{1: italic, 2: bold, 3: bold + italic}[n]
	}
	c.inlines(s, inner)
	return end, true
}

func oneOf(b byte, set string) bool { return strings.IndexByte(set, b) >= 0 }

func isWordByte(b byte) bool {
	return b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

// link always shows the address, since the label may lie about it.
func (c *canvas) link(s style, v view) (used int, settled bool) {
	label, rest, _ := strings.Cut(v.text[1:], "]")
	if rest == "" {
		return 0, false
	}
	if rest[0] != '(' {
		return 0, true
	}
	address, _, closed := strings.Cut(rest[1:], ")")
	// In handlers[name](request) the brackets are code.
	if !closed || !strings.ContainsAny(address, "./#:") {
		return 0, closed
	}
	c.inlines(s+underline, label)
	if label != address {
		c.add(s+dim, " ("+address+")")
	}
	return len("[]()") + len(label) + len(address), true
}
