package cli

import (
	"strings"

	"baihu/internal/agent"
	"baihu/internal/terminal"
)

// turnView shows a turn's progress.
type turnView struct {
	progress *terminal.Output
	answer   *terminal.Markdown
	// live prints text as it arrives. Otherwise it is held until it is known to be the answer and not
	// a remark before a tool call, so that a script reads the answer alone.
	live bool
	held strings.Builder
}

func (s *session) newTurnView(live bool) *turnView {
	return &turnView{progress: s.progress, answer: s.out.Markdown(), live: live}
}

func (v *turnView) show(event agent.Event) {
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
	case agent.ResultEvent:
		if event.Failed {
			v.progress.Notice("  %.400s", event.Text[strings.LastIndexByte(event.Text, '\n')+1:])
		} else if event.Diff != "" {
			v.progress.Diff(event.Diff)
		}
	default:
		v.progress.Notice("%s", event.Text)
	}
}

// finish prints what is left of the answer.
func (v *turnView) finish() error {
	if _, err := v.answer.WriteString(v.held.String()); err != nil {
		return err
	}
	return v.answer.Flush()
}
