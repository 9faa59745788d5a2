package config

import (
	"errors"
	"fmt"

	"baihu/internal/hint"
	"baihu/internal/secret"
)

// Extensions holds the settings of the web tools and MCP.
type Extensions struct {
	Search Search
	// Secrets are the [web.secrets.NAME] sections, and Servers the [mcp.NAME] ones.
	Secrets map[string]*WebSecret
	Servers map[string]*MCPServer
}

// Search is the [web.search] section.
type Search struct {
	// Provider is brave, tavily, searxng or "".
	Provider string
	APIKey   secret.Value
	APIURL   string
}

// WebSecret is a credential that http_request can use by name.
type WebSecret struct {
	Token  secret.Value
	Hosts  []string
	Header string
}

// MCPServer is a program to start or a URL to call.
type MCPServer struct {
	Command               []string
	Env                   map[string]*secret.Value
	ReadPaths, WritePaths []string
	AllowedHosts          []string

	URL     string
	Token   secret.Value
	Headers map[string]*secret.Value

	TimeoutSeconds int
	Tools          map[string]*MCPTool
}

// MCPTool is what the owner says about a server's tool.
type MCPTool struct {
	// Effect is read, write, spend or delete.
	Effect    string
	Sensitive bool
	// Destinations is nil if the key is absent.
	Destinations []string
}

// Tool returns the settings of a tool, which are the strictest if the owner gave none.
func (s *MCPServer) Tool(name string) MCPTool {
	if tool := s.Tools[name]; tool != nil {
		return *tool
	}
	return MCPTool{Effect: "write"}
}

// member returns the entry of a section whose names the owner chooses, adding initial if it is new.
func member[T any](section *map[string]*T, name string, initial T) *T {
	if name == "*" { // Only the keys are being listed.
		return &initial
	}
	if *section == nil {
		*section = map[string]*T{}
	}
	if (*section)[name] == nil {
		(*section)[name] = &initial
	}
	return (*section)[name]
}

func (e *Extensions) schema() []field {
	return []field{
		{name: "mcp", entry: func(name string) field { return member(&e.Servers, name, MCPServer{TimeoutSeconds: 60}).schema() }},
		{name: "web", fields: []field{
			{name: "search", fields: []field{
				{name: "provider", into: &e.Search.Provider, check: oneOf("brave", "tavily", "searxng")},
				{name: "api_key", into: &e.Search.APIKey},
				{name: "api_url", into: &e.Search.APIURL, check: webURL},
			}},
			{name: "secrets", entry: func(name string) field {
				s := member(&e.Secrets, name, WebSecret{Header: "Authorization"})
				return field{fields: []field{
					{name: "token", into: &s.Token},
					{name: "hosts", into: &s.Hosts, check: hostPattern},
					{name: "header", into: &s.Header, check: headerName},
				}}
			}},
		}},
	}
}

func (s *MCPServer) schema() field {
	values := func(section *map[string]*secret.Value) func(string) field {
		return func(name string) field {
			return field{name: name, into: member(section, name, secret.Value{}), id: true}
		}
	}
	return field{fields: []field{
		{name: "command", into: &s.Command, id: true},
		{name: "env", entry: values(&s.Env)},
		{name: "read_paths", into: &s.ReadPaths, check: notEmpty},
		{name: "write_paths", into: &s.WritePaths, check: notEmpty},
		{name: "allowed_hosts", into: &s.AllowedHosts, check: hostPattern},
		{name: "url", into: &s.URL, check: webURL},
		{name: "token", into: &s.Token},
		{name: "headers", entry: values(&s.Headers)},
		count("timeout_seconds", &s.TimeoutSeconds, 1),
		{name: "tools", entry: func(name string) field {
			t := member(&s.Tools, name, MCPTool{Effect: "write"})
			return field{fields: []field{
				{name: "effect", into: &t.Effect, check: oneOf("read", "write", "spend", "delete")},
				{name: "sensitive", into: &t.Sensitive},
				{name: "destinations", into: &t.Destinations, check: notEmpty},
			}}
		}},
	}}
}

func headerName(text string) (string, error) {
	if !isWord(text) {
		return "", errors.New(`must be the name of a header, such as "X-Api-Key"`)
	}
	return text, nil
}

// CheckServerName accepts the names that can be a part of a tool's name and a folder's.
func CheckServerName(name string) error {
	const longest = 32
	if !isWord(name) || len(name) > longest {
		return fmt.Errorf("the server's name %.40q must be at most %d letters, digits, - and _", name, longest)
	}
	return nil
}

// SetServerList gives a list of an MCP server exactly these entries.
func SetServerList(server, key string, entries []string) Change {
	return Change{func(d *document) (*document, error) { return d.setList([]string{"mcp", server, key}, entries) }}
}

// RemoveServer takes out an MCP server's section, with those below it.
func RemoveServer(name string) Change {
	return Change{func(d *document) (*document, error) {
		if d.root.get("mcp", name) == nil {
			return nil, hint.With(fmt.Errorf("there is no MCP server %q", name), "baihu mcp list shows their names")
		}
		return d.removeSection("mcp", name)
	}}
}

// removeSection takes out every value and header at or below path, however the file spells them.
func (d *document) removeSection(path ...string) (_ *document, err error) {
	for err == nil && d.root.get(path...) != nil {
		n := d.root.get(path...)
		for n.holder == nil && len(n.children) > 0 {
			n = n.children[0]
		}
		if n.holder != nil {
			d, err = d.remove(n)
		} else {
			d, err = d.apply(splice{d.lineStart(n.at), d.nextLine(n.end), ""})
		}
	}
	return d, err
}
