package pdf

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"
	"golang.org/x/text/unicode/norm"

	"baihu/internal/document/grid"
	"baihu/internal/sorting"
)

// spot is where text stands, measured along its direction. y grows toward earlier lines.
type spot struct {
	angle                int
	left, right, y, size float64
}

// run is text on one line with no wide gap in it, or several of those that make a cell.
type run struct {
	spot
	text []byte
}

// layout keeps text in the order in which it is drawn, which is nearly always the order of reading.
type layout struct {
	runs   []run
	notes  []string
	spaced bool
	// last is the latest glyph, with the letter spacing that followed it.
	last     spot
	lastText string
	tracking float64
}

// Gaps, in ems.
const (
	wordGap   = 0.12
	columnGap = 1.0
)

func (l *layout) note(text string) { l.notes = append(l.notes, text) }

func (l *layout) add(text string, at spot, tracking float64) {
	if text == " " {
		l.spaced = true
		return
	}
	if len(text) > 2 && !strings.ContainsFunc(text, func(r rune) bool { return !isRTL(r) }) {
		runes := []rune(text) // A ligature's letters are in the order of reading, and its line is yet to be turned round.
		slices.Reverse(runes)
		text = string(runes)
	}
	em := max(at.size, l.last.size)
	gap, sameLine := at.left-l.last.right, len(l.runs) > 0 && at.angle == l.last.angle && math.Abs(at.y-l.last.y) < em/2
	if sameLine && text == l.lastText && math.Abs(at.left-l.last.left) < (at.right-at.left)/4 {
		return // Drawn twice, to look bold.
	}
	if !sameLine || gap > columnGap*em || at.right < l.last.left-min(em, 2*at.size) {
		l.runs = append(l.runs, run{spot: at})
	}
	r := &l.runs[len(l.runs)-1]
	if l.tracking < em/5 { // Wider than that, it is how a producer sets words apart.
		gap -= max(l.tracking, 0)
	}
	if len(r.text) > 0 && (l.spaced && gap > -em/20 || gap > wordGap*em && (gap > em/2 || !isUnspaced(text) || !isUnspaced(l.lastText))) {
		r.text = append(r.text, ' ')
	}
	if last := len(r.text) - 1; last >= 0 && isDigit(r.text[last]) && text != "" && isDigit(text[0]) && at.y-l.last.y > em/5 {
		r.text = append(r.text, '^') // Or a footnote's mark would become a part of the number.
	}
	if accent := combining(l.lastText); accent != "" && gap < -em/10 && len(r.text) > 0 && !l.spaced {
		r.text = r.text[:len(r.text)-len(l.lastText)]
		text = norm.NFC.String(strings.Replace(text, "ı", "i", 1) + accent)
	}
	r.text, r.left, r.right = append(r.text, text...), min(r.left, at.left), max(r.right, at.right)
	l.last, l.lastText, l.tracking, l.spaced = at, text, tracking, false
}

// combining is the mark for an accent that TeX draws by itself, ahead of its letter.
func combining(accent string) string {
	const spacing, marks = "´¨ˆ˜ˇ¸˚", "\u0301\u0308\u0302\u0303\u030c\u0327\u030a"
	if accent == "`" {
		return "\u0300"
	} else if i := strings.Index(spacing, accent); len(accent) == 2 && i >= 0 {
		return marks[i : i+2]
	}
	return ""
}

func isUnspaced(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

func class(r rune) bidi.Class {
	properties, _ := bidi.LookupRune(r)
	return properties.Class()
}

func isRTL(r rune) bool { return r >= 0x590 && (class(r) == bidi.R || class(r) == bidi.AL) }

// logical turns a line that is drawn from the left into the order of reading, if it is mostly Arabic or Hebrew.
func logical(text []byte) []byte {
	isLTR := func(r rune) bool { c := class(r); return c == bidi.L || c == bidi.EN || c == bidi.AN }
	runes := []rune(string(text))
	if !slices.ContainsFunc(runes, isRTL) {
		return text
	}
	lead := 0
	for _, r := range runes {
		if isRTL(r) {
			lead++
		} else if class(r) == bidi.L {
			lead--
		}
	}
	inner, outer := isRTL, isLTR
	if lead > 0 {
		slices.Reverse(runes)
		inner, outer = isLTR, isRTL
	}
	for start := 0; start < len(runes); start++ {
		end := start
		for i := start; inner(runes[start]) && i < len(runes) && !outer(runes[i]); i++ {
			if inner(runes[i]) {
				end = i
			}
		}
		slices.Reverse(runes[start : end+1])
		start = end
	}
	return []byte(string(runes))
}

// maxCellLines tells a cell of a table from a column of a page.
const maxCellLines = 8

// rows puts runs that stand side by side in one row. A cell's further lines are drawn before the next cell.
func (l *layout) rows() (rows [][]run) {
	for i, r := range l.runs {
		if r.text = logical(r.text); len(r.text) == 0 || i > 0 && r.overprints(l.runs[i-1].spot) && len(r.text) == len(l.runs[i-1].text) {
			continue
		}
		if len(rows) == 0 {
			rows = append(rows, []run{r})
			continue
		}
		row := rows[len(rows)-1]
		cell := &row[len(row)-1]
		switch {
		case r.angle != cell.angle:
		case r.left > cell.right && len(row) == 1:
			if first := firstLineOfCell(rows, r); first >= 0 {
				joined := rows[first][0]
				for _, line := range rows[first+1:] {
					joined.extend(line[0])
				}
				rows = append(rows[:first], []run{joined, r})
				continue
			}
		case r.left > cell.right && math.Abs(r.y-row[0].y) < 3*r.size:
			rows[len(rows)-1] = append(row, r)
			continue
		case len(row) > 1 && r.left > row[len(row)-2].right && r.y < cell.y && l.runs[i-1].y-r.y < 1.5*r.size && cell.y-r.y < maxCellLines*r.size:
			cell.extend(r)
			continue
		}
		rows = append(rows, []run{r})
	}
	return rows
}

func (s spot) overprints(other spot) bool {
	return max(math.Abs(s.y-other.y), math.Abs(s.left-other.left), math.Abs(s.right-other.right)) < s.size/8
}

func (r *run) extend(line run) {
	r.text = append(append(r.text, ' '), line.text...)
	r.left, r.right = min(r.left, line.left), max(r.right, line.right)
}

// firstLineOfCell finds, among the latest rows, where the cell to the left of r starts. It is -1 if there is none.
func firstLineOfCell(rows [][]run, r run) int {
	first := -1
	for i := len(rows) - 1; i >= 0 && len(rows[i]) == 1 && rows[i][0].right < r.left && rows[i][0].y < r.y+0.9*r.size; i-- {
		if first = i; len(rows)-i > maxCellLines {
			return -1
		}
	}
	if first >= 0 && r.y-rows[first][0].y > 3*r.size {
		return -1
	}
	return first
}

func (l *layout) markdown() string {
	var out strings.Builder
	rows := l.rows()
	for i := 0; i < len(rows); i++ {
		end := i
		for end < len(rows) && len(rows[end]) > 1 {
			end++
		}
		if end-i > 1 {
			out.WriteString("\n" + grid.Table(align(rows[i:end])) + "\n")
			i = end - 1
			continue
		}
		if i > 0 && len(rows[i-1]) == 1 && math.Abs(rows[i-1][0].y-rows[i][0].y) > 1.8*rows[i][0].size {
			out.WriteByte('\n')
		}
		if last := &rows[i][len(rows[i])-1]; i+1 < len(rows) && len(rows[i+1]) == 1 && isHyphenated(last.text, rows[i+1][0].text) {
			rest, after, _ := bytes.Cut(rows[i+1][0].text, []byte(" "))
			last.text, rows[i+1][0].text = append(last.text[:len(last.text)-1], rest...), after
		}
		for j, r := range rows[i] {
			if j > 0 {
				out.WriteString("  ")
			}
			out.Write(r.text)
		}
		out.WriteByte('\n')
	}
	for _, note := range l.notes {
		out.WriteString("- " + note + "\n")
	}
	return strings.TrimLeft(strings.ReplaceAll(out.String(), "\n\n\n", "\n\n"), "\n")
}

func isHyphenated(line, next []byte) bool {
	before, _ := utf8.DecodeLastRune(bytes.TrimSuffix(line, []byte("-")))
	after, _ := utf8.DecodeRune(next)
	return bytes.HasSuffix(line, []byte("-")) && unicode.IsLetter(before) && unicode.IsLower(after)
}

// align gives each cell the column that it overlaps. The fullest rows say where the columns are.
func align(rows [][]run) [][]string {
	const maxColumns = 64
	var columns []spot
	overlapping := func(r run) int {
		return slices.IndexFunc(columns, func(c spot) bool { return r.left <= c.right && c.left <= r.right })
	}
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b []run) int { return len(b) - len(a) }) {
		for _, r := range row {
			if overlapping(r) < 0 && len(columns) < maxColumns {
				columns = append(columns, r.spot)
			}
		}
	}
	sorting.By(columns, func(a, b spot) int { return cmp.Compare(a.left, b.left) })
	table := make([][]string, len(rows))
	for i, row := range rows {
		for _, r := range row {
			table[i] = append(append(table[i], make([]string, max(overlapping(r)-len(table[i]), 0))...), string(r.text))
		}
	}
	return closeUp(table)
}

// closeUp joins neighbouring columns of which no row fills both, as when numbers stand at the right under a heading at the left.
func closeUp(table [][]string) [][]string {
	for c := 0; slices.ContainsFunc(table, func(row []string) bool { return len(row) > c+1 }); {
		if slices.ContainsFunc(table, func(row []string) bool { return len(row) > c+1 && row[c] != "" && row[c+1] != "" }) {
			c++
			continue
		}
		for i, row := range table {
			if len(row) > c+1 {
				table[i] = slices.Replace(row, c, c+2, row[c]+row[c+1])
			}
		}
	}
	return table
}
