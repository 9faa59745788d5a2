// Package markdown parses a model's Markdown at a cost that stays in proportion to its length.
package markdown

import (
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
)

// Parse returns nil for a text that is built to blow up, which is then to be shown as it is.
func Parse(source []byte, extensions ...parser.Extension) ast.Node {
	if costly(string(source)) {
		return nil
	}
	document := parser.New(parser.WithExtensions(extensions...)).Parse(source)
	// One long address can be referred to any number of times.
	left := 10 * (len(source) + spare)
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if link, ok := n.(*ast.Link); ok && entering {
			left -= len(link.Destination.Value(source))
		} else if image, ok := n.(*ast.Image); ok && entering {
			left -= len(image.Destination.Value(source))
		}
		if left < 0 {
			return ast.WalkStop, nil
		}
		return ast.WalkContinue, nil
	})
	if left < 0 {
		return nil
	}
	return document
}

const (
	// lastMarkerColumn bounds how deep lists and quotes nest, since each later line is matched against every level.
	lastMarkerColumn = 200
	// mostBrackets is for one run of lines, in which each link looks back at those that are still open.
	mostBrackets = 20_000
	// spare is what a short text may grow by.
	spare = 10_000
)

// costly reports whether parsing could take time or memory out of all proportion, as when 60 kB make a
// table whose short rows are padded to a hundred million cells. No text that is meant to be read comes near.
func costly(markdown string) bool {
	var cells, columns, brackets int
	for line := range strings.Lines(markdown) {
		if strings.Trim(line, " \t\r\n") == "" {
			columns, brackets = 0, 0
		} else if strings.Trim(line, "|:-> \t\r\n\v\f") == "" {
			columns = max(columns, strings.Count(line, "|"))
		}
		cells, brackets = cells+columns, brackets+strings.Count(line, "[")
		if cells > len(markdown)+spare || brackets > mostBrackets || nestsDeeply(line) {
			return true
		}
	}
	return false
}

func nestsDeeply(line string) bool {
	column := 0
	for i := 0; i < len(line)-1 && strings.IndexByte(" \t>-+*.)0123456789", line[i]) >= 0; i++ {
		if column++; line[i] == '\t' {
			column += 3
		}
		isMarker := line[i] == '>' || strings.IndexByte("-+*.)", line[i]) >= 0 && (line[i+1] == ' ' || line[i+1] == '\t')
		if isMarker && column > lastMarkerColumn {
			return true
		}
	}
	return false
}
