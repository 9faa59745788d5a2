package wire

import (
	"crypto/rand"
	"encoding/json"
	"strings"

	"baihu/internal/llm"
)

// Draft is a reply as it arrives.
type Draft struct {
	OnText func(string)
	Usage  llm.Usage
	text   strings.Builder
}

// Say adds to the text of the reply.
func (d *Draft) Say(text string) {
	d.text.WriteString(text)
	if text != "" && d.OnText != nil {
		d.OnText(text)
	}
}

// Partial is the reply so far, which is all that goes with an error.
func (d *Draft) Partial() llm.Reply {
	return llm.Reply{Message: llm.Message{Role: llm.Assistant, Text: d.text.String()}, Usage: d.Usage}
}

// Finish completes the reply, giving an ID to each call that has none of its own. Native data is
// left out if it encodes as nothing.
func (d *Draft) Finish(calls []llm.ToolCall, origin string, native any) (llm.Reply, error) {
	reply := d.Partial()
	data, err := json.Marshal(native)
	if err != nil {
		return reply, err
	}
	if Present(data) && string(data) != "{}" {
		reply.Message.Native = &llm.Native{Origin: origin, Data: data}
	}
	taken := make(map[string]bool, len(calls))
	for _, call := range calls {
		if call.ID == "" || taken[call.ID] {
			call.ID = rand.Text()[:9]
		}
		taken[call.ID] = true
		if Blank(call.Arguments) {
			call.Arguments = "{}"
		}
		reply.Message.Calls = append(reply.Message.Calls, call)
	}
	return reply, nil
}

// Arguments are a call's arguments, whether they were sent as JSON or as a string that holds it.
type Arguments string

// UnmarshalJSON accepts both forms.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || !Present(data) {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Arguments(data)
	return nil
}
