// Package app wires the parts together from a configuration, for every front end.
package app

import (
	"cmp"
	"os"
	"slices"

	"baihu/internal/audit"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/llm/provider"
	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/schedule"
	"baihu/internal/secret"
	"baihu/internal/skill"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// NewGate builds the gate of a configuration. The caller closes it.
func NewGate(cfg *config.Config, db *store.Store) (*gate.Gate, error) {
	dialer, err := egress.New(cfg.Network)
	if err != nil {
		return nil, err
	}
	ownerHome, _ := os.UserHomeDir()
	space, err := workspace.Open(policy.Layout{
		Workspace: cfg.WorkspaceDir, OwnerHome: cmp.Or(ownerHome, cfg.Home), BaihuHome: cfg.Home,
		Forbidden: cfg.Autonomy.ForbiddenPaths, WorkspaceOnly: cfg.Autonomy.WorkspaceOnly,
	})
	if err != nil {
		return nil, err
	}
	g := &gate.Gate{
		Config: cfg, Store: db, Workspace: space, Dialer: dialer, Redactor: NewRedactor(cfg),
		Sandbox: sandbox.New(SandboxOptions(cfg, space)), Audit: audit.New(db, cfg.Home), Changes: newKeeper(cfg, db, space),
	}
	g.Skills, g.ServerSandbox = skill.Open(space.Paths.BaihuHome), SandboxOptions(cfg, space)
	g.Memory = memory.Memory{Store: db, Embedder: newEmbedder(g)}
	g.Schedules = schedule.Book{Store: db, Home: cfg.Home}
	g.Owners = func() []store.DirectChat { return owners(g) }
	g.Zone, err = schedule.Zone(cfg.TimeZone)
	return g, err
}

// SandboxOptions describe the sandbox of a configuration.
func SandboxOptions(cfg *config.Config, space *workspace.Workspace) sandbox.Options {
	skills := skill.Open(space.Paths.BaihuHome)
	return sandbox.Options{
		Paths: space.Paths, StateDir: space.StateDir, Getenv: os.Getenv,
		Tier: sandbox.Tier(cfg.Sandbox.Tier), ReadPaths: cfg.Sandbox.ReadPaths, LocalServices: cfg.Network.AllowPrivate,
		SkillsDir: skills.Dir(), Argument: skills.Expand,
		Limits: sandbox.Limits{MemoryMB: cfg.Sandbox.MaxMemoryMB, Processes: cfg.Sandbox.MaxProcesses},
	}
}

// NewRedactor knows every credential of the configuration and the environment.
func NewRedactor(cfg *config.Config) *secret.Redactor {
	return secret.NewRedactor(slices.Concat(cfg.Secrets(), provider.EnvironmentKeys(os.Getenv))...)
}
