package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A server's resources and prompts reach the model through a tool of baihu's for each, so that pins, labels
// and the gate hold for them as for any other.
const (
	Resources = "resources"
	Prompts   = "prompts"
)

// offerTools adds those two, where the server has such things and no tool of that name.
func offerTools(tools []Definition, offered *sdk.ServerCapabilities) []Definition {
	add := func(kind, description, properties string) {
		if Find(tools, kind) < 0 {
			tools = append(tools, Definition{Name: kind, Offers: kind, Description: description, Schema: json.RawMessage(`{"properties":{` + properties + `},"type":"object"}`)})
		}
	}
	if offered != nil && offered.Resources != nil {
		add(Resources, "List this server's resources, or read the one at uri.", `"uri":{"type":"string"}`)
	}
	if offered != nil && offered.Prompts != nil {
		add(Prompts, "List this server's prompts, or get one by name.", `"arguments":{"type":"object"},"name":{"type":"string"}`)
	}
	return tools
}

func (s *Session) offer(ctx context.Context, kind string, arguments json.RawMessage) (Result, error) {
	var asked struct {
		URI, Name string
		Arguments map[string]json.RawMessage
	}
	switch err := json.Unmarshal(arguments, &asked); {
	case err != nil:
		return Result{}, err
	case kind == Resources && asked.URI == "":
		return s.listResources(ctx)
	case kind == Resources:
		return s.readResource(ctx, asked.URI)
	case asked.Name == "":
		return s.listPrompts(ctx)
	}
	return s.prompt(ctx, asked.Name, asked.Arguments)
}

// listed gives a line to each item, within the bounds of a list of tools.
func listed[T any](items iter.Seq2[T, error], line func(T) string) (string, error) {
	var text strings.Builder
	var count int
	for item, err := range items {
		if err != nil {
			return "", err
		} else if count++; count > maxTools || text.Len() > maxMessageBytes {
			return text.String() + "[there are more]\n", nil
		}
		text.WriteString(strings.Join(strings.Fields(line(item)), " ") + "\n")
	}
	return text.String(), nil
}

func (s *Session) listResources(ctx context.Context) (result Result, _ error) {
	line := func(uri, name, description string) string {
		result.Listed = append(result.Listed, uri)
		return uri + " " + name + ": " + description
	}
	fixed, err := listed(s.session.Resources(ctx, nil), func(r *sdk.Resource) string { return line(r.URI, r.Name, r.Description) })
	// Many servers do not know the method.
	templates, _ := listed(s.session.ResourceTemplates(ctx, nil), func(t *sdk.ResourceTemplate) string { return line(t.URITemplate, t.Name, t.Description) })
	result.Text = cmp.Or(fixed+templates, "[it has no resources]")
	return result, err
}

func (s *Session) readResource(ctx context.Context, uri string) (Result, error) {
	answer, err := s.session.ReadResource(ctx, &sdk.ReadResourceParams{URI: uri})
	if err != nil {
		return Result{}, err
	}
	var contents []sdk.Content
	for _, part := range answer.Contents {
		contents = append(contents, &sdk.EmbeddedResource{Resource: part})
	}
	return resultOf(&sdk.CallToolResult{Content: contents}), nil
}

func (s *Session) listPrompts(ctx context.Context) (Result, error) {
	text, err := listed(s.session.Prompts(ctx, nil), func(p *sdk.Prompt) string {
		var names []string
		for _, argument := range p.Arguments {
			if argument != nil {
				names = append(names, argument.Name+map[bool]string{false: "?"}[argument.Required])
			}
		}
		return fmt.Sprintf("%s(%s): %s", p.Name, strings.Join(names, ", "), p.Description)
	})
	return Result{Text: cmp.Or(text, "[it has no prompts]")}, err
}

func (s *Session) prompt(ctx context.Context, name string, arguments map[string]json.RawMessage) (Result, error) {
	texts := map[string]string{}
	for key, value := range arguments {
		text := string(value)
		_ = json.Unmarshal(value, &text) // A prompt takes only strings, so a number stays as it is written.
		texts[key] = text
	}
	answer, err := s.session.GetPrompt(ctx, &sdk.GetPromptParams{Name: name, Arguments: texts})
	if err != nil {
		return Result{}, err
	}
	var contents []sdk.Content
	for _, message := range answer.Messages {
		if message != nil {
			contents = append(contents, message.Content)
		}
	}
	return resultOf(&sdk.CallToolResult{Content: contents}), nil
}
