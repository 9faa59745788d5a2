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

// Policy is the content security policy. With Trusted Types required, the browser refuses every string that a
// script would have it parse as markup. The one policy that is allowed gives only the worker's address.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; manifest-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"

// File is one of the page's files. Nothing is kept between requests, so a closed console takes no memory.
type File struct {
	Content   []byte
	MediaType string
}

// Open returns a file by its name.
func Open(name string) (_ File, found bool) {
	content, err := web.ReadFile("web/" + name)
	// Package mime would read the machine's own table, which on Windows can call a script plain text.
	const utf8 = "; charset=utf-8"
	return File{content, map[string]string{
		".html": "text/html" + utf8, ".css": "text/css" + utf8, ".js": "text/javascript" + utf8, ".svg": "image/svg+xml" + utf8,
		".png": "image/png", ".webmanifest": "application/manifest+json",
	}[path.Ext(name)]}, err == nil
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
