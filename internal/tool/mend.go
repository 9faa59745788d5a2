package tool

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// shape is as much of a JSON Schema as says what a value must look like.
type shape struct {
	// Type is a name or a list of them.
	Type                 any
	Properties           map[string]shape
	Items                *shape
	AnyOf                []shape
	AdditionalProperties any
	Required             []string
}

func shapeOf(schema json.RawMessage) (s shape) {
	_ = json.Unmarshal(schema, &s) // A part that cannot be read mends nothing.
	s.Type = "object"
	return s
}

// Mend rewrites the arguments that can mean only one thing under a schema, and leaves the rest as they are.
// It comes before any plan, so the policy judges the values that are used.
func Mend(arguments, schema json.RawMessage) json.RawMessage {
	return shapeOf(schema).mendAll(arguments)
}

func (s shape) mendAll(arguments json.RawMessage) json.RawMessage {
	value, ok := parse(arguments)
	if !ok {
		return arguments
	}
	var mended bytes.Buffer
	encoder := json.NewEncoder(&mended)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s.mend(value)) // It was decoded from JSON.
	return mended.Bytes()
}

func parse(text []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid(text) && decoder.Decode(&value) == nil
	return value, ok
}

// only returns the one type that a shape takes besides null, or "".
func (s shape) only() (shape, string) {
	if choices := slices.DeleteFunc(slices.Clone(s.AnyOf), func(c shape) bool { return c.Type == "null" }); s.Type == nil && len(choices) == 1 {
		return choices[0].only()
	}
	name, _ := s.Type.(string)
	if list, ok := s.Type.([]any); ok {
		if list = slices.DeleteFunc(slices.Clone(list), func(name any) bool { return name == "null" }); len(list) == 1 {
			name, _ = list[0].(string)
		}
	}
	return s, name
}

func (s shape) mend(value any) any {
	s, wanted := s.only()
	if text, ok := value.(string); ok && wanted != "string" && wanted != "" {
		value = unquoted(text, wanted)
	}
	switch v := value.(type) {
	case nil:
		return nil
	case []any:
		for i := 0; i < len(v) && s.Items != nil; i++ {
			v[i] = s.Items.mend(v[i])
		}
		return v
	case map[string]any:
		s.mendFields(v)
	case json.Number:
		if whole, fraction, _ := strings.Cut(string(v), "."); wanted == "integer" && strings.Trim(fraction, "0") == "" {
			return json.Number(whole)
		}
		if wanted == "string" {
			return string(v)
		}
	}
	if wanted == "array" && value != "" {
		return s.mend([]any{value})
	}
	return value
}

// unquoted returns the value of the wanted type that a text spells, or else the text.
func unquoted(text, wanted string) any {
	if word := strings.ToLower(strings.TrimSpace(text)); wanted == "boolean" && (word == "true" || word == "false") {
		return word == "true"
	}
	value, _ := parse([]byte(text))
	_, isNumber := value.(json.Number)
	_, isList := value.([]any)
	_, isObject := value.(map[string]any)
	if isNumber && (wanted == "integer" || wanted == "number") || isList && wanted == "array" || isObject && wanted == "object" {
		return value
	}
	return text
}

// remarks are what models add to explain a call. Any other stray argument, such as "prepend", may have
// been meant to change what is done.
const remarks = "comment description explanation justification note purpose rationale reason reasoning summary thought thoughts"

func (s shape) mendFields(object map[string]any) {
	maps.DeleteFunc(object, func(name string, value any) bool {
		if field, known := s.Properties[name]; known {
			_, wanted := field.only()
			return value == "" && wanted != "string" && wanted != ""
		}
		return s.AdditionalProperties == false && (value == nil || value == "" || slices.Contains(strings.Fields(remarks), name))
	})
	for name, value := range object {
		object[name] = s.Properties[name].mend(value)
	}
}
