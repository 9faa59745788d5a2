package terminal

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"baihu/internal/safetext"
)

const (
	maxHeldRows = 40 // a longer table is drawn in parts
	maxRowBytes = 4096
	maxColumns  = 32
	columnGap   = "  "
)

type table struct {
	held   []string
	header []cell // set once the first part is drawn
	widths []int
}

type cell struct {
	styled string
	width  int
}

func (m *Markdown) addRow(final bool) (int, bool) {
	row, _, ended := strings.Cut(m.pending[:min(len(m.pending), maxRowBytes)], "\n")
	tooLong := len(row) == maxRowBytes
	if !ended && !tooLong && !final {
		return 0, false
	}
	t := &m.table
	needsDelimiter := t.header == nil && len(t.held) == 1
	if tooLong || strings.Count(row, "|") > maxColumns || needsDelimiter && !isDelimiter(row) {
		m.endTable()
		m.midLine = true
		return 0, true
	}
	if t.held = append(t.held, row); len(t.held) == maxHeldRows {
		m.drawRows()
	}
	return min(len(row)+1, len(m.pending)), true
}

func isDelimiter(row string) bool {
	return strings.Trim(row, "|:- \t") == "" && strings.Contains(row, "-")
}

func (m *Markdown) endTable() {
	if t := m.table; t.header == nil && len(t.held) == 1 {
		m.canvas.inlines(plain, t.held[0])
		m.canvas.add(plain, "\n")
	} else if len(t.held) > 0 {
		m.drawRows()
	}
	m.table = table{}
}

func (m *Markdown) drawRows() {
	t := &m.table
	first := t.header == nil
	if first {
		t.header, t.held = t.measure(bold, t.held[0]), t.held[2:]
	}
	var rows [][]cell
	for _, row := range t.held {
		rows = append(rows, t.measure(plain, row))
	}
	t.held = nil

	total := len(columnGap) * (len(t.widths) - 1)
	for _, width := range t.widths {
		total += width
	}
	if width, _ := m.output.size(); total >= width && len(rows) > 0 {
		m.drawRecords(rows)
		return
	}
	if first {
		m.drawRow(t.header)
		m.canvas.add(dim, strings.Repeat("─", total))
		m.canvas.add(plain, "\n")
	}
	for _, row := range rows {
		m.drawRow(row)
	}
}

func (m *Markdown) drawRow(row []cell) {
	padding := ""
	for i, c := range row {
		m.canvas.add(plain, padding+c.styled)
		padding = strings.Repeat(" ", m.table.widths[i]-c.width) + columnGap
	}
	m.canvas.add(plain, "\n")
}

// drawRecords lists each cell under its heading, for a table too wide for the terminal.
func (m *Markdown) drawRecords(rows [][]cell) {
	for _, row := range rows {
		bullet := "• "
		for i, c := range append(row, make([]cell, max(0, len(m.table.header)-len(row)))...) {
			if header := m.table.header; i < len(header) && header[i].width > 0 {
				bullet += header[i].styled + ": "
			}
			m.canvas.add(plain, bullet+c.styled+"\n")
			bullet = "  "
		}
	}
}

// measure formats the cells of a row and widens the columns to fit them.
func (t *table) measure(s style, row string) []cell {
	const escapedBar = "\x00" // Stripped text holds no NUL.
	row = strings.TrimSpace(strings.ReplaceAll(row, `\|`, escapedBar))
	texts := strings.Split(strings.TrimSuffix(row[1:], "|"), "|")
	t.widths = append(t.widths, slices.Repeat([]int{0}, max(0, len(texts)-len(t.widths)))...)
	cells := make([]cell, len(texts))
	for i, text := range texts {
		var c canvas
		c.inlines(s, strings.ReplaceAll(strings.TrimSpace(text), escapedBar, "|"))
		styled := c.take()
		cells[i] = cell{styled, uniseg.StringWidth(safetext.Strip(styled))}
		t.widths[i] = max(t.widths[i], cells[i].width)
	}
	return cells
}
