package policy

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Limits on what globs and braces can turn one command line into.
const (
	maxArguments     = 100_000
	maxArgumentBytes = 4 << 20
	maxGlobEntries   = 1_000_000
	// maxBracedParts bounds the braces and quotes of a word with braces, whose cost grows with their square.
	maxBracedParts = 100
)

var errTooManyArguments = errors.New("it expands to too many arguments; use a narrower pattern, find or grep -r")

// Shell is the state that one pipeline leaves for the next.
type Shell struct {
	// Dir is the working directory, a real path in the workspace.
	Dir    string
	Status int
}

// Invocation is one program, ready to start.
type Invocation struct {
	Args []string
	// Env holds the NAME=value pairs that stood before the command.
	Env []string
	// Stdin is a real path to read; failing that, StdinText is the input, if it is not nil.
	Stdin          string
	StdinText      *string
	Stdout, Stderr Stream
}

// expander turns words into arguments, within one budget for the whole command line.
type expander struct {
	policy    rules
	shell     Shell
	arguments int
	bytes     int
	entries   int
}

func (e *expander) config() *expand.Config {
	env := expand.ListEnviron(
		"HOME="+e.policy.Paths.OwnerHome, "PWD="+e.shell.Dir, "PATH="+e.policy.SearchPath, "?="+strconv.Itoa(e.shell.Status))
	return &expand.Config{Env: env}
}

func (e *expander) invocation(c command) (Invocation, Decision) {
	inv := Invocation{Stdout: c.stdout, Stderr: c.stderr}
	config := e.config()
	var err error
	if inv.Args, err = e.fields(config, c.call.Args); err != nil {
		return inv, deny("C3", "the command cannot be expanded: %v", err)
	}
	for _, assign := range c.call.Assigns {
		value, err := e.text(config, assign.Value)
		if err != nil {
			return inv, deny("C3", "the value of %s cannot be expanded: %v", assign.Name.Value, err)
		}
		inv.Env = append(inv.Env, assign.Name.Value+"="+value)
	}
	if c.stdin == nil {
		return inv, allow("C3", "")
	}
	input, err := e.stdinText(config, c.stdin)
	switch {
	case err != nil:
		return inv, deny("C3", "the input cannot be expanded: %v", err)
	case c.stdin.Op != syntax.RdrIn:
		inv.StdinText = &input
	case input == nullDevice:
		inv.StdinText = new("")
	default:
		var decision Decision
		inv.Stdin, decision = e.policy.Paths.Check(e.shell.Dir, literalTilde(input))
		return inv, decision
	}
	return inv, allow("C3", "")
}

func (e *expander) fields(config *expand.Config, words []*syntax.Word) ([]string, error) {
	var args []string
	for _, word := range words {
		fields, err := e.word(config, word, e.glob)
		if err != nil {
			return nil, err
		}
		args = append(args, fields...)
	}
	if len(args) == 0 {
		return nil, errors.New("it names no program")
	}
	return args, nil
}

// word checks the budget as it goes, since braces can multiply one long word by thousands.
func (e *expander) word(config *expand.Config, word *syntax.Word, fieldsOf func(*expand.Config, *syntax.Word) ([]string, error)) (fields []string, _ error) {
	if braces := strings.Count(unquotedText(word), "{"); braces > 0 && braces+len(word.Parts) > maxBracedParts {
		return nil, errors.New("a word has too many braces; put it in quotes if it is text")
	}
	for choice, err := range braceChoices(word) {
		var matches []string
		if err == nil && unquotedText(choice) != "" { // The empty half of {,a} is no word.
			matches, err = fieldsOf(config, choice)
		}
		if err != nil {
			return nil, err
		}
		e.arguments += max(1, len(matches))
		for _, match := range matches {
			e.bytes += len(match)
		}
		if e.arguments > maxArguments || e.bytes > maxArgumentBytes || e.entries > maxGlobEntries {
			return nil, errTooManyArguments
		}
		fields = append(fields, matches...)
	}
	return fields, nil
}

// text expands a word that is neither split nor matched against files.
func (e *expander) text(config *expand.Config, word *syntax.Word) (string, error) {
	if word == nil {
		return "", nil
	}
	// expand.Literal would keep the backslashes of unquoted text.
	fields, err := e.word(config, word, unmatched)
	if len(fields) > 1 {
		return "", errors.New("it stands for several words; put it in quotes")
	}
	return strings.Join(fields, ""), err
}

func (e *expander) stdinText(config *expand.Config, r *syntax.Redirect) (string, error) {
	if r.Op != syntax.Hdoc {
		input, err := e.text(config, r.Word)
		if r.Op == syntax.WordHdoc {
			input += "\n"
		}
		return input, err
	}
	if r.Hdoc == nil {
		return "", nil
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return r.Hdoc.Lit(), nil // A quoted delimiter makes the body plain text.
	}
	return expand.Document(config, r.Hdoc)
}

// literalTilde keeps a ~ that the shell left alone from being read as the home directory.
func literalTilde(name string) string {
	if strings.HasPrefix(name, "~") {
		return "." + string(filepath.Separator) + name
	}
	return name
}
