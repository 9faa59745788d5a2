// Package shell is the tool that runs commands.
package shell

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools has none where nothing is installed.
func Tools(offer tool.Offer) []tool.Tool {
	if !offer.HasPrograms {
		return nil
	}
	how := "Run a command at the workspace's top. Pipes, && || ;, quotes, globs, cd, 2>&1, >/dev/null and < file work. " +
		"For $(...), variables, > file, loops or ./program, set bash."
	lasting := " Nothing outlives the call, unless background makes it a job."
	var unoffered []string
	if offer.UsesBash {
		how, unoffered = "Run a line or script with bash. Each call starts at the workspace's top.", []string{"bash"}
	}
	if offer.NoJobs {
		lasting, unoffered = " Nothing outlives the call.", append(unoffered, "background")
	}
	return []tool.Tool{tool.Define[call]("shell", how+lasting+" timeout is in seconds.", unoffered...).Acting()}
}

type call struct {
	Command    string  `json:"command"`
	Bash       bool    `json:"bash,omitempty"`
	Background bool    `json:"background,omitempty"`
	Timeout    float64 `json:"timeout,omitempty"`
}

func (c *call) Summary() string { return c.Command }

func (c *call) Plan(env tool.Env) effect.Plan {
	const year = 365 * 24 * 60 * 60
	timeout := time.Duration(min(max(c.Timeout, 0), year) * float64(time.Second))
	if c.Background {
		// The job would end with the shell, and take the program with it.
		line := c.Command
		if detaches(line) {
			line = strings.TrimSuffix(strings.TrimSpace(line), " &")
		}
		return tool.Simple(effect.StartJob{Line: line, Bash: c.Bash, Timeout: timeout}, func(state effect.JobState) tool.Result {
			return tool.Result{Text: tool.JobReport(env, state), Failed: state.Failed, Changed: true}
		})
	}
	output := tool.NewCapture(env)
	command := effect.RunCommand{Line: c.Command, Bash: c.Bash, Timeout: timeout, Stdout: output}
	if env.Live != nil {
		command.Stdout = io.MultiWriter(output, env.Live)
	}
	return effect.NewPlan(command, func(_ context.Context, outcome effect.Outcome) (tool.Result, error) {
		if detaches(c.Command) {
			outcome.Notes = append(outcome.Notes, "what & started has ended with the call; use background: true")
		}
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

func detaches(line string) bool { return strings.HasSuffix(strings.TrimSpace(line), " &") }
