package tool

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/transform"

	"baihu/internal/document"
	"baihu/internal/llm"
	"baihu/internal/llm/picture"
	"baihu/internal/safetext"
)

// Part says which part of a file to read, and how. It can be embedded in a tool's arguments.
type Part struct {
	Offset   int    `json:"offset,omitempty" jsonschema:"First line, from 1"`
	Limit    int    `json:"limit,omitempty" jsonschema:"Lines"`
	Column   int    `json:"column,omitempty"`
	Page     int    `json:"page,omitempty" jsonschema:"Or sheet"`
	Encoding string `json:"encoding,omitempty"`
}

// Check is for a call's Plan.
func (p Part) Check() error {
	if min(p.Offset, p.Limit, p.Column, p.Page) < 0 {
		return errors.New("offset, limit, column and page cannot be negative")
	}
	_, err := safetext.Encoding(p.Encoding)
	return err
}

// maxPictureBytes is above what a phone's camera makes.
const maxPictureBytes = 50 << 20

// ReadFile gives a model any file: text in pages, a document as pages of Markdown, or a picture.
func ReadFile(ctx context.Context, env Env, file io.Reader, part Part) (Result, error) {
	buffered := bufio.NewReaderSize(file, document.HeadBytes)
	head, _ := buffered.Peek(document.HeadBytes) // A failure comes again below.
	if _, isPicture := llm.ImageOf(head); isPicture {
		return readPicture(buffered)
	} else if document.Is(head) {
		return readDocument(ctx, env, buffered, part, document.IsPDF(head))
	}
	encoding, err := safetext.Encoding(part.Encoding)
	if file = buffered; err != nil {
		return Result{}, err
	} else if encoding != nil {
		file = transform.NewReader(buffered, encoding.NewDecoder())
	}
	text, err := ReadPage(ctx, env, file, part.Offset, part.Limit, part.Column)
	return Result{Text: text}, err
}

func readPicture(file io.Reader) (Result, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxPictureBytes+1))
	if err != nil {
		return Result{}, err
	} else if len(data) > maxPictureBytes {
		return Result{}, fmt.Errorf("it is a picture of over %d MiB", maxPictureBytes>>20)
	}
	image, _ := llm.ImageOf(data)
	note := fmt.Sprintf("[a picture, %s, %d bytes]", image.MediaType, len(data))
	image, err = picture.ForStorage(image)
	return Result{Text: note, Images: []llm.Image{image}}, err
}

func readDocument(ctx context.Context, env Env, file io.Reader, part Part, isPDF bool) (Result, error) {
	var start []byte
	if isPDF {
		var err error
		if start, err = io.ReadAll(io.LimitReader(file, llm.MaxPDFBytes+1)); err != nil {
			return Result{}, err
		}
	}
	markdown := env.OpenDocument(ctx, io.MultiReader(bytes.NewReader(start), file), part.Page)
	defer markdown.Close()
	text, err := ReadPage(ctx, env, markdown, part.Offset, part.Limit, part.Column)
	if err != nil {
		return Result{}, err
	}
	if part.Page > 1 && strings.HasSuffix(text, "]") {
		text = fmt.Sprintf("%s, and page %d again]", strings.TrimSuffix(text, "]"), part.Page)
	}
	result := Result{Text: safetext.Strip(text)}
	if pages, isScan := document.IsScan(text); isScan && isPDF && len(start) <= llm.MaxPDFBytes && pages <= llm.MaxPDFPages {
		result.Images = []llm.Image{{MediaType: llm.PDF, Data: start}}
	} else if isScan {
		result.Text += fmt.Sprintf("\n[a scan can be shown only up to %d pages and %d MiB; split it up]", llm.MaxPDFPages, llm.MaxPDFBytes>>20)
	}
	return result, nil
}
