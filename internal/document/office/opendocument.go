package office

import (
	"cmp"
	"strings"

	"baihu/internal/document/grid"
)

// maxRepeats bounds a run of equal rows, cells or spaces, which a few bytes can declare.
const maxRepeats = 1000

func repeats(n *node, attribute string) int { return max(number(n.attr(attribute)), 1) }

// openText reads OpenDocument's paragraphs, lists and tables.
type openText struct {
	listStyles map[string]*node
	// listStyle and depth belong to the list that is being read.
	listStyle *node
	depth     int
	// counts holds where the latest list of each style has got to, which a later one may continue.
	counts map[*node]*[listLevels]int
}

func (a *archive) openDocument() {
	if len(a.tree("META-INF/manifest.xml").all("encryption-data")) > 0 {
		a.fail(ErrEncrypted)
		return
	}
	o := openText{listStyles: map[string]*node{}, counts: map[*node]*[listLevels]int{}}
	learnStyles := func(styles *node) {
		for _, style := range styles.all("list-style") {
			o.listStyles[style.attr("name")] = style
		}
	}
	styles := a.tree("styles.xml")
	learnStyles(styles)
	table, kind, count, wanted := sheetTable{archive: a}, "", 0, true
	enter := func(n *node) bool {
		switch {
		case named("text", "spreadsheet", "presentation", "drawing")(n):
			kind = n.name
		case n.name == "table" && kind == "spreadsheet":
			table.end()
			count++
			wanted = a.section("Sheet", count, n.attr("name"))
		default:
			return named("document-content", "body", "section", "table-row-group", "table-header-rows", "table-rows")(n)
		}
		return true
	}
	a.stream("content.xml", enter, func(n *node) {
		switch {
		case kind == "":
			learnStyles(n)
		case n.name == "page":
			if count++; a.section("Slide", count, "") {
				a.block(o.text(n))
			}
		case !wanted:
		case n.name == "table-row":
			cells := o.row(n)
			for i := 0; i < min(repeats(n, "number-rows-repeated"), maxRepeats) && len(cells) > 0; i++ {
				table.add(cells)
			}
		case kind == "text":
			a.block(o.text(n))
		}
	})
	table.end()
	if kind != "text" {
		a.counted(count, "slides or sheets")
		return
	}
	for _, margin := range append(styles.all("header"), styles.all("footer")...) {
		if text := strings.TrimSpace(o.text(margin)); text != "" {
			a.block("Page " + margin.name + ":\n" + text)
		}
	}
}

// row has the cells that are not empty, each as the program that saved it showed it.
func (o openText) row(n *node) map[int]string {
	cells, column := map[int]string{}, 0
	for _, cell := range n.children {
		if !strings.HasSuffix(cell.name, "table-cell") {
			continue
		}
		text, count := cmp.Or(strings.TrimSpace(o.text(cell)), cell.attr("date-value"), cell.attr("value")), repeats(cell, "number-columns-repeated")
		for i := 0; i < min(count, maxRepeats) && text != ""; i++ {
			cells[column+i] = text
		}
		column += min(count, 1<<14)
	}
	return cells
}

func (o openText) text(n *node) string {
	switch n.name {
	case "tracked-changes", "binary-data", "table-of-content-source", "forms":
		return ""
	case "p":
		return n.join(o.inline) + "\n"
	case "h":
		return heading(number(n.attr("outline-level")), n.join(o.inline)) + "\n"
	case "desc":
		return picture(n.content())
	case "frame":
		if text := strings.Join(strings.Fields(n.content()), " "); n.attr("class") == "title" && text != "" {
			return heading(3, strings.ReplaceAll(n.join(o.text), "\n", " ")) + "\n"
		}
	case "notes":
		if text := strings.TrimSpace(n.join(o.text)); text != "" {
			return "\nNotes: " + text + "\n"
		}
	case "annotation":
		return " [comment: " + strings.TrimSpace(n.join(o.text)) + "] "
	case "list":
		return o.list(n)
	case "table":
		var rows [][]string
		for _, row := range n.all("table-row") {
			var cells []string
			for column, text := range o.row(row) {
				if column < maxRepeats {
					cells = append(cells, make([]string, max(column+1-len(cells), 0))...)
					cells[column] = text
				}
			}
			rows = append(rows, cells)
		}
		return grid.Table(rows)
	}
	return n.join(o.text)
}

func (o openText) inline(n *node) string {
	switch n.name {
	case "":
		return strings.ReplaceAll(n.text, "\n", " ")
	case "s":
		return strings.Repeat(" ", min(repeats(n, "c"), 8))
	case "tab":
		return "\t"
	case "line-break":
		return "\n"
	case "a":
		return link(n.join(o.inline), n.attr("href"))
	case "note":
		return " [note: " + strings.TrimSpace(n.at("note-body").join(o.text)) + "]"
	case "annotation":
		return o.text(n)
	case "frame", "custom-shape", "g", "rect":
		return "\n" + o.text(n)
	case "ruby-text":
		return ""
	}
	return n.join(o.inline)
}

func (o openText) list(n *node) string {
	o.listStyle = cmp.Or(o.listStyles[n.attr("style-name")], o.listStyle)
	level := min(o.depth, listLevels-1)
	o.depth++
	if o.counts[o.listStyle] == nil || level == 0 && !isSet(n.attr("continue-numbering")) && n.attr("continue-list") == "" {
		o.counts[o.listStyle] = new([listLevels]int)
	}
	counts, styles := o.counts[o.listStyle], map[int]*node{}
	for _, style := range o.listStyle.all("list-level-style-number") {
		styles[number(style.attr("level"))-1] = style
	}
	return n.join(func(item *node) string {
		if item.name != "list-item" || item.at("p") == nil && item.at("h") == nil {
			return item.join(o.text)
		}
		counts[level]++
		clear(counts[level+1:])
		label := "-"
		if style := styles[level]; style.attr("num-format") != "" {
			var parts []string
			for i := max(level+1-repeats(style, "display-levels"), 0); i <= level; i++ {
				parts = append(parts, ordinal(max(counts[i], 1)+repeats(styles[i], "start-value")-1, styles[i].attr("num-format")))
			}
			label = style.attr("num-prefix") + strings.Join(parts, ".") + style.attr("num-suffix")
		}
		if text := item.join(o.text); strings.TrimSpace(text) != "" {
			return strings.Repeat("  ", level) + label + " " + text
		}
		return ""
	})
}
