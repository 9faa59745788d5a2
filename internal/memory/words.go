package memory

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// fold makes text the same whatever its case, accents and width.
func fold(text string) string {
	var folded strings.Builder
	for _, r := range norm.NFKD.String(text) {
		switch r = unicode.ToLower(r); {
		case r < utf8.RuneSelf:
			folded.WriteByte(byte(r))
		case isAccent(r):
		default:
			folded.WriteString(plainLetter(r))
		}
	}
	return norm.NFC.String(folded.String())
}

// isAccent is true of what writers often leave out: accents, Hebrew and Arabic vowel points, and
// invisible joiners. The marks of Indic scripts and of kana are part of the spelling.
func isAccent(r rune) bool {
	return (r < 0x700 || r >= 0xfe00) && unicode.Is(unicode.Mn, r) || r == 'ـ' || r != '\u200b' && unicode.Is(unicode.Cf, r)
}

// plainLetter spells the letters that Unicode does not take apart.
func plainLetter(r rune) string {
	const special = "ßøłđðæœıþς"
	if i := strings.IndexRune(special, r); i >= 0 {
		return [...]string{"ss", "o", "l", "d", "d", "ae", "oe", "i", "th", "σ"}[i/2]
	}
	return string(r)
}

// isUnspaced is true in scripts where spaces do not part the words from each other or from their endings.
func isUnspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// eachRun visits the words of text, and its stretches of unspaced script. They hold only letters, digits
// and marks, so nothing in them is syntax to the search engine.
func eachRun(text string, visit func(run string, unspaced bool)) {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) }
	for word := range strings.FieldsFuncSeq(fold(text), isSeparator) {
		for word != "" {
			first, _ := utf8.DecodeRuneInString(word)
			unspaced := isUnspaced(first)
			end := strings.IndexFunc(word, func(r rune) bool { return isUnspaced(r) != unspaced })
			if end < 0 {
				end = len(word)
			}
			visit(word[:end], unspaced)
			word = word[end:]
		}
	}
}

// stemLetters is how much of a word in another alphabet is taken to be free of its ending.
const stemLetters = 4

// stem lets "Москве" find "Москва". It is "" for a word of plain Latin letters or a short one.
func stem(word string) string {
	letters := []rune(strings.TrimPrefix(word, "ال"))
	if len(letters) < stemLetters || letters[0] < utf8.RuneSelf {
		return ""
	}
	return string(letters[:stemLetters]) + "…"
}

// indexWords returns what is indexed of a text: its words and their stems, and each character and pair
// of characters in unspaced script.
func indexWords(text string) string {
	var words strings.Builder
	eachRun(text, func(run string, unspaced bool) {
		if !unspaced {
			if words.WriteString(run + " "); run[0] >= utf8.RuneSelf {
				words.WriteString(stem(run) + " ")
			}
			return
		}
		previous := ""
		for character := range strings.SplitSeq(run, "") {
			if words.WriteString(character + " "); previous != "" {
				words.WriteString(previous + character + " ")
			}
			previous = character
		}
	})
	return words.String()
}

// term is something to look for.
type term struct {
	word   string
	weight float64
	prefix bool
}

// shortestPrefix, in bytes, keeps a search from merging the rows of a large part of all words.
const shortestPrefix = 2

// withPrefixes finds words by their start too, and ranks the whole word higher.
func (m Memory) withPrefixes(terms []term) (all []term) {
	if !m.AsTyped {
		return terms
	}
	for _, t := range terms {
		if first, _ := utf8.DecodeRuneInString(t.word); t.weight == 1 && len(t.word) >= shortestPrefix && !isUnspaced(first) {
			all, t.weight = append(all, term{t.word, 1, true}), weak
		}
		all = append(all, t)
	}
	return all
}

const (
	// weak is the weight of a part of a word.
	weak = 0.3
	// A longer query adds more time than sense.
	maxQueryBytes, maxTerms = 4000, 48
)

// fillers are the words that make a question and say nothing of its subject.
const fillers = " a about all also am an and any are as at be been but by can could d did do does for from had has have he her him his how i " +
	"if in is it its just know ll m me my no not of on or our please re remember s say said she should so t tell than that the their them then " +
	"there these they this to us ve was we were what when where which who whom why will with would you your " +
	"的 了 是 我 你 吗 呢 什 么 什么 在 哪 我的 "

// queryTerms leaves out fillers, unless asked to fall back on them and there is nothing else.
func queryTerms(query string, orFillers bool) []term {
	var terms, filling []term
	add := func(word string, weight float64) {
		to := &terms
		if strings.Contains(fillers, " "+word+" ") {
			to = &filling
		}
		if word != "" && len(*to) < maxTerms && !slices.ContainsFunc(*to, func(t term) bool { return t.word == word }) {
			*to = append(*to, term{word: word, weight: weight})
		}
	}
	eachRun(query[:min(len(query), maxQueryBytes)], func(run string, unspaced bool) {
		characters := strings.Split(run, "")
		if !unspaced || len(characters) <= 2 {
			if add(run, 1); !unspaced {
				add(stem(run), weak)
			}
			return
		}
		for i, character := range characters {
			if i > 0 {
				add(characters[i-1]+character, 1)
			}
			// One Chinese character is often a word, where one letter of Thai or kana is not.
			if r, _ := utf8.DecodeRuneInString(character); unicode.Is(unicode.Han, r) {
				add(character, weak)
			}
		}
	})
	if len(terms) == 0 && orFillers {
		return filling
	}
	return terms
}
