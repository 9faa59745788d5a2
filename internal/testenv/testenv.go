// Package testenv finds what some tests need beyond Go, and skips them where it is missing.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Program returns the path of a program on the search path.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s on the search path", name)
	}
	return path
}

// Utilities requires a shell and the basic utilities, for which cat stands. Windows has none to require.
func Utilities(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "windows" {
		Program(t, "sh")
		Program(t, "cat")
	}
}

// Data returns a folder of the public test data that BAIHU_TEST_DATA names.
func Data(t testing.TB, folder string) string {
	t.Helper()
	return folderFrom(t, "BAIHU_TEST_DATA", folder)
}

// NodePackages returns the folder whose node_modules holds the packages of .ci/node/package.json.
func NodePackages(t testing.TB) string {
	t.Helper()
	return folderFrom(t, "BAIHU_TEST_NODE", "")
}

func folderFrom(t testing.TB, variable, below string) string {
	t.Helper()
	root := os.Getenv(variable)
	if root == "" {
		t.Skipf("needs %s; .ci/run sets it", variable)
	}
	return filepath.Join(root, below)
}
