package policy

import (
	"slices"
	"strings"
)

// publish decides about a command that publishes. What a line would push is up to git's settings and hooks, so a yes
// to it cannot stand for a request with a key. Where there are keys, the line's question is therefore put off: on a
// host that has one, the request's own takes its place, and any other host is not reached without it.
func (p rules) publish(command string, grant Grant) Decision {
	decision := p.outsideAllowlist("A2", command+" publishes", grant)
	if decision.Verdict == Ask && p.defersPublishing != nil && p.defersPublishing() {
		decision = allow("A2", "")
		decision.Deferred = []Grant{grant}
	}
	return decision
}

// publishes reports whether a command sends the owner's work to a remote or a registry. A script can
// publish unseen, so the boundary is the sandbox's proxy; this is the question that an owner expects.
func publishes(args []string) bool {
	switch args[0] {
	case "git":
		global, subcommand := splitGit(args[1:])
		// An alias or a corrected typo could stand for push.
		renames := slices.ContainsFunc(global, func(arg string) bool {
			arg = strings.ToLower(arg)
			return strings.Contains(arg, "alias.") || strings.Contains(arg, "help.autocorrect")
		})
		return renames || len(subcommand) > 0 && (listed("push send-pack http-push send-email", subcommand[0]) ||
			listed("subtree lfs submodule", subcommand[0]) && slices.ContainsFunc(subcommand, mentionsPush))
	case "npm", "pnpm", "yarn":
		// npm takes any unambiguous abbreviation of a command.
		return namesSubcommand(args[1:], "run run-script test t install i add view info search ls exec", func(word string) bool {
			return abbreviates(word, "publish", 2) || abbreviates(word, "unpublish", 3)
		})
	case "cargo":
		return namesSubcommand(args[1:], "build check test run add search", func(word string) bool { return word == "publish" || word == "yank" })
	}
	return false
}

func abbreviates(word, command string, least int) bool {
	return len(word) >= least && strings.HasPrefix(command, word)
}

func mentionsPush(arg string) bool { return slices.Contains(strings.Fields(arg), "push") }

// namesSubcommand looks at every word, since an option's value can stand before the subcommand,
// unless the very first is one of the ordinary subcommands.
func namesSubcommand(args []string, ordinary string, match func(string) bool) bool {
	return len(args) > 0 && !listed(ordinary, args[0]) && slices.ContainsFunc(args, match)
}

// splitGit parts git's own options from the subcommand and its arguments.
func splitGit(args []string) (global, subcommand []string) {
	i := 0
	for i < len(args) && strings.HasPrefix(args[i], "-") {
		if listed("-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source --shallow-file", args[i]) {
			i++
		}
		i++
	}
	i = min(i, len(args))
	return args[:i], args[i:]
}
