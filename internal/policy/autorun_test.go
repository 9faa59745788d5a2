package policy

import "testing"

func TestC7WhichFilesRunUnasked(t *testing.T) {
	for _, c := range []struct {
		path, content string
		runs          bool
	}{
		{"a/.ENVRC", "", true},
		{"mise.toml", "", true},
		{"a.code-workspace", "", true},
		{"a/.Git/hooks/pre-commit", "", true},
		{".git/modules/a/config", "", true},
		{".vscode/tasks.json", "{}", true},
		{".vscode/settings.json", `{"editor.tabSize":2,"git.path":"x"}`, true},
		{".vscode/settings.json", `{"[go]":{"go.alternateTools":{}}}`, true},
		{".vscode/settings.json", `{"editor.tabSize":2,"[go]":{"editor.insertSpaces":false}}`, false},
		{"tasks.json", "", false},
		{"src/hooks/config", "", false},
		{".git/info/exclude", "", false},
	} {
		if runsUnasked(c.path, []byte(c.content)) != c.runs {
			t.Errorf("%s with %q: want %t", c.path, c.content, c.runs)
		}
	}
}
