// Package skill is the tool that reads an installed skill.
package skill

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/skill"
	"baihu/internal/tool"
)

// Tools has none until a skill is installed.
func Tools(offer tool.Offer) []tool.Tool {
	if !offer.HasSkills {
		return nil
	}
	read := tool.Define[call]("skill_read", "Read a skill's instructions, or another of its files.")
	read.Lasts = true
	return []tool.Tool{read}
}

type call struct {
	Name   string `json:"name"`
	Path   string `json:"path,omitempty"`
	Offset uint32 `json:"offset,omitempty" jsonschema:"First line, from 1"`
	Column uint32 `json:"column,omitempty"`
}

func (c *call) Summary() string { return strings.TrimSpace(c.Name + " " + c.Path) }

func (c *call) Plan(env tool.Env) effect.Plan {
	const maxListed = 60
	path := cmp.Or(strings.TrimPrefix(c.Path, skill.Prefix+c.Name+"/"), skill.Manifest)
	return effect.NewPlan(effect.ReadSkill{Name: c.Name, Path: path}, func(ctx context.Context, file effect.SkillFile) (tool.Result, error) {
		text, err := tool.ReadPage(ctx, env, file, int(c.Offset), 0, max(int(c.Column), 0))
		if files := file.Files; err == nil && path == skill.Manifest && c.Offset <= 1 && len(files) > 1 {
			text = tool.EndLine(text) + fmt.Sprintf("[The skill has %d files, read-only: %s. In a command, write one as %s%s/PATH, after its interpreter.]",
				len(files), strings.Join(files[:min(len(files), maxListed)], ", "), skill.Prefix, c.Name)
		}
		if err == nil && file.Lacks != "" && path == skill.Manifest {
			text = tool.EndLine(text) + "[The skill is incomplete: " + file.Lacks + "]"
		}
		return tool.Result{Text: text}, err
	})
}
