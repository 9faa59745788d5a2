package policy

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// readDir lets a glob see only directories that the policy allows.
func (e *expander) readDir(dir string) ([]fs.DirEntry, error) {
	paths := e.policy.Paths
	resolved := paths.files.Resolve(dir)
	if e.entries > maxGlobEntries || paths.Reach(dir, resolved).Verdict != Allow {
		return nil, fs.ErrNotExist
	}
	entries, err := paths.files.ReadDir(resolved)
	e.entries += len(entries) + 10
	return entries, err
}

// glob matches a word without braces against files. As in the shell, one that matches nothing stays as written.
func glob(config *expand.Config, word *syntax.Word) ([]string, error) {
	written, err := expand.Fields(&expand.Config{Env: config.Env}, word)
	if err != nil || config.ReadDir2 == nil || !strings.ContainsAny(strings.Join(written, ""), "*?[") {
		return written, err
	}
	matches, err := expand.Fields(config, word)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable || errors.Is(err, fs.ErrNotExist) {
		return written, nil
	}
	matches = slices.DeleteFunc(matches, func(match string) bool {
		return !slices.Contains(written, match) && revealsHidden(written[len(written)-1], match)
	})
	if len(matches) < len(written) {
		return written, err
	}
	return matches, err
}

// revealsHidden reports a name with a leading dot that the pattern did not spell out. The library lets
// *.* match .git, which no shell does.
func revealsHidden(pattern, match string) bool {
	isSeparator := func(char rune) bool { return char == '/' || char == filepath.Separator }
	patterns, names := strings.FieldsFunc(pattern, isSeparator), strings.FieldsFunc(match, isSeparator)
	for i := 1; i <= min(len(patterns), len(names)); i++ {
		if names[len(names)-i][0] == '.' && patterns[len(patterns)-i][0] != '.' {
			return true
		}
	}
	return false
}
