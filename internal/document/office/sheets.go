package office

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"baihu/internal/document/grid"
)

// sheetTable writes a sheet's rows as they come, without the rows and columns that are empty.
type sheetTable struct {
	*archive
	pending []map[int]string
	// columns are those of the table that has been started.
	columns []int
}

func (t *sheetTable) add(cells map[int]string) {
	const lookAhead = 500
	maps.DeleteFunc(cells, func(_ int, text string) bool { return strings.TrimSpace(text) == "" })
	if len(cells) > 0 {
		t.pending = append(t.pending, cells)
	}
	if len(t.pending) == lookAhead {
		t.flush()
	}
}

// flush starts another table if the rows have columns that the last one lacks.
func (t *sheetTable) flush() {
	used := map[int]string{}
	for _, column := range t.columns {
		used[column] = ""
	}
	for _, row := range t.pending {
		maps.Copy(used, row)
	}
	line := grid.Row
	if len(used) > len(t.columns) {
		if t.columns != nil {
			t.write("\n")
		}
		t.columns, line = slices.Sorted(maps.Keys(used)), grid.Heading
	}
	cells := make([]string, len(t.columns))
	for _, row := range t.pending {
		for i, column := range t.columns {
			cells[i] = row[column]
		}
		t.write(line(cells))
		line = grid.Row
	}
	t.pending = nil
}

func (t *sheetTable) end() {
	if t.flush(); t.columns != nil {
		t.write("\n")
	}
	t.columns = nil
}

// cells reads a workbook's values.
type cells struct {
	strings []string
	// formats has the number format of each style.
	formats  []string
	from1904 bool
}

func (a *archive) workbook(main string) {
	book, related := a.tree(main), a.relations(main)
	c := cells{from1904: isSet(book.at("workbookPr").attr("date1904"))}
	if shared := related.first("sharedStrings"); shared != "" {
		a.stream(shared, named("sst"), func(n *node) { c.strings = append(c.strings, richText(n)) })
	}
	styles, codes := a.tree(related.first("styles")), map[string]string{}
	for _, format := range styles.at("numFmts").all("numFmt") {
		codes[format.attr("numFmtId")] = format.attr("formatCode")
	}
	for _, style := range styles.at("cellXfs").all("xf") {
		c.formats = append(c.formats, cmp.Or(codes[style.attr("numFmtId")], builtInFormat(number(style.attr("numFmtId")))))
	}
	targets, sheets := related.byID(), book.at("sheets").all("sheet")
	a.counted(len(sheets), "sheets")
	if len(sheets) > 1 && a.first == 1 {
		var names []string
		for i, sheet := range sheets {
			names = append(names, strconv.Itoa(i+1)+" "+sheet.attr("name"))
		}
		a.block("Sheets: " + strings.Join(names, ", "))
	}
	for i, sheet := range sheets {
		name := sheet.attr("name")
		if cmp.Or(sheet.attr("state"), "visible") != "visible" {
			name += " (hidden)"
		}
		if part := targets[sheet.relation()]; a.section("Sheet", i+1, name) && part != "" {
			a.sheet(part, c)
		}
	}
}

func (a *archive) sheet(part string, c cells) {
	table := sheetTable{archive: a}
	a.stream(part, named("worksheet", "sheetData"), func(row *node) {
		texts, column := map[int]string{}, 0
		for _, cell := range row.all("c") {
			column = cmp.Or(columnOf(cell.attr("r")), column+1)
			texts[column] = c.text(cell)
		}
		table.add(texts)
	})
	table.end()
	related := a.relations(part)
	for _, comment := range a.tree(related.first("comments")).all("comment") {
		a.block("Comment on " + comment.attr("ref") + ": " + richText(comment))
	}
	for _, shape := range a.tree(related.first("drawing")).all("txBody") {
		a.block(drawing{archive: a}.text(shape))
	}
}

// columnOf is 28 for AB7.
func columnOf(reference string) (column int) {
	for i := 0; i < min(len(reference), 3) && reference[i] >= 'A'; i++ {
		column = column*26 + int(reference[i]&0x1f)
	}
	return column
}

func richText(n *node) string {
	return n.join(func(child *node) string {
		switch child.name {
		case "t":
			return strings.ReplaceAll(child.content(), "_x000D_", "")
		case "rPh": // How it is pronounced.
			return ""
		}
		return richText(child)
	})
}

func (c cells) text(cell *node) string {
	value := cell.at("v").content()
	if formula := cell.at("f").content(); value == "" && formula != "" && cell.attr("t") != "str" {
		return "=" + formula // The program that wrote it did not work it out.
	}
	switch cell.attr("t") {
	case "s":
		if i := number(value); value != "" && i >= 0 && i < len(c.strings) {
			return c.strings[i]
		}
		return ""
	case "inlineStr":
		return cmp.Or(richText(cell.at("is")), value)
	case "b":
		return strings.ToUpper(strconv.FormatBool(isSet(value)))
	case "str", "e", "d":
		return value
	}
	var format string
	if i := number(cell.attr("s")); i >= 0 && i < len(c.formats) {
		format = c.formats[i]
	}
	return display(value, format, c.from1904)
}
