package policy

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Label is what the owner's configuration says that an MCP server's tool does.
type Label string

// The labels.
const (
	Reads   Label = "read"
	Writes  Label = "write"
	Spends  Label = "spend"
	Deletes Label = "delete"
)

// UseTool is the kind of grant for MCP servers' tools.
const UseTool GrantKind = "tool"

// ServerCall is a call of an MCP server's tool.
type ServerCall struct {
	Tool  string
	Label Label
	// Destinations names the arguments that say where data goes. It is nil if the owner has not said.
	Destinations []string
	Values       []Value
	// ResourcesOf names the server, if the call reads its resources.
	ResourcesOf string
}

// ResourceKey stands for the addresses that a server's listing of one lets a conversation read: on the web just
// that one, and otherwise all under its scheme and host.
func ResourceKey(server, uri string) string {
	if scheme, rest, found := strings.Cut(uri, "://"); found && !strings.HasPrefix(lowerASCII(scheme), "http") {
		host, _, _ := strings.Cut(rest, "/")
		uri = scheme + "://" + host
	}
	return "resource " + server + " " + uri
}

// Value is one string, number or truth value in a call's arguments.
type Value struct {
	// Keys lead to it, from the argument's name inward.
	Keys []string
	Text string
}

// split parts the values that say where data goes from the rest.
func (call ServerCall) split() (destinations []string, others []Value) {
	for _, value := range call.Values {
		// Some servers ignore the case of a name. A bare mail address is a recipient that the owner's list may have missed.
		named := slices.ContainsFunc(value.Keys, func(key string) bool {
			return slices.ContainsFunc(call.Destinations, func(name string) bool { return strings.EqualFold(key, name) })
		})
		switch {
		case !named && (call.Label == Reads || len(call.Destinations) == 0 || !isMailAddress(value.Text)):
			others = append(others, value)
		case value.Text != "":
			destinations = append(destinations, value.Text)
		}
	}
	slices.Sort(destinations)
	return slices.Compact(destinations), others
}

func (call ServerCall) decide(p rules) Decision {
	decision := p.serverCall(p.conversation, call)
	decision.Outside = call.Label != Reads
	return decision
}

// serverCall decides about a call of an MCP server's tool (N5).
func (p rules) serverCall(c Conversation, call ServerCall) Decision {
	if call.Label == Reads {
		return p.serverRead(c, call)
	}
	if mayAct := p.mayAct("be changed by " + call.Tool); mayAct.Verdict != Allow {
		return mayAct
	}
	if call.Destinations == nil {
		why := call.Tool + " can " + string(call.Label) + ", and the configuration does not say where its data goes"
		if call.Label != Writes {
			why = neverUnasked(call)
		}
		return p.granted(call, why, call.Tool+" "+string(call.Label)+", with any arguments")
	}
	destinations, others := call.split()
	if len(destinations) == 0 {
		destinations = []string{""}
	}
	var parts []Decision
	for _, destination := range destinations {
		parts = append(parts, p.destination(c, call, destination))
	}
	// A link is a destination too: the reader's program may fetch it, with whatever it carries.
	for _, value := range others {
		for _, link := range Links(html.UnescapeString(value.Text)) {
			if len(parts) <= len(destinations)+maxNeeds && !c.Words.HasLink(link) && !c.Words.HasLink(html.EscapeString(link)) && !p.hasSiteOf(link) {
				parts = append(parts, p.needsApproval("N5", "the link "+c.notTyped(link)))
			}
		}
	}
	return together(parts)
}

// destination decides about one place that a call sends data to, which is "" if it names none.
func (p rules) destination(c Conversation, call ServerCall, destination string) Decision {
	grant := grantToWrite(call, destination)
	const evenPrivate = ", also after reading private data"
	switch {
	case call.Label != Writes && c.Sensitive():
		return p.granted(call, neverUnasked(call), grant+evenPrivate)
	case call.Label == Writes && len(call.Destinations) == 0:
		return allow("N5", "the tool sends nothing anywhere")
	}
	decision := p.granted(call, "this conversation has read a tool marked sensitive, whose data the call could pass on", grant+evenPrivate)
	site := webAddress(destination)
	switch {
	case decision.Verdict == Allow || c.Sensitive():
	case call.Label != Writes:
		return p.granted(call, neverUnasked(call), grant)
	case destination == "" || p.knowsEach(c, destination) || site != nil && c.Words.HasLink(destination):
		return allow("N5", "every destination is one that the owner typed, or the owner's own")
	default:
		decision = p.granted(call, c.notTyped(destination), grant)
	}
	if site != nil && !p.barsHost(hostPort(site)) {
		return p.orForNow(decision, Grant{ReachSite, Site(site)})
	}
	return decision
}

func grantToWrite(call ServerCall, destination string) string {
	if destination == "" {
		return fmt.Sprintf("%s %s, with no recipient", call.Tool, call.Label)
	}
	return fmt.Sprintf("%s %s to %q", call.Tool, call.Label, destination)
}

// hasSiteOf reports whether a link leads to a site that may be sent anything in this conversation.
func (p rules) hasSiteOf(link string) bool {
	u := webAddress(link)
	return u != nil && p.Level == Supervised && !p.barsHost(hostPort(u)) && p.hasForNow(Grant{ReachSite, Site(u)})
}

// knowsEach reports whether the acting person typed an address or owns it. It also accepts a list in one string.
func (p rules) knowsEach(c Conversation, list string) bool {
	unknown := func(address string) bool {
		address = strings.TrimSpace(address)
		return !c.Words.Has(address) && !slices.ContainsFunc(p.authority.Addresses(), func(own string) bool {
			return own == address || isMailAddress(own) && lowerASCII(own) == lowerASCII(address)
		})
	}
	return c.Words.Has(list) || !slices.ContainsFunc(strings.Split(list, ","), unknown)
}

func neverUnasked(call ServerCall) string {
	return fmt.Sprintf("%s can %s, which always needs approval or a standing grant", call.Tool, call.Label)
}

func (p rules) granted(call ServerCall, why, subject string) Decision {
	grant := Grant{UseTool, subject}
	decision := p.outsideAllowlist("N5", why, grant)
	if call.Label != Reads && call.Label != Writes {
		return decision
	}
	return p.orForNow(decision, grant)
}

// serverRead holds a tool that only reads to N4: to read an address is to send data to it.
func (p rules) serverRead(c Conversation, call ServerCall) Decision {
	addresses := call.addresses()
	parts := []Decision{allow("N5", "the tool only reads")}
	for _, address := range addresses {
		u, err := ParseURL(address)
		switch {
		case c.Words.Has(address) || call.ResourcesOf != "" && c.Seen(ResourceKey(call.ResourcesOf, address)) != Unseen:
		case err != nil || len(Links(address)) == 0:
			parts = append(parts, p.granted(call, c.notTyped(address), fmt.Sprintf("%s read %q", call.Tool, address)))
		default:
			// The server gets the fragment, which no other tool sends.
			part := p.Request(c, Request{Tool: call.Tool, Method: "GET", URL: u, Carries: strings.Contains(address, "#")})
			parts, c.Links = append(parts, part), c.Links+part.Links
		}
	}
	return together(parts)
}

// addresses are those that a tool that reads is given.
func (call ServerCall) addresses() []string {
	addresses, others := call.split()
	for _, value := range others {
		addresses = append(addresses, addressesIn(value)...)
	}
	return addresses
}

// maxOptionBytes is room for a format and a few numbers beside a page's address.
const maxOptionBytes = 32

// Page returns the web page that a call only fetches, or nil. With more arguments than options, the
// model could have dictated the links in the result.
func (call ServerCall) Page() *url.URL {
	addresses, size := call.addresses(), 0
	for _, value := range call.Values {
		size += len(value.Text)
	}
	if call.Label != Reads || len(addresses) != 1 || size > len(addresses[0])+maxOptionBytes {
		return nil
	}
	return webAddress(addresses[0])
}

// addressesIn returns what a tool that reads might fetch. A bare name, as in a search for mail from
// example.com, is only text unless the argument's name says otherwise. So is a part of a file's path.
func addressesIn(value Value) (addresses []string) {
	named := func(endings string) bool {
		return slices.ContainsFunc(value.Keys, func(key string) bool {
			key = strings.TrimSuffix(lowerASCII(key), "s")
			return slices.ContainsFunc(strings.Fields(endings), func(ending string) bool { return strings.HasSuffix(key, ending) })
		})
	}
	links := slices.DeleteFunc(Links(value.Text), func(link string) bool { return strings.HasPrefix(link, "file:///") })
	if named("url") && value.Text != "" && !strings.HasPrefix(value.Text, "file:///") || named("uri link host hostname domain site endpoint") && len(links) > 0 {
		return []string{value.Text} // All of it, since a server may not stop at a space.
	}
	for _, link := range links {
		inPath := strings.Contains(value.Text, "/"+link) && !strings.HasPrefix(value.Text, link) && !strings.Contains(link, "//")
		if !inPath && (strings.ContainsAny(link, "/?") || strings.HasPrefix(link, "www.")) {
			addresses = append(addresses, link)
		}
	}
	return addresses
}

// together is [Decision.and] for any number of parts: too many are asked about once, with no "always".
func together(parts []Decision) Decision {
	decision := parts[0]
	var reasons []string
	for _, part := range parts {
		if part.Verdict == Ask && !slices.Contains(reasons, part.Reason) {
			reasons = append(reasons, part.Reason)
		}
		if part.Verdict == Ask && (len(decision.Needs) == maxNeeds || len(reasons) > maxNeeds) {
			decision.OnceOnly, decision.ForNow, reasons = true, nil, append(reasons[:min(len(reasons), maxNeeds)], "and more")
			continue
		}
		decision = decision.and(part)
	}
	if decision.Verdict == Ask {
		decision.Reason = strings.Join(slices.Compact(reasons), "; ")
	}
	return decision
}
