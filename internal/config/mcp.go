package config

import (
	"fmt"

	"baihu/internal/hint"
	"baihu/internal/secret"
)

// MCPServer is a program to start or a URL to call.
type MCPServer struct {
	Command               []string
	Env                   map[string]*secret.Value
	ReadPaths, WritePaths []string
	AllowedHosts          []string

	URL     string
	Token   secret.Value
	Headers map[string]*secret.Value
	// LoginKey encrypts the tokens of a sign-in.
	LoginKey secret.Value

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

// TOML is the label as an inline table.
func (t MCPTool) TOML() string {
	text := fmt.Sprintf("{ effect = %q", t.Effect)
	if t.Sensitive {
		text += ", sensitive = true"
	}
	if t.Destinations != nil {
		text += ", destinations = " + quoteList(t.Destinations)
	}
	return text + " }"
}

// SetToolLabel labels a tool that has no label yet.
func SetToolLabel(server, tool string, label MCPTool) Change {
	return Change{apply: func(d *document, _ field) (*document, error) {
		return d.set([]string{"mcp", server, "tools", tool}, label.TOML())
	}}
}

// Tool returns the settings of a tool, which are the strictest if the owner gave none.
func (s *MCPServer) Tool(name string) MCPTool {
	if tool := s.Tools[name]; tool != nil {
		return *tool
	}
	return MCPTool{Effect: "write"}
}

func mcpSchema(servers *map[string]*MCPServer) field {
	return field{name: "mcp", entry: members(servers, MCPServer{TimeoutSeconds: 60}, (*MCPServer).schema)}
}

func (s *MCPServer) schema() field {
	return field{fields: []field{
		{name: "command", into: &s.Command, id: true},
		{name: "env", entry: namedValues(&s.Env)},
		{name: "read_paths", into: &s.ReadPaths, check: notEmpty},
		{name: "write_paths", into: &s.WritePaths, check: notEmpty},
		{name: "allowed_hosts", into: &s.AllowedHosts, check: hostPattern},
		{name: "url", into: &s.URL, check: webURL},
		{name: "token", into: &s.Token},
		{name: "login_key", into: &s.LoginKey},
		{name: "headers", entry: namedValues(&s.Headers)},
		count("timeout_seconds", &s.TimeoutSeconds, 1),
		{name: "tools", entry: members(&s.Tools, MCPTool{Effect: "write"}, func(t *MCPTool) field {
			return field{fields: []field{
				{name: "effect", into: &t.Effect, check: oneOf("read", "write", "spend", "delete")},
				{name: "sensitive", into: &t.Sensitive},
				{name: "destinations", into: &t.Destinations, check: notEmpty},
			}}
		})},
	}}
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
	return Change{apply: func(d *document, _ field) (*document, error) { return d.setList([]string{"mcp", server, key}, entries) }}
}

// RemoveServer takes out an MCP server's section, with those below it.
func RemoveServer(name string) Change {
	return Change{apply: func(d *document, _ field) (*document, error) {
		if d.root.get("mcp", name) == nil {
			return nil, hint.With(fmt.Errorf("there is no MCP server %q", name), "baihu mcp list shows their names")
		}
		return d.removeSection("mcp", name)
	}}
}
