package pdf

import (
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
)

// cmap maps a font's codes to text, or to the numbers of characters in a collection.
type cmap struct {
	// spaces are the first and last code of each length.
	spaces [][2]string
	single map[int]any
	ranges []codeRange
	// base names the predefined map that this one extends.
	base name
}

type codeRange struct {
	first, last int
	to          any
}

func parseCMap(data []byte) cmap {
	m, s := cmap{single: map[int]any{}}, scanner{data: data}
	var operands array
	code := func(i int) string { text, _ := operands[i].(string); return text }
	for {
		object := s.next()
		word, isKeyword := object.(keyword)
		if !isKeyword {
			operands = append(operands, object)
			continue
		}
		switch word {
		case endOfData:
			return m
		case "usecmap":
			if len(operands) > 0 {
				m.base, _ = operands[len(operands)-1].(name)
			}
		case "endcodespacerange":
			for i := 0; i+1 < len(operands); i += 2 {
				m.spaces = append(m.spaces, [2]string{code(i), code(i + 1)})
			}
		case "endbfchar", "endcidchar":
			for i := 0; i+1 < len(operands); i += 2 {
				m.single[bigEndian(code(i))] = operands[i+1]
			}
		case "endbfrange", "endcidrange":
			for i := 0; i+2 < len(operands); i += 3 {
				m.ranges = append(m.ranges, codeRange{bigEndian(code(i)), bigEndian(code(i + 1)), operands[i+2]})
			}
		}
		operands = operands[:0]
	}
}

// find returns what a code maps to, and how far the code lies after the one that does.
func (m cmap) find(code int) (to any, offset int) {
	if to, found := m.single[code]; found {
		return to, 0
	}
	for _, r := range slices.Backward(m.ranges) {
		if code < r.first || code > r.last {
			continue
		} else if each, isArray := r.to.(array); !isArray {
			return r.to, code - r.first
		} else if code-r.first < len(each) {
			return each[code-r.first], 0
		}
	}
	return nil, 0
}

func (m cmap) text(code int) string {
	to, offset := m.find(code)
	raw, _ := to.(string)
	if len(raw) == 1 {
		raw = "\x00" + raw
	}
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = uint16(bigEndian(raw[2*i : 2*i+2]))
	}
	if len(units) > 0 {
		units[len(units)-1] += uint16(offset)
	}
	return string(utf16.Decode(units))
}

// codeLength is that of the first code in text, or 0 if the map does not say.
func (m cmap) codeLength(text string) int {
	for _, space := range m.spaces {
		n := len(space[0])
		fits := n <= len(text) && n == len(space[1])
		for i := 0; fits && i < n; i++ {
			fits = space[0][i] <= text[i] && text[i] <= space[1][i]
		}
		if fits {
			return n
		}
	}
	return 0
}

// charset is a predefined map whose codes are those of a known encoding.
type charset struct {
	encoding.Encoding
	codeLength func(text string) int
}

func charsetOf(predefined name) charset {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(string(predefined), part) })
	}
	mixed := func(text string) int { return 1 + int(text[0]>>7) }
	switch {
	case has("UCS2", "UTF16"):
		return charset{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), func(text string) int {
			if text[0]&0xfc == 0xd8 {
				return 4
			}
			return 2
		}}
	case has("RKSJ"):
		return charset{japanese.ShiftJIS, func(text string) int {
			if 0xa0 <= text[0] && text[0] <= 0xdf {
				return 1
			}
			return mixed(text)
		}}
	case has("GB"):
		return charset{simplifiedchinese.GBK, mixed}
	case has("B5"):
		return charset{traditionalchinese.Big5, mixed}
	case has("KSC"):
		return charset{korean.EUCKR, mixed}
	case has("EUC"):
		return charset{japanese.EUCJP, mixed}
	}
	return charset{}
}

func decode(e encoding.Encoding, raw string) string {
	text, _ := e.NewDecoder().String(raw)
	return text
}

// collectionText is the character with a number in one of Adobe's collections. Their common characters are
// in the order of the national standards, whose rows have 94 each.
func collectionText(ordering string, cid int) string {
	type block struct{ first, last, row int }
	var (
		standard encoding.Encoding
		blocks   []block
	)
	switch ordering {
	case "GB1":
		if 814 <= cid && cid <= 907 {
			return string(rune(cid - 814 + '!'))
		}
		standard, blocks = simplifiedchinese.GBK, []block{{96, 189, 1}, {262, 355, 3}, {356, 438, 4}, {439, 524, 5}, {940, 4694, 16}, {4695, 7702, 56}}
	case "Japan1":
		if 231 <= cid && cid <= 325 {
			cid -= 230
		} else if 780 <= cid && cid <= 841 {
			return string([]rune("０１２３４５６７８９ＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚ")[cid-780])
		}
		standard, blocks = japanese.EUCJP, []block{{633, 740, 1}, {842, 924, 4}, {925, 1010, 5}, {1125, 4089, 16}, {4090, 7477, 48}}
	case "Korea1":
		standard, blocks = korean.EUCKR, []block{{101, 194, 1}, {1086, 3435, 16}}
	case "CNS1":
	default:
		return ""
	}
	if 1 <= cid && cid <= 95 {
		return string(rune(cid - 1 + ' '))
	}
	for _, b := range blocks {
		if n := cid - b.first; n >= 0 && cid <= b.last {
			return decode(standard, string([]byte{byte(0xa0 + b.row + n/94), byte(0xa1 + n%94)}))
		}
	}
	return ""
}
