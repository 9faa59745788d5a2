package pdf

import (
	"bytes"
	"strconv"
	"strings"
)

// An object is nil, a bool, a float64, a string of bytes, or one of these.
type (
	name    string
	keyword string
	array   []any
	dict    map[name]any
	ref     struct{ number, generation int }
	stream  struct {
		dict
		raw []byte
		id  ref
	}
)

// endOfData is the keyword that follows the last object.
const endOfData keyword = ""

// maxDepth bounds everything that can nest or refer to itself.
const maxDepth = 64

// scanner reads objects. It forgives what it cannot understand, as viewers do.
type scanner struct {
	data []byte
	at   int
	// hasRefs is set outside content streams.
	hasRefs bool
	// decrypt, if set, is applied to strings.
	decrypt func([]byte) []byte
}

func isSpace(c byte) bool {
	return c == ' ' || c == '\n' || c == '\r' || c == '\t' || c == '\f' || c == 0
}
func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isRegular(c byte) bool { return !isSpace(c) && strings.IndexByte("()<>[]{}/%", c) < 0 }

func (s *scanner) span(accept func(byte) bool) []byte {
	start := s.at
	for s.at < len(s.data) && accept(s.data[s.at]) {
		s.at++
	}
	return s.data[start:s.at]
}

func (s *scanner) skip(text string) bool {
	found := bytes.HasPrefix(s.data[s.at:], []byte(text))
	if found {
		s.at += len(text)
	}
	return found
}

func (s *scanner) next() any { return s.object(0) }

func (s *scanner) object(depth int) any {
	for s.span(isSpace); s.skip("%"); s.span(isSpace) {
		s.span(func(c byte) bool { return c != '\n' && c != '\r' })
	}
	switch {
	case s.at == len(s.data) || depth > maxDepth:
		return endOfData
	case isRegular(s.data[s.at]):
		return s.word()
	case s.skip("/"):
		return unescapeName(s.span(isRegular))
	case s.skip("("):
		return s.text(s.literal())
	case s.skip("["):
		return s.until("]", depth)
	case s.skip("<<"):
		return pairs(s.until(">>", depth))
	case s.skip(">>"):
		return keyword(">>")
	case s.skip("<"):
		digits := s.span(func(c byte) bool { return c != '>' })
		s.skip(">")
		return s.text(unhex(digits))
	}
	s.at++
	return keyword(s.data[s.at-1 : s.at])
}

func (s *scanner) until(end keyword, depth int) (items array) {
	for {
		item := s.object(depth + 1)
		if word, isKeyword := item.(keyword); !isKeyword {
			items = append(items, item)
		} else if word == end || word == endOfData || word == "endobj" {
			return items
		}
	}
}

func pairs(items array) dict {
	d := make(dict, len(items)/2)
	for i := 0; i+1 < len(items); i++ {
		if key, isName := items[i].(name); isName {
			i++
			d[key] = items[i]
		}
	}
	return d
}

func (s *scanner) word() any {
	if c := s.data[s.at]; isDigit(c) || c == '-' || c == '+' || c == '.' {
		start := s.at
		s.at++
		s.span(func(c byte) bool { return isDigit(c) || c == '.' })
		return s.numberOrRef(s.data[start:s.at])
	}
	switch word := s.span(isRegular); string(word) {
	case "true", "false":
		return word[0] == 't'
	case "null":
		return nil
	default:
		return keyword(word)
	}
}

func (s *scanner) numberOrRef(digits []byte) any {
	value, _ := strconv.ParseFloat(string(digits), 64)
	if ahead := *s; s.hasRefs && len(ahead.span(isSpace)) > 0 {
		generation := ahead.span(isDigit)
		if ahead.span(isSpace); len(generation) > 0 && ahead.skip("R") {
			s.at = ahead.at
			n, _ := strconv.Atoi(string(generation))
			return ref{int(value), n}
		}
	}
	return value
}

func (s *scanner) text(raw []byte) string {
	if s.decrypt != nil {
		raw = s.decrypt(raw)
	}
	return string(raw)
}

func (s *scanner) literal() (text []byte) {
	for open := 1; s.at < len(s.data); {
		c := s.data[s.at]
		s.at++
		switch {
		case c == '(':
			open++
		case c == ')':
			if open--; open == 0 {
				return text
			}
		case c != '\\' || s.at == len(s.data):
		case s.skip("\r\n") || s.skip("\n") || s.skip("\r"):
			continue
		default:
			c = s.escaped()
		}
		text = append(text, c)
	}
	return text
}

func (s *scanner) escaped() (c byte) {
	start := s.at
	for ; s.at < min(start+3, len(s.data)) && '0' <= s.data[s.at] && s.data[s.at] <= '7'; s.at++ {
		c = c<<3 | (s.data[s.at] - '0')
	}
	if s.at > start {
		return c
	}
	s.at++
	if i := strings.IndexByte("nrtbf", s.data[start]); i >= 0 {
		return "\n\r\t\b\f"[i]
	}
	return s.data[start]
}

// unhex skips all but digits, and takes a missing last one as 0.
func unhex(digits []byte) (out []byte) {
	high := true
	for _, c := range digits {
		value := strings.IndexByte("0123456789abcdef", c|0x20)
		if value < 0 || c < '0' {
			continue
		}
		if high {
			out = append(out, byte(value<<4))
		} else {
			out[len(out)-1] |= byte(value)
		}
		high = !high
	}
	return out
}

func unescapeName(raw []byte) name {
	before, after, found := bytes.Cut(raw, []byte("#"))
	if !found {
		return name(raw)
	}
	out := bytes.Clone(before)
	for part := range bytes.SplitSeq(after, []byte("#")) {
		digits := min(2, len(part))
		out = append(append(out, unhex(part[:digits])...), part[digits:]...)
	}
	return name(out)
}

// bigEndian reads bytes as one number.
func bigEndian[T string | []byte](raw T) (n int) {
	for i := range len(raw) {
		n = n<<8 | int(raw[i])
	}
	return n
}
