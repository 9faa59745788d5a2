// Package schema rewrites a tool's JSON Schema into forms that model services accept. The result only
// guides the model: the tool still checks its own arguments.
package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"baihu/internal/llm"
)

// node is one schema, with its keywords unread.
type node map[string]json.RawMessage

// maxNodes bounds the work that references, which may form a cycle, can cause.
const maxNodes = 2000

// decode gives the zero value for what has another type, as a stranger's schema may.
func decode[T any](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value) // It was all decoded from JSON.
	return data
}

// Of is [Object] for a tool.
func Of(spec llm.ToolSpec) json.RawMessage {
	if spec.Plain {
		return spec.Schema
	}
	return Object(spec.Schema)
}

// Object returns a schema whose top level is a plain object, as Anthropic and OpenAI demand.
// Alternatives there are merged: any property of any, and required only if all require it.
func Object(schema json.RawMessage) json.RawMessage {
	root := decode[node](schema)
	forbidden := []string{"anyOf", "oneOf", "allOf", "$ref", "enum", "const", "not"}
	if string(root["type"]) == `"object"` && bytes.HasPrefix(root["properties"], []byte("{")) &&
		!slices.ContainsFunc(forbidden, func(keyword string) bool { return root[keyword] != nil }) {
		return schema
	}
	r := reader{root: root, left: maxNodes}
	merged := r.merge(root)
	out := node{}
	maps.Copy(out, root)
	for _, keyword := range append(forbidden, "required") {
		delete(out, keyword)
	}
	properties := node{}
	for name, choices := range merged.properties {
		if properties[name] = choices[0]; len(choices) > 1 {
			properties[name] = encode(node{"anyOf": encode(choices)})
		}
	}
	if out["type"], out["properties"] = encode("object"), encode(properties); len(merged.required) > 0 {
		out["required"] = encode(merged.required)
	}
	return encode(out)
}

type reader struct {
	root node
	left int
}

// resolve follows references within the schema.
func (r *reader) resolve(n node) node {
	for r.left--; r.left > 0; r.left-- {
		pointer, local := strings.CutPrefix(decode[string](n["$ref"]), "#")
		if !local {
			return n
		}
		n = r.root
		for _, step := range strings.Split(pointer, "/")[1:] {
			n = decode[node](n[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)])
		}
	}
	return nil
}

// shape is what an object may and must hold.
type shape struct {
	properties map[string][]json.RawMessage
	required   []string
}

func (s *shape) allow(name string, choices ...json.RawMessage) {
	for _, choice := range choices {
		if !slices.ContainsFunc(s.properties[name], func(known json.RawMessage) bool { return bytes.Equal(known, choice) }) {
			s.properties[name] = append(s.properties[name], choice)
		}
	}
}

func (r *reader) merge(n node) shape {
	n = r.resolve(n)
	s := shape{map[string][]json.RawMessage{}, decode[[]string](n["required"])}
	own := decode[node](n["properties"])
	for name, property := range own {
		s.allow(name, property)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		var required []string
		for i, branch := range decode[[]node](n[keyword]) {
			part := r.merge(branch)
			for name, choices := range part.properties {
				if own[name] == nil {
					s.allow(name, choices...)
				}
			}
			if i == 0 || keyword == "allOf" {
				required = append(required, part.required...)
			} else {
				required = slices.DeleteFunc(required, func(name string) bool { return !slices.Contains(part.required, name) })
			}
		}
		s.required = append(s.required, required...)
	}
	slices.Sort(s.required)
	s.required = slices.Compact(s.required)
	return s
}
