// Package webfetch is the tool that reads a web page.
package webfetch

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("web_fetch", "Read a web page, feed or document as Markdown. Give the URL exactly as you got it.",
		"column", "page", "encoding").Public()}
}

type call struct {
	URL  string `json:"url"`
	Save string `json:"save,omitempty" jsonschema:"Path to download it to"`
	// Offset counts bytes of a page, and lines of a document.
	Offset   int    `json:"offset,omitempty"`
	Column   int    `json:"column,omitempty"`
	Page     int    `json:"page,omitempty"`
	Encoding string `json:"encoding,omitempty"`
}

func (c *call) Summary() string { return c.URL }

func (c *call) Plan(env tool.Env) effect.Plan {
	part := tool.Part{Offset: max(c.Offset, 0), Column: c.Column, Page: c.Page, Encoding: c.Encoding}
	if err := part.Check(); err != nil {
		return effect.Failure(err)
	}
	if first, _, _ := strings.Cut(c.URL, "/"); !strings.ContainsAny(strings.Trim(first, "."), ".:。") && first != "localhost" && !strings.HasPrefix(c.URL, "//") {
		return effect.Failure(fmt.Errorf("%.200q is not a web address; if it is a file, call file_read with that path", c.URL))
	}
	fetch := effect.Fetch{Method: http.MethodGet, URL: c.URL, Readable: true, Encoding: c.Encoding, Save: c.Save, ReadOn: c.Offset+c.Page > 0}
	return effect.NewPlan(fetch, func(ctx context.Context, page effect.Page) (tool.Result, error) {
		if page.Saved {
			return tool.Result{Text: fmt.Sprintf("saved %d bytes (%.100s) as %s", len(page.File), page.Header.Get("Content-Type"), c.Save), Changed: true}, nil
		} else if page.File != nil {
			result, err := tool.ReadFile(ctx, env, bytes.NewReader(page.File), part)
			if err != nil {
				return result, fmt.Errorf("%w; save would download it as it is", err)
			}
			return result, page.Shown(result.Text)
		}
		text, err := tool.PartOf(page.Text, c.Offset, env.MaxBytes)
		if err != nil {
			return tool.Result{}, err
		}
		failed := page.Status >= http.StatusBadRequest || c.Save != ""
		if failed {
			text = page.StatusLine() + text
		}
		if page.NeedsScripts {
			text += "\n[the page has scripts and little text, so it may need the browser tool, which is offered if Chromium or Chrome is installed]"
		}
		return tool.Result{Text: cmp.Or(text, "[the page has no text]"), Failed: failed}, page.Shown(text)
	})
}
