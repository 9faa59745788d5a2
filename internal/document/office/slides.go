package office

import (
	"cmp"
	"strings"

	"baihu/internal/document/grid"
)

func (a *archive) presentation(main string) {
	targets, slides := a.relations(main).byID(), a.tree(main).at("sldIdLst").all("sldId")
	a.counted(len(slides), "slides")
	read := map[string]bool{"": true}
	for i, id := range slides {
		if !a.section("Slide", i+1, "") {
			continue
		}
		part := targets[id.relation()]
		related := a.relations(part)
		d := drawing{a, related.byID(), a.previews(related.first("vmlDrawing"))}
		a.stream(part, named("sld", "cSld", "spTree"), func(shape *node) { a.block(d.text(shape)) })
		for part := related.first("slideLayout"); !read[part]; part = a.relations(part).first("slideMaster") {
			read[part] = true
			for _, shape := range a.tree(part).all("sp") {
				if shape.at("nvSpPr", "nvPr", "ph") == nil { // A placeholder's words are only a prompt.
					a.template(drawing{archive: a}.text(shape))
				}
			}
		}
		for _, shape := range a.tree(related.first("notesSlide")).all("sp") {
			if notes := d.text(shape); shape.at("nvSpPr", "nvPr", "ph").attr("type") == "body" && strings.TrimSpace(notes) != "" {
				a.block("Notes: " + notes)
			}
		}
	}
}

// drawing reads shapes, which slides, sheets and diagrams have in common.
type drawing struct {
	*archive
	targets, previews map[string]string
}

// previews has the picture that stands for each embedded object of a slide.
func (a *archive) previews(part string) map[string]string {
	if part == "" {
		return nil
	}
	pictures := map[string]string{}
	loose := &archive{parts: a.parts} // A fault in this part must not fail the deck.
	targets := loose.relations(part).byID()
	for _, shape := range loose.tree(part).all("shape") {
		pictures[cmp.Or(shape.attr("spid"), shape.attr("id"))] = targets[shape.at("imagedata").attr("relid")]
	}
	return pictures
}

func (d drawing) text(n *node) string {
	switch n.name {
	case "t":
		if n.at("p") == nil { // A diagram's holds paragraphs.
			return n.content()
		}
	case "oleObj":
		if text := d.embedded(d.targets[n.relation()]); text != "" {
			return text
		} else if picture := d.previews[n.attr("spid")]; picture != "" {
			return d.embedded(picture)
		}
	case "blip":
		return d.embedded(d.targets[n.attr("embed")])
	case "br":
		return "\n"
	case "r":
		return link(n.join(d.text), d.targets[n.at("rPr", "hlinkClick").relation()])
	case "nvPicPr":
		return strings.TrimSpace(picture(n.at("cNvPr").attr("descr"))) + "\n"
	case "p":
		return strings.Repeat("  ", min(max(number(n.at("pPr").attr("lvl")), 0), listLevels)) + n.join(d.text) + "\n"
	case "sp":
		if kind := n.at("nvSpPr", "nvPr", "ph").attr("type"); (kind == "title" || kind == "ctrTitle") && len(n.all("t")) > 0 {
			return heading(3, strings.Join(strings.Fields(n.join(d.text)), " ")) + "\n"
		}
	case "chart", "relIds":
		return d.graphic(n, d.targets)
	case "tbl":
		var rows [][]string
		for _, row := range n.all("tr") {
			var cells []string
			for _, cell := range row.all("tc") {
				cells = append(cells, cell.join(d.text))
			}
			rows = append(rows, cells)
		}
		return grid.Table(rows)
	}
	return n.join(d.text)
}

// graphic gives a diagram's words, or a chart's title and the numbers behind it.
func (a *archive) graphic(n *node, targets map[string]string) string {
	words := drawing{archive: a}.text
	if n.name == "relIds" {
		return strings.Join(strings.FieldsFunc(a.tree(targets[n.attr("dm")]).join(words), func(r rune) bool { return r == '\n' }), "\n") + "\n"
	}
	chart := a.tree(targets[n.relation()]).at("chart")
	if chart == nil {
		return ""
	}
	points := func(first string, holders ...*node) []string {
		cells := []string{first}
		for _, holder := range holders {
			for _, point := range holder.all("pt") {
				text := point.at("v").content()
				if codes := holder.all("formatCode"); len(codes) > 0 {
					text = display(text, codes[0].content(), false)
				}
				cells = append(append(cells, blanks(number(point.attr("idx"))+1-len(cells))...), text)
			}
		}
		return cells
	}
	var rows [][]string
	for i, series := range chart.all("ser") {
		if i == 0 {
			rows = append(rows, points("", series.at("cat"), series.at("xVal")))
		}
		rows = append(rows, points(strings.Join(points("", series.at("tx")), ""), series.at("val"), series.at("yVal")))
	}
	return "Chart: " + strings.Join(strings.Fields(chart.join(words)), " ") + "\n\n" + grid.Table(rows)
}
