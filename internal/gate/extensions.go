package gate

// Extensions holds the skills and MCP servers.
type Extensions struct{}

func (*Extensions) closeExtensions() {}

// turnReach is what a turn has learned about where it may send data.
type turnReach struct{}
