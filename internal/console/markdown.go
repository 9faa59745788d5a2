package console

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/text"

	"baihu/internal/markdown"
)

// Node is a piece of a reply. HTML in the reply is only ever Text, and an image is a link (N7).
type Node struct {
	// Kind is the name of an HTML element, or "" for text.
	Kind string `json:"kind,omitempty"`
	Text string `json:"text,omitempty"`
	// Detail is a link's address, a list's first number, a cell's alignment or the language of code.
	Detail   string `json:"detail,omitempty"`
	Children []Node `json:"children,omitempty"`
}

// Document is parsed Markdown.
type Document struct {
	Blocks []Node `json:"blocks"`
	// Text that is appended cannot change the first SettledBlocks, which take up SettledLines. A reply
	// that is streaming need not be parsed from before there again.
	SettledBlocks int `json:"settled_blocks"`
	SettledLines  int `json:"settled_lines"`
}

const (
	// deepest is how far nodes nest. What lies deeper keeps only its text.
	deepest = 32
	// openBlocks is two because the start of a list's next item reads as a paragraph after the list.
	openBlocks = 2
)

// Parse reads Markdown with GitHub's tables, task lists, strikethrough and bare links.
func Parse(reply string) Document {
	source := []byte(reply)
	tree := markdown.Parse(source, extension.NewGFMParser())
	if tree == nil {
		return Document{Blocks: []Node{{Kind: "p", Text: reply}}}
	}
	r := &reader{source: source}
	blocks, document := make([]ast.Node, 0, tree.ChildCount()), Document{Blocks: make([]Node, 0, tree.ChildCount())}
	for block := range tree.Children() {
		if _, hidden := block.(*ast.LinkReferenceDefinition); !hidden {
			blocks, document.Blocks = append(blocks, block), append(document.Blocks, r.node(block, 0))
		}
	}
	settled := len(blocks) - openBlocks
	// A table that was cut out of a paragraph has that paragraph's position.
	for settled > 0 && blocks[settled].Pos() <= blocks[settled-1].Pos() {
		settled--
	}
	if settled > 0 {
		document.SettledBlocks, document.SettledLines = settled, bytes.Count(source[:blocks[settled].Pos()], []byte("\n"))
	}
	return document
}

type reader struct {
	source []byte
}

func (r *reader) node(n ast.Node, depth int) Node {
	element := func(kind, detail string) Node {
		return Node{Kind: kind, Detail: detail, Children: r.children(n, depth+1)}
	}
	switch n := n.(type) {
	case *ast.Text:
		if n.SoftLineBreak() || n.HardLineBreak() {
			return Node{Text: n.Value.Value(r.source) + "\n"}
		}
		return Node{Text: n.Value.Value(r.source)}
	case *ast.RawHTML:
		// It is the only way to break a line in a table's cell.
		if slices.Contains([]string{"<br>", "<br/>", "<br />"}, n.Value.Str(r.source)) {
			return Node{Text: "\n"}
		}
		return Node{Text: n.Value.Str(r.source)}
	case *ast.HTMLBlock:
		return Node{Kind: "p", Text: strings.TrimRight(n.Value.Str(r.source), "\r\n")}
	case *ast.CodeSpan:
		return Node{Kind: "code", Text: n.Value.Value(r.source)}
	case *ast.CodeBlock:
		language, _ := n.Language(r.source)
		return Node{Kind: "pre", Detail: language, Text: n.Value.Str(r.source)}
	case *ast.AutoLink:
		return r.link(Node{Text: n.Label.Value(r.source)}, n.Destination)
	case *ast.Link:
		return r.link(element("", ""), n.Destination)
	case *ast.Image:
		return r.link(element("", ""), n.Destination)
	case *ast.Heading:
		return element("h"+strconv.Itoa(n.Level), "")
	case *ast.List:
		if n.IsOrdered() {
			return element("ol", strconv.Itoa(n.Start))
		}
		return element("ul", "")
	case *ast.ListItem:
		status, _ := extension.TaskStatusOf(n)
		return element("li", string(status))
	case *gfm.TableHeader:
		return Node{Kind: "thead", Children: []Node{element("tr", "")}}
	case *gfm.TableCell:
		if _, heads := n.Parent().(*gfm.TableHeader); heads {
			return element("th", n.Alignment.String())
		}
		return element("td", n.Alignment.String())
	}
	return element(plainKind(n), "")
}

func plainKind(n ast.Node) string {
	switch n.(type) {
	case *ast.Paragraph:
		return "p"
	case *ast.Blockquote:
		return "blockquote"
	case *ast.ThematicBreak:
		return "hr"
	case *ast.Strong:
		return "strong"
	case *ast.Emphasis:
		return "em"
	case *gfm.Strikethrough:
		return "del"
	case *gfm.Table:
		return "table"
	case *gfm.TableBody:
		return "tbody"
	case *gfm.TableRow:
		return "tr"
	}
	return ""
}

// children joins runs of text, which the parser splits at every character that might have been markup.
func (r *reader) children(parent ast.Node, depth int) (nodes []Node) {
	var run strings.Builder
	endRun := func() {
		if run.Len() > 0 {
			nodes = append(nodes, Node{Text: run.String()})
			run.Reset()
		}
	}
	var add func(ast.Node)
	add = func(parent ast.Node) {
		for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
			if depth >= deepest && child.HasChildren() {
				add(child)
			} else if node := r.node(child, depth); node.Kind == "" && node.Children == nil {
				run.WriteString(node.Text)
			} else {
				endRun()
				nodes = append(nodes, node)
			}
		}
	}
	add(parent)
	endRun()
	return nodes
}

// link writes out an address that a click must not follow.
func (r *reader) link(label Node, destination text.SingleLineValue) Node {
	address := destination.Value(r.source)
	if label.Text == "" && len(label.Children) == 0 {
		label.Text = address
	}
	if scheme, _, found := strings.Cut(strings.ToLower(address), ":"); found && slices.Contains([]string{"http", "https", "mailto"}, scheme) {
		label.Kind, label.Detail = "a", address
	} else if label.Children != nil {
		label.Children = append(label.Children, Node{Text: " (" + address + ")"})
	}
	return label
}
