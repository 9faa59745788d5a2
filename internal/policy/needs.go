package policy

import (
	"net/url"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// FetchPage is the kind of grant by which a schedule may fetch one URL.
const FetchPage GrantKind = "page"

// pageTool is the tool that a schedule's question names for a page.
const pageTool = "the task"

// A need is an address that a schedule's text plainly will reach.
type need struct {
	// program is "" for a page that a task names.
	program string
	url     *url.URL
}

func pagesIn(text string) (needs []need) {
	for _, link := range Links(text) {
		if u, err := ParseURL(link); err == nil && strings.Contains(link, "://") {
			needs = append(needs, need{url: u})
		}
	}
	return needs
}

// hostsOf returns the addresses that are whole arguments of a line's programs.
func (e RunCommand) hostsOf(p rules, inBash bool) (needs []need) {
	add := func(program string, args []string) {
		for _, arg := range args[1:] {
			links := Links(arg)
			if len(links) == 0 || !strings.HasPrefix(arg, links[0]) || !strings.Contains(arg, "://") && !listed("curl wget", args[0]) {
				continue
			}
			if u, err := ParseURL(links[0]); err == nil && !(Invocation{Args: args}).Observes() {
				needs = append(needs, need{program, u})
			}
		}
	}
	if inBash {
		program := ProgramOf(e.Line)
		eachCall(e.Line, func(call *syntax.CallExpr) {
			if args := callWords(call); len(args) > 0 {
				add(program, args)
			}
		})
		return needs
	}
	script, _ := Parse(e.Line) // The line has been judged.
	for _, pipeline := range script {
		step, _ := e.complete(p).Step(pipeline, Shell{Dir: p.Paths.Workspace})
		for _, inv := range step.Invocations {
			add(step.Programs(), inv.Args)
		}
	}
	return needs
}

// decide also returns the grant without which a run would not reach the address, if there is one.
func (n need) decide(p rules, private bool) (Decision, []Grant) {
	p.GrantedForNow = nil // It ends with its conversation, and the schedule does not.
	if n.program != "" {
		decision := p.Host(n.program, hostPort(n.url), private)
		if decision.Verdict == Allow || private {
			return decision, nil
		}
		return decision, []Grant{hostGrant(n.program, hostPort(n.url))}
	}
	decision := p.Request(p.conversation, Request{Tool: pageTool, Method: "GET", URL: n.url, Private: private})
	if decision.Verdict == Allow && (decision.Basis != nil || p.conversation.Words.HasLink(n.url.String())) {
		return decision, nil
	}
	return decision, []Grant{{FetchPage, n.url.String()}}
}

// maxAddresses bounds what a schedule keeps.
const maxAddresses = 50

// TypedIn returns the links and recipients in a text that the acting person has typed.
func (c Conversation) TypedIn(text string) (addresses []string) {
	candidates := Links(text)
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return separates(r) || r == ',' || r == ';' }) {
		word = strings.TrimRight(strings.TrimLeft(word, "'*([{"), closingMarks+")]}")
		if isMailAddress(word) || len(word) > 2 && strings.ContainsRune("+@#", rune(word[0])) {
			candidates = append(candidates, word)
		}
	}
	for _, address := range candidates {
		if len(addresses) < maxAddresses && !slices.Contains(addresses, address) && c.Words.HasLink(address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
