package policy

import (
	"fmt"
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

func (call ServerCall) decide(p rules) Decision { return p.serverCall(p.conversation, call) }

// serverCall decides about a call of an MCP server's tool (N5).
func (p rules) serverCall(c Conversation, call ServerCall) Decision {
	if call.Label == Reads {
		return p.serverRead(c, call)
	}
	if mayAct := p.mayAct("be changed by " + call.Tool); mayAct.Verdict != Allow {
		return mayAct
	}
	act := call.Tool + " " + string(call.Label)
	if call.Destinations == nil {
		why := call.Tool + " can " + string(call.Label) + ", and the configuration does not say where its data goes"
		if call.Label != Writes {
			why = neverUnasked(call)
		}
		return p.granted(why, act+", with any arguments")
	}
	destinations, others := call.split()
	if len(destinations) == 0 {
		destinations = []string{""}
	}
	var parts []Decision
	for _, destination := range destinations {
		parts = append(parts, p.destination(c, call, act, destination))
	}
	// A link is a destination too: the reader's program may fetch it, with whatever it carries.
	for _, value := range others {
		for _, link := range Links(html.UnescapeString(value.Text)) {
			if len(parts) <= len(destinations)+maxNeeds && !c.Words.HasLink(link) && !c.Words.HasLink(html.EscapeString(link)) {
				parts = append(parts, p.needsApproval("N5", "the link "+c.notTyped(link)))
			}
		}
	}
	return together(parts)
}

// destination decides about one place that a call sends data to, which is "" if it names none.
func (p rules) destination(c Conversation, call ServerCall, act, destination string) Decision {
	grant := fmt.Sprintf("%s to %q", act, destination)
	if destination == "" {
		grant = act + ", with no recipient"
	}
	const evenPrivate = ", also after reading private data"
	wider := p.granted("this conversation has read a tool marked sensitive, whose data the call could pass on", grant+evenPrivate)
	switch {
	case call.Label != Writes && c.Sensitive():
		return p.granted(neverUnasked(call), grant+evenPrivate)
	case wider.Verdict == Allow || c.Sensitive():
		return wider
	case call.Label != Writes:
		return p.granted(neverUnasked(call), grant)
	case destination == "" || c.Words.hasEach(destination):
		return allow("N5", "the owner typed every destination")
	}
	return p.granted(c.notTyped(destination), grant)
}

// hasEach also accepts a list in one string.
func (w Words) hasEach(list string) bool {
	return w.Has(list) || !slices.ContainsFunc(strings.Split(list, ","), func(item string) bool { return !w.Has(strings.TrimSpace(item)) })
}

func neverUnasked(call ServerCall) string {
	return fmt.Sprintf("%s can %s, which always needs approval or a standing grant", call.Tool, call.Label)
}

func (p rules) granted(why, subject string) Decision {
	return p.outsideAllowlist("N5", why, Grant{UseTool, subject})
}

// serverRead holds a tool that only reads to N4: to read an address is to send data to it.
func (p rules) serverRead(c Conversation, call ServerCall) Decision {
	addresses, others := call.split()
	for _, value := range others {
		addresses = append(addresses, addressesIn(value)...)
	}
	parts := []Decision{allow("N5", "the tool only reads")}
	for _, address := range addresses {
		u, err := ParseURL(address)
		switch {
		case c.Words.Has(address):
		case err != nil || len(Links(address)) == 0:
			parts = append(parts, p.granted(c.notTyped(address), fmt.Sprintf("%s read %q", call.Tool, address)))
		default:
			// The server gets the fragment, which no other tool sends.
			part := p.Request(c, Request{Tool: call.Tool, Method: "GET", URL: u, Carries: strings.Contains(address, "#")})
			parts, c.Links = append(parts, part), c.Links+part.Links
		}
	}
	return together(parts)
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
			decision.OnceOnly, reasons = true, append(reasons[:min(len(reasons), maxNeeds)], "and more")
			continue
		}
		decision = decision.and(part)
	}
	if decision.Verdict == Ask {
		decision.Reason = strings.Join(slices.Compact(reasons), "; ")
	}
	return decision
}
