package terminal

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"baihu/internal/safetext"
)

const ctrlC = "\x03"

// An editor holds the text of one prompt. The editor of x/term counts every character as one column
// and knows no newline, which is why this one exists.
type editor struct {
	prompt string
	chat   bool // it takes typed newlines, and Ctrl-C only clears it
	hidden bool
	// choosing is set for an approval, which Esc leaves as Ctrl-C does.
	choosing bool
	// passing is set for a line that is typed during a turn. It leaves the screen unless it is sent.
	passing bool
	// Text pasted between prompts, or on a terminal without bracketed paste, is known only by
	// arriving all at once.
	burstIsPaste bool

	text    []byte
	cursor  int
	lastKey string
	inBurst bool

	earlier, later []string // the history on either side of the text, nearest last
}

func (in *Input) edit(ctx context.Context, e *editor) (line string, _ error) {
	if err := in.enterRaw(); err != nil {
		return "", err
	}
	defer func() { in.restore() }()
	view := &editorView{screen: in.screen, editor: e}
	defer func() {
		if e.passing && line == "" {
			view.erase()
		} else {
			view.finish()
		}
	}()
	for {
		if !in.keys.waiting() {
			e.inBurst = false
			view.draw()
		}
		key, err := in.keys.key(ctx)
		if err != nil {
			return "", err
		}
		switch key {
		case "\r", "\n", "\r\n":
			if e.enter(in.keys.waiting()) {
				return string(e.text), nil
			}
		case pasteStart:
			pasted, err := in.keys.paste(ctx)
			if err != nil {
				return "", err
			}
			e.insert(pasted)
		case ctrlC:
			if !e.chat {
				return "", ErrInterrupted
			}
			e.replace("")
		case "\x1b":
			if e.passing {
				return "", errEscaped
			} else if e.choosing {
				return "", ErrInterrupted
			}
		case "\x04": // Ctrl-D
			if len(e.text) == 0 {
				return "", io.EOF
			}
			e.deleteTo(e.nextCharacter())
		case "\x0c": // Ctrl-L
			view.clearScreen()
		case "\x1a": // Ctrl-Z
			view.finish()
			in.restore()
			suspend()
			if err := in.enterRaw(); err != nil {
				return "", err
			}
		default:
			e.press(key)
		}
		if e.lastKey = key; e.passing && len(e.text) == 0 {
			return "", nil
		}
	}
}

// enter reports whether the key submits the text.
func (e *editor) enter(moreWaiting bool) bool {
	switch {
	case e.burstIsPaste && (moreWaiting || e.inBurst):
		e.inBurst = true
	case e.chat && e.lastKey == `\`:
		e.deleteTo(e.cursor - 1)
	default:
		return true
	}
	e.insert("\n")
	return false
}

func (e *editor) press(key string) {
	switch key {
	case "\x1b[D", "\x1bOD", "\x02":
		e.cursor = e.previousCharacter()
	case "\x1b[C", "\x1bOC", "\x06":
		e.cursor = e.nextCharacter()
	case "\x1b[1;5D", "\x1b[1;3D", "\x1bb":
		e.cursor = e.previousWord()
	case "\x1b[1;5C", "\x1b[1;3C", "\x1bf":
		e.cursor = e.nextWord()
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~", "\x01":
		e.cursor = e.lineStart()
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~", "\x05":
		e.cursor = e.lineEnd()
	case "\x1b[A", "\x1bOA", "\x10":
		e.changeLine(e.lineStart()-1, &e.earlier, &e.later)
	case "\x1b[B", "\x1bOB", "\x0e":
		e.changeLine(e.lineEnd()+1, &e.later, &e.earlier)
	case "\x7f", "\b":
		e.deleteTo(e.previousCharacter())
	case "\x1b[3~":
		e.deleteTo(e.nextCharacter())
	case "\x17", "\x1b\x7f":
		e.deleteTo(e.previousWord())
	case "\x1bd":
		e.deleteTo(e.nextWord())
	case "\x15":
		e.deleteTo(e.lineStart())
	case "\x0b":
		e.deleteTo(e.lineEnd())
	case "\x1b\r", "\x1b\n", "\x1b[13;2u", "\x1b[27;2;13~":
		if e.chat {
			e.insert("\n")
		}
	default:
		if key[0] != '\x1b' {
			e.insert(safetext.Strip(key))
		}
	}
}

func (e *editor) insert(text string) {
	e.text = slices.Insert(e.text, e.cursor, []byte(text)...)
	e.cursor += len(text)
}

func (e *editor) deleteTo(offset int) {
	from, to := min(offset, e.cursor), max(offset, e.cursor)
	e.text, e.cursor = slices.Delete(e.text, from, to), from
}

func (e *editor) replace(text string) { e.text, e.cursor = []byte(text), len(text) }

// changeLine moves to the same column of the line at offset. Past either end of the text it takes
// the next entry of the history instead.
func (e *editor) changeLine(offset int, from, to *[]string) {
	if offset >= 0 && offset <= len(e.text) {
		column := uniseg.StringWidth(string(e.text[e.lineStart():e.cursor]))
		e.cursor = offset
		e.cursor = e.lineStart()
		for end := e.lineEnd(); column > 0 && e.cursor < end; {
			next := e.nextCharacter()
			column -= uniseg.StringWidth(string(e.text[e.cursor:next]))
			e.cursor = next
		}
	} else if last := len(*from) - 1; last >= 0 {
		*to = append(*to, string(e.text))
		e.replace((*from)[last])
		*from = (*from)[:last]
	}
}

func (e *editor) lineStart() int { return bytes.LastIndexByte(e.text[:e.cursor], '\n') + 1 }

func (e *editor) lineEnd() int {
	line, _, _ := bytes.Cut(e.text[e.cursor:], []byte("\n"))
	return e.cursor + len(line)
}

func (e *editor) nextCharacter() int {
	cluster, _, _, _ := uniseg.FirstGraphemeCluster(e.text[e.cursor:], -1)
	return e.cursor + len(cluster)
}

func (e *editor) previousCharacter() int {
	last := []byte("\n")
	for rest, state := e.text[e.lineStart():e.cursor], -1; len(rest) > 0; {
		last, rest, _, state = uniseg.FirstGraphemeCluster(rest, state)
	}
	return max(0, e.cursor-len(last))
}

func notSpace(r rune) bool { return !unicode.IsSpace(r) }

func (e *editor) previousWord() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(string(e.text[:e.cursor]), unicode.IsSpace), notSpace))
}

func (e *editor) nextWord() int {
	return len(e.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(string(e.text[e.cursor:]), unicode.IsSpace), notSpace))
}
