package effect

import (
	"context"
	"io"
	"time"

	"baihu/internal/document"
	"baihu/internal/lease"
)

// DocumentLeases names the lease of the sandbox in which documents are read.
const DocumentLeases = "documents"

// OpenDocument streams a PDF or an office file as Markdown, from the page, slide or sheet first on. It needs no
// permit, since it only computes. Closing it ends the work.
func (t *Turn) OpenDocument(ctx context.Context, file io.Reader, first int) io.ReadCloser {
	text, converted := io.Pipe()
	go func() {
		reader, err := lease.Take(ctx, t.m.Leases, lease.Key{Name: DocumentLeases, Terms: t.m.JobTerms()}, time.Minute,
			func() (document.Reader, error) { return document.NewReader(t.m.Confinement) })
		if err == nil {
			err = reader.Thing.Convert(ctx, converted, file, first)
			reader.Release(false)
		}
		converted.CloseWithError(err)
	}()
	return text
}
