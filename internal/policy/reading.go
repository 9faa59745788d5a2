package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// That a command usually only reads is a matter of speed alone. A repository's settings can make git run
// anything, so the sandbox holds such a command at its first change until there is a checkpoint.

// UsuallyReads reports whether none of the step's programs is likely to change a file.
func (s Step) UsuallyReads() bool {
	return !slices.ContainsFunc(s.Invocations, func(inv Invocation) bool { return !usuallyReads(inv.Args) })
}

func usuallyReads(args []string) bool {
	switch last := args[len(args)-1]; {
	case Invocation{Args: args}.Observes(), len(args) == 2 && listed("--version -version -v -V version --help", last):
		return true
	case args[0] == "bash" && len(args) > 2 && slices.Contains(args, "-c"):
		reads := true
		eachCall(last, func(call *syntax.CallExpr) {
			inner := callWords(call)
			reads = reads && (len(inner) == 0 || inner[0] != "bash" && usuallyReads(inner))
		})
		return reads
	case args[0] == "git":
		return gitUsuallyReads(args[1:])
	case args[0] == "npm":
		return len(args) > 1 && listed("ls list view explain root prefix", args[1])
	case args[0] == "sed":
		return !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-i") })
	}
	return listed("[ awk basename cmp command date df diff dirname du file id jq printf readlink realpath rg sha256sum sort stat test tr tree type uname uniq which whoami", args[0])
}

func gitUsuallyReads(args []string) bool {
	for len(args) > 1 && strings.HasPrefix(args[0], "-") {
		if args[0] == "-C" || args[0] == "-c" {
			args = args[1:]
		}
		args = args[1:]
	}
	if len(args) == 0 {
		return true
	}
	// These list what there is, unless they are given a name.
	if listed("branch tag remote reflog", args[0]) {
		return !slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	}
	return len(args) > 1 && listed("list show --list -l --get", args[1]) ||
		listed("blame cat-file check-ignore describe diff for-each-ref grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show show-ref status", args[0])
}
