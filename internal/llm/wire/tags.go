package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"baihu/internal/llm"
)

const callStart, callEnd = "<tool_call>", "</tool_call>"

// tagFilter takes out of a reply's text what a server with no parser for the model leaves there:
// reasoning at the start, and calls at the end. It holds text back only while that may be either.
type tagFilter struct {
	findCalls bool

	held []byte
	// blank counts the white space that held starts with.
	blank int
	// thoughtEnd is the tag that is awaited while the model thinks.
	thoughtEnd                       string
	thought, begun, midLine, calling bool
}

// add returns the text that can now be shown.
func (f *tagFilter) add(text string) string {
	if f.begun && f.midLine && !strings.Contains(text, "\n") {
		return text
	}
	f.held = append(f.held, text...)
	for !f.begun {
		if !f.skipThought() {
			return ""
		}
	}
	return f.releaseLines()
}

// skipThought takes one step through the start of a reply, or returns false if it needs more text.
func (f *tagFilter) skipThought() bool {
	if f.thoughtEnd != "" {
		_, after, ended := bytes.Cut(f.held, []byte(f.thoughtEnd))
		if !ended {
			f.held = f.held[max(0, len(f.held)-len(f.thoughtEnd)):]
			return false
		}
		f.held, f.blank, f.thoughtEnd, f.thought = after, 0, "", true
	}
	start := bytes.TrimLeft(f.held[f.blank:], " \t\r\n")
	f.blank = len(f.held) - len(start)
	for _, tag := range []string{"<think>", "<thinking>"} {
		if whole, part := startsWith(start, tag); whole {
			f.held, f.thoughtEnd = start[len(tag):], "</"+tag[1:]
			return true
		} else if part {
			return false
		}
	}
	whole, part := startsWith(start, callStart)
	if f.findCalls && part {
		return false
	}
	if f.begun = true; f.thought || f.findCalls && whole {
		f.held = start
	}
	return true
}

// releaseLines lets everything go up to a line that starts, or may start, with a call.
func (f *tagFilter) releaseLines() string {
	end := 0
	for !f.calling && end < len(f.held) {
		if whole, part := startsWith(f.held[end:], callStart); f.findCalls && !f.midLine && (whole || part) {
			f.calling = whole
			break
		}
		line, _, ended := bytes.Cut(f.held[end:], []byte("\n"))
		if end, f.midLine = end+len(line), !ended; ended {
			end++
		}
	}
	shown := string(f.held[:end])
	f.held = f.held[end:]
	return shown
}

// startsWith reports whether text starts with all of a tag, or ends after a part of it.
func startsWith(text []byte, tag string) (whole, part bool) {
	n := min(len(text), len(tag))
	same := string(text[:n]) == tag[:n]
	return same && n == len(tag), same && n < len(tag)
}

// finish returns the text that was still held, or the calls that it spells.
func (f *tagFilter) finish() (text string, calls []llm.ToolCall) {
	if f.thoughtEnd != "" || f.thought && !f.begun && f.blank == len(f.held) {
		return "", nil
	}
	text = string(f.held)
	for rest := text; f.calling; {
		body, isCall := strings.CutPrefix(rest, callStart)
		if !isCall {
			break // Words follow, so the model is only talking about calls.
		}
		var call llm.ToolCall
		call, rest = writtenCall(body)
		if calls, rest = append(calls, call), strings.TrimSpace(rest); rest == "" {
			return "", calls
		}
	}
	return text, nil
}

// writtenCall reads a call up to its closing tag, which servers often swallow. One that cannot be
// read becomes a call of no real tool, whose failure tells the model.
func writtenCall(text string) (call llm.ToolCall, rest string) {
	var written struct {
		Name                  string
		Arguments, Parameters Arguments
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&written) != nil || written.Name == "" {
		body, rest, _ := strings.Cut(text, callEnd)
		return llm.ToolCall{Name: "unreadable_tool_call", Arguments: body}, rest
	}
	rest = strings.TrimPrefix(strings.TrimSpace(text[decoder.InputOffset():]), callEnd)
	return llm.ToolCall{Name: written.Name, Arguments: string(cmp.Or(written.Arguments, written.Parameters))}, rest
}
