// Package console is the owner's web page: its files, and Markdown as a tree that the page can show
// without ever parsing markup.
package console

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"path"
	"sync"
)

//go:embed web
var web embed.FS

// Page is the name of the file that loads the others.
const Page = "index.html"

// Policy is the content security policy. With Trusted Types required and no policy allowed to make
// one, the browser refuses every string that a script would have it parse as markup.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// File is one of the page's files. Nothing is kept between requests, so a closed console takes no memory.
type File struct {
	Content   []byte
	MediaType string
}

// Open returns a file by its name.
func Open(name string) (_ File, found bool) {
	content, err := web.ReadFile("web/" + name)
	// Package mime would read the machine's own table, which on Windows can call a script plain text.
	mediaType := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)]
	return File{content, mediaType + "; charset=utf-8"}, err == nil
}

// ETag is weak, since it stands for the compressed form too.
func (f File) ETag() string {
	sum := sha256.Sum256(f.Content)
	return fmt.Sprintf(`W/"%x"`, sum[:12])
}

// compressors are nearly a megabyte each, and a page asks for all its files at once.
var compressors sync.Pool

// Gzip returns the content compressed.
func (f File) Gzip() []byte {
	compressor, _ := compressors.Get().(*gzip.Writer)
	if compressor == nil {
		compressor = gzip.NewWriter(nil)
	}
	defer compressors.Put(compressor)
	var compressed bytes.Buffer
	compressor.Reset(&compressed)
	_, _ = compressor.Write(f.Content) // A buffer takes everything.
	_ = compressor.Close()
	return compressed.Bytes()
}
