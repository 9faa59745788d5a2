package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// maxDepth is as deep as a plain schema nests.
const maxDepth = 5

// plain holds the keywords that every service knows.
type plain struct {
	Type        string           `json:"type"`
	Description string           `json:"description,omitempty"`
	Enum        []string         `json:"enum,omitempty"`
	Items       *plain           `json:"items,omitempty"`
	Properties  map[string]plain `json:"properties,omitzero"`
	Required    []string         `json:"required,omitempty"`
}

// Plain returns a schema of only types, descriptions, properties, items and choices of text. It is
// for a service that has rejected the real one.
func Plain(schema json.RawMessage) json.RawMessage {
	root := decode[node](Object(schema))
	r := reader{root: root, left: maxNodes}
	return encode(r.plain(root, 0))
}

// IsPlain reports whether [Plain] would lose nothing that a service is known to object to.
func IsPlain(schema json.RawMessage) bool { return isPlain(decode[node](Object(schema))) }

func isPlain(n node) bool {
	for keyword, value := range n {
		switch keyword {
		case "type", "description", "enum", "required", "title", "minimum", "maximum":
		case "additionalProperties":
			if value[0] == '{' && !isPlain(decode[node](value)) {
				return false
			}
		case "items":
			if !isPlain(decode[node](value)) {
				return false
			}
		case "properties":
			for _, property := range decode[map[string]node](value) {
				if !isPlain(property) {
					return false
				}
			}
		default:
			return false
		}
	}
	kind := decode[string](n["type"])
	return isType(kind) && (kind != "array" || n["items"] != nil)
}

func isType(name string) bool {
	return slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object"}, name)
}

func (r *reader) plain(n node, depth int) plain {
	description := decode[string](n["description"])
	n = r.resolve(n)
	p := plain{Description: cmp.Or(description, decode[string](n["description"]))}
	types := append(decode[[]string](n["type"]), decode[string](n["type"]))
	if i := slices.IndexFunc(types, isType); i >= 0 {
		p.Type = types[i]
	} else if n["properties"] != nil {
		p.Type = "object"
	}
	// Of alternatives, the first that is not null stands for all.
	for _, branch := range slices.Concat(decode[[]node](n["anyOf"]), decode[[]node](n["oneOf"]), decode[[]node](n["allOf"])) {
		if p.Type == "" && string(branch["type"]) != `"null"` {
			first := r.plain(branch, depth)
			first.Description, first.Enum = cmp.Or(p.Description, first.Description), nil
			return first
		}
	}
	switch p.Type = cmp.Or(p.Type, "string"); {
	case p.Type == "string":
		p.Enum = slices.DeleteFunc(decode[[]string](n["enum"]), func(choice string) bool { return choice == "" })
	case p.Type == "array" && depth >= maxDepth:
		p.Items = &plain{Type: "string"}
	case p.Type == "array":
		p.Items = new(r.plain(decode[node](n["items"]), depth+1))
	case p.Type == "object" && depth < maxDepth:
		properties := decode[map[string]node](n["properties"])
		p.Properties = map[string]plain{}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			p.Properties[name] = r.plain(properties[name], depth+1)
		}
		p.Required = slices.DeleteFunc(decode[[]string](n["required"]), func(name string) bool { return p.Properties[name].Type == "" })
	}
	return p
}
