//go:build unix

package extensions

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

func chart() string {
	var out bytes.Buffer
	_ = png.Encode(&out, image.NewGray(image.Rect(0, 0, 8, 8)))
	return out.String()
}

func book(pages int) string {
	contents := make([]string, pages)
	for i := range contents {
		contents[i] = testenv.Line(50, 700, fmt.Sprintf("This is leaf %d of the book", i+1))
	}
	return testenv.PDF(contents...)
}

func TestFileReadTakesDocumentsAndPictures(t *testing.T) {
	tiers := []string{"auto", "none"}
	if runtime.GOOS == "linux" {
		tiers = append(tiers, "landlock")
	}
	for _, tier := range tiers {
		t.Run(tier, func(t *testing.T) {
			o := newOwner(t, fmt.Sprintf("[sandbox]\ntier = %q\n[web.secrets.s]\ntoken = \"swordfish-0123456789\"\n", tier))
			o.Write("letter", testenv.Word("<w:p><w:r><w:t>你好 swordfish-</w:t></w:r><w:r><w:t>0123456789</w:t></w:r></w:p>"))
			o.Write("book.pdf", book(10_000))
			o.Write("bomb.docx", testenv.Word(strings.Repeat(" ", 40<<20)))
			o.Write("cut.docx", testenv.Word("<w:p/>")[:100])
			o.Write("stock.csv", "\xc3\xfb\xb3\xc6,\xca\xfd\xc1\xbf\n")
			o.Write("chart.png", chart())
			o.say("read them",
				step{call("file_read", "path", "letter"), "你好 [redacted]"},
				step{call("file_read", "path", "book.pdf"), "continue with offset"},
				step{call("file_read", "path", "book.pdf", "page", 9000, "limit", 3), "leaf 9000 of the book\n[lines 1 to 3; continue with offset 4, and page 9000 again]"},
				step{call("file_read", "path", "book.pdf", "page", 10_001), "only 10000 pages"},
				step{call("file_read", "path", "bomb.docx"), "zip bomb"},
				step{call("file_read", "path", "cut.docx"), "damaged or cut short"},
				step{call("file_read", "path", "stock.csv"), `encoding, which may be "gbk"`},
				step{call("file_read", "path", "stock.csv", "encoding", "GBK"), "名称,数量"},
				step{call("file_read", "path", "stock.csv", "encoding", "klingon"), "is not known"},
				step{call("file_read", "path", "chart.png"), "a picture, image/png"})
			harness.WantText(t, string(o.lastRequest().Body), base64.StdEncoding.EncodeToString([]byte(chart())))
		})
	}
}

func TestScannedPDFGoesToAServiceThatTakesOne(t *testing.T) {
	scan := testenv.PDF("/I Do")
	encoded := base64.StdEncoding.EncodeToString([]byte(scan))
	for _, row := range []struct {
		provider, want string
	}{
		{"anthropic", `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"` + encoded},
		{"openai", `{"type":"input_file","filename":"scan.pdf","file_data":"data:application/pdf;base64,` + encoded},
		{"openrouter", `{"type":"file","file":{"filename":"scan.pdf","file_data":"data:application/pdf;base64,` + encoded},
		{"groq", "it is a scanned PDF, which Groq does not take"},
	} {
		t.Run(row.provider, func(t *testing.T) {
			o := newOwner(t, "")
			o.useProvider(row.provider, o.model.Address(), "")
			o.Write("scan.pdf", scan)
			o.say("read it", step{call("file_read", "path", "scan.pdf"), "this page is a picture"})
			harness.WantText(t, string(o.lastRequest().Body), row.want)
		})
	}
}

// useProvider has the scripted model stand in for a named service.
func (o *owner) useProvider(name, address, settings string) {
	o.Configure(fmt.Sprintf("default_provider = %q\ndefault_model = \"m\"\napi_key = \"test-key-0123456789\"\napi_url = \"http://%s/v1\"\n[network]\nallow_private = [%[2]q]\n%s",
		name, address, settings))
}

func TestWebFetchTakesTheWebAsItIs(t *testing.T) {
	pages := map[string]string{
		"/book.pdf": book(3), "/chart": chart(), "/tool.bin": "\x7fELF\x00\x01", "/end": "<p>arrived",
		"/moved":  `<html><meta http-equiv="Refresh" content="0; URL='/end'">`,
		"/loop":   `<html><meta http-equiv=refresh content="0;url=/loop2">a`,
		"/loop2":  `<html><meta http-equiv=refresh content="0;url=/loop">b`,
		"/app":    `<html><title>App</title><div id=root></div><script src=a.js></script>`,
		"/legacy": "<p>\xd6\xd0\xce\xc4\xcd\xf8\xd2\xb3",
		"/feed": "<?xml version=\"1.0\" encoding=\"GBK\"?><rss><channel><title>News</title><item><title>\xd6\xd0\xce\xc4</title><link>/end</link>" +
			"<pubDate>Tue, 10 Jun 2025 04:00:00 GMT</pubDate><description>&lt;b&gt;Hi&lt;/b&gt;</description></item></channel></rss>",
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var packer io.WriteCloser
		switch _, noCookie := r.Cookie("seen"); {
		case r.URL.Path == "/gate" && noCookie != nil:
			http.SetCookie(w, &http.Cookie{Name: "seen", Value: "1"})
			http.Redirect(w, r, "/gate", http.StatusFound)
		case r.URL.Path == "/gate":
			fmt.Fprint(w, "welcome back")
		case r.URL.Path == "/zlib":
			packer = zlib.NewWriter(w)
		case r.URL.Path == "/raw":
			packer, _ = flate.NewWriter(w, flate.DefaultCompression)
		case r.URL.Path == "/short":
			w.Header().Set("Content-Length", "5000")
			fmt.Fprint(w, strings.Repeat("x", 2000))
		case pages[r.URL.Path] == "":
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, pages[r.URL.Path])
		}
		if packer != nil {
			w.Header().Set("Content-Encoding", "deflate")
			fmt.Fprint(packer, "unpacked")
			packer.Close()
		}
	}))
	t.Cleanup(site.Close)
	host := site.Listener.Addr().String()
	o := newOwner(t, fmt.Sprintf("allowed_hosts = [%q]\n", host), host)
	fetch := func(path, want string, more ...any) step {
		return step{call("web_fetch", append(more, "url", site.URL+path)...), want}
	}
	o.say("fetch them",
		fetch("/book.pdf", "## Page 3 of 3\n\nThis is leaf 3"), fetch("/chart", "a picture"),
		fetch("/moved", "arrived"), fetch("/loop", "b"), fetch("/gate", "welcome back"), fetch("/zlib", "unpacked"), fetch("/raw", "unpacked"),
		fetch("/app", "may need the browser"), fetch("/legacy", "中文网页\n[the page is not UTF-8 and names no other encoding; gbk is a guess"),
		fetch("/legacy", "ÖÐÎÄ", "encoding", "latin1"),
		fetch("/feed", "Feed: News\n\n- 2025-06-10 04:00 GMT 中文\n  "+site.URL+"/end\n  Hi"),
		fetch("/tool.bin", "can save it"), fetch("/tool.bin", "saved 6 bytes", "save", "new/tool.bin"),
		fetch("/tool.bin", "F1", "save", "../outside"), fetch("/tool.bin", "C7", "save", ".envrc"),
		fetch("/missing", "HTTP 404", "save", "missing"), fetch("/short", "broke off", "save", "short"))
	if got := o.Read("new/tool.bin"); got != pages["/tool.bin"] {
		t.Errorf("the download is %q", got)
	}
	for _, name := range []string{"../outside", ".envrc", "missing", "short"} {
		if _, err := os.Stat(filepath.Join(o.Workspace, name)); err == nil {
			t.Errorf("%s was written", name)
		}
	}
}
