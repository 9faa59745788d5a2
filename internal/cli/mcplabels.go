package cli

import (
	"context"
	"fmt"

	"baihu/internal/config"
	"baihu/internal/mcp"
	"baihu/internal/safetext"
	"baihu/internal/terminal"
)

// proposeLabels shows a label for each tool that has none, and writes them all after one yes.
func (s *session) proposeLabels(ctx context.Context, name string, tools []mcp.Definition, yes bool) error {
	cfg, err := s.loadConfig()
	if err != nil {
		return err
	}
	s.out.Line("Added %s with %d tools.", name, len(tools))
	var changes []config.Change
	for _, tool := range tools {
		if cfg.MCP[name].Tools[tool.Name] != nil || tool.Offers != "" { // A label would outlast baihu's tool, and pass to one of the server's.
			continue
		}
		if changes == nil {
			s.out.Line("These labels are guessed from the server's own names, schemas and hints. A read runs unasked, and so does a write\n"+
				"whose destinations you typed or that has none.\n\n[mcp.%s.tools]", name)
		}
		label := tool.Propose()
		s.out.Line("%s", safetext.Escape(fmt.Sprintf("%q = %s", tool.Name, label.TOML())))
		changes = append(changes, config.SetToolLabel(name, tool.Name, label))
	}
	if changes == nil {
		return nil
	}
	if !yes && s.input.Interactive() {
		choice, err := s.input.Choose(ctx, "Write these labels to config.toml?", []string{name}, terminal.Once)
		if yes = choice == terminal.Once; err != nil {
			return err
		}
	}
	if !yes {
		s.out.Line("\nNo label was written, so each of these needs approval. Copy those that are right into config.toml.")
		return nil
	}
	if err := s.editConfig(changes...); err != nil {
		return err
	}
	s.out.Line("\nThe labels are in config.toml, where you can change them.")
	return nil
}
