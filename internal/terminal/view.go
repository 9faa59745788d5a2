package terminal

import (
	"fmt"
	"strings"

	"github.com/rivo/uniseg"
)

// An editorView keeps the screen in step with an editor.
type editorView struct {
	screen *Output
	editor *editor

	drawn  bool
	text   string // what is on the screen, with the prompt
	cursor int
	top    int // the first row shown, when there are more than fit
}

// The terminal wraps a full row itself, and so can reflow and copy it as one line. It does so only
// at the next character, hence the space.
const wrap = " \r"

// A layout is text broken into the rows of a screen.
type layout struct {
	rows        []string // each but the last ends in what takes the terminal to the next
	row, column int      // of the cursor
}

func layOut(text string, cursor, width int) layout {
	var l layout
	var row strings.Builder
	column, offset := 0, 0
	endRow := func(ending string) {
		l.rows, column = append(l.rows, row.String()+ending), 0
		row.Reset()
	}
	for state := -1; ; {
		var cluster string
		var columns int
		cluster, text, columns, state = uniseg.FirstGraphemeClusterInString(text, state)
		shown := cluster
		if cluster == "\t" {
			columns = min(len(tabSpaces), width-column)
			shown = tabSpaces[:columns]
		}
		if column+columns > width {
			endRow(strings.Repeat(" ", width-column) + wrap)
		}
		if offset <= cursor {
			l.row, l.column = len(l.rows), column
		}
		offset += len(cluster)
		switch cluster {
		case "":
			endRow("")
			return l
		case "\n":
			endRow("\r\n")
		default:
			row.WriteString(shown)
			if column += columns; column >= width {
				endRow(wrap)
			}
		}
	}
}

func (v *editorView) draw() {
	_, height := v.screen.size()
	v.show(v.editor.cursor, height)
}

// finish leaves all of the text on the screen, and the cursor below it.
func (v *editorView) finish() {
	const unlimited = 1 << 30
	v.show(len(v.editor.text), unlimited)
	v.screen.write("\r\n")
	v.drawn = false
}

func (v *editorView) erase() {
	if v.drawn {
		width, _ := v.screen.size()
		v.screen.write(move(layOut(v.text, v.cursor, width).row-v.top, 'A') + "\r \x1b[J\r")
	}
}

func (v *editorView) clearScreen() {
	if v.screen.capable {
		v.screen.write("\x1b[H\x1b[2J")
		v.drawn = false
	}
}

// show draws at most height rows, because the cursor cannot go back to rows that have scrolled off.
func (v *editorView) show(cursor, height int) {
	e := v.editor
	if e.hidden {
		if !v.drawn {
			v.screen.write(strings.ReplaceAll(e.prompt, "\n", "\r\n"))
		}
		v.drawn = true
		return
	}
	width, _ := v.screen.size()
	var out strings.Builder
	if v.drawn {
		// Laid out again, since the terminal has reflowed it if the width changed.
		out.WriteString(move(layOut(v.text, v.cursor, width).row-v.top, 'A'))
	}
	v.drawn, v.text, v.cursor = true, e.prompt+string(e.text), len(e.prompt)+cursor
	l := layOut(v.text, v.cursor, width)
	v.top = max(0, l.row-height+1, min(v.top, l.row, len(l.rows)-height))
	rows := l.rows[v.top:min(len(l.rows), v.top+height)]

	// Erasing from the top left corner would make tmux push the old screen into its scrollback.
	out.WriteString("\r \x1b[J\r")
	out.WriteString(strings.Join(rows[:len(rows)-1], ""))
	out.WriteString(strings.TrimSuffix(strings.TrimSuffix(rows[len(rows)-1], "\r\n"), wrap))
	out.WriteString(move(v.top+len(rows)-1-l.row, 'A') + "\r" + move(l.column, 'C'))
	v.screen.write(out.String())
}

func move(steps int, direction rune) string {
	if steps <= 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", steps, direction)
}
