package policy

import (
	"path/filepath"
	"strings"
)

// inertGitSettings cannot make git run a program or read another configuration. Subsections are
// left out of the names. Anything else counts as executable, so a setting that git adds later does too.
const inertGitSettings = `core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
	core.precomposeunicode core.symlinks core.autocrlf core.eol core.safecrlf core.sparsecheckout* core.quotepath
	core.abbrev core.whitespace core.longpaths core.untrackedcache core.compression core.commentchar
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees
	user.name user.email author.* committer.* init.defaultbranch advice.* color.* column.* status.* log.date log.decorate
	remote.fetch remote.push remote.tagopt remote.mirror remote.prune remote.promisor remote.partialclonefilter
	branch.merge branch.rebase branch.description branch.vscode-merge-base branch.autosetup* branch.sort
	submodule.active submodule.branch submodule.ignore pull.rebase pull.ff push.default push.autosetupremote
	push.followtags fetch.prune merge.ff merge.conflictstyle rebase.autostash rebase.autosquash rerere.* diff.renames
	diff.algorithm commit.gpgsign commit.verbose tag.gpgsign gc.auto maintenance.auto index.* lfs.repositoryformatversion`

// GitSetting is one setting of a git configuration file.
type GitSetting struct {
	// Name is in lower case and has no subsection, as in remote.url. It is "" for a line that is not
	// in the plain form that git itself writes, which is then the Value.
	Name, Subsection, Value string
}

// FilterGitConfig returns content without the settings that keep rejects. It understands only plain
// lines, and hands any other to keep whole, so git cannot find a setting that keep did not see.
func FilterGitConfig(content string, keep func(GitSetting) bool) string {
	var kept strings.Builder
	var section, subsection, line string
	for physical := range strings.Lines(content) {
		line += physical
		if strings.HasSuffix(strings.TrimRight(physical, "\r\n"), `\`) && len(line) < 4096 {
			continue
		}
		text := strings.Trim(line, " \t\r\n")
		plain := !strings.ContainsAny(text, "\n\r\x00") && !strings.HasSuffix(text, `\`)
		key, value, _ := strings.Cut(text, "=")
		key = strings.TrimRight(key, " \t")
		header, sub, isHeader := gitSectionHeader(text)
		switch {
		case plain && (text == "" || text[0] == '#' || text[0] == ';'):
			kept.WriteString(line)
		case plain && isHeader:
			section, subsection = header, sub
			kept.WriteString(line)
		case plain && section != "" && isGitWord(key):
			if keep(GitSetting{section + "." + strings.ToLower(key), subsection, strings.Trim(value, " \t")}) {
				kept.WriteString(line)
			}
		case keep(GitSetting{Subsection: section + " " + subsection, Value: text}):
			if strings.Contains(text, "[") {
				section, subsection = "?", text // It may have opened any section.
			}
			kept.WriteString(line)
		}
		line = ""
	}
	if line != "" && keep(GitSetting{Subsection: section + " " + subsection, Value: line}) {
		kept.WriteString(line)
	}
	return kept.String()
}

func gitSectionHeader(text string) (section, subsection string, ok bool) {
	if len(text) < 3 || text[0] != '[' || text[len(text)-1] != ']' {
		return "", "", false
	}
	section, subsection, quoted := strings.Cut(text[1:len(text)-1], ` "`)
	if quoted {
		if subsection, ok = strings.CutSuffix(subsection, `"`); !ok || strings.ContainsAny(subsection, `"\`) {
			return "", "", false
		}
	}
	return strings.ToLower(section), subsection, isGitWord(section)
}

func isGitWord(word string) bool {
	return word != "" && strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// Inert reports whether the setting cannot make the owner's git run anything. inWorkspace says
// whether a path, taken from the git directory, stays in the workspace.
func (s GitSetting) Inert(inWorkspace func(path string) bool) bool {
	switch s.Name {
	case "":
		return false
	case "core.worktree":
		return !strings.ContainsAny(s.Value, `"\;#~`) && inWorkspace(s.Value)
	case "remote.url", "remote.pushurl", "submodule.url", "branch.remote", "branch.pushremote", "remote.pushdefault":
		// A push to a local repository runs its hooks, and name::address runs a helper program.
		if strings.ContainsAny(s.Value, `"\;#`) || listed("-* ~*", s.Value) || strings.Contains(s.Value, "../") {
			return false
		}
		if scheme, rest, isURL := strings.Cut(s.Value, "://"); isURL && !strings.Contains(scheme, ":") {
			return listed("http https ssh git", scheme) || scheme == "file" && !strings.Contains(rest, "%") && repositoryIn(inWorkspace, rest)
		}
		return !strings.Contains(s.Value, "::") && repositoryIn(inWorkspace, s.Value)
	}
	return listed(inertGitSettings, s.Name)
}

// repositoryIn checks each place where git looks for a local remote: with and without .git at the
// end, and from the git directory or the work tree above it.
func repositoryIn(inWorkspace func(path string) bool, path string) bool {
	path = strings.TrimRight(path, "/")
	return inWorkspace(path) && inWorkspace(path+".git") &&
		(filepath.IsAbs(path) || inWorkspace("../"+path) && inWorkspace("../"+path+".git"))
}
