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

// setting is a browser, and how it reaches the gateway.
type setting struct {
	name, browser string
	// buffered puts a proxy between them that passes on only whole responses.
	buffered bool
}

var chromium = setting{name: "Chromium", browser: "chromium"}

// everywhere runs a script in each setting. prepare may be nil.
func everywhere(t *testing.T, script string, prepare func(*harness.Owner)) {
	t.Parallel()
	for _, s := range []setting{chromium, {"Firefox behind a buffering proxy", "firefox-esr", true}} {
		t.Run(s.name, func(t *testing.T) {
			owner := harness.NewOwner(t)
			if prepare != nil {
				prepare(owner)
			}
			s.browse(owner, script)
		})
	}
}

// browse runs a script of testdata, which plays the owner and the model too, so that it can hold a reply at
// any word. It returns what the script printed.
func (s setting) browse(owner *harness.Owner, script string) string {
	t := owner.T
	t.Helper()
	node := exec.CommandContext(t.Context(), testenv.Program(t, "node"), filepath.Join("testdata", script))
	encoded, _ := json.Marshal(map[string]any{
		"binary": harness.Binary, "env": owner.Env, "state": owner.State, "workspace": owner.Workspace,
		"browser": testenv.Program(t, s.browser), "buffered": s.buffered, "downloads": t.TempDir(), "patience": harness.Patience.Milliseconds(),
	})
	node.Env = append(os.Environ(), "SETTING="+string(encoded), "NODE_PATH="+filepath.Join(testenv.NodePackages(t), "..", "node-console", "node_modules"))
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
