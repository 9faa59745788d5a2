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

// embedded quotes a document that is shown within this one, such as a sheet on a slide, or an OpenDocument chart. name is
// its part, or in OpenDocument its folder. One that cannot be read gives nothing.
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
		if data, err := io.ReadAll(io.LimitReader(part, smallPartBytes)); err == nil {
			inner.read(bytes.NewReader(data))
		}
	}
	text := strings.TrimSpace(string(out.text))
	if text == "" {
		return ""
	} else if errors.Is(inner.err, errEnough) {
		text += "\n" + errEnough.Error()
	}
	return "\n> " + strings.ReplaceAll(text, "\n", "\n> ") + "\n"
}
