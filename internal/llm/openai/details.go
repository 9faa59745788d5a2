package openai

import (
	"encoding/json"
	"strings"
)

// detailAssembler rebuilds reasoning_details. Text and summaries are streamed a few words at a
// time, and a signature holds only for the whole; other kinds arrive complete.
type detailAssembler struct {
	finished []json.RawMessage

	// The detail that is still growing.
	head   detailHead
	fields map[string]json.RawMessage
	text   strings.Builder
}

type detailHead struct {
	Type      string `json:"type"`
	Index     int    `json:"index"`
	Text      string `json:"text"`
	Summary   string `json:"summary"`
	Signature string `json:"signature"`
}

func (a *detailAssembler) add(fragment json.RawMessage) {
	var head detailHead
	if json.Unmarshal(fragment, &head) != nil || head.Type != "reasoning.text" && head.Type != "reasoning.summary" {
		a.finished = append(a.finish(), fragment)
		return
	}
	if head.Type != a.head.Type || head.Index != a.head.Index || a.head.Signature != "" {
		a.finish()
	}
	a.head = head
	a.text.WriteString(head.Text + head.Summary)
	// Decoding into the same map keeps every field, known or not. It parsed just above.
	_ = json.Unmarshal(fragment, &a.fields)
}

// finish closes the growing detail and returns them all.
func (a *detailAssembler) finish() []json.RawMessage {
	if a.fields != nil {
		if a.text.Len() > 0 {
			a.fields[strings.TrimPrefix(a.head.Type, "reasoning.")], _ = json.Marshal(a.text.String())
		}
		detail, _ := json.Marshal(a.fields)
		*a = detailAssembler{finished: append(a.finished, detail)}
	}
	return a.finished
}
