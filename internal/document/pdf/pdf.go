// Package pdf reads the text of a PDF, a page at a time.
package pdf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// Scanned stands for a page that shows something and has no text.
const Scanned = "[this page is a picture, with no text to read]"

// Convert writes Markdown for the pages from first on, which counts from 1.
func Convert(w io.Writer, data []byte, first int) error {
	f := &file{data: data[max(bytes.Index(data, []byte("%PDF-")), 0):], places: map[int]place{}}
	f.forget()
	f.readTables()
	if err := f.unlock(); err != nil {
		return err
	}
	pages, repaired := f.pages(), false
	fonts := map[ref]*font{}
	for i := first - 1; i < len(pages) || i == first-1; i++ {
		var text string
		if f.problem = nil; i < len(pages) {
			text = f.paint(pages[i], fonts).markdown()
		}
		switch {
		case (f.misplaced || len(pages) == 0) && !repaired:
			if err := f.rebuild(); err != nil {
				return err
			}
			if pages = f.pages(); len(pages) == 0 {
				pages = f.strayPages()
			}
			clear(fonts)
			i, repaired = i-1, true
			continue
		case len(pages) == 0:
			return errors.New("it is a damaged PDF, in which no page can be found")
		case i >= len(pages):
			return fmt.Errorf("it has only %d pages", len(pages))
		case errors.Is(f.problem, errBomb):
			return f.problem
		case f.problem != nil:
			text += fmt.Sprintf("[this page is damaged: %v]\n", f.problem)
		case text == "" && repaired:
			text = "[the file is damaged, and no text was found for this page]\n"
		case text == "":
			text = "[this page has no text]\n"
		}
		if _, err := fmt.Fprintf(w, "## Page %d of %d\n\n%s\n", i+1, len(pages), text); err != nil {
			return err
		}
	}
	return nil
}
