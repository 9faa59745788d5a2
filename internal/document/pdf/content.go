package pdf

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type matrix [6]float64

func identity() matrix { return matrix{1, 0, 0, 1, 0, 0} }

func (m matrix) times(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3], m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

func (m matrix) moved(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y}.times(m) }

func (f *file) matrixOf(numbers array) matrix {
	m := identity()
	for i := 0; i < len(m) && len(numbers) == len(m); i++ {
		m[i] = as[float64](f, numbers[i])
	}
	return m
}

// graphics is as much of the graphics state as places text.
type graphics struct {
	ctm                                                matrix
	font                                               *font
	size, charSpace, wordSpace, stretch, leading, rise float64
}

// painter runs a page's content, and notes only its text.
type painter struct {
	*file
	fonts map[ref]*font
	graphics
	text, line matrix
	layout     layout
	// marks has an entry for each open part of marked content. It is true for the one whose text is replaced.
	marks       []bool
	replacing   bool
	replacement string
	// drawn is set if the page has a picture, or glyphs that stand for no text.
	drawn bool
	// budget is how many more bytes of content may be run, since forms can repeat each other.
	budget int
}

func (f *file) paint(page dict, fonts map[ref]*font) *painter {
	p := &painter{file: f, fonts: fonts, graphics: graphics{ctm: identity(), stretch: 1}, budget: maxStreamBytes}
	var content []byte
	for _, part := range f.list(page["Contents"]) {
		if len(content) <= p.budget {
			content = append(append(content, f.content(part)...), '\n')
		}
	}
	resources := as[dict](f, page["Resources"])
	p.run(content, resources, 0)
	for _, annotation := range f.list(page["Annots"]) {
		p.annotate(as[dict](f, annotation), resources)
	}
	return p
}

// annotate adds a form's field or a comment.
func (p *painter) annotate(annotation, resources dict) {
	const hidden = 2
	box := p.list(annotation["Rect"])
	if len(box) != 4 || p.integer(annotation["F"])&hidden != 0 {
		return
	}
	x, y := as[float64](p.file, box[0]), as[float64](p.file, box[1])
	field := func(key name) any {
		if own, found := annotation[key]; found {
			return p.resolve(own)
		}
		return p.resolve(as[dict](p.file, annotation["Parent"])[key])
	}
	value := p.chosen(p.list(field("V")), p.list(field("Opt")))
	if state := as[name](p.file, annotation["AS"]); field("FT") == name("Btn") && state != "" {
		value = map[bool]string{true: "[ ]", false: "[x]"}[state == "Off"]
	} else if annotation["Subtype"] == name("Text") || annotation["Subtype"] == name("Highlight") {
		value = textString(as[string](p.file, annotation["Contents"]))
	}
	if value == "" {
		p.graphics = graphics{ctm: identity().moved(x, y), stretch: 1}
		p.form(as[*stream](p.file, as[dict](p.file, annotation["AP"])["N"]), resources, 0)
		return
	}
	if label := cmp.Or(as[string](p.file, field("TU")), as[string](p.file, field("T"))); label != "" {
		value = textString(label) + ": " + value
	}
	p.layout.note(value)
}

// chosen gives a field's values as they are shown. An option may pair that with a code, which the field then holds.
func (f *file) chosen(values, options array) string {
	var shown []string
	for _, value := range values {
		text := as[string](f, value)
		if i := slices.IndexFunc(options, func(option any) bool { return len(f.list(option)) == 2 && as[string](f, f.list(option)[0]) == text }); i >= 0 {
			text = as[string](f, f.list(options[i])[1])
		}
		shown = append(shown, textString(text))
	}
	return strings.Join(shown, ", ")
}

// textString decodes a string that is meant for people, not for a font.
func textString(raw string) string {
	text, _, _ := transform.String(unicode.BOMOverride(charmap.Windows1252.NewDecoder()), raw)
	return plain(text)
}

func (p *painter) form(form *stream, resources dict, depth int) {
	const overhead = 1 << 10
	if p.budget -= overhead; form == nil || depth > 16 || p.budget < 0 {
		return
	} else if form.dict["Subtype"] == name("Image") {
		p.drawn = true
		return
	}
	saved, text, line := p.graphics, p.text, p.line
	p.ctm = p.matrixOf(p.list(form.dict["Matrix"])).times(p.ctm)
	if own := as[dict](p.file, form.dict["Resources"]); own != nil {
		resources = own
	}
	p.run(p.content(form), resources, depth+1)
	p.graphics, p.text, p.line = saved, text, line
}

func (p *painter) run(content []byte, resources dict, depth int) {
	if p.budget -= len(content); p.budget < 0 {
		p.problem = errBomb
		return
	}
	s := scanner{data: content}
	var operands array
	var saved []graphics
	operand := func(i int) any {
		if i < len(operands) {
			return operands[i]
		}
		return nil
	}
	number := func(i int) float64 { return as[float64](p.file, operand(i)) }
	resource := func(kind name, i int) any { return as[dict](p.file, resources[kind])[as[name](p.file, operand(i))] }
	for {
		object := s.next()
		operator, isOperator := object.(keyword)
		if !isOperator {
			if len(operands) < maxDepth {
				operands = append(operands, object)
			}
			continue
		}
		switch operator {
		case endOfData:
			return
		case "q":
			saved = append(saved, p.graphics)
		case "Q":
			if last := len(saved) - 1; last >= 0 {
				p.graphics, saved = saved[last], saved[:last]
			}
		case "cm":
			p.ctm = p.matrixOf(operands).times(p.ctm)
		case "BT", "Tm":
			p.line = p.matrixOf(operands)
			p.text = p.line
		case "Tf":
			p.font, p.size = p.fontOf(resource("Font", 0)), number(1)
		case "Tc":
			p.charSpace = number(0)
		case "Tw":
			p.wordSpace = number(0)
		case "Tz":
			p.stretch = number(0) / 100
		case "TL":
			p.leading = number(0)
		case "Ts":
			p.rise = number(0)
		case "TD":
			p.leading = -number(1)
			fallthrough
		case "Td":
			p.nextLine(number(0), number(1))
		case `"`:
			p.wordSpace, p.charSpace, operands = number(0), number(1), operands[min(2, len(operands)):]
			fallthrough
		case "'", "T*":
			p.nextLine(0, -p.leading)
			fallthrough
		case "Tj", "TJ":
			p.show(p.list(operand(0)))
		case "Do":
			p.form(as[*stream](p.file, resource("XObject", 0)), resources, depth)
		case "ID":
			p.drawn = true
			s.skipPicture()
		case "BMC", "BDC":
			properties, isDict := operand(1).(dict)
			if !isDict {
				properties = as[dict](p.file, resource("Properties", 1))
			}
			p.mark(as[string](p.file, properties["ActualText"]))
		case "EMC":
			if last := len(p.marks) - 1; last >= 0 {
				p.replacing, p.marks = p.replacing && !p.marks[last], p.marks[:last]
			}
		}
		operands = operands[:0]
	}
}

func (p *painter) mark(actual string) {
	replaces := actual != "" && !p.replacing
	if p.marks = append(p.marks, replaces); replaces {
		p.replacing, p.replacement = true, textString(actual)
	}
}

// skipPicture passes the bytes of an inline picture, which end with an EI that text follows.
func (s *scanner) skipPicture() {
	for {
		i := bytes.Index(s.data[s.at:], []byte("EI"))
		if i < 0 {
			s.at = len(s.data)
			return
		}
		s.at += i + len("EI")
		after := s.data[s.at:min(s.at+8, len(s.data))]
		if len(after) == 0 || isSpace(after[0]) && !bytes.ContainsFunc(after, func(r rune) bool { return r > '~' || r < '\t' }) {
			return
		}
	}
}

func (p *painter) fontOf(object any) *font {
	id, shared := object.(ref)
	if !shared || p.fonts[id] == nil {
		p.fonts[id] = p.loadFont(as[dict](p.file, object))
	}
	return p.fonts[id]
}

func (p *painter) nextLine(x, y float64) {
	p.line = p.line.moved(x, y)
	p.text = p.line
}

func (p *painter) show(items array) {
	if p.font == nil {
		return
	}
	// Positions are measured along the writing and across it, so that text at any angle is laid out alike.
	m, unitX, unitY := p.text.moved(0, p.rise).times(p.ctm), p.stretch, 0.0
	if p.font.vertical {
		unitX, unitY = 0, -1
	}
	dx, dy := unitX*m[0]+unitY*m[2], unitX*m[1]+unitY*m[3]
	scale := math.Copysign(math.Hypot(dx, dy), p.size)
	if scale == 0 {
		return
	}
	dx, dy = dx/scale, dy/scale
	start, advance := m[4]*dx+m[5]*dy, 0.0
	at := spot{angle: int(math.Round(math.Atan2(dy, dx) * 10)), y: m[5]*dx - m[4]*dy, size: math.Abs(p.size) * math.Hypot(m[2], m[3])}
	for _, item := range items {
		text, _ := item.(string)
		if shift, isNumber := item.(float64); isNumber && p.font.vertical {
			advance += shift / 1000 * p.size
		} else {
			advance -= shift / 1000 * p.size
		}
		for text != "" {
			g, n := p.font.first(text)
			if p.font.vertical {
				g.width = 1
			}
			if p.drawn = p.drawn || g.text == ""; p.replacing {
				g.text, p.replacement = p.replacement, ""
			}
			at.left, at.right = start+advance*scale, start+(advance+g.width*p.size)*scale
			if advance += g.width*p.size + p.charSpace; text[:n] == " " {
				advance += p.wordSpace
			}
			p.layout.add(g.text, at, p.charSpace*scale)
			text = text[n:]
		}
	}
	p.text = p.text.moved(advance*unitX, advance*unitY)
}

// markdown is the page's text, or says why there is none.
func (p *painter) markdown() string {
	text := p.layout.markdown()
	if strings.TrimSpace(text) == "" && p.drawn {
		return Scanned + "\n"
	}
	return text
}
