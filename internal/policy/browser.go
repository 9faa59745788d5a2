package policy

import (
	"fmt"
	"net/url"
	"strings"

	"baihu/internal/authority"
)

// JobHost is the name under which the browser reaches background jobs. It shares no cookie or password with localhost.
const JobHost = "job.localhost"

// Place is where in the web the browser is, or is to go.
type Place struct {
	// URL comes from [ParseURL].
	URL *url.URL
	// Private is as for [rules.Host].
	Private bool
	// SignedIn is set if the browser has a login for the site.
	SignedIn bool
	// Approved is set if the owner has said yes to the site in this turn.
	Approved bool
}

// SiteGrant lets the browser type on a site, and act there while it is signed in.
func SiteGrant(u *url.URL) Grant {
	if u.Hostname() == JobHost {
		return Grant{UseSite, "a background job's port " + u.Port()}
	}
	return Grant{UseSite, Site(u)}
}

// useSite is the approval for a site. allowed_hosts is none, since it says where data may go and not who may act there.
func (p rules) useSite(at Place, why string) Decision {
	grant := SiteGrant(at.URL)
	if p.barsHost(hostPort(at.URL)) {
		return deny("A7", "%s is not among the hosts that this turn was given", hostPort(at.URL))
	} else if at.Approved {
		return allow("N8", "the owner approved the site for this turn")
	}
	decision := p.orForNow(p.outsideAllowlist("N8", why+"; a yes covers "+grant.Subject+" until this turn ends", grant), grant)
	if decision.Verdict == Deny {
		decision.Reason = fmt.Sprintf("%s, which needs approval; the owner can give it with: baihu browser allow %s", why, at.URL.Host)
	}
	return decision
}

// Navigate takes a tab of the browser to an address.
type Navigate struct {
	Place
	Method string
	// Fragment is the end of an address that the model wrote, with its #, which the page's scripts can read.
	Fragment string
	// From is the page that leads there, or nil if the model wrote the address.
	From *url.URL
}

func (e Navigate) decide(p rules) Decision {
	if e.URL.Hostname() == JobHost && (e.From == nil || e.From.Host != e.URL.Host) {
		return p.useSite(e.Place, "the browser would run the page of a background job, which can send what the job reads to any public site")
	}
	request := Request{Tool: "browser", Method: e.Method, URL: e.URL, Private: e.Private}
	if e.Private && e.URL.Hostname() != JobHost {
		if host := p.Host(request.Tool, hostPort(e.URL), true); host.Verdict != Allow {
			return host
		}
	}
	site := p.useSite(e.Place, "the browser would be signed in to "+Site(e.URL))
	switch {
	case p.barsHost(hostPort(e.URL)) || !request.Reads() && !p.Level.Acts():
		return p.Request(p.conversation, request)
	case e.From != nil && Site(e.From) == Site(e.URL):
		return allow("N4", "the page leads on within its site")
	case e.SignedIn || site.Verdict == Allow:
		return site
	}
	request.Carries = e.Fragment != "" && !p.conversation.Words.Has(strings.TrimPrefix(e.URL.String(), e.URL.Scheme+"://")+e.Fragment)
	decision := p.Request(p.conversation, request)
	if decision.Verdict != Allow && e.From != nil {
		decision.Reason = e.From.Host + " leads to another site: " + decision.Reason
	}
	return decision
}

// Touch is how much an action in the browser can tell a page.
type Touch int

// The touches, least first.
const (
	// Looks reads, waits or scrolls.
	Looks Touch = iota
	// Follows chooses a link or a place on the page, and Presses any other control.
	Follows
	Presses
	// Enters puts the model's text or a stored password in a page.
	Enters
)

// UsePage is an action on a page that is open.
type UsePage struct {
	Place
	Touch Touch
}

func (e UsePage) decide(p rules) Decision {
	mayAct := p.mayAct("be pressed or typed in a page")
	switch site := Site(e.URL); {
	case e.Touch == Looks:
		return allow("N8", "the page is open, and is told nothing")
	case e.Touch > Follows && mayAct.Verdict != Allow:
		return mayAct
	case e.SignedIn:
		decision := p.useSite(e.Place, "the browser is signed in to "+site)
		decision.Outside = e.Touch > Follows && !e.Approved
		return decision
	case e.Touch == Enters && p.hasForNow(Grant{ReachSite, site}) && !p.barsHost(hostPort(e.URL)):
		return allow("A4", "granted for this conversation: "+Grant{ReachSite, site}.String())
	case e.Touch == Enters:
		return p.useSite(e.Place, "text that the model chose would go to "+site)
	}
	if host := p.Host("browser", hostPort(e.URL), e.Private); host.Verdict == Allow {
		return host
	}
	site := p.useSite(e.Place, fmt.Sprintf("this turn has followed %d links and clicks already", MaxLinksPerTurn))
	if site.Verdict == Allow || p.conversation.Links >= MaxLinksPerTurn || p.barsHost(hostPort(e.URL)) {
		return site
	}
	return Decision{Verdict: Allow, Rule: "N4", Reason: "a click says no more than the choice of a link", Links: 1}
}

// Login is a stored one.
type Login struct {
	Name, Person string
	Origin       *url.URL
}

// IsOpenTo reports whether a turn may know of the login and use it.
func (l Login) IsOpenTo(a authority.Authority) bool {
	return a.IsPrivate() && !a.BarsSecret(l.Name) && a.Name() == l.Person
}

// FillPassword puts a login's password in a page.
type FillPassword struct {
	Place
	Login Login
}

func (e FillPassword) decide(p rules) Decision {
	switch own := e.Login.Origin; {
	case !e.Login.IsOpenTo(p.authority):
		return deny("H5", "the login %.100q is used only in its person's direct chats", e.Login.Name)
	case own.Scheme != e.URL.Scheme || own.Host != e.URL.Host:
		return deny("S7", "the password %q goes only to %s://%s, and the field is on %s://%s", e.Login.Name, own.Scheme, own.Host, e.URL.Scheme, e.URL.Host)
	case own.Scheme != "https" && !e.Private:
		return deny("S6", "the password %q goes only over https", e.Login.Name)
	}
	e.SignedIn = true
	return UsePage{e.Place, Enters}.decide(p)
}

// Upload gives a page a file of the workspace. The decision has the real path.
type Upload struct {
	Place
	Path string
}

func (e Upload) decide(p rules) Decision {
	read := ReadPath{e.Path}.decide(p)
	decision := p.mayAct("be uploaded").and(read).and(p.needsApproval("N8", "the file would go to "+Site(e.URL)))
	if p.barsHost(hostPort(e.URL)) {
		return deny("A7", "%s is not among the hosts that this turn was given", hostPort(e.URL))
	}
	decision.Path = read.Path
	return decision
}

// LoadResource is a connection of the browser's, for a page that it was let go to or for something on that page.
type LoadResource struct {
	HostPort string
	Private  bool
	// JobIsShown is set if the address is a job's, and a tab has been let go there.
	JobIsShown bool
}

func (e LoadResource) decide(p rules) Decision {
	switch {
	case e.JobIsShown:
		return allow("N8", "a tab shows the job")
	case e.Private || p.barsHost(e.HostPort):
		return p.Host("browser", e.HostPort, true)
	}
	return allow("N8", "a page's own resources load from public hosts")
}
