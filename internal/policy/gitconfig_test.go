package policy

import (
	"flag"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baihu/internal/testenv"
)

func inertGitConfig(content string) string {
	return FilterGitConfig(content, func(s GitSetting) bool { return s.Inert(func(string) bool { return true }) })
}

func TestC7GitSettingsThatGitWritesForOrdinaryWorkStay(t *testing.T) {
	config := "[core]\r\n\tbare = false\r\n# note\n[remote \"origin\"]\n\turl = git@example.com:a/b.git\n\tpushurl = https://example.com/b\n" +
		"\tfetch = +refs/heads/*:refs/remotes/origin/*\n[branch \"a/b\"]\n\tremote = origin\n\tmerge = refs/heads/a/b\n[user]\n\tname = \"A; B\""
	if got := inertGitConfig(config + "\n[core]\n\tpager = x\n[remote \"e\"]\n\turl = ext::x\n"); got != config+"\n[core]\n[remote \"e\"]\n" {
		t.Errorf("got %q", got)
	}
}

func TestC7GitFindsNoExecutableSettingInAFilteredFile(t *testing.T) {
	git := testenv.Program(t, "git")
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	lines := rapid.SampledFrom([]string{
		"[core]", "[user]", "[CORE] ", "[user] [core]", "[color]", "[core \"s\"]", "pager = x", "Pager=x", "name = x", "bare = \"x\"", "# x", "; x",
	})
	ends := rapid.SampledFrom([]string{"\n", "\n", "\n", "\r\n", "\\\n", "\\\\\n", "\\\r\n", "\r", " ", ""})
	rapid.Check(t, func(t *rapid.T) {
		config := "[core]\n"
		for range 12 {
			config += lines.Draw(t, "line") + ends.Draw(t, "end")
		}
		list := exec.Command(git, "config", "--file=-", "--list", "--name-only")
		list.Stdin = strings.NewReader(inertGitConfig(config))
		if names, _ := list.Output(); strings.Contains(string(names), "core.pager") {
			t.Fatalf("git finds core.pager in %q", inertGitConfig(config))
		}
	})
}

func FuzzFilterGitConfig(f *testing.F) {
	f.Add("[core]\n\tbare = false\n\tpager = \\\nx\n[remote \"a\"] url = b")
	f.Fuzz(func(t *testing.T, config string) {
		if all := FilterGitConfig(config, func(GitSetting) bool { return true }); all != config {
			t.Errorf("keeping everything gave %q", all)
		}
		if once := inertGitConfig(config); inertGitConfig(once) != once {
			t.Errorf("a second pass changes %q", once)
		}
	})
}
