// Package policy decides what the agent may do. An action goes in, and allow, ask or deny comes out
// with a reason. It changes nothing, and knows the machine only through the facts that it is handed.
package policy

import "io/fs"

// Level is how much the agent may do on its own. Any other value than these acts as ReadOnly.
type Level string

// The autonomy levels.
const (
	ReadOnly   Level = "readonly"
	Supervised Level = "supervised"
	Full       Level = "full"
)

// Acts reports whether the level permits any change at all.
func (l Level) Acts() bool { return l == Supervised || l == Full }

// Files answers the policy's questions about the file system. Paths are absolute.
type Files interface {
	// Resolve follows every symlink in path. The part that does not exist is kept as written.
	// It returns "" if the links go round in a circle.
	Resolve(path string) string
	Exists(path string) bool
	ReadDir(path string) ([]fs.DirEntry, error)
}

// Policy is the owner's rules.
type Policy struct {
	Level           Level
	Paths           Paths
	AllowedCommands []string
	AllowedHosts    []string
	// SearchPath is what $PATH expands to.
	SearchPath string
	// Granted reports whether the owner has approved something already. It may be nil.
	Granted func(Grant) bool
}

func (p Policy) mayAct(what string) Decision {
	if p.Level.Acts() {
		return allow("A1", "the level permits it")
	}
	return deny("A1", "the autonomy level is readonly, so nothing may %s; files can still be read, listed and searched", what)
}

// outsideAllowlist decides about something that the owner has not listed. Supervised asks about it
// and full refuses it, unless the owner granted it before.
func (p Policy) outsideAllowlist(rule, reason string, grant Grant) Decision {
	if p.Granted != nil && p.Granted(grant) {
		return allow("A4", "granted: "+grant.String())
	}
	decision := p.needsApproval(rule, reason)
	if decision.Verdict == Ask {
		decision.Needs, decision.OnceOnly = []Grant{grant}, false
	}
	return decision
}

func (p Policy) needsApproval(rule, reason string) Decision {
	if p.Level != Supervised {
		return deny(rule, "%s; at the %s level baihu never asks, and at supervised the owner could approve it", reason, p.Level)
	}
	return Decision{Verdict: Ask, Rule: rule, Reason: reason, OnceOnly: true}
}

// MayWrite decides whether the level permits writing files at all.
func (p Policy) MayWrite() Decision { return p.mayAct("be written") }

// Write decides about putting content in the file at resolved, a path that [Paths.Check] has allowed.
// ownersToolsRunIt says that the workspace knows the file as a hook or a git configuration.
func (p Policy) Write(resolved string, content []byte, ownersToolsRunIt bool) Decision {
	name := p.Paths.Display(resolved)
	if ownersToolsRunIt || runsUnasked(name, content) || IsInstructionFile(name) || p.Paths.isHomeSetting(resolved) {
		return p.MayWrite().and(p.LeaveAutorun(name))
	}
	return p.MayWrite()
}

// LeaveAutorun decides about leaving a file that the owner's own tools would run unasked.
func (p Policy) LeaveAutorun(name string) Decision {
	if IsInstructionFile(name) {
		return p.needsApproval("C7", name+" is read as the owner's instructions in every later conversation")
	}
	return p.needsApproval("C7", "the owner's own tools would run what is in "+name+" unasked, outside the sandbox")
}
