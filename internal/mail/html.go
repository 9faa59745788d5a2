package mail

import (
	"strings"
	"unicode"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

// render gives the text that a reader of an HTML message sees, with each link's address after it. It loads nothing.
func render(page string, effort *effort) (text, note string) {
	effort.begin(len(page))
	document, err := html.ParseWithOptions(metered{strings.NewReader(page), effort}, html.ParseOptionEnableScripting(false))
	if err != nil {
		return "", "its HTML could not be read: " + err.Error()
	}
	r := &renderer{sheet: sheetOf(document), effort: effort}
	r.children(document, look{fontSize: 16, background: white, knowsColors: true})
	if r.sheet.work > maxStyleWork || effort.left < 0 {
		return "", "its style sheets are too intricate to tell what a reader sees, so its HTML was not read"
	} else if r.hidden > maxPreheader {
		note = "text that a reader would not see was left out"
	}
	return r.text.String(), note
}

// maxPreheader is how much hidden text is not worth a note: most newsletters hide a line for the list of messages.
const maxPreheader = 200

type renderer struct {
	sheet  *sheet
	effort *effort
	text   strings.Builder
	hidden int
	// gap is the space that is owed before the next word.
	gap string
}

func (r *renderer) owe(gap string) {
	if len(gap) > len(r.gap) || gap == "\n" && r.gap == " " {
		r.gap = gap
	}
}

func (r *renderer) write(word string) {
	if r.text.Len() > 0 {
		r.text.WriteString(r.gap)
	}
	r.gap = ""
	r.text.WriteString(word)
}

// words collapses white space as a browser does.
func (r *renderer) words(text string) {
	if strings.TrimLeftFunc(text, unicode.IsSpace) != text {
		r.owe(" ")
	}
	for word := range strings.FieldsSeq(text) {
		r.write(word)
		r.owe(" ")
	}
	if text != "" && strings.TrimRightFunc(text, unicode.IsSpace) == text {
		r.gap = ""
	}
}

func (r *renderer) children(parent *html.Node, l look) {
	for n := range parent.ChildNodes() {
		switch {
		case r.text.Len() > maxTextBytes || r.effort.isSpent():
			return
		case n.Type == html.ElementNode:
			r.element(n, l)
		case n.Type != html.TextNode:
		case !l.legible():
			r.hidden += len(oneLine(n.Data))
			r.owe(" ")
		case l.keepsLines:
			r.write(n.Data)
		default:
			r.words(visible(n.Data))
		}
	}
}

func (r *renderer) element(n *html.Node, outer look) {
	var gap string
	switch n.Data {
	case "head", "title", "style", "script", "template", "svg", "iframe", "object", "noembed", "noframes", "select", "datalist", "video", "audio", "canvas", "dialog", "rp":
		return
	case "br":
		r.gap = map[bool]string{false: "\n", true: "\n\n"}[strings.Contains(r.gap, "\n")]
		return
	case "td", "th":
		gap = " "
	case "p", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "pre":
		gap = "\n\n"
	default:
		if n.Data == "tr" || dom.NameIsBlockNode(n.Data) {
			gap = "\n"
		}
	}
	l := outer.within(n, r.sheet.styleOf(n))
	r.owe(gap)
	if n.Data == "li" && l.legible() {
		r.write("- ")
	}
	start := r.text.Len()
	r.children(n, l)
	if link := oneLine(dom.GetAttributeOr(n, "href", "")); n.Data == "a" && strings.HasPrefix(strings.ToLower(link), "http") && !l.gone {
		if shown := r.text.String()[start:]; shown != "" && !strings.HasSuffix(shown, link) {
			r.owe(" ")
			r.write("<" + strings.ReplaceAll(link, " ", "%20") + ">")
		}
	}
	r.owe(gap)
}
