package sandbox

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// gitPart says what a command may do with a file in a git directory outside the workspace.
type gitPart int

const (
	gitSecret gitPart = iota
	gitReadOnly
	// gitScratch is a lock, a message, or the state of a merge or rebase.
	gitScratch
	// gitNewObject is an object that is being written. Once it is a gitObject, it stays as it is.
	gitNewObject
	gitObject
	// gitPointer is only ever replaced whole, and what it held is kept.
	gitPointer
	gitIndexFile
	gitLog
)

type gitPattern struct {
	part gitPart
	// common is set for what all work trees share.
	common bool
	*regexp.Regexp
}

// gitPatterns are tried in order. They spell each name out, since a file system may ignore case.
var gitPatterns = sync.OnceValue(func() (patterns []gitPattern) {
	add := func(part gitPart, common bool, pattern string) {
		patterns = append(patterns, gitPattern{part, common, regexp.MustCompile(`^(` + pattern + `)$`)})
	}
	add(gitPointer, false, `HEAD`)
	add(gitIndexFile, false, `index`)
	add(gitLog, false, `logs/HEAD`)
	add(gitScratch, false, `(HEAD|index|logs/HEAD|next-index-\d+)\.lock|index\.stash\.\d+(\.lock)?|`+
		`([A-Z_]+(_HEAD|MSG)|(MERGE|BISECT)_[A-Z_]+|AUTO_MERGE)(\.lock)?|(rebase-merge|rebase-apply|sequencer)(/[^/]+)?`)
	add(gitScratch, true, `packed-refs\.(lock|new)|(logs/)?refs/.+\.lock|rr-cache/[0-9a-f]{40,64}(/[^/]+)?`)
	add(gitPointer, true, `packed-refs|refs/.+`)
	add(gitLog, true, `logs/refs(/.+)?`)
	add(gitNewObject, true, `objects/([0-9a-f]{2}|pack)/tmp_\w+|objects/pack/pack-[0-9a-f]+\.keep`)
	add(gitObject, true, `objects/[0-9a-f]{2}(/[0-9a-f]+)?|objects/pack/pack-[0-9a-f]+\.(pack|idx|rev|promisor)`)
	add(gitReadOnly, true, `\.|HEAD|shallow|(objects|refs|logs|info|hooks|reftable|rr-cache|lfs)(/.*)?|config(\.worktree)?|`+
		`worktrees(/[^/]+(/(HEAD|gitdir|commondir|locked|config\.worktree|logs|(refs|rebase-merge|rebase-apply)(/.*)?))?)?`)
	return patterns
})

func (r *repository) holds(path string) bool { return r != nil && within(r.CommonDir, path) }

func (r *repository) isSettings(path string) bool {
	return path == r.CommonDir+"/config" || filepath.Base(path) == "config.worktree"
}

func (r *repository) partAt(path string) gitPart {
	own, _ := filepath.Rel(r.GitDir, path)
	common, _ := filepath.Rel(r.CommonDir, path)
	for _, pattern := range gitPatterns() {
		if pattern.common && pattern.MatchString(common) || !pattern.common && pattern.MatchString(own) {
			return pattern.part
		}
	}
	return gitSecret
}

// isPointerText reports whether git could read text as the pointer or log called name.
func isPointerText(name string, text []byte) bool {
	pattern := `[0-9a-f]{40,64}\n|ref: refs/\S+\n`
	if name == "packed-refs" {
		pattern = `(# .*\n)?([0-9a-f]{40,64} refs/\S+\n|\^[0-9a-f]{40,64}\n)*`
	}
	return regexp.MustCompile(`^(` + pattern + `)$`).Match(text)
}

// withoutCredentials keeps the sections of a repository's settings that say how to treat its files
// and branches, and takes the user and password out of URLs.
func withoutCredentials(config string) string {
	kept := strings.Fields("core extensions user remote branch submodule index merge pull push rebase commit diff status feature rerere filter")
	userInfo := regexp.MustCompile(`://[^/\s]*@`)
	var text strings.Builder
	keep := false
	for line := range strings.Lines(config) {
		trimmed := strings.ToLower(strings.TrimSpace(line))
		if header, isHeader := strings.CutPrefix(trimmed, "["); isHeader {
			keep = slices.Contains(kept, header[:max(0, strings.IndexAny(header, ` ."]`))])
		}
		if keep && !slices.ContainsFunc([]string{"#", ";", "sshcommand", "askpass"}, func(start string) bool { return strings.HasPrefix(trimmed, start) }) {
			text.WriteString(userInfo.ReplaceAllString(line, "://"))
		}
	}
	// Upkeep removes objects, which commands cannot.
	return text.String() + "\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
}
