package schema

import (
	"encoding/json"
	"testing"
)

const text, whole = `{"type":"string"}`, `{"type":"integer"}`

var objects = map[string]string{
	``:     `{"properties":{},"type":"object"}`,
	`true`: `{"properties":{},"type":"object"}`,
	`{"type":"object","properties":{"b":{"anyOf":[]},"a":{}}}`:                                                               `{"type":"object","properties":{"b":{"anyOf":[]},"a":{}}}`,
	`{"properties":{"a":` + text + `},"anyOf":[{"required":["a"]},{"required":["b"]}],"not":{}}`:                             `{"properties":{"a":` + text + `},"type":"object"}`,
	`{"allOf":[{"properties":{"a":` + text + `},"required":["a"]},{"required":["b"]}]}`:                                      `{"properties":{"a":` + text + `},"required":["a","b"],"type":"object"}`,
	`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"properties":{"a":{}}}}}`:                                                        `{"$defs":{"a/b":{"properties":{"a":{}}}},"properties":{"a":{}},"type":"object"}`,
	`{"anyOf":[{"$ref":"#"},{"$ref":"#"}]}`:                                                                                  `{"properties":{},"type":"object"}`,
	`{"oneOf":[{"properties":{"a":` + text + `},"required":["a","b"]},{"properties":{"a":` + whole + `},"required":["a"]}]}`: `{"properties":{"a":{"anyOf":[` + text + `,` + whole + `]}},"required":["a"],"type":"object"}`,
}

var properties = map[string]string{
	`{"type":["null","integer"],"format":"x"}`:                      whole,
	`{"anyOf":[{"type":"null"},` + whole + `],"description":"How"}`: `{"type":"integer","description":"How"}`,
	`{"type":"array"}`:                              `{"type":"array","items":` + text + `}`,
	`{"enum":["a",1]}`:                              `{"type":"string","enum":["a"]}`,
	`{"$ref":"#/properties/p"}`:                     text,
	`{"$ref":"https://elsewhere.invalid"}`:          text,
	`{"properties":{"a":true},"required":["gone"]}`: `{"type":"object","properties":{"a":` + text + `}}`,
}

func holding(property string) string { return `{"type":"object","properties":{"p":` + property + `}}` }

func TestObject(t *testing.T) {
	for schema, want := range objects {
		if got := string(Object([]byte(schema))); got != want {
			t.Errorf("%s gave %s", schema, got)
		}
	}
}

func TestPlain(t *testing.T) {
	for property, want := range properties {
		schema := []byte(holding(property))
		if got := string(Plain(schema)); got != holding(want) || IsPlain(schema) {
			t.Errorf("%s gave %s", property, got)
		}
	}
}

func FuzzSchemas(f *testing.F) {
	for schema := range objects {
		f.Add(schema)
	}
	for property := range properties {
		f.Add(holding(property))
	}
	f.Add(holding(`{"anyOf":[{"$ref":"#"}],"items":{"$ref":"#"}}`))
	f.Fuzz(func(t *testing.T, schema string) {
		object := Object([]byte(schema))
		if root := decode[node](object); string(root["type"]) != `"object"` || root["anyOf"] != nil || string(Object(object)) != string(object) {
			t.Fatalf("%s gave %s", schema, object)
		}
		if plain := Plain([]byte(schema)); !json.Valid(plain) || !IsPlain(plain) || string(Plain([]byte(schema))) != string(plain) {
			t.Fatalf("%s gave %s", schema, plain)
		}
	})
}
