package safetext

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// Encoding finds one by any of its usual names. It is nil for "".
func Encoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	aliases := strings.NewReplacer("cp936", "gbk", "cp932", "shift_jis", "cp949", "euc-kr", "cp950", "big5", "latin-1", "latin1", "utf-8-sig", "utf-8", "euc_", "euc-")
	found, err := htmlindex.Get(aliases.Replace(strings.ToLower(name)))
	if err != nil {
		return nil, fmt.Errorf("the encoding %.40q is not known; some that are: gbk, big5, shift_jis, euc-kr, windows-1251, windows-1252, utf-16le", name)
	}
	return found, nil
}

// GuessEncoding names the likeliest for text that is not UTF-8, by where each puts its language's common characters.
func GuessEncoding(text []byte) string {
	var pairs, lone, spaced, lowTrail, sjisKana, eucKana, hangul, hanzi, big5, cyrillic int
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	for i := 0; i+1 < len(text) && pairs < 2000; i++ {
		lead, trail := text[i], text[i+1]
		if lead < 0x80 {
			continue
		}
		i++
		pairs++
		count(&lone, trail < 0x80 && (i+1 == len(text) || text[i+1] < 0x80))
		count(&spaced, i+1 < len(text) && text[i+1] == ' ')
		count(&lowTrail, trail < 0x80)
		count(&sjisKana, lead == 0x82 || lead == 0x83)
		count(&eucKana, (lead == 0xa4 || lead == 0xa5) && trail > 0xa0)
		count(&hangul, 0xb0 <= lead && lead <= 0xc8 && trail > 0xa0)
		count(&hanzi, 0xa1 <= lead && lead <= 0xd7 && trail > 0xa0)
		count(&big5, 0xa1 <= lead && lead <= 0xc6 && trail >= 0x40)
		count(&cyrillic, lead >= 0xe0)
	}
	over := func(n, percent int) bool { return n*100 > pairs*percent }
	switch {
	case pairs == 0 || over(lone, 50):
		return "windows-1252"
	case over(sjisKana, 15):
		return "shift_jis"
	case over(big5, 85) && over(lowTrail, 10):
		return "big5"
	case over(eucKana, 25):
		return "euc-jp"
	case over(hangul, 92) && over(spaced, 10):
		return "euc-kr"
	case over(hanzi, 60):
		return "gbk"
	case over(cyrillic, 50):
		return "windows-1251"
	}
	return "windows-1252"
}
