package pdf

import (
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/text/unicode/norm"
)

// glyphNames are those that neither HTML's entities nor a letter with an accent give, each with its text.
const glyphNames = ` exclam ! quotedbl " numbersign # percent % ampersand & quotesingle ' parenleft ( parenright ) asterisk * hyphen - slash /` +
	` zero 0 one 1 two 2 three 3 four 4 five 5 six 6 seven 7 eight 8 nine 9 semicolon ; less < equal = greater > question ? at @` +
	` bracketleft [ backslash \ bracketright ] asciicircum ^ underscore _ braceleft { bar | braceright } asciitilde ~` +
	` quoteleft ‘ quoteright ’ quotedblleft “ quotedblright ” quotesinglbase ‚ quotedblbase „ guillemotleft « guillemotright »` +
	` guilsinglleft ‹ guilsinglright › endash – emdash — ellipsis … daggerdbl ‡ periodcentered · paragraph ¶ section § sterling £` +
	` Euro € florin ƒ currency ¤ copyright © registered ® trademark ™ degree ° multiply × plusminus ± perthousand ‰ fraction ⁄` +
	` onehalf ½ onequarter ¼ threequarters ¾ onesuperior ¹ twosuperior ² threesuperior ³ ordfeminine ª ordmasculine º exclamdown ¡` +
	` questiondown ¿ germandbls ß dotlessi ı ae æ AE Æ oe œ OE Œ Eth Ð Thorn Þ lslash ł Lslash Ł dcroat đ Dcroat Đ` +
	` ff ff fi fi fl fl ffi ffi ffl ffl lessequal ≤ greaterequal ≥ notequal ≠ approxequal ≈ infinity ∞ summation ∑ product ∏` +
	` radical √ integral ∫ partialdiff ∂ element ∈ arrowright → arrowleft ← asteriskmath ∗ logicalnot ¬ dieresis ¨ circumflex ˆ `

// glyphText is what a glyph's name stands for, or "".
func glyphText(glyph string) string {
	glyph, _, _ = strings.Cut(glyph, ".")
	if first, rest, joined := strings.Cut(glyph, "_"); joined && len(glyph) < 128 {
		return glyphText(first) + glyphText(rest)
	}
	if len(glyph) <= 1 {
		return glyph
	} else if glyph == "space" || glyph == "nbspace" {
		return " "
	} else if _, rest, found := strings.Cut(glyphNames, " "+glyph+" "); found {
		text, _, _ := strings.Cut(rest, " ")
		return text
	}
	if digits, found := strings.CutPrefix(glyph, "u"); found && len(digits) >= 4 {
		if rest, short := strings.CutPrefix(digits, "ni"); short {
			digits = rest[:min(4, len(rest))]
		}
		if code, err := strconv.ParseUint(digits, 16, 21); err == nil {
			return string(rune(code))
		}
	}
	if code, err := strconv.Atoi(strings.TrimPrefix(glyph, "afii")); err == nil && 10017 <= code && code <= 10097 {
		if alphabet := []rune("АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ"); code <= 10049 {
			return string(alphabet[code-10017])
		} else if code >= 10065 {
			return strings.ToLower(string(alphabet[code-10065]))
		}
	}
	accents := map[string]string{
		"grave": "\u0300", "acute": "\u0301", "circumflex": "\u0302", "tilde": "\u0303", "macron": "\u0304", "breve": "\u0306", "dotaccent": "\u0307",
		"dieresis": "\u0308", "ring": "\u030a", "hungarumlaut": "\u030b", "caron": "\u030c", "commaaccent": "\u0326", "cedilla": "\u0327", "ogonek": "\u0328",
	}
	if accent, found := accents[glyph[1:]]; found {
		return norm.NFC.String(glyph[:1] + accent)
	}
	if text := html.UnescapeString("&" + glyph + ";"); !strings.HasSuffix(text, ";") {
		return text
	}
	for _, style := range []string{"oldstyle", "small"} {
		if plain, found := strings.CutSuffix(glyph, style); found {
			return glyphText(plain)
		}
	}
	return ""
}
