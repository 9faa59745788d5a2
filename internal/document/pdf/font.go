package pdf

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// glyph is what one code of a font shows. Its width is in ems.
type glyph struct {
	text  string
	width float64
}

// font turns the bytes of a string into glyphs.
type font struct {
	vertical bool
	// codeLength is at least 1.
	codeLength func(text string) int
	describe   func(code string) glyph
	toUnicode  cmap
	known      map[string]glyph
}

// first returns the first glyph of text, and how many bytes it takes.
func (t *font) first(text string) (glyph, int) {
	code := text[:min(t.codeLength(text), len(text))]
	g, found := t.known[code]
	if !found {
		g = t.describe(code)
		g.text = plain(cmp.Or(t.toUnicode.text(bigEndian(code)), g.text))
		t.known[code] = g
	}
	return g, len(code)
}

// plain spells out ligatures, and the radicals and shaped letters that fonts give in place of the usual characters.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case 0x2e80 <= r && r <= 0x2fdf, 0xfb00 <= r && r <= 0xfdff, 0xfe70 <= r && r <= 0xfefc:
			out.WriteString(norm.NFKC.String(string(r)))
		case r == 0xf0b7 || r == 0xf0a7: // Word's bullets.
			out.WriteRune('•')
		case !unicode.IsControl(r) && r != unicode.ReplacementChar && r != 0xfeff:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (f *file) loadFont(d dict) *font {
	t := &font{known: map[string]glyph{}, toUnicode: parseCMap(f.content(d["ToUnicode"]))}
	if descendants := f.list(d["DescendantFonts"]); len(descendants) > 0 {
		f.describeComposite(t, d, as[dict](f, descendants[0]))
	} else {
		f.describeSimple(t, d)
	}
	return t
}

func (f *file) describeComposite(t *font, d, descendant dict) {
	cids := parseCMap(f.content(d["Encoding"]))
	predefined := cmp.Or(as[name](f, d["Encoding"]), cids.base)
	set, widths := charsetOf(predefined), f.cidWidths(f.list(descendant["W"]))
	ordering := as[string](f, as[dict](f, descendant["CIDSystemInfo"])["Ordering"])
	t.vertical = strings.HasSuffix(string(predefined), "-V")
	t.codeLength = func(text string) int {
		if n := cids.codeLength(text); n > 0 || set.Encoding == nil {
			return cmp.Or(n, 2)
		}
		return set.codeLength(text)
	}
	t.describe = func(code string) glyph {
		cid, text := bigEndian(code), ""
		if to, offset := cids.find(cid); to != nil {
			cid = f.integer(to) + offset
		} else if set.Encoding != nil {
			if text = decode(set, code); len(text) == 1 {
				return glyph{text, 0.5}
			}
			return glyph{text, 1}
		}
		if text = collectionText(ordering, cid); strings.HasPrefix(string(as[name](f, d["ToUnicode"])), "Identity") {
			text = string(rune(cid))
		}
		width, _ := widths.find(cid)
		if width == nil {
			width = cmp.Or[any](descendant["DW"], 1000.0)
		}
		return glyph{text, as[float64](f, width) / 1000}
	}
}

func (f *file) cidWidths(w array) (widths cmap) {
	for len(w) >= 2 {
		first := f.integer(w[0])
		if each, isArray := f.resolve(w[1]).(array); isArray {
			widths.ranges, w = append(widths.ranges, codeRange{first, first + len(each) - 1, each}), w[2:]
		} else if len(w) >= 3 {
			widths.ranges, w = append(widths.ranges, codeRange{first, f.integer(w[1]), w[2]}), w[3:]
		} else {
			break
		}
	}
	return widths
}

func (f *file) describeSimple(t *font, d dict) {
	descriptor, encoding := as[dict](f, d["FontDescriptor"]), as[dict](f, d["Encoding"])
	base, family := cmp.Or(as[name](f, d["Encoding"]), as[name](f, encoding["BaseEncoding"])), string(as[name](f, d["BaseFont"]))
	names := map[int]name{}
	if base == "" {
		names = builtInEncoding(f.content(descriptor["FontFile"]))
	}
	code := 0
	for _, item := range f.list(encoding["Differences"]) {
		if glyphName := as[name](f, item); glyphName != "" {
			names[code] = glyphName
			code++
		} else {
			code = f.integer(item)
		}
	}
	if base == "" && d["Subtype"] != name("TrueType") {
		base = "StandardEncoding"
	}
	widths, scale := f.list(d["Widths"]), 0.001
	if matrix := f.list(d["FontMatrix"]); len(matrix) > 0 {
		scale = as[float64](f, matrix[0])
	}
	t.codeLength = func(string) int { return 1 }
	t.describe = func(code string) glyph {
		g := glyph{text: cmp.Or(glyphText(string(names[int(code[0])])), baseText(base, family, code[0]))}
		if i := int(code[0]) - f.integer(d["FirstChar"]); widths == nil {
			g.width = standardWidth(family, g.text)
		} else if i >= 0 && i < len(widths) {
			g.width = as[float64](f, widths[i]) * scale
		} else {
			g.width = as[float64](f, descriptor["MissingWidth"]) * scale
		}
		return g
	}
}

// builtInEncoding reads the lines "dup 65 /A put" of a Type 1 font.
func builtInEncoding(program []byte) map[int]name {
	names, s := map[int]name{}, scanner{data: program}
	for object := s.next(); object != endOfData && object != keyword("eexec"); object = s.next() {
		if object == keyword("dup") {
			if code, isNumber := s.next().(float64); isNumber {
				names[int(code)], _ = s.next().(name)
			}
		}
	}
	return names
}

func baseText(base name, family string, code byte) string {
	const (
		standardUpper = "¡¢£⁄¥ƒ§¤'“«‹›ﬁﬂ –†‡· ¶•‚„”»…‰ ¿ `´ˆ˜¯˘˙¨ ˚¸ ˝˛ˇ—                Æ ª    ŁØŒº     æ   ı  łøœß"
		greek         = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ"
	)
	switch {
	case strings.HasSuffix(family, "Symbol") && 'A' <= code && code <= 'z':
		return string([]rune(greek)[code-'A'])
	case strings.Contains(family, "Dingbats"):
		return map[byte]string{' ': " ", '3': "✓", '4': "✔", '8': "✘", 'l': "●", 'n': "■"}[code]
	case base == "MacRomanEncoding":
		return string(charmap.Macintosh.DecodeByte(code))
	case base == "StandardEncoding" && 0xa1 <= code && code <= 0xfb:
		return string([]rune(standardUpper)[code-0xa1])
	}
	return string(charmap.Windows1252.DecodeByte(code))
}

// standardWidth is for the fonts whose widths every viewer is expected to know.
func standardWidth(family, text string) float64 {
	helvetica := [...]uint16{
		278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278, 556, 556, 556, 556, 556, 556, 556, 556, 556, 556, 278, 278, 584, 584, 584, 556,
		1015, 667, 667, 722, 722, 667, 611, 778, 722, 278, 500, 667, 556, 833, 722, 778, 667, 778, 722, 667, 611, 722, 667, 944, 667, 667, 611, 278, 278, 278, 469, 556,
		333, 556, 556, 500, 556, 556, 278, 556, 556, 222, 222, 500, 222, 833, 556, 556, 556, 556, 333, 500, 278, 556, 500, 722, 500, 500, 500,
	}
	times := [len(helvetica)]uint16{
		250, 333, 408, 500, 500, 833, 778, 180, 333, 333, 500, 564, 250, 333, 250, 278, 500, 500, 500, 500, 500, 500, 500, 500, 500, 500, 278, 278, 564, 564, 564, 444,
		921, 722, 667, 667, 722, 611, 556, 722, 722, 333, 389, 722, 611, 889, 722, 722, 556, 722, 667, 556, 611, 722, 722, 944, 722, 722, 611, 333, 278, 333, 469, 500,
		333, 444, 500, 444, 500, 444, 333, 500, 500, 278, 278, 500, 278, 778, 500, 500, 500, 500, 333, 389, 278, 500, 500, 722, 500, 500, 444,
	}
	widths, scale := helvetica, 0.001
	if strings.Contains(family, "Times") {
		widths = times
	}
	if strings.Contains(family, "Bold") {
		scale *= 1.07
	}
	if letter := norm.NFD.String(text); strings.Contains(family, "Courier") {
		return 0.6
	} else if letter != "" && ' ' <= letter[0] && letter[0] <= 'z' {
		return float64(widths[letter[0]-' ']) * scale
	}
	return 0.55
}
