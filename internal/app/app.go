// Package app wires the parts together from a configuration, for every front end.
package app

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"baihu/internal/agent"
	"baihu/internal/audit"
	"baihu/internal/authority"
	"baihu/internal/budget"
	"baihu/internal/config"
	"baihu/internal/effect"
	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/job"
	"baihu/internal/keyring"
	"baihu/internal/lease"
	"baihu/internal/llm/provider"
	"baihu/internal/mcp"
	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/schedule"
	"baihu/internal/secret"
	"baihu/internal/skill"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// App is all that one configuration gives.
type App struct {
	*effect.Machine
	Budget  budget.Daily
	sandbox *lease.Lease[*sandbox.Sandbox]
	// otherModels holds an [agent.Model] by its name.
	otherModels sync.Map
}

const sandboxLeases = "sandbox"

// New starts nothing. What outlives a turn goes into leases, which may outlive the app too. The caller closes it.
func New(cfg *config.Config, db *store.Store, leases *lease.Pool) (*App, error) {
	dialer, err := egress.New(cfg.Network)
	if err != nil {
		return nil, err
	}
	space, err := workspace.Open(Layout(cfg))
	if err != nil {
		return nil, err
	}
	m := &effect.Machine{
		Config: cfg, Store: db, Workspace: space, Dialer: dialer, Redactor: NewRedactor(cfg), Keys: keyring.New(cfg.Web.Secrets),
		Skills: skill.Open(space.Paths.BaihuHome), Schedules: schedule.Book{Store: db},
		People: newDirectory(cfg, db), Leases: leases, Board: job.Board{Store: db},
		Confinement: SandboxOptions(cfg, space),
	}
	a := &App{Machine: m, Budget: budget.Daily{Store: db, Cents: cfg.Autonomy.MaxCostPerDayCents, Tokens: cfg.Autonomy.MaxTokensPerDay}}
	m.JobTerms = sync.OnceValue(func() lease.Terms { return lease.TermsOf(a.surroundings(), m.Keys.Fingerprint()) })
	m.Gate = gate.New(db, audit.New(db, cfg.Home), m.Redactor, space.Paths)
	m.Memory = memory.Memory{Store: db, Embedder: newEmbedder(a)}
	m.Servers = &mcp.Servers{
		Config: cfg, Store: db, Leases: leases, Gate: m.Gate, Dialer: dialer, Redactor: m.Redactor,
		Sandbox: SandboxOptions(cfg, space), Surroundings: m.JobTerms,
	}
	if m.Zone, err = schedule.Zone(cfg.TimeZone); err != nil {
		return nil, err
	}
	// It is shared with the apps before and after, so that commands go on reaching the ports of jobs.
	a.sandbox, err = lease.Take(context.Background(), leases, lease.Key{Name: sandboxLeases, Terms: m.JobTerms()}, time.Minute,
		func() (*sandbox.Sandbox, error) { return sandbox.New(SandboxOptions(cfg, space)), nil })
	if err != nil {
		return nil, err
	}
	m.Sandbox, m.Changes = a.sandbox.Thing, newKeeper(cfg, db, space, a.sandbox.Thing.OutsideRepository)
	space.Watcher.Allow(func() bool { return m.Sandbox.Status().Supervised })
	return a, nil
}

// Layout says where a configuration's folders are.
func Layout(cfg *config.Config) policy.Layout {
	ownerHome, _ := os.UserHomeDir()
	return policy.Layout{
		Workspace: cfg.WorkspaceDir, OwnerHome: cmp.Or(ownerHome, cfg.Home), BaihuHome: cfg.Home,
		Forbidden: cfg.Autonomy.ForbiddenPaths, WorkspaceOnly: cfg.Autonomy.WorkspaceOnly,
	}
}

// surroundings stand for all that a sandbox and its connections depend on.
func (a *App) surroundings() lease.Terms {
	c := a.Config
	return lease.TermsOf(a.Workspace.StateDir, a.Workspace.Paths.Layout, authority.Level(c.Autonomy.Level).Acts(),
		c.Sandbox.Tier, c.Sandbox.MaxMemoryMB, c.Sandbox.MaxProcesses, c.Sandbox.ReadPaths, c.Sandbox.SystemTrust, c.Network.AllowPrivate, c.Network.Proxy.Reveal())
}

// TakeOver puts the configuration in force for the leases. Those that it does not concern go on.
func (a *App) TakeOver() {
	terms := a.Servers.Terms()
	for _, name := range []string{sandboxLeases, effect.JobLeases, effect.DocumentLeases} {
		terms[name] = a.JobTerms()
	}
	for name := range a.Config.Mail {
		key := a.MailAccount(name).Key()
		terms[key.Name] = key.Terms
	}
	terms[effect.BrowserLeases] = a.BrowserTerms()
	a.EndJobsBeyond()
	a.Leases.SetTerms(terms)
}

// Close lets go of what the app keeps warm. Turns that are under way can finish.
func (a *App) Close() {
	a.Changes.Close()
	a.sandbox.Release(false)
	a.Dialer.Client().CloseIdleConnections()
}

// Answer runs a turn with the authority that its origin has now.
func (a *App) Answer(ctx context.Context, model agent.Model, in agent.Input) (agent.Answer, error) {
	if in.Model != "" {
		var err error
		if model, err = a.otherModel(ctx, in.Model); err != nil {
			return agent.Answer{}, err
		}
	}
	answering := agent.New(a.Machine, a.Tools(), a.Budget, model)
	if a.Config.Agent.HelperModel != "" {
		answering.Cheaper = func(ctx context.Context) (agent.Model, error) { return a.otherModel(ctx, a.Config.Agent.HelperModel) }
	}
	return answering.Answer(ctx, a.People.Authority(in.Origin), in)
}

// Turn starts one that has no model. approver and notify may be nil.
func (a *App) Turn(origin authority.Origin, approver gate.Approver, notify func(string)) *effect.Turn {
	return a.Begin(effect.Caller{Caller: gate.Caller{Authority: a.People.Authority(origin), Approver: approver}, Notify: notify, Unheard: notify == nil})
}

// AtTerminal is the origin of all that the owner does at the command line.
func AtTerminal() authority.Origin {
	return authority.Origin{From: authority.Sender{Route: authority.Terminal}}
}

// SandboxOptions describe the sandbox of a configuration.
func SandboxOptions(cfg *config.Config, space *workspace.Workspace) sandbox.Options {
	skills := skill.Open(space.Paths.BaihuHome)
	return sandbox.Options{
		Paths: space.Paths, StateDir: space.StateDir, Getenv: os.Getenv,
		Tier: sandbox.Tier(cfg.Sandbox.Tier), ReadPaths: cfg.Sandbox.ReadPaths, SystemTrust: cfg.Sandbox.SystemTrust, LocalServices: cfg.Network.AllowPrivate,
		SkillsDir: skills.Dir(), Argument: skills.Expand,
		Limits: sandbox.Limits{MemoryMB: cfg.Sandbox.MaxMemoryMB, Processes: cfg.Sandbox.MaxProcesses},
	}
}

// NewRedactor knows every credential of the configuration and the environment.
func NewRedactor(cfg *config.Config) *secret.Redactor {
	return secret.NewRedactor(slices.Concat(cfg.Secrets(), provider.EnvironmentKeys(os.Getenv))...)
}
