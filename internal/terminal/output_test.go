package terminal

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/rivo/uniseg"

	"baihu/internal/hint"
	"baihu/internal/safetext"
)

func render(styled bool, text string, chunk int) string {
	var out strings.Builder
	m := (&Output{w: &out, styled: styled}).Markdown()
	for text != "" {
		n := min(chunk, len(text))
		_, _ = m.WriteString(text[:n])
		text = text[n:]
	}
	_ = m.Flush()
	return out.String()
}

// readable names the styles, and spells the end of one as {}.
var readable = strings.NewReplacer("\x1b[0m", "{}", "\x1b[0;1m", "{b}", "\x1b[0;2m", "{dim}", "\x1b[0;3m", "{i}", "\x1b[0;4m", "{u}",
	"\x1b[0;36m", "{code}", "\x1b[0;1;3m", "{bi}", "\x1b[0;1;4m", "{bu}", "\x1b[0;1;36m", "{bcode}", "\x1b[0;9m", "{s}")

var markdownCases = map[string]string{
	"# Title\n### Small":                                 "{bu}Title{}\n{b}Small{}",
	"**a** *b* _c_ ***d*** ~~e~~":                        "{b}a{} {i}b{} {i}c{} {bi}d{} {s}e{}",
	"**a *b* `c**d`**, **/help**":                        "{b}a {bi}b{b} {bcode}c**d{}, {b}/help{}",
	"这是**重点**。":                                          "这是{b}重点{}。",
	"`a_b *c*` and ``x`y``":                              "{code}a_b *c*{} and {code}x`y{}",
	"- a\n  * **b**\n1. c":                               "• a\n  • {b}b{}\n1. c",
	"> said\n> - so":                                     "{dim}│ {}said\n{dim}│ {}• so",
	"see [docs](https://a.test/x_y_z).":                  "see {u}docs{dim} (https://a.test/x_y_z){}.",
	"```go\n# a *b*\n``\n```\n*c*":                       "{dim}```go{}\n# a *b*\n``\n{dim}```{}\n{i}c{}",
	"````\n```\n*a*\n````":                               "{dim}````{}\n```\n*a*\n{dim}````{}",
	"---":                                                "{dim}" + strings.Repeat("─", 40) + "{}",
	`\*a\* C:\dir`:                                       `*a* C:\dir`,
	"| a | b |\n|-|-|\n| 白虎 | x\\|y |\nnext":             "{b}a{}     {b}b{}\n{dim}─────────{}\n白虎  x|y\nnext",
	"|a|b|\n|-|-|\n|1|" + strings.Repeat("x", 300) + "|": "• {b}a{}: 1\n  {b}b{}: " + strings.Repeat("x", 300),
}

var untouched = []string{
	"snake_case_name and __init__.py and _private", "2*3 and 2*3*4 and 2 * 3 * 4 and 2**8", "*.go and *.md, src/**/*.ts and **/*.js",
	"f(*args, **kwargs)", "a[0] and handlers[name](request)", "an open `tick and **star", "#hashtag -1 ~/x ~~", "| not a table\n| at all",
	"https://a.test/_x_/y", "char *p, *q;", ">=3",
}

func TestMarkdown(t *testing.T) {
	for in, want := range markdownCases {
		if got := readable.Replace(render(true, in, len(in))); got != want+"\n" {
			t.Errorf("%q\n got %q\nwant %q", in, got, want+"\n")
		}
		if got := render(false, in+"\x1b[2J", 1); got != in+"\n" {
			t.Errorf("%q on a pipe: %q", in, got)
		}
	}
	for _, in := range untouched {
		if got := render(true, in, len(in)); got != in+"\n" {
			t.Errorf("%q became %q", in, got)
		}
	}
}

func TestMarkdownShowsTextAsItArrives(t *testing.T) {
	for in, want := range map[string]string{
		"Hel": "Hel", "## Ti": "Ti", "- it": "• it", "a **b** c": "a b c", "```\nfunc ma": "```\nfunc ma", "2*3 and a_b c": "2*3 and a_b c",
	} {
		var out strings.Builder
		_, _ = (&Output{w: &out, styled: true}).Markdown().Write([]byte(in))
		if got := safetext.Strip(out.String()); got != want {
			t.Errorf("%q shows %q", in, got)
		}
	}
}

// A write works only on its own text and on what was held back, so this keeps the time linear.
func TestMarkdownHoldsBackLittle(t *testing.T) {
	for _, unit := range []string{"word ", "*a ", "[", "`a``", "**b** ", "> ", " ", "|a|b|\n|-|-|\n", "|", "```\n"} {
		m := (&Output{w: io.Discard, styled: true}).Markdown()
		for chunk := range slices.Chunk([]byte(strings.Repeat(unit, 1<<16/len(unit))), 16) {
			_, _ = m.Write(chunk)
			if len(m.pending) > 4096 || len(m.table.held) > 40 {
				t.Errorf("of %q, %d bytes and %d rows are held back", unit, len(m.pending), len(m.table.held))
				break
			}
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	for in := range markdownCases {
		f.Add(in)
	}
	for _, in := range untouched {
		f.Add(in)
	}
	f.Add("***\t\n")
	f.Add("---\u00a0\n")
	f.Add("---\r\n")
	f.Add("|a|b\n|-\n|" + strings.Repeat("x", 200))
	letters := func(text string) int {
		return len(strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) {
				return r
			}
			return -1
		}, safetext.Strip(text)))
	}
	f.Fuzz(func(t *testing.T, in string) {
		whole := render(true, in, len(in))
		if streamed := render(true, in, 1); safetext.Strip(streamed) != safetext.Strip(whole) {
			t.Errorf("streamed %q, whole %q", streamed, whole)
		}
		if strings.Count(whole, "\x1b") != strings.Count(whole, "\x1b[0") {
			t.Errorf("foreign escape in %q", whole)
		}
		// A link that is its own address is shown once.
		if letters(whole) < letters(in) && !strings.Contains(safetext.Strip(in), "](") {
			t.Errorf("text was lost: %q", whole)
		}
	})
}

func TestOutputOnAPipe(t *testing.T) {
	const attack = "\x1b]52;c;x\a\u202e"
	var out strings.Builder
	o := NewOutput(&out)
	o.Status("shell"+attack, "git\n  status"+attack)
	o.Notice("note %s", attack)
	o.Line("line %s", attack)
	o.Error(hint.With(errors.New("broke"+attack), "mend it%s", attack))
	o.Diff("@@ -1 +1 @@\n-a\r\n+\tb\u202e\n")
	want := "• shell git status\nnote \nline \nerror: broke\nhint: mend it\n@@ -1 +1 @@\n-a\n+    b‹\\u202e›\n"
	if out.String() != want {
		t.Errorf("got %q", out.String())
	}
}

func TestDiffIsColouredAndCut(t *testing.T) {
	var out strings.Builder
	(&Output{w: &out, styled: true}).Diff("--- a\n+++ b\n@@ -1 +1 @@\n--- comment\n" + strings.Repeat("+new\n", 96))
	for _, want := range []string{"\x1b[0;1m--- a", "\x1b[0;31m--- comment", "\x1b[0;32m+new", "40 of 100 lines not shown"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in %q", want, out.String())
		}
	}
}

func TestCutCountsColumns(t *testing.T) {
	for width := 1; width < 12; width++ {
		if got := cut("a白虎👨\u200d👩\u200d👧e\u0301xyz12", width); uniseg.StringWidth(got) > width || uniseg.StringWidth(got) < width-1 {
			t.Errorf("width %d: %q", width, got)
		}
	}
}
