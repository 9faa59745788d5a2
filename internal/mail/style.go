package mail

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"baihu/internal/sorting"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

// This is as much of CSS as the usual ways of hiding text need. It is no guard: the gate is.

// look is what an element hands down to its text.
type look struct {
	// gone is for good, and a child can undo invisible.
	gone, invisible, keepsLines bool
	fontSize                    float64
	color, background           color
	// knowsColors is false on a picture.
	knowsColors bool
}

func (l look) legible() bool {
	return !l.gone && !l.invisible && l.fontSize >= 3 && (!l.knowsColors || l.color.distance(l.background) > 24)
}

func (l look) within(n *html.Node, style map[string]string) look {
	attribute := func(name string) string { return strings.ToLower(dom.GetAttributeOr(n, name, "")) }
	is := func(property string, fits func(pixels float64) bool) bool {
		pixels, known := length(style[property], 16)
		return known && fits(pixels)
	}
	tiny, far := func(pixels float64) bool { return pixels <= 1 }, func(pixels float64) bool { return pixels <= -500 }
	_, hidden := dom.GetAttribute(n, "hidden")
	clipped := strings.Contains(style["overflow"]+style["overflow-y"], "hidden") && (is("height", tiny) || is("max-height", tiny) || is("width", tiny) || is("max-width", tiny))
	l.gone = l.gone || hidden || clipped || style["display"] == "none" || is("opacity", func(share float64) bool { return share < 0.1 }) ||
		is("left", far) || is("top", far) || is("right", far) || is("text-indent", far) || is("margin-left", far) || is("margin-top", far) ||
		strings.HasPrefix(style["transform"], "scale(0)") || strings.HasPrefix(style["clip"], "rect(0") || strings.HasPrefix(style["clip"], "rect(1px")
	if visibility := style["visibility"]; visibility != "" && visibility != "inherit" {
		l.invisible = visibility != "visible"
	}
	l.keepsLines = l.keepsLines || n.Data == "pre" || strings.HasPrefix(style["white-space"], "pre")
	for word := range strings.FieldsFuncSeq(style["font-size"]+" "+style["font"], func(r rune) bool { return r == ' ' || r == '/' }) {
		if size, known := length(word, l.fontSize); known || strings.HasSuffix(word, "small") || word == "medium" || strings.HasSuffix(word, "large") {
			l.fontSize = map[bool]float64{true: size, false: 16}[known]
			break
		}
	}
	if fill := cmp.Or(style["background-color"], style["background"], attribute("bgcolor")); attribute("background") != "" || strings.Contains(style["background"]+style["background-image"], "t(") ||
		strings.Contains(style["background"]+style["background-image"], "url(") {
		l.knowsColors = false
	} else if c, opaque, known := parseColor(fill); opaque {
		l.background, l.knowsColors = c, true
	} else if !known && fill != "" && fill != "none" && fill != "inherit" && fill != "initial" {
		l.knowsColors = false
	}
	ink := cmp.Or(style["color"], attribute("color"), attribute("text"), map[string]string{"a": "#00e"}[n.Data])
	if c, opaque, known := parseColor(ink); known {
		l.color, l.invisible = c, l.invisible || !opaque
	} else if ink != "" && ink != "inherit" {
		l.color = color{-255, -255, -255} // It differs from any background.
	}
	return l
}

// length returns pixels, or a bare number. em is the size of the font.
func length(value string, em float64) (float64, bool) {
	if value == "" {
		return 0, false
	}
	digits := strings.TrimRight(value, "abcdefghijklmnopqrstuvwxyz%")
	number, err := strconv.ParseFloat(digits, 64)
	scale := map[string]float64{"em": em, "%": em / 100, "rem": 16, "pt": 4. / 3, "vw": 10, "vh": 10, "cm": 38, "mm": 4, "in": 96}[value[len(digits):]]
	return number * cmp.Or(scale, 1), err == nil
}

type color [3]float64

var white = color{255, 255, 255}

func (c color) distance(other color) float64 {
	return math.Abs(c[0]-other[0]) + math.Abs(c[1]-other[1]) + math.Abs(c[2]-other[2])
}

func parseColor(value string) (c color, opaque, known bool) {
	if value == "" {
		return c, false, false
	} else if inner, isFunction := strings.CutPrefix(value, "rgb"); isFunction {
		numbers := append(strings.FieldsFunc(inner, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }), "1")
		for i := 0; i < 3 && len(numbers) > 3; i++ {
			c[i], _ = strconv.ParseFloat(numbers[i], 64)
		}
		alpha, _ := strconv.ParseFloat(numbers[min(3, len(numbers)-1)], 64)
		return c, alpha >= 0.1, len(numbers) > 3
	}
	value, _, _ = strings.Cut(value, " ")
	digits := cmp.Or(map[string]string{"white": "fff", "black": "000", "transparent": "0000"}[value], strings.TrimPrefix(value, "#"))
	width := map[int]int{3: 1, 4: 1, 6: 2, 8: 2}[len(digits)]
	if _, err := strconv.ParseUint(digits, 16, 32); err != nil || width == 0 {
		return c, false, false
	}
	channel := func(i int) float64 {
		n, _ := strconv.ParseUint(strings.Repeat(digits[i*width:(i+1)*width], 3-width), 16, 8)
		return float64(n)
	}
	return color{channel(0), channel(1), channel(2)}, len(digits) == 3*width || channel(3) > 25, true
}

// rule is one selector of a style sheet. Each of its steps is a tag, classes and an ID that one element must have.
type rule struct {
	steps        [][]string
	weight       int
	declarations string
}

// sheet has the rules by the last name in their selector.
type sheet struct {
	rules map[string][]rule
	work  int
}

// maxStyleWork is far more than a real message needs.
const maxStyleWork = 8 << 20

func sheetOf(document *html.Node) *sheet {
	s := &sheet{rules: map[string][]rule{}}
	var order int
	for n := range document.Descendants() {
		if n.Type != html.ElementNode || n.Data != "style" {
			continue
		}
		// The rules for print, dark and narrow screens are passed over.
		var skipping int
		for block := range strings.SplitSeq(uncommented(dom.CollectText(n)), "}") {
			switch heads := strings.Split(block, "{"); {
			case skipping > 0:
				skipping += len(heads) - 2
			case strings.Contains(heads[0], "@") && len(heads) > 2 && !isAlwaysOn(heads[0]):
				skipping = len(heads) - 2
			case len(heads) > 1:
				selectors := heads[len(heads)-2]
				for selector := range strings.SplitSeq(selectors[strings.LastIndexByte(selectors, ';')+1:], ",") {
					order++
					s.add(selector, heads[len(heads)-1], order)
				}
			}
		}
	}
	return s
}

func isAlwaysOn(condition string) bool {
	return !slices.ContainsFunc([]string{"max-", "print", "prefers-", "keyframes"}, func(word string) bool { return strings.Contains(condition, word) })
}

func uncommented(css string) string {
	var kept strings.Builder
	for css != "" {
		before, rest, _ := strings.Cut(css, "/*")
		kept.WriteString(before)
		_, css, _ = strings.Cut(rest, "*/")
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(kept.String()), "<!--", ""), "-->", "")
}

func (s *sheet) add(selector, declarations string, order int) {
	if strings.ContainsAny(selector, ":[+~@") {
		return
	}
	r := rule{declarations: declarations, weight: (strings.Count(selector, "#")*100+strings.Count(selector, ".")*10)<<20 + order}
	for step := range strings.FieldsSeq(strings.ReplaceAll(selector, ">", " ")) {
		r.steps = append(r.steps, strings.Fields(strings.ReplaceAll(strings.ReplaceAll(step, ".", " ."), "#", " #")))
	}
	if len(r.steps) > 0 {
		last := r.steps[len(r.steps)-1]
		s.rules[last[len(last)-1]] = append(s.rules[last[len(last)-1]], r)
	}
}

func (s *sheet) namesOf(n *html.Node) []string {
	names := []string{"*", n.Data, "#" + strings.ToLower(dom.GetAttributeOr(n, "id", ""))}
	for class := range strings.FieldsSeq(strings.ToLower(dom.GetAttributeOr(n, "class", ""))) {
		names = append(names, "."+class)
	}
	for _, name := range names {
		s.work += 1 + len(name)/64
	}
	return names
}

func (s *sheet) matches(r rule, n *html.Node) bool {
	for i := len(r.steps) - 1; n != nil && s.work <= maxStyleWork; n = n.Parent {
		names := s.namesOf(n)
		s.work += len(names) * len(r.steps[i])
		if !slices.ContainsFunc(r.steps[i], func(name string) bool { return !slices.Contains(names, name) }) {
			if i--; i < 0 {
				return true
			}
		} else if i == len(r.steps)-1 {
			break
		}
	}
	return false
}

// styleOf returns the value of each property that is declared for an element.
func (s *sheet) styleOf(n *html.Node) map[string]string {
	var matching []rule
	for _, name := range s.namesOf(n) {
		for i := 0; i < len(s.rules[name]) && s.work <= maxStyleWork; i++ {
			if r := s.rules[name][i]; s.matches(r, n) {
				matching, s.work = append(matching, r), s.work+len(r.declarations)
			}
		}
	}
	sorting.By(matching, func(a, b rule) int { return a.weight - b.weight })
	style, important := map[string]string{}, map[string]bool{}
	for _, r := range append(matching, rule{declarations: uncommented(dom.GetAttributeOr(n, "style", ""))}) {
		for declaration := range strings.SplitSeq(r.declarations, ";") {
			property, value, _ := strings.Cut(declaration, ":")
			value, _, insists := strings.Cut(value, "!")
			if property = strings.TrimSpace(property); insists || !important[property] {
				style[property], important[property] = strings.TrimSpace(value), insists
			}
		}
	}
	return style
}
