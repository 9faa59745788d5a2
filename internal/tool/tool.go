// Package tool holds the tools that a model can call. They reach the machine only through the gate.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"baihu/internal/gate"
	"baihu/internal/llm"
)

// Call is one use of a tool. Its type is the tool's parameters.
type Call interface {
	// Summary is the main argument, for a line of progress.
	Summary() string
	// Observes reports whether the call changes nothing, and so may run beside others that do not.
	Observes(*gate.Gate) bool
	// Run returns its output even with an error, if there is any.
	Run(context.Context, Env) (Result, error)
}

// Env is what a call works with.
type Env struct {
	*gate.Turn
	// MaxBytes is about how much text a result may have.
	MaxBytes int
}

// Result is what a call gives back.
type Result struct {
	// Text is for the model, and Diff for the owner.
	Text, Diff string
	Failed     bool
	// Changed is set if files may differ now.
	Changed bool
	// Posted is set if something now waits in the outbox for the turn's chat.
	Posted bool
}

// Tool is something that a model can be offered.
type Tool struct {
	llm.ToolSpec
	// Acts is set if the readonly level forbids the tool.
	Acts    bool
	newCall func() Call
}

// define makes a tool whose arguments are decoded into a T. properties is the inside of its schema's
// "properties" object.
func define[T any, C interface {
	*T
	Call
}](name, description, properties string, required ...string) Tool {
	names, _ := json.Marshal(append([]string{}, required...))
	schema := `{"type":"object","properties":{` + properties + `},"required":` + string(names) + `}`
	return Tool{
		ToolSpec: llm.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(schema)},
		newCall:  func() Call { return C(new(T)) },
	}
}

func (t Tool) acting() Tool {
	t.Acts = true
	return t
}

// Set is the tools of one conversation.
type Set struct {
	all     []Tool
	offered []llm.ToolSpec
}

// NewSet returns the tools of a turn. A guest has none (H3).
func NewSet(ctx context.Context, turn *gate.Turn) Set {
	if turn.Caller().Guest {
		return Set{}
	}
	return newSet(turn.Gate, slices.Concat(workspaceTools(turn.Gate), assistantTools(ctx, turn), channelTools(ctx, turn), extensionTools(ctx, turn)))
}

func workspaceTools(g *gate.Gate) []Tool {
	tools := []Tool{shellTool(), readTool(), writeTool(), editTool(), listTool(), searchTool()}
	if !g.HasPrograms() {
		return tools[1:]
	}
	return tools
}

func newSet(g *gate.Gate, all []Tool) Set {
	set := Set{all: all}
	for _, t := range all {
		if !t.Acts || g.Level().Acts() {
			set.offered = append(set.offered, t.ToolSpec)
		}
	}
	return set
}

// Offered returns what the model is told of, always in the same order.
func (s Set) Offered() []llm.ToolSpec { return s.offered }

// Prepare reads a model's call. Its error tells the model how to mend it. A tool that the level
// forbids is prepared like any other, and then refused by the gate.
func (s Set) Prepare(call llm.ToolCall) (Call, error) {
	i := slices.IndexFunc(s.all, func(t Tool) bool { return t.Name == call.Name })
	if i < 0 {
		names := make([]string, len(s.offered))
		for i, spec := range s.offered {
			names[i] = spec.Name
		}
		return nil, fmt.Errorf("there is no tool %.100q; the tools are %s", call.Name, strings.Join(names, ", "))
	}
	prepared, err := s.all[i].decode(call.Arguments)
	if err != nil {
		return nil, fmt.Errorf("bad arguments for %s: %w; they must fit %s", call.Name, err, s.all[i].Schema)
	}
	return prepared, nil
}

func (t Tool) decode(arguments string) (Call, error) {
	if strings.TrimSpace(arguments) == "" {
		arguments = "{}"
	}
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(arguments), &given); err != nil {
		return nil, fmt.Errorf("they are not a JSON object (%w)", err)
	}
	var schema struct{ Required []string }
	if err := json.Unmarshal(t.Schema, &schema); err != nil {
		return nil, err
	}
	for _, name := range schema.Required {
		if value := given[name]; value == nil || string(value) == "null" {
			return nil, fmt.Errorf("%q is missing", name)
		}
	}
	call := t.newCall()
	decoder := json.NewDecoder(strings.NewReader(arguments))
	// To ignore an argument such as "append" would be to do something else than was asked.
	decoder.DisallowUnknownFields()
	err := decoder.Decode(call)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%q cannot be of type %s", wrongType.Field, wrongType.Value)
	}
	return call, err
}

// observing is embedded in the calls that change nothing.
type observing struct{}

func (observing) Observes(*gate.Gate) bool { return true }

// changing is embedded in the calls that change something.
type changing struct{}

func (changing) Observes(*gate.Gate) bool { return false }
