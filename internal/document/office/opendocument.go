package office

import (
	"cmp"
	"strings"
)

// The size of a sheet bounds a run of equal rows or cells, which a few bytes can declare.
const maxRows, maxColumns = 1 << 20, 1 << 14

func repeats(n *node, attribute string) int { return max(number(n.attr(attribute)), 1) }

// openText reads OpenDocument's paragraphs, lists and tables.
type openText struct {
	*archive
	listStyles map[string]*node
	// listStyle and depth belong to the list that is being read.
	listStyle *node
	depth     int
	inCell    bool
	// counts holds where the latest list of each style has got to, which a later one may continue.
	counts map[*node]*[listLevels]int
}

// openDocument takes the folder of one that is embedded, or "".
func (a *archive) openDocument(folder string) {
	if len(a.tree(folder+"META-INF/manifest.xml").all("encryption-data")) > 0 {
		a.fail(ErrEncrypted)
		return
	}
	o := openText{archive: a, listStyles: map[string]*node{}, counts: map[*node]*[listLevels]int{}}
	learnStyles := func(styles *node) {
		for _, style := range styles.all("list-style") {
			o.listStyles[style.attr("name")] = style
		}
	}
	styles := a.tree(folder + "styles.xml")
	learnStyles(styles)
	table, kind, count, wanted := sheetTable{archive: a}, "", 0, true
	margins := map[string]string{}
	enter := func(n *node) bool {
		switch {
		case kind == "" && named("text", "spreadsheet", "presentation", "drawing", "chart")(n):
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
	a.stream(folder+"content.xml", enter, func(n *node) {
		switch {
		case kind == "":
			learnStyles(n)
		case strings.HasSuffix(n.name, "er-decl"): // A header or a footer.
			margins[n.attr("name")] = n.content()
		case n.name == "page":
			if count++; a.section("Slide", count, "") {
				a.block(o.text(n))
				a.template(margins[n.attr("use-header-name")] + " " + margins[n.attr("use-footer-name")])
				o.master(styles, n.attr("master-page-name"))
			}
		case !wanted:
		case n.name == "table-row":
			cells := o.row(n)
			for i := 0; i < min(repeats(n, "number-rows-repeated"), maxRows) && len(cells) > 0 && a.err == nil; i++ {
				table.add(cells)
			}
		case kind == "text", kind == "chart", n.name == "shapes":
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

// master leaves out the frames that only say how a slide's own are to look.
func (o openText) master(styles *node, name string) {
	for _, master := range styles.at("master-styles").all("master-page") {
		for i := 0; master.attr("name") == name && i < len(master.children); i++ {
			if shape := master.children[i]; shape.name != "notes" && (shape.attr("class") == "" || shape.attr("class") == "footer") {
				o.template(o.text(shape))
			}
		}
	}
}

// row has the cells that are not empty, each as the program that saved it showed it.
func (o openText) row(n *node) map[int]string {
	cells, column := map[int]string{}, 0
	o.inCell = true
	for _, cell := range n.children {
		if !strings.HasSuffix(cell.name, "table-cell") {
			continue
		}
		if len(cell.children) > 1 && cell.children[0].name == "annotation" { // The value comes first.
			cell.children = append(cell.children[1:], cell.children[0])
		}
		text, count := cmp.Or(strings.TrimSpace(o.text(cell)), cell.attr("date-value"), cell.attr("value")), repeats(cell, "number-columns-repeated")
		for i := 0; i < min(count, maxColumns-column) && text != ""; i++ {
			cells[column+i] = text
		}
		column += min(count, maxColumns)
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
	case "object", "image":
		return o.embedded(n.attr("href")) + n.join(o.text)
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
				cells = append(cells, make([]string, max(column+1-len(cells), 0))...)
				cells[column] = text
			}
			rows = append(rows, cells)
		}
		return tableIn(o.inCell)(rows)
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
