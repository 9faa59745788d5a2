package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const ignoreFile = ".gitignore"

// ignoreRule is one line of a .gitignore.
type ignoreRule struct {
	dir                        string
	pattern                    string
	anchored, dirOnly, negated bool
}

type ignoreRules []ignoreRule

// ignoreRulesAbove gathers the rules that the directories between the workspace and resolved lay down.
// If they ignore resolved itself, it was asked for in spite of them, and none apply.
func (w *Workspace) ignoreRulesAbove(resolved string) ignoreRules {
	if resolved == w.Paths.Workspace || !w.Paths.Contains(w.Paths.Workspace, resolved) {
		return nil
	}
	parent := filepath.Dir(resolved)
	rules := w.addIgnoreRules(w.ignoreRulesAbove(parent), parent)
	if rules.ignore(resolved, true) {
		return nil
	}
	return rules
}

func (w *Workspace) addIgnoreRules(rules ignoreRules, dir string) ignoreRules {
	file, _ := w.load(filepath.Join(dir, ignoreFile))
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(string(file.Content), "\uFEFF")) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		// Braces are ordinary characters to git.
		rule.pattern = strings.ReplaceAll(strings.TrimPrefix(line, "/"), "{", `\{`)
		rules = append(rules, rule)
	}
	return rules
}

func (rules ignoreRules) ignore(resolved string, isDir bool) bool {
	name := filepath.Base(resolved)
	if name == ".git" || name == "node_modules" {
		return true
	}
	for _, rule := range slices.Backward(rules) {
		subject := name
		if rule.anchored {
			subject = filepath.ToSlash(resolved[len(rule.dir)+1:])
		}
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.pattern, subject) {
			return !rule.negated
		}
	}
	return false
}
