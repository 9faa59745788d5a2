package terminal

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"baihu/internal/hint"
	"baihu/internal/safetext"
)

const (
	maxDiffLines   = 60
	maxDiffColumns = 400
	tabSpaces      = "    "
)

// An Output prints to a terminal or a pipe. Each call makes one write, so lines printed from
// several goroutines do not mix. Write errors are dropped, except by [Markdown].
type Output struct {
	w        io.Writer
	terminal *os.File // nil unless w is one
	capable  bool     // it understands escape sequences
	styled   bool
}

// NewOutput returns an Output for w. Styles are used only if w is an *os.File on a terminal.
func NewOutput(w io.Writer) *Output {
	o := &Output{w: w}
	if file, ok := w.(*os.File); ok && isTerminal(file) {
		o.terminal = file
		o.capable = os.Getenv("TERM") != "dumb" && enableEscapes(file)
		o.styled = o.capable && os.Getenv("NO_COLOR") == ""
	}
	return o
}

// IsTerminal reports whether a person reads the output, rather than a program.
func (o *Output) IsTerminal() bool { return o.terminal != nil }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (o *Output) size() (width, height int) {
	if o.terminal == nil {
		return 200, 24
	}
	width, height, err := term.GetSize(int(o.terminal.Fd()))
	if err != nil || width < 2 || height < 1 {
		return 80, 24
	}
	return width, height
}

func (o *Output) write(text string) { _, _ = io.WriteString(o.w, text) }

// A style is the parameters of an SGR sequence, each with a leading semicolon, so styles add up.
type style string

const (
	plain     style = ""
	bold      style = ";1"
	dim       style = ";2"
	italic    style = ";3"
	underline style = ";4"
	struck    style = ";9"
	red       style = ";31"
	green     style = ";32"
	yellow    style = ";33"
	cyan      style = ";36"
)

func (s style) sequence() string { return "\x1b[0" + string(s) + "m" }

func (o *Output) paint(s style, text string) string {
	if !o.styled || s == plain {
		return text
	}
	return s.sequence() + text + plain.sequence()
}

// Line prints text, which may have several lines, and a newline.
func (o *Output) Line(format string, args ...any) {
	o.write(safetext.Strip(fmt.Sprintf(format, args...)) + "\n")
}

// Notice is a dim [Output.Line].
func (o *Output) Notice(format string, args ...any) {
	o.write(o.paint(dim, safetext.Strip(fmt.Sprintf(format, args...))) + "\n")
}

// Error prints an "error:" line, and a "hint:" line if err has advice from package hint.
func (o *Output) Error(err error) {
	text := o.paint(bold+red, "error:") + " " + safetext.Strip(err.Error()) + "\n"
	if advice := hint.Of(err); advice != "" {
		text += o.paint(yellow, "hint:") + " " + safetext.Strip(advice) + "\n"
	}
	o.write(text)
}

// Status prints a tool call as one line that fits the terminal.
func (o *Output) Status(tool, detail string) {
	oneLine := func(text string) string { return strings.Join(strings.Fields(safetext.Strip(text)), " ") }
	width, _ := o.size()
	head := "• " + oneLine(tool)
	line := cut(strings.TrimSpace(head+" "+oneLine(detail)), width-1)
	if rest, ok := strings.CutPrefix(line, head); ok {
		line = o.paint(cyan, head) + o.paint(dim, rest)
	}
	o.write(line + "\n")
}

// Diff prints a unified diff, and says how much it left out of a long one.
func (o *Output) Diff(unified string) { o.diff(unified, maxDiffLines, maxDiffColumns) }

// WholeDiff prints all of a diff, as one that the owner is to approve must be.
func (o *Output) WholeDiff(unified string) { o.diff(unified, math.MaxInt, math.MaxInt) }

func (o *Output) diff(unified string, maxLines, maxColumns int) {
	var out strings.Builder
	count, inHunk := 0, false
	for line := range strings.Lines(unified) {
		if count++; count > maxLines {
			continue
		}
		colour := plain
		switch {
		case line[0] == '@':
			colour, inHunk = cyan, true
		case !inHunk:
			colour = bold
		case line[0] == '+':
			colour = green
		case line[0] == '-':
			colour = red
		}
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		line = safetext.Escape(strings.ReplaceAll(line, "\t", tabSpaces))
		out.WriteString(o.paint(colour, cut(line, maxColumns)) + "\n")
	}
	if count > maxLines {
		out.WriteString(o.paint(dim, fmt.Sprintf("… %d of %d lines not shown", count-maxLines, count)) + "\n")
	}
	o.write(out.String())
}

// cut shortens text to at most width columns, ending it with an ellipsis.
func cut(text string, width int) string {
	if 2*len(text) <= width { // No character is wider than that.
		return text
	}
	used, keep := 0, 0
	for clusters := uniseg.NewGraphemes(text); clusters.Next(); {
		if used += clusters.Width(); used > width {
			return text[:keep] + "…"
		}
		if used < width {
			_, keep = clusters.Positions()
		}
	}
	return text
}
