// Package tool is what the tools under tools/ have in common. A tool turns a model's arguments into a plan,
// and reaches the machine only through the handle that its plan's effect gives.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"baihu/internal/authority"
	"baihu/internal/effect"
	"baihu/internal/llm"
	"baihu/internal/secret"
)

// Call is one use of a tool. Its type is the tool's parameters.
type Call interface {
	// Summary is the main argument, for a line of progress.
	Summary() string
	// Plan must change nothing.
	Plan(Env) effect.Plan
}

// Result is what a call gives back.
type Result = effect.Result

// Env is what a call makes its result with.
type Env struct {
	// MaxBytes is about how much text a result may have.
	MaxBytes int
	Redactor *secret.Redactor
	// Zone is the owner's time zone.
	Zone *time.Location
	// Live, which may be nil, shows a command's output as it comes.
	Live io.Writer
	// Earlier, which may be nil, returns a result of the conversation by what follows [ResultPrefix].
	Earlier func(id string) (Result, bool)
	// CreateOutput makes a file for text that is too long to show whole, which file_read takes by name.
	CreateOutput func() (_ io.WriteCloser, name string, _ error)
	// OpenDocument is [effect.Turn.OpenDocument].
	OpenDocument func(ctx context.Context, file io.Reader, first int) io.ReadCloser
}

// ResultPrefix starts the path of a result that has been set aside.
const ResultPrefix = "result:"

// Tool is something that a model can be offered.
type Tool struct {
	llm.ToolSpec
	// Acts is set if the readonly level forbids the tool.
	Acts bool
	// ForReaders is set if it only reads the public web. Unoffered is set if the gate would refuse any call.
	ForReaders, Unoffered bool
	// Rereads is set if it takes paths with [ResultPrefix]. Lasts is set if its results are never set aside.
	Rereads, Lasts bool
	// NewCall returns what the arguments are decoded into.
	NewCall func() Call
	// takes returns the shape of every field of a defined tool, offered or not.
	takes func() shape
}

// Acting marks a tool that the readonly level forbids.
func (t Tool) Acting() Tool {
	t.Acts = true
	return t
}

// Public marks a tool that a reader is offered.
func (t Tool) Public() Tool {
	t.ForReaders = true
	return t
}

// Offer is what a turn has that tools depend on.
type Offer struct {
	Authority authority.Authority
	// HasPrograms is set if anything is installed that a command could run, and HasMemory if the turn may recall.
	HasPrograms, HasMemory, HasSkills bool
	HasSearch                         bool
	// NoJobs is set for a client that has no tool to read or stop one.
	NoJobs bool
	// UsesBash is set if command lines go to bash as they are.
	UsesBash    bool
	ServerTools []effect.ServerTool
	Accounts    effect.Accounts
}

// Source returns the tools of one folder that fit a turn.
type Source func(Offer) []Tool

// Set is the tools of one turn.
type Set struct {
	all     []Tool
	offered []llm.ToolSpec
	rereads bool
}

// NewSet gives a guest none.
func NewSet(offer Offer, sources []Source) (set Set) {
	for _, source := range sources {
		if !offer.Authority.IsGuest() {
			set.all = append(set.all, source(offer)...)
		}
	}
	for _, t := range set.all {
		if a := offer.Authority; (!t.Acts || a.Level().Acts()) && (t.ForReaders || !a.IsReader()) && !t.Unoffered && !a.BarsTool(t.Name) {
			set.offered, set.rereads = append(set.offered, t.ToolSpec), set.rereads || t.Rereads
		}
	}
	return set
}

// Offered returns what the model is told of, always in the same order.
func (s Set) Offered() []llm.ToolSpec { return s.offered }

// Acts reports whether a tool may change something.
func (s Set) Acts(name string) bool {
	return slices.ContainsFunc(s.all, func(t Tool) bool { return t.Name == name && t.Acts })
}

// Rereads reports whether the model can get a result back that has been set aside.
func (s Set) Rereads() bool { return s.rereads }

// Lasts reports whether a tool's results have to stay in sight.
func (s Set) Lasts(name string) bool {
	return slices.ContainsFunc(s.all, func(t Tool) bool { return t.Name == name && t.Lasts })
}

// Decode reads a model's call. Its error tells the model how to mend it. A tool that the authority
// forbids is decoded like any other, and then refused by the gate.
func (s Set) Decode(call llm.ToolCall) (Call, error) {
	i := slices.IndexFunc(s.all, func(t Tool) bool { return t.Name == call.Name })
	if i < 0 {
		names := make([]string, len(s.offered))
		for i, spec := range s.offered {
			names[i] = spec.Name
		}
		return nil, fmt.Errorf("there is no tool %.100q; the tools are %s", call.Name, strings.Join(names, ", "))
	}
	decoded, err := s.all[i].decode(call.Arguments)
	if err != nil {
		return nil, fmt.Errorf("bad arguments for %s: %w; they must fit %s", call.Name, err, s.all[i].Schema)
	}
	return decoded, nil
}

func (t Tool) decode(arguments string) (Call, error) {
	if strings.TrimSpace(arguments) == "" {
		arguments = "{}"
	}
	var takes shape
	if t.takes != nil {
		takes = t.takes()
	} else {
		takes = shapeOf(t.Schema)
	}
	arguments = string(takes.mendAll([]byte(arguments)))
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(arguments), &given); err != nil {
		return nil, fmt.Errorf("they are not a JSON object (%w)", err)
	}
	for _, name := range takes.Required {
		if value := given[name]; value == nil || string(value) == "null" {
			return nil, fmt.Errorf("%q is missing", name)
		}
	}
	call := t.NewCall()
	decoder := json.NewDecoder(strings.NewReader(arguments))
	// To ignore an argument such as "prepend" would be to do something else than was asked.
	decoder.DisallowUnknownFields()
	err := decoder.Decode(call)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%q cannot be of type %s", wrongType.Field[strings.LastIndexByte(wrongType.Field, '.')+1:], wrongType.Value)
	}
	return call, err
}

// Simple is the plan of a call that only words its effect's handle.
func Simple[H any](e effect.Effect[H], word func(H) Result) effect.Plan {
	return effect.NewPlan(e, func(_ context.Context, handle H) (Result, error) { return word(handle), nil })
}

// Writing is the plan of a call that changes a file.
func Writing(path string, edit func(old effect.Version) (effect.Edited, error)) effect.Plan {
	return Simple(effect.WriteFile{Path: path, Edit: edit}, func(written effect.Written) Result {
		return Result{Text: written.Summary, Diff: written.Diff, Changed: written.Diff != ""}
	})
}
