package tool

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"baihu/internal/llm"
)

// Define makes a tool whose arguments are decoded into a T, and whose schema is T's. A field is required
// unless it is omitempty, its jsonschema tag describes it, and its enum tag lists its values. The unoffered
// fields are taken but not mentioned.
func Define[T any, C interface {
	*T
	Call
}](name, description string, unoffered ...string) Tool {
	return define(name, description, reflect.TypeFor[T](), unoffered, func() Call { return C(new(T)) })
}

func define(name, description string, arguments reflect.Type, unoffered []string, newCall func() Call) Tool {
	spec := llm.ToolSpec{Name: name, Description: description, Schema: schemaOf(arguments, unoffered), Plain: true}
	closed := sync.OnceValue(func() shape {
		s := shapeOf(schemaOf(arguments, nil))
		s.AdditionalProperties = false
		return s
	})
	return Tool{ToolSpec: spec, takes: closed, NewCall: newCall}
}

type schemaKey struct {
	of        reflect.Type
	unoffered string
}

// schemas holds the schema of each [schemaKey].
var schemas sync.Map

// property is as much as every model service takes, and as a model needs.
type property struct {
	Type        string    `json:"type"`
	Description string    `json:"description,omitempty"`
	Enum        []string  `json:"enum,omitempty"`
	Items       *property `json:"items,omitempty"`
}

func schemaOf(of reflect.Type, unoffered []string) json.RawMessage {
	key := schemaKey{of, strings.Join(unoffered, " ")}
	if known, found := schemas.Load(key); found {
		return known.(json.RawMessage)
	}
	inferred, err := jsonschema.ForType(of, nil)
	if err != nil {
		panic(err) // The type is at fault, and any test of its tool shows that.
	}
	enums := map[string][]string{}
	for _, field := range reflect.VisibleFields(of) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		enums[name] = strings.Fields(field.Tag.Get("enum"))
	}
	var properties []string
	for _, name := range inferred.PropertyOrder {
		if p := inferred.Properties[name]; !slices.Contains(unoffered, name) {
			described := property{Type: typeOf(p), Description: p.Description, Enum: enums[name]}
			if p.Items != nil {
				described.Items = &property{Type: typeOf(p.Items)}
			}
			encoded, _ := json.Marshal(described)
			properties = append(properties, `"`+name+`":`+string(encoded))
		}
	}
	required := ""
	if len(inferred.Required) > 0 {
		required = `,"required":["` + strings.Join(inferred.Required, `","`) + `"]`
	}
	s := json.RawMessage(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}` + required + `}`)
	schemas.Store(key, s)
	return s
}

// typeOf leaves out the null that a pointer may be.
func typeOf(s *jsonschema.Schema) string {
	if len(s.Types) == 0 {
		return s.Type
	}
	return s.Types[len(s.Types)-1]
}
