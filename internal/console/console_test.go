package console

import (
	"encoding/json"
	"flag"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFilesAreUnder100KBCompressed(t *testing.T) {
	entries, err := fs.ReadDir(web, "web")
	if err != nil {
		t.Fatal(err)
	}
	page, _ := Open(Page)
	plain, compressed := 0, 0
	for _, entry := range entries {
		file, found := Open(entry.Name())
		if !found || file.MediaType == "" {
			t.Errorf("%s cannot be served", entry.Name())
		}
		// A module that the page does not name is found only a round trip later.
		if entry.Name() != Page && entry.Name() != "worker.js" && !strings.Contains(string(page.Content), `"console/`+entry.Name()+`"`) {
			t.Errorf("%s does not name %s", Page, entry.Name())
		}
		plain, compressed = plain+len(file.Content), compressed+len(file.Gzip())
	}
	if t.Logf("%d files, %d bytes, %d compressed", len(entries), plain, compressed); compressed >= 100_000 {
		t.Error("that is too much")
	}
}

// outline writes nodes as kind[detail](content).
func outline(nodes []Node) string {
	var text strings.Builder
	for _, node := range nodes {
		content := node.Text + outline(node.Children)
		if node.Detail != "" {
			node.Kind += "[" + node.Detail + "]"
		}
		if node.Kind != "" {
			content = node.Kind + "(" + content + ")"
		}
		text.WriteString(content)
	}
	return text.String()
}

func TestParse(t *testing.T) {
	for _, c := range [][2]string{
		{"## A *b* **c** ~~d~~ `e`", "h2(A em(b) strong(c) del(d) code(e))"},
		{"a &amp; \\*b\r\nc", "p(a & *b\nc)"},
		{"```go\nx < y\n```\n---\n> q", "pre[go](x < y\n)hr()blockquote(p(q))"},
		{"3. a\n4. b\n\n- [x] c\n- [ ] d", "ol[3](li(p(a))li(p(b)))ul(li[completed](p(c))li[active](p(d)))"},
		{"a|b\n-|-:\nc<br>d|e", "table(thead(tr(th[none](a)th[right](b)))tbody(tr(td[none](c\nd)td[right](e))))"},
		{"[a][b] www.example.com\n\n[b]: https://example.com/", "p(a[https://example.com/](a) a[http://www.example.com](www.example.com))"},
		{"<script>a</script>\n\nb <img src=x>", "p(<script>a</script>)p(b <img src=x>)"},
		{"![a](https://example.com/b.png)", "p(a[https://example.com/b.png](a))"},
		{"[a](javascript:b) [c](JaVa&#83;cript:d) <data:e> [f](//g) [](h)", "p(a (javascript:b) c (JaVaScript:d) data:e f (//g) h)"},
	} {
		if got := outline(Parse(c[0]).Blocks); got != c[1] {
			t.Errorf("%q gives\n%q, want\n%q", c[0], got, c[1])
		}
	}
}

func TestSettledBlocksNeverChange(t *testing.T) {
	lines := []string{"", "", "text", "白虎 *a*", "# h", "- a", "  - b", "1. c", "> q", "```", "    code", "a|b", "-|-", "---", "===", "<div>", "\r"}
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	rapid.Check(t, func(t *rapid.T) {
		whole := strings.Join(rapid.SliceOfN(rapid.SampledFrom(lines), 5, 30).Draw(t, "lines"), "\n")
		start := Parse(whole[:rapid.IntRange(0, len(whole)).Draw(t, "arrived")])
		rest := strings.Join(strings.Split(whole, "\n")[start.SettledLines:], "\n")
		if got, want := slices.Concat(start.Blocks[:start.SettledBlocks], Parse(rest).Blocks), Parse(whole).Blocks; outline(got) != outline(want) {
			t.Fatalf("in pieces it is\n%q, and whole\n%q", outline(got), outline(want))
		}
	})
	got := Parse("a\n\nb\n\nc\n\nd")
	if got.Blocks = nil; !reflect.DeepEqual(got, Document{SettledBlocks: 2, SettledLines: 4}) {
		t.Errorf("four paragraphs give %+v", got)
	}
}

func TestSmallTextCannotMakeALargeTree(t *testing.T) {
	repeat := strings.Repeat
	for name, markdown := range map[string]string{
		"padded rows": repeat("|a", 500) + "\n" + repeat("|-", 500) + "\n" + repeat("a\n", 500),
		"references":  "[a]: https://" + repeat("a", 5000) + "\n\n" + repeat("[a] ", 1000),
	} {
		if encoded, _ := json.Marshal(Parse(markdown)); len(encoded) > 50*len(markdown) {
			t.Errorf("%s: %d bytes become %d", name, len(markdown), len(encoded))
		}
	}
	for markdown, want := range map[string]bool{
		repeat("- ", 500) + "a": true, repeat("[[]()", 20_000): true,
		"|a|b|\n|-|-|\n" + repeat("|[c](d)|e|\n", 4000): false, repeat("-", 500) + "\n" + repeat("1.5 ", 500): false,
	} {
		if got := Parse(markdown).Blocks[0]; (got.Text == markdown) != want {
			t.Errorf("costly is not %v of %.20q", want, markdown)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[a](b) <c:d> ![e](https://f)\n\n|g|\n|-|\n- [x] `h`")
	f.Add(strings.Repeat("> ", 90) + strings.Repeat("*a ", 100) + strings.Repeat("b* ", 100))
	f.Fuzz(func(t *testing.T, markdown string) {
		var check func([]Node, int)
		check = func(nodes []Node, depth int) {
			for _, node := range nodes {
				scheme, _, _ := strings.Cut(strings.ToLower(node.Detail), ":")
				if depth > 2*deepest || node.Kind == "a" && scheme != "http" && scheme != "https" && scheme != "mailto" {
					t.Fatalf("%s to %q at depth %d", node.Kind, node.Detail, depth)
				}
				check(node.Children, depth+1)
			}
		}
		check(Parse(markdown).Blocks, 0)
	})
}
