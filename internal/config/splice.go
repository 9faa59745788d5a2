package config

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"baihu/internal/sorting"

	"github.com/pelletier/go-toml/v2/unstable"
)

// splice replaces the bytes at start:end with text. Everything else in the document stays as it is.
type splice struct {
	start, end int
	text       string
}

func insert(at int, text string) splice { return splice{at, at, text} }

// apply returns the document after splices, which must not overlap.
func (d *document) apply(splices ...splice) (*document, error) {
	sorting.By(splices, func(a, b splice) int { return a.start - b.start })
	newline := "\n"
	if bytes.HasSuffix(d.text[:d.nextLine(0)], []byte("\r\n")) {
		newline = "\r\n"
	}
	var text []byte
	done := 0
	for _, s := range splices {
		text = append(text, d.text[done:s.start]...)
		text = append(text, strings.ReplaceAll(s.text, "\n", newline)...)
		done = s.end
	}
	return parse(append(text, d.text[done:]...))
}

// set gives the key at path a value, which is written as TOML.
func (d *document) set(path []string, value string) (*document, error) {
	n, rest := d.root.find(path...)
	switch {
	case len(rest) == 0 && n.holder != nil:
		return d.apply(splice{n.start, n.end, value})
	case len(rest) == 0:
		return nil, fmt.Errorf("%s is a section, on line %d", n.key(), d.line(n.at))
	case !n.isTable():
		return nil, fmt.Errorf("%s is not a section, on line %d", n.key(), d.line(n.at))
	}
	return d.apply(d.addKey(n, rest, value)...)
}

// ensureEntry makes sure that a top-level array of tables has the entry index, if that is its next.
func (d *document) ensureEntry(name, index string) (*document, error) {
	array := d.root.get(name)
	if array == nil {
		array = &node{kind: unstable.ArrayTable}
	}
	switch {
	case !array.isArray():
		return nil, fmt.Errorf("%s is not a list of [[%[1]s]] sections, on line %d", name, d.line(array.at))
	case array.get(index) != nil:
		return d, nil
	case index != strconv.Itoa(len(array.children)):
		return nil, fmt.Errorf("there is no %s.%s; the next would be %[1]s.%[3]d", name, index, len(array.children))
	case array.kind == unstable.ArrayTable:
		return d.apply(d.addSection("[[" + name + "]]"))
	}
	return d.apply(d.addItems(array, "{}")...)
}

func pair(key []string, value string) string { return joinKey(key) + " = " + value }

// addKey adds the key rest below table, in the style in which table is written.
func (d *document) addKey(table *node, rest []string, value string) []splice {
	path := append(table.path(), rest...)
	holder := table.keyHolder()
	if holder != nil && holder.kind == unstable.InlineTable {
		return d.addItems(holder, pair(path[len(holder.path()):], value))
	}
	if holder != nil && (len(rest) == 1 || !table.section) {
		return []splice{d.addLine(holder, pair(path[len(holder.path()):], value))}
	}
	last := len(path) - 1
	return []splice{d.addSection("[" + joinKey(path[:last]) + "]\n" + pair(path[last:], value))}
}

// keyHolder returns where the keys of table n are written, or nil if only headers imply the table.
func (n *node) keyHolder() *node {
	if n.section || n.kind == unstable.InlineTable {
		return n
	}
	for _, child := range n.children {
		holder := child.holder
		if holder == nil && child.isTable() {
			holder = child.keyHolder()
		}
		for above := n; above != nil && holder != nil; above = above.parent {
			if above == holder {
				return holder
			}
		}
	}
	return nil
}

func (d *document) insertLines(at int, lines string) splice {
	if at > 0 && d.text[at-1] != '\n' {
		lines = "\n" + lines
	}
	return insert(at, lines+"\n")
}

func (d *document) addSection(lines string) splice {
	if len(d.text) > 0 {
		lines = "\n" + lines
	}
	return d.insertLines(len(d.text), lines)
}

func (d *document) addLine(section *node, line string) splice {
	switch {
	case len(section.items) > 0:
		return d.insertLines(d.nextLine(section.items[len(section.items)-1].end), line)
	case section != d.root:
		return d.insertLines(d.nextLine(section.end), line)
	case len(d.headers) == 0:
		return d.insertLines(len(d.text), line)
	}
	// The comments right above the first header belong to it.
	at := d.lineStart(d.headers[0].at)
	for at > 0 && len(bytes.TrimSpace(d.text[d.lineStart(at-1):at])) > 0 {
		at = d.lineStart(at - 1)
	}
	return d.insertLines(at, line+"\n")
}

// addItems appends to an array or an inline table.
func (d *document) addItems(holder *node, items ...string) []splice {
	closing := holder.end - 1
	var last *node
	if len(holder.items) > 0 {
		last = holder.items[len(holder.items)-1]
	}
	if at := d.lineStart(closing); at > holder.start && d.skip(at, " \t") == closing && (last == nil || at > last.end) {
		// The closing bracket has a line of its own, so each item gets one too.
		var splices []splice
		indent := "  "
		if last != nil {
			if lead := d.text[d.lineStart(last.at):last.at]; len(bytes.TrimSpace(lead)) == 0 {
				indent = string(lead)
			}
			if d.commaAfter(last) < 0 {
				splices = append(splices, insert(last.end, ","))
			}
		}
		return append(splices, insert(at, indent+strings.Join(items, ",\n"+indent)+",\n"))
	}
	if last == nil {
		return []splice{insert(holder.start+1, strings.Join(items, ", "))}
	}
	return []splice{insert(last.end, ", "+strings.Join(items, ", "))}
}

func (d *document) commaAfter(item *node) int {
	if at := d.skip(item.end, blank); at < len(d.text) && d.text[at] == ',' {
		return at
	}
	return -1
}

// setList is set for a list of strings. It keeps the layout and comments of a list on several lines.
func (d *document) setList(path, texts []string) (*document, error) {
	list := d.root.get(path...)
	if list == nil || list.kind != unstable.Array || d.nextLine(list.start) >= list.end {
		return d.set(path, quoteList(texts))
	}
	var splices []splice
	for _, item := range list.items {
		if len(texts) > 0 && (item.kind == unstable.String || item.kind == unstable.Integer) && item.text == texts[0] {
			texts = texts[1:]
		} else {
			splices = append(splices, d.cut(item)...)
		}
	}
	d, err := d.apply(splices...)
	if err != nil || len(texts) == 0 {
		return d, err
	}
	added := make([]string, len(texts))
	for i, text := range texts {
		added[i] = quote(text)
	}
	return d.apply(d.addItems(d.root.get(path...), added...)...)
}

// remove takes a value out of the document, with its key.
func (d *document) remove(n *node) (*document, error) {
	if n.holder == nil {
		return nil, fmt.Errorf("%s is a section, on line %d", n.key(), d.line(n.at))
	}
	splices := d.cut(n)
	// TOML 1.0 allows no comma at the end of an inline table.
	if i := slices.Index(n.holder.items, n); i > 0 && n.holder.kind == unstable.InlineTable && d.commaAfter(n) < 0 {
		comma := d.commaAfter(n.holder.items[i-1])
		splices = append(splices, splice{comma, comma + 1, ""})
	}
	return d.apply(splices...)
}

// cut removes an item, the comma after it, and its line if nothing else is there.
func (d *document) cut(item *node) []splice {
	var splices []splice
	start, end := item.at, item.end
	if comma := d.commaAfter(item); comma >= d.nextLine(end) {
		splices = append(splices, splice{comma, comma + 1, ""})
	} else if comma >= 0 {
		end = comma + 1
	}
	end = len(d.text) - len(bytes.TrimLeft(d.text[end:], " \t"))
	if len(bytes.TrimSpace(d.text[d.lineStart(start):start])) == 0 && len(bytes.TrimSpace(d.text[end:d.nextLine(end)])) == 0 {
		start, end = d.lineStart(start), d.nextLine(end)
	}
	return append(splices, splice{start, end, ""})
}

// removeSection takes out every value and header at or below path, however the file spells them.
func (d *document) removeSection(path ...string) (_ *document, err error) {
	for err == nil && d.root.get(path...) != nil {
		n := d.root.get(path...)
		for n.holder == nil && len(n.children) > 0 {
			n = n.children[0]
		}
		if n.holder != nil {
			d, err = d.remove(n)
		} else {
			d, err = d.apply(splice{d.lineStart(n.at), d.nextLine(n.end), ""})
		}
	}
	return d, err
}
