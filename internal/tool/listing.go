package tool

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// GlobMatcher matches a glob without a slash against a file's name, and any other against its path,
// from the workspace or from dir.
func GlobMatcher(dir, glob string) (func(name string) bool, error) {
	if glob = strings.TrimPrefix(glob, "./"); !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("%q is not a valid glob", glob)
	}
	dir = path.Clean(dir) + "/"
	return func(name string) bool {
		if !strings.Contains(glob, "/") {
			return glob == "" || doublestar.MatchUnvalidated(glob, path.Base(name))
		}
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob, strings.TrimPrefix(name, dir))
	}, nil
}

// Listing collects lines until a result is full.
type Listing struct {
	MaxBytes int
	text     strings.Builder
	full     bool
}

// Add returns [fs.SkipAll] once it is full.
func (l *Listing) Add(line string) error {
	if l.full = l.full || l.text.Len()+len(line) > l.MaxBytes; l.full {
		return fs.SkipAll
	}
	l.text.WriteString(strings.ToValidUTF8(line, "\uFFFD") + "\n")
	return nil
}

// Result says so if there is nothing, or more.
func (l *Listing) Result(ifEmpty string) Result {
	if l.full {
		l.text.WriteString("[there is more; narrow it down with path or glob]")
	}
	return Result{Text: cmp.Or(l.text.String(), "["+ifEmpty+"]")}
}
