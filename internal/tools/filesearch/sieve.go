package filesearch

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// sieve rules out text that a regular expression cannot match. Looking for a literal is some fifty times
// quicker than running the expression.
type sieve struct {
	// One of literals is in every match. With none, nothing is ruled out.
	literals [][]byte
	// caseless is set if the literals are folded, and so the text must be.
	caseless bool
	folded   []byte
}

// maxLiterals keeps the passes over the text cheaper than the expression.
const maxLiterals = 32

func newSieve(pattern string) *sieve {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return &sieve{}
	}
	required := requiredLiterals(parsed)
	s := &sieve{caseless: slices.ContainsFunc(required, func(l *syntax.Regexp) bool { return l.Flags&syntax.FoldCase != 0 })}
	for _, l := range required {
		literal := []byte(string(l.Rune))
		if s.caseless {
			literal = appendFolded(nil, literal)
		}
		s.literals = append(s.literals, literal)
	}
	return s
}

// requiredLiterals returns literals of which every match has at least one, or nil if it finds none.
func requiredLiterals(re *syntax.Regexp) (required []*syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		if !slices.Contains(re.Rune, utf8.RuneError) { // That also matches bytes that are not UTF-8.
			return []*syntax.Regexp{re}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if re.Op != syntax.OpRepeat || re.Min > 0 {
			return requiredLiterals(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range re.Sub {
			if literals := requiredLiterals(part); shortest(literals) > shortest(required) {
				required = literals
			}
		}
	case syntax.OpAlternate:
		for _, branch := range re.Sub {
			literals := requiredLiterals(branch)
			if required = append(required, literals...); literals == nil || len(required) > maxLiterals {
				return nil
			}
		}
	}
	return required
}

func shortest(literals []*syntax.Regexp) (length int) {
	for i, l := range literals {
		if i == 0 || len(l.Rune) < length {
			length = len(l.Rune)
		}
	}
	return length
}

func (s *sieve) mayMatch(text []byte) bool {
	if s.caseless {
		s.folded = appendFolded(s.folded[:0], text)
		text = s.folded
	}
	return s.literals == nil || slices.ContainsFunc(s.literals, func(literal []byte) bool { return bytes.Contains(text, literal) })
}

// appendFolded spells each letter as the lowest of those that (?i) takes for the same.
func appendFolded(out, text []byte) []byte {
	for i := 0; i < len(text); {
		if c := text[i]; c < utf8.RuneSelf {
			if 'a' <= c && c <= 'z' {
				c -= 'a' - 'A'
			}
			out, i = append(out, c), i+1
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		lowest := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			lowest = min(lowest, other)
		}
		out, i = utf8.AppendRune(out, lowest), i+size
	}
	return out
}
