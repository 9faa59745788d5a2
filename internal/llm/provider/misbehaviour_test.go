package provider_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
)

const writtenCall = `<tool_call>{"name":"shell","arguments":{"a":"</tool_call>"}}</tool_call>`

func outcomeOf(reply llm.Reply) string {
	outcome := reply.Message.Text
	for _, call := range reply.Message.Calls {
		outcome += "|" + call.Name + call.Arguments
	}
	return outcome
}

// inPieces gives the outcome of a text that is streamed size letters at a time.
func inPieces(t *testing.T, req llm.Request, text string, size int) string {
	var chunks []string
	for letters := []rune(text); len(letters) > 0; letters = letters[min(size, len(letters)):] {
		chunk, _ := json.Marshal(map[string]string{"content": string(letters[:min(size, len(letters))])})
		chunks = append(chunks, string(chunk))
	}
	var shown strings.Builder
	reply, err := offline(t, always(200, deltas(chunks...)), "custom").Complete(t.Context(), req, func(text string) { shown.WriteString(text) })
	if err != nil || shown.String() != reply.Message.Text {
		t.Fatalf("%q showed %q, then %+v, %v", text, &shown, reply, err)
	}
	return outcomeOf(reply)
}

func taggedTexts() map[string]string {
	const ran, same = `|shell{"a":"</tool_call>"}`, "="
	return map[string]string{
		"\n<think>a </thin k></think>\n\nHi <think>": "Hi <think>",
		"<thinking>a</thinking><think>b</think>Hi":   "Hi",
		"<think>never ends":                          "",
		"<think>a</think>\n":                         "",
		"<thin air":                                  same,
		" <":                                         same,
		"a\n<tool":                                   same,
		writtenCall:                                  ran,
		" " + writtenCall + "\n" + writtenCall + "\n":              ran + ran,
		"<think>a</think>\n" + writtenCall:                         ran,
		"Looking.\n" + writtenCall:                                 "Looking.\n" + ran,
		"<tool_call>\n{\"name\":\" shell\",\"parameters\":\"{}\"}": "|shell{}",
		"<tool_call><function=shell></tool_call>":                  "|unreadable_tool_call<function=shell>",
		"Write " + writtenCall:                                     same,
		writtenCall + " is how.":                                   same,
		"```\n" + writtenCall + "\n```":                            same,
	}
}

func TestTagsInTheText(t *testing.T) {
	for text, want := range taggedTexts() {
		if want == "=" {
			want = text
		}
		for size := 1; size <= len(text); size++ {
			if got := inPieces(t, hello(), text, size); got != want {
				t.Fatalf("%q in pieces of %d gave %q, want %q", text, size, got, want)
			}
		}
	}
	if got := inPieces(t, llm.Request{Messages: hello().Messages}, writtenCall, 3); got != writtenCall {
		t.Errorf("with no tools on offer it gave %q", got)
	}
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		server := modeltest.Start(t, modeltest.Reply{Thinking: "hm", Text: "            <think>a</think>Looking.\n" + writtenCall}, modeltest.Text("Done."))
		model := connect(t, server, p)
		reply := complete(t, model, hello())
		complete(t, model, answered(t, hello(), reply))
		if got := outcomeOf(llm.Reply{Message: server.Requests()[1].Messages[1]}); !strings.HasPrefix(got, "Looking.\n|shell{") {
			t.Errorf("the model was shown %q", got)
		}
	})
}

func FuzzTagsReadTheSameInAnyPieces(f *testing.F) {
	for text := range taggedTexts() {
		f.Add(text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if !utf8.ValidString(text) {
			return
		}
		whole, split := inPieces(t, hello(), text, len(text)), inPieces(t, hello(), text, int(size)+1)
		if whole != split || !strings.Contains(text, "<t") && whole != text {
			t.Fatalf("%q gave %q whole, and %q in pieces", text, whole, split)
		}
	})
}
