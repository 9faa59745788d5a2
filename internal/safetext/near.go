package safetext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// AsSeen gives two lines that look alike the same form: with no space at the ends, one plain space for any run
// of them, nothing that is invisible, and accents composed.
func AsSeen(line string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, line)
	return norm.NFC.String(strings.Join(strings.Fields(visible), " "))
}

// Difference says where two lines that look alike first differ.
func Difference(actual, given string) string {
	a, b := []rune(actual), []rune(given)
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	name := func(runes []rune) string {
		switch {
		case at == len(runes):
			return "nothing"
		case runes[at] == ' ':
			return "a space"
		case runes[at] == '\t':
			return "a tab"
		case unicode.IsSpace(runes[at]):
			return fmt.Sprintf("the no-break or special space %U", runes[at])
		}
		return fmt.Sprintf("%s (%U)", strconv.QuoteRuneToASCII(runes[at]), runes[at])
	}
	return fmt.Sprintf("at character %d it has %s where yours has %s", at+1, name(a), name(b))
}
