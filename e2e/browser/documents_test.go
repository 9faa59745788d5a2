//go:build linux

package browser

import (
	"bytes"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/unicode/norm"

	"baihu/e2e/harness"
	"baihu/internal/browser"
	"baihu/internal/document"
)

func countWords(text string) map[string]int {
	counts := map[string]int{}
	for _, word := range regexp.MustCompile(`[\x{3040}-\x{9fff}]|[^\PL\x{3040}-\x{9fff}]+|\pN+`).FindAllString(norm.NFKC.String(text), -1) {
		counts[word]++
	}
	return counts
}

// slideText is that of a deck which LibreOffice has saved as flat XML. Printing it instead breaks words in narrow boxes.
func slideText(path string) (text []byte) {
	flat, _ := os.ReadFile(path)
	_, body, _ := bytes.Cut(flat, []byte("<office:body>"))
	for _, paragraph := range regexp.MustCompile(`(?s)<text:[ph](?: [^>]*[^/])?>.*?</text:[ph]>`).FindAll(body, -1) {
		paragraph = regexp.MustCompile(`</?text:(span|a)\b[^>]*>`).ReplaceAll(paragraph, nil)
		text = append(text, html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(string(paragraph), " "))...)
	}
	return text
}

// BenchmarkWords reports the share of pdftotext's and LibreOffice's words that baihu finds in the files of BAIHU_TEST_DOCUMENTS.
func BenchmarkWords(b *testing.B) {
	for kind, filter := range map[string]string{
		"pdf": "", "docx odt": "txt:Text (encoded):UTF8", "pptx odp": "pdf", "odp pptx": "fodp",
		"xlsx ods": "csv:Text - txt - csv (StarCalc):9,,76,1,,0,false,true,true,false,false,-1",
	} {
		for extension := range strings.FieldsSeq(kind) {
			files, _ := filepath.Glob(filepath.Join(os.Getenv("BAIHU_TEST_DOCUMENTS"), "*."+extension))
			out, found, wanted, counted := b.TempDir(), 0, 0, 0
			if filter != "" && len(files) > 0 {
				_ = exec.Command("soffice", append([]string{"--headless", "--convert-to", filter, "--outdir", out}, files...)...).Run() // What it cannot read is not counted.
			}
			for _, file := range files {
				stem := filepath.Join(out, strings.TrimSuffix(filepath.Base(file), "."+extension))
				sheets, _ := filepath.Glob(stem + "-*.csv")
				theirs, _ := exec.Command("cat", append(sheets, stem+".txt")...).Output()
				if pdf, isPDF := map[string]string{"": file, "pdf": stem + ".pdf"}[filter]; isPDF {
					theirs, _ = exec.Command("pdftotext", pdf, "-").Output()
				}
				if filter == "fodp" {
					theirs = slideText(stem + ".fodp")
				}
				want := countWords(string(theirs))
				if len(want) == 0 {
					continue
				}
				var ours strings.Builder
				data, _ := os.ReadFile(file)
				_ = document.Convert(&ours, data, 1) // Its words are then missed.
				got := countWords(ours.String())
				for word, count := range want {
					found, wanted = found+min(count, got[word]), wanted+count
				}
				counted++
			}
			b.Logf("%s (%.4s): %.1f%% of %d words in %d files", extension, filter, 100*float64(found)/float64(wanted), wanted, counted)
		}
	}
}

// BenchmarkFirstPage times a whole run of baihu that reads the start of 500 pages which Chromium has printed.
func BenchmarkFirstPage(b *testing.B) {
	o := newOwner(b, setup{})
	o.Write("book.html", "<meta charset=utf-8>"+strings.Repeat(`<p style="break-after:page">`+strings.Repeat("The moon pulls the sea, 月亮引起潮汐。 ", 60), 500))
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	book := filepath.Join(o.Workspace, "book.pdf")
	if output, err := exec.Command(browser.Find(""), "--headless", "--no-sandbox", "--proxy-server="+nowhere.URL, "--user-data-dir="+b.TempDir(),
		"--print-to-pdf="+book, filepath.Join(o.Workspace, "book.html")).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	for range 3 {
		started := time.Now()
		results := o.say("read it", step{"file_read", "", map[string]any{"path": "book.pdf"}, "Page 1 of 500"})
		ours := time.Since(started)
		if err := exec.Command("pdftotext", book).Run(); err != nil {
			b.Fatal(err)
		}
		harness.WantText(b, results[0].Text, "The moon pulls the sea, 月亮引起潮汐。")
		b.Log(fmt.Sprint(ours, " against ", time.Since(started)-ours))
	}
}
