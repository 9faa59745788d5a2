package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"baihu/internal/gate"
	"baihu/internal/llm"
	"baihu/internal/memory"
	"baihu/internal/schedule"
)

func assistantTools(_ context.Context, turn *gate.Turn) []Tool {
	tools := []Tool{define[scheduleCall]("schedule",
		"Add, list or remove schedules. A reminder sends its text, a command runs it, a task is done by you. "+
			"Give one of at (20m, 15:30, 2027-01-31 15:30), every (2h) or cron, in the owner's time zone. on_change: report a command only when its output changes.",
		`"action":{"type":"string","enum":["add","list","remove"]},"kind":{"type":"string","enum":["reminder","command","task"]},"text":{"type":"string"},`+
			`"at":{"type":"string"},"every":{"type":"string"},"cron":{"type":"string"},"tz":{"type":"string"},"on_change":{"type":"boolean"},"id":{"type":"integer"}`,
		"action").acting()}
	if !turn.MayRecall() {
		return tools
	}
	return append(tools,
		define[rememberCall]("memory_store", "Save a lasting fact. A known key or #ID replaces that note.",
			`"content":{"type":"string"},"key":{"type":"string"}`, "content").acting(),
		define[recallCall]("memory_recall", "Search notes and past conversations.", `"query":{"type":"string"}`, "query"),
		define[forgetCall]("memory_forget", "Forget a note, by key or #ID.", `"key":{"type":"string"}`, "key").acting())
}

type rememberCall struct {
	changing
	Content string `json:"content"`
	Key     string `json:"key"`
}

func (c *rememberCall) Summary() string { return c.Content }

func (c *rememberCall) Run(ctx context.Context, env Env) (Result, error) {
	note, err := env.Remember(ctx, c.Key, c.Content)
	if err != nil {
		return Result{}, err
	}
	return Result{Text: fmt.Sprintf("saved as #%d", note.ID)}, nil
}

type forgetCall struct {
	changing
	Key string `json:"key"`
}

func (c *forgetCall) Summary() string { return c.Key }

func (c *forgetCall) Run(ctx context.Context, env Env) (Result, error) {
	note, err := env.Forget(ctx, c.Key)
	if err != nil {
		return Result{}, err
	}
	return Result{Text: fmt.Sprintf("#%d is no longer recalled. The owner can erase it for good with: baihu memory forget %[1]d", note.ID)}, nil
}

type recallCall struct {
	observing
	Query string `json:"query"`
	// Limit is not offered, but models give it anyway.
	Limit int `json:"limit"`
}

const usualRecalled = 8

func (c *recallCall) Summary() string { return c.Query }

func (c *recallCall) Run(ctx context.Context, env Env) (Result, error) {
	notes, passages, err := env.Recall(ctx, c.Query, cmp.Or(max(c.Limit, 0), usualRecalled))
	if err != nil {
		return Result{}, err
	}
	var lines []string
	for _, note := range notes {
		lines = append(lines, memory.Line(note))
	}
	for _, p := range passages {
		speaker := "the user"
		if p.Role == llm.Assistant {
			speaker = "you"
		}
		lines = append(lines, fmt.Sprintf("In the conversation %q on %s, %s said: %s\n", p.Conversation, p.Time.In(env.Zone).Format("2006-01-02"), speaker, p.Text))
	}
	if len(lines) == 0 {
		return Result{Text: "nothing was found; try other words"}, nil
	}
	return Result{Text: memory.Heading + wholeLines(lines, env.MaxBytes)}, nil
}

// wholeLines joins the first line, and as many more as fit.
func wholeLines(lines []string, maxBytes int) string {
	var text strings.Builder
	for i, line := range lines {
		if i > 0 && text.Len()+len(line) > maxBytes {
			return fmt.Sprintf("%s[%d more are left out]", &text, len(lines)-i)
		}
		text.WriteString(line)
	}
	return text.String()
}

type scheduleCall struct {
	changing
	Action string `json:"action"`
	schedule.Request
	ID int64 `json:"id"`
}

func (c *scheduleCall) Summary() string { return strings.TrimSpace(c.Action + " " + c.Text) }

func (c *scheduleCall) Run(ctx context.Context, env Env) (Result, error) {
	switch c.Action {
	case "add":
		job, err := env.Schedule(ctx, c.Request)
		if err != nil {
			return Result{}, err
		}
		text := fmt.Sprintf("added schedule %d: %s", job.ID, schedule.Describe(job))
		if job.To.Channel == "" {
			text += "\nNo chat is connected, so tell the owner that it runs only while `baihu daemon` does, and that `baihu cron runs` shows its results."
		}
		return Result{Text: text}, nil
	case "list":
		jobs, err := env.Jobs(ctx)
		if err != nil {
			return Result{}, err
		}
		lines := make([]string, len(jobs))
		for i, job := range jobs {
			lines[i] = fmt.Sprintf("%d: %.500s\n", job.ID, schedule.Describe(job))
		}
		return Result{Text: cmp.Or(wholeLines(lines, env.MaxBytes), "there are no schedules")}, nil
	case "remove":
		if err := env.Unschedule(ctx, c.ID); err != nil {
			return Result{}, err
		}
		return Result{Text: "removed"}, nil
	}
	return Result{}, errors.New("the action must be add, list or remove")
}
