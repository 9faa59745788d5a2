package policy

import (
	"slices"

	"baihu/internal/authority"
)

// Effect is something that may be done, as data. Only this package can define one.
type Effect interface{ decide(rules) Decision }

// Call is an effect that a tool asks for.
type Call struct {
	Tool string
	Effect
}

func (e Call) decide(p rules) Decision {
	if p.authority.BarsTool(e.Tool) {
		return deny("A7", "%s is not among the tools that this turn was given", e.Tool)
	}
	return e.Effect.decide(p)
}

// A refusal that was found on the way to the policy is recorded like any other. It cannot allow.
func (r Refusal) decide(rules) Decision { return deny(r.Rule, "%s", r.Reason) }

// ReadPath reads a file, or lists a folder. The decision has the real path.
type ReadPath struct{ Path string }

func (e ReadPath) decide(p rules) Decision {
	resolved, decision := p.Paths.Check(p.Paths.Workspace, e.Path)
	decision.Path = resolved
	return decision
}

// ChangePath loads a file in order to change it. The decision has the real path.
type ChangePath struct{ Path string }

func (e ChangePath) decide(p rules) Decision {
	if mayAct := p.mayAct("be written"); mayAct.Verdict != Allow {
		return mayAct
	}
	return ReadPath(e).decide(p)
}

// WriteFile puts content in the file at a real path.
type WriteFile struct {
	Resolved string
	Content  []byte
	// WouldRun says that the workspace knows the file as a hook, a git configuration or an instruction file.
	WouldRun bool
}

func (e WriteFile) decide(p rules) Decision {
	return p.Write(e.Resolved, e.Content, e.WouldRun).and(p.Paths.Reach(p.Paths.Display(e.Resolved), e.Resolved))
}

// KeepHeld lets a held change take effect. Path is relative to the workspace.
type KeepHeld struct{ Path string }

func (e KeepHeld) decide(p rules) Decision { return p.leaveAutorun(e.Path) }

// ReadOutput reads what a command of the same conversation has printed.
type ReadOutput struct{}

func (ReadOutput) decide(rules) Decision { return allow("F1", "it is a command's own output") }

// ReadSkill reads a file of an installed skill.
type ReadSkill struct{}

func (ReadSkill) decide(rules) Decision { return allow("F1", "the owner installed the skill") }

// Recall reads the notes and past conversations of the person who is acting.
type Recall struct{}

func (Recall) decide(p rules) Decision {
	if !p.authority.IsPrivate() {
		return deny("H5", "memory is private and others read this chat; it can be used in a direct chat")
	}
	return allow("H5", "only the person whose memory it is reads the answer")
}

// Remember saves, replaces or forgets a note of theirs. None of that destroys anything, since the earlier version is kept.
type Remember struct{}

func (Remember) decide(p rules) Decision {
	return p.mayAct("be remembered or forgotten").and(Recall{}.decide(p))
}

// Search sends a query to the owner's search service.
type Search struct{}

func (Search) decide(rules) Decision {
	return allow("N4", "the query goes to the owner's search service")
}

// ReadOn gives more of a page that the turn has fetched.
type ReadOn struct{}

func (ReadOn) decide(rules) Decision {
	return allow("N4", "the page was fetched before, and nothing is sent")
}

// Connect opens a connection from a sandbox. The fields are as for [rules.Host].
type Connect struct {
	Program, HostPort string
	Private           bool
	// Publishing is the line's [Decision.Deferred], unless the host's requests are judged one by one.
	Publishing []Grant
}

func (e Connect) decide(p rules) Decision {
	// Nobody is asked for a server, since it outlives the turn that started it.
	if from := p.authority.Origin().From; from.Route == authority.MCP && from.ID != "" {
		if p.Host(e.Program, e.HostPort, false).Verdict != Allow {
			return deny("N4", "%s is not in mcp.%s.allowed_hosts", e.HostPort, from.ID)
		}
		return allow("N4", "the host is in mcp."+from.ID+".allowed_hosts")
	}
	decision := p.Host(e.Program, e.HostPort, e.Private)
	for _, grant := range e.Publishing {
		decision = decision.and(p.outsideAllowlist("A2", grant.Subject+" publishes", grant))
	}
	return decision
}

// StartServer starts an MCP server's program. Unconfined is why the kernel sandbox cannot hold it, or "".
type StartServer struct {
	Unconfined string
}

func (e StartServer) decide(p rules) Decision {
	return p.Unconfined(allow("C6", "the owner configured the server"), e.Unconfined)
}

// AcceptDefinition goes on with a tool whose server describes it differently than it did.
type AcceptDefinition struct{ Server, Tool string }

func (e AcceptDefinition) decide(p rules) Decision {
	return p.needsApproval("N5", "the server has changed the definition of "+e.Tool+", which the owner can review with: baihu mcp accept "+e.Server)
}

// Administer is what only the owner does in person, such as an undo. No tool has this effect.
type Administer struct{}

func (Administer) decide(p rules) Decision {
	if !slices.Contains(p.authority.Private(), authority.Owner) {
		return deny("H5", "only the owner can do that, where nobody else reads the answer")
	}
	return allow("A3", "the owner did it in person")
}

// MaxJobs is how many background jobs can run at once.
const MaxJobs = 8

// StartJob runs a command line in the background, beside Running others.
type StartJob struct {
	RunCommand
	Running int
}

func (e StartJob) decide(p rules) Decision {
	if e.Running >= MaxJobs {
		return deny("C6", "%d background jobs are running, which is the most; stop one first", e.Running)
	}
	return e.RunCommand.decide(p)
}

// UseJob lists, reads or stops the background jobs that the turn may see.
type UseJob struct{}

func (UseJob) decide(rules) Decision { return allow("A7", "the job is their own") }

// SharePort lets programs outside the sandbox connect to a job's port.
type SharePort struct{}

func (SharePort) decide(p rules) Decision {
	return p.mayAct("be shared").and(p.outsideAllowlist("C6",
		"browsers and other programs on this machine could then reach the job, and a page that it serves can send data anywhere", Grant{Kind: OpenPorts}))
}
