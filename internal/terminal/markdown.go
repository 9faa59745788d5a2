package terminal

import (
	"io"
	"strings"

	"baihu/internal/safetext"
)

// lookahead bounds how far the formatter reads on to settle what a marker means. That keeps its time
// linear. A marker still open after that is printed as it is, so no text is lost.
const lookahead = 512

// Markdown formats a reply as it streams in. Only what cannot be drawn yet is held back: a marked
// span until it closes, and a table until its columns are known. Without styles the text passes
// through with its markers. It is not safe for concurrent use.
type Markdown struct {
	output   *Output
	stripper safetext.Stripper
	canvas   canvas
	unended  bool // the last line printed has no newline yet

	pending  string
	midLine  bool
	base     style  // of the current line
	previous byte   // the last byte of the current line that was formatted
	fence    string // the marker that opened the current code block
	table    table
}

// Markdown returns a formatter that prints to o.
func (o *Output) Markdown() *Markdown { return &Markdown{output: o} }

// Write takes the next piece of the reply, which may be cut anywhere.
func (m *Markdown) Write(p []byte) (int, error) { return m.WriteString(string(p)) }

// WriteString is [Markdown.Write] for a string.
func (m *Markdown) WriteString(text string) (int, error) {
	if err := m.print(m.format(m.stripper.Next(text), false)); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Flush ends the reply: it prints what was held back and ends the line. The next write starts a new reply.
func (m *Markdown) Flush() error {
	err := m.print(m.format(m.stripper.Flush(), true))
	if err == nil && m.unended {
		err = m.print("\n")
	}
	*m = Markdown{output: m.output}
	return err
}

func (m *Markdown) print(text string) error {
	if text == "" {
		return nil
	}
	m.unended = !strings.HasSuffix(text, "\n")
	_, err := io.WriteString(m.output.w, text)
	return err
}

func (m *Markdown) format(text string, final bool) string {
	if !m.output.styled {
		return text
	}
	m.pending += text
	for m.pending != "" {
		used, ok := m.step(final)
		if !ok {
			break
		}
		m.pending = m.pending[used:]
	}
	if final {
		m.endTable()
	}
	return m.canvas.take()
}

// A view is the start of the unformatted text, within one line.
type view struct {
	text  string
	whole bool // it reaches the end of the line
	open  bool // more of it may still arrive
}

func nextView(text string, final bool) view {
	window := text[:min(len(text), lookahead)]
	if line, _, found := strings.Cut(window, "\n"); found {
		return view{text: line, whole: true}
	}
	if len(window) == lookahead {
		return view{text: window}
	}
	return view{text: window, whole: final, open: !final}
}

// step formats the start of the pending text and returns the bytes it used, or false if it must wait for more.
func (m *Markdown) step(final bool) (int, bool) {
	v := nextView(m.pending, final)
	if !m.midLine {
		return m.startLine(v, final)
	}
	if v.text == "" {
		m.canvas.add(plain, "\n")
		m.midLine, m.base, m.previous = false, plain, 0
		return 1, true
	}
	used := len(v.text)
	if m.fence != "" {
		m.canvas.add(m.base, v.text)
	} else if used = m.canvas.inline(m.base, m.previous, v); used == 0 {
		return 0, false
	}
	m.previous = v.text[used-1]
	return used, true
}

func (m *Markdown) startLine(v view, final bool) (int, bool) {
	body := strings.TrimLeft(v.text, " \t")
	indent := v.text[:len(v.text)-len(body)]
	if m.fence != "" {
		return 0, m.startCodeLine(v, body)
	}
	if strings.HasPrefix(body, "|") && m.previous == 0 {
		return m.addRow(final)
	}
	if v.open && strings.Trim(body, "#-*+_`~> \t") == "" {
		return 0, false
	}
	m.endTable()

	run := leadingRun(body)
	after := body[len(run):]
	spaced := strings.HasPrefix(after, " ")
	switch {
	case len(run) >= 3 && (run[0] == '`' || run[0] == '~'):
		if v.open {
			return 0, false
		}
		if !strings.Contains(after, "`") {
			m.fence, m.base = run, dim
		}
	case len(run) >= 3 && oneOf(run[0], "-*_") && v.whole && strings.Trim(after, " \t") == "":
		width, _ := m.output.size()
		m.canvas.add(dim, strings.Repeat("─", min(width-1, 40)))
		m.midLine = true
		return len(v.text), true
	case spaced && run[0] == '#' && len(run) <= 6:
		m.base, m.midLine = bold, true
		if len(run) <= 2 {
			m.base += underline
		}
		return len(indent) + len(run) + 1, true
	case spaced && (run == "-" || run == "*" || run == "+"):
		m.canvas.add(plain, indent+"• ")
		m.midLine = true
		return len(indent) + 2, true
	case strings.HasPrefix(body, ">") && (spaced || after == ""):
		// What follows may start a block of its own, such as a list.
		m.canvas.add(dim, indent+strings.Repeat("│ ", len(run)))
		m.previous = ' '
		return len(v.text) - len(strings.TrimPrefix(after, " ")), true
	}
	m.midLine = true
	return 0, true
}

func (m *Markdown) startCodeLine(v view, body string) bool {
	// A block inside a quote has the quote's marker before its fence.
	body = strings.Trim(body, "> \t")
	onlyMarker := strings.Trim(body, m.fence[:1]) == ""
	if onlyMarker && v.open {
		return false
	}
	m.midLine = true
	if onlyMarker && v.whole && len(body) >= len(m.fence) {
		m.fence, m.base = "", dim
	}
	return true
}

// leadingRun returns the first byte of text with its repeats.
func leadingRun(text string) string {
	n := 0
	for n < len(text) && text[n] == text[0] {
		n++
	}
	return text[:n]
}
