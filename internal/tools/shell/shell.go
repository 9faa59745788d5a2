// Package shell is the tool that runs commands.
package shell

import (
	"context"
	"fmt"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools has none where nothing is installed.
func Tools(offer tool.Offer) []tool.Tool {
	if !offer.HasPrograms {
		return nil
	}
	return []tool.Tool{tool.Define[call]("shell",
		"Run a command in the workspace. Each call starts at its top. Pipes, && || ;, quotes, globs, cd, 2>&1, >/dev/null and "+
			"< file work. $(...), backticks, variables, > file, &, loops and subshells do not. Nothing keeps running afterwards.").Acting()}
}

type call struct {
	Command string `json:"command"`
}

func (c *call) Summary() string { return c.Command }

func (c *call) Plan(env tool.Env) effect.Plan {
	output := tool.NewCapture(env)
	return effect.NewPlan(effect.RunCommand{Line: c.Command, Stdout: output}, func(_ context.Context, outcome effect.Outcome) (tool.Result, error) {
		text := tool.WithNotes(output.Finish(), outcome.Notes)
		switch {
		case outcome.Err != nil:
		case outcome.Status != 0:
			text = tool.EndLine(text) + fmt.Sprintf("[exit status %d]", outcome.Status)
		case text == "":
			text = "[no output]"
		}
		return tool.Result{Text: text, Failed: outcome.Status != 0, Changed: outcome.Acted}, outcome.Err
	})
}
