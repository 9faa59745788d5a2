//go:build linux

package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestConfiguration(t *testing.T) {
	const setting = "\n[agent]\nmax_steps = 7\n"
	o := capped(t).Configure(strings.Repeat("#", 256<<10-len(setting)) + setting)
	o.Run("config", "get", "agent.max_steps").Want(0, "7")
	o.Run("config", "set", "agent.max_steps", "77").Want(1, "256 KiB")
	o.Run("config", "get", "agent.max_steps").Want(0, "7")
	grow(t, farOver, o.State, "config.toml")
	o.Run("config", "get", "agent.max_steps").Want(1, "256 KiB")
}

func TestPipedInput(t *testing.T) {
	server := mt.Start(t, mt.Text("Read."))
	o := capped(t).Configure("context_window = 10000000\n" + server.TOML(mt.OpenAI))
	o.Pipe(strings.Repeat("sixteen letters\n", 1<<20), "agent", "-m", "count").Want(0, "Read.")
	if got := strings.Count(server.Requests()[0].Last().Text, "sixteen"); got != 1<<20 {
		t.Errorf("%d lines arrived", got)
	}
	o.Prepare = underCap(endlessInput)
	o.Run("agent", "-m", "count").Want(1, "16 MiB")
}

func TestNotes(t *testing.T) {
	o := capped(t)
	o.Run("memory", "add", strings.Repeat("x", 16<<10)).Want(0)
	o.Run("memory", "add", strings.Repeat("x", 100<<10)).Want(1, "16")
	o.Prepare = underCap(endlessInput)
	o.Run("memory", "add", "-").Want(1, "16")
}

func TestCommandLines(t *testing.T) {
	o := capped(t)
	for _, c := range []struct{ command, want string }{
		{"echo " + strings.Repeat("x", 128<<10-len("echo  | wc -c")) + " | wc -c", "131060"},
		{"echo " + strings.Repeat("x", 1<<20), "128 KiB"},
		{"echo through" + strings.Repeat("|cat", 31), "through"},
		{"echo through" + strings.Repeat("|cat", 30_000), "at most 32"},
		{"echo" + strings.Repeat(" {1..9999}", 10) + " | wc -w", "99990"},
		{"echo {1..16384} | wc -w", "16384\n"},
		{"echo {1..999999999}", "exceed 16384"},
		{"echo" + strings.Repeat(" {1..9999}", 10_000), "too many arguments"},
		{"echo " + strings.Repeat("$(", 60_000), "nested too deeply"},
		{strings.Repeat("(", 120_000), "nested too deeply"},
		{"echo " + strings.Repeat("{", 98) + "x", "{{x"},
		{"echo " + strings.Repeat("{", 120_000), "too many braces"},
		{"echo {1..9999}" + strings.Repeat("''", 60_000), "too many braces"},
		{strings.Repeat(":&&", 20_000) + "echo through", "through"},
	} {
		harness.WantText(t, use(t, o, "shell", "command", c.command).Last().Text, c.want)
	}
}

func TestEditedFiles(t *testing.T) {
	o := capped(t)
	rest := strings.Repeat("sixteen letters\n", 4<<20)[len("old"):]
	o.Write("big", "old"+rest)
	if result := use(t, o, "file_edit", "path", "big", "old_text", "old", "new_text", "new").Last(); o.Read("big") != "new"+rest {
		t.Errorf("the edit gave: %s", result.Text)
	}
	// Each of the four million lines would grow by a kilobyte.
	server := mt.Start(t, mt.Calls(mt.Call("file_edit", `{"path":"big","old_text":"letters","replace_all":true,"new_text":"`+strings.Repeat("x", 1000)+`"}`)), mt.Text("Done."))
	o.Configure(server.TOML(mt.OpenAI)).Run("agent", "-m", "go").Want(0)
	harness.WantText(t, server.Requests()[1].Last().Text, "too large")

	grow(t, farOver, o.Workspace, "big")
	harness.WantText(t, use(t, o, "file_edit", "path", "big", "old_text", "new", "new_text", "old").Last().Text, "64 MiB")
	harness.WantText(t, use(t, o, "file_write", "path", "big", "content", "gone").Last().Text, "64 MiB")
	harness.WantText(t, use(t, o, "file_read", "path", "big").Last().Text, "newteen letters")
}

func TestInstructionsAndIgnoreFiles(t *testing.T) {
	o := capped(t)
	o.Write("note", "needle")
	for _, name := range []string{"AGENTS.md", ".gitignore"} {
		o.Write(name, "First rule.\n"+strings.Repeat("filler\n", 30_000))
		grow(t, farOver, o.Workspace, name)
	}
	request := use(t, o, "file_search", "pattern", "needle", "glob", "note")
	harness.WantText(t, request.Last().Text, "note:1: needle")
	if harness.WantText(t, request.System, "First rule."); len(request.System) > 60_000 {
		t.Errorf("the prompt has %d bytes", len(request.System))
	}
}

func TestSkills(t *testing.T) {
	o := capped(t)
	dir := filepath.Join(o.Home, "large")
	manifest := func(description int) string {
		text := "---\nname: large\ndescription: " + strings.Repeat("d", description) + "\n---\nBody.\n"
		harness.WriteFile(t, filepath.Join(dir, "SKILL.md"), text, 0o600)
		return text
	}
	install := func() harness.Result { return o.Run("skills", "install", dir) }
	manifest(50_000)
	install().Want(1, "description")
	manifest(1536)
	grow(t, farOver, dir, "SKILL.md")
	install().Want(1, "100 MiB")

	room := int64(100<<20 - len(manifest(1536)))
	harness.WriteFile(t, filepath.Join(dir, "data"), "", 0o600)
	grow(t, room, dir, "data")
	install().Want(0)
	grow(t, farOver, dir, "data")
	install().Want(1, "100 MiB")

	grow(t, 0, dir, "data")
	addFiles := func(from, to int) {
		for i := from; i < to; i++ {
			if err := os.Link(filepath.Join(dir, "data"), filepath.Join(dir, fmt.Sprint(i))); err != nil {
				t.Fatal(err)
			}
		}
	}
	addFiles(2, 5000)
	install().Want(0)
	addFiles(5000, 20_000)
	install().Want(1, "5000 files")
}

func TestSavedOutput(t *testing.T) {
	o := capped(t)
	o.Write("big", strings.Repeat("sixteen letters\n", 2<<20))
	for command, cut := range map[string]bool{"cat big": false, "cat" + strings.Repeat(" big", 16): true} {
		if result := use(t, o, "shell", "command", command).Last().Text; strings.Contains(result, "only the first 32 MiB") != cut {
			t.Errorf("%s gives: %.300s", command, result)
		}
	}
	saved, _ := filepath.Glob(filepath.Join(o.State, "state", "workspaces", "*", "output", "*"))
	for _, path := range saved {
		if info, err := os.Stat(path); err != nil || info.Size()>>20 != 32 {
			t.Errorf("%s is not 32 MiB: %v", path, err)
		}
	}
	if len(saved) != 2 {
		t.Errorf("%d outputs were saved", len(saved))
	}
}
