package web

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
)

// markdown also notes what the HTML says about itself.
func (p *Page) markdown(source string) (string, error) {
	address := p.URL
	document, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return "", err
	}
	first := func(name string) *html.Node {
		return dom.FindFirstNode(document, func(n *html.Node) bool { return n.Type == html.ElementNode && n.Data == name })
	}
	var title string
	if n := first("title"); n != nil {
		title = strings.Join(strings.Fields(dom.CollectText(n)), " ")
	}
	if n := first("base"); n != nil {
		if declared, err := address.Parse(dom.GetAttributeOr(n, "href", "")); err == nil {
			address = declared
		}
	}
	refresh := p.Header.Get("Refresh")
	if n := dom.FindFirstNode(document, func(n *html.Node) bool {
		return n.Data == "meta" && strings.EqualFold(dom.GetAttributeOr(n, "http-equiv", ""), "refresh")
	}); n != nil {
		refresh = dom.GetAttributeOr(n, "content", "")
	}
	hasScripts := first("script") != nil
	t := tidier{address: address, linkBytes: MaxBytes, hasMain: first("main") != nil}
	t.tidy(document, 0, false)
	// Escaping is of no use to a model, and takes quadratic time on a long line.
	text, err := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithHeaderPromotion(true),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve)))).ConvertNode(document)
	p.NeedsScripts, p.refresh = hasScripts && shownBytes(document) < littleText, refreshTarget(refresh, address, p.URL)
	if title != "" {
		return "Title: " + title + "\n\n" + string(text), err
	}
	return string(text), err
}

// littleText is about what an app shows while it loads.
const littleText = 200

func shownBytes(n *html.Node) (size int) {
	if n.Type == html.TextNode {
		return len(strings.TrimSpace(n.Data))
	}
	for child := n.FirstChild; child != nil && size < littleText && !slices.Contains([]string{"head", "script", "style", "noscript"}, n.Data); child = child.NextSibling {
		size += shownBytes(child)
	}
	return size
}

// refreshTarget reads "0; url=next.html". It is nil for a page that reloads itself, or that is meant to be read first.
func refreshTarget(refresh string, base, current *url.URL) *url.URL {
	const longestWait = 10
	wait, target, _ := strings.Cut(refresh, ";")
	if name, value, found := strings.Cut(target, "="); found && strings.EqualFold(strings.TrimSpace(name), "url") {
		target = value
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(wait), 64)
	if target = strings.Trim(target, ` '"`); err != nil || seconds > longestWait || target == "" {
		return nil
	}
	next, err := base.Parse(target)
	if err != nil || next.Scheme != "http" && next.Scheme != "https" || next.String() == current.String() {
		return nil
	}
	return next
}

// tidier takes out what a reader skips, and what would make the Markdown much larger than the page.
type tidier struct {
	address *url.URL
	// linkBytes is how much room is left for absolute links.
	linkBytes int
	hasMain   bool
}

// maxNesting bounds the elements whose content is copied or indented once more at each level.
const maxNesting = 12

func (t *tidier) tidy(parent *html.Node, nesting int, inMain bool) {
	for _, n := range dom.AllChildNodes(parent) {
		if n.Type != html.ElementNode {
			continue
		}
		depth := nesting
		switch n.Data {
		case "svg", "template", "select", "dialog":
			parent.RemoveChild(n)
			continue
		case "nav", "header", "footer", "aside":
			if t.hasMain && !inMain && dom.FindFirstNode(n, func(n *html.Node) bool { return n.Data == "main" }) == nil {
				parent.RemoveChild(n)
				continue
			}
		case "img":
			n.Type, n.Data, n.Attr = html.TextNode, dom.GetAttributeOr(n, "alt", ""), nil
		case "a":
			t.resolve(n)
		case "blockquote", "ul", "ol", "table", "b", "strong", "i", "em", "h1", "h2", "h3", "h4", "h5", "h6":
			if depth++; depth > maxNesting || n.Data == "table" && isSparse(n) {
				n.Data = "div"
			}
		}
		t.tidy(n, depth, inMain || n.Data == "main")
	}
}

func (t *tidier) resolve(anchor *html.Node) {
	href := strings.TrimSpace(dom.GetAttributeOr(anchor, "href", "#"))
	if anchor.Attr = nil; t.linkBytes > 0 && !strings.HasPrefix(href, "#") {
		if link, err := t.address.Parse(href); err == nil && slices.Contains([]string{"http", "https", "mailto"}, link.Scheme) {
			anchor.Attr = []html.Attribute{{Key: "href", Val: link.String()}}
			t.linkBytes -= len(anchor.Attr[0].Val)
			return
		}
	}
	anchor.Data = "span"
}

// isSparse reports whether a table, with its spans and short rows filled in, would be mostly filling.
func isSparse(table *html.Node) bool {
	var rows, cells, widest, width, spanned, tallest float64
	span := func(n *html.Node, name string) float64 {
		count, _ := strconv.Atoi(dom.GetAttributeOr(n, name, "1"))
		return float64(max(count, 1))
	}
	for n := range table.Descendants() {
		switch n.Data {
		case "tr":
			rows, width = rows+1, 0
		case "td", "th":
			cells, width = cells+1, width+span(n, "colspan")
			if height := span(n, "rowspan"); height > 1 {
				spanned, tallest = spanned+height*span(n, "colspan"), max(tallest, height)
			}
			widest = max(widest, width)
		}
	}
	return max(rows, tallest)*widest+spanned > 8*cells+100
}
