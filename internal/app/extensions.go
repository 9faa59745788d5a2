package app

import (
	"baihu/internal/gate"
	"baihu/internal/skill"
)

func addExtensions(g *gate.Gate) {
	g.Skills, g.ServerSandbox = skill.Open(g.Workspace.Paths.BaihuHome), SandboxOptions(g.Config, g.Workspace)
}
