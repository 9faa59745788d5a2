package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

func read(contentType string, body io.Reader) (string, error) {
	page, err := Read(&http.Response{
		Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(body),
		Request: httptest.NewRequest(http.MethodGet, "https://site.example/"+strings.Repeat("d", 10)+"/page", nil),
	}, Form{Readable: true}, strings.NewReplacer("top_secret_*", "[redacted]").Replace)
	text, _, _ := strings.Cut(page.Text, "\n[the page is not UTF-8")
	return text, err
}

func TestPagesBecomeText(t *testing.T) {
	ascii := strings.Repeat(" ", 2000)
	for _, row := range [][3]string{
		{"text/html", `<title>T</title><nav>menu</nav><main><h1>H</h1><script>x</script><a href="../b">b</a> <img alt=pic src=data:x></main>`, "Title: T\n\n# H\n\n[b](https://site.example/b) pic"},
		{"text/html", "<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n|---|---|\n| 1 | 2 |"},
		{"", "<!doctype html><p>top_secret_*", "[redacted]"},
		{"text/html", "*a_b* [c", "*a_b* [c"},
		{"text/html; charset=gbk", "\xd6\xd0\xce\xc4", "中文"},
		{"text/html", "<meta charset=shift_jis>\x93\xfa\x96\x7b", "日本"},
		{"text/html", ascii + "café", "café"},
		{"text/plain", "caf\xe9 noir", "café noir"},
		{"text/plain", "caf\xe9", "café"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"text/plain", "\uFEFFBM is <b>text</b>", "BM is <b>text</b>"},
		{"application/json", `{"a":"<b>"}`, `{"a":"<b>"}`},
	} {
		if got, err := read(row[0], strings.NewReader(row[1])); err != nil || got != row[2] {
			t.Errorf("%.80q is read as %q (%v), want %q", row[1], got, err, row[2])
		}
	}
}

func TestBinaryIsRefusedAtItsStart(t *testing.T) {
	for _, start := range []string{"\x7fELF", "\x1f\x8b\x08"} {
		body := strings.NewReader(start + strings.Repeat("\x00", 1<<20))
		if _, err := read("text/html", body); err == nil || !strings.Contains(err.Error(), "binary") || body.Len() < 1<<19 {
			t.Errorf("%q: %v, with %d bytes left", start, err, body.Len())
		}
	}
}

func TestBrokenResponseKeepsWhatArrived(t *testing.T) {
	got, err := read("text/plain", io.MultiReader(strings.NewReader("start"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if err != nil || !strings.HasPrefix(got, "start\n[the response broke off") {
		t.Errorf("%q, %v", got, err)
	}
}

func TestMarkdownIsNotMuchLargerThanThePage(t *testing.T) {
	r := strings.Repeat
	for name, page := range map[string]string{
		"spans":      `<table><tr><td colspan=100000 rowspan=100000>x</table>`,
		"short rows": "<table><tr>" + r("<td>x", 3000) + r("<tr><td>x", 3000),
		"quotes":     r("<blockquote>", 400) + r("x<br>", 5000),
		"lists":      r("<ul><li>", 200) + r("x<br>", 5000),
		"base":       `<base href="/` + r("x", 100_000) + `/">` + r("<a href=y>z</a>", 1000),
	} {
		if got, err := read("text/html", strings.NewReader(page)); err != nil || len(got) > 20*len(page) && (name != "base" || len(got) > 2*MaxBytes) {
			t.Errorf("%s: %d bytes became %d (%v)", name, len(page), len(got), err)
		}
	}
}

func FuzzPage(f *testing.F) {
	f.Add(`<title>t</title><base href="/a/"><main><table><tr><td colspan=3><a href=b>c</a></table><ul><li><blockquote><pre>x</pre></ul></main>`)
	f.Fuzz(func(t *testing.T, page string) {
		if text, _ := read("text/html", strings.NewReader(page)); len(text) > 200*len(page)+64<<10 {
			t.Fatalf("%q grows to %d bytes", page, len(text))
		}
	})
}
