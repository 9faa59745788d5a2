package policy

import (
	"fmt"
	"net/url"
	"strings"
)

// MaxLinksPerTurn bounds how much a model can say to a site by its choice of links.
const MaxLinksPerTurn = 20

// Sighting is how a conversation came by a URL that the owner did not type. It is stored in the database.
type Sighting int

// The sightings, weakest first.
const (
	Unseen Sighting = iota
	// OnPage is a link on a fetched page of the same site, or an item of a fetched feed.
	OnPage
	InSearch
	// AsAuthor is for an [AuthorKey], and goes with what the conversation passes on to others.
	AsAuthor
)

// Conversation is what a conversation has been told and has read. No function may be nil.
type Conversation struct {
	Words Words
	// Seen takes a URL as [ParseURL] spells it.
	Seen func(url string) Sighting
	// Links is how many links on pages the turn has followed.
	Links int
	// Sensitive reports whether a tool with that mark has been called.
	Sensitive func() bool
	// Source names the tool in whose result a value stood, or is "". It only explains a question.
	Source func(value string) string
}

const notFound = ", and is no search result or link within a fetched site"

// notTyped says why a value has no authority.
func (c Conversation) notTyped(value string) string {
	if source := c.Source(value); source != "" {
		return fmt.Sprintf("%.200q came from a result of %s, not from the owner", value, source)
	}
	return fmt.Sprintf("%.200q is not an address that the owner typed", value)
}

// Request is a web request by a tool.
type Request struct {
	Tool, Method string
	// URL comes from [ParseURL].
	URL *url.URL
	// Carries is set if it has a body, a secret or headers of the model's choosing.
	Carries bool
	// Private is as for [rules.Host].
	Private bool
	// Secret, if it has a name, is to go with it.
	Secret Binding
	// Exchange is set if the host has a secret for commands, whose rules then hold for tools too.
	Exchange *Exchange
	// From is set for a redirect, to the URL that sent it on.
	From *url.URL
}

func (r Request) decide(p rules) Decision {
	// A DELETE is for good, and a change made with a secret may spend or delete as well.
	everyTime := listed("DELETE", r.Method) || r.Secret.Name != "" && !r.Reads()
	if everyTime {
		p.GrantedForNow = nil
	}
	decision := r.route(p)
	if decision.Outside = decision.Outside || !r.Reads(); everyTime {
		decision.ForNow = nil
	}
	return decision
}

func (r Request) route(p rules) Decision {
	if r.Exchange != nil {
		exchange := *r.Exchange
		exchange.Program, exchange.Private, exchange.Secrets, r.Exchange = r.Tool, r.Private, nil, nil
		if r.Secret.Name != "" {
			exchange.Secrets = []Binding{r.Secret}
		}
		return r.route(p).and(exchange.decide(p))
	}
	if r.Secret.Name != "" {
		if bound := p.secret(r.Secret, r.URL, r.Private); bound.Verdict != Allow {
			return bound
		}
		r.Carries = true
	}
	if r.From != nil {
		return p.Redirect(p.conversation, r.From, r)
	}
	return p.Request(p.conversation, r)
}

// Reads reports whether the method asks for no change.
func (r Request) Reads() bool { return listed("GET HEAD", r.Method) }

// Request decides about a web request (N4). A host that the owner allowed may be sent anything. Any
// other is only sent a URL that the model had no part in writing.
func (p rules) Request(c Conversation, r Request) Decision {
	if mayAct := p.mayAct("be sent with " + r.Method); !r.Reads() && mayAct.Verdict != Allow {
		return mayAct
	}
	host := p.Host(r.Tool, hostPort(r.URL), r.Private)
	if host.Verdict == Allow || r.Private || p.barsHost(hostPort(r.URL)) {
		return host
	}
	address := r.URL.String()
	var why string
	switch seen := c.Seen(address); {
	case r.Carries || !r.Reads():
		why = "the request would send data, not just fetch a page"
	case seen == InSearch:
		return allow("N4", "the URL is a search result")
	case c.Words.HasLink(address) || c.Words.Has(strings.TrimSuffix(address, "/")):
		return allow("N4", "the owner typed the URL")
	case p.authority.Origin().IsScheduled() && p.Granted != nil && p.Granted(Grant{FetchPage, address}):
		return allow("N4", "the URL was allowed when the schedule was made")
	case seen == OnPage && c.Links < MaxLinksPerTurn:
		return Decision{Verdict: Allow, Rule: "N4", Reason: "the URL is a link on a fetched page of the same site, or an item of a feed", Links: 1}
	case seen == OnPage:
		why = fmt.Sprintf("this turn has followed %d links already", MaxLinksPerTurn)
	default:
		why = c.notTyped(address) + notFound
	}
	host.Reason = why + "; " + host.Reason
	return host
}

// Redirect decides about the hop that a request for from was sent on to. One to another site is a new
// request, since an open redirect on an allowed host would otherwise lead anywhere.
func (p rules) Redirect(c Conversation, from *url.URL, hop Request) Decision {
	site := func(u *url.URL) string { return strings.TrimPrefix(u.Host, "www.") }
	if !hop.Private && !p.barsHost(hostPort(hop.URL)) && site(from) == site(hop.URL) {
		return allow("N4", "the redirect stays on the same site")
	}
	decision := p.Request(c, hop)
	if decision.Verdict != Allow {
		decision.Reason = from.Host + " redirects to another site: " + decision.Reason
	}
	return decision
}
