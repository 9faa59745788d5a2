package agent

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/store"
	"baihu/internal/tool"
)

// Every step pays again for all the results before it. So old ones are set aside, where the model can read them
// again. That costs a new cache of all that follows them, and so is done seldom and for many at once.
const (
	// The latest results stay, as far as either of these reaches.
	keptSteps, keptBytes = 8, 40 << 10
	// batchBytes is about where one more step with the old results costs as much as a share of the new cache.
	batchBytes = 64 << 10
	// A shorter result would save nothing, and a longer one keeps its first stubBytes.
	leastRetiredBytes, stubBytes = 800, 160
)

// retire returns messages with their old results set aside. What it makes of them depends only on what came
// before their last reply, so it stays the same from one batch to the next.
func (t *turn) retire(messages []store.Message) []store.Message {
	if !t.tools.Rereads() {
		return messages
	}
	type result struct{ index, step, bytes int }
	var live []result
	var calls []llm.ToolCall
	shown, step, total := messages, 0, 0
	for i, m := range messages {
		if size := messageBytes(m.Message); m.Role == llm.Tool && size >= leastRetiredBytes &&
			!slices.ContainsFunc(calls, func(c llm.ToolCall) bool { return c.ID == m.CallID && t.tools.Lasts(c.Name) }) {
			live, total = append(live, result{i, step, size}), total+size
		}
		if m.Role != llm.Assistant {
			continue
		}
		calls, step = m.Calls, step+1
		old, oldBytes := 0, 0
		for ; old < len(live) && live[old].step < step-keptSteps && total-oldBytes-live[old].bytes >= keptBytes; old++ {
			oldBytes += live[old].bytes
		}
		if oldBytes < batchBytes {
			continue
		}
		if &shown[0] == &messages[0] {
			shown = slices.Clone(messages)
		}
		for _, r := range live[:old] {
			aside := &shown[r.index]
			aside.Images, aside.Text = nil, fmt.Sprintf("%s\n[The rest is set aside. Read the path %s%d to see it again.]",
				strings.ToValidUTF8(aside.Text[:min(len(aside.Text), stubBytes)], ""), tool.ResultPrefix, aside.ID)
		}
		live, total = live[old:], total-oldBytes
	}
	return shown
}

// earlierResult implements [tool.Env.Earlier]. It goes to the database, since a summary may name a result.
func (t *turn) earlierResult(id string) (tool.Result, bool) {
	number, _ := strconv.ParseInt(id, 10, 64)
	found, err := t.machine.Store.MessagesAfter(t.conversation.Name, number-1, 1)
	if err != nil || len(found) == 0 || found[0].ID != number || found[0].Role != llm.Tool {
		return tool.Result{}, false
	}
	return tool.Result{Text: found[0].Text, Images: found[0].Images}, true
}
