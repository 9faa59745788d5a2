package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempRoot(t *testing.T) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func wantContent(t *testing.T, root *os.Root, name, want string) {
	t.Helper()
	if got, err := root.ReadFile(name); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestWriteCreatesAndReplacesWithTheExactMode(t *testing.T) {
	root := tempRoot(t)
	must(t, root.Mkdir("sub", 0o700))
	for _, name := range []string{"plain", "sub/nested", strings.Repeat("n", 255)} {
		for _, mode := range []fs.FileMode{0o600, 0o777} {
			must(t, Write(root, name, []byte(mode.String()), mode))
			wantContent(t, root, name, mode.String())
			info, err := root.Stat(name)
			must(t, err)
			if runtime.GOOS != "windows" && info.Mode() != mode {
				t.Errorf("%s has mode %v, want %v", name, info.Mode(), mode)
			}
		}
	}
}

func TestWriteDoesNotGoThroughAHardLink(t *testing.T) {
	root := tempRoot(t)
	must(t, root.WriteFile("original", []byte("old"), 0o600))
	must(t, root.Link("original", "link"))
	must(t, Write(root, "link", []byte("new"), 0o600))
	wantContent(t, root, "original", "old")
	wantContent(t, root, "link", "new")
}

func TestFailedWriteLeavesNothingAndNamesTheFile(t *testing.T) {
	root := tempRoot(t)
	must(t, root.MkdirAll(filepath.Join("taken", "child"), 0o700))
	err := Write(root, "taken", []byte("x"), 0o600)
	if err == nil || !strings.Contains(err.Error(), "taken") || strings.Contains(err.Error(), ".tmp") {
		t.Errorf("error = %v", err)
	}
	if entries, _ := fs.ReadDir(root.FS(), "."); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}
