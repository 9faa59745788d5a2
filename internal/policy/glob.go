package policy

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// maxPatternBytes is the longest path. A longer word is only text.
const maxPatternBytes = 4096

// unmatched expands a word without looking at files.
func unmatched(config *expand.Config, word *syntax.Word) ([]string, error) {
	return expand.Fields(config, word)
}

// glob matches a word without braces against files. As in the shell, one that matches nothing stays as
// written. The library's own walk would let *.* match .git, and miss what is in '[id]'/*.
func (e *expander) glob(config *expand.Config, word *syntax.Word) ([]string, error) {
	written, err := unmatched(config, word)
	if err != nil || len(written) != 1 || len(written[0]) > maxPatternBytes || !strings.ContainsAny(written[0], "*?[") {
		return written, err
	}
	whole, err := expand.Pattern(config, word)
	if err != nil || !pattern.HasMeta(whole, 0) {
		return written, err
	}
	// plain is the text that has followed the last part with a wildcard.
	matches, plain := []string{""}, ""
	for part := range strings.SplitAfterSeq(whole, "/") {
		name, isDir := strings.CutSuffix(part, "/")
		if pattern.HasMeta(name, 0) {
			matches, plain = e.matchIn(matches, plain, name, isDir), part[len(name):]
		} else {
			plain += unescape(part)
		}
	}
	if plain != "" {
		for i := range matches {
			matches[i] += plain
		}
		matches = slices.DeleteFunc(matches, func(path string) bool { return e.visible(path) == "" })
	}
	if len(matches) == 0 {
		return written, nil
	}
	slices.Sort(matches)
	return matches, nil
}

// matchIn returns the paths whose names fit a wildcard, in the folder below each of parents.
func (e *expander) matchIn(parents []string, below, wildcard string, foldersOnly bool) (matches []string) {
	// The library would take the ^ of [^-#] for the start of a range.
	source, err := pattern.Regexp(strings.NewReplacer("[!-", `[!\-`, "[^-", `[^\-`).Replace(wildcard), pattern.EntireString)
	if err != nil {
		return nil
	}
	fits, err := regexp.Compile(source)
	if err != nil {
		return nil
	}
	hiddenToo := strings.HasPrefix(unescape(wildcard), ".")
	for _, parent := range parents {
		dir := parent + below
		resolved := e.visible(dir)
		if resolved == "" {
			continue
		}
		entries, _ := e.policy.Paths.files.ReadDir(resolved)
		e.entries += len(entries) * (1 + len(dir)/256)
		for _, entry := range entries {
			name, mayBeFolder := entry.Name(), entry.Type()&(fs.ModeDir|fs.ModeSymlink) != 0
			if e.entries <= maxGlobEntries && (mayBeFolder || !foldersOnly) && (hiddenToo || name[0] != '.') && fits.MatchString(name) {
				matches = append(matches, dir+name)
			}
		}
	}
	return matches
}

// visible resolves a path, or returns "" if it is missing or the policy hides it.
func (e *expander) visible(path string) string {
	if e.entries += 10; e.entries > maxGlobEntries {
		return ""
	}
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "/") {
		path = e.shell.Dir + string(filepath.Separator) + path
	}
	paths := e.policy.Paths
	resolved := paths.files.Resolve(path)
	if paths.Reach(path, resolved).Verdict != Allow || !paths.files.Exists(path) {
		return ""
	}
	return resolved
}

func unescape(text string) string {
	return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(text)
}
