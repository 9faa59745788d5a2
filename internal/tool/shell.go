package tool

import (
	"context"
	"fmt"
	"strings"

	"baihu/internal/gate"
)

func shellTool() Tool {
	return define[shellCall]("shell",
		"Run a command in the workspace. Each call starts at its top. Pipes, && || ;, quotes, globs, cd, 2>&1, >/dev/null and "+
			"< file work. $(...), backticks, variables, > file, &, loops and subshells do not. Nothing keeps running afterwards.",
		`"command":{"type":"string"}`, "command").acting()
}

type shellCall struct {
	Command string `json:"command"`
}

func (c *shellCall) Summary() string { return c.Command }

func (c *shellCall) Observes(g *gate.Gate) bool { return g.Observes(c.Command) }

func (c *shellCall) Run(ctx context.Context, env Env) (Result, error) {
	output := newCapture(env)
	outcome, err := env.Run(ctx, c.Command, output, nil)
	text := output.finish()
	if len(outcome.Notes) > 0 {
		text = endLine(text) + "[baihu: " + strings.Join(outcome.Notes, "]\n[baihu: ") + "]"
	}
	switch {
	case err != nil:
	case outcome.Status != 0:
		text = endLine(text) + fmt.Sprintf("[exit status %d]", outcome.Status)
	case text == "":
		text = "[no output]"
	}
	return Result{Text: text, Failed: outcome.Status != 0, Changed: outcome.Acted}, err
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
