//go:build unix

package ship

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func skillText(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\nmetadata: { \"openclaw\": { \"requires\": { \"bins\": [\"curl\"] } } }\n---\nDo it.\n"
}

func writeAll(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		harness.WriteFile(t, filepath.Join(dir, name), content, 0o644)
	}
}

// listing changes if anything in dir does.
func listing(t *testing.T, dir string) (all string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			all += fmt.Sprintln(path, info.Size(), info.Mode(), info.ModTime())
		}
		return err
	}))
	return all
}

func squeezed(r harness.Result) string { return strings.Join(strings.Fields(r.Stdout), " ") }

func TestMigrateOpenClaw(t *testing.T) {
	o, server := setUp(t)
	source := filepath.Join(o.Home, ".openclaw")
	writeAll(t, source, map[string]string{
		"openclaw.json": "\uFEFF// mine\r\n{agents: {defaults: {workspace: '~/.openclaw/ws',},}, skills: {entries: {off: {enabled: false}}}, gateway: {port: 1}}",
		"ws/SOUL.md":    "Speak like a pirate.", "ws/USER.md": "Theirs.", "ws/memory.md": "The cat is Miso.",
		"ws/memory/2026-01-02.md":          "\uFEFF# 2026-01-02\r\n\r\n## Trip\r\n- The ferry leaves at nine\r\n- The key is " + mt.DefaultKey + "\r\n",
		"ws/skills/group/weather/SKILL.md": skillText("weather", "The workspace's."),
		"skills/weather/SKILL.md":          skillText("weather", "The shared one."),
		"skills/off/SKILL.md":              skillText("off", "Unused."),
		"../.agents/skills/pdf/SKILL.md":   skillText("pdf", "Personal."),
	})
	o.Write("USER.md", "Mine.")
	o.Run("config", "get", "default_model").Want(0)
	before, own := listing(t, source), listing(t, o.State)

	planned := o.Run("migrate", "openclaw", "--dry-run").Want(0, "nothing was changed")
	if listing(t, o.State) != own {
		t.Error("the dry run changed something")
	}
	done := o.Run("migrate", "openclaw").Want(0)
	harness.WantText(t, squeezed(done), squeezed(planned), "added file SOUL.md", "kept file USER.md", "added memory memory/2026-01-02.md 2 note(s)",
		"added skill weather", "added skill pdf", "skipped skill off", "skipped skill weather")
	o.Run("skills", "list").Want(0, "The workspace's.")
	o.Run("memory", "search", "ferry").Want(0, "[2026-01-02: Trip] - The ferry leaves at nine")
	o.Run("agent", "-m", "hello").Want(0)
	harness.WantText(t, string(server.Requests()[0].Body), "Speak like a pirate.", "The cat is Miso.", "Mine.", "weather")

	notes := o.Run("memory", "export").Stdout
	if again := o.Run("migrate", "openclaw").Want(0).Stdout; strings.Contains(again, "added") || o.Run("memory", "export").Stdout != notes {
		t.Errorf("a second run does:\n%s", again)
	}
	o.Run("migrate", "openclaw", "--workspace", filepath.Join(source, "ws")).Want(0, "the same folder")
	if listing(t, source) != before || strings.Contains(notes, mt.DefaultKey) {
		t.Error("the source has changed, or a key is in memory")
	}
	log := filepath.Join(source, "ws/memory/2026-01-02.md")
	harness.WriteFile(t, log, read(t, log)+"- Bring a coat\r\n", 0o644)
	o.Run("migrate", "openclaw").Want(0, "1 note(s)")
}

func TestMigrateGoesOnPastWhatFailsAndFollowsNoLinkOut(t *testing.T) {
	o, _ := setUp(t)
	o.Run("migrate", "openclaw").Want(1, "nothing of OpenClaw's", "FOLDER")
	writeAll(t, o.Home, map[string]string{
		"decoy.md": "private", "clawd/AGENTS.md": "Rules.", "clawd/skills/bad/SKILL.md": "no header", "clawd/memory/ok.md": "A fact.",
		".openclaw/openclaw.json": "{agents: ",
	})
	o.Run("migrate", "openclaw").Want(1, "openclaw.json", "name the workspace")
	for _, link := range []string{"clawd/USER.md", "clawd/memory/leak.md"} {
		must(t, os.Symlink(filepath.Join(o.Home, "decoy.md"), filepath.Join(o.Home, link)))
	}
	harness.WantText(t, squeezed(o.Run("migrate", "openclaw", "clawd").Want(1, "some items failed")),
		"added file AGENTS.md", "failed file USER.md", "failed memory memory/leak.md", "added memory memory/ok.md", "failed skill")
	if strings.Contains(o.Read("USER.md")+o.Run("memory", "export").Stdout, "private") {
		t.Error("a link was followed")
	}
}
