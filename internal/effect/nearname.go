package effect

import (
	"fmt"
	"path/filepath"

	"baihu/internal/safetext"
	"baihu/internal/workspace"
)

// nearName says which file's name differs only invisibly from that of a missing one, or returns "".
func (t *Turn) nearName(resolved string) string {
	paths, files := t.m.Workspace.Paths, workspace.HostFiles{}
	missing := resolved
	for !files.Exists(filepath.Dir(missing)) {
		missing = filepath.Dir(missing)
	}
	dir, name := filepath.Split(missing)
	if files.Exists(missing) || !paths.Contains(paths.Workspace, filepath.Clean(dir)) {
		return ""
	}
	entries, _ := files.ReadDir(dir) // Then there is nothing to suggest.
	for _, entry := range entries {
		if near := paths.Display(dir + entry.Name()); safetext.AsSeen(entry.Name()) == safetext.AsSeen(name) && t.mayRead(near) {
			return fmt.Sprintf("; but there is %+q: %s", near, safetext.Difference(entry.Name(), name))
		}
	}
	return ""
}
