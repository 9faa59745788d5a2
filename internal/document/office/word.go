package office

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"baihu/internal/document/grid"
)

// wordText reads the paragraphs and tables of one part.
type wordText struct {
	*archive
	targets map[string]string
	styles  map[string]*node
	lists   map[string]wordList
	inCell  bool
}

// wordList has the definition and the first number of each level, and how many items each has had.
type wordList struct {
	levels [listLevels]*node
	starts [listLevels]int
	counts *[listLevels]int
}

const listLevels = 9

func (a *archive) word(main string) {
	related := a.relations(main)
	w := wordText{archive: a, targets: related.byID(), styles: map[string]*node{}, lists: map[string]wordList{}}
	for _, style := range a.tree(related.first("styles")).all("style") {
		w.styles[style.attr("styleId")] = style
	}
	w.readLists(a.tree(related.first("numbering")))
	a.stream(main, named("document", "body", "sdt", "sdtContent"), func(n *node) { a.block(w.text(n)) })
	written := map[string]bool{"": true}
	for _, r := range related {
		switch r.kind {
		case "footnotes", "endnotes", "comments":
			w.targets = a.relations(r.target).byID()
			for _, note := range a.tree(r.target).all(strings.TrimSuffix(r.kind, "s")) {
				if text := strings.TrimSpace(w.text(note)); text != "" {
					a.block(noteMark(note.name, note) + ": " + strings.TrimPrefix(note.attr("author")+": ", ": ") + text)
				}
			}
		case "header", "footer":
			w.targets = a.relations(r.target).byID()
			if text := strings.TrimSpace(w.text(a.tree(r.target))); !written[text] {
				written[text] = true
				a.block("Page " + r.kind + ":\n" + text)
			}
		}
	}
}

func noteMark(kind string, n *node) string {
	return "[^" + strings.TrimSuffix(strings.TrimPrefix(kind, "footnote"), "Reference") + n.attr("id") + "]"
}

func levelOf(text string) int { return min(max(number(text), 0), listLevels-1) }

func (list *wordList) define(levels *node) {
	for _, level := range levels.all("lvl") {
		i := levelOf(level.attr("ilvl"))
		list.levels[i], list.starts[i] = level, number(level.at("start").attr("val"))
	}
}

func (w wordText) readLists(numbering *node) {
	definitions := map[string]wordList{}
	for _, definition := range numbering.all("abstractNum") {
		list := wordList{counts: new([listLevels]int)}
		list.define(definition)
		definitions[definition.attr("abstractNumId")] = list
	}
	for _, n := range numbering.all("num") {
		list, defined := definitions[n.at("abstractNumId").attr("val")]
		list.define(n)
		for _, override := range n.all("lvlOverride") {
			if start := override.at("startOverride"); start != nil { // It then counts by itself.
				list.starts[levelOf(override.attr("ilvl"))], list.counts = number(start.attr("val")), new([listLevels]int)
			}
		}
		if defined {
			w.lists[n.attr("numId")] = list
		}
	}
}

func (w wordText) text(n *node) string {
	if n == nil {
		return ""
	}
	switch n.name {
	case "t":
		return n.content()
	case "tab", "ptab":
		return "\t"
	case "br", "cr":
		return "\n"
	case "noBreakHyphen":
		return "-"
	case "pPr", "del", "moveFrom", "rt":
		return ""
	case "footnoteReference", "endnoteReference", "commentReference":
		return noteMark(n.name, n)
	case "docPr":
		return picture(n.attr("descr"))
	case "chart", "relIds":
		return "\n" + w.graphic(n, w.targets)
	case "object": // Its picture shows the same.
		if text := w.embedded(w.targets[n.at("OLEObject").relation()]); text != "" {
			return text
		}
	case "imagedata", "blip":
		return w.embedded(w.targets[cmp.Or(n.attr("embed"), n.relation())])
	case "hyperlink":
		return link(n.join(w.text), w.targets[n.relation()])
	case "txbxContent":
		return "\n" + n.join(w.text)
	case "r":
		if hidden := n.at("rPr", "vanish"); hidden != nil && isSet(cmp.Or(hidden.attr("val"), "1")) {
			return ""
		}
	case "p":
		return w.paragraph(n) + "\n"
	case "tbl":
		var rows [][]string
		table := tableIn(w.inCell)
		w.inCell = true
		for _, row := range n.all("tr") {
			cells := blanks(number(row.at("trPr", "gridBefore").attr("val")))
			for _, cell := range row.all("tc") {
				cells = append(append(cells, cell.join(w.text)), blanks(number(cell.at("tcPr", "gridSpan").attr("val"))-1)...)
			}
			rows = append(rows, cells)
		}
		return table(rows)
	}
	return n.join(w.text)
}

func tableIn(cell bool) func([][]string) string {
	if cell {
		return grid.Lines
	}
	return grid.Table
}

// blanks are the cells that a wide one covers.
func blanks(count int) []string { return make([]string, min(max(count, 0), 64)) }

// property is a paragraph's own, or its style's.
func (w wordText) property(paragraph *node, path ...string) string {
	value, style := paragraph.at("pPr").at(path...).attr("val"), w.styles[paragraph.at("pPr", "pStyle").attr("val")]
	for depth := 0; value == "" && style != nil && depth < 16; depth++ {
		value, style = style.at("pPr").at(path...).attr("val"), w.styles[style.at("basedOn").attr("val")]
	}
	return value
}

func (w wordText) paragraph(n *node) string {
	text := n.join(w.text)
	if strings.TrimSpace(text) == "" {
		return ""
	}
	text = w.lists[w.property(n, "numPr", "numId")].label(levelOf(w.property(n, "numPr", "ilvl"))) + text
	id := n.at("pPr", "pStyle").attr("val")
	style := strings.ToLower(cmp.Or(w.styles[id].at("name").attr("val"), id))
	if level, isHeading := strings.CutPrefix(style, "heading"); isHeading || style == "title" {
		return heading(number(strings.TrimSpace(level)), text)
	} else if level := w.property(n, "outlineLvl"); level != "" && number(level) < listLevels {
		return heading(number(level)+1, text)
	}
	return text
}

// label is an item's bullet or its number, such as 4.2 or (b), by which the text may refer to it.
func (list wordList) label(level int) string {
	levels, counts := list.levels, list.counts
	if levels[level] == nil {
		return ""
	}
	counts[level]++
	clear(counts[level+1:])
	label := levels[level].at("lvlText").attr("val")
	if levels[level].at("numFmt").attr("val") == "bullet" {
		label = "-"
	}
	for i, l := range levels[:level+1] {
		counts[i] = max(counts[i], 1)
		format := l.at("numFmt").attr("val")
		if levels[level].at("isLgl") != nil { // Article II has section 2.1.
			format = ""
		}
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(i+1), ordinal(list.starts[i]+counts[i]-1, format))
	}
	if label == "" {
		return ""
	}
	return strings.Repeat("  ", level) + label + " "
}

// ordinal takes Word's names for formats, and OpenDocument's.
func ordinal(n int, format string) (text string) {
	switch {
	case format == "none":
		return ""
	case n < 1 || n > 3999:
		return strconv.Itoa(n)
	case format == "decimalZero":
		return fmt.Sprintf("%02d", n)
	case strings.HasPrefix(format, "decimalEnclosedCircle") && n <= 20:
		return string(rune('①' + n - 1))
	case strings.HasSuffix(format, "Letter") || strings.EqualFold(format, "a"):
		text = strings.Repeat(string(rune('a'+(n-1)%26)), (n+25)/26)
	case strings.HasSuffix(format, "Roman") || strings.EqualFold(format, "i"):
		for i, value := range []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
			text, n = text+strings.Repeat(strings.Fields("m cm d cd c xc l xl x ix v iv i")[i], n/value), n%value
		}
	case (strings.Contains(format, "Counting") || strings.HasPrefix(format, "一")) && n < 100:
		digits := strings.Split(" 一二三四五六七八九", "")
		if text = digits[n%10]; n >= 10 {
			text = strings.TrimPrefix(digits[n/10], "一") + "十" + text
		}
		return strings.TrimSpace(text)
	default:
		return strconv.Itoa(n)
	}
	if strings.HasPrefix(format, "upper") || format == "A" || format == "I" {
		return strings.ToUpper(text)
	}
	return text
}
