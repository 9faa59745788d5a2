package policy

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Binding says where a stored secret may go.
type Binding struct {
	Name string
	// Hosts are patterns. Paths, unless empty, are prefixes.
	Hosts, Paths []string
}

// HasHost reports whether the secret belongs to hostport, which is in lower case.
func (b Binding) HasHost(hostport string) bool {
	return slices.ContainsFunc(b.Hosts, hostMatcher(hostport))
}

// HasPath compares whole segments of a decoded path. A repository's name covers the same with .git.
func (b Binding) HasPath(path string) bool {
	return len(b.Paths) == 0 || IsPlainPath(path) && slices.ContainsFunc(b.Paths, func(prefix string) bool {
		prefix = strings.TrimSuffix(strings.TrimSuffix(prefix, "/"), ".git")
		return strings.HasPrefix(path+"/", prefix+"/") || strings.HasPrefix(path+"/", prefix+".git/")
	})
}

// IsPlainPath reports whether a decoded path has nothing by which a server could take it for another.
func IsPlainPath(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(segment, ".") && strings.Trim(segment, ". ") == "" {
			return false
		}
	}
	return !strings.ContainsAny(path, `\;%?#`) && !strings.ContainsFunc(path, unicode.IsControl)
}

// secret decides whether a stored secret may go to a URL.
func (p rules) secret(b Binding, to *url.URL, private bool) Decision {
	switch {
	case p.authority.BarsSecret(b.Name):
		return deny("A7", "the secret %q is not among those that this turn was given", b.Name)
	case !b.HasHost(hostPort(to)):
		return deny("S6", "the secret %q goes only to the hosts in web.secrets.%[1]s.hosts (%s)", b.Name, strings.Join(b.Hosts, " "))
	case to.Scheme != "https" && !private:
		return deny("S6", "the secret %q goes only over https", b.Name)
	case !b.HasPath(to.Path):
		return deny("S7", "the secret %q goes only to plain paths below web.secrets.%[1]s.paths (%s), not to %.200q", b.Name, strings.Join(b.Paths, " "), to.Path)
	}
	return allow("S7", "")
}

// Exchange is a request to a host that has a secret for commands. Whether the host may be reached is decided apart.
type Exchange struct {
	Program string
	// URL has the host in lower case.
	URL *url.URL
	// Private is as for [rules.Host].
	Private bool
	// Secrets are those whose stand-ins it holds.
	Secrets []Binding
	// Foreign names a header or parameter with a credential that is no stand-in, or is "".
	Foreign string
	// Changes say what it would do beyond reading, such as "push the branch main to example.com/site".
	Changes []string
}

func (e Exchange) decide(p rules) Decision {
	if p.barsHost(hostPort(e.URL)) {
		return deny("A7", "%s is not among the hosts that this turn was given", hostPort(e.URL))
	}
	if e.Foreign != "" {
		return deny("S7", "%s holds a credential that is not the owner's, and %s has a secret; leave it out, or use the secret's stand-in", e.Foreign, e.URL.Host)
	}
	var names []string
	for _, b := range e.Secrets {
		if bound := p.secret(b, e.URL, e.Private); bound.Verdict != Allow {
			return bound
		}
		names = append(names, b.Name)
	}
	with := " with no secret"
	if names != nil {
		with = " with the secret " + strings.Join(names, " and ")
	}
	if len(e.Changes) == 0 {
		return allow("S7", "it reads from "+e.URL.Host+with)
	}
	// One without a secret is asked about too, since its body could hold a stranger's.
	decision := p.mayAct("be changed on " + e.URL.Host)
	if decision.Verdict == Allow {
		decision = allow("A4", "granted: "+strings.Join(e.Changes, ", ")+with)
	}
	for _, change := range e.Changes {
		decision = decision.and(p.outsideAllowlist("S7", fmt.Sprintf("%s wants to %s%s", e.Program, change, with), Grant{MakeChange, "the agent " + change + with}))
	}
	return decision
}
