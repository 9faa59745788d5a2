package telegram

import (
	"slices"
	"testing"
	"unicode/utf16"
)

func FuzzWords(f *testing.F) {
	me := user{Username: "my_bot"}
	for _, c := range []struct {
		text, kind     string
		offset, length int
		want           string
		addressed      bool
	}{
		{"/stop@My_Bot", "bot_command", 0, 12, "/stop", true},
		{"/stop", "bot_command", 0, 5, "/stop", true},
		{"/stop@other_bot", "bot_command", 0, 15, "/stop@other_bot", false},
		{"/roll 2d6", "bot_command", 0, 5, "/roll 2d6", false},
		{"😀 @my_bot!", "mention", 3, 7, "😀 !", true},
		{"@my_bot2", "mention", 0, 8, "@my_bot2", false},
		{"see this", "text_link", 4, 4, "see this (https://a.example)", false},
	} {
		m := message{Text: c.text, Entities: []entity{{c.kind, "https://a.example", c.offset, c.length}}}
		if got, addressed := m.words(me); got != c.want || addressed != c.addressed {
			f.Errorf("%q becomes %q, addressed %v", c.text, got, addressed)
		}
		f.Add(c.text, c.offset, c.length)
	}
	f.Fuzz(func(t *testing.T, text string, offset, length int) {
		m := message{Text: text, Entities: []entity{{"mention", "", offset, length}}}
		if got, addressed := m.words(me); !addressed && !slices.Equal(utf16.Encode([]rune(got)), utf16.Encode([]rune(text))) {
			t.Errorf("%q becomes %q", text, got)
		}
	})
}
