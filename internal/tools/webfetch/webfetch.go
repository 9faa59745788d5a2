// Package webfetch is the tool that reads a web page.
package webfetch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/safetext"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("web_fetch", "Read a web page as Markdown. Give the URL exactly as the owner, a search or a page gave it.")}
}

type call struct {
	URL    string `json:"url"`
	Offset int    `json:"offset,omitempty"`
}

func (c *call) Summary() string { return c.URL }

func (c *call) Plan(env tool.Env) effect.Plan {
	fetch := effect.Fetch{Method: http.MethodGet, URL: c.URL, Readable: true, ReadOn: c.Offset > 0}
	return effect.NewPlan(fetch, func(_ context.Context, page effect.Page) (tool.Result, error) {
		text, err := partOf(page.Text, c.Offset, env.MaxBytes)
		if err != nil {
			return tool.Result{}, err
		}
		failed := page.Status >= http.StatusBadRequest
		if failed {
			text = page.StatusLine() + text
		}
		return tool.Result{Text: cmp.Or(text, "[the page has no text]"), Failed: failed}, page.Shown(text)
	})
}

// partOf returns about maxBytes of text from offset on, and says how to get the rest.
func partOf(text string, offset, maxBytes int) (string, error) {
	if offset < 0 || offset > len(text) {
		return "", fmt.Errorf("the offset must be from 0 to %d", len(text))
	}
	part, note := text[offset:], ""
	if len(part) > maxBytes {
		end := strings.LastIndexByte(part[:maxBytes], '\n') + 1
		if end < maxBytes/2 {
			end = strings.LastIndexByte(part[:maxBytes], ' ') + 1
		}
		if end < maxBytes/2 {
			end = len(safetext.Clip(part, maxBytes))
		}
		part, note = part[:end], fmt.Sprintf("\n[%d of %d bytes; continue with offset %[1]d]", offset+end, len(text))
	}
	return safetext.Strip(strings.ToValidUTF8(part, "")) + note, nil
}
