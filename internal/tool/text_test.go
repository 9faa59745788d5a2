package tool_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func utf16(order unicode.Endianness) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text))
		return encoded
	}
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestFileReadAndFileWriteTakeFilesAsPeopleSaveThem(t *testing.T) {
	const before, after = "first\nsecond\nthird\ncafé\n", "1st\n2nd\nmore\nthird\ncafé\n"
	b := newBench(t)
	for name, save := range map[string]func(string) string{
		"clean": func(s string) string { return s }, "crlf": crlf, "utf16le": utf16(unicode.LittleEndian), "utf16be": utf16(unicode.BigEndian),
		"bom":      func(s string) string { return "\uFEFF" + crlf(s) },
		"mixed":    func(s string) string { return strings.Replace(s, "third\n", "third\r\n", 1) },
		"unended":  func(s string) string { return strings.TrimSuffix(s, "\n") },
		"latin1":   func(s string) string { return strings.ReplaceAll(s, "é", "\xe9") },
		"longline": func(s string) string { return s + strings.Repeat("x", 3<<20) },
	} {
		b.write(name, save(before))
		b.equal(strings.ReplaceAll(b.call("file_read", "path", name, "limit", 2), "\r\n", "\n"), "first\nsecond\n[lines 1 to 2; continue with offset 3]")
		b.equal(b.call("file_search", "path", name, "pattern", "^(first|third)$"), name+":1: first\n"+name+":3: third\n")
		b.want(b.call("file_search", "path", name, "pattern", "caf.$"), name+":4: caf")
		result := b.call("file_edit", "path", name, "old_text", "first\nsecond", "new_text", "1st\n2nd\nmore")
		if b.equal(b.read(name), save(after)); name != "longline" {
			b.want(result, "\n+2nd")
		}
		if b.call("file_write", "path", name, "content", "last\n", "append", true); name != "unended" && name != "longline" {
			b.equal(b.read(name), save(after+"last\n"))
		}
	}
	b.want(b.call("file_write", "path", "longline", "content", "y", "append", true), "added 1 bytes")
	b.want(b.call("file_write", "path", "longline", "content", "y", "append", true), "had no line end")
	b.want(b.call("file_read", "path", "latin1"), "caf\uFFFD", "not UTF-8")
	b.want(b.call("file_edit", "path", "latin1", "old_text", "caf\uFFFD", "new_text", "x"), "only be ASCII")
	b.want(b.call("file_edit", "path", "latin1", "old_text", "caf", "new_text", "é"), "only be ASCII")
}

// pages follows file_read's own directions to the end of a file.
func (b *bench) pages(name string, limit int) (pages []string) {
	for offset, column := 1, 0; ; {
		page := b.call("file_read", "path", name, "offset", offset, "column", column, "limit", limit)
		_, next, more := strings.Cut(page, "; continue with ")
		if !more {
			return append(pages, page)
		}
		column = 0
		_, _ = fmt.Sscanf(next, "offset %d, column %d", &offset, &column)
		pages = append(pages, page[:max(strings.Index(page, "\n[line "), strings.Index(page, "[lines "))])
	}
}

func TestFileReadPagesMakeUpTheFile(t *testing.T) {
	b := newBench(t)
	run := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.SampledFrom([]string{"a", "é", "😀", "\n", "word\r\n"}).Draw(t, "text"), rapid.SampledFrom([]int{1, 2, 499, 1999, 2000, 4096}).Draw(t, "count"))
	})
	rapid.Check(t, func(t *rapid.T) {
		content := strings.Join(rapid.SliceOfN(run, 1, 4).Draw(t, "runs"), "")
		b.write("file", content)
		if got := strings.Join(b.pages("file", rapid.SampledFrom([]int{0, 499}).Draw(t, "limit")), ""); got != content {
			t.Fatalf("%d bytes came back as %d", len(content), len(got))
		}
	})
}

func TestFileWriteEditEqualsPlainReplacement(t *testing.T) {
	b := newBench(t)
	text := func(least, most int) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.RuneFrom([]rune("aé\n")), least, most, -1)
	}
	rapid.Check(t, func(t *rapid.T) {
		content, old, replacement := text(0, 20).Draw(t, "content")+"\n", text(1, 3).Draw(t, "old"), text(0, 3).Draw(t, "new")
		b.write("file", crlf(content))
		b.call("file_edit", "path", "file", "old_text", old, "new_text", replacement, "replace_all", true)
		if want := crlf(strings.ReplaceAll(content, old, replacement)); b.read("file") != want {
			t.Fatalf("got %q, want %q", b.read("file"), want)
		}
	})
}

func TestFileReadAndSearchOfHugeFilesTakeFlatMemory(t *testing.T) {
	b := newBench(t)
	for _, unit := range []string{"one line", "a line\r\n"} {
		b.write("huge", strings.Repeat(unit, 6<<20)+"needle\nlast")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		b.want(b.call("file_search", "pattern", "needle"), "needle")
		b.equal(b.call("file_read", "path", "huge", "offset", 2+strings.Count(unit, "\n")*6<<20), "last")
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 12<<20 {
			t.Errorf("48 MiB of %q took %d MiB", unit, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}
}

// If the time grew with the square of the line, this would outlast go test's own limit.
func TestFileWriteEditOfOneHugeLineIsLinear(t *testing.T) {
	b := newBench(t)
	b.write("huge", strings.Repeat("1,", 8<<20))
	b.call("file_edit", "path", "huge", "old_text", ",", "new_text", ",\n", "replace_all", true)
	b.equal(b.read("huge"), strings.Repeat("1,\n", 8<<20))
}

func TestS6FileReadAndFileWriteHideSecretsAndKeepThem(t *testing.T) {
	const random = "build-9f8e7d6c5b4a39281706f5e4d3c2b1a0Zq.js"
	b := newBench(t)
	for _, save := range []func(string) string{crlf, utf16(unicode.LittleEndian)} {
		b.write(".env", save("KEY="+key+"\nMODE=a\n"+random))
		b.want(b.call("file_read", "path", ".env"), "KEY=[redacted]", random)
		b.equal(b.call("file_read", "path", ".env", "column", 8, "limit", 1), "acted]\r\n[lines 1 to 1; continue with offset 2]")
		b.equal(b.call("file_search", "pattern", key[:6]), "[no matches]")
		b.want(b.call("file_edit", "path", ".env", "old_text", key[:6], "new_text", ""), "not found")
		b.want(b.call("file_write", "path", ".env", "content", "KEY=[redacted]\n"), "would replace a secret")
		b.want(b.call("file_edit", "path", ".env", "old_text", "MODE=a", "new_text", "MODE=b"), " KEY=[redacted]")
		b.equal(b.read(".env"), save("KEY="+key+"\nMODE=b\n"+random))
	}
	b.write("line", strings.Repeat(key+" ", 1000))
	b.equal(strings.Join(b.pages("line", 0), ""), strings.Repeat("[redacted] ", 1000))
}

func TestANearMatchIsShownWithItsDifference(t *testing.T) {
	b := newBench(t)
	b.write("Shot 1\u202fPM/cafe\u0301.txt", "one  \r\ntwo\r\nthe price:\u00a05 in all\r\n\tend\r\n")
	edit := func(path, old string) string {
		return b.call("file_edit", "path", path, "old_text", old, "new_text", "x")
	}
	b.want(b.call("file_read", "path", "Shot 1 PM/caf\u00e9.txt"), `"Shot 1\u202fPM"`, "character 7", "U+202F")
	b.want(edit("Shot 1\u202fPM/caf\u00e9.txt", "one"), `cafe\u0301.txt`, "U+00E9")
	const path = "Shot 1\u202fPM/cafe\u0301.txt"
	b.want(edit(path, "one\ntwo"), "line 1 nearly", "a space where yours has nothing", `"one  \ntwo"`)
	b.want(edit(path, "price: 5"), "line 3 nearly", "character 7", "U+00A0 where yours has a space")
	b.want(edit(path, "all\n    end"), "line 4 nearly", "a tab")
	b.want(edit(path, "three"), "read the file")
}
