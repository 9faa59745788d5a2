//go:build unix

package channels

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func TestRecipeCodingFromAPhone(t *testing.T) {
	testenv.Program(t, "npm")
	page, err := os.ReadFile("../../docs/channels.md")
	if err != nil {
		t.Fatal(err)
	}
	_, recipe, _ := strings.Cut(string(page), "\n## Recipe")
	block := func(kind string) string {
		_, text, _ := strings.Cut(recipe, "```"+kind+"\n")
		text, _, _ = strings.Cut(text, "\n```")
		return text
	}
	w := newWorld(t, stands[0].start)
	app := filepath.Join(w.user.Home, "code", "app")
	harness.WriteFile(t, app+"/package.json", `{"scripts":{"test":"node sum.js"}}`, 0o644)
	harness.WriteFile(t, app+"/sum.js", "process.exit(2 - 2 === 4 ? 0 : 1)\n", 0o644)
	if output, err := exec.Command(testenv.Program(t, "git"), "init", app).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	w.replies.Store(block("text"), mt.Calls(
		call("file_edit", object{"path": "sum.js", "old_text": "2 - 2", "new_text": "2 + 2"}),
		call("shell", object{"command": "npm test >/dev/null && git add . && git commit -qm Mended && git show"})))

	w.run(w.owner)
	w.user.Run(strings.Fields(block("sh"))[1:]...).Want(0)
	w.say(block("text"))
	w.awaitShown("Mended", 1)
	w.awaitShown("2 + 2", 1)
	w.user.Run("diff").Want(0, "+process.exit(2 + 2")
	w.user.Run("undo").Want(0)
	if content, _ := os.ReadFile(app + "/sum.js"); !strings.Contains(string(content), "2 - 2") {
		t.Errorf("after the undo the file holds %q", content)
	}
}
