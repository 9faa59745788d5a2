// Package job is the tool for commands that run in the background.
package job

import (
	"encoding/json"
	"fmt"
	"strconv"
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
	return []tool.Tool{tool.Define[call]("job",
		"Background jobs. output waits up to wait seconds. share opens a port to the owner's browser.").Acting()}
}

type call struct {
	Action string `json:"action" enum:"list output stop share"`
	ID     id     `json:"id,omitempty"`
	Wait   uint16 `json:"wait,omitempty"`
	Port   uint16 `json:"port,omitempty"`
}

// id is a number, which models also write as text.
type id int

func (i *id) UnmarshalJSON(data []byte) error {
	return json.Unmarshal([]byte(strings.Trim(string(data), `"#`)), (*int)(i))
}

func (c *call) Summary() string {
	return strings.TrimSuffix(c.Action+" "+strconv.Itoa(int(c.ID)), " 0")
}

func (c *call) Plan(env tool.Env) effect.Plan {
	switch c.Action {
	case "list":
		return tool.Simple(effect.ListJobs{}, list)
	case "output", "stop":
		return tool.Simple(effect.AwaitJob{ID: int(c.ID), Stop: c.Action == "stop", Patience: time.Duration(c.Wait) * time.Second}, func(state effect.JobState) tool.Result {
			return tool.Result{Text: tool.JobReport(env, state)}
		})
	case "share":
		return tool.Simple(effect.ShareJob{ID: int(c.ID), Port: c.Port}, func(address string) tool.Result {
			return tool.Result{Text: "a browser on this machine can open http://" + address + " while the job runs"}
		})
	}
	return effect.Failure(fmt.Errorf("the action is list, output, stop or share, not %.40q", c.Action))
}

func list(states []effect.JobState) tool.Result {
	if len(states) == 0 {
		return tool.Result{Text: "there are no jobs"}
	}
	lines := make([]string, len(states))
	for i, state := range states {
		lines[i] = fmt.Sprintf("%s: %.200s", tool.JobLine(state), state.Command)
	}
	return tool.Result{Text: strings.Join(lines, "\n")}
}
