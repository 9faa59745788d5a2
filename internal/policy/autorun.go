package policy

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

// IsAutorunFile reports whether a shell, an editor or another agent may run what is in the file
// called name, in a folder called parent, when the owner merely enters or opens that place.
func IsAutorunFile(parent, name string) bool {
	switch name = strings.ToLower(name); name {
	case ".envrc", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml":
		return true
	}
	return strings.HasSuffix(name, ".code-workspace") ||
		slices.ContainsFunc(ToolSettings(parent), func(settings string) bool { return strings.EqualFold(settings, name) })
}

// ToolSettings returns the files in a tool's settings folder that can start a program.
func ToolSettings(folder string) []string {
	switch strings.ToLower(folder) {
	case ".vscode", ".zed":
		return []string{"tasks.json", "settings.json"}
	case ".idea":
		return []string{"startup.xml", "watcherTasks.xml"}
	case ".claude", ".gemini":
		return []string{"settings.json", "settings.local.json"}
	case ".cursor":
		return []string{"hooks.json"}
	}
	return nil
}

// IsInertSettings reports whether path is an editor's settings that hold only looks and formatting,
// as those of many repositories do.
func IsInertSettings(path string, content []byte) bool {
	var settings map[string]json.RawMessage
	if !strings.HasSuffix("/"+filepath.ToSlash(path), "/.vscode/settings.json") || json.Unmarshal(content, &settings) != nil {
		return false
	}
	for key, value := range settings {
		forLanguage := strings.HasPrefix(key, "[") && len(value) < 4096 && IsInertSettings(path, value)
		if !forLanguage && !listed("editor.* files.* search.* explorer.* workbench.color* cSpell.words", key) {
			return false
		}
	}
	return true
}

// IsHook reports whether the file called name in the hooks folder dir counts as a hook. Hooks have
// no extension, but in a hidden folder such as .git or .husky they may load the files beside them.
func IsHook(dir, name string) bool {
	hidden := dir != "." && strings.Contains("/"+filepath.ToSlash(dir), "/.")
	return !strings.Contains(name, ".") || hidden && !strings.HasSuffix(name, ".sample")
}

// runsUnasked judges a file by its own name, so it misses a git directory that is not called .git.
func runsUnasked(path string, content []byte) bool {
	parent, name := filepath.Split(path)
	if IsAutorunFile(filepath.Base(parent), name) {
		return !IsInertSettings(path, content)
	}
	parts := strings.Split(strings.ToLower(filepath.ToSlash(path)), "/")
	gitDir := slices.Index(parts, ".git")
	if gitDir < 0 {
		return false
	}
	return slices.Contains(parts[gitDir:], "hooks") || listed(".git config config.worktree commondir", parts[len(parts)-1])
}
