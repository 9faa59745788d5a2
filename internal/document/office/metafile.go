package office

import (
	"bytes"
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/net/html/charset"
	utf "golang.org/x/text/encoding/unicode"
)

// record is a part of a Windows metafile, the kind of picture as which Office pastes a table or shows an embedded object.
type record []byte

// metafileHead is enough to tell one by.
const metafileHead = 44

const placeableMark = "\xd7\xcd\xc6\x9a"

func (r record) isEMF() bool { return string(r.slice(40, 4)) == " EMF" }

func (r record) isWMF() bool {
	return bytes.HasPrefix(r, []byte(placeableMark)) || bytes.HasPrefix(r, []byte("\x01\x00\x09\x00"))
}

// slice is empty past the end.
func (r record) slice(at, size int) record {
	if at < 0 || size < 0 || size > len(r)-at {
		return nil
	}
	return r[at : at+size]
}

// number is signed, with its low byte first.
func (r record) number(at, size int) (n int) {
	for i, b := range r.slice(at, size) {
		if i == size-1 {
			return n | int(int8(b))<<(8*i)
		}
		n |= int(b) << (8 * i)
	}
	return 0
}

// pen puts pieces of text together by where they are drawn.
type pen struct {
	strings.Builder
	// end is how far right a piece can start and still be of the last word.
	x, end, y int
}

// draw takes the widths of the characters, each of size bytes.
func (p *pen) draw(text string, x, y int, widths record, size int) {
	if y != p.y {
		p.WriteByte('\n')
	} else if x <= p.x || x > p.end {
		p.WriteByte(' ')
	}
	p.WriteString(strings.TrimFunc(text, unicode.IsControl))
	width := 0
	for at := 0; at < len(widths); at += size {
		width += widths.number(at, size)
	}
	p.x, p.end, p.y = x, x+width+width/max(4*len(widths)/size, 1), y
}

func (r record) text() string {
	var p pen
	if r.isEMF() {
		p.playEMF(r)
	} else {
		p.playWMF(r)
	}
	return p.String()
}

func (p *pen) playEMF(file record) {
	const extTextOutW, asGlyphs = 84, 0x10
	for r := file.slice(0, file.number(4, 4)); len(r) >= 8; r = file.slice(0, file.number(4, 4)) {
		if count := r.number(44, 4); r.number(0, 4) == extTextOutW && r.number(52, 4)&asGlyphs == 0 {
			text, _ := utf.UTF16(utf.LittleEndian, utf.IgnoreBOM).NewDecoder().Bytes(r.slice(r.number(48, 4), 2*count))
			p.draw(string(text), r.number(36, 4), r.number(40, 4), r.slice(r.number(72, 4), 4*count), 4)
		}
		file = file[len(r):]
	}
}

func (p *pen) playWMF(file record) {
	const createFont, textOut, extTextOut, hasBox = 0x2fb, 0x521, 0xa32, 6
	file = file[min(map[bool]int{false: 18, true: 40}[bytes.HasPrefix(file, []byte(placeableMark))], len(file)):]
	var encoding string
	decode := func(raw record) string {
		e, _ := charset.Lookup(cmp.Or(encoding, "windows-1252"))
		text, _ := e.NewDecoder().Bytes(raw)
		return string(text)
	}
	for r := file.slice(0, 2*file.number(0, 4)); len(r) >= 6; r = file.slice(0, 2*file.number(0, 4)) {
		switch r.number(4, 2) {
		case createFont:
			encoding = map[byte]string{128: "shift_jis", 129: "euc-kr", 134: "gbk", 136: "big5", 204: "windows-1251"}[byte(r.number(19, 1))]
		case textOut:
			count := r.number(6, 2)
			end := 8 + count + count%2
			p.draw(decode(r.slice(8, count)), r.number(end+2, 2), r.number(end, 2), nil, 2)
		case extTextOut:
			count, start := r.number(10, 2), 14+8*min(r.number(12, 2)&hasBox, 1)
			p.draw(decode(r.slice(start, count)), r.number(8, 2), r.number(6, 2), r.slice(start+count+count%2, 2*count), 2)
		}
		file = file[len(r):]
	}
}
