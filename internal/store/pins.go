package store

// Pins returns an MCP server's pinned definitions as JSON. Both results are "" if there are none.
func (s *Store) Pins(server string) (origin, tools string, err error) {
	_, err = s.get(columns{&origin, &tools}, "SELECT origin, tools FROM pins WHERE server = ?", server)
	return origin, tools, err
}

// SetPins replaces an MCP server's pinned definitions, which are JSON.
func (s *Store) SetPins(server, origin string, tools []byte) error {
	return s.exec("INSERT OR REPLACE INTO pins VALUES (?, ?, ?)", server, origin, string(tools))
}

// RemovePins forgets an MCP server.
func (s *Store) RemovePins(server string) error {
	return s.exec("DELETE FROM pins WHERE server = ?", server)
}
