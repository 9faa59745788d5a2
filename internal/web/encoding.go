package web

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"baihu/internal/safetext"
)

// decode turns a body into UTF-8. guess names the encoding if nothing said which it is.
func decode(body []byte, isCut bool, contentType, chosen string) (text, guess string, err error) {
	whole := body
	if isCut { // The cut may have split a character.
		whole = bytes.TrimRightFunc(body, func(r rune) bool { return r == utf8.RuneError })
	}
	isUTF8 := utf8.Valid(whole)
	// What a page says of itself counts only if it is not UTF-8, since the line often outlives a conversion.
	if _, sent, certain := charset.DetermineEncoding(body, contentType); chosen == "" && certain && (sent != "utf-8" || isMostlyUTF8(whole)) {
		chosen = sent
	} else if chosen == "" && !isUTF8 {
		if chosen = declared(body); chosen == "" && !isMostlyUTF8(whole) {
			guess = safetext.GuessEncoding(body)
			chosen = guess
		}
	}
	encoding, err := safetext.Encoding(chosen)
	if encoding != nil {
		body, err = encoding.NewDecoder().Bytes(body)
	}
	return strings.TrimPrefix(strings.ToValidUTF8(string(body), "\uFFFD"), "\uFEFF"), guess, err
}

// isMostlyUTF8 allows for a stray byte.
func isMostlyUTF8(body []byte) bool {
	lead := 0
	for _, r := range string(body) {
		if r == utf8.RuneError {
			lead -= 10
		} else if r >= utf8.RuneSelf {
			lead++
		}
	}
	return lead >= 0
}

// declared is the encoding in an XML prolog or a meta element, unless that is UTF-8, which the body is not.
func declared(body []byte) string {
	start := string(bytes.ToLower(body[:min(len(body), 8<<10)]))
	for _, place := range [][2]string{{"<?xml", "encoding"}, {"<meta", "charset"}} {
		for _, element := range strings.Split(start, place[0])[1:] {
			element, _, _ = strings.Cut(element, ">")
			_, value, _ := strings.Cut(element, place[1])
			words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("=\"' ;/?", r) })
			if len(words) == 0 {
				continue
			}
			if _, name := charset.Lookup(words[0]); name != "" && !strings.HasPrefix(name, "utf-") {
				return name
			}
		}
	}
	return ""
}
