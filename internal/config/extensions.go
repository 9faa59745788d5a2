package config

// Extensions holds the settings of the web tools, skills and MCP.
type Extensions struct{}

func (*Extensions) schema() []field { return []field{{name: "mcp", unbound: true, entry: mcpServer}} }

func mcpServer(string) field {
	return field{fields: []field{
		{name: "command", into: new([]string)},
		{name: "url", into: new(string), check: webURL},
		{name: "tools", entry: mcpTool},
	}}
}

func mcpTool(string) field {
	return field{fields: []field{
		{name: "effect", into: new("write"), check: oneOf("read", "write", "spend", "delete")},
		{name: "sensitive", into: new(bool)},
		{name: "destinations", into: new([]string), check: notEmpty},
	}}
}
