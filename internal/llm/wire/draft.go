package wire

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"baihu/internal/llm"
)

// Draft is a reply as it arrives.
type Draft struct {
	Usage  llm.Usage
	onText func(string)
	text   strings.Builder
	tags   tagFilter
}

// NewDraft starts the reply to a request. onText may be nil.
func NewDraft(req llm.Request, onText func(string)) Draft {
	return Draft{onText: onText, tags: tagFilter{findCalls: len(req.Tools) > 0}}
}

// Say adds to the text of the reply, less any reasoning or calls that are written into it.
func (d *Draft) Say(text string) { d.show(d.tags.add(text)) }

func (d *Draft) show(text string) {
	d.text.WriteString(text)
	if text != "" && d.onText != nil {
		d.onText(text)
	}
}

// Partial is the reply so far, which is all that goes with an error.
func (d *Draft) Partial() llm.Reply {
	return llm.Reply{Message: llm.Message{Role: llm.Assistant, Text: d.text.String()}, Usage: d.Usage}
}

// Finish completes the reply, giving an ID to each call that has none of its own. Native data is
// left out if it encodes as nothing.
func (d *Draft) Finish(calls []llm.ToolCall, origin string, native any) (llm.Reply, error) {
	rest, written := d.tags.finish()
	if d.show(rest); len(calls) == 0 {
		// Otherwise the server has read them too.
		calls = written
	}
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
		call.Name = strings.TrimSpace(call.Name)
		for _, call.Arguments = range splitArguments(call.Arguments) {
			if call.ID == "" || taken[call.ID] {
				call.ID = rand.Text()[:9]
			}
			taken[call.ID] = true
			reply.Message.Calls = append(reply.Message.Calls, call)
		}
	}
	return reply, nil
}

// splitArguments separates objects that were run together, each of which is a call of its own.
// Repeats and empty placeholders among them are not. Anything else stays as the model wrote it.
func splitArguments(arguments string) (objects []string) {
	if json.Valid([]byte(arguments)) {
		return []string{arguments}
	}
	seen := map[string]bool{"{}": true}
	for decoder := json.NewDecoder(strings.NewReader(arguments)); ; {
		var object json.RawMessage
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF) && objects == nil:
			return []string{"{}"}
		case errors.Is(err, io.EOF):
			return objects
		case err != nil || object[0] != '{':
			return []string{arguments}
		case !seen[string(object)]:
			objects, seen[string(object)] = append(objects, string(object)), true
		}
	}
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
