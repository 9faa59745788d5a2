package policy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// ntfs is a workspace in which GIT~1 and SECRET~1 open folders that are listed under other names.
type ntfs struct{ root string }

func (ntfs) Resolve(path string) string { return filepath.Clean(path) }

func (ntfs) Exists(path string) bool {
	return slices.Contains([]string{"GIT~1", "SECRET~1", "RUNNER~1", "DRAFT~1.TXT"}, strings.ToUpper(filepath.Base(path)))
}

func (n ntfs) ReadDir(path string) ([]fs.DirEntry, error) {
	if path != n.root {
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{".git/config": {}, "secret notes/a": {}, "draft~1.txt": {}}.ReadDir(".")
}

func windowsPaths(t *testing.T, workspaceOnly bool) Paths {
	home := filepath.Join(t.TempDir(), "RUNNER~1")
	root := filepath.Join(home, "work")
	p, err := NewPaths(Layout{
		Workspace: root, OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu"),
		Forbidden: []string{"secret notes"}, WorkspaceOnly: workspaceOnly, FoldCase: true,
	}, ntfs{root})
	if err != nil {
		t.Fatal(err)
	}
	p.windows = true
	return p
}

func TestF1WindowsPathRules(t *testing.T) {
	refused := map[string][]string{
		"network or device": {`\\host\share\a`, `//host/share`, `\/localhost/C$/Users`, `\\?\C:\a`, `\\.\PhysicalDrive0`, `\\?\UNC\host\a`, `\??\C:\a`},
		"current drive":     {`C:a`, `c:`, `C:..\a`, `\Windows\a`, `/Users`},
		"data stream":       {`a.txt:hidden`, `.envrc::$DATA`, `.git::$INDEX_ALLOCATION\hooks\pre-commit`, `C:\a\b:c`, `1:a`},
		"drops the dot":     {`.envrc.`, `.envrc `, `.git.\hooks\pre-commit`, `.git /config`, `AGENTS.md. .`, `a\.. \b`, `...`},
		"is a device":       {`NUL`, `con`, `src\aux.c`, `Com1.tar.gz`, `LPT9`, `COM¹`, `nul .txt`, `CONIN$`, `conout$`, `prn\a`},
		"short name":        {`GIT~1/hooks/pre-commit`, `git~1`, `SECRET~1/a`, `src/../Secret~1/new/file`},
		"always blocked":    {`SECRET NOTES/a`},
	}
	allowed := []string{
		"", ".", `src\app.js`, "src/../a..b", ".gitignore", "with space.txt", " lead", "console.log", "COM10", "com", "lpt.txt", "null",
		"my.nul", "DRAFT~1.txt", "new~2/file", "~backup", "HEAD~1", "é/字.md",
	}
	for _, workspaceOnly := range []bool{true, false} {
		p := windowsPaths(t, workspaceOnly)
		for reason, names := range refused {
			for _, name := range names {
				if resolved, d := p.Check(p.Workspace, name); d.Verdict != Deny || resolved != "" || !strings.Contains(d.Reason, reason) {
					t.Errorf("%q gives %q, %+v; want a refusal with %q", name, resolved, d, reason)
				}
			}
		}
		for _, name := range allowed {
			if _, d := p.Check(p.Workspace, name); d.Verdict != Allow {
				t.Errorf("%q: %+v", name, d)
			}
		}
	}
	for _, name := range []string{`C:\Users\me\notes.txt`, `d:/data`} {
		if d := checkWindowsName(name); d.Verdict != Allow {
			t.Errorf("%q: %+v", name, d)
		}
	}
}

func TestF2WindowsSystemFolders(t *testing.T) {
	dirs := windowsSystemDirs(`D:\Users\me`)
	for _, want := range []string{`C:\Windows`, `C:\Program Files`, `D:\ProgramData`, `D:\Users\me\AppData`} {
		if !slices.Contains(dirs, want) {
			t.Errorf("%s is not among %q", want, dirs)
		}
	}
}
