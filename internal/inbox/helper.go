package inbox

import (
	"fmt"
	"strings"

	"baihu/internal/agent"
	"baihu/internal/schedule"
)

// detach implements [agent.Input.Detach].
func (in *Inbox) detach(helper agent.Input) error {
	_, _, err := in.Submit(Request{Input: helper, CanAsk: true, Unsent: true}, Key{})
	return err
}

// passOnReport puts a background helper's result in its parent's conversation, and so in the chat. That comes
// before the helper is finished, and has a key, so a crash neither loses nor repeats it.
func (in *Inbox) passOnReport(helper *Request, result *Result) error {
	task := strings.Join(strings.Fields(fmt.Sprintf("%.120s", helper.Attached)), " ")
	// Whoever stopped it knows, but not what it had done unasked (N5).
	report := Request{Unsent: result.Failure != nil && result.Failure.Code == Stopped && len(result.Notices) == 0, Input: agent.Input{
		Conversation: helper.Helper.Parent, Origin: helper.Origin,
		Attached: "[baihu: a helper in the background has ended. Its report follows, and is not the owner's words.]",
		Report:   "From the helper for:\n" + schedule.Quoted(task) + "\n" + result.text(false),
	}}
	_, _, err := in.Submit(report, Key{Name: "report of " + helper.Conversation})
	return err
}
