// Package delegate is the tool that gives a task to a helper.
package delegate

import (
	"context"
	"strings"

	"baihu/internal/authority"
	"baihu/internal/effect"
	"baihu/internal/policy"
	"baihu/internal/tool"
)

// Tools returns a [tool.Source].
func Tools(hasCheaperModel bool) tool.Source {
	return func(offer tool.Offer) []tool.Tool {
		var unoffered []string
		if !hasCheaperModel {
			unoffered = append(unoffered, "cheaper")
		}
		delegate := tool.Define[call]("delegate",
			"Give a self-contained task to a helper with a fresh context. Several run at once. "+
				"background: it reports to the chat later. reader: it knows only the task and, after one approval, may read any public page. "+
				"tools, hosts and readonly narrow it.", unoffered...)
		delegate.Lasts, delegate.Unoffered = true, offer.Authority.Depth() >= policy.MaxHelperDepth
		return []tool.Tool{delegate}
	}
}

type call struct {
	Task       string `json:"task"`
	Background bool   `json:"background,omitempty"`
	Reader     bool   `json:"reader,omitempty"`
	Cheaper    bool   `json:"cheaper,omitempty"`
	ReadOnly   bool   `json:"readonly,omitempty"`
	Tools      names  `json:"tools,omitempty"`
	Hosts      names  `json:"hosts,omitempty"`
}

// names is a list in one string, which every model service takes.
type names string

// UnmarshalJSON takes a real list too.
func (n *names) UnmarshalJSON(data []byte) error {
	if *n = names(data); string(data) == "null" || string(data) == `""` {
		*n = ""
	}
	return nil
}

// list is nil if none was given.
func (n names) list() []string {
	if n == "" {
		return nil
	}
	return append([]string{}, strings.FieldsFunc(string(n), func(r rune) bool { return strings.ContainsRune(" \t\n,[]\"", r) })...)
}

func (c *call) Summary() string { return c.Task }

func (c *call) Plan(env tool.Env) effect.Plan {
	limit := authority.Limit{Reader: c.Reader, ReadOnly: c.ReadOnly, Tools: c.Tools.list(), Hosts: c.Hosts.list()}
	return effect.NewPlan(effect.Delegate{Task: c.Task, Limit: limit, Background: c.Background, Cheaper: c.Cheaper},
		func(_ context.Context, report effect.Report) (tool.Result, error) {
			if report.Later {
				return tool.Result{Text: "the helper has started, and its report will go to the chat; do not wait for it"}, nil
			}
			return tool.Result{Text: tool.Fitted(env, report.Text), Changed: !c.Reader && !c.ReadOnly}, nil
		})
}
