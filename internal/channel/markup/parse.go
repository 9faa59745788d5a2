// Package markup turns Markdown into messages in a chat service's own markup, each within its limit.
package markup

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"baihu/internal/markdown"
)

// Marks say how a span looks.
type Marks uint8

// The marks. Block and Quote go with no other.
const (
	Bold Marks = 1 << iota
	Italic
	Strike
	Code
	// Block is a block of code.
	Block
	// Quote is the sign before a quoted line. It has no text.
	Quote
)

// Span is text that looks the same throughout. Each is marked up by itself, so a message can end
// after any span, or within one, and still be well formed. Only a Block has more than one line.
type Span struct {
	Text  string
	Marks Marks
	// Link is where the text leads, and Language what a Block is written in.
	Link, Language string
}

// Line is the spans of one line, or a Block.
type Line []Span

// Plain returns text that is to be shown as it is.
func Plain(text string) []Line {
	var lines []Line
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, Line{{Text: line}})
	}
	return lines
}

// Parse reads Markdown. HTML in it stays text, and an image becomes a link (N7).
func Parse(text string) []Line {
	r := reader{source: []byte(strings.ToValidUTF8(text, "\uFFFD"))}
	tree := markdown.Parse(r.source, extension.NewTableParser(), extension.NewStrikethroughParser())
	if tree == nil {
		return Plain(string(r.source))
	}
	r.blocks(tree, false)
	return r.lines
}

type reader struct {
	source []byte
	lines  []Line
	// margin starts each line, for the quotes and lists that it is in.
	margin Line
	// bullet, if set, is the whole start of the next line.
	bullet Line
}

// deepestMargin keeps a long chain of nested quotes from being repeated on every line.
const deepestMargin = 8

func (r *reader) newLine() {
	start := r.margin
	if r.bullet != nil {
		start, r.bullet = r.bullet, nil
	}
	r.lines = append(r.lines, append(Line{}, start...))
}

func (r *reader) add(style Span, text string) {
	for i, piece := range strings.Split(text, "\n") {
		if i > 0 {
			r.newLine()
		}
		line := &r.lines[len(r.lines)-1]
		if style.Text = piece; piece != "" {
			*line = append(*line, style)
		}
	}
}

func (r *reader) blocks(parent ast.Node, tight bool) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if !tight && n != parent.FirstChild() {
			r.lines = append(r.lines, nil)
		}
		r.block(n)
	}
}

func (r *reader) block(n ast.Node) {
	switch n := n.(type) {
	case *ast.Blockquote:
		if r.bullet != nil {
			r.newLine()
		}
		r.within(Span{Marks: Quote}, func() { r.blocks(n, false) })
	case *ast.List:
		r.list(n)
	case *ast.CodeBlock:
		language, _ := n.Language(r.source)
		r.code(n.Value.Str(r.source), language)
	case *gfm.Table:
		r.code(r.table(n), "")
	default:
		r.newLine()
		r.leaf(n)
	}
}

func (r *reader) leaf(n ast.Node) {
	switch n := n.(type) {
	case *ast.Heading:
		r.inlines(n, Span{Marks: Bold})
	case *ast.ThematicBreak:
		r.add(Span{}, "———")
	case *ast.HTMLBlock:
		r.add(Span{}, strings.TrimRight(n.Value.Str(r.source), "\r\n"))
	case *ast.LinkReferenceDefinition:
		r.add(Span{}, strings.TrimSpace("["+n.Label.Value(r.source)+"]: "+n.Destination.Value(r.source)+" "+n.Title.Value(r.source)))
	default:
		r.inlines(n, Span{})
	}
}

func (r *reader) within(margin Span, read func()) {
	outer := r.margin
	if len(outer) < deepestMargin {
		r.margin = slices.Concat(outer, Line{margin})
	}
	read()
	r.margin = outer
}

func (r *reader) list(list *ast.List) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item, number = item.NextSibling(), number+1 {
		bullet := "• "
		if list.Marker == '.' || list.Marker == ')' {
			bullet = strconv.Itoa(number) + ". "
		}
		if r.bullet != nil {
			r.newLine()
		}
		r.bullet = append(append(Line{}, r.margin...), Span{Text: bullet})
		r.within(Span{Text: "   "}, func() { r.blocks(item, true) })
		if r.bullet != nil {
			r.newLine()
		}
	}
}

func (r *reader) code(text, language string) {
	if r.bullet != nil {
		r.newLine()
	}
	const longestLanguage = 20
	if len(language) > longestLanguage || strings.Trim(strings.ToLower(language), "abcdefghijklmnopqrstuvwxyz0123456789+#-") != "" {
		language = ""
	}
	r.lines = append(r.lines, Line{{Text: strings.TrimRight(text, "\r\n"), Marks: Block, Language: language}})
}

func (r *reader) inlines(parent ast.Node, style Span) {
	with := func(mark Marks) Span { return Span{Marks: style.Marks | mark, Link: style.Link} }
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		switch n := n.(type) {
		case *ast.Text:
			if r.add(style, n.Value.Value(r.source)); n.SoftLineBreak() || n.HardLineBreak() {
				r.newLine()
			}
		case *ast.CodeSpan:
			r.add(with(Code), n.Value.Value(r.source))
		case *ast.RawHTML:
			r.add(style, n.Value.Str(r.source))
		case *ast.AutoLink:
			r.add(style, n.Label.Value(r.source))
		case *ast.Strong:
			r.inlines(n, with(Bold))
		case *ast.Emphasis:
			r.inlines(n, with(Italic))
		case *gfm.Strikethrough:
			r.inlines(n, with(Strike))
		case *ast.Link:
			r.link(n, style, n.Destination.Value(r.source))
		case *ast.Image:
			r.link(n, style, n.Destination.Value(r.source))
		default:
			r.inlines(n, style)
		}
	}
}

// link writes out an address that cannot be hidden behind text. Other schemes can mention a user.
func (r *reader) link(n ast.Node, style Span, address string) {
	const longestLink = 300
	switch {
	case !n.HasChildren():
		r.add(style, address)
	case isWebAddress(address) && len(address) <= longestLink && !strings.ContainsAny(address, "<>|\"` \t\r\n"):
		r.inlines(n, Span{Marks: style.Marks, Link: address})
	default:
		r.inlines(n, style)
		r.add(style, " ("+address+")")
	}
}

func isWebAddress(text string) bool {
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

// table lines the cells up, since no service has tables.
func (r *reader) table(table ast.Node) string {
	const widestColumn = 40
	var rows [][]string
	var widths []int
	_ = ast.Walk(table, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if _, isCell := n.(*gfm.TableCell); !isCell || !entering {
			return ast.WalkContinue, nil
		}
		if n.PreviousSibling() == nil {
			rows = append(rows, nil)
		}
		row, text := &rows[len(rows)-1], r.cell(n)
		if len(*row) == len(widths) {
			widths = append(widths, 0)
		}
		widths[len(*row)] = max(widths[len(*row)], min(uniseg.StringWidth(text), widestColumn))
		*row = append(*row, text)
		return ast.WalkSkipChildren, nil
	})
	var out strings.Builder
	for _, row := range rows {
		for i, cell := range row {
			if out.WriteString(cell); i < len(row)-1 {
				out.WriteString(strings.Repeat(" ", max(widths[i]-uniseg.StringWidth(cell), 0)) + " | ")
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}

func (r *reader) cell(n ast.Node) string {
	inner := reader{source: r.source, lines: []Line{nil}}
	inner.inlines(n, Span{})
	var text strings.Builder
	for _, line := range inner.lines {
		for _, span := range line.joined() {
			text.WriteString(spelledOut(span.Text, span))
		}
	}
	return text.String()
}

// spelledOut follows the text of a span with its link.
func spelledOut(text string, span Span) string {
	if span.Link == "" || span.Link == span.Text {
		return text
	}
	return text + " (" + span.Link + ")"
}

// joined makes one of the neighbours that look the same.
func (l Line) joined() Line {
	var joined Line
	for len(l) > 0 {
		var text strings.Builder
		span := l[0]
		for first := true; len(l) > 0 && (first || l[0].Marks == span.Marks && l[0].Link == span.Link && span.Marks != Quote); l, first = l[1:], false {
			text.WriteString(l[0].Text)
		}
		span.Text = text.String()
		joined = append(joined, span)
	}
	return joined
}
