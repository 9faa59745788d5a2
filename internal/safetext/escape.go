package safetext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape returns text as one line in which everything can be seen. Each control, bidirectional or
// invisible character and each invalid byte becomes a marked escape: ‹\n›, ‹\u202e›, ‹\xff›.
// The marks tell these from the text's own backslashes, which stay as they are, so escaping twice
// changes nothing.
func Escape(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if invalid := r == utf8.RuneError && size == 1; invalid || !visible(r) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString("‹" + quoted[1:len(quoted)-1] + "›")
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func visible(r rune) bool {
	const blankBraille, nullNotehead = 0x2800, 0x1d159
	return unicode.IsPrint(r) && r != blankBraille && r != nullNotehead &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
