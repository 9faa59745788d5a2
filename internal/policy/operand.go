package policy

import (
	"path/filepath"
	"slices"
	"strings"
)

const nullDevice = "/dev/null"

// role is what a program does with an argument.
type role int

const (
	// perhapsFile is for arguments of unknown meaning. An absolute one counts as a path only if its
	// first component exists, which tells /etc/passwd from /api/users.
	perhapsFile role = iota
	file
	// link is a file that is not followed if it is a symlink.
	link
	// workDir is a directory that later operands are relative to.
	workDir
	plainText
)

type operand struct {
	name string
	role role
}

func (p rules) operands(dir string, operands []operand) Decision {
	for _, op := range operands {
		name, isFileURL := strings.CutPrefix(op.name, "file://")
		if op.role == plainText || name == nullDevice || op.role == perhapsFile && !isFileURL && !p.looksLikePath(name) {
			continue
		}
		resolved, decision := p.Paths.Check(dir, literalTilde(name))
		if decision.Verdict != Allow && (op.role != link || !p.isLinkInside(dir, name)) {
			decision.Rule = "C5, " + decision.Rule
			return decision
		}
		if op.role == workDir && p.Paths.Contains(p.Paths.Workspace, resolved) {
			dir = resolved
		}
	}
	return allow("C5", "")
}

func (p rules) looksLikePath(name string) bool {
	if p.Paths.windows && !hasDrive(name) && strings.Contains(name, ":") {
		return false // Such as test:unit, which is no data stream.
	}
	if !strings.HasPrefix(name, "/") {
		return !strings.Contains(name, "://")
	}
	top, _, _ := strings.Cut(strings.TrimLeft(name, "/"), "/")
	return p.Paths.files.Exists("/" + top)
}

// isLinkInside reports whether name itself is allowed, wherever it points.
func (p rules) isLinkInside(dir, name string) bool {
	parent, base := filepath.Split(name)
	resolved, decision := p.Paths.Check(dir, literalTilde(parent))
	return decision.Verdict == Allow && filepath.IsLocal(base) && base != "." &&
		p.Paths.Reach(name, filepath.Join(resolved, base)).Verdict == Allow
}

// usage is as much of a program's syntax as it takes to tell files from text.
type usage struct {
	// textOptions and fileOptions take a value.
	textOptions, fileOptions string
	// patternOptions is set if the first operand is a pattern, unless one of these options gave it.
	patternOptions string
	operands       role
}

const (
	grepPatternOptions = "-e --regexp --reg --rege --regex -f --file"
	grepTextOptions    = "-e --regexp --reg --rege --regex -A -B -C -m --include --exclude --exclude-dir " +
		"--max-count --context --after-context --before-context"
	commonTextOptions = "--grep --message --format --filter --testNamePattern --test-name-pattern --base"
)

func usageOf(program string) usage {
	switch program {
	case "echo", "printf", "pwd", "tr", "basename", "dirname", "expr":
		return usage{operands: plainText}
	case "cat", "head", "tail", "wc", "cp", "touch", "mkdir", "tee", "diff", "stat":
		return usage{operands: file, fileOptions: "--files0-from"}
	case "rm", "unlink", "readlink":
		return usage{operands: link}
	case "ls":
		return usage{operands: file, textOptions: "-I --ignore --hide"}
	case "cut", "sort":
		return usage{operands: file, textOptions: "-d -t --delimiter --output-delimiter", fileOptions: "-o"}
	case "grep", "egrep", "fgrep":
		return usage{
			operands: file, patternOptions: grepPatternOptions, fileOptions: "-f --file --exclude-from",
			textOptions: grepTextOptions + " -d -D --label --directories --devices --binary-files",
		}
	case "rg", "git grep":
		return usage{operands: file, patternOptions: grepPatternOptions, fileOptions: "-f --file", textOptions: grepTextOptions + " -g --glob -t --type"}
	case "sed", "awk":
		return usage{operands: file, patternOptions: "-e --expression -f --file", fileOptions: "-f --file", textOptions: "-e --expression -F -v"}
	case "node", "python", "python3", "ruby", "perl", "sh", "bash":
		return usage{textOptions: commonTextOptions + " -c -e -p --eval --print"}
	case "git add", "git rm", "git restore", "git status", "git check-ignore":
		return usage{operands: link}
	case "git config", "git sparse-checkout":
		return usage{operands: plainText, fileOptions: "-f --file"}
	case "git commit", "git tag", "git merge", "git stash", "git notes":
		return usage{textOptions: "-m --message --author --trailer", fileOptions: "-F --file"}
	case "git log", "git show", "git diff", "git blame", "git shortlog":
		return usage{textOptions: "-S -G -L --grep --author --format"}
	}
	return usage{textOptions: commonTextOptions}
}

// fileOperands returns the arguments of a command that may name files, and the commands that it
// would run in turn.
func fileOperands(args []string) (operands []operand, nested []Invocation) {
	switch args[0] {
	case "xargs":
		return launcherOperands(args, usage{fileOptions: "-a --arg-file", textOptions: "-d -E -I -L -n -P -s --delimiter --max-args --max-procs"})
	case "timeout", "nice", "nohup", "env":
		return launcherOperands(args, usage{fileOptions: "-C --chdir", textOptions: "-k -n -s -u --kill-after --signal --unset"})
	case "npm", "pnpm", "yarn", "cargo":
		// What follows their -- is another program's options.
		args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--" })
	case "find":
		return findOperands(args[1:])
	case "git":
		global, subcommand := splitGit(args[1:])
		operands = usage{textOptions: "-c", fileOptions: "-C --git-dir --work-tree"}.split(global)
		if len(subcommand) > 0 {
			operands = append(operands, usageOf("git "+subcommand[0]).split(subcommand[1:])...)
		}
		return operands, nil
	}
	return usageOf(args[0]).split(args[1:]), nil
}

// launcherOperands parts a program such as xargs from the command that it runs, so that to approve
// the one is not to approve every other.
func launcherOperands(args []string, u usage) ([]operand, []Invocation) {
	var inner Invocation
	needsDuration := args[0] == "timeout"
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "-"):
			option, _, attached := u.option(arg)
			if _, takesValue := u.valueRole(option); takesValue && !attached {
				i++
			}
		case needsDuration:
			needsDuration = false
		case args[0] == "env" && strings.Contains(arg, "="):
			inner.Env = append(inner.Env, arg)
		default:
			inner.Args = args[i:]
			return u.split(args[1:i]), []Invocation{inner}
		}
	}
	return u.split(args[1:]), nil
}

// split reads arguments as getopt_long does.
func (u usage) split(args []string) []operand {
	var values, positional []operand
	patternFirst := u.patternOptions != ""
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			for _, arg := range args[i+1:] {
				positional = append(positional, operand{arg, u.operands})
			}
			break
		}
		if len(args[i]) < 2 || args[i][0] != '-' {
			positional = append(positional, operand{args[i], u.operands})
			continue
		}
		option, value, attached := u.option(args[i])
		role, takesValue := u.valueRole(option)
		if takesValue && !attached && i+1 < len(args) {
			i++
			value, attached = args[i], true
		}
		if attached {
			values = append(values, operand{value, role})
		}
		patternFirst = patternFirst && !listed(u.patternOptions, option)
	}
	if patternFirst && len(positional) > 0 {
		positional = positional[1:]
	}
	return append(values, positional...)
}

// option finds the option in arg that takes a value: --name=value, or a letter of -abcVALUE.
func (u usage) option(arg string) (option, value string, attached bool) {
	if strings.HasPrefix(arg, "--") {
		return strings.Cut(arg, "=")
	}
	for i := 1; i < len(arg); i++ {
		option = "-" + arg[i:i+1]
		if _, takesValue := u.valueRole(option); takesValue {
			return option, arg[i+1:], i+1 < len(arg)
		}
	}
	return arg, "", false
}

func (u usage) valueRole(option string) (_ role, takesValue bool) {
	switch {
	case listed(u.textOptions, option):
		return plainText, true
	case listed(u.fileOptions, option) && option == "-C":
		return workDir, true
	case listed(u.fileOptions, option):
		return file, true
	case u.operands == plainText:
		return plainText, false
	}
	return perhapsFile, false
}

const (
	findRunActions   = "-exec -execdir -ok -okdir"
	findWriteActions = "-fprint* -fls"
	findTextTests    = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -perm -printf"
)

func findActs(arg string) bool {
	return arg == "-delete" || listed(findRunActions, arg) || listed(findWriteActions, arg)
}

// findOperands takes every word for a file unless it follows a test that wants text. The values of
// the other tests, such as the f of -type f, pass as harmless relative paths.
func findOperands(args []string) (operands []operand, nested []Invocation) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case !strings.HasPrefix(arg, "-"):
			operands = append(operands, operand{arg, file})
		case listed(findTextTests, arg):
			i++
		case listed(findRunActions, arg) && i+1 < len(args):
			end := i + 2
			for end < len(args) && args[end] != ";" && (args[end] != "+" || args[end-1] != "{}") {
				end++
			}
			nested = append(nested, Invocation{Args: args[i+1 : end]})
			i = end
		}
	}
	return operands, nested
}
