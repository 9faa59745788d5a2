// Package grid writes rows of cells as a Markdown table.
package grid

import (
	"slices"
	"strings"
)

// Table takes the first row as the heading.
func Table(rows [][]string) string {
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	if width == 0 {
		return ""
	}
	var table strings.Builder
	table.WriteString(Heading(append(rows[0], make([]string, width-len(rows[0]))...)))
	for _, row := range rows[1:] {
		table.WriteString(Row(append(row, make([]string, width-len(row))...)))
	}
	return table.String()
}

// Lines is for a table within a cell, where Markdown has none.
func Lines(rows [][]string) string {
	var text strings.Builder
	for _, row := range rows {
		cells := slices.DeleteFunc(row, func(cell string) bool { return strings.TrimSpace(cell) == "" })
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		text.WriteString(strings.Join(cells, "; ") + "\n")
	}
	return text.String()
}

// Heading starts a table.
func Heading(cells []string) string {
	return Row(cells) + strings.Repeat("| --- ", len(cells)) + "|\n"
}

// Row is one line, whatever its cells hold.
func Row(cells []string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString("| ")
		lines := strings.FieldsFunc(strings.TrimSpace(cell), func(r rune) bool { return r == '\n' || r == '\r' })
		row.WriteString(strings.ReplaceAll(strings.Join(lines, "<br>"), "|", `\|`))
		row.WriteByte(' ')
	}
	return row.String() + "|\n"
}
