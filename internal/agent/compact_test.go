package agent

import (
	"strings"
	"testing"

	"baihu/internal/llm"
	"baihu/internal/store"
)

func TestCompactionNeverPartsACallFromItsResult(t *testing.T) {
	var messages []store.Message
	for i, role := range []llm.Role{llm.User, llm.Assistant, llm.Tool, llm.Tool, llm.Assistant, llm.Tool, llm.Assistant, llm.Tool, llm.Tool, llm.User} {
		messages = append(messages, store.Message{Message: llm.Message{Role: role, Text: strings.Repeat("x", 100-10*i)}})
		for budget := range 500 {
			cut := cutPoint(messages, budget)
			if cut < len(messages) && messages[cut].Role == llm.Tool || cut == len(messages) && role == llm.User {
				t.Fatalf("%d messages are cut at %d to fit %d bytes", len(messages), cut, budget)
			}
		}
	}
}
