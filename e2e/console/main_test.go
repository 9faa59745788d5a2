package console_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/store"
	"baihu/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

// browse runs a script of testdata, which plays the owner in Chromium and the model too, so that it can
// hold a reply at any word. It returns what the script printed.
func browse(owner *harness.Owner, script string) string {
	t := owner.T
	t.Helper()
	node := exec.CommandContext(t.Context(), testenv.Program(t, "node"), filepath.Join("testdata", script))
	setting, _ := json.Marshal(map[string]any{
		"binary": harness.Binary, "env": owner.Env, "state": owner.State, "workspace": owner.Workspace,
		"chromium": testenv.Program(t, "chromium"), "patience": harness.Patience.Milliseconds(),
	})
	node.Env = append(os.Environ(), "SETTING="+string(setting), "NODE_PATH="+filepath.Join(testenv.NodePackages(t), "..", "node-console", "node_modules"))
	output, err := node.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func openStore(owner *harness.Owner) *store.Store {
	db, err := store.Open(owner.State)
	must(owner.T, err)
	owner.T.Cleanup(db.Close)
	return db
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
