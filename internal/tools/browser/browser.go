// Package browser is the tool that drives a web browser.
package browser

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"baihu/internal/effect"
	"baihu/internal/llm"
	"baihu/internal/safetext"
	"baihu/internal/tool"
)

const description = "Use a browser where web_fetch is not enough. Controls show as [ref name]. text is what to type, select, press or wait for."

// Tools has none unless a browser is installed.
func Tools(installed bool) tool.Source {
	return func(tool.Offer) []tool.Tool {
		if !installed {
			return nil
		}
		return []tool.Tool{tool.Define[call]("browser", description, "offset", "secret", "seconds")}
	}
}

type call struct {
	Action  string `json:"action" enum:"open read click type select press hover scroll back wait screenshot download upload tab close"`
	URL     string `json:"url,omitempty"`
	Ref     int    `json:"ref,omitempty"`
	Text    string `json:"text,omitempty"`
	Path    string `json:"path,omitempty"`
	Secret  string `json:"secret,omitempty"`
	Offset  int    `json:"offset,omitempty"`
	Seconds int    `json:"seconds,omitempty"`
}

func (c *call) Summary() string {
	if c.Ref != 0 {
		return fmt.Sprint(c.Action, " ", c.Ref)
	}
	return strings.TrimSpace(c.Action + " " + c.URL)
}

func (c *call) Plan(env tool.Env) effect.Plan {
	const longestWait = 60
	seconds := cmp.Or(min(max(c.Seconds, 0), longestWait), map[bool]int{true: 2, false: 15}[c.Text == ""])
	step := effect.Browse{Action: c.Action, URL: c.URL, Ref: c.Ref, Text: c.Text, Secret: c.Secret, Path: c.Path, Patience: time.Duration(seconds) * time.Second}
	return effect.NewPlan(step, func(_ context.Context, done effect.Browsed) (tool.Result, error) {
		text, err := c.word(done, env.MaxBytes)
		// A page that has changed makes a call that failed before worth another try.
		result := tool.Result{Text: tool.WithNotes(text, done.Notes), Changed: done.Saved != "" || !slices.Equal(done.Lines, done.Before)}
		if done.Picture != nil && done.Err == nil {
			result.Images = []llm.Image{{MediaType: "image/jpeg", Data: done.Picture}}
		}
		return result, cmp.Or(done.Err, err)
	})
}

func (c *call) word(done effect.Browsed, maxBytes int) (string, error) {
	if done.Address == "" {
		return "[no page is open]", nil
	}
	head := fmt.Sprintf("%.200s\n%.500s\n", done.Title, done.Address)
	if done.Status >= http.StatusBadRequest {
		head += fmt.Sprintf("HTTP %d\n", done.Status)
	}
	if done.Tabs != nil {
		head += "Tabs, by ref: " + strings.Join(done.Tabs, ", ") + "\n"
	}
	body := strings.Join(done.Lines, "\n")
	if changes := changes(done.Before, done.Lines); c.Action != "read" && done.Before != nil && len(changes) < len(body) {
		body = changes
	}
	body, err := tool.PartOf(body, c.Offset, maxBytes)
	return safetext.Strip(head) + "\n" + strings.Replace(body, "; continue with offset ", "; continue with the action read and offset ", 1), err
}

// changes words a page by how it differs from when it was last shown.
func changes(before, after []string) string {
	left := map[string]int{}
	for _, line := range before {
		left[line]++
	}
	var added []string
	for _, line := range after {
		if left[line]--; left[line] < 0 {
			added = append(added, line)
		}
	}
	gone := len(before) - (len(after) - len(added))
	switch {
	case slices.Equal(before, after):
		return "[the page has not changed]"
	case gone > 10 || gone+len(added) == 0:
		return strings.Join(after, "\n")
	}
	text := "[the page is as before, but for these lines]"
	for _, line := range before {
		if left[line]--; left[line] >= 0 {
			text += fmt.Sprintf("\n- %.100s", line)
		}
	}
	for _, line := range added {
		text += "\n+ " + line
	}
	return text
}
