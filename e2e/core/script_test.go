//go:build unix

package core

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

func TestCommands(t *testing.T) {
	testenv.Utilities(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, harness.NewOwner(t).Env...)
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("PATH", filepath.Dir(harness.Binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
			return nil
		},
	})
}
