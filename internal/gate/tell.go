package gate

import (
	"strings"

	"baihu/internal/safetext"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// tell is for what the owner must hear from baihu itself, whatever the model says. A chat shows no
// notices, so there it is a message, which goes out ahead of the answer.
func (t *Turn) tell(lines ...string) {
	if len(lines) == 0 {
		return
	}
	t.told = true
	for i, line := range lines {
		lines[i] = safetext.Escape(t.Redactor.Redact(line))
		if t.caller.Notify(lines[i]); t.caller.Tell != nil && t.caller.ReplyTo.Channel == "" {
			t.caller.Tell(lines[i])
		}
	}
	if to := t.caller.ReplyTo; to.Channel != "" {
		// If the database fails, so does storing the answer, and that is reported.
		_ = t.Store.Post(&store.Delivery{To: to, Content: store.Content{Text: schedule.Quoted(strings.Join(lines, "\n"))}})
	}
}
