// Package mcp speaks the Model Context Protocol, as a client and as a server. It decides nothing, and
// is handed its processes and connections by the gate.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"baihu/internal/llm"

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
}

// Equal reports whether a model would be told the same of both.
func (d Definition) Equal(other Definition) bool {
	return d.Name == other.Name && d.Description == other.Description && string(d.Schema) == string(other.Schema)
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
}

// Session is a connection to a server. It is safe for concurrent use.
type Session struct{ session *sdk.ClientSession }

// ConnectPipes starts a session with a process.
func ConnectPipes(ctx context.Context, from io.ReadCloser, to io.WriteCloser) (*Session, error) {
	return connect(ctx, &sdk.IOTransport{Reader: &messagesOnly{ReadCloser: from}, Writer: to, MaxLineLength: maxMessageBytes}, settledVersion)
}

// ConnectHTTP starts a session over streamable HTTP. Every request gets header.
func ConnectHTTP(ctx context.Context, client *http.Client, endpoint string, header http.Header) (*Session, error) {
	signed := &http.Client{
		Transport: signing{client.Transport, header}, //nolint:forbidigo // It wraps the checked one.
		// The transport would sign a request to anywhere.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Scheme != via[0].URL.Scheme || next.URL.Host != via[0].URL.Host {
				return fmt.Errorf("it redirects to %s://%s; if it has moved there, change its url", next.URL.Scheme, next.URL.Host)
			}
			return client.CheckRedirect(next, via)
		},
	}
	transport := &sdk.StreamableClientTransport{Endpoint: endpoint, HTTPClient: signed, DisableStandaloneSSE: true, MaxEventSize: maxMessageBytes}
	session, err := connect(ctx, transport, settledVersion)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && (refusal.Code == sdk.CodeUnsupportedProtocolVersion || refusal.Code == jsonrpc.CodeMethodNotFound) {
		return connect(ctx, transport, newestVersion)
	}
	return session, err
}

type signing struct {
	http.RoundTripper
	header http.Header
}

func (s signing) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, values := range s.header {
		request.Header[name] = values
	}
	response, err := s.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 2*maxMessageBytes)
	}
	return response, err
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
	if offered := s.session.InitializeResult().Capabilities; offered != nil && offered.Tools == nil && (offered.Resources != nil || offered.Prompts != nil) {
		return nil, nil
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
		tools = append(tools, Definition{tool.Name, tool.Description, schema, hints})
	}
	slices.SortStableFunc(tools, func(a, b Definition) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tools, func(a, b Definition) bool { return a.Name == b.Name }), nil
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
func (s *Session) Call(ctx context.Context, tool string, arguments json.RawMessage) (Result, error) {
	type outcome struct {
		answer *sdk.CallToolResult
		err    error
	}
	// A write to a server that has stopped reading does not end with ctx, only with the session.
	done := make(chan outcome, 1)
	go func() {
		answer, err := s.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
		done <- outcome{answer, err}
	}()
	select {
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	case o := <-done:
		if o.err != nil {
			return Result{}, o.err
		}
		return resultOf(o.answer), nil
	}
}

func resultOf(answer *sdk.CallToolResult) Result {
	result := Result{Failed: answer.IsError}
	var parts []string
	for _, content := range answer.Content {
		parts = append(parts, result.take(content))
	}
	if len(parts) == 0 && answer.StructuredContent != nil {
		structured, _ := json.Marshal(answer.StructuredContent) // It was decoded from JSON.
		parts = []string{string(structured)}
	}
	result.Text = strings.Join(parts, "\n")
	return result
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
