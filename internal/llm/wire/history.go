package wire

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"baihu/internal/llm"
	"baihu/internal/llm/schema"
)

// IDRule reports whether a service accepts a call ID. Every rule accepts nine letters or digits.
type IDRule func(id string) bool

// ShortID is OpenAI's rule.
func ShortID(id string) bool { return id != "" && len(id) <= 40 }

// PlainID is Anthropic's rule.
func PlainID(id string) bool { return id == plainName(id) }

// NineCharacterID is Mistral's rule.
func NineCharacterID(id string) bool {
	return len(id) == 9 && PlainID(id) && !strings.ContainsAny(id, "_-")
}

// History returns a copy of a conversation that the strictest service accepts: it starts with the
// user, nothing is blank, each call has an acceptable ID of its own, an object for arguments and
// one result, and native data is this service's. What a message becomes depends only on those
// before it, so the cached prefix holds.
func (s *Service) History(messages []llm.Message, accepts IDRule) []llm.Message {
	h := history{origin: s.Origin(), accepts: accepts, uses: map[string]int{}}
	for i := 0; i < len(messages); {
		first, end := messages[i], i+1
		follower := llm.Tool
		if first.Role == llm.User {
			follower = llm.User
		}
		for end < len(messages) && messages[end].Role == follower {
			end++
		}
		// Results that follow no call are left out, as there is no valid place for them.
		switch first.Role {
		case llm.User:
			h.addUser(messages[i:end])
		case llm.Assistant:
			h.addAssistant(first, messages[i+1:end])
		}
		i = end
	}
	return h.messages
}

type history struct {
	origin   string
	accepts  IDRule
	uses     map[string]int
	messages []llm.Message
}

func (h *history) endsWith(role llm.Role) bool {
	return len(h.messages) > 0 && h.messages[len(h.messages)-1].Role == role
}

func (h *history) addUser(run []llm.Message) {
	if h.endsWith(llm.User) {
		h.messages = append(h.messages, llm.Message{Role: llm.Assistant, Text: "(no answer)"})
	}
	merged := llm.Message{Role: llm.User}
	var texts []string
	for _, message := range run {
		if !Blank(message.Text) {
			texts = append(texts, message.Text)
		}
		merged.Images = append(merged.Images, message.Images...)
	}
	merged.Text = strings.Join(texts, "\n\n")
	if merged.Text == "" && len(merged.Images) == 0 {
		merged.Text = "(empty message)"
	}
	h.messages = append(h.messages, merged)
}

func (h *history) addAssistant(message llm.Message, results []llm.Message) {
	if Blank(message.Text) {
		if message.Text = ""; len(message.Calls) == 0 {
			return
		}
	}
	if len(h.messages) == 0 || h.endsWith(llm.Assistant) {
		h.messages = append(h.messages, llm.Message{Role: llm.User, Text: "(continue)"})
	}
	if message.Native != nil && message.Native.Origin != h.origin {
		message.Native = nil
	}
	resultOf := make(map[string]llm.Message, len(results))
	for _, result := range results {
		resultOf[result.CallID] = result
	}
	message.Calls = slices.Clone(message.Calls)
	h.messages = append(h.messages, message)
	for i, call := range message.Calls {
		result, ok := resultOf[call.ID]
		if !ok {
			result = llm.Message{Role: llm.Tool, Text: "No result was recorded for this call.", Failed: true}
		}
		if Blank(result.Text) {
			result.Text = "(no output)"
		}
		// An ID that native data refers to has to stay as the service made it.
		referred := message.Native != nil && !h.accepts(call.ID) && bytes.Contains(message.Native.Data, []byte(`"`+call.ID+`"`))
		result.CallID = h.uniqueID(call.ID, referred || h.accepts(call.ID))
		message.Calls[i] = llm.ToolCall{ID: result.CallID, Name: plainName(call.Name), Arguments: objectArguments(call.Arguments)}
		h.messages = append(h.messages, result)
	}
}

func (h *history) uniqueID(id string, acceptable bool) string {
	unique := id
	for !acceptable || h.uses[unique] > 0 {
		h.uses[id]++
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", h.uses[id], id))
		unique, acceptable = base32.StdEncoding.EncodeToString(sum[:])[:9], true
	}
	h.uses[unique]++
	return unique
}

// plainName makes a name that a model invented fit the pattern that services demand.
func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), 64)], "_")
}

// objectArguments keeps a model's mistake visible to it, inside the object that services demand.
func objectArguments(arguments string) string {
	trimmed := strings.TrimSpace(arguments)
	if trimmed == "" {
		return "{}"
	}
	if trimmed[0] == '{' && json.Valid([]byte(arguments)) {
		return arguments
	}
	quoted, _ := json.Marshal(arguments)
	return `{"invalid_arguments":` + string(quoted) + `}`
}

// Blank reports whether text is only white space, which some services reject.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// ReadNative decodes the native data of a message from History, if it has any.
func ReadNative[T any](message llm.Message) T {
	var native, none T
	if message.Native == nil || json.Unmarshal(message.Native.Data, &native) != nil {
		return none
	}
	return native
}

// FunctionTool is a tool as OpenAI and Ollama are told of it.
type FunctionTool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Parameters  json.RawMessage `json:"parameters"`
	} `json:"function"`
}

// FunctionTools describes tools in that form.
func FunctionTools(specs []llm.ToolSpec) []FunctionTool {
	tools := make([]FunctionTool, len(specs))
	for i, spec := range specs {
		tools[i].Type = "function"
		function := &tools[i].Function
		function.Name, function.Description, function.Parameters = spec.Name, spec.Description, schema.Of(spec)
	}
	return tools
}

// Remainder deals a message's text and calls out to the places that its native data holds for them.
type Remainder struct {
	Text  string
	Calls []llm.ToolCall
	// edited text no longer divides as it did, and goes in one piece.
	edited bool
}

// NewRemainder starts on a message whose places held textBytes of text in all.
func NewRemainder(m llm.Message, textBytes int) *Remainder {
	return &Remainder{Text: m.Text, Calls: m.Calls, edited: textBytes != len(m.Text)}
}

// NextText takes the text of a place that held n bytes.
func (r *Remainder) NextText(n int) (text string) {
	if r.edited || n < 0 || n >= len(r.Text) || !utf8.RuneStart(r.Text[n]) {
		n = len(r.Text)
	}
	text, r.Text = r.Text[:n], r.Text[n:]
	return text
}

// NextCall takes one call, if any is left.
func (r *Remainder) NextCall() (calls []llm.ToolCall) {
	n := min(1, len(r.Calls))
	calls, r.Calls = r.Calls[:n], r.Calls[n:]
	return calls
}

// DataURL is a picture as OpenAI's protocols take it.
func DataURL(image llm.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// File is a PDF as both of OpenAI's protocols take one.
type File struct {
	Name string `json:"filename,omitempty"`
	Data string `json:"file_data,omitempty"`
}

// FileOf takes an image whose type is [llm.PDF].
func FileOf(scan llm.Image) File { return File{"scan.pdf", DataURL(scan)} }
