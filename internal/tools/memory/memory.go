// Package memory is the tools that save, search and forget notes.
package memory

import (
	"cmp"
	"fmt"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/llm"
	"baihu/internal/memory"
	"baihu/internal/tool"
)

// Tools has none where others read the answer.
func Tools(offer tool.Offer) []tool.Tool {
	if !offer.HasMemory {
		return nil
	}
	return []tool.Tool{
		tool.Define[storeCall]("memory_store", "Save a lasting fact. A known key or #ID replaces that note.").Acting(),
		// Models give a limit whether or not it is offered.
		tool.Define[recallCall]("memory_recall", "Search notes and past conversations. No query lists them.", "limit", "offset"),
		tool.Define[forgetCall]("memory_forget", "Forget a note, by key or #ID.").Acting(),
	}
}

type storeCall struct {
	Content string `json:"content"`
	Key     string `json:"key,omitempty"`
}

func (c *storeCall) Summary() string { return c.Content }

func (c *storeCall) Plan(tool.Env) effect.Plan {
	return tool.Simple(effect.Remember{Notes: []effect.Note{{Key: c.Key, Text: c.Content}}}, func(saved []effect.Note) tool.Result {
		return tool.Result{Text: fmt.Sprintf("saved as #%d", saved[0].ID)}
	})
}

type forgetCall struct {
	Key string `json:"key"`
}

func (c *forgetCall) Summary() string { return c.Key }

func (c *forgetCall) Plan(tool.Env) effect.Plan {
	return tool.Simple(effect.Forget{Name: c.Key}, func(note effect.Note) tool.Result {
		return tool.Result{Text: fmt.Sprintf("#%d is no longer recalled. The owner can erase it for good with: baihu memory forget %[1]d", note.ID)}
	})
}

type recallCall struct {
	Query  string `json:"query,omitempty"`
	Offset int    `json:"offset,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

const usualRecalled = 8

func (c *recallCall) Summary() string { return c.Query }

func (c *recallCall) Plan(env tool.Env) effect.Plan {
	if strings.Trim(c.Query, " *") == "" {
		return c.list(env)
	}
	return tool.Simple(effect.Recall{Query: c.Query, Limit: cmp.Or(max(c.Limit, 0), usualRecalled)}, func(found effect.Recalled) tool.Result {
		var lines []string
		for _, note := range found.Notes {
			lines = append(lines, memory.Line(note))
		}
		for _, p := range found.Passages {
			speaker := "the user"
			if p.Role == llm.Assistant {
				speaker = "you"
			}
			lines = append(lines, fmt.Sprintf("In the conversation %q on %s, %s said: %s\n", p.Conversation, p.Time.In(env.Zone).Format("2006-01-02"), speaker, p.Text))
		}
		if len(lines) == 0 {
			return tool.Result{Text: "nothing was found; try other words"}
		}
		return tool.Result{Text: memory.Heading + tool.WholeLines(lines, env.MaxBytes)}
	})
}

// listedNotes is how many make a page, if they fit.
const listedNotes = 100

func (c *recallCall) list(env tool.Env) effect.Plan {
	skip := max(c.Offset, 0)
	return tool.Simple(effect.ListNotes{Skip: skip, Limit: listedNotes + 1}, func(notes []effect.Note) tool.Result {
		if len(notes) == 0 {
			return tool.Result{Text: "there are no notes"}
		}
		text := memory.Heading
		for i, note := range notes {
			line := memory.Line(note)
			if i == listedNotes || i > 0 && len(text)+len(line) > env.MaxBytes {
				return tool.Result{Text: text + fmt.Sprintf("[there are more; call again with offset %d]", skip+i)}
			}
			text += line
		}
		return tool.Result{Text: text}
	})
}
