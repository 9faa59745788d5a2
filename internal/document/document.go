// Package document turns PDFs and office files into Markdown. They come from strangers, so a second copy of the
// binary reads each, in a sandbox that has no network and none of the owner's files.
package document

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"unicode/utf8"

	"baihu/internal/document/office"
	"baihu/internal/document/pdf"
)

// The limits on one document.
const (
	MaxBytes    = 200 << 20
	maxMemoryMB = 1024
)

// IsScan reports whether most pages in some of a PDF's Markdown are only pictures, and how many the PDF has.
func IsScan(markdown string) (pages int, _ bool) {
	_, first, _ := strings.Cut(markdown, "## Page ")
	_, err := fmt.Sscanf(first, "%d of %d", new(int), &pages)
	return pages, err == nil && 2*strings.Count(markdown, pdf.Scanned) >= strings.Count(markdown, "## Page ")
}

// HeadBytes is how much of a file [Is] and [IsPDF] need.
const HeadBytes = 1024

const (
	zipMark      = "PK\x03\x04"
	compoundMark = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
)

// Is reports whether a file that starts with head may be a document.
func Is(head []byte) bool {
	return IsPDF(head) || bytes.HasPrefix(head, []byte(zipMark)) || bytes.HasPrefix(head, []byte(compoundMark))
}

// IsPDF allows for the line ends and byte-order mark that some servers put first. After other lines, such as a program's
// warnings, it wants the bytes too by which a PDF says that it is no text.
func IsPDF(head []byte) bool {
	before, after, found := bytes.Cut(head[:min(len(head), HeadBytes)], []byte("%PDF-"))
	if len(bytes.TrimLeft(before, "\ufeff \t\r\n")) == 0 {
		return found
	}
	_, mark, _ := bytes.Cut(after[:min(len(after), 16)], []byte("%"))
	return bytes.HasSuffix(before, []byte("\n")) && len(mark) >= 4 && !utf8.Valid(mark[:4])
}

// Convert writes a document as Markdown in this process, from the page, slide or sheet first on.
func Convert(w io.Writer, data []byte, first int) error {
	switch first = max(first, 1); {
	case len(data) > MaxBytes:
		return fmt.Errorf("it is over %d MiB, which is the most for a document", MaxBytes>>20)
	case IsPDF(data):
		return pdf.Convert(w, data, first)
	case !bytes.HasPrefix(data, []byte(compoundMark)):
		return office.Convert(w, data, first)
	case bytes.Contains(data, []byte("E\x00n\x00c\x00r\x00y\x00p\x00t\x00e\x00d\x00P\x00a\x00c\x00k\x00a\x00g\x00e\x00")):
		return office.ErrEncrypted
	}
	return errors.New("it is in a binary format of Office 2003 or Outlook, which cannot be read; save it as .docx, .xlsx, .pptx or PDF")
}

// childArgument makes this binary convert its standard input.
const childArgument = "__document"

// ConvertIfAsked does not return if this process was started by a [Reader].
func ConvertIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != childArgument {
		return
	}
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(maxMemoryMB * 3 / 4 << 20)
	first, _ := strconv.Atoi(os.Args[2])
	out := bufio.NewWriter(os.Stdout)
	data, err := io.ReadAll(io.LimitReader(os.Stdin, MaxBytes+1))
	if err == nil {
		err = Convert(out, data, first)
	}
	if err = errors.Join(err, out.Flush()); err != nil {
		fmt.Fprint(os.Stderr, err)
		os.Exit(statusExplained)
	}
	os.Exit(0)
}

// statusExplained says that the standard error has the cause.
const statusExplained = 3
