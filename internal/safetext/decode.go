package safetext

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
)

// Decode returns content as text to be edited, and the way back. UTF-16 with a byte-order mark is
// converted, provided that nothing is lost. All else stays as it is.
func Decode(content []byte) (text string, encode func(string) []byte) {
	for mark, order := range map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian} {
		if !bytes.HasPrefix(content, []byte(mark)) {
			continue
		}
		utf16 := unicode.UTF16(order, unicode.UseBOM)
		encode = func(text string) []byte {
			encoded, _ := utf16.NewEncoder().Bytes([]byte(text)) // What is invalid is replaced, so it cannot fail.
			return encoded
		}
		if decoded, _ := utf16.NewDecoder().Bytes(content); bytes.Equal(encode(string(decoded)), content) {
			return string(decoded), encode
		}
	}
	return string(content), func(text string) []byte { return []byte(text) }
}
