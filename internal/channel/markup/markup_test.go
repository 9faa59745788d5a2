package markup

import (
	"encoding/xml"
	"flag"
	"html"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var dialects = []Dialect{Telegram, Discord, Slack, WhatsApp}

func TestConversion(t *testing.T) {
	for markdown, want := range map[string][4]string{
		"# Title\n\n*a* ~~b~~ `c<`": {"<b>Title</b>\n\n<i>a</i> <s>b</s> <code>c&lt;</code>", "**Title**\n\n*a* ~~b~~ `c<`", "*Title*\n\n_a_ ~b~ `c&lt;`", "*Title*\n\n_a_ ~b~ `c<`"},
		"**a *b* c**":               {"<b>a</b> <i><b>b</b></i> <b>c</b>", "**a** ***b*** **c**", "*a* _*b*_ *c*", "*a* _*b*_ *c*"},
		"漢**字**漢":                   {"漢<b>字</b>漢", "漢**字**漢", "漢\u200b*字*\u200b漢", "漢\u200b*字*\u200b漢"},
		"3. a\n   - b\n4. c":        {"3. a\n   • b\n4. c", "3. a\n   • b\n4. c", "3. a\n   • b\n4. c", "3. a\n   • b\n4. c"},
		"> a\r\n> b":                {"│ a\n│ b", "> a\n> b", "> a\n> b", "> a\n> b"},
		"```go\na<b\n```":           {`<pre><code class="language-go">a&lt;b</code></pre>`, "```go\na<b\n```", "```\na&lt;b\n```", "```a<b```"},
		"a|bb\n-|-\nccc|**d**":      {"<pre>a   | bb\nccc | d</pre>", "```\na   | bb\nccc | d\n```", "```\na   | bb\nccc | d\n```", "```a   | bb\nccc | d```"},
		"a_b https://x.example/@a_b @you": {
			"a_b https://x.example/@a_b @\u2060you", `a\_b https://x.example/@a_b @you`, "a_b https://x.example/@a_b @you", "a_b https://x.example/@a_b @you",
		},
		"[a](file.go)": {"a (file.go)", "a (file.go)", "a (file.go)", "a (file.go)"},
	} {
		for _, d := range dialects {
			if got := strings.Join(d.Split(Parse(markdown), 1000), "‖"); got != want[d] {
				t.Errorf("dialect %d makes %q of %q, want %q", d, got, markdown, want[d])
			}
		}
	}
}

func TestCutsFallBetweenWordsAndNeverInAnEmoji(t *testing.T) {
	const family = "👩‍👩‍👧‍👦"
	for _, unit := range []string{"word ", family} {
		for _, part := range Discord.Split(Parse(strings.Repeat(unit, 1000)), 1000) {
			if rest := strings.ReplaceAll(part, strings.TrimSpace(unit), ""); strings.TrimSpace(rest) != "" {
				t.Fatalf("%q was cut, leaving %q", unit, rest)
			}
		}
	}
}

// visible is what a reader sees, less the blanks and the signs that some dialect uses as markup.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("*_~`\\>│"+zeroWidthSpace+wordJoiner, r) {
			return -1
		}
		return r
	}, text)
}

// check fails unless the parts are within the limit, well formed, and hold all the text in order.
func check(t rapid.TB, d Dialect, lines []Line, limit int) {
	var got, want strings.Builder
	for _, part := range d.Split(lines, limit) {
		if Length(part) > limit || strings.TrimSpace(part) == "" || !utf8.ValidString(part) {
			t.Fatalf("a part of %d units, with a limit of %d: %q", Length(part), limit, part)
		}
		if d == Telegram {
			printable := strings.Map(func(r rune) rune { return map[bool]rune{true: r, false: ' '}[r >= ' ' && r < 0xfffe] }, part)
			if err := xml.Unmarshal([]byte("<m>"+printable+"</m>"), new(struct{})); err != nil || strings.Count(part, "</") > maxEntities {
				t.Fatalf("%v in %q", err, part)
			}
		} else if strings.Count(strings.ReplaceAll(strings.ReplaceAll(part, `\\`, ""), "\\`", "'"), "```")%2 != 0 && !strings.Contains(part, "\\```") {
			t.Fatalf("a block is left open in %q", part)
		}
		if d == Slack && (strings.Contains(part, "<!") || strings.Contains(part, "<@")) {
			t.Fatalf("%q pings", part)
		}
		if d == Telegram || d == Slack {
			part = html.UnescapeString(part)
		}
		got.WriteString(part)
	}
	for _, line := range lines {
		for _, span := range line {
			want.WriteString(span.Text)
		}
	}
	rest := visible(got.String())
	for i, r := range visible(want.String()) {
		_, after, found := strings.Cut(rest, string(r))
		if rest = after; !found {
			t.Fatalf("the text is lost from byte %d on", i)
		}
	}
}

func TestSplittingLosesNoTextAndBreaksNoLimit(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	pieces := rapid.SampledFrom([]string{
		"word ", "x", "😀", "漢", "e\u0301", "\u0301", " ", "\n", "\n\n", "**", "*", "_", "~~", "`", "```", "\n```go\n", "\n> ", "\n- ", "\n# ", "<", "&", "\\", "@all",
		"<!here>", "**b** ", "`c` ", "[t](https://example.com/" + strings.Repeat("&", 250) + ")", "[", "](https://example.com)", "\na|b\n-|-\n", "|", "https://a.example/_",
	})
	rapid.Check(t, func(t *rapid.T) {
		var markdown strings.Builder
		var letters strings.Builder
		for i := range rapid.IntRange(1, 30).Draw(t, "runs") {
			piece := pieces.Draw(t, "piece")
			markdown.WriteString(strings.Repeat(piece, rapid.SampledFrom([]int{1, 1, 2, 1 + 300/len(piece), 1 + 2500/len(piece)}).Draw(t, "times")))
			// A letter of its own after some runs shows a loss or a repeat that the same letters would hide.
			if letter := string(rune('А' + i)); rapid.Bool().Draw(t, "marked") {
				markdown.WriteString(letter)
				letters.WriteString(letter)
			}
		}
		lines, limit := Parse(markdown.String()), rapid.IntRange(1000, 4096).Draw(t, "limit")
		for _, d := range dialects {
			check(t, d, lines, limit)
			all := strings.Join(d.Split(lines, limit), "")
			for _, letter := range letters.String() {
				inSpans := 0
				for _, line := range lines {
					for _, span := range line {
						inSpans += strings.Count(span.Text, string(letter))
					}
				}
				if count := strings.Count(all, string(letter)); inSpans == 1 && count != 1 {
					t.Fatalf("dialect %d has %c %d times", d, letter, count)
				}
			}
		}
	})
}

func FuzzSplit(f *testing.F) {
	f.Add("**a** [b](https://c.example) `d`\n\n```\ne\n```\n> - f\n\ng|h\n-|-\n", 40)
	f.Fuzz(func(t *testing.T, markdown string, times int) {
		lines := Parse(strings.Repeat(markdown, 1+max(times, 0)%(1+8000/(len(markdown)+1))))
		for _, d := range dialects {
			check(t, d, lines, 1000)
		}
	})
}
