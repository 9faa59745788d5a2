package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/safetext"
)

func webTools(settings config.Web) []Tool {
	description, secret := "Call an HTTP API.", ""
	for _, name := range slices.Sorted(maps.Keys(settings.Secrets)) {
		description += fmt.Sprintf(" The secret %q signs in to %s.", name, strings.Join(settings.Secrets[name].Hosts, ", "))
		secret = `,"secret":{"type":"string","description":"Its name"}`
	}
	tools := []Tool{
		define[fetchCall]("web_fetch", "Read a web page as Markdown. Give the URL exactly as the owner, a search or a page gave it.",
			`"url":{"type":"string"},"offset":{"type":"integer"}`, "url"),
		define[requestCall]("http_request", description,
			`"url":{"type":"string"},"method":{"type":"string"},"headers":{"type":"object"},"body":{"type":"string"}`+secret, "url"),
	}
	if settings.Search.Provider != "" {
		tools = append(tools, define[webSearchCall]("web_search", "Search the web.", `"query":{"type":"string"}`, "query"))
	}
	return tools
}

type fetchCall struct {
	observing
	URL    string `json:"url"`
	Offset int    `json:"offset"`
}

func (c *fetchCall) Summary() string { return c.URL }

func (c *fetchCall) Run(ctx context.Context, env Env) (Result, error) {
	page, err := env.Fetch(ctx, gate.WebRequest{Tool: "web_fetch", Method: http.MethodGet, URL: c.URL, Readable: true, ReadOn: c.Offset > 0})
	if err != nil {
		return Result{}, err
	}
	text, err := partOf(page.Text, c.Offset, env.MaxBytes)
	if err != nil {
		return Result{}, err
	}
	failed := page.Status >= http.StatusBadRequest
	if failed {
		text = statusLine(page) + text
	}
	return Result{Text: cmp.Or(text, "[the page has no text]"), Failed: failed}, env.Shown("web_fetch", page, text)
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

func statusLine(page gate.Page) string {
	return fmt.Sprintf("HTTP %d %s\n", page.Status, http.StatusText(page.Status))
}

type requestCall struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	Secret  string            `json:"secret"`
}

func (c *requestCall) method() string { return cmp.Or(strings.ToUpper(c.Method), http.MethodGet) }

func (c *requestCall) Summary() string { return c.method() + " " + c.URL }

func (c *requestCall) Observes(*gate.Gate) bool { return c.method() == http.MethodGet }

func (c *requestCall) Run(ctx context.Context, env Env) (Result, error) {
	if !slices.Contains(strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS"), c.method()) {
		return Result{}, errors.New("the method must be GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS")
	}
	page, err := env.Fetch(ctx, gate.WebRequest{Tool: "http_request", Method: c.method(), URL: c.URL, Headers: c.Headers, Body: c.Body, Secret: c.Secret})
	if err != nil && page.Status != 0 {
		return Result{Text: statusLine(page)}, err // The request has had its effect.
	} else if err != nil {
		return Result{}, err
	}
	head := statusLine(page)
	for _, name := range []string{"Content-Type", "Location", "Link", "Retry-After"} {
		if value := page.Header.Get(name); value != "" {
			head += name + ": " + value + "\n"
		}
	}
	text := fitted(env, head+"\n"+page.Text)
	return Result{Text: text, Failed: page.Status >= http.StatusBadRequest}, env.Shown("http_request", page, text)
}

// fitted returns text as a command's output would be shown: its two ends if it is long, with the whole saved.
func fitted(env Env, text string) string {
	output := newCapture(env)
	_, _ = output.Write([]byte(env.Redactor.Redact(text))) // It never fails.
	return output.finish()
}

type webSearchCall struct {
	observing
	Query string `json:"query"`
}

func (c *webSearchCall) Summary() string { return c.Query }

func (c *webSearchCall) Run(ctx context.Context, env Env) (Result, error) {
	results, err := env.Search(ctx, c.Query)
	if err != nil {
		return Result{}, err
	}
	var text strings.Builder
	for _, r := range results {
		fmt.Fprintf(&text, "%.200s\n%s\n%.600s\n\n", r.Title, r.URL, env.Redactor.Redact(r.Content))
	}
	return Result{Text: cmp.Or(fitted(env, text.String()), "[nothing was found]")}, nil
}
