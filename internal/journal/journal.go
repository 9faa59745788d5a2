// Package journal is the record of the files that a command changes. The sandbox writes each entry
// before it carries the change out, so whatever has changed with no entry is somebody else's doing.
package journal

import (
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// Window is how long an entry stands for further changes to the same file.
const Window = 200 * time.Millisecond

// MaxBytes is the size past which a journal only says [Everything].
const MaxBytes = 32 << 20

// The paths that stand for all of a git directory outside the workspace, and for any other file there.
const (
	OutsideRepository = "../.git"
	Elsewhere         = "../file"
)

// Entry is one change.
type Entry struct {
	Time time.Time
	// Path is relative to the workspace, with slashes. Tree is set if all below it is meant too.
	Path string
	Tree bool
	// File, unless it is "", knows the file by whatever name it comes to have.
	File string
}

// Everything is the entry for a job whose changes cannot be told from others.
func Everything() Entry { return Entry{Time: time.UnixMilli(math.MaxInt64), Path: ".", Tree: true} }

// Bytes are to be appended in one write.
func (e Entry) Bytes() []byte {
	return fmt.Appendf(nil, "%d %t %s %s\x00", e.Time.UnixMilli(), e.Tree, e.File, e.Path)
}

// Changes are what some entries cover.
type Changes struct {
	// paths says of each whether it is a tree. Its keys and those of folders are folded.
	paths          map[string]bool
	files, folders map[string]bool
	named          map[string]bool
}

// fold makes the spellings alike that some file systems take for one name.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// Add takes the entries of a journal that stand for changes at or after since. One that is cut short was never carried out.
func (c *Changes) Add(content []byte, since time.Time) {
	if c.paths == nil {
		c.paths, c.files, c.folders, c.named = map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	}
	for rest := string(content); ; {
		line, after, whole := strings.Cut(rest, "\x00")
		if rest = after; !whole {
			return
		}
		fields := strings.SplitN(line, " ", 4)
		at, err := strconv.ParseInt(fields[0], 10, 64)
		if err != nil || len(fields) < 4 {
			c.paths["."] = true
			continue
		} else if at < since.Add(-Window).UnixMilli() && fields[3] != Elsewhere { // Nothing tells when that one is closed.
			continue
		}
		name := fold(fields[3])
		c.named[fields[3]] = true
		c.paths[name], c.files[fields[2]] = c.paths[name] || fields[1] == "true", fields[2] != ""
		for dir := path.Dir(name); !c.folders[dir]; dir = path.Dir(dir) {
			c.folders[dir] = true
		}
	}
}

// HasPath reports whether the job may have changed what is at a path.
func (c *Changes) HasPath(name string) bool {
	name = fold(name)
	if _, found := c.paths[name]; found {
		return true
	}
	for dir := name; dir != path.Dir(dir); {
		if dir = path.Dir(dir); c.paths[dir] {
			return true
		}
	}
	return false
}

// HasFile reports whether the job could write to a file.
func (c *Changes) HasFile(file string) bool { return c.files[file] }

// HasWithin reports whether the job may have changed anything in a folder.
func (c *Changes) HasWithin(dir string) bool { return c.folders[fold(dir)] || c.HasPath(dir) }

// Paths lists those that were named, in no order.
func (c *Changes) Paths(yield func(string) bool) {
	for name := range c.named {
		if !yield(name) {
			return
		}
	}
}
