// Package policy decides what the agent may do. An authority, an effect and facts go in, and allow, ask or
// deny comes out with a reason. It changes nothing, and knows the machine only through those facts.
package policy

import (
	"io/fs"

	"baihu/internal/authority"
)

// Level is how much the agent may do on its own.
type Level = authority.Level

// The autonomy levels.
const (
	ReadOnly   = authority.ReadOnly
	Supervised = authority.Supervised
	Full       = authority.Full
)

// Files answers the policy's questions about the file system. Paths are absolute.
type Files interface {
	// Resolve follows every symlink in path. The part that does not exist is kept as written.
	// It returns "" if the links go round in a circle.
	Resolve(path string) string
	Exists(path string) bool
	ReadDir(path string) ([]fs.DirEntry, error)
}

// Facts are what a decision rests on besides the authority. The functions only look things up.
type Facts struct {
	Paths Paths
	// Granted reports whether the owner has approved something already. It may be nil.
	Granted func(Grant) bool
	// GrantedForNow is the same for what the acting person has been granted in this conversation.
	GrantedForNow func(Grant) bool
	Conversation  Conversation
	// BriefApproved is set for a reader whose brief the owner has seen.
	BriefApproved bool
}

// Decide is where every allow comes from.
func Decide(a authority.Authority, effect Effect, facts Facts) Decision {
	if a.IsGuest() {
		return deny("H3", "a guest can only chat")
	}
	if a.IsReader() {
		return rulesFor(a, facts).forReader(effect, facts.BriefApproved)
	}
	return effect.decide(rulesFor(a, facts))
}

// rules are an authority and facts, as the parts of the policy use them.
type rules struct {
	authority       authority.Authority
	conversation    Conversation
	Level           Level
	Paths           Paths
	AllowedCommands []string
	AllowedHosts    []string
	// SearchPath is what $PATH expands to.
	SearchPath    string
	Installed     func(string) bool
	Granted       func(Grant) bool
	GrantedForNow func(Grant) bool
	// defersPublishing may be nil.
	defersPublishing func() bool
}

func rulesFor(a authority.Authority, facts Facts) rules {
	p := rules{
		authority: a, conversation: facts.Conversation, Level: a.Level(), Paths: facts.Paths.For(a), AllowedCommands: a.Programs(), AllowedHosts: a.Hosts(),
	}
	if a.UsesGrants() {
		p.Granted, p.GrantedForNow = facts.Granted, facts.GrantedForNow
	}
	return p
}

func (p rules) mayAct(what string) Decision {
	if p.Level.Acts() {
		return allow("A1", "the level permits it")
	}
	return deny("A1", "the autonomy level is readonly, so nothing may %s; files can still be read, listed and searched", what)
}

// outsideAllowlist decides about something that the owner has not listed. Supervised asks about it
// and full refuses it, unless the owner granted it before.
func (p rules) outsideAllowlist(rule, reason string, grant Grant) Decision {
	if p.Granted != nil && p.Granted(grant) {
		decision := allow("A4", "granted: "+grant.String()).by("grant: " + grant.String())
		decision.Outside = grant.Kind == Publish || grant.Kind == MakeChange
		return decision
	}
	decision := p.needsApproval(rule, reason)
	if decision.Verdict == Ask {
		decision.Needs, decision.OnceOnly = []Grant{grant}, false
	}
	return decision
}

func (p rules) hasForNow(grant Grant) bool { return p.GrantedForNow != nil && p.GrantedForNow(grant) }

// orForNow lets a grant for the conversation settle a question, and offers it otherwise.
func (p rules) orForNow(decision Decision, grant Grant) Decision {
	switch {
	case decision.Verdict != Ask:
	case p.hasForNow(grant):
		return allow("A4", "granted for this conversation: "+grant.String()).by("conversation: " + grant.String())
	default:
		decision.ForNow = []Grant{grant}
	}
	return decision
}

func (p rules) needsApproval(rule, reason string) Decision {
	if p.Level != Supervised {
		return deny(rule, "%s; at the %s level baihu never asks, and at supervised the owner could approve it", reason, p.Level)
	}
	return Decision{Verdict: Ask, Rule: rule, Reason: reason, OnceOnly: true}
}

// Write decides about putting content in the file at resolved, a path that [Paths.Check] has allowed.
// ownersToolsRunIt says that the workspace knows the file as a hook or a git configuration.
func (p rules) Write(resolved string, content []byte, ownersToolsRunIt bool) Decision {
	name := p.Paths.Display(resolved)
	if ownersToolsRunIt || runsUnasked(name, content) || IsInstructionFile(name) || p.Paths.isHomeSetting(resolved) {
		return p.mayAct("be written").and(p.leaveAutorun(name))
	}
	return p.mayAct("be written")
}

// leaveAutorun decides about leaving a file that the owner's own tools would run unasked.
func (p rules) leaveAutorun(name string) Decision {
	if IsInstructionFile(name) {
		return p.needsApproval("C7", name+" is read as the owner's instructions in every later conversation")
	}
	return p.needsApproval("C7", "the owner's own tools would run what is in "+name+" unasked, outside the sandbox")
}
