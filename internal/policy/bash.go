package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"baihu/internal/authority"
)

// BashGrant sends command lines to bash as they are, with the kernel sandbox as their boundary (C9).
var BashGrant = Grant{RunProgram, "bash"}

// ApprovesBash reports whether the owner has said so. It is used only where it is installed and confined.
func ApprovesBash(a authority.Authority, facts Facts) bool { return rulesFor(a, facts).approvesBash() }

func (p rules) approvesBash() bool {
	return !p.authority.BarsProgram(BashGrant.Subject) &&
		(slices.Contains(p.AllowedCommands, BashGrant.Subject) || slices.Contains(p.AllowedCommands, "*") || p.Granted != nil && p.Granted(BashGrant))
}

func (p rules) bashBasis() string {
	return cmp.Or(p.commandEntry(BashGrant.Subject), "grant: "+BashGrant.String())
}

func (e RunCommand) usesBash(p rules) bool { return p.approvesBash() && e.whyNoBash(p) == "" }

func (e RunCommand) whyNoBash(p rules) string {
	switch {
	case p.authority.BarsProgram(BashGrant.Subject):
		return "it is not among the programs that this turn was given"
	case !e.Installed(BashGrant.Subject):
		return "it is not installed"
	case e.Unconfined() != "":
		return "no kernel sandbox works here to hold it"
	}
	return ""
}

// decideHow chooses between bash and the parsed tree, and shows the way from the one to the other.
func (e RunCommand) decideHow(p rules, script Script, unparsed error) Decision {
	if unfit := checkLine(e.Line); unfit.Verdict != Allow {
		return unfit
	}
	if e.usesBash(p) {
		if unparsed == nil && p.onlyReads(e.Line, script) {
			return allow("C9", "any command is approved, and this one only reads").by(p.bashBasis())
		}
		return p.inBash(e.Line, allow("C9", "any command is approved, and runs in the sandbox").by(p.bashBasis()))
	}
	decision := p.withoutBash(script, unparsed)
	needsProgram := decision.Verdict == Ask && slices.ContainsFunc(decision.Needs, func(g Grant) bool { return g.Kind != Publish })
	// Bash would get no further than the tree with a path that the sandbox hides too.
	if !needsProgram && (decision.Verdict != Deny || decision.Rule[0] != 'C' && !e.WantsBash) {
		return decision
	}
	switch why := e.whyNoBash(p); {
	case why != "" && decision.Verdict == Deny && (e.WantsBash || p.approvesBash()):
		decision.Reason += "; bash cannot be used, since " + why
	case why != "":
	case e.WantsBash && p.Level == Supervised:
		return p.inBash(e.Line, p.outsideAllowlist("C9", "bash would run the line as it is, held only by the sandbox", BashGrant))
	case decision.Verdict == Ask:
		decision.OffersBash = !slices.Contains(decision.Needs, BashGrant)
	case p.Level == Supervised:
		decision.Reason += "; or call shell with bash: true, which asks the owner (who can also run: baihu grants add bash)"
	default:
		decision.Reason += "; the owner can approve any command with: baihu grants add bash"
	}
	return decision
}

// inBash adds the one question that is left. It is a courtesy, since a script can publish unseen.
func (p rules) inBash(line string, decision Decision) Decision {
	if args := firstPublishing(line, 0); p.Level == Supervised && args != nil {
		decision = decision.and(p.publish(Quote(args), Grant{Publish, strings.TrimSpace(line)}))
	}
	decision.Bash = true
	return decision
}

// onlyReads reports whether a line is known to change nothing and to mean the same without bash. It then
// runs from its tree, so that this does not rest on bash reading it as we do.
func (p rules) onlyReads(line string, script Script) bool {
	return !strings.Contains(line, "~") && !strings.Contains(line, "$HOME") && !strings.Contains(line, "$PATH") && p.forReading().Observes(script)
}

func (p rules) forReading() rules {
	p.AllowedCommands, p.Paths.takesAbsolute = []string{"*"}, true
	return p
}

// eachCall visits the commands of a line, as far as it can be parsed. Bash too runs what comes before an error.
func eachCall(line string, visit func(*syntax.CallExpr)) {
	for stmt, err := range syntax.NewParser(syntax.Variant(syntax.LangBash)).StmtsSeq(shallowReader{strings.NewReader(line)}) {
		if err != nil {
			return
		}
		for node := range syntax.Preorder(stmt) {
			if call, isCall := node.(*syntax.CallExpr); isCall {
				visit(call)
			}
		}
	}
}

// wordText is a word without its quotes, and with a $ for each part that only bash can know.
func wordText(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(wordText(part.Parts))
		default:
			text.WriteByte('$')
		}
	}
	return text.String()
}

func callWords(call *syntax.CallExpr) (args []string) {
	for _, word := range call.Args {
		args = append(args, wordText(word.Parts))
	}
	return args
}

// firstPublishing returns the first command in a line that plainly publishes, or nil.
func firstPublishing(line string, depth int) (found []string) {
	eachCall(line, func(call *syntax.CallExpr) {
		args := callWords(call)
		if found != nil || len(args) == 0 {
			return
		}
		name, starts := path.Base(args[0]), 1
		if listed("command env exec find nice nohup npx stdbuf sudo time timeout xargs", name) {
			starts = min(len(args), maxWrapperWords)
		}
		for i := 0; i < starts && found == nil; i++ {
			switch inner := append([]string{path.Base(args[i])}, args[i+1:]...); {
			case publishes(inner):
				found = inner
			case depth == maxShellDepth:
			case inner[0] == "eval":
				found = firstPublishing(strings.Join(inner[1:], " "), depth+1)
			case listed("bash sh", inner[0]) && len(inner) > 2 && strings.HasSuffix(inner[1], "c"):
				found = firstPublishing(inner[2], depth+1)
			}
		}
	})
	return found
}

// How far into a command that runs another the other is looked for. Each word may lead to the rest being parsed again.
const maxWrapperWords, maxShellDepth = 12, 2

// ProgramOf names the one program in a line for bash that could open a connection, or else is "bash". A host
// is granted to that name, as it is without bash.
func ProgramOf(line string) string {
	var names []string
	eachCall(line, func(call *syntax.CallExpr) {
		if len(call.Args) == 0 {
			return
		}
		inv := Invocation{Args: []string{call.Args[0].Lit()}}
		if name := inv.Args[0]; !inv.Observes() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	if len(names) != 1 || names[0] == "" || strings.ContainsFunc(names[0], needsQuotes) {
		return BashGrant.Subject
	}
	return names[0]
}

// ReplaceArguments returns a line for bash in which each plain word that starts with prefix has been through replace.
func ReplaceArguments(line, prefix string, replace func(string) (string, error)) (_ string, err error) {
	if !strings.Contains(line, prefix) {
		return line, nil
	}
	var words []*syntax.Word
	eachCall(line, func(call *syntax.CallExpr) { words = append(words, call.Args...) })
	slices.SortFunc(words, func(a, b *syntax.Word) int { return int(b.Pos().Offset()) - int(a.Pos().Offset()) })
	for _, word := range words {
		if text := wordText(word.Parts); strings.HasPrefix(text, prefix) && !strings.Contains(text, "$") {
			replaced, err := replace(text)
			if err != nil {
				return "", err
			} else if replaced != text {
				line = line[:word.Pos().Offset()] + Quote([]string{replaced}) + line[word.End().Offset():]
			}
		}
	}
	return line, nil
}
