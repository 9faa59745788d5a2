package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

type callFragment struct {
	Index *int `json:"index"`
	toolCall
}

// callAssembler joins fragments into calls. Servers omit, repeat and renumber indexes, IDs and
// names, so it also watches where each call's arguments end.
type callAssembler struct {
	calls   []*partialCall
	latest  *partialCall
	byIndex map[int]*partialCall
	byID    map[string]*partialCall
}

type partialCall struct {
	id, name  string
	arguments objectText
	extra     json.RawMessage
}

func (a *callAssembler) add(f callFragment) {
	name, arguments := f.Function.Name, string(f.Function.Arguments)
	call := a.owner(f)
	switch {
	case call == nil:
		if name == "" && arguments == "" && f.ID == "" {
			return
		}
		call = a.start(name)
	case call.arguments.closed && strings.HasPrefix(strings.TrimSpace(arguments), "{"):
		switch sofar := call.arguments.String(); {
		case sofar == "{}" && name == "":
			call.arguments = objectText{} // That was a placeholder.
		case sofar == arguments && call.id != "" && (f.ID == call.id || name == "") && (name == "" || name == call.name):
			arguments = "" // The finished call, sent once more.
		default:
			call = a.start(cmp.Or(name, call.name))
		}
	case name == "" || name == call.name:
	case call.name == "" || f.Index != nil && call.arguments.Len() == 0 && len(call.name) < 256:
		call.name += name
	default:
		call = a.start(name)
	}
	a.extend(call, f, arguments)
}

func (a *callAssembler) addWhole(f callFragment) {
	a.extend(a.start(f.Function.Name), f, string(f.Function.Arguments))
}

// owner returns the call that a fragment's index and ID point to, or nil for a new one.
func (a *callAssembler) owner(f callFragment) *partialCall {
	named := f.Function.Name != ""
	call := a.latest
	if f.Index != nil {
		if call = a.byIndex[*f.Index]; call == nil && named {
			return nil
		}
	}
	switch {
	case call != nil && (f.ID == "" || f.ID == call.id):
		return call
	case a.byID[f.ID] != nil:
		return a.byID[f.ID]
	case call != nil && !call.arguments.closed && (call.id == "" || !named):
		return call // A late ID, or a fresh one on every fragment.
	case call == nil && f.ID == "" && a.latest != nil && !a.latest.arguments.closed:
		return a.latest // A fresh index on every fragment.
	}
	return nil
}

func (a *callAssembler) start(name string) *partialCall {
	if a.calls == nil {
		a.byIndex, a.byID = map[int]*partialCall{}, map[string]*partialCall{}
	}
	call := &partialCall{name: name}
	a.calls = append(a.calls, call)
	return call
}

func (a *callAssembler) extend(call *partialCall, f callFragment, arguments string) {
	a.latest = call
	if f.Index != nil {
		a.byIndex[*f.Index] = call
	}
	if call.id == "" && f.ID != "" {
		call.id, a.byID[f.ID] = f.ID, call
	}
	if wire.Present(f.ExtraContent) {
		call.extra = f.ExtraContent
	}
	call.arguments.add(arguments)
}

func (a *callAssembler) midCall() bool { return a.latest != nil && !a.latest.arguments.closed }

func (a *callAssembler) finish() (calls []llm.ToolCall, extras map[int]json.RawMessage) {
	extras = map[int]json.RawMessage{}
	for i, call := range a.calls {
		calls = append(calls, llm.ToolCall{ID: call.id, Name: call.name, Arguments: call.arguments.String()})
		if call.extra != nil {
			extras[i] = call.extra
		}
	}
	return calls, extras
}

// objectText collects a JSON object and notices its end, looking at each byte once.
type objectText struct {
	strings.Builder
	depth                   int
	quoted, escaped, closed bool
}

func (o *objectText) add(text string) {
	o.WriteString(text)
	for _, c := range []byte(text) {
		switch {
		case o.escaped:
			o.escaped = false
		case o.quoted:
			o.escaped, o.quoted = c == '\\', c != '"'
		case c == '"':
			o.quoted = true
		case c == '{':
			o.depth++
		case c == '}':
			o.depth--
			o.closed = o.depth == 0
		}
	}
}
