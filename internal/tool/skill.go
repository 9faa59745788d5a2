package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"baihu/internal/gate"
	"baihu/internal/skill"
)

func skillTools(turn *gate.Turn) []Tool {
	if installed, _ := turn.Skills.List(); len(installed) == 0 { // The prompt reports an error.
		return nil
	}
	return []Tool{define[skillCall]("skill_read", "Read a skill's instructions, or another of its files.",
		`"name":{"type":"string"},"path":{"type":"string"},"offset":{"type":"integer","description":"First line, from 1"},"column":{"type":"integer"}`, "name")}
}

type skillCall struct {
	observing
	Name   string `json:"name"`
	Path   string `json:"path"`
	Offset uint32 `json:"offset"`
	Column uint32 `json:"column"`
}

func (c *skillCall) Summary() string { return strings.TrimSpace(c.Name + " " + c.Path) }

func (c *skillCall) Run(ctx context.Context, env Env) (Result, error) {
	const maxListed = 60
	path := cmp.Or(strings.TrimPrefix(c.Path, skill.Prefix+c.Name+"/"), skill.Manifest)
	file, files, err := env.OpenSkill(ctx, c.Name, path)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	p := &page{first: max(int(c.Offset), 1), skip: max(int(c.Column), 0), maxBytes: env.MaxBytes, line: 1}
	if err := copyText(ctx, env, p, file); err != nil && !errors.Is(err, errEnough) {
		return Result{}, err
	}
	text, err := p.finish(max(int(c.Column), 0))
	if err == nil && path == skill.Manifest && c.Offset <= 1 && len(files) > 1 {
		text = endLine(text) + fmt.Sprintf("[The skill has %d files, read-only: %s. In a command, write one as %s%s/PATH, after its interpreter.]",
			len(files), strings.Join(files[:min(len(files), maxListed)], ", "), skill.Prefix, c.Name)
	}
	return Result{Text: text}, err
}
