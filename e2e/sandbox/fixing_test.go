//go:build linux

package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

// brokenProjects each have a bug in one file. But for Maven, a 1 in place of the 0 mends it.
var brokenProjects = []struct {
	program, prepare, broken, test string
	files                          map[string]string
}{
	{"python3", "python3 -m venv --without-pip .venv", "lib.py", "source .venv/bin/activate && python -B -m unittest && .venv/bin/python -V", map[string]string{
		"lib.py":      "one = 0",
		"test_lib.py": "import lib, sys, unittest\nclass T(unittest.TestCase):\n def test(self): assert lib.one == 1 and '.venv' in sys.prefix",
	}},
	{"go", "", "main.go", "go build -o bin/p . && ./bin/p", map[string]string{
		"go.mod": "module p", "main.go": "package main\nconst one = 0\nfunc main() { if one != 1 { panic(one) } }",
	}},
	{"node", "mkdir -p node_modules/.bin && chmod +x check && ln -s ../../check node_modules/.bin", "lib.js", "node_modules/.bin/check", map[string]string{
		"lib.js": "exports.one = 0", "check": "#!/usr/bin/env node\nrequire('assert').equal(require('./lib.js').one, 1)",
	}},
	{"cargo", "", "src/main.rs", "cargo build -q --offline && ./target/debug/p", map[string]string{
		"Cargo.toml": "[package]\nname = 'p'\nversion = '1.1.1'", "src/main.rs": "fn main() { assert_eq!(0, 1) }",
	}},
	{"mvn", "chmod +x mvnw", "pom.xml", "./mvnw -q -o validate", map[string]string{
		"mvnw": "#!/bin/sh\nexec mvn \"$@\"", "pom.xml": "<project><groupId>p</groupId><artifactId>p</artifactId><version>1</version><name>p</name></project>",
	}},
	{"cc", "", "a.c", "cc -fsanitize=address -o /tmp/a a.c && /tmp/a", map[string]string{
		"a.c": "#include <stdlib.h>\nint main() { int *p = malloc(sizeof(int) * (1 + 0)); p[1] = 1; free(p); }",
	}},
}

func TestC9FixingAProjectTakesOneQuestion(t *testing.T) {
	for _, p := range brokenProjects {
		t.Run(p.program, func(t *testing.T) {
			t.Parallel()
			b := defaultBox(t)
			b.onPath(filepath.Dir(testenv.Program(t, p.program)))
			home, _ := os.UserHomeDir()
			b.Env = append(b.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), home+"/.rustup"))
			for name, content := range p.files {
				b.Write(name, content)
			}
			b.shell(p.prepare).Want(0)
			mend := "sed -i s/0/1/ " + p.broken
			if p.program == "mvn" {
				mend = "sed -i 's|<name>.*</name>|<modelVersion>4.0.0</modelVersion>|' pom.xml"
			}
			c := b.chat()
			c.begin(shell(p.test, "bash", true), shell(mend), shell(p.test+` && echo "pass"ed`))
			answer(c.Process, "a")
			if shown := c.finish(); strings.Count(shown, "[exit status") != 1 || !strings.Contains(shown, "passed") || c.questions() != 1 {
				t.Errorf("after %d questions:\n%s", c.questions(), shown)
			}
		})
	}
}

func TestC9StashRebaseAndAWorkTreeTakeOneQuestion(t *testing.T) {
	testenv.Program(t, "git")
	b := defaultBox(t)
	b.writeHome(".gitconfig", "[user]\nname = o\nemail = o@example.com\n")
	b.shell("git init -qb main && echo mine | tee .envrc >AGENTS.md && git add . && git commit -qm first && git branch side && " +
		"echo more | tee -a .envrc >>AGENTS.md && git commit -qam second && git checkout -q side && echo a >a && git add a && git commit -qm third && echo b >>a").Want(0)
	c := b.chat()
	c.begin(shell("git stash && GIT_SEQUENCE_EDITOR=: git rebase -i main && git stash pop", "bash", true),
		shell("git worktree add -b fix tree main && cd tree && echo c >c && git add c && git commit -qm fourth && cd .. && git worktree remove tree", "bash", true),
		shell("echo $(git log --format=%s) $(git log -1 --format=%s fix) $(cat a .envrc)"))
	answer(c.Process, "a")
	if harness.WantText(t, c.finish(), "third second first fourth a b mine more"); c.questions() != 1 {
		t.Error(c.Text())
	}
}
