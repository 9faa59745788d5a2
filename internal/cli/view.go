package cli

import (
	"strings"
	"sync"

	"baihu/internal/agent"
	"baihu/internal/terminal"
)

// turnView shows a turn's progress.
type turnView struct {
	progress *terminal.Output
	activity *terminal.Activity
	answer   *terminal.Markdown
	// live prints text as it arrives. Otherwise it is held until it is known to be the answer and not
	// a remark before a tool call, so that a script reads the answer alone.
	live bool
	held strings.Builder

	// mu guards the screen. While a line is being typed on it, events wait in postponed.
	mu        sync.Mutex
	typing    bool
	postponed []agent.Event
}

func (s *session) newTurnView(live bool) *turnView {
	return &turnView{progress: s.progress, activity: s.activity, answer: s.out.Markdown(), live: live}
}

// hold keeps the screen still, while the turn goes on.
func (v *turnView) hold() (resume func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	resumeActivity := v.activity.Pause()
	_ = v.answer.Flush() // The error comes again at the end.
	v.typing = true
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, event := range v.postponed {
			v.print(event)
		}
		v.typing, v.postponed = false, nil
		resumeActivity()
	}
}

func (v *turnView) show(event agent.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.typing {
		v.postponed = append(v.postponed, event)
	} else {
		v.print(event)
	}
}

func (v *turnView) print(event agent.Event) {
	defer v.activity.Pause()()
	if event.Kind == agent.TextEvent {
		if v.live {
			_, _ = v.answer.WriteString(event.Text) // The error comes again at the end.
		} else {
			v.held.WriteString(event.Text)
		}
		return
	}
	_ = v.answer.Flush()
	switch event.Kind {
	case agent.CallEvent:
		if remark := strings.TrimSpace(v.held.String()); remark != "" {
			v.progress.Notice("%s", remark)
		}
		v.held.Reset()
		v.progress.Status(event.Tool, event.Text)
		v.activity.Start()
	case agent.ResultEvent:
		if v.activity.Stop(); event.Failed {
			v.showFailure(event.Text)
		} else if event.Diff != "" {
			v.progress.Diff(event.Diff)
		}
	default:
		v.progress.Notice("%s", event.Text)
	}
}

// failureLines is how much of the end of a failed call's result is shown.
const failureLines = 12

func (v *turnView) showFailure(result string) {
	lines := strings.Split(strings.TrimSpace(result), "\n")
	if len(lines) > failureLines {
		v.progress.Notice("  … %d lines before", len(lines)-failureLines)
	}
	for _, line := range lines[max(0, len(lines)-failureLines):] {
		v.progress.Notice("  %.400s", line)
	}
}

// finish prints what is left of the answer.
func (v *turnView) finish() error {
	v.activity.Stop()
	if _, err := v.answer.WriteString(v.held.String()); err != nil {
		return err
	}
	return v.answer.Flush()
}
