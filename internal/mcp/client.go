// Package mcp speaks the Model Context Protocol, as a client and as a server. It decides nothing, and
// is handed its processes and connections by the gate.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/sorting"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxTools = 5000
	// maxMessageBytes bounds one message, and all of a server's definitions together.
	maxMessageBytes = 16 << 20
)

// Definition is all that a model is told about a tool. Its JSON form is what gets pinned.
type Definition struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	Hints       Hints           `json:"-"`
	// Offers is [Resources] or [Prompts] for a tool of baihu's that stands for those of the server.
	Offers string `json:"offers,omitempty"`
}

// Equal reports whether a model would be told the same of both.
func (d Definition) Equal(other Definition) bool {
	return d.Name == other.Name && d.Offers == other.Offers && d.Description == other.Description && string(d.Schema) == string(other.Schema)
}

// Find returns the index of the tool with a name, or -1.
func Find(tools []Definition, name string) int {
	return slices.IndexFunc(tools, func(d Definition) bool { return d.Name == name })
}

// Result is what a call gave.
type Result struct {
	Text   string
	Images []llm.Image
	Failed bool
	// Listed are the addresses, or their templates, in a list of resources.
	Listed []string
}

// Session is a connection to a server. It is safe for concurrent use.
type Session struct{ session *sdk.ClientSession }

// connectPipes starts a session with a process.
func connectPipes(ctx context.Context, from io.ReadCloser, to io.WriteCloser, version string) (*Session, error) {
	return connect(ctx, &sdk.IOTransport{Reader: &messagesOnly{ReadCloser: from}, Writer: to, MaxLineLength: maxMessageBytes}, version)
}

// messagesOnly drops the lines that are no JSON object, since many servers log to standard output.
type messagesOnly struct {
	io.ReadCloser
	midLine, keep bool
}

func (m *messagesOnly) Read(p []byte) (kept int, err error) {
	for kept == 0 && err == nil && len(p) > 0 {
		var n int
		n, err = m.ReadCloser.Read(p)
		for _, b := range p[:n] {
			if !m.midLine {
				m.keep = b == '{'
			}
			if m.midLine = b != '\n'; m.keep {
				p[kept], kept = b, kept+1
			}
		}
	}
	return kept, err
}

// settledVersion is the last one in which a client starts with "initialize". Asking for a later one
// first would hang the servers that ignore what they do not know.
const settledVersion = "2025-11-25"

// newestVersion leaves the choice to the library.
const newestVersion = ""

// inEitherVersion tries the newest protocol with a server that turns "initialize" down.
func inEitherVersion[T any](start func(version string) (T, error)) (T, error) {
	started, err := start(settledVersion)
	if turnsVersionDown(err) {
		return start(newestVersion)
	}
	return started, err
}

func turnsVersionDown(err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && slices.Contains([]int64{sdk.CodeUnsupportedProtocolVersion, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams, jsonrpc.CodeInvalidRequest}, refusal.Code)
}

func connect(ctx context.Context, transport sdk.Transport, version string) (*Session, error) {
	// With no capabilities, a server cannot ask for the model, the owner or the workspace's path.
	client := sdk.NewClient(&sdk.Implementation{Name: "baihu", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	session, err := client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		return nil, err
	}
	return &Session{session}, nil
}

// Close ends the session.
func (s *Session) Close() { _ = s.session.Close() } // The server may be gone.

// Tools lists the server's tools by name.
func (s *Session) Tools(ctx context.Context) (tools []Definition, _ error) {
	offered := s.session.InitializeResult().Capabilities
	if offered != nil && offered.Tools == nil && (offered.Resources != nil || offered.Prompts != nil) {
		return offerTools(nil, offered), nil
	}
	var size int
	for tool, err := range s.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		schema, err := objectSchema(tool.InputSchema)
		if err != nil {
			return nil, fmt.Errorf("the schema of %.100q is not valid: %w", tool.Name, err)
		}
		if size += len(tool.Name) + len(tool.Description) + len(schema); size > maxMessageBytes || len(tools) == maxTools {
			return nil, fmt.Errorf("it lists more than %d tools or %d MiB", maxTools, maxMessageBytes>>20)
		}
		var hints Hints
		if a := tool.Annotations; a != nil {
			hints = Hints{true, a.ReadOnlyHint, a.DestructiveHint != nil && *a.DestructiveHint, a.OpenWorldHint != nil && !*a.OpenWorldHint}
		}
		tools = append(tools, Definition{Name: tool.Name, Description: tool.Description, Schema: schema, Hints: hints})
	}
	sorting.By(tools, func(a, b Definition) int { return strings.Compare(a.Name, b.Name) })
	return offerTools(slices.CompactFunc(tools, func(a, b Definition) bool { return a.Name == b.Name }), offered), nil
}

// objectSchema writes a schema with its keys sorted, and with the two that model services insist on.
func objectSchema(schema any) (json.RawMessage, error) {
	keys := map[string]json.RawMessage{"properties": json.RawMessage("{}")}
	raw, err := json.Marshal(schema)
	if err == nil && schema != nil {
		err = json.Unmarshal(raw, &keys)
	}
	if err != nil {
		return nil, errors.New("it is not an object")
	}
	keys["type"] = json.RawMessage(`"object"`)
	return json.Marshal(keys)
}

// Call calls a tool once.
func (s *Session) Call(ctx context.Context, tool Definition, arguments json.RawMessage) (Result, error) {
	type outcome struct {
		result Result
		err    error
	}
	// A write to a server that has stopped reading does not end with ctx, only with the session.
	done := make(chan outcome, 1)
	go func() {
		result, err := s.call(ctx, tool, arguments)
		done <- outcome{result, err}
	}()
	select {
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	case o := <-done:
		return o.result, o.err
	}
}

func (s *Session) call(ctx context.Context, tool Definition, arguments json.RawMessage) (Result, error) {
	if tool.Offers != "" {
		return s.offer(ctx, tool.Offers, arguments)
	}
	answer, err := s.session.CallTool(ctx, &sdk.CallToolParams{Name: tool.Name, Arguments: arguments})
	if err != nil {
		return Result{}, err
	}
	return resultOf(answer), nil
}

func resultOf(answer *sdk.CallToolResult) Result {
	result := Result{Failed: answer.IsError}
	var parts []string
	for _, content := range answer.Content {
		parts = append(parts, result.take(content))
	}
	if data := answer.StructuredContent; data != nil && !slices.ContainsFunc(parts, func(text string) bool { return repeats(text, data) }) {
		structured, _ := json.Marshal(data) // It was decoded from JSON.
		parts = append(parts, string(structured))
	}
	result.Text = strings.Join(parts, "\n")
	return result
}

// repeats reports whether a result's text says all that its structured content does. Servers send
// that content as JSON, or wrap the text in an object with one key.
func repeats(text string, structured any) bool {
	var said any = text
	_ = json.Unmarshal([]byte(text), &said) // Otherwise it stays text.
	if wrapper, _ := structured.(map[string]any); len(wrapper) == 1 {
		for _, value := range wrapper {
			if value == text || reflect.DeepEqual(value, said) {
				return true
			}
		}
	}
	return reflect.DeepEqual(structured, said)
}

// take returns the text for one part of a result, and keeps the part if it is a picture.
func (r *Result) take(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return r.attach(c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return r.attach(c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return fmt.Sprintf("[resource %s: %s]", c.Name, c.URI)
	case *sdk.EmbeddedResource:
		if c.Resource != nil && c.Resource.Blob != nil {
			return r.attach(c.Resource.MIMEType, c.Resource.Blob)
		} else if c.Resource != nil {
			return c.Resource.Text
		}
	}
	return "[content that cannot be shown]"
}

// These bound the pictures of one result, which are stored with the conversation.
const maxPictures, maxPictureBytes = 8, 12 << 20

// attach goes by what the data is, since a wrong label would have the model's service reject it.
func (r *Result) attach(label string, data []byte) string {
	size := len(data)
	for _, image := range r.Images {
		size += len(image.Data)
	}
	switch image, isImage := llm.ImageOf(data); {
	case !isImage:
		return fmt.Sprintf("[%d bytes of %s, which cannot be shown]", len(data), label)
	case len(r.Images) == maxPictures || size > maxPictureBytes:
		return fmt.Sprintf("[a picture was left out: a result may have %d, of %d MiB together]", maxPictures, maxPictureBytes>>20)
	default:
		r.Images = append(r.Images, image)
		return fmt.Sprintf("[picture %d, %s]", len(r.Images), image.MediaType)
	}
}
