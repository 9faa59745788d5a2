package safetext

import "unicode/utf8"

// Clip returns as much of the start of text as fits in maxBytes without splitting a character.
// Bytes that are not UTF-8 are kept.
func Clip[Text string | []byte](text Text, maxBytes int) Text {
	if len(text) <= maxBytes {
		return text
	}
	for end := maxBytes; end >= 0 && end > maxBytes-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:maxBytes]
}
