package policy

import (
	"iter"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Words yields messages that the owner typed in one conversation (N6). It may leave out those that lack
// one of the words of about.
type Words func(about string) iter.Seq[string]

func (w Words) any(about string, test func(text string) bool) bool {
	for text := range w(about) {
		if test(text) {
			return true
		}
	}
	return false
}

// Has reports whether the owner typed value as a whole: bob@example.com is not found in
// bob@example.com.evil.test, nor in jimbob@example.com. Case matters, except in a mail address.
func (w Words) Has(value string) bool {
	fold := func(text string) string { return text }
	if isMailAddress(value) {
		fold = lowerASCII
	}
	value = fold(value)
	return value != "" && w.any(value, func(text string) bool {
		text = fold(text)
		for from := 0; ; {
			at := strings.Index(text[from:], value)
			if at < 0 {
				return false
			}
			if at += from; startsValue(text[:at], value) && endsValue(value, text[at+len(value):]) {
				return true
			}
			from = at + 1
		}
	})
}

// HasLink reports whether the owner typed link, in this or an equal spelling.
func (w Words) HasLink(link string) bool {
	if w.Has(link) {
		return true
	}
	wanted, err := ParseURL(link)
	// A fragment that the owner did not type could carry anything.
	return err == nil && !strings.Contains(link, "#") && w.any(alwaysSpelt(wanted), func(text string) bool {
		return slices.ContainsFunc(Links(text), func(typed string) bool {
			return slices.Contains(Spellings(typed), wanted.String())
		})
	})
}

// alwaysSpelt returns a part of an address whose words are in every spelling of it.
func alwaysSpelt(address *url.URL) string {
	switch host, rest := address.Hostname(), address.RequestURI(); {
	case strings.Contains(host, "xn--"):
		return ""
	case strings.Contains(rest, "%"):
		return host
	default:
		return host + rest
	}
}

func startsValue(before, value string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(value)
	if last == '(' || last == '[' || last == ':' && unicode.IsLetter(first) || apart(last, first) {
		return true
	}
	before = strings.TrimRight(before, "'*([{")
	last, _ = utf8.DecodeLastRuneInString(before)
	return before == "" || separates(last)
}

func endsValue(value, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(value)
	next, _ := utf8.DecodeRuneInString(after)
	if apart(next, last) {
		return true
	}
	after = strings.TrimLeft(strings.TrimPrefix(after, "'s"), closingMarks+")]}")
	next, _ = utf8.DecodeRuneInString(after)
	return after == "" || separates(next)
}

// closingMarks may follow a value in a sentence.
const closingMarks = ".,;:!?'*"

// separates reports whether r is never a part of an address.
func separates(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune("<>\"`‘’“”«»„…—，。、；：！？（）「」『』【】", r)
}

// apart reports whether neighbour ends a value whose outermost character is edge: in a list with no
// spaces, or in a script that is written without them.
func apart(neighbour, edge rune) bool {
	return (neighbour == ',' || neighbour == ';') && unicode.IsLetter(edge) || edge < utf8.RuneSelf && unspaced(neighbour)
}

func unspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

func isMailAddress(text string) bool {
	local, domain, _ := strings.Cut(text, "@")
	return local != "" && strings.Contains(domain, ".") && !strings.ContainsAny(text, "/:") && !strings.ContainsFunc(text, separates)
}

// lowerASCII leaves alone the letters, such as the Kelvin sign, that Unicode folds to an ASCII one.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, text)
}
