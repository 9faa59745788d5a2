package policy

import (
	"errors"
	"slices"
	"strings"

	"baihu/internal/authority"
)

// RunCommand runs a command line.
type RunCommand struct {
	Line string
	// WantsBash asks for bash if the line needs it.
	WantsBash bool
	// SearchPath is what $PATH expands to, and Installed reports whether a program is on it.
	SearchPath string
	Installed  func(name string) bool
	// Unconfined says why the kernel sandbox cannot hold it, or "". It is not called for a line that is refused anyway.
	Unconfined func() string
	// Approved is the [Approval] that was given when the line was scheduled.
	Approved string
	// Inspected is set if some hosts' requests are judged one by one (S7), and can be asked about while it runs.
	Inspected bool
}

func (e RunCommand) decide(p rules) Decision {
	p = e.complete(p)
	decision := p.mayAct("be run")
	if decision.Verdict == Deny {
		return decision
	}
	script, unparsed := Parse(e.Line)
	if decision = e.decideHow(p, script, unparsed); decision.Verdict == Deny {
		return decision
	}
	if decision = p.Unconfined(decision, e.Unconfined()); Covers(e.Approved, decision) {
		decision.Verdict, decision.Reason = Allow, "it was approved when the schedule was made: "+decision.Reason
	}
	decision.Script = script
	return decision
}

// withoutBash decides about a line as one to be run from its parsed tree (C3).
func (p rules) withoutBash(script Script, unparsed error) Decision {
	if refusal, refused := errors.AsType[Refusal](unparsed); refused {
		return refusal.Decision
	}
	return p.Command(script)
}

// Next expands one of the line's pipelines and decides about it again, just before it runs.
func (e RunCommand) Next(a authority.Authority, facts Facts, pipeline Pipeline, shell Shell) (Step, Decision) {
	p := e.complete(rulesFor(a, facts))
	if e.usesBash(p) {
		p = p.forReading()
	}
	return p.Step(pipeline, shell)
}

// Observes reports whether no part of the line can change a file.
func (e RunCommand) Observes(a authority.Authority, facts Facts) bool {
	p := e.complete(rulesFor(a, facts))
	script, err := Parse(e.Line)
	if err == nil && e.usesBash(p) {
		return p.onlyReads(e.Line, script)
	}
	return err == nil && p.Observes(script)
}

func (e RunCommand) complete(p rules) rules {
	p.SearchPath, p.Installed = e.SearchPath, e.Installed
	p.defersPublishing = func() bool { return e.Inspected && e.Unconfined() == "" }
	return p
}

// Command decides about a whole command line before any of it runs, supposing that each cd works.
func (p rules) Command(script Script) Decision {
	decision := p.mayAct("be run")
	e := expander{policy: p, shell: Shell{Dir: p.Paths.Workspace}}
	for _, pipeline := range script {
		if decision.Verdict == Deny {
			return decision
		}
		step, verdict := e.pipeline(pipeline)
		decision, e.shell.Dir = decision.and(verdict), step.Dir
	}
	if decision.Verdict == Allow {
		decision.Rule, decision.Reason = "C1", "every program is approved and every path is allowed"
	}
	return decision
}

// Unconfined adds to the decision about a command why the kernel sandbox cannot hold it, if it cannot.
func (p rules) Unconfined(decision Decision, why string) Decision {
	if why == "" {
		return decision
	}
	if slices.ContainsFunc(p.Paths.Hidden, func(path string) bool { return p.Paths.files.Exists(path) }) {
		return deny("H5", "%s, and could read what is private to the owner; use the file tools", why)
	}
	return decision.and(p.needsApproval("C8", why))
}

// Step is a pipeline with its words expanded.
type Step struct {
	Invocations []Invocation
	// Dir is the working directory afterwards, which differs if the step is a cd.
	Dir string
}

// Step expands a pipeline and decides about it. The caller does so again just before running it,
// since the pipelines before it may have changed what its globs and symlinks lead to.
func (p rules) Step(pipeline Pipeline, shell Shell) (Step, Decision) {
	e := expander{policy: p, shell: shell}
	step, decision := e.pipeline(pipeline)
	return step, p.mayAct("be run").and(decision)
}

// Observes reports whether no part of the script can change a file.
func (p rules) Observes(script Script) bool {
	return !slices.ContainsFunc(script, func(pipeline Pipeline) bool {
		step, decision := p.Step(pipeline, Shell{Dir: p.Paths.Workspace})
		return decision.Verdict != Allow || !step.Observes()
	})
}

// Programs names those that could open a connection. A host is granted to that name.
func (s Step) Programs() string {
	var names []string
	for _, inv := range s.Invocations {
		if !inv.Observes() && !slices.Contains(names, inv.Args[0]) {
			names = append(names, inv.Args[0])
		}
	}
	return strings.Join(names, " | ")
}

// Observes reports whether the step's programs are all known to change nothing and run nothing.
func (s Step) Observes() bool {
	return !slices.ContainsFunc(s.Invocations, func(inv Invocation) bool { return !inv.Observes() })
}

// Observes reports whether the program is known to change nothing and run nothing.
func (inv Invocation) Observes() bool {
	switch inv.Args[0] {
	case "cat", "cut", "echo", "grep", "head", "ls", "nl", "pwd", "tail", "wc":
		return true
	case "sed": // Only the way in which models read a part of a file.
		args := inv.Args
		return len(args) > 2 && args[1] == "-n" && strings.TrimLeft(args[2], "0123456789,$") == "p" &&
			!slices.ContainsFunc(args[3:], func(arg string) bool { return strings.HasPrefix(arg, "-") })
	case "find":
		return !slices.ContainsFunc(inv.Args, findActs)
	}
	_, builtin := inv.Builtin()
	return builtin
}

// Echo returns what the step prints if it is an echo with no option, pipe or input. As in every shell,
// that starts no program.
func (s Step) Echo() (text string, ok bool) {
	inv := s.Invocations[0]
	if len(s.Invocations) > 1 || inv.Args[0] != "echo" || inv.Stdin != "" {
		return "", false
	}
	text = strings.Join(inv.Args[1:], " ") + "\n"
	return text, text[0] != '-'
}

// Builtin returns the status of a command that starts no program.
func (inv Invocation) Builtin() (status int, ok bool) {
	switch inv.Args[0] {
	case "true", ":", "cd":
		return 0, true
	case "false":
		return 1, true
	}
	return 0, false
}

func (e *expander) pipeline(pipeline Pipeline) (Step, Decision) {
	step, decision := Step{Dir: e.shell.Dir}, allow("C1", "")
	for _, c := range pipeline.commands {
		inv, expanded := e.invocation(c)
		if expanded.Verdict != Allow {
			return step, expanded
		}
		step.Invocations = append(step.Invocations, inv)
		if inv.Args[0] != "cd" {
			decision = decision.and(e.policy.invocation(e.shell.Dir, inv, 0))
			continue
		}
		dir, moved := e.policy.changeDir(e.shell.Dir, inv.Args[1:])
		if decision = decision.and(moved); moved.Verdict == Allow && len(pipeline.commands) == 1 {
			step.Dir = dir
		}
	}
	return step, decision
}

func (p rules) changeDir(dir string, args []string) (string, Decision) {
	if len(args) == 0 {
		return p.Paths.Workspace, allow("C3", "")
	}
	if len(args) > 1 || strings.HasPrefix(args[0], "-") {
		return "", deny("C3", "cd takes one directory and no options")
	}
	resolved, decision := p.Paths.Check(dir, literalTilde(args[0]))
	if decision.Verdict == Allow && !p.Paths.Contains(p.Paths.Workspace, resolved) {
		return "", deny("C3", "cd works only within the workspace; name the file by its path instead")
	}
	return resolved, decision
}

// maxNesting bounds commands that run commands, which keeps the time linear.
const maxNesting = 8

func (p rules) invocation(dir string, inv Invocation, depth int) Decision {
	if depth > maxNesting {
		return deny("C3", "commands that run commands are nested more than %d deep; run the innermost itself", maxNesting)
	}
	decision := allow("C1", "")
	if _, builtin := inv.Builtin(); !builtin {
		decision = p.program(dir, inv.Args, depth)
	}
	for _, assignment := range inv.Env {
		decision = decision.and(p.variable(assignment))
	}
	return decision
}

func (p rules) program(dir string, args []string, depth int) Decision {
	decision := p.programName(args[0])
	if decision.Verdict == Deny {
		return decision
	}
	if p.Level == Supervised && publishes(args) {
		line := Quote(args)
		decision = decision.and(p.publish(line, Grant{Publish, p.inDir(dir, line)}))
	}
	operands, nested := fileOperands(args)
	decision = decision.and(p.operands(dir, operands))
	for _, inner := range nested {
		decision = decision.and(p.invocation(dir, inner, depth+1))
	}
	return decision
}

func (p rules) inDir(dir, line string) string {
	if dir == p.Paths.Workspace {
		return line
	}
	return Quote([]string{"cd", p.Paths.Display(dir)}) + " && " + line
}

func (p rules) programName(name string) Decision {
	switch name {
	case "", ".", "alias", "eval", "exec", "exit", "popd", "pushd", "read", "set", "source", "trap", "ulimit", "umask", "unset", "wait":
		return deny("C3", "there is no shell, so %q cannot run; join plain commands with &&, ||, ; or |", name)
	case "command", "type", "hash":
		return deny("C3", "there is no shell, so %q cannot run; call the program itself, with --version to see whether it is there", name)
	}
	if strings.ContainsAny(name, `/\:`) {
		return deny("C4", "%q is a path, and programs are only taken from the search path; use the bare name, "+
			"or pass a script to its interpreter or package manager", name)
	}
	if p.authority.BarsProgram(name) {
		return deny("A7", "%q is not among the programs that this turn was given", name)
	}
	if entry := p.commandEntry(name); entry != "" {
		return allow("C1", "").by(entry)
	}
	if p.Installed != nil && !p.Installed(name) {
		if p.Installed(name + "3") {
			return deny("C1", "%q is not installed; use %s3", name, name)
		}
		return deny("C1", "%q is not installed, or not on the search path", name)
	}
	reason := Quote([]string{name}) + " is not in autonomy.allowed_commands" + listing(p.AllowedCommands)
	return p.outsideAllowlist("C1", reason, Grant{RunProgram, name})
}

// commandEntry names the entry of the allowlist that admits a program, or is "".
func (p rules) commandEntry(name string) string {
	for _, entry := range []string{name, "*"} {
		if slices.Contains(p.AllowedCommands, entry) {
			return "autonomy.allowed_commands: " + entry
		}
	}
	return ""
}

func listing(programs []string) string { return " (" + strings.Join(programs, " ") + ")" }

// ForQuestion is the reason without the allowlist, which only the model needs.
func (d Decision) ForQuestion(a authority.Authority) string {
	return strings.ReplaceAll(d.Reason, listing(a.Programs()), "")
}

// Quote writes arguments as a command line that reads back as the same arguments.
func Quote(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		if quoted[i] = arg; arg == "" || strings.ContainsFunc(arg, needsQuotes) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func needsQuotes(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@,%=", r)
}
