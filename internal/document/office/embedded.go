package office

import (
	"bytes"
	"errors"
	"io"
	"strings"
)

// maxEmbeddedBytes is how much is shown of a document within another.
const maxEmbeddedBytes = 32 << 10

// excerpt takes the start of what is written.
type excerpt struct{ text []byte }

var errEnough = errors.New("[the rest of the embedded document is left out]")

func (e *excerpt) Write(p []byte) (int, error) {
	if len(e.text) >= maxEmbeddedBytes {
		return 0, errEnough
	}
	e.text = append(e.text, p...)
	return len(p), nil
}

// embedded quotes a document that is shown within this one, such as a sheet on a slide, an OpenDocument chart or the
// words of a metafile. name is its part, or in OpenDocument its folder. Any other picture, or what is damaged, gives nothing.
func (a *archive) embedded(name string) string {
	if name = strings.ToLower(strings.TrimPrefix(name, "./")); a.isEmbedded || name == "" {
		return ""
	}
	var out excerpt
	inner := &archive{parts: a.parts, out: &out, first: 1, isEmbedded: true}
	if folder := strings.TrimSuffix(name, "/") + "/"; a.parts[folder+"content.xml"] != nil {
		inner.openDocument(folder)
	} else if part := inner.open(name); part != nil {
		defer part.Close()
		inner.readPart(part)
	}
	var quote strings.Builder
	for line := range strings.Lines(strings.TrimSpace(string(out.text))) {
		quote.WriteString("\n> " + strings.TrimSpace(line))
	}
	if errors.Is(inner.err, errEnough) {
		quote.WriteString("\n> " + errEnough.Error())
	} else if quote.Len() == 0 {
		return ""
	}
	return quote.String() + "\n"
}

func (a *archive) readPart(part io.Reader) {
	data, _ := io.ReadAll(io.LimitReader(part, metafileHead))
	isZip := bytes.HasPrefix(data, []byte("PK"))
	if !isZip && !record(data).isEMF() && !record(data).isWMF() {
		return
	}
	rest, _ := io.ReadAll(io.LimitReader(part, smallPartBytes))
	if data = append(data, rest...); isZip {
		a.read(bytes.NewReader(data))
		return
	}
	for line := range strings.Lines(record(data).text()) {
		if words := strings.Fields(line); len(words) > 0 {
			a.write(strings.Join(words, " ") + "\n")
		}
	}
}
