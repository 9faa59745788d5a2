package safetext

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var stripCases = []struct{ name, in, want string }{
	{"plain", "a\tb\nc", "a\tb\nc"},
	{"scripts", "שלום\u200f مرحبا می\u200cخواهم 👨\u200d👩\u200d👧 ❤\ufe0f 白虎", "שלום\u200f مرحبا می\u200cخواهم 👨\u200d👩\u200d👧 ❤\ufe0f 白虎"},
	{"colour", "\x1b[1;31mred\x1b[0m", "red"},
	{"clipboard", "a\x1b]52;c;ZXZpbA==\ab", "ab"},
	{"hyperlink", "\x1b]8;;http://x\x1b\\label\x1b]8;;\x1b\\", "label"},
	{"DCS and APC", "a\x1bP$q\x1b\\b\x1b_G\x1b\\c", "abc"},
	{"C1", "a\u009b2Jb\u009d0;title\u009cc\u0085", "abc"},
	{"short escapes", "a\x1bcb\x1b(0c\x1b7\x1bMd", "abcd"},
	{"controls", "a\r\nb\b\x00\x7f\a", "a\nb"},
	{"overrides", "a\u202eb\u2066c\u2069", "abc"},
	{"invalid bytes", "a\x9b2J\xe7\x99", "a\ufffd2J\ufffd\ufffd"},
	{"nested", "\x1b\x1b[0m[31m", "[31m"},
	{"open until the line ends", "a\x1b]0;rest\nnext", "a0;rest\nnext"},
	{"open until the text ends", "a\x1b]rest", "arest"},
	{"open until another starts", "\x1b]rest\x1b[31m more", "rest more"},
	{"CSI cut short", "\x1b[1白", "1白"},
}

func TestStrip(t *testing.T) {
	for _, c := range stripCases {
		if got := Strip(c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestOpenSequenceDoesNotStallAStream(t *testing.T) {
	var s Stripper
	rest := strings.Repeat("word ", 1000)
	if got := s.Next("\x1b]" + rest); got != rest {
		t.Errorf("got %d of %d bytes", len(got), len(rest))
	}
}

func FuzzStrip(f *testing.F) {
	for _, c := range stripCases {
		f.Add(c.in, uint8(0))
	}
	f.Fuzz(func(t *testing.T, in string, size uint8) {
		whole := Strip(in)
		steers := func(r rune) bool {
			return unicode.IsControl(r) && r != '\n' && r != '\t' ||
				unicode.Is(unicode.Bidi_Control, r) && !strings.ContainsRune("\u200e\u200f\u061c", r)
		}
		if !utf8.ValidString(whole) || strings.ContainsFunc(whole, steers) {
			t.Fatalf("unsafe result %q", whole)
		}
		if strings.Count(whole, "\n") != strings.Count(in, "\n") {
			t.Fatalf("a line was lost: %q", whole)
		}
		var s Stripper
		var streamed strings.Builder
		for in != "" {
			n := min(len(in), int(size)+1)
			streamed.WriteString(s.Next(in[:n]))
			in = in[n:]
		}
		if got := streamed.String() + s.Flush(); got != whole {
			t.Fatalf("streamed %q, whole %q", got, whole)
		}
	})
}

func TestA4EscapeShowsEverything(t *testing.T) {
	for in, want := range map[string]string{
		`printf 'a\n' "白虎"`:        `printf 'a\n' "白虎"`,
		"ls\nrm\r\t":               `ls‹\n›rm‹\r›‹\t›`,
		"\x1b[2K\u009b\xff":        `‹\x1b›[2K‹\u009b›‹\xff›`,
		"a\u202eb\u200b\u00a0":     `a‹\u202e›b‹\u200b›‹\u00a0›`,
		"\u3164\ufe0f\u2800\u2028": `‹\u3164›‹\ufe0f›‹\u2800›‹\u2028›`,
		"\U000e0041":               `‹\U000e0041›`,
	} {
		if got := Escape(in); got != want {
			t.Errorf("Escape(%q) = %s, want %s", in, got, want)
		}
	}
}

func FuzzEscape(f *testing.F) {
	for _, c := range stripCases {
		f.Add(c.in)
	}
	marked := regexp.MustCompile(`‹([^›]+)›`)
	f.Fuzz(func(t *testing.T, in string) {
		out := Escape(in)
		if Strip(out) != out || Escape(out) != out || strings.ContainsAny(out, "\n\t") {
			t.Fatalf("unsafe result %q", out)
		}
		back := marked.ReplaceAllStringFunc(out, func(m string) string {
			plain, _ := strconv.Unquote(`"` + strings.Trim(m, "‹›") + `"`)
			return plain
		})
		if back != in && !strings.Contains(in, "‹") {
			t.Fatalf("%q reads back as %q", out, back)
		}
	})
}
