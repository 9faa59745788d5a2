package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"baihu/internal/policy"
)

// Arguments are a call's arguments, read once, so that the server gets just what the policy saw.
type Arguments struct {
	// JSON has each key once, in order.
	JSON   json.RawMessage
	Values []policy.Value
}

const maxDepth = 32

// UnmarshalJSON accepts an object.
func (a *Arguments) UnmarshalJSON(raw []byte) error {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		return errors.New("the arguments are not a JSON object")
	}
	if *a = (Arguments{}); object == nil {
		return nil
	}
	if err := a.collect(nil, object); err != nil {
		return err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(object)
	a.JSON = bytes.TrimSpace(text.Bytes())
	return err
}

// Object is the JSON to send.
func (a Arguments) Object() json.RawMessage {
	if a.JSON == nil {
		return json.RawMessage("{}")
	}
	return a.JSON
}

func (a *Arguments) collect(keys []string, value any) (err error) {
	if len(keys) > maxDepth {
		return fmt.Errorf("the arguments are nested more than %d deep", maxDepth)
	}
	switch value := value.(type) {
	case nil:
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			err = a.collect(keys, value[i])
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if strings.ContainsAny(key, "@./:+") { // No field's name, so it may be an address.
				a.Values = append(a.Values, policy.Value{Keys: keys, Text: key})
			}
			if err := a.collect(append(slices.Clip(keys), key), value[key]); err != nil {
				return err
			}
		}
	default:
		a.Values = append(a.Values, policy.Value{Keys: keys, Text: fmt.Sprint(value)})
	}
	return err
}

// LacksAll reports whether the tool declares arguments, and none with one of these names.
func (d Definition) LacksAll(names []string) bool {
	var schema struct{ Properties map[string]json.RawMessage }
	return json.Unmarshal(d.Schema, &schema) == nil && len(schema.Properties) > 0 && !slices.ContainsFunc(names, func(name string) bool {
		return bytes.Contains(bytes.ToLower(d.Schema), fmt.Appendf(nil, "%q:{", strings.ToLower(name)))
	})
}
