// Package safetext makes text that someone else wrote harmless to show. [Strip] is for reading and
// drops what would steer a terminal. [Escape] is for approving and hides nothing. [Clip] shortens.
package safetext

import (
	"unicode"
	"unicode/utf8"
)

// Strip removes escape sequences, bidirectional overrides, and control characters other than
// newline and tab. A byte that is not UTF-8 becomes U+FFFD.
func Strip(text string) string {
	var s Stripper
	return s.Next(text) + s.Flush()
}

// A Stripper is [Strip] for text that arrives in chunks, which may be cut anywhere.
// The zero value is ready to use.
type Stripper struct {
	state   state
	partial string // the start of a rune
	held    []byte // the printable part of an unfinished sequence
	out     []byte
}

type state int

const (
	inText         state = iota
	afterEscape          // ESC and any intermediate bytes
	inCSI                // a control sequence, such as a colour
	inString             // OSC, DCS, SOS, PM or APC
	inStringEscape       // an ESC inside one, which may start its terminator
)

const (
	bell             = 0x07
	escape           = 0x1b
	stringTerminator = 0x9c

	// A sequence that is still open after this many bytes, or at the end of its line, is none:
	// what it held comes out as plain text.
	maxHeld = 4096
)

// Next returns the text that chunk completes.
func (s *Stripper) Next(chunk string) string {
	chunk = s.partial + chunk
	s.out = s.out[:0]
	for utf8.FullRuneInString(chunk) {
		r, size := utf8.DecodeRuneInString(chunk)
		s.step(r)
		chunk = chunk[size:]
	}
	s.partial = chunk
	return string(s.out)
}

// Flush ends the text and returns what was held back. The Stripper can then be used again.
func (s *Stripper) Flush() string {
	s.out = s.out[:0]
	for _, r := range s.partial {
		s.step(r)
	}
	s.partial = ""
	s.abandon()
	return string(s.out)
}

func (s *Stripper) step(r rune) {
	if len(s.held) >= maxHeld {
		s.abandon()
	}
	if !s.continues(r) {
		s.abandon()
		s.text(r)
	}
}

// continues reports whether r belongs to an open sequence.
func (s *Stripper) continues(r rune) bool {
	switch s.state {
	case afterEscape:
		// ESC @ to ESC _ are the seven-bit spellings of the C1 controls.
		if len(s.held) == 0 && r >= '@' && r <= '_' {
			s.state = openedBy(r + 0x40)
			return true
		}
		return s.untilFinal(r, '0')
	case inCSI:
		return s.untilFinal(r, '@')
	case inString:
		switch {
		case r == '\n':
			return false
		case r == bell, r == stringTerminator:
			s.finish()
		case r == escape:
			s.state = inStringEscape
		case !dropped(r):
			s.held = utf8.AppendRune(s.held, r)
		}
		return true
	case inStringEscape:
		if r == '\\' {
			s.finish()
			return true
		}
		s.abandon()
		s.state = afterEscape
		return s.continues(r)
	default:
		return false
	}
}

func (s *Stripper) untilFinal(r, firstFinal rune) bool {
	switch {
	case r < ' ' || r > '~':
		return false
	case r < firstFinal:
		s.held = append(s.held, byte(r))
	default:
		s.finish()
	}
	return true
}

func (s *Stripper) text(r rune) {
	if dropped(r) {
		s.state = openedBy(r)
	} else {
		s.out = utf8.AppendRune(s.out, r)
	}
}

func (s *Stripper) finish() { s.state, s.held = inText, s.held[:0] }

func (s *Stripper) abandon() {
	s.out = append(s.out, s.held...)
	s.finish()
}

func openedBy(control rune) state {
	switch control {
	case escape:
		return afterEscape
	case 0x9b:
		return inCSI
	case 0x90, 0x98, 0x9d, 0x9e, 0x9f:
		return inString
	}
	return inText
}

// The marks U+200E, U+200F and U+061C stay: right-to-left writing needs them, and they cannot
// reverse letters.
func dropped(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' ||
		r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}
