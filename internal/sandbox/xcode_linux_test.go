package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheSelectedXcodeIsReadableAndNoOtherFolder(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	for selection, want := range map[string][]string{
		"Xcode-beta.app/Contents/Developer": {filepath.Join(root, "Xcode-beta.app")},
		"Documents":                         nil,
	} {
		options, selected := testOptions(t, None), filepath.Join(root, selection)
		if err := os.MkdirAll(selected, 0o700); err != nil {
			t.Fatal(err)
		}
		options.Getenv = func(name string) string { return map[string]string{"DEVELOPER_DIR": selected}[name] }
		if got := slices.DeleteFunc(New(options).view().Read, func(path string) bool { return !within(root, path) }); !slices.Equal(got, want) {
			t.Errorf("with %s selected, commands read %v", selection, got)
		}
	}
}
