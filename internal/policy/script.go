package policy

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// MaxCommandBytes is the longest command line, the kernel's own limit for one argument.
const MaxCommandBytes = 128 << 10

// maxPipelineLength keeps a pipeline's open files within what one message to the sandbox can carry.
const maxPipelineLength = 32

// Script is a command line in the supported subset of the shell: pipelines, run in order.
type Script []Pipeline

// Pipeline is one or more commands joined by |.
type Pipeline struct {
	When     Condition
	negated  bool
	commands []command
}

// Status returns the pipeline's status, given that of its last command.
func (p Pipeline) Status(last int) int {
	switch {
	case !p.negated:
		return last
	case last == 0:
		return 1
	}
	return 0
}

// Condition says how a pipeline depends on the status of the one before.
type Condition int

// The conditions, written ; && and || in the shell.
const (
	Always Condition = iota
	AfterSuccess
	AfterFailure
)

// Holds reports whether a pipeline runs, given the status so far.
func (c Condition) Holds(status int) bool { return c == Always || (c == AfterSuccess) == (status == 0) }

// Stream is where a command's output goes.
type Stream int

// The streams. Stdout is the next command of the pipeline, if there is one.
const (
	Stdout Stream = iota
	Stderr
	Discard
)

type command struct {
	call           *syntax.CallExpr
	stdin          *syntax.Redirect
	stdout, stderr Stream
}

// Refusal is a denial as an error.
type Refusal struct{ Decision }

func (r Refusal) Error() string { return "refused (" + r.Rule + "): " + r.Reason }

func refuse(rule, format string, args ...any) error { return Refusal{deny(rule, format, args...)} }

// Parse reads a command line. Its error is a [Refusal].
func Parse(line string) (Script, error) {
	if unfit := checkLine(line); unfit.Verdict != Allow {
		return nil, Refusal{unfit}
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(shallowReader{strings.NewReader(line)}, "")
	if err != nil {
		return nil, refuse("C3", "the command is not valid shell syntax: %v", err)
	}
	if len(file.Stmts) == 0 {
		return nil, refuse("C3", "the command is empty")
	}
	for node := range syntax.Preorder(file) {
		if err := cmp.Or(checkNode(node), checkLikeBash(node, line)); err != nil {
			return nil, err
		}
	}
	var script Script
	for _, stmt := range file.Stmts {
		if err := script.add(stmt, Always); err != nil {
			return nil, err
		}
	}
	return script, nil
}

// checkLine decides whether a line can be given to a program at all.
func checkLine(line string) Decision {
	switch {
	case len(line) > MaxCommandBytes:
		return deny("C3", "the command is longer than %d KiB; put long text in a file with file_write", MaxCommandBytes>>10)
	case strings.ContainsRune(line, 0):
		return deny("C3", "a command may not contain a NUL byte")
	case strings.TrimSpace(line) == "":
		return deny("C3", "the command is empty")
	}
	return allow("C3", "")
}

// shallowReader stops the parser, which has no limit of its own, before nesting exhausts the stack and
// ends the process. The parser reads a kilobyte at a time, from wherever its recursion has got to.
type shallowReader struct{ *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	const maxFrames = 2000
	if r.Size() > int64(len(p)) && runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return r.Reader.Read(p)
}

// knownVariables are all that a command line can expand.
var knownVariables = []string{"?", "HOME", "PATH", "PWD"}

// checkNode admits only the listed kinds of syntax, so whatever the parser learns next is refused.
func checkNode(node syntax.Node) error {
	switch node := node.(type) {
	case *syntax.File, *syntax.BinaryCmd, *syntax.Redirect, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.Comment:
		return nil
	case *syntax.Stmt:
		if node.Background || node.Coprocess {
			return refuse("C3", "& is not supported, since no process outlives its command; run it in the foreground, or set background: true")
		}
		if node.Cmd == nil {
			return refuse("C2", "a redirection needs a command; use file_write to create a file")
		}
		return nil
	case *syntax.CallExpr:
		if len(node.Args) == 0 {
			return refuse("C3", "shell variables are not supported; write the value out, or put NAME=value before a command")
		}
		return nil
	case *syntax.Assign:
		if node.Append || node.Index != nil || node.Array != nil {
			return refuse("C3", "only the form NAME=value is supported before a command")
		}
		return nil
	case *syntax.ParamExp:
		if !node.Short {
			return refuse("C2", "${...} is not allowed; write the value out, or use single quotes if it is text")
		}
		if !slices.Contains(knownVariables, node.Param.Value) {
			return refuse("C3", "$%s is not set: only $?, $HOME, $PATH and $PWD are; use single quotes if it is text", node.Param.Value)
		}
		return nil
	case *syntax.CmdSubst, *syntax.ArithmExp:
		return refuse("C2", "$(...) and backticks are not allowed; run the inner command first and use its output, or use single quotes "+
			"if it is text (quoted text may have several lines, and git commit -F - <<'EOF' works)")
	case *syntax.Subshell, *syntax.Block:
		return refuse("C3", "( ) and { } are not supported; leave them out, as in cd src && npm test, or quote them if they are text")
	case *syntax.ForClause, *syntax.WhileClause:
		return refuse("C3", "loops are not supported; give the program all the files at once, or use find -exec")
	case *syntax.TimeClause:
		return refuse("C3", "time is not supported; run the command without it")
	case *syntax.DeclClause:
		return refuse("C3", "%s is not supported; put NAME=value before the command that needs it", node.Variant.Value)
	default:
		return refuse("C3", "conditionals, functions, process substitution and extended globs are not supported; join plain commands with &&, ||, ; or |")
	}
}

func (s *Script) add(stmt *syntax.Stmt, when Condition) error {
	if list, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (list.Op == syntax.AndStmt || list.Op == syntax.OrStmt) {
		// The two operators have equal precedence and group to the left, so the tree is a list.
		if err := s.add(list.X, when); err != nil {
			return err
		}
		if list.Op == syntax.AndStmt {
			return s.add(list.Y, AfterSuccess)
		}
		return s.add(list.Y, AfterFailure)
	}
	pipeline := Pipeline{When: when, negated: stmt.Negated}
	if err := pipeline.add(stmt); err != nil {
		return err
	}
	if len(pipeline.commands) > maxPipelineLength {
		return refuse("C3", "a pipeline may have at most %d commands", maxPipelineLength)
	}
	*s = append(*s, pipeline)
	return nil
}

func (p *Pipeline) add(stmt *syntax.Stmt) error {
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		if err := p.add(pipe.X); err != nil {
			return err
		}
		if last := &p.commands[len(p.commands)-1]; pipe.Op == syntax.PipeAll {
			last.stderr = last.stdout
		}
		return p.add(pipe.Y)
	}
	c := command{call: stmt.Cmd.(*syntax.CallExpr), stdout: Stdout, stderr: Stderr}
	for _, redirect := range stmt.Redirs {
		if err := c.redirect(redirect); err != nil {
			return err
		}
	}
	p.commands = append(p.commands, c)
	return nil
}

func (c *command) redirect(r *syntax.Redirect) error {
	operator, target := r.Op.String(), r.Word.Lit()
	if r.N != nil {
		operator = r.N.Value + operator
	}
	switch operator {
	case "<", "0<", "<<", "<<<":
		c.stdin = r
		return nil
	case "<<-":
		return refuse("C3", "<<- is not supported; use << with no indentation")
	}
	switch operator + target {
	case ">/dev/null", ">>/dev/null", "1>/dev/null", "1>>/dev/null":
		c.stdout = Discard
	case "2>/dev/null", "2>>/dev/null":
		c.stderr = Discard
	case "&>/dev/null", "&>>/dev/null":
		c.stdout, c.stderr = Discard, Discard
	case "2>&1":
		c.stderr = c.stdout
	case ">&2", "1>&2":
		c.stdout = c.stderr
	default:
		return refuse("C2", "the redirection %s is not allowed; use file_write to write a file (2>&1, >/dev/null, 2>/dev/null and < file work)", operator)
	}
	return nil
}
