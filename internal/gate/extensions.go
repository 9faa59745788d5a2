package gate

import (
	"context"
	"io"
	"sync"

	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/skill"
)

// Extensions holds the skills and MCP servers.
type Extensions struct {
	Skills *skill.Library
	// ServerSandbox is what each MCP server's own sandbox starts from.
	ServerSandbox sandbox.Options

	serversMu sync.Mutex
	servers   map[string]*server
	// pins holds a [decodedPins] for each server's name.
	pins sync.Map
}

func (e *Extensions) closeExtensions() {
	e.serversMu.Lock()
	defer e.serversMu.Unlock()
	var closing sync.WaitGroup
	for _, s := range e.servers {
		closing.Go(s.close)
	}
	closing.Wait()
}

// OpenSkill opens a file of an installed skill, and lists the skill's files. The caller redacts what it reads.
func (t *Turn) OpenSkill(ctx context.Context, name, path string) (_ io.ReadCloser, files []string, _ error) {
	decision := policy.Decision{Verdict: policy.Allow, Rule: "F1", Reason: "the owner installed the skill"}
	if err := t.admit(ctx, Action{Tool: "skill_read", Target: name + "/" + path}, decision); err != nil {
		return nil, nil, err
	}
	file, files, err := t.Skills.OpenFile(name, path)
	return file, files, withAdvice(err)
}
